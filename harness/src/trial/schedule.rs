//! The scheduler of races. Pure: it is told what each actor waits to do, and says who goes next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// How often a call may fail, with nothing changed by others, before it counts as polling.
const POLLS: usize = 25;
/// How often pollers may retry when nobody else can go, before that counts as a deadlock.
const LAST_POLLS: usize = 100;

/// What came of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallOutcome {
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
struct ChoicePoint {
    able: Vec<usize>,
    chosen: usize,
}

/// One order: it follows a given beginning, and then pre-empts nobody.
#[derive(Default)]
pub struct Execution {
    beginning: Vec<usize>,
    choices: Vec<ChoicePoint>,
    /// Whether the beginning asked for an actor that could not go.
    pub is_impossible: bool,
}

pub struct Scheduler<C> {
    pub execution: Execution,
    /// For each actor, its calls that have failed since another changed something.
    failures: Vec<Vec<(C, CallOutcome)>>,
    living: usize,
    stalls: usize,
}

impl<C: PartialEq> Scheduler<C> {
    pub fn new(actors: usize, beginning: Vec<usize>) -> Self {
        let failures = (0..actors).map(|_| Vec::new()).collect();
        let execution = Execution { beginning, ..Execution::default() };
        Self { execution, failures, living: actors, stalls: 0 }
    }

    /// Why this actor would only fail again, if it would.
    fn waits(&self, actor: usize, call: &C) -> Option<CallOutcome> {
        let mut same = self.failures[actor]
            .iter()
            .filter(|(failed, _)| failed == call)
            .map(|(_, progress)| *progress);
        same.clone()
            .find(|progress| *progress != CallOutcome::Failed)
            .or_else(|| same.nth(POLLS - 1))
    }

    /// `pending` has each actor's next call, or `None` once it has ended.
    pub fn next(&mut self, pending: &[Option<C>]) -> Next {
        let living: Vec<_> = pending
            .iter()
            .enumerate()
            .filter_map(|(actor, call)| Some((actor, self.waits(actor, call.as_ref()?))))
            .collect();
        if living.is_empty() {
            let Execution { beginning, choices, is_impossible } = &mut self.execution;
            *is_impossible = choices.len() < beginning.len();
            return if *is_impossible { Next::Impossible } else { Next::Finished };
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
            let all_asleep = living.iter().all(|(_, waits)| *waits == Some(CallOutcome::Blocked));
            if self.stalls >= living.len() * if all_asleep { 1 } else { LAST_POLLS } {
                return Next::Deadlock;
            }
            able.push(living[self.stalls % living.len()].0);
            self.stalls += 1;
        }
        let Execution { beginning, choices, is_impossible } = &mut self.execution;
        let unforced = choices.last().map(|last| last.chosen).filter(|last| able.contains(last));
        let chosen = beginning.get(choices.len()).copied().or(unforced).unwrap_or(able[0]);
        *is_impossible = !able.contains(&chosen);
        if *is_impossible {
            return Next::Impossible;
        }
        choices.push(ChoicePoint { able, chosen });
        Next::Run(chosen)
    }

    pub fn done(&mut self, actor: usize, call: C, progress: CallOutcome) {
        if matches!(progress, CallOutcome::Failed | CallOutcome::Refused | CallOutcome::Blocked) {
            return self.failures[actor].push((call, progress));
        }
        if progress == CallOutcome::Changed || self.waits(actor, &call).is_some() {
            self.stalls = 0;
        }
        for (other, failures) in self.failures.iter_mut().enumerate() {
            failures.retain(|(failed, _)| {
                if other == actor { *failed != call } else { progress != CallOutcome::Changed }
            });
        }
    }
}

/// Gives the beginning of every order within a bound, once each, fewest pre-emptions first.
pub struct Frontier {
    bound: usize,
    /// Pre-emptions, then the order of discovery.
    queue: BinaryHeap<Reverse<(usize, usize, Vec<usize>)>>,
    found: usize,
}

impl Frontier {
    pub fn new(bound: usize) -> Self {
        Self { bound, queue: [Reverse((0, 0, Vec::new()))].into(), found: 1 }
    }

    /// The next few that cost the same. None that they lead to can come before any of them, so
    /// the sequence of orders does not depend on how many are taken at once.
    pub fn cheapest(&mut self, most: usize) -> Vec<Vec<usize>> {
        let cost = |queue: &BinaryHeap<Reverse<(usize, _, _)>>| queue.peek().map(|next| next.0.0);
        let (least, mut taken) = (cost(&self.queue), Vec::new());
        while taken.len() < most && least.is_some() && cost(&self.queue) == least {
            taken.extend(self.queue.pop().map(|Reverse((_, _, beginning))| beginning));
        }
        taken
    }

    pub fn is_exhausted(&self) -> bool {
        self.queue.is_empty()
    }

    /// Queues each way in which an execution could have gone otherwise after its beginning.
    pub fn learn(&mut self, execution: &Execution) {
        let order: Vec<_> = execution.choices.iter().map(|choice| choice.chosen).collect();
        let mut spent = 0;
        for (index, choice) in execution.choices.iter().enumerate() {
            let previous = order[..index].last().filter(|previous| choice.able.contains(previous));
            let cost = |actor| spent + usize::from(previous.is_some_and(|one| *one != actor));
            let others = choice.able.iter().filter(|&&other| other != choice.chosen);
            for &other in others.filter(|_| index >= execution.beginning.len()) {
                if cost(other) <= self.bound {
                    let beginning = [&order[..index], &[other]].concat();
                    self.queue.push(Reverse((cost(other), self.found, beginning)));
                    self.found += 1;
                }
            }
            spent = cost(choice.chosen);
        }
    }
}

#[cfg(test)]
mod tests;
