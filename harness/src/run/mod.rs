//! Expands scenario x case x host x Hermes into runs, and carries them out.

mod fault;
mod play;
mod pool;
mod race;
mod result;
mod shown;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use crate::error::{Error, Result, suggest};
use crate::hermes::Hermes;
use crate::host::Host;
use crate::machine::Machine;
use crate::outcome::{Judgement, Miss, Release, StepRecord, Transcript, Verdict};
use crate::project::{Entry, Project};
use crate::scenario::{Script, Step};
use crate::snapshot::{self, Normaliser, Series};
use crate::text::{both_ends, indent, shell_words, shorten};
use crate::tree::Listing;
use crate::world::{Isolation, World};
use play::Player;
pub use pool::{default_jobs, in_parallel};
pub use result::{Problem, RunResult, SnapshotState};

const MAX_RUNS_PER_SCENARIO: usize = 2000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub strict: bool,
    pub no_snapshots: bool,
    pub no_skip: bool,
    pub raw: bool,
}

/// One case of a scenario on one host.
#[derive(Clone, Debug)]
pub struct Run {
    pub entry: Arc<Entry>,
    pub case: usize,
    pub host: Arc<Host>,
}

/// `hosts` replace each scenario's own, and `cases` pick from its cases and rows.
pub fn expand(entries: &[Arc<Entry>], hosts: &[Arc<Host>], cases: &[String]) -> Result<Vec<Run>> {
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
) -> Result<Vec<Vec<RunResult>>> {
    in_parallel(work, jobs, |(run, _)| run.cost(), |(run, hermes)| run.execute(hermes, options))
}

impl Run {
    pub fn outline(&self) -> &Script {
        &self.entry.scenario.cases[self.case].outline
    }

    pub fn case_name(&self) -> Option<&str> {
        self.entry.scenario.cases[self.case].name.as_deref()
    }

    /// A row of a table is reported as `case/row`, or as `row` where there is no case.
    pub fn reported_case(&self, row: Option<&str>) -> Option<String> {
        let parts: Vec<_> = self.case_name().into_iter().chain(row).collect();
        (!parts.is_empty()).then(|| parts.join("/"))
    }

    fn case_names(&self) -> Vec<String> {
        let rows =
            self.outline().steps.iter().flat_map(Step::rows).map(|row| Some(row.name.as_str()));
        rows.chain([None]).filter_map(|row| self.reported_case(row)).collect()
    }

    pub fn cost(&self) -> f64 {
        self.outline().steps.iter().map(Step::cost).sum()
    }

    pub fn series(&self) -> Series {
        let stem = self
            .case_name()
            .into_iter()
            .chain([self.host.name.as_str()])
            .collect::<Vec<_>>()
            .join(".");
        Series {
            folder: self.entry.project.snapshots.clone(),
            scenario: self.entry.scenario.name.clone(),
            stem,
        }
    }

    pub fn has_snapshots(&self, hermes: &Hermes) -> bool {
        !self.entry.is_lone
            && hermes.path().is_none()
            && self.outline().hosts.contains(&self.host.argument)
    }

    pub fn skip_reason(&self) -> Result<Option<&'static str>> {
        let lacks = self.outline().needs_namespaces
            && World::isolation().map_err(Error::machine)? == Isolation::Light;
        Ok(lacks.then_some("it needs namespaces, and this machine allows only light isolation"))
    }

    /// Runs it in a new world. An `Err` means that this machine cannot.
    pub fn play(&self, hermes: &Hermes) -> Result<Transcript> {
        let rows: Vec<_> = self
            .outline()
            .judged()
            .iter()
            .map(|(row, _)| row.map(|row| row.name.clone()))
            .collect();
        let for_all = |judgement: Judgement| {
            rows.iter().map(|row| (row.clone(), judgement.clone())).collect()
        };
        let unplayed = |verdict, reason| Transcript {
            judgements: for_all(Judgement::ended(verdict, reason, None)),
            ..Transcript::default()
        };
        if let Some(reason) = self.skip_reason()? {
            return Ok(unplayed(Verdict::Skipped, reason.into()));
        }
        let mut machine = Machine::start(hermes, &self.host, Some(self.outline()))?;
        let prepared = machine
            .set_up(&self.entry.scenario, self.case)
            .and_then(|script| Ok((script, Listing::of(&machine.world)?)));
        let (script, listing) = match prepared {
            Ok(prepared) => prepared,
            Err(error) => {
                return Ok(unplayed(Verdict::Error, format!("the set-up failed: {error}")));
            }
        };
        let mut player = Player::new(&machine, listing);
        let common = player.play(&script.steps);
        let mut of_rows = std::mem::take(&mut player.rows).into_iter();
        let judgements = rows.iter().map(|row| {
            let own = of_rows.next().unwrap_or(Ok(Vec::new()));
            let judgement =
                own.and_then(|own| Ok([own, common.clone()?].concat())).map(Judgement::of_misses);
            (row.clone(), judgement.unwrap_or_else(|ended| ended))
        });
        Ok(Transcript {
            judgements: judgements.collect(),
            steps: player.records,
            aliases: machine.aliases(),
        })
    }

    /// One result, or one for each row of a table.
    pub fn execute(&self, hermes: &Hermes, options: Options) -> Result<Vec<RunResult>> {
        let started = Instant::now();
        let transcript = self.play(hermes)?;
        let text: Arc<str> = snapshot::render(&transcript).into();
        let is_comparable =
            transcript.judgements.iter().all(|(_, judgement)| judgement.verdict < Verdict::Error);
        let (snapshot, snapshot_problem) = match self.has_snapshots(hermes)
            && is_comparable
            && !options.strict
            && !options.no_snapshots
        {
            true => self.compare(&hermes.release, &text)?,
            false => (SnapshotState::Off, None),
        };
        let normaliser = Normaliser::new(&transcript.aliases);
        let judged = self.outline().judged();
        let duration = started.elapsed() / judged.len() as u32;
        let results =
            judged.into_iter().zip(&transcript.judgements).map(|((row, known), (_, judgement))| {
                let mut problems = match judgement.verdict {
                    Verdict::Skipped if options.no_skip => vec![Problem::Skipped],
                    Verdict::Broken | Verdict::Absent if options.strict => {
                        vec![Problem::DoesNotHold]
                    }
                    Verdict::Holds if options.strict => Vec::new(),
                    _ => Problem::of_verdict(judgement, known, &hermes.release, &self.host.name),
                };
                let output =
                    printed(&transcript.steps, judgement, options.raw, !problems.is_empty());
                problems.extend(snapshot_problem.clone());
                RunResult {
                    scenario: self.entry.scenario.name.clone(),
                    case: self.reported_case(row.map(|row| row.name.as_str())),
                    host: self.host.name.clone(),
                    hermes: hermes.release.to_string(),
                    install: hermes.path().map(|path| path.display().to_string()),
                    verdict: judgement.verdict,
                    known: known.verdict(&hermes.release, &self.host.name),
                    snapshot,
                    ok: (judgement.verdict != Verdict::Skipped).then_some(problems.is_empty()),
                    title: self.outline().title.clone(),
                    sources: row
                        .map(|row| &row.sources)
                        .filter(|own| !own.is_empty())
                        .unwrap_or(&self.outline().sources)
                        .clone(),
                    file: self.entry.scenario.file.clone(),
                    line: judgement.line.or(judgement.misses.first().map(|miss| miss.line)),
                    reason: judgement.reason.as_deref().map(|reason| normaliser.apply(reason)),
                    misses: judgement
                        .misses
                        .iter()
                        .map(|miss| tidy(miss, &normaliser, !problems.is_empty()))
                        .collect(),
                    rerun: self.rerun(hermes, options),
                    problems,
                    text: Arc::clone(&text),
                    output,
                    duration,
                }
            });
        Ok(results.collect())
    }

    fn compare(&self, release: &Release, text: &str) -> Result<(SnapshotState, Option<Problem>)> {
        let series = self.series();
        let name = |release| series.folder.describe(&series.file(release));
        Ok(match series.expected(release)? {
            Some((_, expected)) if expected == text => (SnapshotState::Same, None),
            Some((first, expected)) => {
                let diff = snapshot::unified_diff(&expected, text, [&name(&first), "this run"]);
                (SnapshotState::Differs, Some(Problem::SnapshotDiffers(diff)))
            }
            None => (SnapshotState::Missing, Some(Problem::SnapshotMissing(name(release)))),
        })
    }

    fn rerun(&self, hermes: &Hermes, options: Options) -> String {
        let Entry { scenario, project, is_lone } = &*self.entry;
        let is_elsewhere = project.root.is_some() && !scenario.file.starts_with("scenarios/");
        let mut words = vec![
            "hermes-sim".into(),
            "run".into(),
            if *is_lone || is_elsewhere { &scenario.file } else { &scenario.name }.clone(),
        ];
        words.extend(self.case_name().into_iter().flat_map(|case| ["--case".into(), case.into()]));
        words.extend(["--host".into(), self.host.argument.clone()]);
        words.extend(hermes.arguments());
        words.extend(options.strict.then(|| "--strict".into()));
        shell_words(words)
    }
}

/// Normalised and cut. The text that was searched is kept only where somebody must read it.
fn tidy(miss: &Miss, normaliser: &Normaliser, keep_text: bool) -> Miss {
    let part = |text: &str| shorten(&normaliser.apply(text), 2000);
    let text = miss.text.as_deref().filter(|_| keep_text);
    let text = text.map(|text| both_ends(&normaliser.apply(text), 1000));
    Miss {
        check: part(&miss.check),
        expected: part(&miss.expected),
        seen: part(&miss.seen),
        text,
        ..miss.clone()
    }
}

/// The raw observations: all of them if `raw`, else that of the step at which the run ended.
fn printed(steps: &[StepRecord], judgement: &Judgement, raw: bool, failed: bool) -> String {
    let wanted = |step: &&StepRecord| raw || (failed && judgement.line == Some(step.line));
    let mut text = String::new();
    for step in steps.iter().filter(wanted) {
        text += &format!("step {}: {}\n", step.number, step.command);
        let is_brief = |name: &str| {
            ["exit", "stdout", "stderr", "value", "tools", "screen", "actors"].contains(&name)
        };
        for (name, value) in step
            .observation
            .iter()
            .filter(|(name, value)| **value != "" && (raw || is_brief(name)) && *name != "prompts")
        {
            let whole = value.as_str().map_or_else(|| format!("{value:#}"), String::from);
            let lines = if raw { whole.lines().map(String::from).collect() } else { brief(&whole) };
            text += &match &lines[..] {
                [line] => format!("  {name}: {line}\n"),
                _ => format!("  {name}:\n{}", indent(&lines.join("\n"), 4)),
            };
        }
    }
    text
}

/// Both ends of a long output: an exception's place comes last, and a crash's comes first.
fn brief(output: &str) -> Vec<String> {
    const FIRST: usize = 15;
    const LAST: usize = 30;
    let filled = output.lines().filter(|line| !line.trim().is_empty());
    let mut lines: Vec<_> = filled.map(|line| shorten(line, 300)).collect();
    let left_out = lines.len().saturating_sub(FIRST + LAST);
    if left_out > 0 {
        lines.splice(FIRST..FIRST + left_out, [format!("({left_out} more)")]);
    }
    lines
}

/// The snapshot files of a project that none of its runs would read.
pub fn orphans(project: &Arc<Project>, runs: &[Run]) -> Result<Vec<String>> {
    let series = runs.iter().map(Run::series);
    let used: BTreeSet<_> = series
        .flat_map(|series| Release::official().map(|release| series.file(&release)))
        .collect();
    let files = project.snapshots.files("")?.into_iter();
    Ok(files
        .filter(|file| file.ends_with(".snap") && !used.contains(file))
        .map(|file| project.snapshots.describe(&file))
        .collect())
}
