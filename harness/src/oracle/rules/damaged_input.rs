//! `damaged-input`: a file that cannot be understood is not taken for an empty one and overwritten.

use std::collections::BTreeSet;

use super::Finding;
use super::compare::difference;
use crate::tree::archive;
use crate::trial::{File, Study, Trial};

pub fn judge(study: &Study, trial: &Trial) -> Vec<Finding> {
    let finding = |(path, damaged): &(String, File)| {
        let (old, clean) =
            (study.clean.before.files.get(path)?, study.clean.after.files.get(path)?);
        let has_old =
            |bytes: &[u8]| bytes.windows(damaged.bytes().len()).any(|part| part == damaged.bytes());
        let is_copy = |file: &File| {
            has_old(file.bytes())
                || has_old(&archive::gunzip(file.bytes()))
                || archive::members(file.bytes())
                    .is_ok_and(|members| members.iter().any(|(_, bytes)| has_old(bytes)))
        };
        let changed = trial.before.changed(&trial.after).into_iter();
        let is_kept = changed.filter_map(|path| trial.after.files.get(path)).any(is_copy);
        let left = trial.after.files.get(path);
        let words: BTreeSet<_> = left.iter().flat_map(|left| left.words()).collect();
        // A count that starts afresh keeps its name, and has neither its old value nor the next.
        let variant = study.variant.as_ref().and_then(|variant| variant.after.files.get(path));
        let has_all = |a: &File, b: &File| a.shared_words(b).is_subset(&words);
        let is_whole =
            has_all(old, clean) && (has_all(old, old) || has_all(clean, variant.unwrap_or(clean)));
        let is_lost = !is_kept && !is_whole;
        is_lost.then(|| {
            Finding::new(path, "is overwritten, and no copy is kept")
                .with(difference(Some(old), left))
        })
    };
    trial.rewrite().iter().flat_map(|rewrite| &rewrite.files).filter_map(finding).collect()
}
