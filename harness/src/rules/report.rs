//! What a rule tried, and what it found.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::{Exceptions, RULES};
use crate::outcome::Halt;
use crate::text::plural;

#[derive(Clone, Debug)]
pub struct Finding {
    /// What exceptions and duplicates are known by: a path, or a name such as `stubs.telegram`.
    pub subject: String,
    /// What became of it, to follow its name.
    pub fate: String,
    /// What was lost.
    pub evidence: Option<String>,
}

impl Finding {
    pub(super) fn new(subject: impl Into<String>, fate: impl Into<String>) -> Self {
        Self { subject: subject.into(), fate: fate.into(), evidence: None }
    }

    pub(super) fn with(self, evidence: String) -> Self {
        Self { evidence: Some(evidence), ..self }
    }
}

/// One cause: all that one branch found, and no earlier one had.
#[derive(Clone, Debug)]
pub struct Cause {
    pub branch: usize,
    /// Such as `killed at write ~/.hermes/.env`. Empty for a plain run.
    pub condition: String,
    pub findings: Vec<Finding>,
}

impl Cause {
    pub fn describe(&self) -> String {
        const NAMED: usize = 3;
        let mut parts: Vec<_> = self
            .findings
            .iter()
            .take(NAMED)
            .map(|one| format!("{} {}", one.subject, one.fate))
            .collect();
        parts.extend(
            (self.findings.len() > NAMED)
                .then(|| format!("and {} more", self.findings.len() - NAMED)),
        );
        let condition =
            if self.condition.is_empty() { String::new() } else { format!("{}: ", self.condition) };
        condition + &parts.join("; ")
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The step's name, or else its number.
    pub step: String,
    pub rule: &'static str,
    pub branches: usize,
    /// Whether no branch was left.
    pub complete: bool,
    /// Why there was no branch, if there was none.
    pub nothing_to_try: Option<String>,
    #[serde(skip)]
    pub causes: Vec<Cause>,
    /// Why it is not complete.
    #[serde(skip)]
    pub halt: Option<Halt>,
}

impl Report {
    pub(super) fn new(rule: &'static str) -> Self {
        Self { rule, complete: true, ..Self::default() }
    }

    /// Those that are neither excepted nor reported yet.
    pub(super) fn fresh(
        &self,
        mut findings: Vec<Finding>,
        exceptions: &Exceptions,
    ) -> Vec<Finding> {
        let old = self.causes.iter().flat_map(|cause| &cause.findings);
        let old: Vec<_> = old.map(|finding| &finding.subject).collect();
        findings.retain(|finding| {
            !exceptions.cover(&finding.subject) && !old.contains(&&finding.subject)
        });
        findings
    }

    pub(super) fn add(&mut self, branch: usize, condition: String, findings: Vec<Finding>) {
        if !findings.is_empty() {
            self.causes.push(Cause { branch, condition, findings });
        }
    }

    /// Keeps what was found before the halt.
    pub(super) fn ended_by(self, result: Result<(), Halt>) -> Self {
        Self { complete: result.is_ok(), halt: result.err(), ..self }
    }

    pub fn describe(&self) -> String {
        let branches = if self.branches == 1 {
            "1 branch".into()
        } else {
            format!("{} branches", self.branches)
        };
        let misses = if self.causes.is_empty() {
            "holds".into()
        } else {
            plural(self.causes.len(), "cause")
        };
        match &self.nothing_to_try {
            Some(reason) => format!("{}: nothing to try, since {reason}", self.rule),
            None if self.complete => format!("{}: {misses}, in {branches}, complete", self.rule),
            None => format!("{}: NOT complete, after {branches}", self.rule),
        }
    }
}

/// Such as `2:kill:1`, for the first branch of `kill` on step 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BranchId {
    pub step: usize,
    pub rule: &'static str,
    pub number: usize,
}

impl fmt::Display for BranchId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.step, self.rule, self.number)
    }
}

impl FromStr for BranchId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let [step, rule, number] = text.split(':').collect::<Vec<_>>()[..] else { return None };
            let rule = RULES.iter().find(|known| known.name == rule)?.name;
            Some(Self { step: step.parse().ok()?, rule, number: number.parse().ok()? })
        };
        parse().ok_or("write it as a miss of a rule gives it, like 2:kill:1")
    }
}
