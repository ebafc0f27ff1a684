//! `repeatable`: with the same time and seed, a second run changes nothing. With others, it adds
//! no file, line, item or row, and replaces no secret.

use super::Finding;
use super::compare::{Expected, Size, difference, is_cut_short, is_same, verb};
use crate::hermes::secrets::Secret;
use crate::trial::{Branches, Exceptions, File, Perturbation, Study, Trial};

pub const NAME: &str = "repeatable";

pub fn branches(_: &Study, exceptions: &Exceptions) -> Branches {
    let both = [true, false].map(|is_fresh| Perturbation::Again { is_fresh });
    Branches::of(
        both.into_iter().filter(|_| !exceptions.cover("~")),
        "`except` covers the whole home",
    )
}

/// A file that is named like a secret is one.
fn secrets(path: &str, file: &File) -> Vec<Secret> {
    let text = String::from_utf8_lossy(file.bytes());
    let name = path.rsplit('/').next().unwrap_or(path);
    let whole = name.split('.').find_map(|part| Secret::of(path, part, text.trim()));
    Some(Secret::all_in(path, &text))
        .filter(|named| !named.is_empty())
        .unwrap_or(Vec::from_iter(whole))
}

/// Whether a second run with the same time and seed has changed more than chance could. A process's
/// id differs even then, and threads may share out the same random values in another way.
fn differs_by_itself(study: &Study, trial: &Trial, path: &str, [old, new]: [&File; 2]) -> bool {
    let [twin, variant] = [&study.twin, &study.variant]
        .map(|one| one.as_ref().and_then(|one| one.after.files.get(path)));
    let other = variant.unwrap_or(old);
    let repeats = study.twin.is_none() || is_same(Some(old), twin);
    let has_other_words = new.text().is_some() && old.words().len() != new.words().len();
    trial.perturbation == Perturbation::Again { is_fresh: false }
        && !trial.has_waited
        && (has_other_words
            || !old.shared_words(other).is_subset(&old.shared_words(new))
            || (repeats
                && (is_same(Some(old), Some(other)) || old.bytes().len() != new.bytes().len())))
}

pub fn judge(study: &Study, trial: &Trial) -> Vec<Finding> {
    let expected = Expected::of(&study.clean, study.variant.as_ref());
    let finding = |path: &String| {
        let (once, twice) = (trial.before.files.get(path), trial.after.files.get(path));
        let count = |state| expected.namesakes(path, state).len();
        let fate = match once.zip(twice) {
            Some((old, new)) if old.mode == new.mode => {
                let kept = secrets(path, new);
                match secrets(path, old).into_iter().find(|secret| !kept.contains(secret)) {
                    _ if is_same(once, twice) => return None,
                    Some(secret) => format!("has its {} replaced", secret.name),
                    None if differs_by_itself(study, trial, path, [old, new])
                        || is_cut_short(old, new)
                        || Size::of(path, old) != Size::of(path, new) =>
                    {
                        "changes".into()
                    }
                    None => return None,
                }
            }
            // It is replaced by one with another time or id in its name.
            None if expected.names.varies(path) && count(&trial.before) == count(&trial.after) => {
                return None;
            }
            _ => verb(once, twice, ["is made", "is removed", "changes"]).into(),
        };
        Some(Finding::new(path, fate).with(difference(once, twice)))
    };
    study.changed_data(trial).into_iter().filter_map(finding).collect()
}
