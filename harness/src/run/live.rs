//! Plays steps as they come, for a test that judges them with assertions of its own.

use serde::Serialize;
use serde_json::Value;

use super::{Runner, evidence};
use crate::machine::{Machine, Recording, SpawnOptions};
use crate::oracle::policy::Surprise;
use crate::oracle::rules::Report;
use crate::outcome::{Ending, Miss, Outcome, Verdict};
use crate::scenario::{Action, Step};
use crate::snapshot::{self, Normaliser};
use crate::tree::Listing;

pub struct Live<'m> {
    runner: Runner<'m>,
    /// Whether a search has left the machine as only one of its branches did.
    pub has_branched: bool,
}

#[derive(Serialize)]
pub struct LiveResult {
    pub verdict: Verdict,
    /// Why it is not `holds`, with the evidence.
    pub explanation: String,
    pub observation: Value,
    /// All that a terminal ever showed.
    pub scrollback: Option<String>,
    /// Why the test may not look at the observation, if it may not.
    pub hidden: Option<&'static str>,
    /// Each is an error unless the test gives its excuse.
    pub surprises: Vec<Surprise>,
    pub rules: Vec<Report>,
}

impl<'m> Live<'m> {
    pub const ONE_BRANCH: &'static str = "after a race or a sweep, this would judge only one of its branches\n\
        help: give the check to that step as `expect`, which every branch must meet, or pin the race's `order`";

    pub fn new(machine: &'m Machine) -> std::io::Result<Self> {
        Ok(Self { runner: Runner::new(machine, Listing::of(&machine.world)?), has_branched: false })
    }

    /// The test may change the tree between two steps, and may ask for any field afterwards.
    pub fn step(&mut self, step: &Step) -> std::io::Result<LiveResult> {
        self.runner.listing = Listing::of(&self.runner.machine.world)?;
        self.runner.records.truncate(self.runner.records_in_use());
        self.runner.deferred = Some(Vec::new());
        let first = self.runner.records.len();
        // Any later step may say that it undoes this one.
        self.runner.mark(step, step.name.is_some());
        let played = if step.searches() {
            let origin = self
                .runner
                .origin(&[])
                .map_err(|halt| std::io::Error::other(halt.reason().to_owned()))?;
            self.runner.search(origin, step, &[])
        } else {
            let recording = Recording {
                access: true,
                hooks: true,
                warnings: true,
                plugins: step.asks("plugins"),
            };
            self.runner.step(
                step,
                SpawnOptions { timeout: step.timeout, recording, ..SpawnOptions::default() },
            )
        };
        let is_pinned = matches!(&step.action, Action::Race(race, _) if race.order.is_some());
        self.has_branched |= step.searches() && !is_pinned;
        Ok(self.report(played, first))
    }

    /// Judges the background steps that are left. Until the last end, a teardown may stop one.
    pub fn end(&mut self, is_last: bool) -> LiveResult {
        let all = std::mem::take(&mut self.runner.background).into_iter();
        let running;
        (running, self.runner.background) = all.partition(|(_, one)| !is_last && one.is_running());
        let played = self.runner.end(Ok(()));
        self.runner.background = running;
        self.report(played, 0)
    }

    /// `first` is the first record that bears on it.
    fn report(&mut self, played: Result<(), Ending>, first: usize) -> LiveResult {
        let runner = &mut self.runner;
        let own = Outcome { misses: std::mem::take(&mut runner.misses), ending: played.err() };
        let outcome = runner.rows.drain(..).fold(own, |whole, row| row.within(&whole));
        let (records, places) =
            (&runner.records[first..], Normaliser::of_places(&runner.machine.aliases()));
        let mut surprises = runner.deferred.take().unwrap_or_default();
        for (surprise, record) in surprises.iter_mut().zip(records.last().into_iter().cycle()) {
            surprise.cause += &format!("\n{}", evidence::of_step(record));
        }
        let misses = outcome.misses.iter().map(|miss| {
            evidence::describe(&Miss { replay: None, ..evidence::tidy(miss, &places, true) })
        });
        let search = records
            .iter()
            .filter_map(|record| snapshot::describe_search(record, &places))
            .flatten();
        let search = search.map(|(heading, text)| format!("{heading}: {text}\n"));
        let rules = std::mem::take(&mut runner.rules);
        let reason = outcome.reason().map(|reason| format!("{reason}\n"));
        let parts = reason
            .into_iter()
            .chain(misses)
            .chain(search)
            .chain([evidence::of_failure(records, &outcome)]);
        LiveResult {
            verdict: outcome.verdict(),
            explanation: crate::text::printable(&parts.collect::<String>()),
            observation: records
                .last()
                .map(|record| record.observation.to_json())
                .unwrap_or_default(),
            scrollback: records.last().and_then(|record| record.observation.scrollback.clone()),
            hidden: self.has_branched.then_some(Self::ONE_BRANCH),
            surprises,
            rules,
        }
    }
}
