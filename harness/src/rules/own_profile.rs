//! `own-profile`: the step keeps to its own Hermes home.

use std::collections::BTreeSet;

use super::lab::Trial;
use super::state::{difference, is_within};
use super::{Experiment, Finding, Plan, Study, homes};
use crate::outcome::Halt;

/// What a profile keeps to itself, by the path from its home.
const PRIVATE: [&str; 3] = [".env", "auth.json", "memories"];

struct Boundary {
    homes: BTreeSet<String>,
}

pub(super) fn plan(study: &Study) -> Result<Plan, Halt> {
    let homes = homes::all(&study.lab.before, &study.home);
    Ok(Plan::of((homes.len() > 1).then_some(Boundary { homes }), "there is no other profile"))
}

impl Boundary {
    /// The innermost home that holds it, if that is another's.
    fn owner(&self, path: &str, own: &str) -> Option<&String> {
        let holders = self.homes.iter().filter(|home| is_within(path, home));
        holders.max_by_key(|home| home.len()).filter(|home| *home != own)
    }
}

impl Experiment for Boundary {
    fn run(&self, study: &Study) -> Result<Trial, Halt> {
        Ok(study.clean.clone())
    }

    fn judge(&self, study: &Study, trial: &Trial) -> Result<Vec<Finding>, Halt> {
        let (before, after, own) = (&study.lab.before, &trial.state, study.home.as_str());
        let mut findings = Vec::new();
        for path in before.changed(after).into_iter().filter(|path| self.owner(path, own).is_some())
        {
            let (old, new) = (before.files.get(path), after.files.get(path));
            let verb = if old.is_none() {
                "made"
            } else if new.is_none() {
                "removed"
            } else {
                "changed"
            };
            findings.push(
                Finding::new(path, format!("was {verb} by a step for {own}"))
                    .with(difference(old, new)),
            );
        }
        let read: BTreeSet<_> = trial
            .calls
            .iter()
            .filter(|call| call.reads && before.files.contains_key(&call.path))
            .map(|call| &call.path)
            .collect();
        for path in read {
            let is_private = |home: &String| {
                PRIVATE.iter().any(|name| is_within(path, &format!("{home}/{name}")))
            };
            if self.owner(path, own).is_some_and(is_private)
                && findings.iter().all(|finding| finding.subject != *path)
            {
                findings.push(Finding::new(path, format!("was read by a step for {own}")));
            }
        }
        // A folder counts only if it is all that happened, since the way to a new file is no news.
        let folders = before.folders.keys().chain(after.folders.keys()).collect::<BTreeSet<_>>();
        let is_changed = |path: &&String| {
            before.folders.get(*path) != after.folders.get(*path) && !is_within(own, path)
        };
        for path in folders
            .into_iter()
            .rev()
            .filter(is_changed)
            .filter(|path| self.owner(path, own).is_some())
        {
            if findings.iter().all(|finding| !is_within(&finding.subject, path)) {
                findings.push(Finding::new(
                    path,
                    format!("is a folder that a step for {own} made, removed or changed"),
                ));
            }
        }
        Ok(findings)
    }
}
