//! One named test for each run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::error::{Error, Result};
use crate::install::{Hermes, Reference};
use crate::project::Project;
use crate::release::Release;
use crate::report::failure;
use crate::run::{self, Options, Run, RunResult, SnapshotState};
use crate::trial::pool::{Job, default_jobs};

/// Runs the scenarios of the project at `root`, each case and host as a test of its own.
///
/// Call it from a test target that has `harness = false`:
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     hermes_sim::test_scenarios(env!("CARGO_MANIFEST_DIR"))
/// }
/// ```
///
/// Scenarios are in `root/scenarios`, and insta's snapshots in `root/snapshots`. `HERMES_SIM_HERMES`
/// takes what `--hermes` does, and `HERMES_SIM_NO_SKIP=1` makes a skip a failure.
pub fn test_scenarios(root: impl AsRef<Path>) -> ExitCode {
    main(root.as_ref(), None)
}

/// For our own catalogue: a run is ignored unless its name begins with one of `sample`.
pub fn test_sample(root: impl AsRef<Path>, sample: &'static [&'static str]) -> ExitCode {
    main(root.as_ref(), Some(sample))
}

type Sample = Option<&'static [&'static str]>;

fn is_sampled(test: &str, sample: &[&str]) -> bool {
    sample.iter().any(|start| test.starts_with(&format!("{start}::")))
}

/// A scenario that is renamed, or a new area, would otherwise drop out of the sample unseen.
fn sample_is_whole(tests: &[String], sample: &[&str]) -> Result<(), Failed> {
    let is_used = |start: &&&str| tests.iter().any(|test| is_sampled(test, &[start]));
    let has_area =
        |test: &&String| sample.iter().any(|one| one.split('/').next() == test.split('/').next());
    match (sample.iter().find(|start| !is_used(start)), tests.iter().find(|test| !has_area(test))) {
        (Some(unused), _) => Err(format!("the sample has {unused}, which names no run").into()),
        (_, Some(test)) => Err(format!("the sample has nothing of the area of {test}").into()),
        _ => Ok(()),
    }
}

fn main(root: &Path, sample: Sample) -> ExitCode {
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert_with(default_jobs);
    let trials =
        trials(root, &arguments, sample).unwrap_or_else(|error| vec![failing("scenarios", error)]);
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn failing(name: &str, error: Error) -> Trial {
    Trial::test(name, move || Err(error.into()))
}

fn trials(root: &Path, arguments: &Arguments, sample: Sample) -> Result<Vec<Trial>> {
    let root = root
        .canonicalize()
        .map_err(|error| Error::input(format!("cannot open {}: {error}", root.display())))?;
    let is_scenarios = root.ends_with("scenarios") && !root.join("scenarios").is_dir();
    let project = Project::at(root.parent().filter(|_| is_scenarios).unwrap_or(&root))?;
    let choices = match std::env::var("HERMES_SIM_HERMES") {
        Ok(named) if !named.is_empty() => Reference::parse_many(&[named])?,
        _ => project.hermes.clone(),
    };
    let no_skip = std::env::var_os("HERMES_SIM_NO_SKIP").is_some_and(|value| value == "1");
    let names = project.scenario_names()?;
    if names.is_empty() {
        return Err(Error::input(format!(
            "there is no scenario in {}",
            root.join("scenarios").display()
        )));
    }
    // nextest starts a process for each test, which need not read the other scenarios.
    let only = arguments
        .filter
        .as_deref()
        .filter(|test| arguments.exact && test.contains("::"))
        .and_then(|test| test.split("::").next());
    let (mut trials, mut runs) = (Vec::new(), Vec::new());
    for name in names.iter().filter(|name| only.is_none_or(|only| only == *name)) {
        match project.load(name).and_then(|entry| run::expand(&[entry], &[], &[])) {
            Ok(own) => runs.extend(own),
            Err(error) => trials.push(failing(name, error)),
        }
    }
    let paths = choices.iter().filter(|choice| matches!(choice, Reference::Path(..))).count();
    runs.sort_by(|a, b| b.outline().cost.total_cmp(&a.outline().cost));
    for (run, choice) in runs
        .into_iter()
        .flat_map(|run| choices.iter().map(move |choice| (run.clone(), choice.clone())))
    {
        let hermes = match &choice {
            Reference::Path(..) if paths == 1 => "path".into(),
            _ => choice.to_string(),
        };
        let case = run.case_name();
        let parts = [
            Some(run.entry.scenario.name.as_str()),
            case.as_deref(),
            Some(&run.host.name),
            Some(&hermes),
        ];
        let name = parts.into_iter().flatten().collect::<Vec<_>>().join("::");
        let is_skipped = !no_skip && run.skip_reason(None)?.is_some();
        let is_left_out = sample.is_some_and(|sample| !is_sampled(&name, sample));
        // A user who runs an ignored test has asked for it. We ask for all that the sample lacks.
        let may_skip = !no_skip && (!is_skipped || sample.is_some());
        let test = move || {
            // What a Hermes lacks is known only once it is installed.
            let hermes = choice.open()?;
            match run.skip_reason(Some(&hermes))?.filter(|_| may_skip) {
                Some(reason) => Ok(Completion::ignored_with(reason)),
                None => test(&run, &hermes).map(|()| Completion::Completed),
            }
        };
        trials.push(Trial::ignorable_test(name, test).with_ignored_flag(is_skipped || is_left_out));
    }
    if let Some(sample) = sample {
        let tests: Vec<_> = trials.iter().map(|trial| trial.name().to_owned()).collect();
        trials.push(Trial::test("the_sample_is_whole", move || sample_is_whole(&tests, sample)));
    }
    trials.push(Trial::test("every_snapshot_has_a_scenario", move || no_orphans(&project)));
    Ok(trials)
}

fn test(run: &Run, hermes: &Hermes) -> Result<(), Failed> {
    let _job = Job::take();
    let results = run.execute(hermes, Options { no_skip: true, ..Options::default() });
    let is_wrong =
        |result: &&RunResult| result.problems.iter().any(|problem| !problem.is_of_snapshot());
    let wrong: Vec<_> = results
        .iter()
        .filter(is_wrong)
        .map(|result| format!("{}\n{}", result.variant(), failure::explain(result)))
        .collect();
    if !wrong.is_empty() {
        return Err(wrong.join("\n").into());
    }
    if results[0].snapshot == SnapshotState::Off {
        return Ok(());
    }
    let series = run.series();
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(
        series.folder.on_disk().ok_or("snapshots must be on disk")?.join(&series.scenario),
    );
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let assert = |release: &Release, text: &str| {
        settings.bind(|| insta::assert_snapshot!(series.name(release), text))
    };
    match (results[0].snapshot, series.expected(&hermes.release)?) {
        // It was compared in its own format. This tells insta that the file is in use.
        (SnapshotState::Same, Some(stored)) => assert(&stored.first, &stored.text),
        _ => {
            eprintln!("{}", failure::explain(&results[0]));
            // A change is put to review under this release's own name, so that older ones keep
            // their snapshot. The next release's goes to review too, so that later ones keep it.
            if let Some((next, kept)) = series
                .overshadowed_by(&hermes.release)?
                .filter(|(next, _)| !series.has_pending(next))
            {
                let _ = catch_unwind(AssertUnwindSafe(|| assert(&next, &kept)));
            }
            assert(&hermes.release, &results[0].text);
        }
    }
    Ok(())
}

fn no_orphans(project: &Arc<Project>) -> Result<(), Failed> {
    match &run::orphans(project, &run::expand(&project.load_all()?, &[], &[])?)?[..] {
        [] => Ok(()),
        orphans => Err(format!(
            "these belong to no scenario, case and host; delete them:\n{}",
            orphans.join("\n")
        )
        .into()),
    }
}
