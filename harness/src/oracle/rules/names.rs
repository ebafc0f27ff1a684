//! Names for files that stay the same from run to run, though a time or an id is part of theirs.

use std::collections::HashSet;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use crate::text::pattern;
use crate::trial::{Perturbation, Trial};

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[[:alnum:]]+"));

/// The paths that do not depend on the time or the seed. Where none is known, all are taken to.
#[derive(Default)]
pub struct Names<'t>(HashSet<&'t str>);

fn paths(trial: &Trial) -> HashSet<&str> {
    let states = [&trial.before, &trial.after];
    let made = states.into_iter().flat_map(|state| state.files.keys().chain(state.folders.keys()));
    made.chain(trial.calls.iter().map(|call| &call.path)).map(String::as_str).collect()
}

impl<'t> Names<'t> {
    /// Those of the runs with another time and seed, and those that all of several branches have.
    pub fn of(variants: impl Iterator<Item = &'t Trial>, branches: &[&'t Trial]) -> Self {
        let mut steady: HashSet<_> = variants.flat_map(paths).collect();
        // A second run begins with the first one's random names.
        let is_again = |trial: &&Trial| matches!(trial.perturbation, Perturbation::Again { .. });
        if !steady.is_empty() && branches.len() > 1 && !branches.iter().any(is_again) {
            steady.extend(
                branches
                    .iter()
                    .map(|trial| paths(trial))
                    .reduce(|a, b| &a & &b)
                    .into_iter()
                    .flatten(),
            );
        }
        Self(steady)
    }

    pub fn varies(&self, path: &str) -> bool {
        !self.0.is_empty() && !self.0.contains(path)
    }

    /// With a `*` for each part of a name that may differ.
    pub fn steady(&self, subject: &str) -> String {
        // Two runs on one day share its date, and both have the ids that earlier steps made.
        static STAMP: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\d{4}-\d\d|\d{6}|\d[\da-f]{7}|[\da-f]{7}\d"));
        static STARS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\*(?:[-_.: ]*\*)+"));
        let (path, key) = subject.split_at(subject.find('#').unwrap_or(subject.len()));
        let (mut end, varies) = (0, self.varies(path));
        let name = |(depth, name): (usize, &str)| {
            end += name.len() + usize::from(depth > 0);
            let is_new = varies && depth > 0 && self.varies(&path[..end]);
            if !is_new && !STAMP.is_match(name) {
                return name.to_owned();
            }
            let others = self.0.iter().filter_map(|other| other.split('/').nth(depth));
            let others: Vec<_> = others.filter(|other| is_new && other.len() > 1).collect();
            let is_known = |word: &str| {
                let has_it =
                    |other: &&str| other.split(|c: char| !c.is_alphanumeric()).contains(&word);
                !word.contains(|c: char| c.is_ascii_digit())
                    && (!is_new || others.iter().any(has_it))
            };
            let masked = WORD.replace_all(name, |word: &Captures| {
                if is_known(&word[0]) { word[0].to_owned() } else { "*".into() }
            });
            STARS.replace_all(&masked, "*").into_owned()
        };
        path.split('/').enumerate().map(name).join("/") + key
    }
}
