//! Expands `{{name}}` in every string and key of a document.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::Mistake;

const MAX_EXPANDED_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 32;

/// What the harness supplies for `home`, `host.wsl` and the like.
#[derive(Clone, Debug)]
pub enum Fact {
    Text(String),
    Flag(bool),
    Number(i64),
}

#[derive(Debug, PartialEq)]
pub enum Piece<'t> {
    Text(&'t str),
    Name(&'t str),
}

/// `None` if a placeholder is never closed.
pub fn split(mut text: &str) -> Option<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = text.split_once("{{") {
        pieces.push(Piece::Text(before));
        if let Some(rest) = after.strip_prefix("{{") {
            pieces.push(Piece::Text("{{"));
            text = rest;
        } else if after.starts_with('{') {
            // As in `${{{name}}}`: a brace, then a placeholder.
            pieces.push(Piece::Text("{"));
            text = &text[before.len() + 1..];
        } else {
            let (name, rest) = after.split_once("}}")?;
            pieces.push(Piece::Name(name.trim()));
            text = rest;
        }
    }
    pieces.push(Piece::Text(text));
    pieces.retain(|piece| *piece != Piece::Text(""));
    Some(pieces)
}

pub fn escape(text: &str) -> String {
    text.replace("{{", "{{{{")
}

pub struct Expander<'a, 'i> {
    facts: &'a BTreeMap<String, Fact>,
    vars: DeTable<'i>,
    budget: usize,
    /// The vars that have been looked up, by their dotted names.
    used: BTreeSet<String>,
}

impl<'a, 'i> Expander<'a, 'i> {
    pub fn new(facts: &'a BTreeMap<String, Fact>, vars: DeTable<'i>) -> Self {
        Self { facts, vars, budget: MAX_EXPANDED_BYTES, used: BTreeSet::new() }
    }

    /// Gives the document without its `vars`, and the names of those that it uses.
    pub fn document(
        mut self,
        mut document: DeTable<'i>,
    ) -> Result<(DeTable<'i>, BTreeSet<String>), Mistake> {
        if let Some(vars) = document.remove("vars").filter(|vars| !vars.get_ref().is_table()) {
            return Err(Mistake::new(vars.span(), "`vars` takes a table", "write vars.NAME = ..."));
        }
        // Expanded for their mistakes alone, which takes nothing from the document's own limit.
        self.table(&self.vars.clone(), 1)?;
        (self.budget, self.used) = (MAX_EXPANDED_BYTES, BTreeSet::new());
        Ok((self.table(&document, 0)?, self.used))
    }

    fn table(&mut self, table: &DeTable<'i>, depth: usize) -> Result<DeTable<'i>, Mistake> {
        let mut expanded = DeTable::new();
        for (key, value) in table {
            let name = self.text(key.get_ref(), &key.span(), depth)?;
            if expanded.contains_key(name.as_str()) {
                return Err(Mistake::new(
                    key.span(),
                    format!("the key `{name}` stands twice"),
                    "remove one",
                ));
            }
            expanded.insert(Spanned::new(key.span(), name.into()), self.value(value, depth + 1)?);
        }
        Ok(expanded)
    }

    fn spend(&mut self, bytes: usize, span: &Range<usize>) -> Result<(), Mistake> {
        self.budget = self.budget.checked_sub(bytes).ok_or_else(|| {
            let message =
                format!("the placeholders expand to more than {} MiB", MAX_EXPANDED_BYTES >> 20);
            Mistake::new(span.clone(), message, "make large files in a step")
        })?;
        Ok(())
    }

    fn value(
        &mut self,
        value: &Spanned<DeValue<'i>>,
        depth: usize,
    ) -> Result<Spanned<DeValue<'i>>, Mistake> {
        let span = value.span();
        self.spend(64, &span)?;
        if depth > MAX_DEPTH {
            let message = format!("this is nested more than {MAX_DEPTH} deep");
            return Err(Mistake::new(
                span,
                message,
                "flatten it, or check for a var that refers to itself",
            ));
        }
        let expanded = match value.get_ref() {
            DeValue::String(text) => match pieces(text, &span)?[..] {
                [Piece::Name(name)] => self.look_up(name, &span, depth)?,
                _ => DeValue::String(self.text(text, &span, depth)?.into()),
            },
            DeValue::Array(items) => DeValue::Array(
                items.iter().map(|item| self.value(item, depth + 1)).collect::<Result<_, _>>()?,
            ),
            DeValue::Table(table) => DeValue::Table(self.table(table, depth)?),
            DeValue::Datetime(_) => {
                return Err(Mistake::new(span, "a date has no meaning here", "put it in quotes"));
            }
            other => other.clone(),
        };
        Ok(Spanned::new(span, expanded))
    }

    fn text(&mut self, text: &str, span: &Range<usize>, depth: usize) -> Result<String, Mistake> {
        let mut expanded = String::new();
        for piece in pieces(text, span)? {
            let part = match piece {
                // What a name stands for is counted where that is made.
                Piece::Text(text) => self.spend(text.len(), span).map(|()| text.into())?,
                Piece::Name(name) => match self.look_up(name, span, depth)? {
                    DeValue::String(text) => text.into_owned(),
                    DeValue::Integer(number) => number.to_string(),
                    DeValue::Float(number) => number.to_string(),
                    DeValue::Boolean(flag) => flag.to_string(),
                    _ => {
                        let message =
                            format!("`{name}` is a list or table, which cannot be part of a text");
                        return Err(Mistake::new(
                            span.clone(),
                            message,
                            "let it stand alone in its string",
                        ));
                    }
                },
            };
            expanded += &part;
        }
        Ok(expanded)
    }

    fn look_up(
        &mut self,
        name: &str,
        span: &Range<usize>,
        depth: usize,
    ) -> Result<DeValue<'i>, Mistake> {
        match self.facts.get(name) {
            Some(Fact::Text(text)) => {
                return self.spend(text.len(), span).map(|()| DeValue::String(text.clone().into()));
            }
            Some(Fact::Flag(flag)) => return Ok(DeValue::Boolean(*flag)),
            Some(Fact::Number(number)) => {
                let digits = number.to_string();
                return Ok(owned_number(&digits));
            }
            None => {}
        }
        let dotted = name.strip_prefix("vars.").unwrap_or(name);
        self.used.insert(dotted.into());
        let mut keys = dotted.split('.');
        let top = keys.next().and_then(|key| self.vars.get(key));
        let Some(var) = keys.fold(top, |value, key| value?.get_ref().get(key)).cloned() else {
            let vars = self.vars.keys().map(|key| key.get_ref().as_ref());
            let mut mistake = Mistake::unknown(
                span.clone(),
                "placeholder",
                name,
                vars.chain(self.facts.keys().map(String::as_str)),
            );
            mistake.help += " (write {{{{ for a literal {{)";
            return Err(mistake);
        };
        Ok(self.value(&var, depth + 1)?.into_inner())
    }
}

/// The toml crate makes an integer only by parsing one, and ties it to the text's lifetime.
fn owned_number(digits: &str) -> DeValue<'static> {
    let digits: &'static str = Box::leak(digits.into());
    DeValue::parse(digits).map_or(DeValue::String(digits.into()), Spanned::into_inner)
}

fn pieces<'t>(text: &'t str, span: &Range<usize>) -> Result<Vec<Piece<'t>>, Mistake> {
    split(text).ok_or_else(|| {
        Mistake::new(
            span.clone(),
            "a placeholder is never closed",
            "end it with }}, or write {{{{ for a literal {{",
        )
    })
}
