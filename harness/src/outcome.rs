//! The shared words: verdicts and misses.

use std::fmt;

use serde::Serialize;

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

/// Why a step gave no observation to judge.
#[derive(Clone, Debug)]
pub enum Halt {
    Absent(String),
    Error(String),
}

impl Halt {
    const TIMED_OUT: &'static str = "it timed out after";

    pub fn timeout(limit: std::time::Duration, doing: &str) -> Self {
        Self::Error(format!("{} {} s{doing}", Self::TIMED_OUT, limit.as_secs_f64()))
    }

    pub fn is_timeout(&self) -> bool {
        self.reason().starts_with(Self::TIMED_OUT)
    }

    pub fn reason(&self) -> &str {
        let (Self::Absent(reason) | Self::Error(reason)) = self;
        reason
    }
}

impl From<std::io::Error> for Halt {
    fn from(error: std::io::Error) -> Self {
        Self::Error(error.to_string())
    }
}

/// A check that was not met.
#[derive(Clone, Debug, Serialize)]
pub struct Miss {
    /// The step's name, or else its number.
    pub step: String,
    pub check: String,
    /// For a rule: the check and the file or field, by which `known.checks` can name this finding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub line: usize,
    pub expected: String,
    pub seen: String,
    /// The evidence: the text that was searched, a diff, or what the process printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The line in which something unwanted was found.
    #[serde(skip)]
    pub matched: Option<String>,
    /// For a rule: the command that runs only the branch that missed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
    /// The check could not be evaluated, so it says nothing of Hermes.
    #[serde(skip)]
    pub is_undecided: bool,
}

impl Miss {
    /// The most exact name that it has.
    pub fn name(&self) -> &str {
        self.id.as_ref().unwrap_or(&self.check)
    }
}

/// `step 2`, or `step "its name"`.
pub fn step_title(label: &str) -> String {
    if label.parse::<usize>().is_ok() {
        format!("step {label}")
    } else {
        format!("step \"{label}\"")
    }
}

/// What ended a run before its last step was judged.
#[derive(Clone, Debug)]
pub struct Ending {
    /// `absent`, `error` or `skipped`.
    pub verdict: Verdict,
    pub reason: String,
    /// The line of the step, if one had begun.
    pub line: Option<usize>,
}

/// What came of a run, a branch or a row. It keeps its misses, whatever ends it.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub misses: Vec<Miss>,
    pub ending: Option<Ending>,
}

impl Outcome {
    /// For a run that never began.
    pub fn unplayed(verdict: Verdict, reason: String) -> Self {
        Self { misses: Vec::new(), ending: Some(Ending { verdict, reason, line: None }) }
    }

    /// A feature that turns out to be absent does not excuse what had missed before.
    pub fn verdict(&self) -> Verdict {
        match self.ending.as_ref().map(|ending| ending.verdict) {
            None | Some(Verdict::Absent) if !self.misses.is_empty() => Verdict::Broken,
            ended => ended.unwrap_or(Verdict::Holds),
        }
    }

    pub fn reason(&self) -> Option<&str> {
        self.ending.as_ref().map(|ending| ending.reason.as_str())
    }

    /// A row's own outcome, with that of the steps around its table.
    pub fn within(self, common: &Self) -> Self {
        let endings = common.ending.clone().into_iter().chain(self.ending);
        Self {
            misses: [self.misses, common.misses.clone()].concat(),
            ending: endings.max_by_key(|ending| ending.verdict),
        }
    }
}
