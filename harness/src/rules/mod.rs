//! Expectations that nobody has to write. A rule runs a step again from one checkpoint, under
//! conditions of its own, and holds what comes of it against the step's clean run.

mod crew;
mod damaged_input;
mod full_disk;
mod homes;
mod kill;
mod lab;
mod noise;
mod own_profile;
mod patterns;
mod repeatable;
mod report;
mod respell;
mod secrets;
pub mod serial;
mod settings;
mod state;
mod study;
pub mod undoes;

use std::collections::BTreeMap;

pub use crew::Crew;
pub use lab::Lab;
pub use report::{BranchId, Finding, Report};
pub use study::Study;

use crate::outcome::Halt;
use lab::Trial;

pub const UNDOES: &str = "undoes";

#[derive(Debug)]
pub struct Rule {
    pub name: &'static str,
    /// What a miss says was expected.
    pub promise: &'static str,
    subject: Subject,
}

#[derive(Debug)]
enum Subject {
    /// Judged on one run.
    Run(Planner),
    /// Judged against the clean run, with the noise taken out.
    Comparison(Planner),
    Race,
}

type Planner = fn(&Study) -> Result<Plan, Halt>;

pub static RULES: [Rule; 8] = [
    Rule {
        name: "own-profile",
        promise: "no other profile is changed, and its secrets and memory are not read",
        subject: Subject::Run(own_profile::plan),
    },
    Rule {
        name: "secrets",
        promise: "no secret reaches the output, a log, a stub or a file that others may read",
        subject: Subject::Run(secrets::plan),
    },
    Rule {
        name: "kill",
        promise: "a kill leaves each file as it was, or as a clean run leaves it",
        subject: Subject::Comparison(kill::plan),
    },
    Rule {
        name: "full-disk",
        promise: "a full disk damages no file, and lost work is not reported as done",
        subject: Subject::Comparison(full_disk::plan),
    },
    Rule {
        name: "damaged-input",
        promise: "a file that cannot be read is left alone, or its old bytes are kept",
        subject: Subject::Comparison(damaged_input::plan),
    },
    Rule {
        name: "repeatable",
        promise: "a second run changes nothing",
        subject: Subject::Comparison(repeatable::plan),
    },
    Rule {
        name: "settings",
        promise: "Hermes still reads every setting, and what the step added",
        subject: Subject::Comparison(settings::plan),
    },
    Rule {
        name: "serial",
        promise: "every order ends as one of the orders without overlap does",
        subject: Subject::Race,
    },
];

impl Rule {
    pub fn is_for_races(&self) -> bool {
        matches!(self.subject, Subject::Race)
    }

    /// The name of its miss.
    pub fn check(&self) -> String {
        format!("rules.{}", self.name)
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

    /// Whether a rule would run the step again.
    pub fn has_branches(&self) -> bool {
        self.chosen.iter().any(|rule| matches!(rule.subject, Subject::Comparison(_)))
    }

    /// The names that its misses could have.
    pub fn checks(&self) -> impl Iterator<Item = String> {
        self.chosen
            .iter()
            .map(|rule| rule.check())
            .chain(self.undoes.as_ref().map(|_| UNDOES.into()))
    }
}

/// Paths, or names such as `stubs.telegram`. Each covers all below it, and `*` is any text.
#[derive(Clone, Debug, Default)]
pub struct Exceptions(pub Vec<String>);

impl Exceptions {
    fn cover(&self, subject: &str) -> bool {
        self.0.iter().any(|pattern| {
            let tails: &[_] =
                if pattern.starts_with('~') { &["", "/*", "#*"] } else { &["", ".*"] };
            let tails = tails.iter().chain(pattern.contains('#').then_some(&".*"));
            tails.into_iter().any(|tail| {
                wildmatch::WildMatchPattern::<'*', '\0'>::new(&format!("{pattern}{tail}"))
                    .matches(subject)
            })
        })
    }
}

/// One branch: a way to run the step, and what must then be true.
trait Experiment {
    fn run(&self, study: &Study) -> Result<Trial, Halt>;
    fn judge(&self, study: &Study, trial: &Trial) -> Result<Vec<Finding>, Halt>;
}

#[derive(Default)]
struct Plan {
    experiments: Vec<Box<dyn Experiment>>,
    /// The branches that were judged while planning, and needed no run of their own.
    settled: usize,
    /// Why there is nothing to try, if there is nothing.
    idle: &'static str,
}

impl Plan {
    fn of<E: Experiment + 'static>(
        experiments: impl IntoIterator<Item = E>,
        idle: &'static str,
    ) -> Self {
        let experiments = experiments.into_iter().map(|one| Box::new(one) as _).collect();
        Self { experiments, settled: 0, idle }
    }
}
