//! The step loop: runs each step on one machine, and judges it.

use std::collections::{BTreeMap, BTreeSet};

use super::background::Background;
use super::undoes::Mark;
use crate::error::suggest;
use crate::machine::{
    Command, Conclusion, Interference, Machine, Observation, Recording, SpawnOptions, TreeAfter,
};
use crate::mock::lost_call::LostCall;
use crate::mock::strict::MODEL_CHECK;
use crate::oracle::policy::{Policy, Surprise};
use crate::oracle::rules::{BranchId, Report};
use crate::oracle::{Check, Checks, Judge};
use crate::outcome::{Ending, Halt, Miss, Outcome, Verdict, step_title};
use crate::scenario::{Action, Row, Step};
use crate::transcript::{Course, StepRecord, TreeChanges};
use crate::tree::Listing;
use crate::trial::{Perturbation, Stage};
use crate::world::{FileKind, Hold};

/// Of the files whose contents a step's record keeps: each, and all together.
const MAX_KEPT_FILE_BYTES: u64 = 1 << 20;
const MAX_KEPT_BYTES: u64 = 32 << 20;

pub struct Runner<'m> {
    pub(super) machine: &'m Machine,
    /// The home as the last step left it.
    pub(super) listing: Listing,
    /// The home as it was before the background steps that are running.
    pub(super) quiet: Option<Listing>,
    pub(super) background: BTreeMap<String, Background<'m>>,
    pub records: Vec<StepRecord>,
    pub misses: Vec<Miss>,
    /// One for each row of the table, once that has run.
    pub rows: Vec<Outcome>,
    pub hermes_homes: BTreeSet<String>,
    /// Where the checks come after the step, as a test's assertions do, what they must speak of
    /// is kept here and does not end the run.
    pub deferred: Option<Vec<Surprise>>,
    /// What each rule tried.
    pub rules: Vec<Report>,
    pub only_branch: Option<BranchId>,
    /// How lines of progress name the run.
    pub name: String,
    pub(super) marks: Vec<Mark<'m>>,
}

pub(super) fn ending(label: &str, line: usize, halt: Halt) -> Ending {
    let verdict = if matches!(halt, Halt::Absent(_)) { Verdict::Absent } else { Verdict::Error };
    Ending {
        verdict,
        reason: format!("{}: {}", step_title(label), halt.reason()),
        line: Some(line),
    }
}

/// Records what this step has checks on, or a later one that looks at its background process.
pub(super) fn options(step: &Step, later: &[Step]) -> SpawnOptions {
    let label = step.label();
    let looks_back = |other: &&Step| {
        other.gateway.as_ref() == Some(&label)
            || matches!(&other.action, Action::Wait(name) | Action::Stop(name, _) if *name == label)
    };
    // A chat with a kept gateway may be looked at later too.
    let is_shared =
        step.keeps() && later.iter().any(|other| matches!(other.action, Action::Start(_)));
    let looks_back = |other: &&Step| is_shared || looks_back(other);
    let asks = |field| later.iter().filter(looks_back).chain([step]).any(|step| step.asks(field));
    let recording = Recording {
        access: asks("access"),
        hooks: asks("hooks"),
        warnings: asks("warnings"),
        plugins: asks("plugins"),
    };
    SpawnOptions { timeout: step.timeout, recording, ..SpawnOptions::default() }
}

impl<'m> Runner<'m> {
    pub fn new(machine: &'m Machine, listing: Listing) -> Self {
        let (quiet, background, records, misses, rows) = Default::default();
        let hermes_homes = listing.hermes_homes().collect();
        Self {
            machine,
            listing,
            quiet,
            background,
            records,
            misses,
            rows,
            hermes_homes,
            deferred: None,
            rules: Vec::new(),
            only_branch: None,
            name: String::new(),
            marks: Vec::new(),
        }
    }

    /// Plays steps of which none is a race or a sweep. `later` are those that will follow.
    pub(super) fn play_plain(&mut self, steps: &[Step], later: &[Step]) -> Result<(), Ending> {
        for (index, step) in steps.iter().enumerate() {
            let later = [&steps[index + 1..], later].concat();
            self.mark(
                step,
                step.name.is_some() && later.iter().any(|other| other.rules.undoes == step.name),
            );
            self.step(step, options(step, &later))?;
        }
        Ok(())
    }

    pub fn step(&mut self, step: &Step, options: SpawnOptions) -> Result<(), Ending> {
        self.begin(step);
        self.advance_clock(step)?;
        let options = self
            .join_gateway(step, options)
            .map_err(|halt| ending(&step.label(), step.line, halt))?;
        let played = match &step.action {
            Action::Run(command) => self.run(step, command, options),
            Action::Table(command, rows) => self.table(step, command, rows, options),
            Action::Dialogue(command, turns) => self.dialogue(step, command, turns, options),
            Action::Start(command) => self.start(step, command, options),
            Action::Wait(name) | Action::Stop(name, _) => self.attend(step, name),
            Action::Fault(_, watch, fault) => {
                let options = SpawnOptions { hold: Hold::Everything, ..options };
                let stage = Stage { machine: self.machine, watch, listing: &self.listing, options };
                stage.play(&step.actors(), &Perturbation::Fault(fault.clone())).and_then(|played| {
                    let tried = played.exploration(fault);
                    self.record().exploration = tried.clone().ok();
                    self.finish(step, played.conclusion, played.interference)?;
                    tried.map(drop)
                })
            }
            Action::Race(..) | Action::Sweep(..) => {
                Err(Halt::Error("a search cannot run inside another".into()))
            }
        };
        played.map_err(|halt| ending(&step.label(), step.line, halt))
    }

    /// What the step's own run shows comes before what kept its rules from being tried.
    fn run(&mut self, step: &Step, command: &Command, options: SpawnOptions) -> Result<(), Halt> {
        let tried = self.try_rules(step);
        let conclusion = self.machine.run(command, options)?;
        let exit = conclusion.observation.exit.unwrap_or_default();
        self.finish(step, conclusion, Interference::None)?;
        match tried? {
            Some(clean) if clean != exit => Err(Halt::Error(format!(
                "it exited with {exit}, but with {clean} in the clean run of its rules, where the \
                 clock is held and randomness is seeded; so they say nothing of this run"
            ))),
            _ => self.check_undone(step),
        }
    }

    pub(super) fn begin(&mut self, step: &Step) {
        let sets = step.rows().iter().map(|row| &row.checks).chain([&step.checks]);
        self.records.push(StepRecord {
            number: step.number,
            name: step.name.clone(),
            line: step.line,
            command: step.describe(),
            checks: sets.flat_map(Checks::all).chain(&step.until).cloned().collect(),
            ..StepRecord::default()
        });
    }

    pub(super) fn advance_clock(&self, step: &Step) -> Result<(), Ending> {
        let moved = step.advance.map_or(Ok(()), |by| self.machine.world.advance_clock(by));
        moved.map_err(|error| ending(&step.label(), step.line, error.into()))
    }

    pub(super) fn record(&mut self) -> &mut StepRecord {
        let last = self.records.len() - 1;
        &mut self.records[last]
    }

    /// Judges a step whose process has ended within it.
    pub(super) fn finish(
        &mut self,
        step: &Step,
        conclusion: Conclusion,
        interference: Interference,
    ) -> Result<(), Halt> {
        let before = self.settle(conclusion, Course::Finished)?;
        self.judge(step, Some(&Policy::new(&[&step.checks], interference)), &before)
    }

    /// Records what a step observed and changed. Gives the listing from before it.
    pub(super) fn settle(
        &mut self,
        conclusion: Conclusion,
        course: Course,
    ) -> Result<Listing, Halt> {
        let machine = self.machine;
        // Kept even if it halts, since this is what explains the halt.
        self.record().observation = conclusion.observation;
        conclusion.halt.map_or(Ok(()), Err)?;
        machine.observe_mocks(&mut self.record().observation)?;
        let before = std::mem::replace(&mut self.listing, Listing::of(&machine.world)?);
        self.hermes_homes.extend(self.listing.hermes_homes());
        let quiet = self.quiet.take();
        if self.background.is_empty() {
            self.record().tree = Some(self.changes_since(quiet.as_ref().unwrap_or(&before)));
        } else {
            self.quiet = quiet.or_else(|| Some(before.clone()));
        }
        self.record().course = course;
        Ok(before)
    }

    fn changes_since(&self, before: &Listing) -> TreeChanges {
        let (changes, world) = (before.changes_to(&self.listing), &self.machine.world);
        let (mut contents, mut room) = (BTreeMap::new(), MAX_KEPT_BYTES);
        for entry in changes.iter().filter_map(|change| change.after.as_ref()) {
            if let FileKind::File { size: size @ 1..=MAX_KEPT_FILE_BYTES, .. } = entry.kind
                && size <= room
                && let Ok(bytes) = world.read(&world.layout.home.join(&entry.path))
            {
                room -= size;
                contents.insert(entry.path.clone(), bytes);
            }
        }
        TreeChanges { changes, contents }
    }

    pub(super) fn judge(
        &mut self,
        step: &Step,
        policy: Option<&Policy>,
        before: &Listing,
    ) -> Result<(), Halt> {
        self.record().observation.steps = self.background_states(step);
        let observation = self.record().observation.clone();
        let (misses, result) = self.apply(step, &step.checks, policy, &observation, before);
        self.misses.extend(misses);
        result
    }

    /// The order is the contract: a crash, a refused request, `absent_if`, `require`, the exit, the script, `expect`.
    /// A process that still runs has no policy yet.
    fn apply(
        &mut self,
        step: &Step,
        checks: &Checks,
        policy: Option<&Policy>,
        observation: &Observation,
        before: &Listing,
    ) -> (Vec<Miss>, Result<(), Halt>) {
        let files = TreeAfter {
            machine: self.machine,
            before,
            after: &self.listing,
            timeout: step.timeout,
        };
        let judge = Judge {
            scrollback: observation.scrollback.as_deref(),
            ..Judge::new(step.label(), observation.to_json(), &files)
        };
        let error = |misses, cause: &str| (misses, Err(Halt::Error(cause.into())));
        let is_undecided = |misses: &[Miss]| misses.iter().any(|miss| miss.is_undecided);
        let mut fatal = |surprises: Vec<Surprise>| match &mut self.deferred {
            Some(deferred) => {
                deferred.extend(surprises);
                None
            }
            None => surprises.into_iter().next().map(|surprise| surprise.cause),
        };
        if let Some(crash) = policy.and_then(|policy| fatal(policy.crashes(observation))) {
            return error(Vec::new(), &crash);
        }
        // All else that went wrong follows from a request that the model refused.
        let refused = refusals(step, observation);
        if !refused.is_empty() {
            return (refused, Ok(()));
        }
        match judge.misses(&checks.absent_if) {
            _ if checks.absent_if.is_empty() => {}
            unmatched if unmatched.is_empty() => {
                return (unmatched, Err(Halt::Absent("`absent_if` matched".into())));
            }
            unmatched if unmatched.iter().all(|miss| miss.is_undecided) => {
                return error(unmatched, UNDECIDED);
            }
            _ => {}
        }
        let unmet = judge.misses(&checks.require);
        if !unmet.is_empty() {
            return error(unmet, "a `require` missed");
        } else if let Some(cause) = policy.and_then(|policy| {
            fatal(policy.exits(observation)).or_else(|| lost_call(policy, observation))
        }) {
            return error(Vec::new(), &cause);
        }
        let misses = judge.misses(&checks.expect);
        if is_undecided(&misses) { error(misses, UNDECIDED) } else { (misses, Ok(())) }
    }

    /// The first of these checks that is not met yet.
    pub(super) fn unmet(
        &self,
        step: &Step,
        checks: &[Check],
        mut observation: Observation,
    ) -> Result<Option<String>, Halt> {
        self.machine.observe_mocks(&mut observation)?;
        // The process that the step waits for is out of the list meanwhile, and speaks for itself.
        observation.steps =
            self.background_states(step).into_iter().chain(observation.steps).collect();
        let needs_listing = checks.iter().any(Check::compares_trees);
        let after =
            if needs_listing { Listing::of(&self.machine.world)? } else { Listing::default() };
        let files = TreeAfter {
            machine: self.machine,
            before: &self.listing,
            after: &after,
            timeout: step.timeout,
        };
        let judge = Judge::new(step.label(), observation.to_json(), &files);
        let awaited =
            |miss: &Miss| format!("{} to be {} (seen {})", miss.check, miss.expected, miss.seen);
        Ok(judge.misses(checks).first().map(awaited))
    }

    fn table(
        &mut self,
        step: &Step,
        command: &Command,
        rows: &[Row],
        options: SpawnOptions,
    ) -> Result<(), Halt> {
        let calls = Some(rows.iter().map(|row| row.args.clone()).collect());
        let mut handle = self.machine.spawn(command, SpawnOptions { rows: calls, ..options })?;
        let waited = handle.wait();
        let conclusion = handle.observe().after(waited).after(handle.give_back());
        let before = self.settle(conclusion, Course::Finished)?;
        self.record().observation.steps = self.background_states(step);
        let (mut observation, mut values) =
            (self.record().observation.clone(), handle.values().into_iter());
        let mut shown = Vec::new();
        for row in rows {
            let (misses, result) = match values.next().unwrap_or_else(|| Err(handle.no_answer())) {
                Ok(value) => {
                    shown.push((row.name.clone(), value.clone()));
                    observation.value = Some(value);
                    let policy = Policy::new(&[&row.checks], Interference::None);
                    self.apply(step, &row.checks, Some(&policy), &observation, &before)
                }
                Err(halt) => (Vec::new(), Err(halt)),
            };
            let ending = result.err().map(|halt| ending(&step.label(), step.line, halt));
            self.rows.push(Outcome { misses, ending });
        }
        self.record().rows = Some(shown);
        Ok(())
    }
}

fn refusals(step: &Step, observation: &Observation) -> Vec<Miss> {
    let miss = |cause: &String| Miss {
        step: step.label(),
        check: MODEL_CHECK.into(),
        id: None,
        line: step.line,
        expected: "no request that the model must refuse".into(),
        seen: cause.clone(),
        text: None,
        matched: None,
        replay: None,
        is_undecided: false,
    };
    observation.turn.iter().flat_map(|turn| &turn.refusals).map(miss).collect()
}

const UNDECIDED: &str = "a check could not be evaluated, so it says nothing of Hermes";

/// A scripted tool call that never reached its tool.
pub(super) fn lost_call(policy: &Policy, observation: &Observation) -> Option<String> {
    const FIX: &str = "if that is meant, give the reply `optional = true`";
    let mut lost = observation.turn.iter().flat_map(|turn| &turn.lost_calls);
    lost.find_map(|call| match call {
            LostCall::NotOffered { tool, offered } => (!policy.asks_for_tool(tool)).then(|| {
                let hint = crate::error::nearest(tool, offered).map_or(format!("it offered: {}", offered.join(", ")), |_| suggest(tool, offered));
                format!("the script calls `{tool}`, which Hermes did not offer ({hint}); {FIX}")
            }),
            LostCall::Incomplete { tool, lacks, has } => Some(format!(
                "the call of `{tool}` lacks its argument `{lacks}`{}, so the tool never ran; {FIX}",
                has.as_ref().map_or(String::new(), |has| format!(", and has `{has}`"))
            )),
            LostCall::Refused { tool, words } => Some(format!(
                "Hermes did not pass on the call of `{tool}` ({}); {FIX}", crate::text::shorten(words, 200)
            )),
            LostCall::Invalid { tool, argument } => (!policy.reads_results()).then(|| {
                format!("the schema of `{tool}` does not allow this `{argument}`, so the tool may never have run; check its result in `tools`, or, {FIX}")
            }),
            LostCall::NeverSent { what, place } => (!policy.is_after_fault()).then(|| {
                format!("{what}, {place}, was never sent: a reply with no tool ends the turn; {FIX}")
            }),
        })
}
