//! Runs commands from a checkpoint, under a perturbation, and records what they did. Sweeps, races
//! and rules differ only in which perturbations they list, and in who judges the result.

mod damage;
mod fault;
mod lab;
mod marks;
mod orders;
mod points;
pub mod pool;
mod queue;
mod readings;
mod recorder;
mod respell;
mod schedule;
mod search;
mod state;
mod study;
mod sweep;

use std::sync::Arc;

pub use damage::damaged_inputs;
pub use fault::{Fault, FaultKind};
pub use lab::Lab;
pub use marks::{PADDING, marked_secrets};
pub use orders::{Orders, Race, Timeline};
pub use points::{full_disk_points, kill_points};
pub use queue::Queue;
pub use recorder::FileCall;
pub use respell::{BYSTANDER, respellings};
pub use search::{Exploration, Played, Playthrough, Search, Stage};
pub use state::{Content, File, State, is_within};
pub use study::{Exceptions, Study, Turns};
pub use sweep::{Sweep, SweptPoint};

use crate::machine::{Env, Interference, Observation};
use crate::mock::script::Mishap;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Perturbation {
    /// The clean run.
    #[default]
    None,
    /// A clean run at another time, with another seed.
    Variant,
    /// A second run, from where the clean run ended. A fresh one has another time and seed.
    Again {
        is_fresh: bool,
    },
    Fault(Fault),
    Rewrite(Rewrite),
    /// One request to the model fails.
    Mishap(Mishap),
    /// Which actor of a race makes each of the first moves.
    Order(Vec<usize>),
    /// These actors of a race, one after another.
    InTurn {
        order: Vec<usize>,
        is_fresh: bool,
    },
}

/// Other inputs than the checkpoint has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rewrite {
    /// Such as `with flow lists`.
    pub condition: String,
    pub files: Vec<(String, File)>,
    pub env: Env,
    /// Whether a sound program may give up on them.
    pub may_be_refused: bool,
}

/// The perturbations that a rule tries.
#[derive(Default)]
pub struct Branches {
    pub all: Vec<Perturbation>,
    /// Why there is none, if there is none.
    pub idle: &'static str,
    /// What they are a sample of.
    pub sampled: Option<String>,
}

impl Branches {
    pub fn of(all: impl IntoIterator<Item = Perturbation>, idle: &'static str) -> Self {
        Self { all: all.into_iter().collect(), idle, sampled: None }
    }
}

/// One run, as plain data.
#[derive(Clone, Default)]
pub struct Trial {
    pub perturbation: Perturbation,
    /// What was done to it, such as `killed at write ~/.hermes/.env`.
    pub condition: String,
    pub interference: Interference,
    pub before: Arc<State>,
    pub after: Arc<State>,
    pub observation: Observation,
    /// Those that succeeded.
    pub calls: Vec<FileCall>,
    /// Files that it had written, each just before it closed them to others, moved or removed them.
    pub glimpses: Vec<State>,
    /// Whether it waited for the clock, which then did not stand still.
    pub has_waited: bool,
    pub is_deadlocked: bool,
    /// Only a mishap's trial is kept if it does.
    pub has_timed_out: bool,
}

impl Trial {
    pub fn has_succeeded(&self) -> bool {
        self.observation.exit == Some(0)
    }

    pub fn rewrite(&self) -> Option<&Rewrite> {
        if let Perturbation::Rewrite(rewrite) = &self.perturbation { Some(rewrite) } else { None }
    }

    pub fn calls_on<'t>(&'t self, path: &'t str) -> impl Iterator<Item = &'t FileCall> {
        self.calls.iter().filter(move |call| call.names().any(|name| name == path))
    }
}
