//! Works through a list on several threads, longest first, and tells a listener as it goes.

use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering};
use std::sync::{LazyLock, mpsc};

pub enum Event<'r, T> {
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
static FREE_JOBS: LazyLock<AtomicIsize> = LazyLock::new(|| (default_jobs().min(4) as isize).into());

/// The right to keep one world at work, until it is dropped.
pub struct Job(());

impl Job {
    /// Before any is taken.
    pub fn allow(jobs: usize) {
        FREE_JOBS.store(jobs as isize, Ordering::Relaxed);
    }

    /// For a run, which does not wait for the branches of another.
    pub fn take() -> Self {
        FREE_JOBS.fetch_sub(1, Ordering::Relaxed);
        Self(())
    }

    pub(super) fn spare() -> Option<Self> {
        Some(Self::take()).filter(|_| FREE_JOBS.load(Ordering::Relaxed) >= 0)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        FREE_JOBS.fetch_add(1, Ordering::Relaxed);
    }
}

/// The results come in the order of `items`, and the events in the order in which they happen.
pub fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    jobs: usize,
    cost: impl Fn(&I) -> f64,
    work: impl Fn(&I) -> T + Sync,
    mut listener: impl FnMut(Event<T>),
) -> Vec<T> {
    let mut order: Vec<(f64, usize)> = items.iter().map(cost).zip(0..).collect();
    order.sort_by(|a, b| b.0.total_cmp(&a.0));
    let next = AtomicUsize::new(0);
    let (sender, finished) = mpsc::channel();
    let mut results: Vec<Option<T>> = items.iter().map(|_| None).collect();
    listener(Event::Started(items.len()));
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
            listener(Event::Finished(&result));
            results[index] = Some(result);
        }
    });
    results.into_iter().flatten().collect()
}
