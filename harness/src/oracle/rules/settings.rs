//! `settings`: a step that edits config.yaml or `.env` loses nothing, however that file is written.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use super::Finding;
use super::compare::difference;
use crate::hermes::layout::{CONFIG, ENV};
use crate::text::cut;
use crate::trial::{BYSTANDER, File, Study, Trial};

pub const NAME: &str = "settings";
/// The fields by which a table in a list is told from the others.
const IDENTIFIERS: [&str; 5] = ["id", "name", "command", "url", "model"];

/// A value under a dotted key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting {
    pub key: String,
    /// Which item of a list it is, or belongs to.
    item: Option<String>,
    value: String,
}

pub type Settings = BTreeSet<Setting>;

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.item {
            Some(item) if *item == self.value => write!(f, "{} has {item:?}", self.key),
            Some(item) => write!(f, "{} of {item:?} is {:?}", self.key, self.value),
            None => write!(f, "{} is {:?}", self.key, self.value),
        }
    }
}

fn flatten(value: &Value, key: &str, item: Option<&str>, settings: &mut Settings) {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    match value {
        Value::Object(table) => {
            for (name, value) in table {
                flatten(value, format!("{key}.{name}").trim_start_matches('.'), item, settings);
            }
        }
        Value::Array(items) => {
            for one in items {
                let name = IDENTIFIERS
                    .iter()
                    .find_map(|name| one.get(name))
                    .or(Some(one).filter(|one| !one.is_object()));
                flatten(one, key, Some(&name.map(text).unwrap_or_default()), settings);
            }
        }
        Value::Null => {}
        _ => drop(settings.insert(Setting {
            key: key.into(),
            item: item.map(String::from),
            value: text(value),
        })),
    }
}

fn settings(value: &Value) -> Settings {
    let mut settings = Settings::new();
    flatten(value, "", None, &mut settings);
    settings
}

/// What Hermes's own loader makes of this file.
pub fn read(study: &Study, name: &'static str, file: Option<&File>) -> Settings {
    let key = (name, file.map(File::bytes).unwrap_or_default().to_vec());
    study.settings.get(&key).map(settings).unwrap_or_default()
}

pub fn is_broken(name: &str, file: Option<&File>) -> bool {
    name == CONFIG && File::mapping(file).is_none()
}

/// What Hermes read before the clean run and not after it, unless the step meant to remove it.
fn lost_in_clean_run(study: &Study, name: &'static str, path: &str) -> Settings {
    let files = [&study.clean.before, &study.clean.after].map(|state| state.open(path));
    let [before, after] = files.map(|file| read(study, name, file));
    // Hermes's loader adds its defaults, which say nothing of what the step meant.
    let [was_written, written] = match name {
        ENV => [before.clone(), after.clone()],
        _ => files.map(|file| settings(&File::mapping(file).unwrap_or_default().into())),
    };
    let added: Vec<_> = written.difference(&was_written).collect();
    let is_meant = |lost: &Setting| {
        let is_named = |word: &String| {
            *word == lost.value
                || Some(word) == lost.item.as_ref()
                || lost.key.split('.').any(|part| part == word)
                || lost.key.starts_with(&format!("{word}."))
                || lost.key == *word
        };
        let replaces = |new: &&Setting| {
            let is_glued =
                new.value.strip_prefix(&lost.value).is_some_and(|rest| rest.contains('='));
            let is_moved = lost.item.is_some()
                && new.key != lost.key
                && (&new.item, &new.value) == (&lost.item, &lost.value);
            let is_in_its_place =
                new.key == lost.key || new.key.starts_with(&format!("{}.", lost.key));
            is_moved
                || (is_in_its_place && !is_glued && (lost.item.is_none() || new.item == lost.item))
        };
        added.is_empty()
            || added.iter().any(replaces)
            || study.arguments.iter().skip(2).any(is_named)
    };
    before.difference(&after).filter(|lost| !is_meant(lost)).cloned().collect()
}

fn judge_file(study: &Study, trial: &Trial, name: &'static str, path: &str) -> Vec<Finding> {
    let (given, left, clean) =
        (trial.before.open(path), trial.after.open(path), study.clean.after.open(path));
    let finding = |subject: String, fate: &str, lost: &[&Setting]| {
        let lost = lost.iter().map(|setting| format!("no longer so: {setting}"));
        Finding::new(subject, fate)
            .with([cut(lost, 8), vec![difference(given, left)]].concat().join("\n"))
    };
    if is_broken(name, given) || (!trial.has_succeeded() && given == left) {
        return Vec::new();
    } else if is_broken(name, left) {
        return vec![finding(path.into(), "no longer parses, so all its settings are lost", &[])];
    }
    let (seen, lost_anyway) = (read(study, name, left), lost_in_clean_run(study, name, path));
    let has_bystander = |file: Option<&File>| {
        file.and_then(File::text).is_some_and(|text| text.to_lowercase().contains(BYSTANDER))
    };
    if has_bystander(given) {
        let is_kept =
            seen.iter().any(|one| one.key.eq_ignore_ascii_case(BYSTANDER) && one.value == "kept");
        let is_news = !is_kept && lost_anyway.is_empty();
        return Vec::from_iter(
            is_news
                .then(|| finding(path.into(), "loses settings that are not the step's own", &[])),
        );
    }
    let unread = || {
        let [old, new] = [given, left].map(|file| file.and_then(File::text).unwrap_or_default());
        let added = new.lines().filter(|line| !old.lines().any(|other| other == *line));
        let mut keys = added.filter_map(|line| Some(line.split_once([':', '='])?.0));
        keys.find(|key| {
            !key.is_empty()
                && key.chars().all(|c| c.is_ascii_uppercase() || c == '_')
                && seen.iter().all(|one| one.key != *key)
        })
    };
    if let Some(key) = (name == ENV && trial.rewrite().is_none()).then(unread).flatten() {
        return vec![finding(
            format!("{path}#{key}"),
            "is added in a form that Hermes does not read",
            &[],
        )];
    }
    let wanted = if trial.rewrite().is_some() { read(study, name, clean) } else { lost_anyway };
    let variant = study.variant.as_ref().map(|variant| read(study, name, variant.after.open(path)));
    let is_random = |one: &Setting| {
        variant.as_ref().is_some_and(|variant| !variant.contains(one))
            && trial.rewrite().is_some()
            && seen.iter().any(|other| other.key == one.key)
    };
    let lost: Vec<_> = wanted.difference(&seen).filter(|one| !is_random(one)).collect();
    lost.chunk_by(|a, b| a.key == b.key)
        .map(|lost| finding(format!("{path}#{}", lost[0].key), "is lost", lost))
        .collect()
}

pub fn judge(study: &Study, trial: &Trial) -> Vec<Finding> {
    let is_its_own = |path: &String| {
        trial.rewrite().is_none_or(|rewrite| rewrite.files[0].0 == study.clean.before.resolve(path))
    };
    let files =
        study.changed_settings(&study.clean).into_iter().filter(|(_, path)| is_its_own(path));
    files.flat_map(|(name, path)| judge_file(study, trial, name, &path)).collect()
}
