//! `own-profile`: the step keeps to its own Hermes home.

use std::collections::BTreeSet;

use super::Finding;
use super::compare::{difference, verb};
use crate::hermes::layout::PRIVATE;
use crate::trial::{Branches, Content, Exceptions, Perturbation, State, Study, Trial, is_within};

fn others(study: &Study) -> impl Iterator<Item = &String> {
    let is_own =
        |home: &String| study.own_homes.iter().any(|own| study.clean.before.resolve(own) == *home);
    study.homes.iter().filter(move |home| !is_own(home))
}

pub fn branches(study: &Study, exceptions: &Exceptions) -> Branches {
    let has_other = !exceptions.cover("~") && others(study).next().is_some();
    Branches::of(
        has_other.then_some(Perturbation::None),
        "there is no other profile, or `except` covers all",
    )
}

/// The names that a file has through the links that lead to it, and its own.
fn names(state: &State, path: &str) -> Vec<String> {
    let links = state.files.iter().filter(|(_, file)| matches!(file.content, Content::Link(_)));
    let through = links.filter_map(|(link, _)| {
        let target = state.resolve(link);
        is_within(path, &target).then(|| format!("{link}{}", &path[target.len()..]))
    });
    [path.to_owned()].into_iter().chain(through).collect()
}

pub fn judge(study: &Study, trial: &Trial) -> Vec<Finding> {
    let (before, after, own) = (&*trial.before, &*trial.after, study.own_homes[0].as_str());
    let others: Vec<_> = others(study).collect();
    let holder = |path: &str| {
        study.homes.iter().filter(|home| is_within(path, home)).max_by_key(|home| home.len())
    };
    // A file that a link in the step's own home leads to is shared on purpose.
    let as_anothers = |path: &str| {
        let names = names(before, path);
        let is_shared =
            names[1..].iter().any(|name| holder(name).is_some_and(|home| !others.contains(&home)));
        let is_own = holder(path).is_some_and(|home| !others.contains(&home));
        let mut held = names.into_iter().filter_map(|name| Some((holder(&name)?, name)));
        held.find(|(home, _)| {
            others.contains(home) && !is_shared && !is_own && !study.of_hermes.contains(path)
        })
    };
    let mut findings = Vec::new();
    for path in before.changed(after) {
        let (old, new) = (before.files.get(path), after.files.get(path));
        let fate =
            format!("was {} by a step for {own}", verb(old, new, ["made", "removed", "changed"]));
        findings.extend(
            as_anothers(path).map(|(_, name)| Finding::new(name, fate).with(difference(old, new))),
        );
    }
    let read = trial.calls.iter().filter(|call| call.reads).flat_map(|call| call.names());
    let read: BTreeSet<_> = read.filter(|path| before.files.contains_key(*path)).collect();
    for (home, name) in read.into_iter().filter_map(|path| as_anothers(path)) {
        if PRIVATE.iter().any(|private| is_within(&name, &format!("{home}/{private}"))) {
            findings.push(Finding::new(name, format!("was read by a step for {own}")));
        }
    }
    // A folder counts only if it is all that happened, since the way to a new file is no news.
    let folders: BTreeSet<_> = before.folders.keys().chain(after.folders.keys()).collect();
    for path in folders
        .into_iter()
        .rev()
        .filter(|path| before.folders.get(*path) != after.folders.get(*path))
    {
        let mut inside = findings
            .iter()
            .map(|finding| &finding.subject)
            .chain(&study.own_homes)
            .chain(&study.of_hermes);
        if !inside.any(|other| is_within(other, path)) && as_anothers(path).is_some() {
            findings.push(Finding::new(
                path,
                format!("is a folder that a step for {own} made, removed or changed"),
            ));
        }
    }
    findings
}
