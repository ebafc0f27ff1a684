//! Plays a case. From a race or a sweep on, it plays the steps once for each branch.

use super::runner::{Runner, ending, options};
use crate::explore::{FaultPoints, Orders, Race, Search};
use crate::machine::{Checkpoint, Watch, Watcher};
use crate::outcome::{Ending, Halt, Miss, Verdict};
use crate::scenario::{Action, Step};
use crate::tree::Listing;

/// Where every branch starts: a checkpoint, and the steps that lead from it to the search.
pub struct Origin<'m, 's> {
    checkpoint: Checkpoint<'m>,
    listing: Listing,
    steps: &'s [Step],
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
    pub fn origin<'s>(&self, steps: &'s [Step]) -> Result<Option<Origin<'m, 's>>, Halt> {
        let origin = |checkpoint| Origin { checkpoint, listing: self.listing.clone(), steps };
        Ok(self.machine.checkpoint()?.map(origin))
    }

    pub fn search(
        &mut self,
        origin: Option<Origin<'m, '_>>,
        step: &Step,
        later: &[Step],
    ) -> Result<(), Ending> {
        let (machine, before, options) = (self.machine, self.listing.clone(), options(step, &[]));
        let halted = |cause: &str| ending(&step.label(), step.line, Halt::Error(cause.into()));
        let origin = origin.ok_or_else(|| {
            halted("an earlier step's process still runs, so there is no checkpoint")
        })?;
        match &step.action {
            Action::Race(race, watch) => {
                let (watch, mut race) =
                    (self.serial_from(&origin, step, race, watch)?, race.clone());
                // With nothing else to judge in each order, one is enough for the policy on exits.
                if watch.0.is_empty()
                    || (!step.rules.chosen.is_empty()
                        && step
                            .checks
                            .all()
                            .chain(later.iter().flat_map(|step| step.checks.all()))
                            .next()
                            .is_none())
                {
                    race.order.get_or_insert_default();
                }
                let watcher = Watcher::new(&watch, machine, &before);
                self.explore(
                    &mut Orders::new(machine, &race, &watcher, options),
                    &origin,
                    step,
                    later,
                )
            }
            Action::Sweep(command, watch, kind) => {
                let watcher = Watcher::new(watch, machine, &before);
                self.explore(
                    &mut FaultPoints::new(machine, command, &watcher, options, *kind),
                    &origin,
                    step,
                    later,
                )
            }
            _ => Err(halted("this step is no search")),
        }
    }

    fn serial_from(
        &mut self,
        origin: &Origin,
        step: &Step,
        race: &Race,
        watch: &Watch,
    ) -> Result<Watch, Ending> {
        if !step.rules.chosen.is_empty() {
            self.branch_from(origin, step)?.advance_clock(step)?;
        }
        self.try_serial(step, race, watch).map_err(|halt| ending(&step.label(), step.line, halt))
    }

    pub(super) fn explore(
        &mut self,
        search: &mut dyn Search,
        origin: &Origin,
        step: &Step,
        later: &[Step],
    ) -> Result<(), Ending> {
        let halted = |halt| ending(&step.label(), step.line, halt);
        let (mut shown, mut result) = (None, Ok(()));
        while result.is_ok() && !search.is_done() {
            let mut branch = self.branch_from(origin, step)?;
            let played = branch.play_branch(search, step, later);
            // What a later step finds absent does not make up for a miss, and does not end the search.
            let is_absent = played.as_ref().is_err_and(|ending| ending.verdict == Verdict::Absent);
            let learnt = match played {
                Err(ended) if is_absent && shown.is_none() && branch.misses.is_empty() => {
                    Err(ended)
                }
                Err(ended) if !is_absent || branch.misses.is_empty() => {
                    let reason = format!("{}, {}", search.branch_name(), ended.reason);
                    Err(Ending { verdict: Verdict::Error, reason, ..ended })
                }
                _ => search.learn(&branch.misses).map_err(halted),
            };
            for miss in std::mem::take(&mut branch.misses) {
                if !self
                    .misses
                    .iter()
                    .any(|old| (&old.step, &old.check) == (&miss.step, &miss.check))
                {
                    self.misses.push(miss);
                }
            }
            self.hermes_homes.append(&mut branch.hermes_homes);
            if !matches!(learnt, Ok(false)) {
                shown = Some(branch.records);
            }
            result = learnt.map(drop);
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

    /// A runner that is about to take `step`, in the same state for every branch.
    fn branch_from(&self, origin: &Origin, step: &Step) -> Result<Self, Ending> {
        origin
            .checkpoint
            .restore()
            .map_err(|error| ending(&step.label(), step.line, error.into()))?;
        let mut replay = Self::new(self.machine, origin.listing.clone());
        replay.play_plain(origin.steps, &[])?;
        Ok(Self::new(self.machine, replay.listing))
    }

    fn play_branch(
        &mut self,
        search: &mut dyn Search,
        step: &Step,
        later: &[Step],
    ) -> Result<(), Ending> {
        let halted = |halt| ending(&step.label(), step.line, halt);
        self.begin(step);
        self.advance_clock(step)?;
        let branch = search.run_branch().map_err(halted)?;
        if branch.is_deadlocked {
            self.misses.push(deadlock(step));
            return Ok(());
        }
        self.finish(step, branch.conclusion, branch.interference).map_err(halted)?;
        let played = self.play_plain(later, &[]);
        self.end(played)
    }
}

fn deadlock(step: &Step) -> Miss {
    Miss {
        step: step.label(),
        check: "deadlock".into(),
        line: step.line,
        expected: "every action ends".into(),
        seen: "each waits for a lock".into(),
        text: None,
        replay: None,
        is_undecided: false,
    }
}
