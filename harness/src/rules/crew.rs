//! Lets other machines take some of a step's branches off the one that reports them.
//!
//! A helper plays the same case, and works from the last branch towards the first. It can only say
//! that a branch holds. The lead runs every other one itself, so a report is the same with any
//! number of helpers, and all its evidence comes from one machine.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::BranchId;

#[derive(Default)]
pub struct Crew(Mutex<Board>);

#[derive(Default)]
struct Board {
    /// Whether each branch that was begun is known to hold. Its key has the number of its rule's
    /// branches too, since a machine that planned another number means another branch.
    begun: HashMap<(BranchId, usize), bool>,
    /// The steps and rules that the lead has finished.
    finished: HashSet<(usize, &'static str)>,
    is_dismissed: bool,
}

impl Crew {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For the lead, which does not wait for a helper that is still at this branch.
    pub(super) fn has_cleared(&self, branch: BranchId, planned: usize) -> bool {
        *self.board().begun.entry((branch, planned)).or_default()
    }

    /// For a helper. False if another machine has begun it.
    pub(super) fn claim(&self, branch: BranchId, planned: usize) -> bool {
        let mut board = self.board();
        let is_free = !board.begun.contains_key(&(branch, planned));
        board.begun.entry((branch, planned)).or_default();
        is_free
    }

    pub(super) fn clear(&self, branch: BranchId, planned: usize) {
        self.board().begun.insert((branch, planned), true);
    }

    pub(super) fn finish(&self, step: usize, rule: &'static str) {
        self.board().finished.insert((step, rule));
    }

    pub fn needs_help(&self, step: usize, rule: &'static str) -> bool {
        let board = self.board();
        !board.is_dismissed && !board.finished.contains(&(step, rule))
    }

    pub fn dismiss(&self) {
        self.board().is_dismissed = true;
    }
}
