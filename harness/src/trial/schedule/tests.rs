use std::collections::{HashMap, HashSet};

use rstest::rstest;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Op {
    Work,
    Lock(u8),
    Poll(u8),
    Unlock(u8),
    /// Frees the lock without a call that the scheduler is told of.
    Close(u8),
}
use Op::*;

/// Runs made-up programs to their end, and gives the order of the calls that succeeded.
fn execute(programs: &[&[Op]], beginning: Vec<usize>) -> (Scheduler<Op>, Next, Vec<usize>) {
    let mut scheduler = Scheduler::new(programs.len(), beginning);
    let (mut places, mut holders, mut succeeded) =
        (vec![0; programs.len()], HashMap::new(), Vec::new());
    loop {
        let pending: Vec<_> = programs
            .iter()
            .zip(&places)
            .map(|(program, &place)| program.get(place).copied())
            .collect();
        let actor = match scheduler.next(&pending) {
            Next::Run(actor) => actor,
            end => return (scheduler, end, succeeded),
        };
        let op = pending[actor].unwrap();
        let progress = match op {
            Lock(lock) if holders.contains_key(&lock) => CallOutcome::Blocked,
            Poll(lock) if holders.contains_key(&lock) => CallOutcome::Refused,
            Lock(lock) | Poll(lock) => {
                holders.insert(lock, actor).map_or(CallOutcome::None, |_| unreachable!())
            }
            Unlock(lock) => holders.remove(&lock).map(|_| CallOutcome::Changed).unwrap(),
            Close(lock) => holders.remove(&lock).map(|_| CallOutcome::None).unwrap(),
            Work => CallOutcome::None,
        };
        if matches!(progress, CallOutcome::None | CallOutcome::Changed) {
            places[actor] += 1;
            succeeded.push(actor);
        }
        scheduler.done(actor, op, progress);
    }
}

fn explore(programs: &[&[Op]], bound: usize) -> Vec<(Next, Vec<usize>)> {
    explore_in_waves(programs, bound, 1)
}

fn explore_in_waves(programs: &[&[Op]], bound: usize, most: usize) -> Vec<(Next, Vec<usize>)> {
    let (mut frontier, mut seen) = (Frontier::new(bound), Vec::new());
    while !frontier.is_exhausted() {
        for beginning in frontier.cheapest(most) {
            let (scheduler, end, order) = execute(programs, beginning);
            frontier.learn(&scheduler.execution);
            seen.push((end, order));
        }
    }
    seen
}

#[test]
fn the_size_of_a_wave_does_not_change_the_sequence() {
    let programs: [&[Op]; 3] = [&[Work; 3], &[Lock(0), Work, Unlock(0)], &[Lock(0), Unlock(0)]];
    assert_eq!(explore_in_waves(&programs, 2, 6), explore(&programs, 2));
}

#[rstest]
#[case(0, 2)]
#[case(1, 6)]
#[case(2, 14)]
#[case::every_interleaving(9, 20)]
fn each_order_within_the_bound_comes_once(#[case] bound: usize, #[case] count: usize) {
    let orders: Vec<_> =
        explore(&[&[Work; 3], &[Work; 3]], bound).into_iter().map(|(_, order)| order).collect();
    assert_eq!(orders.len(), count);
    assert_eq!(orders.iter().collect::<HashSet<_>>().len(), count);
    let switches = |order: &Vec<usize>| order.chunk_by(|a, b| a == b).count();
    assert!(orders.iter().map(switches).is_sorted(), "the fewest pre-emptions come first");
}

#[test]
fn three_actors_start_in_every_order() {
    assert_eq!(explore(&[&[Work; 2], &[Work; 2], &[Work; 2]], 0).len(), 6);
}

#[rstest]
#[case(&[Lock(0), Work, Unlock(0), Work])]
#[case(&[Poll(0), Work, Unlock(0), Work])]
#[case(&[Lock(0), Work, Close(0), Work])]
fn a_lock_keeps_the_other_out_and_never_deadlocks(#[case] program: &[Op]) {
    for (end, order) in explore(&[program, program], 3) {
        assert_eq!(end, Next::Finished);
        assert_eq!(order[..3], [order[0]; 3]);
    }
}

#[rstest]
#[case(Lock)]
#[case(Poll)]
fn locks_taken_in_opposite_orders_deadlock_with_one_preemption(#[case] take: fn(u8) -> Op) {
    let programs: [&[Op]; 2] =
        [&[take(0), take(1), Unlock(1), Unlock(0)], &[take(1), take(0), Unlock(0), Unlock(1)]];
    let deadlocks = |bound| explore(&programs, bound).iter().any(|(end, _)| *end == Next::Deadlock);
    assert!(!deadlocks(0));
    assert!(deadlocks(1));
}

#[rstest]
#[case(vec![0, 0])]
#[case(vec![0, 1, 1])]
fn an_order_with_too_many_calls_is_impossible(#[case] beginning: Vec<usize>) {
    assert_eq!(execute(&[&[Work], &[Work]], beginning).1, Next::Impossible);
}

#[test]
fn an_actor_that_keeps_failing_lets_the_other_go() {
    let mut scheduler = Scheduler::new(2, Vec::new());
    for _ in 0..POLLS {
        assert_eq!(scheduler.next(&[Some(Work), Some(Work)]), Next::Run(0));
        scheduler.done(0, Work, CallOutcome::Failed);
    }
    assert_eq!(scheduler.next(&[Some(Work), Some(Work)]), Next::Run(1));
}
