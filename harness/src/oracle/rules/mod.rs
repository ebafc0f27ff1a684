//! Expectations that nobody has to write. Each is a pure function of recorded trials.

pub mod compare;
mod damaged_input;
mod full_disk;
mod kill;
mod names;
mod own_profile;
pub mod provider;
mod repeatable;
mod report;
mod secrets;
pub mod serial;
mod settings;
#[cfg(test)]
mod tests;
pub mod undoes;

use std::collections::BTreeMap;

pub use report::{Answer, BranchId, Finding, Report};

use super::Checks;
use super::policy::Policy;
use crate::trial::{self, Branches, Exceptions, Study, Trial};
use names::Names;

pub const UNDOES: &str = "undoes";
/// The subject of a finding that the crash policy makes.
pub const CRASH: &str = "crash";

#[derive(Debug)]
pub struct Rule {
    pub name: &'static str,
    /// What a miss says was expected.
    pub promise: &'static str,
    /// `None` for the rule of races, whose orders are found one from another.
    pub branches: Option<fn(&Study, &Exceptions) -> Branches>,
    judge: fn(&Study, &Trial) -> Vec<Finding>,
}

pub static RULES: [Rule; 9] = [
    Rule {
        name: "own-profile",
        promise: "no other profile is changed, and its secrets and memory are not read",
        branches: Some(own_profile::branches),
        judge: own_profile::judge,
    },
    Rule {
        name: "secrets",
        promise: "no secret reaches the output, a log, a stub or a file that others may read",
        branches: Some(trial::marked_secrets),
        judge: secrets::judge,
    },
    Rule {
        name: "kill",
        promise: "a kill leaves each file as it was, or as a clean run leaves it",
        branches: Some(trial::kill_points),
        judge: kill::judge,
    },
    Rule {
        name: "full-disk",
        promise: "a full disk damages no file, and lost work is not reported as done",
        branches: Some(trial::full_disk_points),
        judge: full_disk::judge,
    },
    Rule {
        name: "damaged-input",
        promise: "a file that cannot be read is left alone, or its old bytes are kept",
        branches: Some(trial::damaged_inputs),
        judge: damaged_input::judge,
    },
    Rule {
        name: repeatable::NAME,
        promise: "a second run changes nothing",
        branches: Some(repeatable::branches),
        judge: repeatable::judge,
    },
    Rule {
        name: settings::NAME,
        promise: "Hermes still reads every setting, and what the step added",
        branches: Some(trial::respellings),
        judge: settings::judge,
    },
    Rule {
        name: provider::NAME,
        promise: "after a provider's failure the turn ends, runs no tool twice, and answers or says that it failed",
        branches: Some(provider::branches),
        judge: provider::judge,
    },
    Rule {
        name: "serial",
        promise: "every order ends as one of the orders without overlap does",
        branches: None,
        judge: serial::judge,
    },
];

impl Rule {
    pub fn is_for_races(&self) -> bool {
        self.branches.is_none()
    }

    /// Whether it needs to know what Hermes's loader makes of the files of its branches.
    pub fn reads_settings(&self) -> bool {
        self.name == settings::NAME
    }

    /// Whether it needs to know what differs between two runs with one seed.
    pub fn reads_twin(&self) -> bool {
        self.name == repeatable::NAME
    }

    /// The name of its misses.
    pub fn check(&self) -> String {
        format!("rules.{}", self.name)
    }

    /// What every rule gets: the crash policy, its exceptions, and blindness where a file cannot
    /// be seen. Each trial comes with the number of its branch.
    pub fn answer(
        &self,
        study: &Study,
        trials: &[(usize, &Trial)],
        checks: &Checks,
        exceptions: &Exceptions,
    ) -> Answer {
        let found = trials.iter().flat_map(|(branch, trial)| {
            let crash = Policy::new(&[checks], trial.interference)
                .crashes(&trial.observation)
                .into_iter()
                .next();
            let crash =
                crash.map(|crash| Finding::new(CRASH, crash.cause).with(report::printed(trial)));
            let changed = trial.before.changed(&trial.after).into_iter();
            let unseen = changed.filter(|path| study.concerns(path)).filter_map(|path| {
                let mut ends = [&trial.before, &trial.after].into_iter();
                Some(Finding::blind(
                    path,
                    ends.find_map(|state| state.files.get(path)?.obstacle())?,
                ))
            });
            let own = (self.judge)(study, trial).into_iter().chain(crash).chain(unseen);
            own.map(|one| Finding { branch: *branch, condition: trial.condition.clone(), ..one })
        });
        let names =
            Names::of(study.variant.iter(), &Vec::from_iter(trials.iter().map(|one| one.1)));
        Answer::of(found.filter(|one| !exceptions.cover(&one.subject)), &self.check(), &names)
    }
}

/// What a step asks for.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub chosen: Vec<&'static Rule>,
    /// The earlier step whose work this one takes back.
    pub undoes: Option<String>,
    /// By the name of a rule, or `undoes`.
    pub exceptions: BTreeMap<String, Exceptions>,
}

impl Rules {
    pub fn exceptions(&self, name: &str) -> Exceptions {
        self.exceptions.get(name).cloned().unwrap_or_default()
    }

    /// The names that its misses could have.
    pub fn checks(&self) -> impl Iterator<Item = String> {
        self.chosen
            .iter()
            .map(|rule| rule.check())
            .chain(self.undoes.as_ref().map(|_| UNDOES.into()))
    }
}
