//! Plays a script's steps in one world, and judges each.

use std::collections::HashMap;

use super::shown;
use crate::judge::Judge;
use crate::machine::{Concluded, Dialogue, Handle, Machine, Recording, TreeAfter};
use crate::outcome::{Halt, Judgement, Miss, Observation, StepRecord, Verdict, step_title};
use crate::scenario::check::Check;
use crate::scenario::{Action, Checks, Command, Row, Step, Turn};
use crate::tree::Listing;

/// The `expect` checks that missed, or the judgement that ends the run early.
pub type Played = Result<Vec<Miss>, Judgement>;

pub struct Player<'s> {
    pub machine: &'s Machine,
    /// The home as the last step left it.
    pub listing: Listing,
    pub records: Vec<StepRecord>,
    pub rows: Vec<Played>,
    background: HashMap<String, Handle<'s>>,
}

pub fn ended(step: &Step, halt: Halt) -> Judgement {
    let (verdict, reason) = match halt {
        Halt::Absent(reason) => (Verdict::Absent, reason),
        Halt::Error(reason) => (Verdict::Error, reason),
    };
    Judgement::ended(verdict, format!("{}: {reason}", step_title(&step.label())), Some(step.line))
}

/// The signal that ended the step's process, if it is one that a fault in the process raises.
fn crash(observation: &Observation) -> Option<&str> {
    let signal = observation.get("signal")?.as_str()?;
    ["SEGV", "BUS", "ILL", "FPE", "ABRT"].contains(&signal).then_some(signal)
}

/// Records what this step, or one that looks at its background process later, has checks on.
pub fn recording(step: &Step, later: &[Step]) -> Recording {
    let looks_back = |other: &&Step| matches!(&other.action, Action::Wait(name) | Action::Stop(name, _) if step.name.as_ref() == Some(name));
    let asks = |field| {
        later.iter().filter(looks_back).chain([step]).any(|step| !step.checks_on(field).is_empty())
    };
    Recording { access: asks("access"), hooks: asks("hooks") }
}

impl<'s> Player<'s> {
    pub fn new(machine: &'s Machine, listing: Listing) -> Self {
        Self { machine, listing, records: Vec::new(), rows: Vec::new(), background: HashMap::new() }
    }

    pub fn play(&mut self, steps: &[Step]) -> Played {
        let mut misses = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let later = &steps[index + 1..];
            self.begin(step);
            let recording = recording(step, later);
            let played = match &step.action {
                // These two play the later steps themselves, once for each order or point.
                Action::Race(race) => return Ok([misses, self.race(step, race, later)?].concat()),
                Action::Sweep(command, watch, effect) => {
                    return Ok([misses, self.sweep(step, command, watch, *effect, later)?].concat());
                }
                Action::Run(command) => self.run(step, command, recording),
                Action::Table(command, rows) => self.table(step, command, rows, recording),
                Action::Dialogue(command, turns) => self.dialogue(step, command, turns, recording),
                Action::Start(command) => self.start(step, command, recording),
                Action::Wait(name) | Action::Stop(name, _) => self.attend(step, name),
                Action::Fault(command, watch, fault) => self.fault(step, command, watch, fault),
            };
            misses.extend(played.map_err(|halt| ended(step, halt))??);
        }
        Ok(misses)
    }

    pub fn begin(&mut self, step: &Step) {
        let (number, name, line, command) =
            (step.number, step.name.clone(), step.line, step.describe());
        self.records.push(StepRecord { number, name, line, command, ..StepRecord::default() });
    }

    pub fn record(&mut self) -> &mut StepRecord {
        let last = self.records.len() - 1;
        &mut self.records[last]
    }

    /// Keeps what a step printed even if it halts, since that is what explains the halt.
    fn keep<T>(&mut self, observation: Observation, result: Result<T, Halt>) -> Result<T, Halt> {
        self.record().observation = observation;
        result
    }

    pub fn finish(
        &mut self,
        step: &Step,
        (observation, result): Concluded,
    ) -> Result<Played, Halt> {
        self.keep(observation, result)?;
        let before = self.settle(step)?;
        let observation = self.record().observation.clone();
        Ok(self.judge(step, &step.checks, &observation, &before))
    }

    /// Adds what the mocks saw and what changed. Gives the listing from before the step.
    fn settle(&mut self, step: &Step) -> Result<Listing, Halt> {
        let before = std::mem::replace(&mut self.listing, Listing::of(&self.machine.world)?);
        let mocks = self.mocks(|field| !step.checks_on(field).is_empty())?;
        self.record().observation.extend(mocks);
        // What a live process has written by now is a matter of timing.
        let is_live = matches!(
            step.action,
            Action::Start(_) | Action::Wait(_) | Action::Stop(..) | Action::Dialogue(..)
        );
        if !is_live && self.background.is_empty() {
            self.record().changes = before.changes_to(&self.listing);
        }
        let has_ended = !matches!(step.action, Action::Start(_)) && step.until.is_empty();
        let record = self.record();
        let shown = if is_live {
            shown::of_live(step, &record.observation, has_ended)
        } else {
            shown::of_finished(step, &record.observation)
        };
        record.shown.extend(shown);
        Ok(before)
    }

    fn mocks(&self, wanted: impl Fn(&str) -> bool) -> Result<Observation, Halt> {
        let fields = ["stubs", "commands"].into_iter().filter(|field| wanted(field));
        fields.map(|field| Ok((field.into(), self.machine.observe_mocks(field)?))).collect()
    }

    fn misses(
        &self,
        step: &Step,
        checks: &[Check],
        observation: &Observation,
        before: &Listing,
    ) -> Vec<Miss> {
        let files = TreeAfter { machine: self.machine, before, after: &self.listing };
        Judge { step: step.label(), files: &files }.misses(checks, observation)
    }

    fn judge(
        &self,
        step: &Step,
        checks: &Checks,
        observation: &Observation,
        before: &Listing,
    ) -> Played {
        let misses = |checks: &[Check]| self.misses(step, checks, observation, before);
        // Else a crash would pass for a refusal, or for the fault that is known.
        if let Some(signal) = crash(observation).filter(|_| step.checks_on("signal").is_empty()) {
            let reason = format!("it crashed with SIG{signal}, and no check names `signal`");
            return Err(ended(step, Halt::Error(reason)));
        }
        if !checks.absent_if.is_empty() && misses(&checks.absent_if).is_empty() {
            return Err(ended(step, Halt::Absent("`absent_if` matched".into())));
        }
        let unmet = misses(&checks.require);
        if !unmet.is_empty() {
            return Err(Judgement {
                misses: unmet,
                ..ended(step, Halt::Error("a `require` missed".into()))
            });
        }
        match observation.get("exit") {
            Some(exit) if *exit != 0 && !checks.any_exit => Err(ended(
                step,
                Halt::Error(format!(
                    "it exited with {exit}, and no `require` or `expect` names `exit`"
                )),
            )),
            _ => Ok(misses(&checks.expect)),
        }
    }

    fn run(
        &mut self,
        step: &Step,
        command: &Command,
        recording: Recording,
    ) -> Result<Played, Halt> {
        let mut running = self.machine.start_command(command, step.timeout, recording)?;
        let waited = running.wait();
        let (observation, result) = running.conclude(false);
        self.finish(step, (observation, waited.and(result)))
    }

    fn table(
        &mut self,
        step: &Step,
        command: &Command,
        rows: &[Row],
        recording: Recording,
    ) -> Result<Played, Halt> {
        let args = rows.iter().map(|row| row.args.clone()).collect();
        let mut running = self.machine.start_table(command, args, step.timeout, recording)?;
        let waited = running.wait();
        self.keep(running.observe(), waited.and(running.give_back()))?;
        let before = self.settle(step)?;
        let (mut observation, mut values) =
            (self.record().observation.clone(), running.values().into_iter());
        let mut lines = Vec::new();
        for row in rows {
            let value = values.next().unwrap_or_else(|| Err(running.no_answer()));
            lines.extend(value.iter().map(|value| format!("{}: {value}", row.name)));
            let played = value.map_err(|halt| ended(step, halt)).and_then(|value| {
                observation.insert("value".into(), value);
                self.judge(step, &row.checks, &observation, &before)
            });
            self.rows.push(played);
        }
        self.record().shown.push(("rows".into(), lines.join("\n")));
        Ok(Ok(Vec::new()))
    }

    /// The first of these checks that is not met yet.
    fn unmet(
        &self,
        step: &Step,
        checks: &[Check],
        mut observation: Observation,
    ) -> Result<Option<String>, Halt> {
        observation.extend(self.mocks(|field| !Check::on_field(checks, field).is_empty())?);
        let after = if checks.iter().any(Check::compares_trees) {
            Listing::of(&self.machine.world)?
        } else {
            Listing::default()
        };
        let files = TreeAfter { machine: self.machine, before: &self.listing, after: &after };
        let misses = Judge { step: step.label(), files: &files }.misses(checks, &observation);
        Ok(misses
            .first()
            .map(|miss| format!("{} to be {} (seen {})", miss.check, miss.expected, miss.seen)))
    }

    fn wait_until(&mut self, step: &Step, running: &mut Handle) -> Result<(), Halt> {
        loop {
            let had_ended = running.exit().is_some();
            let observation = running.observe();
            self.record().observation = observation.clone();
            // A command that this Hermes lacks ends before the condition can come about.
            let is_absent = had_ended && !step.checks.absent_if.is_empty();
            match self.unmet(step, &step.until, observation.clone())? {
                Some(_)
                    if is_absent
                        && self.unmet(step, &step.checks.absent_if, observation)?.is_none() =>
                {
                    return Ok(());
                }
                Some(awaited) => running.pause(had_ended, &awaited)?,
                None => return Ok(()),
            }
        }
    }

    fn start(
        &mut self,
        step: &Step,
        command: &Command,
        recording: Recording,
    ) -> Result<Played, Halt> {
        let mut running = self.machine.start_command(command, step.timeout, recording)?;
        self.wait_until(step, &mut running)?;
        self.leave_running(step, step.label(), running)
    }

    /// Whether it has exited by now is a matter of timing, unless the step asks.
    fn leave_running(
        &mut self,
        step: &Step,
        name: String,
        mut running: Handle<'s>,
    ) -> Result<Played, Halt> {
        let mut observation = running.observe();
        if step.checks_on("exit").is_empty() {
            observation.remove("exit");
        }
        self.background.insert(name, running);
        self.finish(step, (observation, Ok(())))
    }

    fn attend(&mut self, step: &Step, name: &str) -> Result<Played, Halt> {
        let mut running = self
            .background
            .remove(name)
            .ok_or_else(|| Halt::Error(format!("{name} is not running")))?;
        running.allow(step.timeout);
        if !step.until.is_empty() {
            self.wait_until(step, &mut running)?;
            return self.leave_running(step, name.into(), running);
        } else if let Action::Stop(_, signal) = step.action {
            running.signal(signal)?;
        }
        let waited = running.wait();
        let (observation, result) = running.conclude(matches!(step.action, Action::Stop(..)));
        self.finish(step, (observation, waited.and(result)))
    }

    fn dialogue(
        &mut self,
        step: &Step,
        command: &Command,
        turns: &[Turn],
        recording: Recording,
    ) -> Result<Played, Halt> {
        let mut dialogue = self.machine.start_dialogue(command, step.timeout, recording)?;
        let talked = turns
            .iter()
            .try_for_each(|turn| self.take_turn(step, turn, &mut dialogue))
            .and_then(|()| dialogue.wait_for_exit());
        let (observation, result) = dialogue.running.conclude(false);
        let observation = dialogue.add_screens(observation);
        // A dialogue with a feature that is absent never gets to its end.
        let absent_if = &step.checks.absent_if;
        let is_absent = talked.is_err()
            && !absent_if.is_empty()
            && self.unmet(step, absent_if, observation.clone())?.is_none();
        self.finish(step, (observation, if is_absent { Ok(()) } else { talked.and(result) }))
    }

    fn take_turn(&self, step: &Step, turn: &Turn, dialogue: &mut Dialogue) -> Result<(), Halt> {
        match turn {
            Turn::Wait(text) => dialogue.wait_for(text),
            Turn::Send(text) => dialogue.send(text),
            Turn::Line(text) => dialogue.type_line(text),
            Turn::Signal(signal) => dialogue.running.signal(*signal),
            Turn::Until(checks) => loop {
                let had_ended = dialogue.running.exit().is_some();
                let observation = dialogue.running.observe();
                match self.unmet(step, checks, dialogue.add_screens(observation))? {
                    Some(awaited) => dialogue.running.pause(had_ended, &awaited)?,
                    None => {
                        dialogue.keep_screen();
                        return Ok(());
                    }
                }
            },
        }
    }
}
