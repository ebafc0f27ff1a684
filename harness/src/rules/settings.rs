//! `settings`: a step that edits config.yaml loses nothing, however that file is written.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::{Map, Value};

use super::lab::{Lab, Trial};
use super::state::{File, State, difference};
use super::{Experiment, Finding, Plan, Study, homes, respell};
use crate::machine::{Command, Program};
use crate::outcome::Halt;
use crate::text::cut;
use crate::yaml;

const LOAD: &str = "from hermes_cli.config import load_config\nresult = load_config()";

/// A value under a dotted key, or one item of a list there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Setting {
    pub key: String,
    is_item: bool,
    value: String,
}

type Settings = BTreeSet<Setting>;

fn flatten(value: &Value, key: &str, is_item: bool, settings: &mut Settings) {
    match value {
        Value::Object(table) => {
            for (name, value) in table {
                flatten(value, format!("{key}.{name}").trim_start_matches('.'), is_item, settings);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| flatten(item, key, true, settings)),
        Value::Null => {}
        _ => drop(settings.insert(Setting {
            key: key.into(),
            is_item,
            value: value.as_str().map_or(value.to_string(), String::from),
        })),
    }
}

fn settings(value: &Value) -> Settings {
    let mut settings = Settings::new();
    flatten(value, "", false, &mut settings);
    settings
}

/// `None` if it is no YAML mapping. A missing or blank file is an empty one.
fn parse(file: Option<&File>) -> Option<Map<String, Value>> {
    match yaml::parse(&file.map_or(Some("".into()), File::text)?).ok()? {
        Value::Object(table) => Some(table),
        other => other.is_null().then(Map::new),
    }
}

/// What Hermes's own loader makes of this file at that path. It leaves the machine changed.
pub(super) fn load(lab: &Lab, path: &str, file: Option<&File>) -> Result<Settings, Halt> {
    lab.restore()?;
    lab.write(path, file.map(File::bytes).unwrap_or_default().into(), 0o600)?;
    let home = lab.machine.world.layout.expand(path.trim_end_matches("/config.yaml"));
    let env = vec![("HERMES_HOME".into(), Some(home.display().to_string()))];
    let ran = lab
        .machine
        .run(&Command { env, ..Command::new(Program::Python(LOAD.into())) }, Default::default())?;
    ran.halt.map_or(Ok(()), Err)?;
    // A loader that raises reads nothing.
    Ok(settings(&ran.observation.value.unwrap_or_default()))
}

pub(super) fn configs(before: &State, after: &State, own: &str) -> Vec<String> {
    let paths = homes::all(before, own).into_iter().map(|home| format!("{home}/config.yaml"));
    paths
        .filter(|path| {
            after.files.get(path).is_some_and(|new| {
                before.files.get(path).is_none_or(|old| old.content != new.content)
            })
        })
        .collect()
}

pub(super) fn describe(setting: &Setting) -> String {
    format!("{}{} {}", setting.key, if setting.is_item { " has" } else { " is" }, setting.value)
}

struct Spelt {
    path: String,
    /// `None` for the scenario's own.
    spelling: Option<(&'static str, String)>,
    wanted: Rc<Settings>,
}

pub(super) fn plan(study: &Study) -> Result<Plan, Halt> {
    let mut experiments = Vec::new();
    for path in configs(&study.lab.before, &study.clean.state, &study.home) {
        let (old, new) = (study.lab.before.files.get(&path), study.clean.state.files.get(&path));
        let Some(written) = parse(old) else { continue };
        let wanted = Rc::new(wanted(study, &path)?);
        let mut added = parse(new).unwrap_or_default();
        if !study.arguments().is_empty() {
            drop_long_lists(&mut added);
        }
        let spellings = respell::spellings(&written, &added);
        let others = spellings
            .into_iter()
            .filter(|(_, text)| old.is_none_or(|old| old.bytes() != text.as_bytes()));
        experiments.extend([None].into_iter().chain(others.map(Some)).map(|spelling| Spelt {
            path: path.clone(),
            spelling,
            wanted: Rc::clone(&wanted),
        }));
    }
    Ok(Plan::of(experiments, "it changes no config.yaml"))
}

/// Hermes may spell out a default list to change one item. An empty list would be another setting.
fn drop_long_lists(table: &mut Map<String, Value>) {
    table.retain(|_, value| value.as_array().is_none_or(|items| items.len() < 2));
    table.values_mut().filter_map(Value::as_object_mut).for_each(drop_long_lists);
}

/// What Hermes reads after the clean run, and what it read before unless the step meant to remove it.
fn wanted(study: &Study, path: &str) -> Result<Settings, Halt> {
    let (old, new) = (study.lab.before.files.get(path), study.clean.state.files.get(path));
    let (before, after) = (load(study.lab, path, old)?, load(study.lab, path, new)?);
    let [was_written, written] =
        [old, new].map(|file| parse(file).map(|table| settings(&table.into())));
    let added: Vec<_> = written
        .iter()
        .flatten()
        .filter(|one| was_written.iter().all(|old| !old.contains(one)))
        .collect();
    let words = study.arguments();
    let is_meant = |lost: &Setting| {
        let is_named = |word: &String| {
            *word == lost.value
                || lost.key.split('.').any(|part| part == word)
                || format!("{}.", lost.key).starts_with(&format!("{word}."))
        };
        let is_replaced = |new: &&Setting| {
            if lost.is_item {
                new.value == lost.value
            } else {
                new.key == lost.key || new.key.starts_with(&format!("{}.", lost.key))
            }
        };
        written.is_some()
            && (added.is_empty()
                || added.iter().any(is_replaced)
                || words.iter().skip(2).any(is_named))
    };
    let kept: Vec<_> = before
        .into_iter()
        .filter(|setting| !after.contains(setting) && !is_meant(setting))
        .collect();
    Ok(after.into_iter().chain(kept).collect())
}

impl Experiment for Spelt {
    fn run(&self, study: &Study) -> Result<Trial, Halt> {
        let Some((name, text)) = &self.spelling else { return Ok(study.clean.clone()) };
        study.lab.restore()?;
        study.lab.write(&self.path, text.clone().into(), 0o600)?;
        let baseline = Some(study.lab.capture()?);
        Ok(Trial { baseline, condition: (*name).into(), ..study.lab.run(study.command)? })
    }

    fn judge(&self, study: &Study, trial: &Trial) -> Result<Vec<Finding>, Halt> {
        let (given, left) = (
            trial.baseline.as_ref().unwrap_or(&study.lab.before).files.get(&self.path),
            trial.state.files.get(&self.path),
        );
        let is_refusal = !trial.has_succeeded() && parse(given) == parse(left);
        let clean = study.clean.state.files.get(&self.path);
        // The scenario's own spelling is judged first, and this one came to the same.
        if is_refusal || (self.spelling.is_some() && parse(left) == parse(clean)) {
            return Ok(Vec::new());
        }
        let (read, noise) = (load(study.lab, &self.path, left)?, study.lab.noise());
        let text = clean.and_then(File::text).unwrap_or_default();
        let is_noisy = |setting: &Setting| {
            text.split_inclusive('\n')
                .any(|line| line.contains(&setting.value) && noise.is_noisy_line(&self.path, line))
                && read.iter().any(|other| other.key == setting.key)
        };
        let lost: Vec<_> =
            self.wanted.difference(&read).filter(|setting| !is_noisy(setting)).collect();
        let fate = if parse(left).is_none() {
            "is lost, since the file no longer parses"
        } else {
            "is lost"
        };
        let evidence = format!(
            "no longer so: {}\n{}",
            cut(lost.iter().map(|setting| describe(setting)), 8).join("; "),
            difference(given, left)
        );
        let keys: BTreeSet<_> =
            lost.iter().map(|setting| format!("{}#{}", self.path, setting.key)).collect();
        Ok(keys
            .into_iter()
            .map(|subject| Finding::new(subject, fate).with(evidence.clone()))
            .collect())
    }
}
