//! Plays a case. From a race or a sweep on, it plays the steps once for each branch.

use std::collections::BTreeSet;

use super::runner::{Runner, ending, options};
use crate::machine::{Checkpoint, Machine, SpawnOptions, Watch};
use crate::outcome::{Ending, Halt, Miss, Verdict};
use crate::scenario::{Action, Step};
use crate::transcript::StepRecord;
use crate::tree::Listing;
use crate::trial::{Orders, Perturbation, Playthrough, Queue, Search, Stage, Sweep};
use crate::world::Hold;

/// Where every branch starts: a checkpoint, and the steps that lead from it to the search.
pub struct Origin<'s> {
    checkpoint: Checkpoint,
    listing: Listing,
    steps: &'s [Step],
}

/// What every branch of one search plays.
struct Exercise<'s> {
    origin: &'s Origin<'s>,
    step: &'s Step,
    watch: &'s Watch,
    later: &'s [Step],
}

/// What came of one.
struct Branch {
    /// `None` if it never got as far as the step.
    log: Option<Playthrough>,
    played: Result<(), Ending>,
    misses: Vec<Miss>,
    records: Vec<StepRecord>,
    hermes_homes: BTreeSet<String>,
}

impl<'m> Runner<'m> {
    pub fn play(&mut self, steps: &[Step]) -> Result<(), Ending> {
        let Some(index) = steps.iter().position(Step::searches) else {
            let played = self.play_plain(steps, &[]);
            return self.end(played);
        };
        let (earlier, step, later) = (&steps[..index], &steps[index], &steps[index + 1..]);
        let halted = |halt| ending(&step.label(), step.line, halt);
        // A process cannot be saved. If the earlier steps leave one, each branch plays them again.
        let start = if earlier.is_empty() { None } else { self.origin(earlier).map_err(halted)? };
        let played = self.play_plain(earlier, &[]);
        self.end(played)?;
        let origin = self.origin(&[]).map_err(halted)?.or(start);
        self.search(origin, step, later)
    }

    /// `None` while a process lives.
    pub fn origin<'s>(&self, steps: &'s [Step]) -> Result<Option<Origin<'s>>, Halt> {
        let origin = |checkpoint| Origin { checkpoint, listing: self.listing.clone(), steps };
        Ok(self.machine.checkpoint()?.map(origin))
    }

    pub fn search(
        &mut self,
        origin: Option<Origin>,
        step: &Step,
        later: &[Step],
    ) -> Result<(), Ending> {
        let halted = |halt| ending(&step.label(), step.line, halt);
        let unsaved = "an earlier step's process still runs, so there is no checkpoint";
        let origin = &origin.ok_or_else(|| halted(Halt::Error(unsaved.into())))?;
        match &step.action {
            Action::Race(race, watch) => {
                if !step.rules.chosen.is_empty() {
                    origin.runner(self.machine, step)?.advance_clock(step)?;
                }
                let (watch, mut race) =
                    (&self.try_serial(step, race, watch, later).map_err(halted)?, race.clone());
                let mut checks = [step].into_iter().chain(later).flat_map(|step| step.checks.all());
                // With nothing else to judge in each order, one is enough for the policy on exits.
                if watch.0.is_empty() || (!step.rules.chosen.is_empty() && checks.next().is_none())
                {
                    race.order.get_or_insert_default();
                }
                self.explore(&mut Orders::new(&race), &Exercise { origin, step, watch, later })
            }
            Action::Sweep(_, watch, kind) => {
                self.explore(&mut Sweep::new(*kind), &Exercise { origin, step, watch, later })
            }
            _ => Err(halted(Halt::Error("this step is no search".into()))),
        }
    }

    fn explore(&mut self, search: &mut dyn Search, exercise: &Exercise) -> Result<(), Ending> {
        let step = exercise.step;
        let halted = |halt| ending(&step.label(), step.line, halt);
        let (queue, stops) = (Queue::new(self.machine, self.title(step)), search.stops_at_a_miss());
        let is_last = |branch: &Branch| {
            let is_error =
                branch.played.as_ref().is_err_and(|ended| ended.verdict != Verdict::Absent);
            is_error || (stops && !branch.misses.is_empty())
        };
        let (mut shown, mut result) = (None, Ok(()));
        while let (Ok(()), wave @ [_, ..]) = (&result, &search.next_wave()[..]) {
            for branch in queue.run(wave, |machine, how| exercise.play(machine, how), is_last) {
                result = self.take_in(branch, search, step, &mut shown);
                if result.is_err() {
                    break;
                }
            }
        }
        let mut records = shown.unwrap_or_default();
        if let Some(own) = records.first_mut() {
            own.exploration = Some(search.exploration()).filter(|_| {
                result.as_ref().err().is_none_or(|ended| ended.verdict == Verdict::Error)
            });
        }
        self.records.extend(records);
        self.machine.world.end_processes().map_err(|error| halted(error.into()))?;
        self.listing = Listing::of(&self.machine.world).map_err(|error| halted(error.into()))?;
        result.and_then(|()| search.check_complete().map_err(halted))
    }

    /// `shown` has the records of the branch that the report is to show.
    fn take_in(
        &mut self,
        mut branch: Branch,
        search: &mut dyn Search,
        step: &Step,
        shown: &mut Option<Vec<StepRecord>>,
    ) -> Result<(), Ending> {
        let halted = |halt| ending(&step.label(), step.line, halt);
        let Some(log) = branch.log else { return branch.played };
        let (name, noted) = search.note(log);
        let played = noted.map_err(halted).and(branch.played);
        // What a later step finds absent does not make up for a miss, and does not end the search.
        let is_absent = played.as_ref().is_err_and(|ending| ending.verdict == Verdict::Absent);
        let learnt = match played {
            Err(ended) if is_absent && shown.is_none() && branch.misses.is_empty() => Err(ended),
            Err(ended) if !is_absent || branch.misses.is_empty() => {
                let reason = format!("{name}, {}", ended.reason);
                Err(Ending { verdict: Verdict::Error, reason, ..ended })
            }
            _ => search.learn(&branch.misses).map_err(halted),
        };
        for miss in branch.misses {
            if !self.misses.iter().any(|old| (&old.step, &old.check) == (&miss.step, &miss.check)) {
                self.misses.push(miss);
            }
        }
        self.hermes_homes.append(&mut branch.hermes_homes);
        if !matches!(learnt, Ok(false)) {
            *shown = Some(branch.records);
        }
        learnt.map(drop)
    }
}

impl Origin<'_> {
    /// One that is about to take `step`, in the same state for every branch.
    fn runner<'m>(&self, machine: &'m Machine, step: &Step) -> Result<Runner<'m>, Ending> {
        let restored = machine.restore(&self.checkpoint);
        restored.map_err(|error| ending(&step.label(), step.line, error.into()))?;
        let mut replay = Runner::new(machine, self.listing.clone());
        replay.play_plain(self.steps, &[])?;
        Ok(Runner::new(machine, replay.listing))
    }
}

impl Exercise<'_> {
    fn play(&self, machine: &Machine, how: &Perturbation) -> Branch {
        let (mut runner, mut log) = (Runner::new(machine, Listing::default()), None);
        let played = self.origin.runner(machine, self.step).and_then(|ready| {
            runner = ready;
            self.play_with(&mut runner, how, &mut log)
        });
        let Runner { misses, records, hermes_homes, .. } = runner;
        Branch { log, played, misses, records, hermes_homes }
    }

    fn play_with(
        &self,
        runner: &mut Runner,
        how: &Perturbation,
        log: &mut Option<Playthrough>,
    ) -> Result<(), Ending> {
        let Self { step, watch, later, .. } = *self;
        let halted = |halt| ending(&step.label(), step.line, halt);
        runner.begin(step);
        runner.advance_clock(step)?;
        let options = SpawnOptions { hold: Hold::Everything, ..options(step, &[]) };
        let stage = Stage { machine: runner.machine, watch, listing: &runner.listing, options };
        let played = stage.play(&step.actors(), how).map_err(halted)?;
        if log.insert(played.log).is_deadlocked {
            runner.misses.push(deadlock(step));
            return Ok(());
        }
        runner.finish(step, played.conclusion, played.interference).map_err(halted)?;
        let played = runner.play_plain(later, &[]);
        runner.end(played)
    }
}

fn deadlock(step: &Step) -> Miss {
    Miss {
        step: step.label(),
        check: "deadlock".into(),
        id: None,
        line: step.line,
        expected: "every action ends".into(),
        seen: "each waits for a lock".into(),
        text: None,
        matched: None,
        replay: None,
        is_undecided: false,
    }
}
