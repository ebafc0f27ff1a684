//! `kill`: no moment of the step is one at which a file is half done.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Finding;
use super::compare::{Expected, Size, difference, is_cut_short, is_same};
use crate::trial::{File, Study, Trial};
use crate::world::Operation;

pub fn judge(study: &Study, trial: &Trial) -> Vec<Finding> {
    let maps = trial.calls.iter().filter(|call| call.operation == Operation::Map);
    let mapped =
        maps.flat_map(|call| call.names()).filter(|path| study.changed_data(trial).contains(path));
    let mapped = mapped.filter(|path| trial.before.files.contains_key(*path));
    let cause = "is written through `mmap`, where no call shows a point to kill at";
    mapped.map(|path| Finding::blind(path, cause)).chain(damage(study, trial)).collect()
}

/// The files that were there before, and are neither as they were nor as the clean run leaves them.
pub fn damage(study: &Study, trial: &Trial) -> Vec<Finding> {
    let expected = std::cell::LazyCell::new(|| Expected::of(&study.clean, study.variant.as_ref()));
    let finding = |path: &String| {
        let (old, left) = (trial.before.files.get(path)?, trial.after.files.get(path));
        let clean = study.clean.after.files.get(path);
        let is_on_the_way = |(left, clean): (&File, &File)| {
            is_appended_to(study, path, old, left)
                || is_between_saves(study, path, [old, left, clean])
        };
        let is_sound = is_same(Some(old), left)
            || is_same(clean, left)
            || left.zip(clean).is_some_and(is_on_the_way)
            || expected.is_met(path, &trial.after);
        // More closed for a moment does no harm, unless it cannot be run.
        let has_bad_mode = left.zip(clean).is_some_and(|(left, clean)| {
            left.mode & !(old.mode | clean.mode) != 0
                || old.mode & clean.mode & !left.mode & 0o100 != 0
        });
        let fate = match left {
            _ if is_sound && !has_bad_mode => return None,
            _ if is_sound => "is left with another mode",
            None => "is gone",
            Some(left) if left.bytes().is_empty() && !left.is_database() => "is left empty",
            Some(_) => "is neither as it was nor as a clean run leaves it",
        };
        Some(Finding::new(path, fate).with(difference(Some(old), left)))
    };
    study.changed_data(trial).into_iter().filter_map(finding).collect()
}

fn count(study: &Study, path: &str, operation: Operation) -> usize {
    study.clean.calls_on(path).filter(|call| call.operation == operation).count()
}

/// A file that is only added to may be left with a part of what was added.
fn is_appended_to(study: &Study, path: &str, old: &File, left: &File) -> bool {
    let extends = |file: &File| !file.is_database() && file.bytes().starts_with(old.bytes());
    let replacements = [Operation::Truncate, Operation::Rename, Operation::Create];
    extends(left)
        && study.clean.after.files.get(path).is_some_and(extends)
        && replacements.iter().all(|operation| count(study, path, *operation) == 0)
}

/// A database may be left between two transactions, and a file between two renames. It must keep
/// all that the old and the new share, and be no emptier than both.
fn is_between_saves(study: &Study, path: &str, files @ [old, left, clean]: [&File; 3]) -> bool {
    if files.iter().all(|file| file.is_database()) {
        let [Some(old), Some(left), Some(clean)] = files.map(File::text) else { return false };
        let mut tables = old.lines().filter_map(|row| row.split_inclusive('(').next()).unique();
        return tables.all(|table| {
            is_between(
                [old, left, clean]
                    .map(|rows| rows.lines().filter(|row| row.starts_with(table)).collect()),
            )
        });
    }
    // What the command names may be on its way from one place in the file to another.
    let named: BTreeSet<_> =
        study.arguments.iter().flat_map(|word| parts(word.as_bytes())).collect();
    let words = |file: &'_ File| -> Vec<Vec<u8>> {
        file.words()
            .into_iter()
            .filter(|word| !parts(word).any(|part| named.contains(part)))
            .map(Vec::from)
            .collect()
    };
    let parses = |file: &File| Size::of(path, file).values.is_some();
    count(study, path, Operation::Rename) > 1
        && count(study, path, Operation::Write) == 0
        && (parses(left) || !parses(old) || !parses(clean))
        && (!is_cut_short(left, clean) || left.bytes().last().is_none_or(|last| *last == b'\n'))
        && is_between(files.map(words))
}

fn parts(word: &[u8]) -> impl Iterator<Item = &[u8]> {
    word.split(|byte| !byte.is_ascii_alphanumeric()).filter(|part| !part.is_empty())
}

fn is_between<T: Ord>([old, left, clean]: [Vec<T>; 3]) -> bool {
    let [old_set, left_set, clean_set] = [&old, &left, &clean].map(BTreeSet::from_iter);
    left.len() >= old.len().min(clean.len()) && (&old_set & &clean_set).is_subset(&left_set)
}
