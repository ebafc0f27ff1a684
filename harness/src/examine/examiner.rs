//! Plays the scenarios of one project on one Hermes.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use serde_json::json;

use super::discover::{Component, Sources};
use super::document::Document;
use super::seen::Seen;
use super::selection::IdFilter;
use super::{ExamineSettings, set_up};
use crate::error::{Error, Result};
use crate::install::Hermes;
use crate::project::{FoundScenario, Project};
use crate::run::{self, Run};
use crate::scenario::{Scenario, Surroundings};
use crate::trial::pool::Job;

pub struct Examiner<'e> {
    pub sources: &'e Sources,
    pub components: &'e [Component],
    pub hermes: &'e Hermes,
    pub project: Arc<Project>,
    pub settings: ExamineSettings,
    pub selection: IdFilter,
    /// Is told the title of each scenario that has been played.
    pub listener: &'e (dyn Fn(&str) + Sync),
    control: OnceLock<Result<Seen>>,
}

impl<'e> Examiner<'e> {
    pub fn new(
        sources: &'e Sources,
        components: &'e [Component],
        hermes: &'e Hermes,
        project: &Arc<Project>,
    ) -> Result<Self> {
        let (settings, (selection, control)) = (ExamineSettings::of(project)?, Default::default());
        let examiner = Self {
            sources,
            components,
            hermes,
            project: Arc::clone(project),
            settings,
            selection,
            listener: &|_| {},
            control,
        };
        let step = json!({ "sh": "true", "expect": { "exit": 0 } });
        let tried =
            examiner.load("", &set_up::bare().with(examiner.settings.set_up.clone()).then(step));
        tried.map_err(|error| {
            Error::input(format!("`[examine]` in hermes-sim.toml cannot be used: {error}"))
        })?;
        Ok(examiner)
    }

    /// Through the loader, as any file would go.
    fn load(&self, title: &str, document: &Document) -> Result<Run> {
        let text =
            document.clone().with(json!({ "title": super::document::text(title) })).to_toml(".");
        let root = &self.sources.root;
        let around = Surroundings { scenario_folder: root.clone(), project: root.clone() };
        let file = "a scenario that `examine` wrote".into();
        let scenario =
            Scenario::parse(title.into(), file, text, Some(around), &self.project.host_names)?;
        let entry = FoundScenario { scenario, project: Arc::clone(&self.project), is_lone: true };
        run::expand(&[entry.into()], &[], &[])?.into_iter().exactly_one().map_err(|_| {
            Error::input("it has several `hosts`, and `examine` runs on one; keep one at a time")
        })
    }

    /// Gives each of its steps.
    pub fn play(&self, title: &str, mut document: Document) -> Result<Vec<Seen>> {
        // A build follows links, and would hand a file of this machine to the project's code.
        if let Some(link) =
            self.sources.stray_link.as_ref().filter(|_| document.builds_the_project())
        {
            return Err(Error::input(format!(
                "the link {link} leads out of the project, so no package is built; examine a folder that holds its target too"
            )));
        }
        let opening = self.sources.is_read_only.then(|| json!({ "sh": "chmod -R u+w ~" }));
        let added = usize::from(opening.is_some());
        document.steps.splice(..0, opening);
        // The loader wants an expectation, which the checks of `examine` take the place of.
        let run = self.load(
            title,
            &document.clone().then(json!({ "sh": "true", "expect": { "exit": 0 } })),
        )?;
        let steps = {
            let _job = Job::wait();
            run.observe(self.hermes)?
        };
        (self.listener)(title);
        let seen = |(index, observed)| {
            let mut document = document.clone();
            document.steps.truncate(index + 1);
            Seen { observed, document }
        };
        Ok(steps.into_iter().take(document.steps.len()).enumerate().skip(added).map(seen).collect())
    }

    /// A turn with no component, in a named profile. What it shows is Hermes's own doing.
    pub fn control(&self) -> Result<&Seen> {
        let play = || {
            let turn = set_up::chat("Hello.", &[set_up::harmless_call()]);
            let document = set_up::bare().with(json!({ "homes": ["profile"] })).then(turn);
            let seen = self.play("Hermes alone: a turn", document)?.remove(0);
            match seen.has_succeeded() {
                true => Ok(seen),
                false => Err(Error::machine(format!(
                    "a turn fails on this Hermes even without the project: {}",
                    seen.failure()
                ))),
            }
        };
        self.control.get_or_init(play).as_ref().map_err(Clone::clone)
    }

    /// The names and the ports of loopback that a step reached for, and Hermes alone does not.
    pub fn hosts(&self, seen: &Seen) -> Vec<String> {
        let all = |seen: &Seen| -> BTreeSet<String> {
            let addresses = seen.observation().access.iter().flat_map(|access| &access.connections);
            addresses.filter_map(|address| stub_host(address)).collect()
        };
        let of_hermes = self.control().map(all).unwrap_or_default();
        let is_own = |host: &String| {
            !of_hermes.contains(host) || seen.plugins().reached.iter().any(|one| one.name == *host)
        };
        all(seen).into_iter().filter(is_own).collect()
    }
}

/// As a stub's `host` spells it. `None` for what no stub can stand in for.
fn stub_host(address: &str) -> Option<String> {
    match address.parse::<std::net::SocketAddr>() {
        // That is the address in a made-up argument.
        Ok(socket) if socket.port() == 80 => None,
        Ok(socket) => socket.ip().is_loopback().then(|| format!("localhost:{}", socket.port())),
        Err(_) => {
            let name = address.split(':').next()?.to_lowercase();
            let is_name = rustls::pki_types::DnsName::try_from(&*name).is_ok();
            (is_name && name.contains('.') && !name.ends_with('.')).then_some(name)
        }
    }
}
