//! Progress on stderr: a bar on a terminal, and else a line now and then.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::run::RunResult;
use crate::text::{BARS, notice, sign_of_life};
use crate::trial::pool::PoolEvent;

pub struct Progress {
    bar: ProgressBar,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} ({elapsed})")
            .expect("a fixed template");
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar: BARS.add(bar) }
    }

    /// For work whose later parts depend on what the earlier ones show.
    pub fn open_ended() -> Self {
        let progress = Self::new();
        let style =
            ProgressStyle::with_template("{spinner} {pos} scenarios ({elapsed}) {wide_msg}");
        progress.bar.set_style(style.expect("a fixed template"));
        progress.bar.enable_steady_tick(Duration::from_millis(200));
        progress
    }

    /// One part of such work is done.
    pub fn tell(&self, title: &str) {
        self.bar.inc(1);
        self.bar.set_message(crate::text::printable(title));
        if self.bar.is_hidden() {
            notice(format!("[{}] {title}", self.bar.position()));
        }
    }

    pub fn note<T>(&mut self, event: &PoolEvent<T>) {
        match event {
            PoolEvent::Started(total) => {
                self.bar.set_length(*total as u64);
                if !self.bar.is_hidden() {
                    self.bar.enable_steady_tick(Duration::from_millis(500));
                }
            }
            PoolEvent::Finished(_) => self.bar.inc(1),
        }
        if self.bar.is_hidden() {
            let (done, all) = (self.bar.position(), self.bar.length().unwrap_or_default());
            sign_of_life(format!("{done} of {all} done"));
        }
    }

    /// Also names each run as it ends, so that nobody need wait for the rest to learn of it.
    pub fn note_run(&mut self, event: &PoolEvent<Vec<RunResult>>) {
        if let PoolEvent::Finished(rows) = event
            && let Some(total @ 2..) = self.bar.length()
            && let Some(row) = rows.iter().find(|row| row.ok == Some(false)).or(rows.first())
        {
            let line = match row.ok {
                Some(false) => format!("not ok: {}", row.full_name()),
                Some(true) if rows.len() > 1 => {
                    format!("ok: {}, {} rows, Hermes {}", row.scenario, rows.len(), row.label)
                }
                Some(true) => format!("ok: {}", row.full_name()),
                None => format!("skipped: {}", row.full_name()),
            };
            notice(format!("[{}/{total}] {line}", self.bar.position() + 1));
            self.bar.inc(1);
        } else {
            self.note(event);
        }
    }
}
