//! Adds keys to a YAML text, and leaves the rest of it byte for byte.
//!
//! New entries go first in their mapping, so that text appended to the file joins the section that
//! it would have joined. Their keys are quoted, so that a script which looks for `^model:` finds
//! only what it would have found, and JSON stays JSON.

use serde_json::{Map, Value};

use super::document::{Id, Mapping, NodeKind, Pair, YamlDocument};
use super::read::Reader;
use super::scalar::{ScalarType, quote};
use super::splice::{self, Splice, line_start, next_line};
use super::{Dialect, YamlError};

type JsonTable = Map<String, Value>;

/// A text with more keys, and what is needed to take them out again.
pub struct Loan {
    /// What the original means.
    pub before: Value,
    /// The keys that it gained, if any.
    pub added: Option<Value>,
    pub text: String,
    pub(super) original: String,
    pub(super) additions: Vec<Addition>,
    /// Each new piece of text, with the one that it replaced.
    pub(super) pieces: Vec<(String, String)>,
}

/// An entry that is new, or has something new in it.
pub(super) struct Addition {
    pub key: String,
    /// Which entry it is, among those of its mapping that have this key.
    pub occurrence: usize,
    /// The text after the key, if that is all new.
    pub written: Option<String>,
    pub origin: FormerText,
    pub content: Added,
}

pub(super) enum FormerText {
    Absent,
    /// The text after the key was replaced: a null, a `''` or an alias.
    Replaced(String),
    /// The original has this section, here or through an anchor.
    Present,
}

pub(super) enum Added {
    Value(Value),
    Section(Vec<Addition>),
}

/// Adds those of `keys` that are missing or null, at any depth. `None` if the text is laid out
/// so oddly that the result would not mean what it should.
pub fn lend(original: &str, keys: &Value) -> Result<Option<Loan>, YamlError> {
    let document = YamlDocument::parse(original)?;
    let before = Reader::new(&document).root()?;
    let mut wanted = before.clone();
    let added = add_missing(&mut wanted, keys);
    let newline = if original.contains("\r\n") { "\r\n" } else { "\n" };
    let mut editor = Editor { document: &document, newline, splices: Vec::new() };
    let additions = match &added {
        Some(Value::Object(added)) => editor.add_to_root(added)?,
        _ => Vec::new(),
    };
    let piece = |splice: &Splice| (splice.text.clone(), original[splice.range.clone()].to_owned());
    let pieces = editor.splices.iter().map(piece).collect();
    let text = splice::apply(original, editor.splices);
    if YamlDocument::parse(&text).and_then(|lent| Reader::new(&lent).root()) != Ok(wanted) {
        return Ok(None);
    }
    Ok(Some(Loan { before, added, text, original: original.into(), additions, pieces }))
}

/// Gives what it added, if anything.
fn add_missing(config: &mut Value, keys: &Value) -> Option<Value> {
    // Hermes writes `model: ''` for no model.
    if config.is_null() || (*config == "" && keys.is_object()) {
        *config = keys.clone();
        return Some(keys.clone());
    }
    let (config, keys) = (config.as_object_mut()?, keys.as_object()?);
    let added = keys.iter().filter_map(|(key, value)| {
        Some((key.clone(), add_missing(config.entry(key).or_insert(Value::Null), value)?))
    });
    Some(added.collect::<JsonTable>()).filter(|added| !added.is_empty()).map(Value::Object)
}

impl Addition {
    fn new(key: &str, value: &Value, origin: fn() -> FormerText) -> Self {
        let content = match value {
            Value::Object(table) => Added::Section(Self::all(table, origin)),
            _ => Added::Value(value.clone()),
        };
        let origin = if value.is_object() { origin() } else { FormerText::Absent };
        Self { key: key.into(), occurrence: 0, written: None, origin, content }
    }

    fn all(table: &JsonTable, origin: fn() -> FormerText) -> Vec<Self> {
        table.iter().map(|(key, value)| Self::new(key, value, origin)).collect()
    }
}

struct Editor<'d> {
    document: &'d YamlDocument<'d>,
    newline: &'static str,
    splices: Vec<Splice>,
}

impl Editor<'_> {
    fn add_to_root(&mut self, added: &JsonTable) -> Result<Vec<Addition>, YamlError> {
        let (text, root) = (self.document.text, self.document.nodes.first());
        if let Some(NodeKind::Mapping(mapping)) = root.map(|root| &root.kind) {
            return self.add_to(0, mapping, added);
        }
        let lines = self.block(added, 0);
        let lines = lines.trim_start();
        match root.map(|root| root.range.clone()) {
            None => self.insert(line_start(text, 0), format!("{lines}{}", self.newline)),
            Some(range) => {
                let is_after_marker = line_start(text, range.start) != range.start;
                let gap = if is_after_marker { self.newline } else { "" };
                self.splices.push(Splice { range, text: format!("{gap}{lines}") });
            }
        }
        Ok(Addition::all(added, || FormerText::Absent))
    }

    fn add_to(
        &mut self,
        id: Id,
        mapping: &Mapping,
        added: &JsonTable,
    ) -> Result<Vec<Addition>, YamlError> {
        let document = self.document;
        let with_merged = Reader::new(document).entries(id, 0)?;
        let (mut additions, mut first) = (Vec::new(), Vec::new());
        for (key, value) in added {
            let own = document.entries_named(&mapping.entries, key);
            let Some(&entry) = own.last() else {
                let merged = document.entries_named(&with_merged, key).pop();
                let addition = self.write(mapping, key, value, merged)?;
                first.push(quote(key) + addition.written.as_deref().unwrap_or_default());
                additions.push(addition);
                continue;
            };
            let (node, occurrence) = (&document.nodes[entry.value], own.len() - 1);
            additions.push(match (&node.kind, value) {
                // A change here would show at each alias too, so a repeated key overrides it.
                _ if node.is_shared => {
                    let addition = self.write(mapping, key, value, Some(entry))?;
                    let text = quote(key) + addition.written.as_deref().unwrap_or_default();
                    self.insert_after(mapping, entry, &text);
                    Addition { occurrence: own.len(), ..addition }
                }
                (NodeKind::Mapping(inner), Value::Object(added)) => {
                    let content = Added::Section(self.add_to(entry.value, inner, added)?);
                    let origin = FormerText::Present;
                    Addition { key: key.clone(), occurrence, written: None, origin, content }
                }
                _ => {
                    let addition = self.write(mapping, key, value, Some(entry))?;
                    let range = document.after_key(entry);
                    let origin = FormerText::Replaced(document.text[range.clone()].into());
                    let text = addition.written.clone().unwrap_or_default();
                    self.splices.push(Splice { range, text });
                    Addition { occurrence, origin, ..addition }
                }
            });
        }
        self.insert_first(mapping, &first);
        Ok(additions)
    }

    /// An entry for `mapping` that holds `value`, and all that the entry it overrides holds.
    fn write(
        &self,
        mapping: &Mapping,
        key: &str,
        value: &Value,
        overridden: Option<Pair>,
    ) -> Result<Addition, YamlError> {
        let is_section = |id: &Id| matches!(self.document.target(*id).kind, NodeKind::Mapping(_));
        let section = overridden.map(|entry| entry.value).filter(is_section);
        // What stood on one line stays there, for a script that replaces that line.
        let is_inline =
            overridden.is_some_and(|entry| !self.document.nodes[entry.value].range.is_empty());
        let written = match section {
            Some(section) => format!(": {}", self.copy(section, value.as_object())?),
            None if mapping.is_flow || is_inline => format!(": {}", flow(value)),
            None => self.block_value(value, self.indent(mapping)),
        };
        let inner = if section.is_some() { || FormerText::Present } else { || FormerText::Absent };
        let addition = Addition::new(key, value, inner);
        Ok(Addition { written: Some(written), origin: FormerText::Absent, ..addition })
    }

    /// A node on one line, with no anchors, and with `added` in it.
    fn copy(&self, id: Id, added: Option<&JsonTable>) -> Result<String, YamlError> {
        let node = self.document.target(id);
        let tag = node.tag.as_ref().map_or(String::new(), |tag| format!("{tag} "));
        let body = match &node.kind {
            NodeKind::Scalar { text, is_plain } => {
                match ScalarType::of_plain(text, Dialect::Ruamel) {
                    ScalarType::Null if *is_plain && tag.is_empty() => "null".into(),
                    kind if *is_plain && tag.is_empty() && kind != ScalarType::Text => text.clone(),
                    _ => quote(text),
                }
            }
            NodeKind::List(items) => {
                let items = items.iter().map(|&item| self.copy(item, None));
                format!("[{}]", items.collect::<Result<Vec<_>, _>>()?.join(", "))
            }
            _ => format!("{{{}}}", self.copy_entries(id, added)?.join(", ")),
        };
        Ok(tag + &body)
    }

    fn copy_entries(&self, id: Id, added: Option<&JsonTable>) -> Result<Vec<String>, YamlError> {
        let (mut rest, mut copies) = (added.cloned().unwrap_or_default(), Vec::new());
        for Pair { key, value } in Reader::new(self.document).entries(id, 0)? {
            let name = self.document.scalar_text(key).unwrap_or_default();
            rest.remove(name);
            let is_section = matches!(self.document.target(value).kind, NodeKind::Mapping(_));
            let copy = match added.and_then(|added| added.get(name)) {
                Some(new) if !is_section => flow(new),
                new => self.copy(value, new.and_then(Value::as_object))?,
            };
            copies.push(format!("{}: {copy}", self.copy(key, None)?));
        }
        copies.extend(rest.iter().map(flow_entry));
        Ok(copies)
    }

    /// Each entry begins with a line break.
    fn block(&self, table: &JsonTable, indent: usize) -> String {
        let entry = |(key, value): (&String, _)| {
            format!(
                "{}{:indent$}{}{}",
                self.newline,
                "",
                quote(key),
                self.block_value(value, indent)
            )
        };
        table.iter().map(entry).collect()
    }

    fn block_value(&self, value: &Value, indent: usize) -> String {
        match value {
            Value::Object(table) => format!(":{}", self.block(table, indent + 2)),
            _ => format!(": {}", flow(value)),
        }
    }

    fn indent(&self, mapping: &Mapping) -> usize {
        let text = self.document.text;
        text[line_start(text, mapping.start)..].bytes().take_while(|&byte| byte == b' ').count()
    }

    fn line(&self, mapping: &Mapping, entry: &str) -> String {
        format!("{}{entry}{}", " ".repeat(self.indent(mapping)), self.newline)
    }

    fn insert_first(&mut self, mapping: &Mapping, entries: &[String]) {
        let (at, text) = match (mapping.is_flow, mapping.entries.first()) {
            _ if entries.is_empty() => return,
            (true, None) => (mapping.start, entries.join(", ")),
            (true, Some(first)) => {
                (self.document.nodes[first.key].range.start, entries.join(", ") + ", ")
            }
            (false, _) => (
                line_start(self.document.text, mapping.start),
                entries.iter().map(|entry| self.line(mapping, entry)).collect(),
            ),
        };
        self.insert(at, text);
    }

    fn insert_after(&mut self, mapping: &Mapping, entry: Pair, new: &str) {
        let (text, end) = (self.document.text, self.document.after_key(entry).end);
        if mapping.is_flow {
            return self.insert(end, format!(", {new}"));
        }
        let at = next_line(text, end);
        let gap = if text[..at].ends_with('\n') { "" } else { self.newline };
        self.insert(at, format!("{gap}{}", self.line(mapping, new)));
    }

    fn insert(&mut self, at: usize, text: String) {
        self.splices.push(Splice { range: at..at, text });
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::Object(table) => {
            format!("{{{}}}", table.iter().map(flow_entry).collect::<Vec<_>>().join(", "))
        }
        Value::String(text) => quote(text),
        _ => value.to_string(),
    }
}

fn flow_entry((key, value): (&String, &Value)) -> String {
    format!("{}: {}", quote(key), flow(value))
}
