//! Expands scenario x case x host x Hermes into runs, and carries them out.

mod background;
mod branches;
mod evidence;
mod execute;
mod live;
pub mod lookup;
mod observe;
#[cfg(test)]
mod repeats;
mod result;
mod rules;
mod runner;
mod serial;
mod undoes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::error::{Error, Result, suggest};
use crate::host::Host;
use crate::install::Hermes;
use crate::machine::HomeKind;
use crate::oracle::rules::BranchId;
use crate::project::{FoundScenario, Project};
use crate::release::Release;
use crate::scenario::{Outline, Template};
use crate::snapshot::Series;
use crate::text::shell_words;
use crate::trial::pool::{Job, PoolEvent, in_parallel};
use crate::world::{Isolation, World};
pub use evidence::describe as describe_miss;
pub use live::Live;
pub use observe::Observed;
pub use result::{Problem, RunResult, SearchReport, SnapshotState};
use runner::Runner;

const MAX_RUNS_PER_SCENARIO: usize = 2000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub strict: bool,
    pub no_snapshots: bool,
    pub no_skip: bool,
    pub raw: bool,
    /// Of all the rules' branches, only this one is run.
    pub branch: Option<BranchId>,
}

/// One case of a scenario on one host.
#[derive(Clone, Debug)]
pub struct Run {
    pub entry: Arc<FoundScenario>,
    pub case: usize,
    pub host: Arc<Host>,
}

/// `hosts` replace each scenario's own, and `cases` pick from its cases and rows.
pub fn expand(
    entries: &[Arc<FoundScenario>],
    hosts: &[Arc<Host>],
    cases: &[String],
) -> Result<Vec<Run>> {
    let mut loaded = BTreeMap::new();
    let mut runs = Vec::new();
    for entry in entries {
        let before = runs.len();
        for (case, written) in entry.scenario.cases.iter().enumerate() {
            let mut on = hosts.to_vec();
            for name in written.outline.hosts.iter().filter(|_| hosts.is_empty()) {
                let key = (&entry.project.root, name);
                let host = loaded
                    .entry(key)
                    .or_insert_with(|| entry.project.hosts.load(name).map(Arc::new));
                on.push(host.clone()?);
            }
            runs.extend(on.into_iter().map(|host| Run { entry: Arc::clone(entry), case, host }));
        }
        if runs.len() - before > MAX_RUNS_PER_SCENARIO {
            let file = &entry.scenario.file;
            return Err(Error::input(format!(
                "{file}: its cases and hosts make more than {MAX_RUNS_PER_SCENARIO} runs; split it"
            )));
        }
    }
    let names: BTreeSet<_> = runs.iter().flat_map(Run::case_names).collect();
    if let Some(unknown) = cases.iter().find(|case| !names.contains(*case)) {
        return Err(Error::input(format!(
            "unknown case `{unknown}`; {}",
            suggest(unknown, &names)
        )));
    }
    runs.retain(|run| cases.is_empty() || run.case_names().iter().any(|name| cases.contains(name)));
    Ok(runs)
}

/// The results of each run on each Hermes, in the order given.
pub fn execute_all(
    work: &[(&Run, &Hermes)],
    jobs: usize,
    options: Options,
    listener: impl FnMut(PoolEvent<Vec<RunResult>>),
) -> Vec<Vec<RunResult>> {
    Job::allow(jobs);
    in_parallel(
        work,
        jobs,
        |(run, _)| run.outline().cost,
        |(run, hermes)| run.execute(hermes, options),
        listener,
    )
}

impl Run {
    pub fn template(&self) -> &Template {
        &self.entry.scenario.cases[self.case]
    }

    pub fn outline(&self) -> &Outline {
        &self.template().outline
    }

    /// The case, and then the kind of home.
    fn name_parts(&self) -> impl Iterator<Item = &str> {
        let template = self.template();
        template.name.as_deref().into_iter().chain(template.home_kind.map(HomeKind::name))
    }

    pub fn case_name(&self) -> Option<String> {
        self.reported_case(None)
    }

    /// The case, the kind of home and the row, as far as there are any: `case/home/row`.
    pub fn reported_case(&self, row: Option<&str>) -> Option<String> {
        let parts: Vec<_> = self.name_parts().chain(row).collect();
        (!parts.is_empty()).then(|| parts.join("/"))
    }

    /// What `--case` selects it by.
    fn case_names(&self) -> Vec<String> {
        let rows = self.outline().subjects.iter().map(|subject| subject.row.as_deref());
        let whole = rows.chain([None]).filter_map(|row| self.reported_case(row));
        whole.chain(self.name_parts().map(String::from)).collect()
    }

    pub fn series(&self) -> Series {
        let stem = self.name_parts().chain([self.host.name.as_str()]).collect::<Vec<_>>().join(".");
        Series {
            folder: self.entry.project.snapshots.clone(),
            scenario: self.entry.scenario.name.clone(),
            stem,
        }
    }

    /// The catalogue's record ends at the release that it was last measured on. A user's never does.
    pub fn is_beyond_record(&self, hermes: &Hermes) -> bool {
        !self.entry.is_lone
            && self.entry.project.users_root().is_none()
            && hermes.is_past(&Release::last_measured())
    }

    pub fn has_snapshots(&self, hermes: &Hermes) -> bool {
        self.outline().has_snapshots
            && !self.entry.is_lone
            && hermes.is_pinned()
            && !self.is_beyond_record(hermes)
            && self.outline().hosts.contains(&self.host.argument)
    }

    /// Without a Hermes, it tells only what this machine lacks.
    pub fn skip_reason(&self, hermes: Option<&Hermes>) -> Result<Option<String>> {
        if self.outline().needs_namespaces
            && World::isolation().map_err(Error::machine)? == Isolation::Light
        {
            return Ok(Some(
                "it needs namespaces, and this machine allows only light isolation".into(),
            ));
        }
        Ok(hermes.and_then(|hermes| {
            self.outline().extras.iter().find_map(|extra| hermes.lacks_extra(extra))
        }))
    }

    fn rerun(&self, hermes: &Hermes, options: Options) -> String {
        let FoundScenario { scenario, project, is_lone } = &*self.entry;
        let is_elsewhere = project.root.is_some() && !scenario.file.starts_with("scenarios/");
        let target = match () {
            // Else it would be taken for a flag.
            () if scenario.name.starts_with('-') && !scenario.file.starts_with('/') => {
                format!("./{}", scenario.file)
            }
            () if *is_lone || is_elsewhere => scenario.file.clone(),
            () => scenario.name.clone(),
        };
        let mut words = vec!["hermes-sim".into(), "run".into(), target];
        words.extend(self.case_name().into_iter().flat_map(|case| ["--case".into(), case]));
        words.extend(["--host".into(), self.host.argument.clone()]);
        words.extend(hermes.arguments());
        words.extend(options.strict.then(|| "--strict".into()));
        shell_words(words)
    }
}

/// The snapshot files of a project that none of its runs would read.
pub fn orphans(project: &Arc<Project>, runs: &[Run]) -> Result<Vec<String>> {
    let series = runs.iter().filter(|run| run.outline().has_snapshots).map(Run::series);
    let used: BTreeSet<_> =
        series.map(|series| format!("{}/{}", series.scenario, series.stem)).collect();
    let is_orphan = |file: &String| {
        let Some(name) = file.strip_suffix(".snap") else { return false };
        let is_release =
            |text: &str| text.parse::<Release>().is_ok_and(|release| release.to_string() == text);
        !name
            .rsplit_once('@')
            .is_some_and(|(stem, release)| used.contains(stem) && is_release(release))
    };
    let files = project.snapshots.files("")?.into_iter();
    Ok(files.filter(is_orphan).map(|file| project.snapshots.describe(&file)).collect())
}
