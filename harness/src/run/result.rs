//! Whether a run is ok, and if not, why.

use std::time::Duration;

use serde::Serialize;

use crate::error::Error;
use crate::oracle::rules::Report;
use crate::outcome::{Miss, Outcome, Verdict};
use crate::release::Release;
use crate::scenario::{Cause, Known};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SnapshotState {
    Same,
    Differs,
    Missing,
    Off,
}

/// Each way in which a run is not ok.
#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    Error,
    NewFault,
    Fixed,
    Vanished,
    Arrived,
    NewChecks(Vec<String>),
    FixedChecks(Vec<String>),
    /// Under `--strict`.
    DoesNotHold,
    /// Under `--no-skip`.
    Skipped,
    SnapshotDiffers(String),
    SnapshotMissing(String),
    SnapshotUnreadable(String),
}

impl Problem {
    pub fn is_of_snapshot(&self) -> bool {
        matches!(
            self,
            Self::SnapshotDiffers(_) | Self::SnapshotMissing(_) | Self::SnapshotUnreadable(_)
        )
    }

    pub fn is_good_news(&self, verdict: Verdict) -> bool {
        matches!(self, Self::Fixed | Self::FixedChecks(_))
            || (*self == Self::Arrived && verdict == Verdict::Holds)
    }

    pub fn of_verdict(
        outcome: &Outcome,
        known: &Known,
        release: &Release,
        host: &str,
    ) -> Vec<Self> {
        use Verdict::{Absent, Broken, Error, Holds, Skipped};
        match (outcome.verdict(), known.verdict(release, host)) {
            (Error, _) => vec![Self::Error],
            (Skipped, _) | (Holds, Holds) | (Absent, Absent) => Vec::new(),
            (Absent, _) => vec![Self::Vanished],
            (_, Absent) => vec![Self::Arrived],
            (Holds, _) => vec![Self::Fixed],
            (Broken, Broken) => {
                let (new, fixed) = known.surprises(release, host, &outcome.misses);
                let problems = [
                    (!new.is_empty()).then_some(Self::NewChecks(new)),
                    (!fixed.is_empty()).then_some(Self::FixedChecks(fixed)),
                ];
                problems.into_iter().flatten().collect()
            }
            (Broken, _) => vec![Self::NewFault],
        }
    }
}

/// What a race or a sweep tried.
#[derive(Clone, Debug, Serialize)]
pub struct SearchReport {
    pub branches: usize,
    /// Whether no branch was left.
    pub complete: bool,
    /// A heading and a line.
    #[serde(skip)]
    pub summary: (String, String),
    /// The same for the failing order, or the points.
    #[serde(skip)]
    pub detail: Option<(String, String)>,
}

/// The result of one scenario, case, host and Hermes. Its JSON is part of the interface.
#[derive(Clone, Debug, Serialize)]
pub struct RunResult {
    pub scenario: String,
    pub case: Option<String>,
    pub host: String,
    pub hermes: String,
    /// For a Hermes that was fetched with git.
    pub commit: Option<String>,
    /// As the user named it.
    #[serde(skip)]
    pub label: String,
    /// Whether the catalogue's record has a fault or a gap that this later Hermes lacks.
    pub fixed: bool,
    /// For a Hermes beyond the catalogue's record: the measured release that it is compared with.
    #[serde(skip)]
    pub baseline: Option<Release>,
    /// The path, for a Hermes that was given by one.
    pub install: Option<String>,
    pub verdict: Verdict,
    pub known: Verdict,
    /// `kind` and `why`, where it is known to be broken: the first of `causes`.
    #[serde(flatten)]
    pub cause: Cause,
    #[serde(skip)]
    pub causes: Vec<Cause>,
    pub snapshot: SnapshotState,
    /// `None` for a skip.
    pub ok: Option<bool>,
    pub title: String,
    pub sources: Vec<String>,
    pub file: String,
    pub line: Option<usize>,
    pub reason: Option<String>,
    pub misses: Vec<Miss>,
    pub search: Option<SearchReport>,
    /// What each rule tried.
    pub rules: Vec<Report>,
    pub rerun: String,
    #[serde(skip)]
    pub problems: Vec<Problem>,
    /// As a snapshot has it.
    #[serde(skip)]
    pub text: std::sync::Arc<str>,
    /// Whether its snapshot is of an older format, which blessing moves to the newest.
    #[serde(skip)]
    pub has_old_snapshot: bool,
    /// Why this machine could not run it.
    #[serde(skip)]
    pub trouble: Option<Error>,
    /// What the step that went wrong printed, or under `--raw` every step.
    #[serde(skip)]
    pub output: String,
    #[serde(skip)]
    pub duration: Duration,
}

impl RunResult {
    pub fn hermes_label(&self) -> &str {
        &self.label
    }

    pub fn full_name(&self) -> String {
        format!("{} {}, Hermes {}", self.scenario, self.variant(), self.hermes_label())
    }

    /// The case and the host.
    pub fn variant(&self) -> String {
        self.case.as_ref().map_or(self.host.clone(), |case| format!("{case} on {}", self.host))
    }
}
