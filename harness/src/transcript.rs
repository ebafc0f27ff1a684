//! A run as it happened, with nothing filtered. Snapshots and reports are rendered from this.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde_json::Value;

use crate::machine::Observation;
use crate::oracle::Check;
use crate::oracle::rules::Report;
use crate::outcome::Outcome;
use crate::tree::Change;
use crate::trial::Exploration;

/// How far a step's process had got when the step was judged, which decides what of it is the
/// same in every run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Course {
    /// It gave nothing to judge.
    #[default]
    Halted,
    /// It ran from start to end within the step.
    Finished,
    /// It was left running.
    Running,
    /// A background step or a dialogue that came to its own end.
    Awaited,
    /// One that was signalled.
    Stopped,
}

#[derive(Clone, Debug, Default)]
pub struct StepRecord {
    pub number: usize,
    pub name: Option<String>,
    pub line: usize,
    pub command: String,
    pub checks: Vec<Check>,
    pub course: Course,
    pub observation: Observation,
    /// The value of each row of a table.
    pub rows: Option<Vec<(String, Value)>>,
    pub exploration: Option<Exploration>,
    /// `None` while a background step runs, since then any moment is as good as another.
    pub tree: Option<TreeChanges>,
}

/// What changed since the last moment at which nothing ran.
#[derive(Clone, Debug, Default)]
pub struct TreeChanges {
    pub changes: Vec<Change>,
    /// Of the files that were made or changed, but for large ones.
    pub contents: BTreeMap<String, Vec<u8>>,
}

#[derive(Clone, Debug, Default)]
pub struct Transcript {
    pub steps: Vec<StepRecord>,
    /// One for each row of a table, by its name, or else one.
    pub outcomes: Vec<(Option<String>, Outcome)>,
    pub rules: Vec<Report>,
    /// The folders that Hermes took for a home, from the home folder.
    pub hermes_homes: Vec<String>,
    /// Text that differs from run to run, such as the home's path, and what stands for it.
    pub aliases: Vec<(String, String)>,
    /// The times that the world's clock was set to. Empty if it had the real time.
    pub clock_times: Vec<SystemTime>,
}

impl StepRecord {
    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.number.to_string())
    }
}
