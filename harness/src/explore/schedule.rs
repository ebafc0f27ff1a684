//! The scheduler of races. Pure: it is told what each actor waits to do, and says who goes next.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// How often a call may fail, with nothing changed by others, before it counts as polling.
const POLLS: usize = 25;
/// How often pollers may retry when nobody else can go, before that counts as a deadlock.
const LAST_POLLS: usize = 100;

/// What came of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// It changed nothing that another actor could be waiting for.
    None,
    /// It changed a file or gave up a lock.
    Changed,
    /// It failed, as looking for a missing file does.
    Failed,
    /// It found a lock taken. The actor may retry, or give up.
    Refused,
    /// It found a lock taken, and would sleep until it is free.
    Blocked,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Run(usize),
    Finished,
    Deadlock,
    /// The order asks for an actor that cannot go.
    Impossible,
}

/// A moment at which one of several actors was chosen.
#[derive(Clone, Debug)]
struct Turn {
    able: Vec<usize>,
    chosen: usize,
}

/// One execution: follows a given beginning, then pre-empts nobody.
pub struct Scheduler<C> {
    beginning: Vec<usize>,
    choices: Vec<Turn>,
    /// For each actor, its calls that have failed since another changed something.
    failures: Vec<Vec<(C, Progress)>>,
    living: usize,
    stalls: usize,
}

impl<C: PartialEq> Scheduler<C> {
    pub fn new(actors: usize, beginning: Vec<usize>) -> Self {
        let failures = (0..actors).map(|_| Vec::new()).collect();
        Self { beginning, choices: Vec::new(), failures, living: actors, stalls: 0 }
    }

    /// Why this actor would only fail again, if it would.
    fn waits(&self, actor: usize, call: &C) -> Option<Progress> {
        let mut same = self.failures[actor]
            .iter()
            .filter(|(failed, _)| failed == call)
            .map(|(_, progress)| *progress);
        same.clone().find(|progress| *progress != Progress::Failed).or_else(|| same.nth(POLLS - 1))
    }

    /// `pending` has each actor's next call, or `None` once it has ended.
    pub fn next(&mut self, pending: &[Option<C>]) -> Next {
        let living: Vec<_> = pending
            .iter()
            .enumerate()
            .filter_map(|(actor, call)| Some((actor, self.waits(actor, call.as_ref()?))))
            .collect();
        if living.is_empty() {
            return if self.choices.len() < self.beginning.len() {
                Next::Impossible
            } else {
                Next::Finished
            };
        } else if living.len() < self.living {
            // An exit gives up every lock.
            (self.living, self.stalls) = (living.len(), 0);
            self.failures.iter_mut().for_each(Vec::clear);
            return self.next(pending);
        }
        let mut able: Vec<_> =
            living.iter().filter(|(_, waits)| waits.is_none()).map(|(actor, _)| *actor).collect();
        if able.is_empty() {
            // A lock is also freed by closing its file, which we don't see. So all try again.
            let all_asleep = living.iter().all(|(_, waits)| *waits == Some(Progress::Blocked));
            if self.stalls >= living.len() * if all_asleep { 1 } else { LAST_POLLS } {
                return Next::Deadlock;
            }
            able.push(living[self.stalls % living.len()].0);
            self.stalls += 1;
        }
        let unforced =
            self.choices.last().map(|last| last.chosen).filter(|last| able.contains(last));
        let chosen =
            self.beginning.get(self.choices.len()).copied().or(unforced).unwrap_or(able[0]);
        if !able.contains(&chosen) {
            return Next::Impossible;
        }
        self.choices.push(Turn { able, chosen });
        Next::Run(chosen)
    }

    pub fn done(&mut self, actor: usize, call: C, progress: Progress) {
        if matches!(progress, Progress::Failed | Progress::Refused | Progress::Blocked) {
            return self.failures[actor].push((call, progress));
        }
        if progress == Progress::Changed || self.waits(actor, &call).is_some() {
            self.stalls = 0;
        }
        for (other, failures) in self.failures.iter_mut().enumerate() {
            failures.retain(|(failed, _)| {
                if other == actor { *failed != call } else { progress != Progress::Changed }
            });
        }
    }

    pub fn order(&self) -> Vec<usize> {
        self.choices.iter().map(|choice| choice.chosen).collect()
    }
}

/// Where an order has got to. Two that differ only in the order of commuting moves have the same.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Position {
    /// A hash of all up to the last move that does not commute.
    past: u64,
    /// How many commuting moves each actor has made since.
    since: BTreeMap<usize, usize>,
}

impl Position {
    fn advance(&mut self, actor: usize, commutes: bool) {
        if commutes {
            *self.since.entry(actor).or_default() += 1;
        } else {
            let past = BuildHasherDefault::<DefaultHasher>::new().hash_one((&*self, actor));
            *self = Self { past, since: BTreeMap::new() };
        }
    }
}

/// Gives the beginning of every order within a bound, once each, fewest pre-emptions first.
pub struct Frontier {
    bound: usize,
    /// Pre-emptions, then the order of discovery.
    queue: BinaryHeap<Reverse<(usize, usize, Vec<usize>)>>,
    found: usize,
    /// The fewest pre-emptions with which an actor has been let go from a position.
    taken: HashMap<(Position, usize), usize>,
}

impl Frontier {
    pub fn new(bound: usize) -> Self {
        Self { bound, queue: [Reverse((0, 0, Vec::new()))].into(), found: 1, taken: HashMap::new() }
    }

    pub fn next_beginning(&mut self) -> Option<Vec<usize>> {
        self.queue.pop().map(|Reverse((_, _, beginning))| beginning)
    }

    pub fn is_exhausted(&self) -> bool {
        self.queue.is_empty()
    }

    /// Says whether no order has gone this way before, as cheaply.
    fn take(&mut self, position: &Position, actor: usize, cost: usize) -> bool {
        let least = self.taken.entry((position.clone(), actor)).or_insert(usize::MAX);
        cost < std::mem::replace(least, cost.min(*least))
    }

    /// Queues each way in which an execution could have gone otherwise after its beginning.
    /// `commuting` says which of its moves can swap places with each other.
    pub fn learn<C: PartialEq>(&mut self, execution: &Scheduler<C>, commuting: &[bool]) {
        let order = execution.order();
        let (mut spent, mut position) = (0, Position::default());
        for (index, choice) in execution.choices.iter().enumerate() {
            let previous = index
                .checked_sub(1)
                .map(|index| order[index])
                .filter(|previous| choice.able.contains(previous));
            let cost = |actor: usize| {
                spent + usize::from(previous.is_some_and(|previous| previous != actor))
            };
            if index >= execution.beginning.len() {
                for &other in choice.able.iter().filter(|&&other| other != choice.chosen) {
                    if cost(other) <= self.bound && self.take(&position, other, cost(other)) {
                        self.queue.push(Reverse((
                            cost(other),
                            self.found,
                            [&order[..index], &[other]].concat(),
                        )));
                        self.found += 1;
                    }
                }
                if !self.take(&position, choice.chosen, cost(choice.chosen)) {
                    return;
                }
            }
            spent = cost(choice.chosen);
            position.advance(choice.chosen, commuting.get(index) == Some(&true));
        }
    }
}

#[cfg(test)]
mod tests;
