//! The steps whose process is looked at while it runs: background steps, kept gateways and dialogues.

use std::collections::BTreeMap;

use super::runner::{Runner, ending, lost_call};
use crate::machine::{
    BackgroundState, Command, Conclusion, Dialogue, Handle, Interference, SpawnOptions,
};
use crate::oracle::policy::Policy;
use crate::oracle::{Check, Checks};
use crate::outcome::{Ending, Halt, Verdict, step_title};
use crate::scenario::{Action, DialogueTurn, Step};
use crate::transcript::Course;

pub struct Background<'m> {
    handle: Handle<'m>,
    /// The record of the step that started it.
    record: usize,
    /// Those of each step that has looked at it, which together say how it may end.
    checks: Vec<Checks>,
    /// How many of its refused requests a step has reported.
    refusals: usize,
    /// Of a chat: the label of the kept gateway that it goes to.
    gateway: Option<String>,
}

/// A kept gateway's name among the background processes. Its chat has the label alone.
fn gateway_key(label: &str) -> String {
    format!("{label}{GATEWAY}")
}

const GATEWAY: &str = "\0gateway";

impl Background<'_> {
    pub fn is_running(&self) -> bool {
        self.handle.exit().is_none()
    }
}

impl<'m> Runner<'m> {
    /// Starts the gateway that the step keeps, and lets a chat observe the one that it goes to.
    pub(super) fn join_gateway(
        &mut self,
        step: &Step,
        options: SpawnOptions,
    ) -> Result<SpawnOptions, Halt> {
        let Some((label, command)) = step.gateway.as_ref().zip(step.command()) else {
            return Ok(options);
        };
        if step.keeps() {
            let handle = self.machine.spawn(&command.holder(), options.clone())?;
            let (record, checks) = (self.records.len() - 1, Vec::new());
            self.background.insert(
                gateway_key(label),
                Background { handle, record, checks, refusals: 0, gateway: None },
            );
        }
        let Some(gateway) =
            self.background.get_mut(&gateway_key(label)).filter(|one| one.is_running())
        else {
            return Err(Halt::Error(format!("what {} kept running has ended", step_title(label))));
        };
        gateway.checks.push(step.checks.clone());
        Ok(SpawnOptions { gateway: Some(gateway.handle.tail()), ..options })
    }

    pub(super) fn start(
        &mut self,
        step: &Step,
        command: &Command,
        options: SpawnOptions,
    ) -> Result<(), Halt> {
        let (handle, record) = (self.machine.spawn(command, options)?, self.records.len() - 1);
        let (checks, gateway) = (vec![step.checks.clone()], step.gateway.clone());
        if gateway.is_some() {
            handle.wait_until_taken()?;
        }
        self.look_at(
            step,
            step.label(),
            Background { handle, record, checks, refusals: 0, gateway },
        )
    }

    /// Where a step has both a chat and a gateway running, `wait` means the chat.
    pub(super) fn attend(&mut self, step: &Step, label: &str) -> Result<(), Halt> {
        let mut names = [label.into(), gateway_key(label)];
        if matches!(step.action, Action::Stop(..)) {
            names.reverse();
        }
        let found = names.iter().find_map(|name| self.background.remove_entry(name));
        let (name, mut process) =
            found.ok_or_else(|| Halt::Error(format!("{label} is not running")))?;
        process.handle.allow(step.timeout);
        process.checks.push(step.checks.clone());
        if !step.until.is_empty() {
            return self.look_at(step, name, process);
        }
        // One that has ended by itself was not stopped, and answers for its own exit.
        let (interference, course) = match step.action {
            Action::Stop(_, signal) if process.handle.exit().is_none() => {
                process.handle.signal(signal)?;
                (Interference::Stopped, Course::Stopped)
            }
            Action::Stop(..) => (Interference::None, Course::Stopped),
            _ => (Interference::None, Course::Awaited),
        };
        let waited = process.handle.wait();
        let conclusion =
            process.handle.conclude(interference == Interference::Stopped).after(waited);
        if name.ends_with(GATEWAY) {
            let chats: BTreeMap<_, _>;
            let all = std::mem::take(&mut self.background).into_iter();
            (chats, self.background) =
                all.partition(|(_, one)| one.gateway.as_deref() == Some(label));
            chats.into_values().try_for_each(|mut chat| chat.handle.give_back())?;
        }
        let before = self.settle(conclusion, course)?;
        if course == Course::Stopped {
            self.quiet = self.quiet.take().map(|_| self.listing.clone());
        }
        self.judge(
            step,
            Some(&Policy::new(&Vec::from_iter(&process.checks), interference)),
            &before,
        )
    }

    /// Waits for the step's `until`, judges what there is then, and leaves the process running.
    fn look_at(
        &mut self,
        step: &Step,
        name: String,
        mut process: Background<'m>,
    ) -> Result<(), Halt> {
        let waited = self.wait_until(step, &mut process.handle);
        let mut conclusion = process.handle.observe().after(waited);
        // Whether it has exited by now is a matter of timing, unless the step asks.
        if !step.asks("exit") && conclusion.halt.is_none() {
            conclusion.observation.exit = None;
        }
        process.refusals =
            conclusion.observation.turn.as_ref().map_or(0, |turn| turn.refusals.len());
        self.background.insert(name, process);
        let before = self.settle(conclusion, Course::Running)?;
        self.judge(step, None, &before)
    }

    pub(super) fn background_states(&self, step: &Step) -> BTreeMap<String, BackgroundState> {
        let state = |name: &String| {
            let process = self.background.get(name).or(self.background.get(&gateway_key(name)));
            let running = process.is_some_and(Background::is_running);
            (name.clone(), BackgroundState { running })
        };
        step.started.iter().map(state).collect()
    }

    /// How many records must stay, since a background step may yet be reported by its own.
    pub(super) fn records_in_use(&self) -> usize {
        self.background.values().map(|process| process.record + 1).max().unwrap_or(0)
    }

    fn wait_until(&self, step: &Step, handle: &mut Handle) -> Result<(), Halt> {
        let words = |check: &Check| (check.name.clone(), check.test.expectation());
        let mut unexpected = step.until.clone();
        unexpected
            .retain(|check| step.checks.expect.iter().all(|other| words(other) != words(check)));
        loop {
            let (had_ended, is_overdue) = (handle.exit().is_some(), handle.is_overdue());
            let mut observation = handle.observe().observation;
            if let Action::Wait(name) = &step.action {
                observation.steps.insert(name.clone(), BackgroundState { running: !had_ended });
            }
            match self.unmet(step, &step.until, observation.clone())? {
                // A command that this Hermes lacks ends before the condition can come about.
                Some(_) if had_ended && self.is_absent(step, observation.clone())? => return Ok(()),
                // What the step also expects is then a miss, and no error.
                Some(_)
                    if !had_ended
                        && is_overdue
                        && self.unmet(step, &unexpected, observation)?.is_none() =>
                {
                    return Ok(());
                }
                // One more look, since the time ran out after this one began.
                Some(_) if !is_overdue && handle.is_overdue() => {}
                Some(awaited) => handle.pause(had_ended, &awaited)?,
                None => return Ok(()),
            }
        }
    }

    fn is_absent(
        &self,
        step: &Step,
        observation: crate::machine::Observation,
    ) -> Result<bool, Halt> {
        let absent_if = &step.checks.absent_if;
        Ok(!absent_if.is_empty() && self.unmet(step, absent_if, observation)?.is_none())
    }

    /// Holds the background steps that no step has ended to the same policy as any other. After an
    /// absent feature only a crash counts, since nothing else was expected to work.
    pub fn end(&mut self, played: Result<(), Ending>) -> Result<(), Ending> {
        if played.as_ref().is_err_and(|ending| ending.verdict == Verdict::Error) {
            return played;
        }
        for (name, mut process) in std::mem::take(&mut self.background) {
            let is_running = process.is_running();
            let Conclusion { observation, halt } = process.handle.conclude(is_running);
            let policy = Policy::new(&Vec::from_iter(&process.checks), Interference::None);
            let cause = match played {
                Ok(()) => policy
                    .surprise(&observation)
                    .map(|one| one.cause)
                    .or_else(|| lost_call(&policy, &observation))
                    .or_else(|| {
                        Some(format!(
                            "the model refused a request: {}",
                            observation.turn.as_ref()?.refusals.get(process.refusals)?
                        ))
                    }),
                Err(_) => policy.crashes(&observation).into_iter().next().map(|one| one.cause),
            };
            if let Some(halt) = cause.map(Halt::Error).or(halt.filter(|_| played.is_ok())) {
                let record = &mut self.records[process.record];
                record.observation = observation;
                return Err(ending(name.trim_end_matches(GATEWAY), record.line, halt));
            }
        }
        played
    }

    pub(super) fn dialogue(
        &mut self,
        step: &Step,
        command: &Command,
        turns: &[DialogueTurn],
        options: SpawnOptions,
    ) -> Result<(), Halt> {
        let mut dialogue = self.machine.start_dialogue(command, options)?;
        let talked = turns.iter().try_for_each(|turn| self.take_turn(step, turn, &mut dialogue));
        let talked = talked.and_then(|()| dialogue.wait_for_exit());
        let mut conclusion = dialogue.conclude();
        // A dialogue with a feature that is absent never gets to its end.
        let is_absent = talked.is_err() && self.is_absent(step, conclusion.observation.clone())?;
        conclusion = if is_absent {
            Conclusion { halt: None, ..conclusion }
        } else {
            conclusion.after(talked)
        };
        let (interference, course) = match turns.iter().any(DialogueTurn::interrupts) {
            true => (Interference::Interrupted, Course::Stopped),
            false if is_absent => (Interference::None, Course::Stopped),
            false => (Interference::None, Course::Awaited),
        };
        let before = self.settle(conclusion, course)?;
        self.judge(step, Some(&Policy::new(&[&step.checks], interference)), &before)
    }

    fn take_turn(
        &self,
        step: &Step,
        turn: &DialogueTurn,
        dialogue: &mut Dialogue,
    ) -> Result<(), Halt> {
        match turn {
            DialogueTurn::Wait(text) => dialogue.wait_for(text),
            DialogueTurn::Send(text) => dialogue.send(text),
            DialogueTurn::Line(text) => dialogue.type_line(text),
            DialogueTurn::Signal(signal) => dialogue.signal(*signal),
            DialogueTurn::Until(checks) => self.await_screen(step, checks, dialogue),
        }
    }

    fn await_screen(
        &self,
        step: &Step,
        checks: &[Check],
        dialogue: &mut Dialogue,
    ) -> Result<(), Halt> {
        loop {
            let had_ended = dialogue.handle.exit().is_some();
            let conclusion = dialogue.handle.observe();
            match self.unmet(step, checks, dialogue.with_screens(conclusion).observation)? {
                Some(awaited) => dialogue.handle.pause(had_ended, &awaited)?,
                None => break,
            }
        }
        dialogue.keep_screen();
        Ok(())
    }
}
