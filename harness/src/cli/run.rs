use std::collections::BTreeMap;
use std::path::PathBuf;

use super::print;
use super::selection::{Selection, Versions, open};
use crate::error::{Error, Result};
use crate::folder::{check_report_path, write_report};
use crate::install::Hermes;
use crate::oracle::rules::BranchId;
use crate::outcome::Verdict;
use crate::project::Project;
use crate::report;
use crate::report::progress::Progress;
use crate::run::{self, Options, Problem, Run, RunResult, SnapshotState};
use crate::text::plural;
use crate::world::World;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    versions: Versions,
    /// Only the I-th of N equal shares of the runs
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<(usize, usize)>,
    /// Write the snapshot of each run whose verdict is the known one
    #[arg(long, conflicts_with_all = ["no_snapshots", "strict"])]
    bless: bool,
    /// Judge verdicts only
    #[arg(long)]
    no_snapshots: bool,
    /// Ignore `known` and snapshots: only `holds` is ok
    #[arg(long)]
    strict: bool,
    /// Count a skipped run as a failure
    #[arg(long)]
    no_skip: bool,
    /// Show all that each step observed, not normalised
    #[arg(long)]
    raw: bool,
    /// Of the rules' branches, run only the one that a miss names. Implies --strict
    #[arg(long, value_name = "STEP:RULE:N", conflicts_with = "bless")]
    branch: Option<BranchId>,
    #[arg(long, value_enum, default_value = "human")]
    format: ReportFormat,
    /// Also write the results as one page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    coverage: super::coverage::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ReportFormat {
    Human,
    Json,
    Junit,
}

fn parse_shard(text: &str) -> Result<(usize, usize), String> {
    let parsed = text
        .split_once('/')
        .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    parsed
        .filter(|(index, count)| (1..=*count).contains(index))
        .ok_or("write it like 2/5, with I from 1 to N".into())
}

pub fn main(args: &Args) -> Result<u8> {
    args.html.as_deref().map_or(Ok(()), check_report_path)?;
    let (project, runs) = args.selection.runs()?;
    // The catalogue pins nothing, so it runs on the release of the project that we are in.
    let own = Some(&runs[0].entry.project).filter(|project| project.root.is_some());
    let choices = args.versions.choices(&*own.cloned().map_or_else(Project::here, Ok)?)?;
    if args.bless && runs.iter().any(|run| !run.entry.is_lone && run.entry.project.root.is_none()) {
        return Err(Error::input(
            "the built-in catalogue's snapshots cannot be blessed; run this in a project or a checkout",
        ));
    }
    let (index, count) = args.shard.unwrap_or((1, 1));
    if index > runs.len() * choices.len() {
        return Err(Error::input(format!(
            "shard {index}/{count} is empty: there are only {}",
            plural(runs.len() * choices.len(), "run")
        )));
    }
    World::isolation().map_err(Error::machine)?;
    let versions = args.coverage.measure(open(&choices)?, runs[0].entry.project.users_root())?;
    let all = runs.iter().flat_map(|run| versions.iter().map(move |hermes| (run, hermes)));
    let work: Vec<_> = all.skip(index - 1).step_by(count).collect();

    let options = Options {
        strict: args.strict || args.branch.is_some(),
        branch: args.branch,
        no_snapshots: args.no_snapshots,
        no_skip: args.no_skip,
        raw: args.raw,
    };
    // A changed snapshot is not ok until it has been blessed, which comes last. And beyond the
    // record only what changed is told.
    let is_quiet = args.bless || work.iter().any(|(run, hermes)| run.is_beyond_record(hermes));
    let mut progress = Progress::new();
    let mut results = run::execute_all(&work, args.selection.jobs(), options, move |event| {
        if is_quiet { progress.note(&event) } else { progress.note_run(&event) }
    });
    // What cannot be blessed is told after the results, which it must not take with it.
    let mut blessed = Ok(());
    if args.bless {
        let summary;
        (summary, blessed) = bless(&work, &mut results);
        crate::text::notice(summary);
    }
    let results: Vec<_> = results.into_iter().flatten().collect();
    let orphans =
        if args.selection.is_everything() { run::orphans(&project, &runs)? } else { Vec::new() };
    for orphan in &orphans {
        crate::text::notice(format!(
            "warning: {orphan} belongs to no scenario, case and host; delete it"
        ));
    }
    print(&match args.format {
        ReportFormat::Human => report::human::render(&results, args.raw),
        ReportFormat::Json => report::json(&results, &orphans),
        ReportFormat::Junit => report::junit::render(&results)?,
    })?;
    if let Some(path) = &args.html {
        write_report(
            path,
            report::html::render(
                &results,
                &versions.iter().map(Hermes::label).collect::<Vec<_>>(),
            )?,
        )?;
    }
    args.coverage.report(&versions)?;
    blessed.and(check_machine(&results))?;
    Ok(exit_code(&results, options.strict))
}

/// Fails if this machine could not run one of them.
pub fn check_machine(results: &[RunResult]) -> Result<()> {
    results.iter().find_map(|result| result.trouble.clone()).map_or(Ok(()), Err)
}

/// Gives a line that sums it up, and the first failure to write.
pub fn bless(work: &[(&Run, &Hermes)], results: &mut [Vec<RunResult>]) -> (String, Result<()>) {
    let mut pending = BTreeMap::<_, Vec<_>>::new();
    let (mut blessed, mut refused, mut result) = (0, 0, Ok(()));
    for ((run, hermes), rows) in work.iter().zip(results) {
        let mut problems = rows.iter().flat_map(|row| &row.problems);
        if !problems.clone().all(Problem::is_of_snapshot) {
            refused += 1;
        } else if problems.next().is_some() || rows[0].has_old_snapshot {
            pending
                .entry((&run.entry.scenario.file, run.series().stem))
                .or_default()
                .push((run, hermes, rows));
        }
    }
    for runs in pending.into_values() {
        let texts =
            runs.iter().map(|(_, hermes, rows)| (hermes.release.clone(), rows[0].text.to_string()));
        if let Err(error) = runs[0].0.series().bless(&texts.collect()) {
            result = result.and(Err(error));
            continue;
        }
        blessed += runs.len();
        for row in runs.into_iter().flat_map(|(.., rows)| rows) {
            (row.snapshot, row.ok, row.problems) = (SnapshotState::Same, Some(true), Vec::new());
        }
    }
    let refusal = if refused > 0 {
        format!(", and refused {refused} whose verdict is not the known one")
    } else {
        String::new()
    };
    (format!("blessed {}{refusal}", plural(blessed, "run")), result)
}

fn exit_code(results: &[RunResult], strict: bool) -> u8 {
    let any = |test: &dyn Fn(&RunResult) -> bool| results.iter().any(test);
    match () {
        () if any(&|result| result.problems.contains(&Problem::Skipped)) => 1,
        () if !any(&|result| result.verdict != Verdict::Skipped) => 3,
        () if strict && any(&|result| result.verdict == Verdict::Broken) => 1,
        () if strict && any(&|result| result.verdict != Verdict::Holds) => 125,
        () => u8::from(any(&|result| !result.problems.is_empty())),
    }
}
