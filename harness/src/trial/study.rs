//! All that is recorded of a step besides its branches. Rules choose and judge branches by it.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::fault::Point;
use super::state::SCRATCH;
use super::{File, FileCall, Perturbation, State, Trial, is_within};
use crate::hermes::layout::{self, is_cache, is_lock, is_log};
use crate::world::Operation;

#[derive(Default)]
pub struct Study {
    pub clean: Trial,
    /// The clean run once more, and with another time and seed. They show what may differ
    /// innocently, so they are run only once a rule has found something.
    pub twin: Option<Trial>,
    pub variant: Option<Trial>,
    /// The changes of the clean run, and what a kill would leave at each.
    pub(super) points: Vec<(Point, FileCall)>,
    pub(super) kills: Vec<Trial>,
    /// The Hermes homes that the step is meant for.
    pub own_homes: Vec<String>,
    /// Where these and all other homes really are.
    pub homes: BTreeSet<String>,
    /// The arguments of a `hermes` command, which say what it means to change.
    pub arguments: Vec<String>,
    pub env: Vec<(String, String)>,
    /// Whether its user reads an answer, and sees no exit.
    pub is_conversation: bool,
    /// The files that Hermes writes in the same way without the thing under test.
    pub of_hermes: BTreeSet<String>,
    /// What Hermes's own loader makes of a file of settings, by its name and its bytes.
    pub settings: HashMap<(&'static str, Vec<u8>), Value>,
    /// Of a race: the names of its actions, and its orders without overlap.
    pub actors: Vec<String>,
    pub turns: Vec<Turns>,
}

pub struct Turns {
    pub order: Vec<usize>,
    pub trial: Trial,
    pub variant: Option<Trial>,
}

impl Study {
    /// The trial of a branch that the clean run has shown already. A model's script puts lent keys
    /// in the config, which only a real end takes back.
    pub fn preview(&self, how: &Perturbation) -> Option<&Trial> {
        let kills = self.kills.iter().filter(|_| self.clean.observation.turn.is_none());
        [&self.clean].into_iter().chain(kills).find(|trial| trial.perturbation == *how)
    }

    /// Whether what becomes of this path is the step's business.
    pub fn concerns(&self, path: &str) -> bool {
        !is_log(path) && !is_cache(path) && !self.of_hermes.contains(path)
    }

    /// The files that differ between the two ends of a trial, but for locks and the like, and for
    /// new ones in the temporary folders.
    pub fn changed_data<'t>(&self, trial: &'t Trial) -> Vec<&'t String> {
        let is_data = |path: &&String| {
            let (old, new) = (trial.before.files.get(*path), trial.after.files.get(*path));
            let was_locked = || {
                let mut calls = trial.calls_on(path);
                calls.any(|call| matches!(call.operation, Operation::Lock | Operation::TryLock))
            };
            let only_locks = |file: &File| {
                is_lock(path, file.bytes()) || (file.bytes().is_empty() && was_locked())
            };
            let is_scratch = SCRATCH.iter().any(|top| is_within(path, top))
                && old.is_none()
                && self.homes.iter().all(|home| !is_within(path, home));
            self.concerns(path) && !is_scratch && !old.into_iter().chain(new).all(only_locks)
        };
        trial.before.changed(&trial.after).into_iter().filter(is_data).collect()
    }

    /// The name and the path of each file of settings that a trial changed.
    pub fn changed_settings(&self, trial: &Trial) -> Vec<(&'static str, String)> {
        let files =
            |home| [layout::CONFIG, layout::ENV].map(|name| (name, format!("{home}/{name}")));
        let is_changed = |(_, path): &(&str, String)| {
            let [old, new] = [&trial.before, &trial.after].map(|state| state.open(path));
            old.map(File::bytes) != new.map(File::bytes) && !self.of_hermes.contains(path)
        };
        // The settings of a profile that is renamed or deleted go with it.
        let homes = self.homes.iter().filter(|home| trial.after.folders.contains_key(*home));
        homes.flat_map(files).filter(is_changed).collect()
    }
}

/// Paths, or names such as `stubs.telegram`. Each covers all below it, and `*` is any text.
#[derive(Clone, Debug, Default)]
pub struct Exceptions(pub Vec<String>);

impl Exceptions {
    /// Adds where their links lead.
    pub fn through(self, state: &State) -> Self {
        let real: Vec<_> = self.0.iter().map(|pattern| state.resolve(pattern)).collect();
        Self([self.0, real].concat())
    }

    pub fn cover(&self, subject: &str) -> bool {
        self.0.iter().any(|pattern| {
            let is_path = pattern.starts_with(['~', '/']);
            let tails: &[_] = if is_path { &["", "/*", "#*"] } else { &["", ".*"] };
            let mut tails = tails.iter().chain(pattern.contains('#').then_some(&".*"));
            tails.any(|tail| crate::text::fits(&format!("{pattern}{tail}"), subject))
        })
    }
}
