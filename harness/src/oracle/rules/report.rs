//! What a rule tried, and what it found.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::RULES;
use super::names::Names;
use crate::text::plural;
use crate::trial::Trial;

#[derive(Clone, Debug, Default)]
pub struct Finding {
    /// The rule and the subject, the same in every run.
    pub id: String,
    /// What exceptions are held against: a path, or a name such as `stubs.telegram`.
    pub subject: String,
    /// What became of it, to follow its name.
    pub fate: String,
    /// What was lost.
    pub evidence: Option<String>,
    /// The first branch that showed it, and what was done there.
    pub branch: usize,
    pub condition: String,
    /// Whether it only says that the subject could not be judged.
    pub(super) is_blind: bool,
}

impl Finding {
    pub(super) fn new(subject: impl Into<String>, fate: impl Into<String>) -> Self {
        Self { subject: subject.into(), fate: fate.into(), ..Self::default() }
    }

    pub(super) fn blind(subject: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { is_blind: true, ..Self::new(subject, cause) }
    }

    pub(super) fn with(self, evidence: String) -> Self {
        Self { evidence: Some(evidence), ..self }
    }

    pub fn describe(&self) -> String {
        let subject = if self.subject == super::CRASH { "" } else { &self.subject };
        let condition = if self.condition.is_empty() {
            String::new()
        } else {
            format!(" ({})", self.condition)
        };
        format!("{subject} {}{condition}", self.fate).trim_start().into()
    }
}

/// What its processes printed as errors.
pub(super) fn printed(trial: &Trial) -> String {
    let all = trial.observation.actors.values().chain([&trial.observation]);
    all.filter_map(|process| process.stderr.as_deref()).collect()
}

#[derive(Clone, Debug, Default)]
pub enum Answer {
    #[default]
    Holds,
    Broken(Vec<Finding>),
    /// It could not look everywhere. With the cause, and what it did find.
    Blind(String, Vec<Finding>),
}

impl Answer {
    /// Keeps the first finding of each id.
    pub(super) fn of(found: impl Iterator<Item = Finding>, check: &str, names: &Names) -> Self {
        let (blind, mut findings): (Vec<_>, Vec<_>) = found.partition(|one| one.is_blind);
        let mut met = HashSet::new();
        findings.retain_mut(|finding| {
            finding.id = match finding.subject.starts_with(['~', '/']) {
                true => format!("{check}.\"{}\"", names.steady(&finding.subject)),
                false => format!("{check}.{}", finding.subject),
            };
            met.insert(finding.id.clone())
        });
        match blind.first() {
            Some(cause) => Self::Blind(cause.describe(), findings),
            None if findings.is_empty() => Self::Holds,
            None => Self::Broken(findings),
        }
    }

    pub fn findings(&self) -> &[Finding] {
        match self {
            Self::Holds => &[],
            Self::Broken(findings) | Self::Blind(_, findings) => findings,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The step's name, or else its number.
    pub step: String,
    pub rule: &'static str,
    pub branches: usize,
    /// Whether it could judge every branch that it chose.
    pub complete: bool,
    /// Why there was no branch, if there was none.
    pub nothing_to_try: Option<String>,
    /// What the branches are a sample of, if they are one.
    pub sampled: Option<String>,
    #[serde(skip)]
    pub answer: Answer,
}

impl Report {
    pub fn describe(&self) -> String {
        let branches =
            format!("{} branch{}", self.branches, if self.branches == 1 { "" } else { "es" });
        let extent =
            self.sampled.as_ref().map_or("complete".into(), |sample| format!("sampled: {sample}"));
        let rule = self.rule;
        match (&self.nothing_to_try, &self.answer) {
            (Some(reason), _) => format!("{rule}: nothing to try, since {reason}"),
            (_, Answer::Holds) => format!("{rule}: holds, in {branches}, {extent}"),
            (_, Answer::Broken(all)) => {
                format!("{rule}: {}, in {branches}, {extent}", plural(all.len(), "finding"))
            }
            (_, Answer::Blind(..)) => format!("{rule}: NOT complete, after {branches}"),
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
