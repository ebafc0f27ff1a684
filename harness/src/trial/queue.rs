//! The one queue of branches. It lends them to twins of the machine whenever a job is spare.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::pool::Job;
use crate::machine::Machine;
use crate::text::sign_of_life;

pub struct Queue<'m> {
    pub machine: &'m Machine,
    /// Those that are idle.
    twins: Mutex<Vec<Machine>>,
    /// Whose branches they are.
    title: String,
    progress: Mutex<BranchCount>,
}

struct BranchCount {
    done: usize,
    known: usize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'m> Queue<'m> {
    pub fn new(machine: &'m Machine, title: String) -> Self {
        let progress = Mutex::new(BranchCount { done: 0, known: 0 });
        Self { machine, twins: Mutex::default(), title, progress }
    }

    /// The results in order, as far as the first that `is_last`. `work` must begin by restoring a
    /// checkpoint.
    pub fn run<B: Sync, T: Send>(
        &self,
        branches: &[B],
        work: impl Fn(&Machine, &B) -> T + Sync,
        is_last: impl Fn(&T) -> bool + Sync,
    ) -> Vec<T> {
        let (next, end) = (AtomicUsize::new(0), AtomicUsize::new(branches.len()));
        let results = Mutex::new(Vec::new());
        let has_more = || next.load(Ordering::Relaxed) < end.load(Ordering::Relaxed);
        let claim = || {
            Some(next.fetch_add(1, Ordering::Relaxed))
                .filter(|at| *at < end.load(Ordering::Relaxed))
        };
        let run = |machine: &Machine, index: usize| {
            let result = work(machine, &branches[index]);
            if is_last(&result) {
                end.fetch_min(index + 1, Ordering::Relaxed);
            }
            lock(&results).push((index, result));
            self.count();
        };
        let help = |_job: Job| {
            let idle = lock(&self.twins).pop();
            let Some(twin) = idle.or_else(|| self.machine.twin()) else { return };
            std::iter::from_fn(claim).for_each(|index| run(&twin, index));
            lock(&self.twins).push(twin);
        };
        lock(&self.progress).known += branches.len();
        std::thread::scope(|scope| {
            let mut helpers = 0;
            while let Some(index) = claim() {
                while self.machine.can_have_twins()
                    && has_more()
                    && helpers + 1 < branches.len()
                    && let Some(job) = Job::spare()
                {
                    helpers += 1;
                    scope.spawn(|| help(job));
                }
                run(self.machine, index);
            }
        });
        let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().take(end.into_inner()).map(|(_, result)| result).collect()
    }

    fn count(&self) {
        let mut progress = lock(&self.progress);
        progress.done += 1;
        sign_of_life(format!("{}: {} of {} branches", self.title, progress.done, progress.known));
    }
}
