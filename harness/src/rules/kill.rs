//! `kill`: no moment of the step is one at which a file is half done.
//!
//! While a call is held, the files are as a kill there would leave them. So one run shows every
//! point, and the step is really killed only where that looks wrong.

use std::collections::{HashMap, HashSet};

use super::lab::Trial;
use super::state::{File, State, difference, is_within, words};
use super::{Experiment, Finding, Plan, Study};
use crate::outcome::Halt;
use crate::world::{Call, Decision, Operation};

/// For each file, in case the first turn out to be noise.
const KILLS_OF_A_FILE: usize = 3;

/// The moment after the `nth` change at a path that was there before.
struct Kill {
    path: String,
    nth: usize,
}

fn changed_paths(call: Option<&Call>) -> impl Iterator<Item = &String> {
    call.filter(|call| call.operation.is_change())
        .into_iter()
        .flat_map(|call| call.from.iter().chain([&call.path]))
}

pub(super) fn plan(study: &Study) -> Result<Plan, Halt> {
    let (lab, mut points, mut kills) = (study.lab, 0, Vec::new());
    let is_old = |path: &&String| {
        (lab.before.files.contains_key(*path) || lab.before.folders.contains_key(*path))
            && !lab.noise().is_log(path)
    };
    let (mut changes, mut suspicions) =
        (HashMap::<String, usize>::new(), HashMap::<String, usize>::new());
    if study.clean.calls.iter().any(|call| changed_paths(Some(call)).any(|path| is_old(&path))) {
        lab.restore()?;
        points += 1;
        lab.run_with(study.command, &mut |done, _| {
            for path in changed_paths(done).filter(is_old) {
                let nth = *changes.entry(path.clone()).and_modify(|count| *count += 1).or_insert(1);
                let suspicions = suspicions.entry(path.clone()).or_default();
                if *suspicions == KILLS_OF_A_FILE {
                    continue;
                } else if damage(study, &lab.capture()?)
                    .iter()
                    .any(|finding| is_within(&finding.subject, path))
                {
                    *suspicions += 1;
                    kills.push(Kill { path: path.clone(), nth });
                } else {
                    points += 1;
                }
            }
            Ok(Decision::Proceed)
        })?;
    }
    Ok(Plan {
        settled: points,
        ..Plan::of(kills, "it changes no file that was there before, other than logs")
    })
}

impl Experiment for Kill {
    fn run(&self, study: &Study) -> Result<Trial, Halt> {
        let (mut changes, mut condition) = (0, String::new());
        study.lab.restore()?;
        let trial = study.lab.run_with(study.command, &mut |done, held| {
            changes += changed_paths(done).filter(|path| **path == self.path).count();
            if changes < self.nth {
                return Ok(Decision::Proceed);
            }
            condition = format!("killed at {}", study.lab.noise().name_call(held));
            Ok(Decision::Kill)
        })?;
        Ok(Trial { condition, ..trial })
    }

    fn judge(&self, study: &Study, trial: &Trial) -> Result<Vec<Finding>, Halt> {
        Ok(damage(study, &trial.state))
    }
}

/// The files that were there before, and are neither as they were nor as the clean run leaves them.
pub(super) fn damage(study: &Study, state: &State) -> Vec<Finding> {
    let (before, noise) = (&study.lab.before, study.lab.noise());
    let finding = |path: &String| {
        let (old, clean, left) =
            (before.files.get(path)?, study.clean.state.files.get(path), state.files.get(path));
        let is_sound = noise.are_alike(path, Some(old), left)
            || noise.are_alike(path, clean, left)
            || (noise.is_log(path)
                && left.is_some_and(|left| left.bytes().starts_with(old.bytes())))
            || clean.is_some_and(|clean| {
                noise.is_all_noise(path, clean) && noise.is_all_noise(path, old)
            })
            || has_kept_rows(old, clean, left)
            || is_between_renames(study, path, left);
        let fate = match left {
            None => "is gone",
            Some(left) if left.bytes().is_empty() => "is left empty",
            Some(_) => "is neither as it was nor as a clean run leaves it",
        };
        (!is_sound).then(|| Finding::new(path, fate).with(difference(Some(old), left)))
    };
    before.changed(state).into_iter().filter_map(finding).collect()
}

/// A step may save a file twice, each time whole and by a rename. What the first leaves is sound, if
/// it has all that the clean run keeps, but for what the command names and so may be moving.
fn is_between_renames(study: &Study, path: &str, left: Option<&File>) -> bool {
    let count = |operation| {
        study
            .clean
            .calls
            .iter()
            .filter(|call| call.operation == operation && call.path == path)
            .count()
    };
    let mut kept = study.kept_words(path);
    let keeps_something = !kept.is_empty();
    let named =
        study.arguments().iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
    for word in named {
        kept.remove(word);
    }
    count(Operation::Rename) > 1
        && count(Operation::Write) == 0
        && keeps_something
        && kept.is_subset(&words(left))
}

/// A database may be left between two transactions, if it has lost no row that the clean run keeps.
fn has_kept_rows(old: &File, clean: Option<&File>, left: Option<&File>) -> bool {
    let rows = |file: Option<&File>| {
        Some(
            file.filter(|file| file.is_database())?
                .text()?
                .lines()
                .map(String::from)
                .collect::<HashSet<_>>(),
        )
    };
    let (Some(old), Some(clean), Some(left)) = (rows(Some(old)), rows(clean), rows(left)) else {
        return false;
    };
    old.intersection(&clean).all(|row| left.contains(row))
}
