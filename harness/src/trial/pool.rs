//! Works through a list on several threads, longest first, and tells a listener as it goes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError, mpsc};

pub enum PoolEvent<'r, T> {
    /// With the number of items.
    Started(usize),
    Finished(&'r T),
}

/// One more than there are cores, since a run spends part of its time waiting.
pub fn default_jobs() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from) + 1
}

/// How many more worlds may be at work in this process. Where no `--jobs` says, other processes
/// may be running tests too, so a few are all that we take.
static FREE_JOBS: LazyLock<Mutex<isize>> =
    LazyLock::new(|| (default_jobs().min(4) as isize).into());
static FREED: Condvar = Condvar::new();

fn free_jobs() -> MutexGuard<'static, isize> {
    FREE_JOBS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The right to keep one world at work, until it is dropped.
pub struct Job(());

impl Job {
    /// Before any is taken.
    pub fn allow(jobs: usize) {
        *free_jobs() = jobs as isize;
    }

    /// For a run, which does not wait for the branches of another.
    pub fn take() -> Self {
        *free_jobs() -= 1;
        Self(())
    }

    /// For runs that are not known beforehand, each of which has a thread.
    pub fn wait() -> Self {
        let free = FREED.wait_while(free_jobs(), |free| *free <= 0);
        *free.unwrap_or_else(PoisonError::into_inner) -= 1;
        Self(())
    }

    pub(super) fn spare() -> Option<Self> {
        Some(Self::take()).filter(|_| *free_jobs() >= 0)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        *free_jobs() += 1;
        FREED.notify_one();
    }
}

/// The results come in the order of `items`, and the events in the order in which they happen.
pub fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    jobs: usize,
    cost: impl Fn(&I) -> f64,
    work: impl Fn(&I) -> T + Sync,
    mut listener: impl FnMut(PoolEvent<T>),
) -> Vec<T> {
    let mut order: Vec<(f64, usize)> = items.iter().map(cost).zip(0..).collect();
    order.sort_by(|a, b| b.0.total_cmp(&a.0));
    let next = AtomicUsize::new(0);
    let (sender, finished) = mpsc::channel();
    let mut results: Vec<Option<T>> = items.iter().map(|_| None).collect();
    listener(PoolEvent::Started(items.len()));
    std::thread::scope(|scope| {
        for _ in 0..jobs.min(items.len()) {
            let (sender, next, order, work) = (sender.clone(), &next, &order, &work);
            let job = Job::take();
            scope.spawn(move || {
                let _job = job;
                while let Some(&(_, index)) = order.get(next.fetch_add(1, Ordering::Relaxed)) {
                    if sender.send((index, work(&items[index]))).is_err() {
                        break;
                    }
                }
            });
        }
        drop(sender);
        for (index, result) in finished {
            listener(PoolEvent::Finished(&result));
            results[index] = Some(result);
        }
    });
    results.into_iter().flatten().collect()
}
