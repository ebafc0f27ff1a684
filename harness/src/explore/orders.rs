//! Runs a race once for each order in which its actions can touch the watched files.

use std::collections::HashSet;
use std::path::Path;

use nix::errno::Errno;

use super::schedule::{Frontier, Next, Progress, Scheduler};
use super::{Branch, Exploration, Search, check_watch};
use crate::judge::policy::Interference;
use crate::machine::{Command, Conclusion, Held, Machine, Program, SpawnOptions, Watcher};
use crate::outcome::{Halt, Miss};
use crate::text::plural;
use crate::world::{Call, Decision, Layout, Operation};

const MAX_ORDERS: usize = 1000;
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
    Call(Call),
}

pub struct Orders<'a> {
    machine: &'a Machine,
    race: &'a Race,
    watcher: &'a Watcher<'a>,
    options: SpawnOptions,
    frontier: Frontier,
    tried: usize,
    /// The actions that have touched a watched file.
    callers: HashSet<usize>,
    last: Timeline,
    /// Whether the last order is not known to hold.
    is_failing: bool,
    /// Whether orders that differ only in moves that change nothing count as one.
    is_reduced: bool,
    /// For each move of the last order, whether it commutes with any other such move.
    commuting: Vec<bool>,
}

impl<'a> Orders<'a> {
    pub fn new(
        machine: &'a Machine,
        race: &'a Race,
        watcher: &'a Watcher<'a>,
        options: SpawnOptions,
    ) -> Self {
        let actors = race.actors.iter().map(|(name, _)| name.clone()).collect();
        Self {
            machine,
            race,
            watcher,
            options,
            frontier: Frontier::new(race.preemptions),
            tried: 0,
            callers: HashSet::new(),
            last: Timeline { actors, moves: Vec::new() },
            is_failing: false,
            is_reduced: false,
            commuting: Vec::new(),
        }
    }

    pub fn reduced(self) -> Self {
        Self { is_reduced: true, ..self }
    }

    /// Gives whether they ended in a deadlock.
    fn play(
        &mut self,
        scheduler: &mut Scheduler<Move>,
        actors: &mut [Option<Held<'a>>],
    ) -> Result<bool, Halt> {
        loop {
            actors.iter_mut().flatten().try_for_each(Held::advance)?;
            let next_move = |actor: &Option<Held>| {
                actor
                    .as_ref()
                    .map_or(Some(Move::Start), |held| held.pending().cloned().map(Move::Call))
            };
            let mut pending: Vec<_> = actors.iter().map(next_move).collect();
            let number = match scheduler.next(&pending) {
                Next::Run(number) if self.last.moves.len() < MAX_CALLS => number,
                Next::Run(_) => {
                    let cause =
                        format!("more than {MAX_CALLS} calls on the watched files; watch fewer");
                    return Err(Halt::Error(cause));
                }
                Next::Impossible => return Err(self.impossible()),
                end => return Ok(end == Next::Deadlock),
            };
            if let (Some(held), Some(Move::Call(call))) =
                (&mut actors[number], pending.swap_remove(number))
            {
                let errno = held.go(Decision::Proceed)?;
                self.last.moves.push((number, describe(&call, errno, &self.machine.world.layout)));
                self.callers.insert(number);
                self.commuting.push(
                    self.is_reduced && matches!(call.operation, Operation::Read | Operation::List),
                );
                let progress = progress(&call, errno, held.contests(&call.path));
                scheduler.done(number, Move::Call(call), progress);
            } else {
                self.last.moves.push((number, "start".into()));
                self.commuting.push(self.is_reduced);
                let command = &self.race.actors[number].1;
                // Hermes takes real locks, and a stop at each of its looks would double its time.
                let looks = matches!(command.program, Program::Sh(_) | Program::Python(_));
                let options = SpawnOptions { looks, ..self.options.clone() };
                actors[number] = Some(self.machine.spawn_held(command, self.watcher, &options)?);
            }
        }
    }

    fn impossible(&self) -> Halt {
        Halt::Error(match self.race.order {
            Some(_) => "this Hermes cannot take the pinned `order`; remove it to find a new one".into(),
            None => "an action made other calls when its order was repeated, so its orders cannot be explored".into(),
        })
    }

    /// `exit` is the first that is not 0.
    fn conclude(&self, actors: Vec<Option<Held>>, is_deadlocked: bool) -> Conclusion {
        let mut whole = Conclusion::default();
        for ((name, _), actor) in self.race.actors.iter().zip(actors.into_iter().flatten()) {
            let Conclusion { observation, halt } = actor.conclude(is_deadlocked);
            whole.observation.exit =
                whole.observation.exit.filter(|exit| *exit != 0).or(observation.exit);
            whole.halt = whole.halt.or(halt);
            whole.observation.actors.insert(name.clone(), observation);
        }
        whole
    }
}

impl Search for Orders<'_> {
    fn is_done(&self) -> bool {
        self.is_failing || self.frontier.is_exhausted() || self.tried == MAX_ORDERS
    }

    fn run_branch(&mut self) -> Result<Branch, Halt> {
        let beginning = self.frontier.next_beginning().unwrap_or_default();
        let mut actors: Vec<_> = self.race.actors.iter().map(|_| None).collect();
        let mut scheduler =
            Scheduler::new(actors.len(), self.race.order.clone().unwrap_or(beginning));
        (self.tried, self.is_failing) = (self.tried + 1, true);
        self.last.moves.clear();
        self.commuting.clear();
        let is_deadlocked = self.play(&mut scheduler, &mut actors)?;
        if self.race.order.is_none() {
            self.frontier.learn(&scheduler, &self.commuting);
        }
        let conclusion = self.conclude(actors, is_deadlocked);
        Ok(Branch { conclusion, interference: Interference::None, is_deadlocked })
    }

    fn branch_name(&self) -> String {
        format!("in the order \"{}\"", self.last.order())
    }

    fn learn(&mut self, misses: &[Miss]) -> Result<bool, Halt> {
        self.is_failing = !misses.is_empty();
        Ok(self.is_failing || self.tried == 1)
    }

    fn check_complete(&self) -> Result<(), Halt> {
        let cause = if self.is_failing || self.race.order.as_ref().is_some_and(Vec::is_empty) {
            return Ok(());
        } else if self.callers.len() < 2 {
            "fewer than two of its actions touched a watched file, so there is no race; check `watch`".into()
        } else if !self.frontier.is_exhausted() {
            format!(
                "the search was cut off after {}, so a fault may be in the rest; \
                 use fewer actions or `preemptions`, or watch fewer files",
                plural(self.tried, "order")
            )
        } else {
            return check_watch(self.watcher);
        };
        Err(Halt::Error(cause))
    }

    fn exploration(&self) -> Exploration {
        Exploration::Orders {
            tried: self.tried,
            bound: self.race.order.is_none().then_some(self.race.preemptions),
            is_complete: self.frontier.is_exhausted(),
            failing: self.is_failing.then(|| self.last.clone()),
        }
    }
}

fn progress(call: &Call, errno: Option<i32>, is_contested: bool) -> Progress {
    match (call.operation, errno) {
        (Operation::Lock, Some(libc::EAGAIN)) => Progress::Blocked,
        (Operation::TryLock, Some(libc::EAGAIN | libc::EACCES))
        | (Operation::Create, Some(libc::EEXIST)) => Progress::Refused,
        (Operation::Look, None) => Progress::Refused,
        (Operation::Look, Some(_)) => Progress::None,
        (_, Some(libc::EEXIST)) if is_contested => Progress::Refused,
        (_, Some(_)) => Progress::Failed,
        (operation, None) if operation.is_change() || operation == Operation::Unlock => {
            Progress::Changed
        }
        _ => Progress::None,
    }
}

/// The slash before the file's name lets a snapshot know a temporary one.
fn describe(call: &Call, errno: Option<i32>, layout: &Layout) -> String {
    let file = Path::new(&call.path).file_name().unwrap_or(layout.home.as_os_str()).display();
    let result = match errno {
        Some(libc::EAGAIN) => " (taken)".into(),
        Some(errno) => format!(" ({:?})", Errno::from_raw(errno)),
        None => String::new(),
    };
    format!("{} .../{file}{result}", call.operation.name())
}
