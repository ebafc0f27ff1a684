//! Plays one branch, and says what a search needs to know of it to choose the next.

use std::collections::HashSet;

use super::schedule::Execution;
use super::{Fault, FaultKind, Perturbation, SweptPoint, Timeline};
use crate::machine::{Command, Conclusion, Interference, Machine, SpawnOptions, Watch, Watcher};
use crate::outcome::{Halt, Miss};
use crate::text::plural;
use crate::tree::Listing;
use crate::world::{Operation, SystemCall};

/// Where commands are played.
pub struct Stage<'s> {
    pub machine: &'s Machine,
    pub watch: &'s Watch,
    /// The home as it is before the commands.
    pub listing: &'s Listing,
    pub options: SpawnOptions,
}

#[derive(Default)]
pub struct Played {
    pub conclusion: Conclusion,
    pub interference: Interference,
    pub log: Playthrough,
}

/// How a branch went, apart from what its commands printed.
#[derive(Default)]
pub struct Playthrough {
    /// The calls of each command that succeeded.
    pub(super) calls: Vec<Vec<SystemCall>>,
    /// The watched changes that succeeded, each with its number among all that were tried.
    pub(super) changes: Vec<(usize, Operation, String)>,
    pub(super) counted: usize,
    /// The call that the fault hit.
    pub(super) hit: Option<(Operation, String)>,
    /// The paths of the watch that named nothing.
    pub(super) unused: Vec<String>,
    pub(super) has_waited: bool,
    pub(super) timeline: Timeline,
    pub(super) execution: Execution,
    /// The actions of a race that touched a watched file.
    pub(super) callers: HashSet<usize>,
    pub is_deadlocked: bool,
}

impl Stage<'_> {
    pub(super) fn watcher(&self) -> Watcher<'_> {
        Watcher::new(self.watch, self.machine, self.listing)
    }

    /// From where the machine is now.
    pub fn play(&self, actors: &[(String, Command)], how: &Perturbation) -> Result<Played, Halt> {
        match how {
            Perturbation::Order(beginning) => Ok(self.play_order(actors, beginning)),
            Perturbation::Fault(fault) => self.play_one(&actors[0].1, Some(fault), None),
            _ => self.play_one(&actors[0].1, None, None),
        }
    }
}

impl Played {
    /// What a lone fault tried, or why it shows nothing.
    pub fn exploration(&self, fault: &Fault) -> Result<Exploration, Halt> {
        let (_, call) = self.log.hit.clone().ok_or_else(|| self.log.never_fired())?;
        // A command that the fault stopped never got to its later files.
        if self.conclusion.observation.exit == Some(0) {
            check_watch(&self.log.unused)?;
        }
        Ok(Exploration::Fault(fault.kind, call))
    }
}

impl Playthrough {
    pub(super) fn never_fired(&self) -> Halt {
        let calls = plural(self.counted, "such call");
        Halt::Error(format!("the fault never fired: the step made {calls} on the watched files"))
    }
}

pub(super) fn check_watch(unused: &[String]) -> Result<(), Halt> {
    unused.first().map_or(Ok(()), |path| {
        Err(Halt::Error(format!(
            "`watch` has {path}, which is not there and which no call named; correct it or remove it"
        )))
    })
}

/// Lists perturbations in waves, since what one branch does decides which are left.
pub trait Search: Sync {
    /// They can run side by side. Empty once the search is over.
    fn next_wave(&mut self) -> Vec<Perturbation>;
    /// Whether the first branch that misses is the last to run.
    fn stops_at_a_miss(&self) -> bool;
    /// Takes in the next branch of the wave, and names it. Fails if it did not go as planned.
    fn note(&mut self, log: Playthrough) -> (String, Result<(), Halt>);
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
        points: Vec<SweptPoint>,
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
