//! Turns a document into the value that Hermes makes of it.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::document::{Id, MAX_DEPTH, NodeKind, Pair, YamlDocument, too_deep};
use super::scalar::{self, ScalarType};
use super::{Dialect, YamlError};

/// How much aliases may add to what the text itself holds.
const MAX_ALIASED_VALUES: usize = 1_000_000;
const MAX_ALIASED_BYTES: usize = 64 << 20;

/// In the older dialect, which takes more texts.
pub fn parse(text: &str) -> Result<Value, YamlError> {
    Dialect::PyYaml.parse(text)
}

impl Dialect {
    /// A key that is not a string is given as its text. An empty file is null.
    pub fn parse(self, text: &str) -> Result<Value, YamlError> {
        let document = YamlDocument::parse(text)?;
        check_characters(&document)?;
        Reader { dialect: self, ..Reader::new(&document) }.root()
    }
}

/// PyYAML is stricter about these than YAML is.
fn check_characters(document: &YamlDocument) -> Result<(), YamlError> {
    if let Some(at) = document.text.find(scalar::is_forbidden) {
        return Err(document.invalid(at, "a control character is not allowed"));
    }
    let mut free_text = document.free_text.clone();
    free_text.sort_by_key(|range| range.start);
    let is_stray = |at: &usize| {
        let before = &free_text[..free_text.partition_point(|range| range.start <= *at)];
        !before.last().is_some_and(|range| range.contains(at))
    };
    match document.text.match_indices('\t').map(|(at, _)| at).find(is_stray) {
        Some(at) => Err(document.invalid(at, "a tab is not allowed outside quotes")),
        None => Ok(()),
    }
}

pub struct Reader<'d> {
    document: &'d YamlDocument<'d>,
    dialect: Dialect,
    values_left: usize,
    bytes_left: usize,
}

impl<'d> Reader<'d> {
    pub fn new(document: &'d YamlDocument) -> Self {
        Self {
            document,
            dialect: Dialect::PyYaml,
            values_left: 2 * document.nodes.len() + MAX_ALIASED_VALUES,
            bytes_left: document.text.len() + MAX_ALIASED_BYTES,
        }
    }

    pub fn root(&mut self) -> Result<Value, YamlError> {
        if self.document.nodes.is_empty() { Ok(Value::Null) } else { self.value(0, 0) }
    }

    pub fn value(&mut self, id: Id, depth: usize) -> Result<Value, YamlError> {
        self.count(id, depth)?;
        let node = self.document.target(id);
        match (&node.kind, node.tag.as_deref()) {
            (NodeKind::Scalar { text, is_plain }, tag) => {
                ScalarType::of(text, *is_plain, tag, self.dialect)
                    .ok_or_else(|| self.invalid(id, "this tag is unknown"))?
                    .value(text)
                    .ok_or_else(|| self.invalid(id, "this value is not valid for its type"))
            }
            (NodeKind::List(items), None | Some("!" | "!!seq" | "!!omap" | "!!pairs")) => {
                items.iter().map(|&item| self.value(item, depth + 1)).collect()
            }
            (NodeKind::Mapping(_), None | Some("!" | "!!map" | "!!set")) => {
                let mut table = Map::new();
                for Pair { key, value } in self.entries(id, depth)? {
                    self.count(key, depth)?;
                    let name = self.document.scalar_text(key);
                    let name = name.ok_or_else(|| self.invalid(key, "a key must be a scalar"))?;
                    table.insert(name.into(), self.value(value, depth + 1)?);
                }
                Ok(table.into())
            }
            _ => Err(self.invalid(id, "this tag is unknown")),
        }
    }

    /// A mapping's entries with those that it merges. Of two with one key, the later wins.
    pub fn entries(&mut self, id: Id, depth: usize) -> Result<Vec<Pair>, YamlError> {
        let NodeKind::Mapping(mapping) = &self.document.target(id).kind else {
            return Err(self.invalid(id, "only mappings can be merged"));
        };
        let (merges, own): (Vec<Pair>, _) =
            mapping.entries.iter().partition(|entry| self.is_merge(entry.key));
        if self.dialect == Dialect::Ruamel {
            // It looks for no other repeat in a mapping that merges one.
            self.refuse_repeats(if merges.is_empty() { &own } else { &merges })?;
        }
        let mut entries = Vec::new();
        for merge in &merges {
            let sources = match &self.document.target(merge.value).kind {
                NodeKind::List(items) => items,
                _ => std::slice::from_ref(&merge.value),
            };
            for &source in sources.iter().rev() {
                self.count(source, depth + 1)?;
                entries.extend(self.entries(source, depth + 1)?);
            }
        }
        self.spend(entries.len(), 0)?;
        entries.extend(own);
        Ok(entries)
    }

    fn refuse_repeats(&self, entries: &[Pair]) -> Result<(), YamlError> {
        let mut met = HashSet::new();
        let repeat = entries.iter().find(|entry| !met.insert(self.document.scalar_text(entry.key)));
        repeat.map_or(Ok(()), |entry| Err(self.invalid(entry.key, "this key is repeated")))
    }

    fn is_merge(&self, key: Id) -> bool {
        let node = self.document.target(key);
        matches!(&node.kind, NodeKind::Scalar { text, is_plain }
            if ScalarType::of(text, *is_plain, node.tag.as_deref(), self.dialect) == Some(ScalarType::Merge))
    }

    fn count(&mut self, id: Id, depth: usize) -> Result<(), YamlError> {
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        self.spend(1, self.document.scalar_text(id).map_or(0, str::len))
    }

    fn spend(&mut self, values: usize, bytes: usize) -> Result<(), YamlError> {
        let past =
            |limit| YamlError::TooLarge(format!("its aliases expand past the limit of {limit}"));
        self.values_left = (self.values_left.checked_sub(values))
            .ok_or_else(|| past(format!("{MAX_ALIASED_VALUES} values")))?;
        self.bytes_left = (self.bytes_left.checked_sub(bytes))
            .ok_or_else(|| past(format!("{} MiB", MAX_ALIASED_BYTES >> 20)))?;
        Ok(())
    }

    fn invalid(&self, id: Id, cause: &str) -> YamlError {
        self.document.invalid(self.document.nodes[id].range.start, cause)
    }
}
