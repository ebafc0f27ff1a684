//! The ways in which two files can be compared.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::names::Names;
use crate::hermes::layout::{is_cache, is_log};
use crate::text::{cut, shorten};
use crate::tree::archive;
use crate::trial::{File, State, Trial};
use crate::yaml;

/// Without their times, which are those of the real clock, and without logs.
fn members(file: &File) -> Option<BTreeMap<String, Vec<u8>>> {
    let members = archive::members(file.bytes()).ok().filter(|_| file.text().is_none())?;
    let is_data =
        |(name, _): &(String, _)| !is_log(&format!("/{name}")) && !is_cache(&format!("/{name}"));
    (!members.is_empty()).then(|| members.into_iter().filter(is_data).collect())
}

/// Whether they say the same. Modes are not compared.
pub fn is_same(a: Option<&File>, b: Option<&File>) -> bool {
    let Some((a, b)) = a.zip(b) else { return a.is_none() && b.is_none() };
    a.content == b.content
        || (a.is_database() && b.is_database() && a.bytes() == b.bytes())
        || members(a).is_some_and(|own| members(b) == Some(own))
}

/// How much a file holds.
#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    /// Or rows, or members.
    lines: usize,
    /// Those of JSON or YAML, if it parses.
    pub values: Option<usize>,
}

fn values(value: &Value) -> usize {
    match value {
        Value::Object(table) => table.values().map(values).sum(),
        Value::Array(items) => items.iter().map(values).sum(),
        _ => 1,
    }
}

impl Size {
    pub fn of(path: &str, file: &File) -> Self {
        let Some(text) = file.text() else {
            let lines = members(file).map_or(file.bytes().len().min(1), |members| members.len());
            return Self { lines, values: None };
        };
        let parsed = match path.ends_with(".yaml") || path.ends_with(".yml") {
            true => yaml::parse(text).ok(),
            false => serde_json::from_str(text).ok(),
        };
        let parsed = parsed.filter(|value| value.is_object() || value.is_array());
        Self { lines: text.lines().count(), values: parsed.as_ref().map(values) }
    }
}

pub fn is_cut_short(left: &File, whole: &File) -> bool {
    !left.is_database()
        && left.bytes().len() < whole.bytes().len()
        && whole.bytes().starts_with(left.bytes())
}

/// Whether `left` could be the same file after one more run, where two runs gave `a` and `b`.
fn resembles(path: &str, left: &File, a: &File, b: &File) -> bool {
    let words: BTreeSet<_> = left.words().into_iter().collect();
    !is_same(Some(a), Some(b))
        && !is_cut_short(left, a)
        && [a, b].iter().any(|file| Size::of(path, file) == Size::of(path, left))
        && a.shared_words(b).is_subset(&words)
}

/// How a run should end, and how it ended at another time and with another seed.
pub struct Expected<'t> {
    state: &'t State,
    variant: Option<&'t State>,
    pub names: Names<'t>,
}

impl<'t> Expected<'t> {
    pub fn of(trial: &'t Trial, variant: Option<&'t Trial>) -> Self {
        let names = Names::of(variant.into_iter(), &[]);
        Self { state: &trial.after, variant: variant.map(|trial| &*trial.after), names }
    }

    /// The files that this one may be, under another time or id.
    pub fn namesakes<'s>(&self, path: &str, state: &'s State) -> Vec<&'s File> {
        if !self.names.varies(path) {
            return Vec::from_iter(state.files.get(path));
        }
        let (steady, name) = (self.names.steady(path), path.rsplit('/').next().unwrap_or(path));
        let tail = if steady.ends_with(name) { name } else { "" };
        let files = state.files.iter().filter(|(other, _)| other.ends_with(tail));
        files
            .filter(|(other, _)| self.names.steady(other) == steady)
            .map(|(_, file)| file)
            .collect()
    }

    /// Whether `seen` has this file as it should end, or lacks it as it should.
    pub fn is_met(&self, path: &str, seen: &State) -> bool {
        let wanted = self.state.files.get(path);
        let (Some(wanted), Some(variant), false) =
            (wanted, self.variant, is_same(wanted, seen.files.get(path)))
        else {
            return is_same(wanted, seen.files.get(path));
        };
        let others = self.namesakes(path, variant);
        self.namesakes(path, seen).into_iter().any(|left| {
            is_same(Some(left), Some(wanted))
                || others.iter().any(|other| resembles(path, left, wanted, other))
        })
    }
}

/// The verb for what happened between two states: made, removed or changed.
pub fn verb<'v>(
    old: Option<&File>,
    new: Option<&File>,
    [made, removed, changed]: [&'v str; 3],
) -> &'v str {
    match (old, new) {
        (None, _) => made,
        (_, None) => removed,
        _ => changed,
    }
}

/// The lines that differ, for a reader.
pub fn difference(old: Option<&File>, new: Option<&File>) -> String {
    if let Some((old, new)) = old.zip(new).filter(|_| is_same(old, new)) {
        return format!("mode {:o}, then {:o}", old.mode, new.mode);
    }
    let [old_text, new_text] = [old, new].map(|file| file.map_or(Some(""), File::text));
    let (Some(old_text), Some(new_text)) = (old_text, new_text) else {
        let [old, new] = [old, new].map(|file| file.map_or(0, |file| file.bytes().len()));
        return format!("{old} bytes, then {new}");
    };
    let diff = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(1))
        .diff_lines(old_text, new_text);
    let changes =
        diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    let line = |change: similar::Change<&str>| {
        shorten(&format!("{}{}", change.tag(), change.value().trim_end()), 200)
    };
    cut(changes.map(line), 12).join("\n")
}
