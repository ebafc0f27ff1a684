//! `serial`: however the actions of a race overlap, it ends as if they had run one after another.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Finding;
use super::compare::{Expected, difference};
use crate::machine::Watch;
use crate::trial::{Exceptions, Study, Trial, Turns};
use crate::world::Operation;

/// Every order of them without overlap is run.
pub const MAX_ACTIONS: usize = 4;

/// The files that one action changes or locks, and another uses.
pub fn shared_files(study: &Study, exceptions: &Exceptions) -> Watch {
    use Operation::{Attribute, Chmod, Connect, List, Lock, MakeDir, Map, TryLock};
    let mut users = BTreeMap::<&String, (BTreeSet<usize>, bool)>::new();
    let calls = study.turns.iter().flat_map(|turns| &turns.trial.calls);
    for call in calls
        .filter(|call| ![MakeDir, List, Chmod, Attribute, Map, Connect].contains(&call.operation))
    {
        for path in call.names().chain(&call.from) {
            let (actors, is_contested) = users.entry(path).or_default();
            actors.insert(call.actor);
            *is_contested |= call.operation.is_change() || matches!(call.operation, Lock | TryLock);
        }
    }
    let shared = users.into_iter().filter(|(path, (actors, is_contested))| {
        actors.len() > 1 && *is_contested && study.concerns(path) && !exceptions.cover(path)
    });
    Watch(shared.map(|(path, _)| path.clone()).collect())
}

/// The actions that reported their work as done. One that refused need not have done it.
pub fn finishers(study: &Study, trial: &Trial) -> Vec<usize> {
    let has_finished = |name: &String| {
        let values = || {
            study.turns.iter().flat_map(|turns| [&turns.trial].into_iter().chain(&turns.variant))
        };
        let values =
            || values().filter_map(|trial| Some(&trial.observation.actors.get(name)?.value));
        trial
            .observation
            .actors
            .get(name)
            .is_some_and(|seen| seen.exit == Some(0) && values().contains(&seen.value))
    };
    study.actors.iter().positions(has_finished).collect()
}

/// How it differs from the nearest order in which its finishers finish too.
pub fn judge(study: &Study, trial: &Trial) -> Vec<Finding> {
    if trial.is_deadlocked {
        return vec![Finding::new("deadlock", "keeps each action waiting for a lock")];
    }
    let finishers = finishers(study, trial);
    let candidates =
        study.turns.iter().filter(|turns| finishers.iter().all(|one| turns.order.contains(one)));
    let departures = candidates.map(|turns| departures(study, trial, turns, &finishers));
    departures.min_by_key(Vec::len).unwrap_or_default()
}

fn departures(study: &Study, trial: &Trial, turns: &Turns, finishers: &[usize]) -> Vec<Finding> {
    let name = turns.order.iter().map(|actor| &study.actors[*actor]).join(" then ");
    let (expected, wanted, seen) =
        (Expected::of(&turns.trial, turns.variant.as_ref()), &turns.trial.after, &trial.after);
    let departs = |path: &&String| {
        // What a refusal leaves that holds nothing, such as its lock, is no work.
        let is_blank = [wanted, seen]
            .iter()
            .all(|state| state.files.get(*path).is_none_or(|file| file.bytes().is_empty()));
        match () {
            () if is_blank && !trial.before.files.contains_key(*path) => false,
            // A file with a random name is one action's own, and may tell how long it was held up.
            () if expected.names.varies(path) && !expected.namesakes(path, wanted).is_empty() => {
                expected.namesakes(path, wanted).len() != expected.namesakes(path, seen).len()
            }
            () => !expected.is_met(path, seen),
        }
    };
    let paths: BTreeSet<_> =
        [trial, &turns.trial].into_iter().flat_map(|one| study.changed_data(one)).collect();
    let files = paths.into_iter().filter(departs).map(|path| {
        let lost = difference(wanted.files.get(path), seen.files.get(path));
        Finding::new(path, "ends as in no order without overlap")
            .with(format!("against {name}:\n{lost}"))
    });
    let names = finishers.iter().map(|actor| &study.actors[*actor]);
    let refused = names.filter(|name| turns.trial.observation.actors[*name].exit != Some(0));
    files
        .chain(refused.map(|actor| {
            Finding::new(
                format!("actors.{actor}"),
                format!("succeeds, and is refused in the order {name}"),
            )
        }))
        .collect()
}
