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
            Lock(lock) if holders.contains_key(&lock) => Progress::Blocked,
            Poll(lock) if holders.contains_key(&lock) => Progress::Refused,
            Lock(lock) | Poll(lock) => {
                holders.insert(lock, actor).map_or(Progress::None, |_| unreachable!())
            }
            Unlock(lock) => holders.remove(&lock).map(|_| Progress::Changed).unwrap(),
            Close(lock) => holders.remove(&lock).map(|_| Progress::None).unwrap(),
            Work => Progress::None,
        };
        if matches!(progress, Progress::None | Progress::Changed) {
            places[actor] += 1;
            succeeded.push(actor);
        }
        scheduler.done(actor, op, progress);
    }
}

fn explore(programs: &[&[Op]], bound: usize) -> Vec<(Next, Vec<usize>)> {
    let (mut frontier, mut seen) = (Frontier::new(bound), Vec::new());
    while let Some(beginning) = frontier.next_beginning() {
        let (scheduler, end, order) = execute(programs, beginning);
        frontier.learn(&scheduler, &[]);
        seen.push((end, order));
    }
    seen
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
        scheduler.done(0, Work, Progress::Failed);
    }
    assert_eq!(scheduler.next(&[Some(Work), Some(Work)]), Next::Run(1));
}

/// For each order: how many writes each read saw, and the order of the writes.
fn outcomes(
    programs: &[Vec<bool>],
    bound: usize,
    is_reduced: bool,
) -> Vec<(Vec<Vec<usize>>, Vec<usize>)> {
    let work: Vec<_> = programs.iter().map(|reads| vec![Work; reads.len()]).collect();
    let work: Vec<_> = work.iter().map(Vec::as_slice).collect();
    let (mut frontier, mut outcomes) = (Frontier::new(bound), Vec::new());
    while let Some(beginning) = frontier.next_beginning() {
        let (scheduler, _, order) = execute(&work, beginning);
        let (mut seen, mut writes, mut commuting) =
            (vec![Vec::new(); programs.len()], Vec::new(), Vec::new());
        for actor in order {
            let is_read = programs[actor][seen[actor].len()];
            seen[actor].push(writes.len());
            writes.extend((!is_read).then_some(actor));
            commuting.push(is_read && is_reduced);
        }
        frontier.learn(&scheduler, &commuting);
        outcomes.push((seen, writes));
    }
    outcomes
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 200, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_reduction_loses_no_outcome(
        programs in proptest::collection::vec(proptest::collection::vec(proptest::bool::ANY, 1..5), 2..4),
        bound in 0..3_usize,
    ) {
        let [full, reduced] = [false, true].map(|is_reduced| outcomes(&programs, bound, is_reduced));
        assert!(reduced.len() <= full.len());
        assert_eq!(HashSet::<_>::from_iter(reduced), HashSet::from_iter(full));
    }
}

#[test]
fn the_reduction_runs_fewer_orders_of_readers() {
    let programs = [vec![true, true, true, false], vec![true, true, true, false]];
    assert!(outcomes(&programs, 2, true).len() < outcomes(&programs, 2, false).len());
}
