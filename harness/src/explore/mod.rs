//! Searches that run one step many times from one checkpoint: in each order, or with a fault at
//! each point. A search chooses the branches, and its caller judges them.

mod faults;
mod orders;
mod schedule;

pub use faults::{Fault, FaultKind, FaultPoints, Point, inject};
pub use orders::{Orders, Race, Timeline};

use crate::judge::policy::Interference;
use crate::machine::{Conclusion, Watcher};
use crate::outcome::{Halt, Miss};
use crate::world::{Call, Layout};

/// How one branch's own step ended.
pub struct Branch {
    pub conclusion: Conclusion,
    pub interference: Interference,
    pub is_deadlocked: bool,
}

pub trait Search {
    fn is_done(&self) -> bool;
    /// The machine must be at the checkpoint.
    fn run_branch(&mut self) -> Result<Branch, Halt>;
    /// Names the branch that ran last.
    fn branch_name(&self) -> String;
    /// Takes the misses of that branch. Says whether it is now the one to show.
    fn learn(&mut self, misses: &[Miss]) -> Result<bool, Halt>;
    /// Fails if the search was cut off or had nothing to try, since then it cannot say `holds`.
    fn check_complete(&self) -> Result<(), Halt>;
    fn exploration(&self) -> Exploration;
}

/// What was tried.
#[derive(Clone, Debug)]
pub enum Exploration {
    /// One fault, and the call that it hit.
    Fault(FaultKind, String),
    Points {
        kind: FaultKind,
        points: Vec<Point>,
        is_complete: bool,
    },
    Orders {
        tried: usize,
        /// The most pre-emptions in an order. `None` if one order was pinned.
        bound: Option<usize>,
        is_complete: bool,
        /// The order at which the search stopped.
        failing: Option<Timeline>,
    },
}

impl Exploration {
    /// How many branches a search ran, and whether those were all.
    pub fn extent(&self) -> Option<(usize, bool)> {
        match self {
            Self::Fault(..) => None,
            Self::Points { points, is_complete, .. } => {
                Some((points.len() + usize::from(!points.is_empty()), *is_complete))
            }
            Self::Orders { tried, is_complete, .. } => Some((*tried, *is_complete)),
        }
    }
}

/// Such as `rename ~/.hermes/config.yaml`.
fn name_call(call: &Call, layout: &Layout) -> String {
    format!("{} {}", call.operation.name(), layout.abbreviate(&call.path))
}

fn check_watch(watcher: &Watcher) -> Result<(), Halt> {
    watcher.unused().map_or(Ok(()), |path| {
        Err(Halt::Error(format!(
            "`watch` has {path}, which is not there and which no call named; correct it or remove it"
        )))
    })
}
