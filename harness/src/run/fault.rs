//! Fails or kills a step at one call, or at each of its changes in turn.

use super::play::{Played, Player, ended, recording};
use super::race::name_call;
use crate::machine::Concluded;
use crate::outcome::{Halt, Judgement, Miss, step_title};
use crate::scenario::{Command, Effect, Fault, Step, Watch};
use crate::text::plural;
use crate::world::{Call, Decision};

const MAX_POINTS: usize = 300;

/// The calls that a fault counted, each with whether it succeeded, and what the step gave.
type Attempt = (Vec<(Call, bool)>, Concluded);

fn decision(effect: Effect) -> Decision {
    match effect {
        Effect::Kill => Decision::Kill,
        Effect::NoSpace => Decision::Fail(libc::ENOSPC),
        Effect::Denied => Decision::Fail(libc::EACCES),
        Effect::Io => Decision::Fail(libc::EIO),
    }
}

impl Player<'_> {
    fn attempt(
        &self,
        step: &Step,
        command: &Command,
        watch: &Watch,
        fault: &Fault,
    ) -> Result<Attempt, Halt> {
        let mut held =
            self.machine.start_held(command, watch, step.timeout, recording(step, &[]))?;
        let mut counted = Vec::new();
        while let Some(call) = held.pending().cloned() {
            let fires = fault.counts(&call) && counted.len() + 1 == fault.nth;
            let errno = held.go(if fires { decision(fault.effect) } else { Decision::Proceed })?;
            if fault.counts(&call) {
                counted.push((call, errno.is_none()));
            }
        }
        let fired = counted.len() >= fault.nth;
        Ok((counted, held.conclude(fired)))
    }

    pub(super) fn fault(
        &mut self,
        step: &Step,
        command: &Command,
        watch: &Watch,
        fault: &Fault,
    ) -> Result<Played, Halt> {
        let (counted, (observation, result)) = self.attempt(step, command, watch, fault)?;
        let fired =
            counted.get(fault.nth - 1).map(|(call, _)| name_call(call, &self.machine.world.layout));
        self.record().shown.extend(
            fired.iter().map(|call| ("fault".into(), format!("{} at {call}", fault.effect.name()))),
        );
        let played = self.finish(step, (observation, result))?;
        match fired {
            None if played.is_ok() => Err(never_fired(counted.len())),
            _ => Ok(played),
        }
    }

    pub(super) fn sweep(
        &mut self,
        step: &Step,
        command: &Command,
        watch: &Watch,
        effect: Effect,
        later: &[Step],
    ) -> Played {
        let halted = |halt| ended(step, halt);
        let at = |nth| Fault { effect, operation: None, nth };
        self.machine
            .saved
            .set(Some(self.machine.world.save().map_err(|error| halted(error.into()))?));

        // Without a fault first: that finds the points, and is the control.
        let mut control = self.on_saved_tree(step).map_err(halted)?;
        let (changes, observed) =
            control.attempt(step, command, watch, &at(usize::MAX)).map_err(halted)?;
        let played = control.finish_and_play(step, observed, later);
        let points: Vec<_> = (1..)
            .zip(changes)
            .filter(|(_, (_, succeeded))| *succeeded)
            .map(|(nth, (call, _))| (nth, call))
            .collect();
        if let Err(judgement) = check_control(step, played, points.len()) {
            self.adopt(control.records, Vec::new());
            return Err(judgement);
        }

        let (mut lines, mut misses) = (Vec::new(), Vec::<Miss>::new());
        for (number, (nth, call)) in (1..).zip(&points) {
            let point = format!("{number}. {}", name_call(call, &self.machine.world.layout));
            let mut player = self.on_saved_tree(step).map_err(halted)?;
            let (counted, observed) =
                player.attempt(step, command, watch, &at(*nth)).map_err(halted)?;
            let played = match counted.get(nth - 1) {
                Some((met, _)) if met.operation == call.operation => {
                    player.finish_and_play(step, observed, later)
                }
                _ => Err(halted(never_fired(counted.len()))),
            };
            let missed = played.inspect_err(|_| {
                self.adopt(
                    player.records,
                    vec![("fault".into(), format!("{} at {point}", effect.name()))],
                )
            })?;
            let names: Vec<_> = missed
                .iter()
                .map(|miss| {
                    if miss.step == step.label() {
                        miss.check.clone()
                    } else {
                        step_title(&miss.step)
                    }
                })
                .collect();
            let names: Vec<_> =
                names.chunk_by(|a, b| a == b).map(|same| same[0].as_str()).collect();
            lines.push(if names.is_empty() {
                format!("{point}: holds")
            } else {
                format!("{point}: broken ({})", names.join(", "))
            });
            let new: Vec<_> = missed
                .into_iter()
                .filter(|miss| {
                    !misses.iter().any(|old| (&old.step, &old.check) == (&miss.step, &miss.check))
                })
                .collect();
            misses.extend(new);
        }
        let summary = format!(
            "{} at each of {}; the rest shows the run without a fault",
            effect.name(),
            plural(points.len(), "change")
        );
        self.adopt(
            control.records,
            vec![("sweep".into(), summary), ("points".into(), lines.join("\n"))],
        );
        Ok(misses)
    }
}

fn check_control(step: &Step, played: Played, points: usize) -> Result<(), Judgement> {
    let error = |reason: &str| ended(step, Halt::Error(reason.into()));
    match played? {
        misses if !misses.is_empty() => {
            Err(Judgement { misses, ..error("the checks miss even without a fault") })
        }
        _ if points == 0 => {
            Err(error("it changed no watched file, so the sweep is empty; check `watch`"))
        }
        _ if points > MAX_POINTS => Err(error(&format!(
            "it made {points} changes, and a sweep takes {MAX_POINTS}; watch fewer files"
        ))),
        _ => Ok(()),
    }
}

fn never_fired(counted: usize) -> Halt {
    Halt::Error(format!(
        "the fault never fired: the step made {} on the watched files",
        plural(counted, "such call")
    ))
}
