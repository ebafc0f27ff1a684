//! What a process does from one moment on. A chat with a kept gateway observes the gateway so.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Observation;
use super::observation::Crash;
use super::recording::{Recorded, Recording};
use crate::text::shell_words;
use crate::world::{Layout, SharedOutput};

#[derive(Clone)]
pub struct Tail {
    output: SharedOutput,
    recorded: Arc<Mutex<Recorded>>,
    past: Past,
}

/// How much of each kind there was before.
#[derive(Clone, Copy, Default)]
struct Past {
    stderr: usize,
    crashes: usize,
    events: usize,
}

impl Tail {
    /// From the process's start.
    pub(super) fn whole(output: SharedOutput, recording: Recording) -> Self {
        Self {
            output,
            recorded: Mutex::new(Recorded::new(recording)).into(),
            past: Past::default(),
        }
    }

    pub(super) fn since_now(&self, layout: &Layout) -> Self {
        let (events, output) = (self.caught_up(layout).count, self.output.lock());
        let past = Past { stderr: output.stderr.len(), crashes: output.crashes.len(), events };
        Self { past, ..self.clone() }
    }

    pub(super) fn recorded(&self) -> MutexGuard<'_, Recorded> {
        self.recorded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn caught_up(&self, layout: &Layout) -> MutexGuard<'_, Recorded> {
        let (events, mut recorded) =
            (std::mem::take(&mut self.output.lock().events), self.recorded());
        events.iter().for_each(|event| recorded.note(event, layout));
        recorded
    }

    /// Its stderr goes before any that the observation has.
    pub(super) fn add_to(&self, observation: &mut Observation, layout: &Layout) {
        self.caught_up(layout).add_to(observation, self.past.events);
        let output = self.output.lock();
        let crash = |crash: &crate::world::Death| Crash {
            signal: crash.signal,
            command: shell_words(&crash.command),
        };
        let stderr = String::from_utf8_lossy(&output.stderr[self.past.stderr..]);
        observation.stderr.get_or_insert_default().insert_str(0, &stderr);
        observation.crashes.extend(output.crashes[self.past.crashes..].iter().map(crash));
        observation.killed = output.killed.as_ref().map(crash);
    }
}
