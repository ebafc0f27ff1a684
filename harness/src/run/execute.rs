//! Carries out one run, and holds what came of it against `known` and its snapshot.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use regex::Regex;

use super::{Options, Problem, Run, RunResult, Runner, SearchReport, SnapshotState, evidence};
use crate::error::{Error, Result};
use crate::install::Hermes;
use crate::machine::{Machine, Site};
use crate::outcome::{Miss, Outcome, Verdict};
use crate::scenario::{Case, Facts, Subject};
use crate::snapshot::{self, Format, Normaliser, Renderer};
use crate::text::diff;
use crate::transcript::Transcript;
use crate::tree::Listing;

/// What the rows of a table have in common.
struct CommonToRows {
    transcript: Transcript,
    /// In the newest format.
    text: Arc<str>,
    snapshot: SnapshotState,
    snapshot_problem: Option<Problem>,
    has_old_snapshot: bool,
    trouble: Option<Error>,
}

impl Run {
    /// Binds the case to a new machine, and sets that up.
    pub fn prepare(&self, hermes: &Hermes) -> Result<(Machine, Case)> {
        let (site, facts) = self.open_site(hermes)?;
        let case = self.template().bind(&facts)?;
        Ok((site.build(hermes, &self.host, &case.spec)?, case))
    }

    pub fn open_site(&self, hermes: &Hermes) -> Result<(Site, Facts)> {
        let template = self.template();
        let site = Site::open(template.home_kind.unwrap_or_default(), &template.outline.stubs)?;
        let facts = Facts {
            home: site.layout().home.display().to_string(),
            bin: site.layout().bin().display().to_string(),
            truth: self.host.truth,
            release: Some(hermes.release.clone()),
            yaml: hermes.yaml_dialect(),
            // It takes a search of Hermes's sources.
            config_version: template
                .text()
                .contains("hermes.config_version")
                .then(|| hermes.config_version())
                .flatten(),
            model_url: site.model_url(),
            stub_urls: site.stub_urls(),
        };
        Ok((site, facts))
    }

    fn play(&self, hermes: &Hermes, options: Options) -> Result<(Transcript, Vec<Regex>)> {
        if let Some(reason) = self.skip_reason(Some(hermes))? {
            return Ok((self.unplayed(Verdict::Skipped, reason), Vec::new()));
        }
        let (machine, case) = self.prepare(hermes)?;
        let listing = Listing::of(&machine.world)
            .map_err(|error| Error::input(format!("the set-up failed: {error}")))?;
        let mut runner = Runner::new(&machine, listing);
        runner.only_branch = options.branch;
        runner.name = [Some(self.entry.scenario.name.clone()), self.case_name()]
            .into_iter()
            .flatten()
            .join(" ");
        let ending = runner.play(&case.steps).err();
        machine.save_coverage(&self.rerun(hermes, Options::default()))?;
        if let Some(branch) = options.branch.filter(|_| runner.rules.is_empty() && ending.is_none())
        {
            return Err(Error::input(format!(
                "step {} has no rule `{}`",
                branch.step, branch.rule
            )));
        }
        let common = Outcome { misses: runner.misses, ending };
        let mut of_rows = runner.rows.into_iter();
        let outcome = |subject: &Subject| {
            (subject.row.clone(), of_rows.next().unwrap_or_default().within(&common))
        };
        let transcript = Transcript {
            outcomes: self.outline().subjects.iter().map(outcome).collect(),
            steps: runner.records,
            rules: runner.rules,
            hermes_homes: runner.hermes_homes.into_iter().collect(),
            aliases: machine.aliases(),
            clock_times: case.clock_times(),
        };
        Ok((transcript, case.masks))
    }

    fn unplayed(&self, verdict: Verdict, reason: String) -> Transcript {
        let outcome =
            |subject: &Subject| (subject.row.clone(), Outcome::unplayed(verdict, reason.clone()));
        Transcript {
            outcomes: self.outline().subjects.iter().map(outcome).collect(),
            ..Transcript::default()
        }
    }

    /// One result, or one for each row of a table. Whatever goes wrong is this run's alone.
    pub fn execute(&self, hermes: &Hermes, options: Options) -> Vec<RunResult> {
        let started = Instant::now();
        let played = catch_unwind(AssertUnwindSafe(|| self.play(hermes, options)));
        let played = played
            .unwrap_or_else(|_| Err(Error::input("hermes-sim panicked, which is a bug in it")));
        let trouble = played.as_ref().err().filter(|error| error.is_of_machine()).cloned();
        let (transcript, masks) = played
            .unwrap_or_else(|error| (self.unplayed(Verdict::Error, error.to_string()), Vec::new()));
        let renderer =
            Renderer { transcript: &transcript, scenario: self.template().text(), masks: &masks };
        let text: Arc<str> = renderer.render(Format::NEWEST).into();
        let is_compared = self.has_snapshots(hermes)
            && !options.strict
            && !options.no_snapshots
            && transcript.outcomes.iter().all(|(_, outcome)| outcome.verdict() < Verdict::Error);
        let (snapshot, snapshot_problem, has_old_snapshot) = match is_compared {
            true => self.compare(hermes, &renderer),
            false => (SnapshotState::Off, None, false),
        };
        let shared = CommonToRows {
            transcript,
            text,
            snapshot,
            snapshot_problem,
            has_old_snapshot,
            trouble,
        };
        let subjects = &self.outline().subjects;
        let duration = started.elapsed() / subjects.len() as u32;
        let results = subjects.iter().zip(&shared.transcript.outcomes);
        results
            .map(|(subject, (_, outcome))| RunResult {
                duration,
                ..self.result(hermes, options, subject, outcome, &shared)
            })
            .collect()
    }

    /// A snapshot is compared in its own format. Also says whether that is an old one.
    fn compare(
        &self,
        hermes: &Hermes,
        renderer: &Renderer,
    ) -> (SnapshotState, Option<Problem>, bool) {
        let series = self.series();
        let name = |release| series.folder.describe(&series.file(release));
        let stored = match series.expected(&hermes.release) {
            Ok(Some(stored)) => stored,
            Ok(None) => {
                return (
                    SnapshotState::Missing,
                    Some(Problem::SnapshotMissing(name(&hermes.release))),
                    false,
                );
            }
            Err(error) => {
                return (
                    SnapshotState::Differs,
                    Some(Problem::SnapshotUnreadable(error.to_string())),
                    false,
                );
            }
        };
        let (text, is_old) = (renderer.render(stored.format), stored.format != Format::NEWEST);
        if text == stored.text || snapshot::is_same_but_for_ids(&stored.text, &text) {
            return (SnapshotState::Same, None, is_old || text != stored.text);
        }
        let difference = diff(&stored.text, &text, [&name(&stored.first), "this run"]);
        (SnapshotState::Differs, Some(Problem::SnapshotDiffers(difference)), is_old)
    }

    fn result(
        &self,
        hermes: &Hermes,
        options: Options,
        subject: &Subject,
        outcome: &Outcome,
        shared: &CommonToRows,
    ) -> RunResult {
        let (verdict, steps) = (outcome.verdict(), &shared.transcript.steps);
        let mut problems = match verdict {
            Verdict::Skipped if options.no_skip => vec![Problem::Skipped],
            Verdict::Broken | Verdict::Absent if options.strict => vec![Problem::DoesNotHold],
            Verdict::Holds if options.strict => Vec::new(),
            _ => Problem::of_verdict(outcome, &subject.known, &hermes.release, &self.host.name),
        };
        let is_good_news =
            |problem: &mut Problem| problem.is_good_news(verdict) && self.is_beyond_record(hermes);
        let fixed = problems.extract_if(.., is_good_news).count() > 0;
        let output = match () {
            () if options.raw => evidence::raw(steps),
            () if problems.is_empty() => String::new(),
            () => evidence::of_failure(steps, outcome),
        };
        problems.extend(shared.snapshot_problem.clone());
        let places = Normaliser::of_places(&shared.transcript.aliases);
        let search = steps.iter().find_map(|step| {
            let mut sections = snapshot::describe_search(step, &places)?.into_iter();
            let (branches, complete) = step.exploration.as_ref()?.extent()?;
            Some(SearchReport {
                branches,
                complete,
                summary: sections.next()?,
                detail: sections.next(),
            })
        });
        let mut causes = subject.known.causes(&hermes.release, &self.host.name);
        causes.sort_by_key(|cause| (cause.kind.is_none(), cause.kind));
        RunResult {
            cause: causes.first().cloned().unwrap_or_default(),
            causes,
            scenario: self.entry.scenario.name.clone(),
            case: self.reported_case(subject.row.as_deref()),
            host: self.host.name.clone(),
            hermes: hermes.release.to_string(),
            commit: hermes.commit.clone(),
            label: hermes.label(),
            fixed,
            baseline: self.is_beyond_record(hermes).then(|| hermes.release.baseline()),
            install: hermes.path().map(|path| path.display().to_string()),
            verdict,
            known: subject.known.verdict(&hermes.release, &self.host.name),
            snapshot: shared.snapshot,
            ok: (verdict != Verdict::Skipped).then_some(problems.is_empty()),
            title: self.outline().title.clone(),
            sources: subject.sources.clone(),
            file: self.entry.scenario.file.clone(),
            line: outcome
                .ending
                .as_ref()
                .and_then(|ending| ending.line)
                .or(outcome.misses.first().map(|miss| miss.line)),
            reason: outcome.reason().map(|reason| places.apply(reason)),
            misses: outcome
                .misses
                .iter()
                .map(|miss| Miss {
                    replay: miss.replay.as_ref().map(|branch| {
                        format!("{} {branch}", self.rerun(hermes, Options::default()))
                    }),
                    ..evidence::tidy(miss, &places, !problems.is_empty())
                })
                .collect(),
            search,
            rules: shared.transcript.rules.clone(),
            rerun: self.rerun(hermes, options),
            problems,
            text: Arc::clone(&shared.text),
            has_old_snapshot: shared.has_old_snapshot,
            trouble: shared.trouble.clone(),
            output,
            duration: Default::default(),
        }
    }
}
