//! Chooses the points of a clean run at which to kill it, or to fill its disk.

use std::collections::{BTreeSet, HashMap};

use super::fault::{disk, takes_room};
use super::state::main_file;
use super::{Branches, Exceptions, Fault, FaultKind, Perturbation, Study, Trial};
use crate::world::Operation;

/// Every point after a change to a file that was there before. A mapped file has no points, and
/// the clean run stands for it.
pub fn kill_points(study: &Study, exceptions: &Exceptions) -> Branches {
    let matters = |path: &String| study.concerns(path) && !exceptions.cover(path);
    let kills = study.kills.iter().filter(|kill: &&Trial| kill.before.files.keys().any(matters));
    let maps = study.clean.calls.iter().filter(|call| call.operation == Operation::Map);
    let has_map = (maps.flat_map(|call| call.names()))
        .any(|path| study.clean.before.files.contains_key(path) && matters(path));
    Branches::of(
        kills.map(|kill| kill.perturbation.clone()).chain(has_map.then_some(Perturbation::None)),
        "it changes no file that was there before, other than logs and exceptions",
    )
}

/// The calls of one class differ only in how far the step has got.
#[derive(PartialEq, Eq, Hash)]
enum Class<'s> {
    /// One save of a file that was there before, in place or by a rename.
    Old(&'s str, usize),
    /// In a folder that is renamed later, or renamed itself to a new name.
    Staged,
    New,
}

/// The first and the last call of each kind in each class. A full disk stays full, so a step that
/// overlooks a failure between the two overlooks the last as well.
pub fn full_disk_points(study: &Study, exceptions: &Exceptions) -> Branches {
    let is_old = |path: &str| study.clean.before.files.contains_key(main_file(path));
    let renames =
        study.points.iter().filter_map(|(_, call)| Some((call.from.as_deref()?, &*call.path)));
    let mut targets = HashMap::<&str, Vec<&str>>::new();
    renames.for_each(|(from, to)| targets.entry(from).or_default().push(to));
    let (mut saves, mut ends, mut count) = (HashMap::new(), HashMap::new(), 0);
    for (index, (point, call)) in study.points.iter().enumerate() {
        let (path, operation) = (call.path.as_str(), call.operation);
        let save = saves.entry(path).or_insert(0);
        let is_journal = main_file(path) != path;
        *save += usize::from(
            matches!(operation, Operation::Create | Operation::Truncate) && !is_journal,
        );
        let names: Vec<_> = targets.get(path).cloned().unwrap_or(vec![main_file(path)]);
        let matters = |name: &&str| study.concerns(name) && !exceptions.cover(name);
        if !takes_room(operation) || !names.iter().any(matters) {
            continue;
        }
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]).chain([path]);
        let class = match () {
            () if call.names().any(|name| is_old(name)) || names.into_iter().any(is_old) => {
                Class::Old(path, *save)
            }
            () if folders.any(|folder| targets.contains_key(folder)) => Class::Staged,
            () => Class::New,
        };
        count += 1;
        let goes_on =
            operation == Operation::Write && point.nth > 1 && !matches!(class, Class::Old(..));
        ends.entry((operation, class, disk(path), goes_on)).or_insert([index; 2])[1] = index;
    }
    let chosen: BTreeSet<usize> = ends.into_values().flatten().collect();
    let sampled = (chosen.len() < count)
        .then(|| format!("of {count} points, the first and the last of each class"));
    let fault = |index: usize| {
        let at = study.points[index].0.clone();
        Perturbation::Fault(Fault { kind: FaultKind::NoSpace, at, fills_disk: true })
    };
    let idle = "it writes nothing but logs, caches and exceptions";
    Branches { sampled, ..Branches::of(chosen.into_iter().map(fault), idle) }
}
