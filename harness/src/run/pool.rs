//! Works through a list on several threads, longest first, with progress on stderr.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{Error, Result};

pub fn default_jobs() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The results come in the order of `items`. The first `Err` stops new work from starting.
pub fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    jobs: usize,
    cost: impl Fn(&I) -> f64,
    work: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut order: Vec<(f64, usize)> = items.iter().map(cost).zip(0..).collect();
    order.sort_by(|a, b| b.0.total_cmp(&a.0));
    let next = AtomicUsize::new(0);
    let (sender, finished) = mpsc::channel();
    let mut results: Vec<Option<T>> = items.iter().map(|_| None).collect();
    std::thread::scope(|scope| {
        for _ in 0..jobs.min(items.len()) {
            let (sender, next, order, work) = (sender.clone(), &next, &order, &work);
            scope.spawn(move || {
                while let Some(&(_, index)) = order.get(next.fetch_add(1, Ordering::Relaxed)) {
                    if sender.send((index, work(&items[index]))).is_err() {
                        break;
                    }
                }
            });
        }
        drop(sender);
        let mut progress = Progress::new(items.len())?;
        for (index, result) in finished {
            results[index] = Some(result?);
            progress.advance();
        }
        Ok::<_, Error>(())
    })?;
    Ok(results.into_iter().flatten().collect())
}

/// A bar on a terminal, and elsewhere a line every ten seconds.
struct Progress {
    bar: ProgressBar,
    last_line: Instant,
}

impl Progress {
    fn new(total: usize) -> Result<Self> {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} ({elapsed})")
            .map_err(Error::machine)?;
        let bar = ProgressBar::new(total as u64)
            .with_style(style)
            .with_finish(indicatif::ProgressFinish::AndClear);
        if std::io::stderr().is_terminal() {
            bar.enable_steady_tick(Duration::from_millis(500));
        }
        Ok(Self { bar, last_line: Instant::now() })
    }

    fn advance(&mut self) {
        self.bar.inc(1);
        if self.bar.is_hidden() && self.last_line.elapsed() > Duration::from_secs(10) {
            crate::text::notice(format!(
                "{} of {} done",
                self.bar.position(),
                self.bar.length().unwrap_or_default()
            ));
            self.last_line = Instant::now();
        }
    }
}
