//! Lists the orders in which the actions of a race can touch the watched files, and plays one.

use std::collections::HashSet;
use std::path::Path;

use nix::errno::Errno;

use super::schedule::{CallOutcome, Frontier, Next, Scheduler};
use super::search::check_watch;
use super::{Exploration, Perturbation, Played, Playthrough, Search, Stage};
use crate::machine::{Command, Conclusion, Held, Interference, Program, SpawnOptions, Watcher};
use crate::outcome::{Halt, Miss};
use crate::text::plural;
use crate::world::{Decision, Layout, Operation, Seeded, SystemCall};

const MAX_ORDERS: usize = 1000;
/// More in a wave would mostly be wasted, since a search stops at a miss.
const WAVE: usize = 6;
const MAX_CALLS: usize = 5000;

#[derive(Clone, Debug)]
pub struct Race {
    pub actors: Vec<(String, Command)>,
    pub preemptions: usize,
    /// Which actor makes each move, if the order is pinned.
    pub order: Option<Vec<usize>>,
}

/// One order as it was played.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub actors: Vec<String>,
    /// Who did what.
    pub moves: Vec<(usize, String)>,
}

impl Timeline {
    /// As `order` takes it: `a:3 b:5`.
    pub fn order(&self) -> String {
        let stretch =
            |same: &[(usize, String)]| format!("{}:{}", self.actors[same[0].0], same.len());
        self.moves.chunk_by(|a, b| a.0 == b.0).map(stretch).collect::<Vec<_>>().join(" ")
    }
}

/// Starting is a move too: an action may look at the tree before its first watched call.
#[derive(PartialEq)]
enum Move {
    Start,
    Call(SystemCall),
}

impl Stage<'_> {
    /// Each actor has a seed of its own, or their temporary files would have the same names.
    pub(super) fn options_of(&self, actor: usize) -> SpawnOptions {
        let own = |seeded: Seeded| Seeded { seed: seeded.seed + actor as u64, ..seeded };
        SpawnOptions { seeded: self.options.seeded.map(own), ..self.options.clone() }
    }

    /// The race's `exit` is the first that is not 0.
    pub(super) fn play_order(&self, actors: &[(String, Command)], beginning: &[usize]) -> Played {
        let (watcher, mut log) = (self.watcher(), Playthrough::default());
        log.timeline.actors = actors.iter().map(|(name, _)| name.clone()).collect();
        let mut running: Vec<_> = actors.iter().map(|_| None).collect();
        let mut scheduler = Scheduler::new(actors.len(), beginning.into());
        let halt = self.take_turns(actors, &watcher, &mut scheduler, &mut running, &mut log).err();
        let mut whole = Conclusion { halt, ..Conclusion::default() };
        for ((name, _), held) in actors.iter().zip(running) {
            let Some(mut held) = held else { continue };
            log.calls.push(std::mem::take(&mut held.done));
            let Conclusion { observation, halt } = held.conclude(log.is_deadlocked);
            whole.observation.add_actor(name, observation);
            whole.halt = whole.halt.or(halt);
        }
        (log.execution, log.unused) = (scheduler.execution, watcher.unused());
        Played { conclusion: whole, interference: Interference::None, log }
    }

    fn take_turns<'w>(
        &'w self,
        actors: &[(String, Command)],
        watcher: &'w Watcher<'w>,
        scheduler: &mut Scheduler<Move>,
        running: &mut [Option<Held<'w>>],
        log: &mut Playthrough,
    ) -> Result<(), Halt> {
        loop {
            running.iter_mut().flatten().try_for_each(Held::advance)?;
            let next_move = |actor: &Option<Held>| {
                actor
                    .as_ref()
                    .map_or(Some(Move::Start), |held| held.pending().cloned().map(Move::Call))
            };
            let mut pending: Vec<_> = running.iter().map(next_move).collect();
            let number = match scheduler.next(&pending) {
                Next::Run(number) if log.timeline.moves.len() < MAX_CALLS => number,
                Next::Run(_) => {
                    let cause =
                        format!("more than {MAX_CALLS} calls on the watched files; watch fewer");
                    return Err(Halt::Error(cause));
                }
                Next::Impossible => return Err(Halt::Error(OTHER_CALLS.into())),
                end => {
                    log.is_deadlocked = end == Next::Deadlock;
                    return Ok(());
                }
            };
            if let (Some(held), Some(Move::Call(call))) =
                (&mut running[number], pending.swap_remove(number))
            {
                let errno = held.go(Decision::Proceed)?;
                log.timeline
                    .moves
                    .push((number, describe(&call, errno, &self.machine.world.layout)));
                log.callers.insert(number);
                let progress = progress(&call, errno, held.contests(&call.path));
                scheduler.done(number, Move::Call(call), progress);
            } else {
                log.timeline.moves.push((number, "start".into()));
                let command = &actors[number].1;
                // Hermes takes real locks, and a stop at each of its looks would double its time.
                let looks = matches!(command.program, Program::Sh(_) | Program::Python(_));
                let options = SpawnOptions { looks, ..self.options_of(number) };
                running[number] = Some(self.machine.spawn_held(command, watcher, &options)?);
            }
        }
    }
}

const OTHER_CALLS: &str =
    "an action made other calls when its order was repeated, so its orders cannot be explored";

pub struct Orders {
    pinned: Option<Vec<usize>>,
    bound: usize,
    frontier: Frontier,
    tried: usize,
    /// Those of the wave that have not been taken in.
    waiting: usize,
    callers: HashSet<usize>,
    /// The paths of the watch that no order has used.
    unused: Vec<String>,
    last: Timeline,
    /// Whether the last order is not known to hold.
    is_failing: bool,
}

impl Orders {
    pub fn new(race: &Race) -> Self {
        let (tried, waiting, callers, unused, last, is_failing) = Default::default();
        let (pinned, bound) = (race.order.clone(), race.preemptions);
        let frontier = Frontier::new(bound);
        Self { pinned, bound, frontier, tried, waiting, callers, unused, last, is_failing }
    }

    pub fn last(&self) -> &Timeline {
        &self.last
    }

    fn is_exhausted(&self) -> bool {
        self.waiting == 0 && self.frontier.is_exhausted()
    }
}

impl Search for Orders {
    fn next_wave(&mut self) -> Vec<Perturbation> {
        let room = if self.is_failing { 0 } else { WAVE.min(MAX_ORDERS - self.tried) };
        let beginnings = self.frontier.cheapest(room).into_iter();
        self.waiting += beginnings.len();
        beginnings.map(|own| Perturbation::Order(self.pinned.clone().unwrap_or(own))).collect()
    }

    fn stops_at_a_miss(&self) -> bool {
        true
    }

    fn note(&mut self, log: Playthrough) -> (String, Result<(), Halt>) {
        (self.tried, self.waiting, self.is_failing) = (self.tried + 1, self.waiting - 1, true);
        self.unused.retain(|path| log.unused.contains(path));
        self.unused.extend(log.unused.into_iter().filter(|_| self.tried == 1));
        self.callers.extend(log.callers);
        self.last = log.timeline;
        let result = match &self.pinned {
            Some(_) if log.execution.is_impossible => Err(Halt::Error(
                "this Hermes cannot take the pinned `order`; remove it to find a new one".into(),
            )),
            Some(_) => Ok(()),
            None => {
                self.frontier.learn(&log.execution);
                Ok(())
            }
        };
        (format!("in the order \"{}\"", self.last.order()), result)
    }

    fn learn(&mut self, misses: &[Miss]) -> Result<bool, Halt> {
        self.is_failing = !misses.is_empty();
        Ok(self.is_failing || self.tried == 1)
    }

    fn check_complete(&self) -> Result<(), Halt> {
        let cause = if self.is_failing || self.pinned.as_ref().is_some_and(Vec::is_empty) {
            return Ok(());
        } else if self.callers.len() < 2 {
            "fewer than two of its actions touched a watched file, so there is no race; check `watch`".into()
        } else if !self.is_exhausted() {
            format!(
                "the search was cut off after {}, so a fault may be in the rest; \
                 use fewer actions or `preemptions`, or watch fewer files",
                plural(self.tried, "order")
            )
        } else {
            return check_watch(&self.unused);
        };
        Err(Halt::Error(cause))
    }

    fn exploration(&self) -> Exploration {
        Exploration::Orders {
            tried: self.tried,
            bound: self.pinned.is_none().then_some(self.bound),
            is_complete: self.is_exhausted(),
            failing: self.is_failing.then(|| self.last.clone()),
        }
    }
}

fn progress(call: &SystemCall, errno: Option<i32>, is_contested: bool) -> CallOutcome {
    match (call.operation, errno) {
        (Operation::Lock, Some(libc::EAGAIN)) => CallOutcome::Blocked,
        (Operation::TryLock, Some(libc::EAGAIN | libc::EACCES))
        | (Operation::Create, Some(libc::EEXIST)) => CallOutcome::Refused,
        (Operation::Look, None) => CallOutcome::Refused,
        (Operation::Look, Some(_)) => CallOutcome::None,
        (_, Some(libc::EEXIST)) if is_contested => CallOutcome::Refused,
        (_, Some(_)) => CallOutcome::Failed,
        (operation, None) if operation.is_change() || operation == Operation::Unlock => {
            CallOutcome::Changed
        }
        _ => CallOutcome::None,
    }
}

/// The slash before the file's name lets a snapshot know a temporary one.
fn describe(call: &SystemCall, errno: Option<i32>, layout: &Layout) -> String {
    let file = Path::new(&call.path).file_name().unwrap_or(layout.home.as_os_str()).display();
    let result = match errno {
        Some(libc::EAGAIN) => " (taken)".into(),
        Some(errno) => format!(" ({:?})", Errno::from_raw(errno)),
        None => String::new(),
    };
    format!("{} .../{file}{result}", call.operation.name())
}
