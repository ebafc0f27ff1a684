use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::print;
use super::run::ReportFormat;
use super::selection::{Versions, open};
use crate::credentials::without_credentials;
use crate::error::{Error, Result};
use crate::examine::discover::{self, LOOKED_FOR, Sources};
use crate::examine::{self, Examined, Examiner, IdFilter, Level};
use crate::folder::{check_report_path, write_report};
use crate::install::packages;
use crate::project::{PROJECT_FILE, Project};
use crate::report::examination;
use crate::report::progress::Progress;
use crate::text::notice;
use crate::trial::pool::{Job, default_jobs};
use crate::world::World;

pub const EXIT_CODES: &str = "Exit codes: 0 no finding; 1 a finding, or with --no-skip anything unchecked; \
    2 nothing to examine, or bad usage; 3 a component could not be run here.";

#[derive(clap::Args)]
pub struct Args {
    /// A folder, or git+URL@REF#subdirectory=DIR
    #[arg(default_value = ".", value_name = "PATH|git+URL")]
    project: String,
    #[command(flatten)]
    versions: Versions,
    /// Only this component, COMPONENT:CHECK or finding, where * is any text; may be repeated
    #[arg(long, value_name = "ID")]
    only: Vec<String>,
    /// Write each finding as a scenario that fails until it is fixed
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Count anything that is unchecked as a failure
    #[arg(long)]
    no_skip: bool,
    #[arg(long, value_enum, default_value = "human")]
    format: ReportFormat,
    /// Also write the report as one page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// How many worlds at once [default: one more than there are cores]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

pub fn main(args: &Args) -> Result<u8> {
    args.html.as_deref().map_or(Ok(()), check_report_path)?;
    let (is_remote, named) = (args.project.starts_with("git+"), without_credentials(&args.project));
    if !is_remote && args.project.contains("://") {
        return Err(Error::input(format!("write a repository as git+{named}")));
    }
    let folder =
        if is_remote { packages::repository(&args.project)? } else { args.project.clone().into() };
    let sources = Sources::open(&folder)?;
    let components = discover::components(&sources);
    if components.is_empty() {
        return Err(Error::input(format!(
            "there is nothing to examine in `{named}`. It was searched for:\n{LOOKED_FOR}"
        )));
    }
    let selection =
        IdFilter::new(&args.only, &components.iter().map(|one| &*one.name).collect_vec())?;
    // A stranger's project file may set up its worlds, but not choose what is installed or fetched as Hermes.
    let here = Project::here()?;
    let has_own = !is_remote && Path::new(&args.project).join(PROJECT_FILE).is_file();
    let project = if has_own { Project::at(&sources.root)? } else { here.clone() };
    let choices = args.versions.choices(&here)?;
    World::isolation().map_err(Error::machine)?;
    let versions = open(&choices)?;
    Job::allow(args.jobs.map_or_else(default_jobs, usize::from));
    let chosen = components.iter().filter(|one| selection.has(&[&one.name]));
    notice(format!(
        "examining {}",
        chosen
            .map(|one| format!("the {} {}", one.kind_name().replace('-', " "), one.name))
            .join(", ")
    ));
    let mut all = Vec::new();
    for hermes in &versions {
        let progress = Progress::open_ended();
        let listener = |title: &str| progress.tell(title);
        let mut examiner = Examiner::new(&sources, &components, hermes, &project)?;
        (examiner.selection, examiner.listener) = (selection.clone(), &listener);
        let command = ["hermes-sim".into(), "examine".into(), named.clone()]
            .into_iter()
            .chain(hermes.arguments());
        all.extend(examine::examine(&examiner, &command.collect_vec())?);
    }
    print(&match args.format {
        ReportFormat::Human => examination::text(&all),
        ReportFormat::Json => examination::json(&all),
        ReportFormat::Junit => examination::junit(&all)?,
    })?;
    if let Some(path) = &args.html {
        write_report(path, examination::html(&all, &named)?)?;
    }
    let findings = all
        .iter()
        .flat_map(|one| &one.remarks)
        .filter(|one| one.is_finding())
        .unique_by(|one| &one.id);
    let findings = findings
        .filter_map(|one| Some((one, versions.iter().find(|hermes| hermes.label() == one.hermes)?)))
        .collect_vec();
    if let Some(folder) = args.save.as_ref().filter(|_| !findings.is_empty()) {
        examine::save(&findings, &sources, folder)?;
    }
    Ok(exit_code(&all, args.no_skip))
}

fn exit_code(all: &[Examined], no_skip: bool) -> u8 {
    let has = |one: &Examined, level| {
        one.remarks.iter().any(|remark| remark.level == level && !remark.known)
    };
    let is_unrun = |one: &Examined| !one.ran && has(one, Level::Unchecked);
    match () {
        () if all
            .iter()
            .any(|one| has(one, Level::Finding) || (no_skip && has(one, Level::Unchecked))) =>
        {
            1
        }
        () if all.iter().all(is_unrun)
            || all.iter().any(|one| is_unrun(one) && !one.is_secondary) =>
        {
            3
        }
        () => 0,
    }
}
