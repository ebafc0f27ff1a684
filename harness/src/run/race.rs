//! Plays a race: the step and those after it, once for each order, from the same tree.

use std::collections::HashSet;
use std::path::Path;

use nix::errno::Errno;
use serde_json::{Map, Value};

use super::play::{Played, Player, ended};
use crate::machine::{Concluded, Held, Recording};
use crate::outcome::{Halt, Miss, Observation, StepRecord};
use crate::scenario::{Race, Step};
use crate::schedule::{Effect, Explorer, Next, Scheduler};
use crate::snapshot::Normaliser;
use crate::text::plural;
use crate::world::{Call, Decision, Layout, Operation};

const MAX_ORDERS: usize = 1000;
const MAX_CALLS: usize = 5000;

const START: &str = "start";

/// Starting is a move too: an action may look at the tree before its first watched call.
#[derive(PartialEq)]
enum Move {
    Start,
    Call(Call),
}

/// One order as it was played.
struct Execution {
    scheduler: Scheduler<Move>,
    /// Who did what.
    timeline: Vec<(usize, String)>,
    deadlock: bool,
}

impl Player<'_> {
    pub(super) fn race(&mut self, step: &Step, race: &Race, later: &[Step]) -> Played {
        let halted = |halt| ended(step, halt);
        self.machine
            .saved
            .set(Some(self.machine.world.save().map_err(|error| halted(error.into()))?));
        let mut explorer = Explorer::new(race.preemptions);
        let mut first: Option<Vec<StepRecord>> = None;
        let (mut tried, mut callers) = (0, HashSet::new());
        while let Some(beginning) = explorer.next_beginning() {
            tried += 1;
            let mut player = self.on_saved_tree(step).map_err(halted)?;
            let (execution, observed) = player
                .execute(step, race, race.order.clone().unwrap_or(beginning))
                .map_err(halted)?;
            let played = match execution.deadlock {
                true => Ok(vec![deadlock(step)]),
                false => player.finish_and_play(step, observed, later),
            };
            if !played.as_ref().is_ok_and(Vec::is_empty) {
                let summary = format!(
                    "{} tried; the last was \"{}\"",
                    plural(tried, "order"),
                    race.spell(&execution.scheduler.order())
                );
                let timeline =
                    draw(race, &execution.timeline, &Normaliser::new(&self.machine.aliases()));
                self.adopt(
                    player.records,
                    vec![("orders".into(), summary), ("timeline".into(), timeline)],
                );
                return played;
            }
            first.get_or_insert(player.records);
            if race.order.is_none() {
                explorer.learn(&execution.scheduler);
            }
            callers.extend(
                execution
                    .timeline
                    .iter()
                    .filter(|(_, text)| text != START)
                    .map(|(actor, _)| *actor),
            );
            if callers.len() < 2 && explorer.is_exhausted() {
                let cause = "fewer than two of its actions touched a watched file, so there is no race; check `watch`";
                return Err(halted(Halt::Error(cause.into())));
            } else if tried == MAX_ORDERS {
                break;
            }
        }
        let extent = match (&race.order, explorer.is_exhausted()) {
            (Some(_), _) => "the pinned one".into(),
            (None, true) => format!("all with up to {}", plural(race.preemptions, "pre-emption")),
            (None, false) => {
                format!("NOT all with up to {}", plural(race.preemptions, "pre-emption"))
            }
        };
        self.adopt(
            first.unwrap_or_default(),
            vec![("orders".into(), format!("{} tried, {extent}", plural(tried, "order")))],
        );
        Ok(Vec::new())
    }

    /// A player that has begun `step` on the tree as it was saved.
    pub(super) fn on_saved_tree(&self, step: &Step) -> Result<Self, Halt> {
        self.machine.world.restore(self.machine.saved.get().unwrap())?;
        let mut player = Player::new(self.machine, self.listing.clone());
        player.begin(step);
        Ok(player)
    }

    pub(super) fn finish_and_play(
        &mut self,
        step: &Step,
        observed: Concluded,
        later: &[Step],
    ) -> Played {
        let own = self.finish(step, observed).map_err(|halt| ended(step, halt))??;
        Ok([own, self.play(later)?].concat())
    }

    /// Puts the records of one branch in place of the step that was begun.
    pub(super) fn adopt(&mut self, mut records: Vec<StepRecord>, summary: Vec<(String, String)>) {
        if let Some(first) = records.first_mut() {
            first.shown.splice(..0, summary);
            self.records.pop();
        }
        self.records.extend(records);
    }

    fn execute(
        &self,
        step: &Step,
        race: &Race,
        beginning: Vec<usize>,
    ) -> Result<(Execution, Concluded), Halt> {
        let mut actors: Vec<Option<Held>> = race.actors.iter().map(|_| None).collect();
        let mut execution = Execution {
            scheduler: Scheduler::new(actors.len(), beginning),
            timeline: Vec::new(),
            deadlock: false,
        };
        loop {
            actors.iter_mut().flatten().try_for_each(Held::advance)?;
            let next_move = |actor: &Option<Held>| {
                actor
                    .as_ref()
                    .map_or(Some(Move::Start), |held| held.pending().cloned().map(Move::Call))
            };
            let mut pending: Vec<_> = actors.iter().map(next_move).collect();
            let number = match execution.scheduler.next(&pending) {
                Next::Run(number) if execution.timeline.len() < MAX_CALLS => number,
                Next::Run(_) => {
                    return Err(Halt::Error(format!(
                        "more than {MAX_CALLS} calls on the watched files; watch fewer"
                    )));
                }
                Next::Impossible if race.order.is_some() => {
                    return Err(Halt::Error(
                        "this Hermes cannot take the pinned `order`; remove it to find a new one"
                            .into(),
                    ));
                }
                Next::Impossible => {
                    return Err(Halt::Error("an action made other calls when its order was repeated, so its orders cannot be explored".into()));
                }
                end => {
                    execution.deadlock = end == Next::Deadlock;
                    break;
                }
            };
            if let (Some(held), Some(Move::Call(call))) =
                (&mut actors[number], pending.swap_remove(number))
            {
                let errno = held.go(Decision::Proceed)?;
                execution
                    .timeline
                    .push((number, describe(&call, errno, &self.machine.world.layout)));
                let effect = effect(&call, errno);
                execution.scheduler.done(number, Move::Call(call), effect);
            } else {
                let command = &race.actors[number].1;
                actors[number] = Some(self.machine.start_held(
                    command,
                    &race.watch,
                    step.timeout,
                    Recording::default(),
                )?);
                execution.timeline.push((number, START.into()));
            }
        }
        let actors = actors.into_iter().flatten().collect();
        let observed = observe(race, actors, execution.deadlock);
        Ok((execution, observed))
    }
}

/// `exit` is the first that is not 0.
fn observe(race: &Race, actors: Vec<Held>, deadlock: bool) -> Concluded {
    let (mut each, mut exit, mut result) = (Map::new(), Value::from(0), Ok(()));
    for ((name, _), actor) in race.actors.iter().zip(actors) {
        let (fields, concluded) = actor.conclude(deadlock);
        if exit == 0 {
            exit = fields.get("exit").cloned().unwrap_or(exit);
        }
        result = result.and(concluded);
        each.insert(name.clone(), fields.into());
    }
    (Observation::from_iter([("exit".into(), exit), ("actors".into(), each.into())]), result)
}

fn deadlock(step: &Step) -> Miss {
    let (expected, seen) = ("every action ends".into(), "each waits for a lock".into());
    Miss {
        step: step.label(),
        check: "deadlock".into(),
        line: step.line,
        expected,
        seen,
        text: None,
    }
}

fn effect(call: &Call, errno: Option<i32>) -> Effect {
    match (call.operation, errno) {
        (Operation::Lock, Some(libc::EAGAIN)) => Effect::Blocked,
        (Operation::TryLock, Some(libc::EAGAIN | libc::EACCES))
        | (Operation::Create, Some(libc::EEXIST)) => Effect::Refused,
        (_, Some(_)) => Effect::Failed,
        (operation, None) if operation.is_change() || operation == Operation::Unlock => {
            Effect::Changed
        }
        _ => Effect::None,
    }
}

/// Such as `rename ~/.hermes/config.yaml`.
pub(super) fn name_call(call: &Call, layout: &Layout) -> String {
    format!("{} {}", call.operation.name(), layout.abbreviate(&call.path))
}

fn describe(call: &Call, errno: Option<i32>, layout: &Layout) -> String {
    let file = Path::new(&call.path).file_name().unwrap_or(layout.home.as_os_str()).display();
    let result = match errno {
        Some(libc::EAGAIN) => " (taken)".into(),
        Some(errno) => format!(" ({:?})", Errno::from_raw(errno)),
        None => String::new(),
    };
    format!("{} .../{file}{result}", call.operation.name())
}

/// One column for each actor, with repeats counted.
fn draw(race: &Race, timeline: &[(usize, String)], normaliser: &Normaliser) -> String {
    let timeline: Vec<_> = timeline
        .iter()
        .map(|(actor, text)| (*actor, normaliser.apply(text).replace(".../", "")))
        .collect();
    let counted = |same: &[(usize, String)]| match same.len() {
        1 => same[0].clone(),
        count => (same[0].0, format!("{} x{count}", same[0].1)),
    };
    let cells: Vec<_> = timeline.chunk_by(|a, b| a == b).map(counted).collect();
    let width = cells.iter().map(|(_, text)| text.chars().count()).max().unwrap_or(0);
    let row = |cell: &dyn Fn(usize) -> String| {
        (0..race.actors.len())
            .map(|actor| format!("{:width$}", cell(actor)))
            .collect::<Vec<_>>()
            .join(" | ")
    };
    let calls = cells.iter().map(|(actor, text)| {
        row(&|column| if column == *actor { text.clone() } else { String::new() })
    });
    [row(&|actor| race.actors[actor].0.clone())]
        .into_iter()
        .chain(calls)
        .collect::<Vec<_>>()
        .join("\n")
}
