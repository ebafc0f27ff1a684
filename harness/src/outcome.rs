//! The shared words: releases, observations, verdicts.

use std::fmt;
use std::str::FromStr;

use pep440_rs::Version;
use serde::Serialize;
use serde_json::{Map, Value};

/// A version of Hermes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release(pub Version);

impl Release {
    const OFFICIAL: [[u64; 3]; 7] =
        [[0, 13, 0], [0, 14, 0], [0, 15, 2], [0, 16, 0], [0, 17, 0], [0, 18, 2], [0, 19, 0]];

    /// Oldest first.
    pub fn official() -> [Self; 7] {
        Self::OFFICIAL.map(|numbers| Self(Version::new(numbers)))
    }

    pub fn newest() -> Self {
        let [.., newest] = Self::official();
        newest
    }

    /// Whether this is 0.`minor` or later.
    pub fn is_from(&self, minor: u64) -> bool {
        self.0 >= Version::new([0, minor])
    }

    /// `0.17` for 0.17.0.
    pub fn short(&self) -> String {
        self.0.release().iter().take(2).map(u64::to_string).collect::<Vec<_>>().join(".")
    }
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Version::from_str(text)
            .map(Self)
            .map_err(|_| format!("`{text}` is not a version such as 0.19.0"))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0.to_string())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Holds,
    Broken,
    Absent,
    Error,
    Skipped,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Holds => "holds",
            Self::Broken => "broken",
            Self::Absent => "absent",
            Self::Error => "error",
            Self::Skipped => "skipped",
        })
    }
}

/// What a step did: the fields that checks look at, by name.
pub type Observation = Map<String, Value>;

/// Why a step gave no observation to judge.
#[derive(Clone, Debug)]
pub enum Halt {
    Absent(String),
    Error(String),
}

impl From<std::io::Error> for Halt {
    fn from(error: std::io::Error) -> Self {
        Self::Error(error.to_string())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub kind: ChangeKind,
    /// From the home folder.
    pub path: String,
    /// Such as `same as ~/x` or `-> target`.
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChangeKind {
    Created,
    Changed,
    Removed,
}

/// A check that was not met.
#[derive(Clone, Debug, Serialize)]
pub struct Miss {
    /// The step's name, or else its number.
    pub step: String,
    pub check: String,
    pub line: usize,
    pub expected: String,
    pub seen: String,
    /// The whole text, where `seen` only says what it lacked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// `step 2`, or `step "its name"`.
pub fn step_title(label: &str) -> String {
    if label.parse::<usize>().is_ok() {
        format!("step {label}")
    } else {
        format!("step \"{label}\"")
    }
}

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub misses: Vec<Miss>,
    /// For `absent`, `error` and `skipped`.
    pub reason: Option<String>,
    /// The line of the step that ended the run.
    pub line: Option<usize>,
}

impl Judgement {
    pub fn of_misses(misses: Vec<Miss>) -> Self {
        let verdict = if misses.is_empty() { Verdict::Holds } else { Verdict::Broken };
        Self { verdict, misses, reason: None, line: None }
    }

    pub fn ended(verdict: Verdict, reason: String, line: Option<usize>) -> Self {
        Self { verdict, misses: Vec::new(), reason: Some(reason), line }
    }
}

/// One step as it ran, before normalising.
#[derive(Clone, Debug, Default)]
pub struct StepRecord {
    pub number: usize,
    pub name: Option<String>,
    pub line: usize,
    pub command: String,
    pub observation: Observation,
    /// What is worth showing of the observation, under headings.
    pub shown: Vec<(String, String)>,
    pub changes: Vec<Change>,
}

/// A whole run. A table has one judgement for each row, by its name.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    pub steps: Vec<StepRecord>,
    pub judgements: Vec<(Option<String>, Judgement)>,
    /// Text that differs from run to run, such as the home's path, and what stands for it.
    pub aliases: Vec<(String, String)>,
}
