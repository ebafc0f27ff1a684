//! Reads one case of a scenario, for one set of facts.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::SystemTime;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, Deserializer};

use super::context::Context;
use super::format::{self, Need, ScenarioFile};
use super::placeholder::Expander;
use super::shapes::{At, PlainOr, Strings};
use super::step_table::WrittenStep;
use super::{Action, Facts, Known, Source, Step, literal, misplaced_keys};
use crate::error::Mistake;
use crate::host;
use crate::install::Reference;
use crate::machine::{HomeKind, Spec};
use crate::mock::command::ALWAYS;
use crate::mock::strict::MODEL_CHECK;
use crate::release::Release;

const MAX_STEPS: usize = 200;

/// A case with its placeholders filled in from one machine. Only this can be run.
#[derive(Debug)]
pub struct Case {
    pub spec: Spec,
    pub steps: Vec<Step>,
    /// For text that differs from run to run.
    pub masks: Vec<Regex>,
}

impl Case {
    /// Where its clock starts, and where each `advance` puts it. Empty if it has the real time.
    pub fn clock_times(&self) -> Vec<SystemTime> {
        let mut times = Vec::from_iter(self.spec.clock);
        for by in self.steps.iter().filter_map(|step| step.advance) {
            times.extend(times.last().and_then(|last| last.checked_add(by)));
        }
        times
    }
}

/// What selecting, scheduling and reporting need to know of a case. Nothing here reaches a machine.
#[derive(Clone, Debug)]
pub struct Outline {
    pub title: String,
    pub sources: Vec<String>,
    pub tags: Vec<String>,
    pub hosts: Vec<String>,
    pub needs_namespaces: bool,
    /// The extras of Hermes that it needs.
    pub extras: Vec<&'static str>,
    pub has_snapshots: bool,
    pub stubs: Vec<String>,
    /// What gets a verdict of its own: each row of its table, or else the whole.
    pub subjects: Vec<Subject>,
    /// Roughly its seconds of processor time.
    pub cost: f64,
}

#[derive(Clone, Debug)]
pub struct Subject {
    pub row: Option<String>,
    pub sources: Vec<String>,
    pub known: Known,
}

impl Subject {
    fn describe(&self) -> String {
        self.row.as_ref().map_or("this".into(), |row| format!("the row `{row}`"))
    }
}

pub(super) struct Reading {
    pub case: Case,
    pub outline: Outline,
    pub used_vars: BTreeSet<String>,
    /// The kinds that `homes` names.
    pub homes: Vec<HomeKind>,
    last_step: Range<usize>,
}

pub(super) fn table<'i>(document: &DeTable<'i>, key: &str) -> DeTable<'i> {
    document.get(key).and_then(|value| value.get_ref().as_table()).cloned().unwrap_or_default()
}

pub(super) fn names(document: &DeTable, key: &str) -> Vec<String> {
    table(document, key).keys().map(|name| name.get_ref().to_string()).collect()
}

/// Gives the context too, and the vars that were used. `document` is the one to expand, and `top`
/// the one that has the stubs and the vars.
pub(super) fn expand<'a, 'i>(
    source: &'a Source,
    top: &DeTable<'i>,
    document: DeTable<'i>,
    home_kind: Option<HomeKind>,
    facts: &'a Facts,
) -> Result<(DeTable<'i>, Context<'a>, BTreeSet<String>), Mistake> {
    let mut context = Context::new(&source.text, facts, source.surroundings.as_ref());
    context.stubs = names(top, "stubs");
    context.commands = names(top, "commands");
    context.commands.extend(ALWAYS.map(String::from));
    context.home_kind = home_kind;
    context.has_clock = top.contains_key("clock");
    let (mut by_name, vars) =
        (facts.by_name(&context.commands, home_kind.unwrap_or_default()), table(top, "vars"));
    // Scenarios may have a var of this name from before it was a fact.
    if vars.contains_key("hermes_home") {
        by_name.remove("hermes_home");
    }
    let (expanded, used_vars) = Expander::new(&by_name, vars).document(document)?;
    Ok((expanded, context, used_vars))
}

pub(super) fn read(
    source: &Source,
    document: &DeTable,
    home_kind: Option<HomeKind>,
    facts: &Facts,
) -> Result<Reading, Mistake> {
    misplaced_keys::refuse(document)?;
    let (expanded, mut context, used_vars) =
        expand(source, document, document.clone(), home_kind, facts)?;
    let written = expanded
        .get("step")
        .and_then(|steps| steps.get_ref().as_array())
        .map_or(Vec::new(), |steps| steps.to_vec());
    let file = ScenarioFile::deserialize(Deserializer::from(Spanned::new(0..0, expanded)))?;
    host::check_format(file.format.as_ref())?;

    let mut spec = format::read_spec(&file, &context)?;
    context.set_up = spec.files.iter().map(|file| file.path.clone()).collect();
    let known = Known::read(file.known.as_ref(), home_kind)?;
    let mut steps = Vec::new();
    for step in &written {
        if steps.len() == MAX_STEPS {
            return Err(Mistake::new(
                step.span(),
                format!("a scenario can have at most {MAX_STEPS} steps"),
                "split it",
            ));
        }
        steps.push(Step::read(&WrittenStep::read(step)?, &steps, &known, &context)?);
    }
    spec.releases = steps
        .iter()
        .flat_map(Step::commands)
        .filter_map(|command| command.release.clone())
        .collect();
    let homes = file.homes.as_ref().map_or(Ok(Vec::new()), read_homes)?;
    let masks = read_masks(&file)?;
    let sources = sources(file.source.as_ref())?;
    let needed = file.needs.iter().filter_map(|need| need.extra());
    let outline = Outline {
        subjects: subjects(&steps, &sources, known),
        hosts: read_hosts(file.hosts.as_ref(), &source.host_names)?,
        needs_namespaces: file.needs.contains(&Need::Namespaces),
        extras: needed.chain(steps.iter().filter_map(|step| step.via().extra())).collect(),
        // A path or a branch may be another Hermes tomorrow.
        has_snapshots: masks.is_some()
            && spec.releases.iter().all(|release| matches!(release, Reference::Release(_))),
        stubs: context.stubs,
        cost: steps.iter().map(Step::cost).sum(),
        title: file.title,
        tags: file.tags,
        sources,
    };
    let last_step = written.last().map(Spanned::span).unwrap_or_default();
    Ok(Reading {
        case: Case { spec, steps, masks: masks.unwrap_or_default() },
        outline,
        used_vars,
        homes,
        last_step,
    })
}

impl Reading {
    /// Refuses a case whose expectations are all for other releases.
    pub fn check_covers(&self, release: &Release) -> Result<(), Mistake> {
        let (steps, place) = (&self.case.steps, &self.last_step);
        let is_bare = |subject: &&Subject| expectations(subject, steps, place).is_err();
        // A world that takes its steps one at a time has none yet.
        match self.outline.subjects.iter().filter(|_| !steps.is_empty()).find(is_bare) {
            Some(subject) => Err(Mistake::new(
                place.clone(),
                format!("{} expects nothing of Hermes {release}", subject.describe()),
                "add an `expect` for that release, or widen a range",
            )),
            None => Ok(()),
        }
    }

    /// Refuses a case that could never be broken. `place` is its name, if it has one.
    pub fn check_expectations(
        &self,
        source: &Source,
        place: Option<Range<usize>>,
    ) -> Result<(), Mistake> {
        let place = place.unwrap_or(self.last_step.clone());
        self.outline.subjects.iter().try_for_each(|subject| {
            subject.known.check_names(&expectations(subject, &self.case.steps, &place)?)?;
            check_hosts(subject.known.hosts(), &source.host_names)
        })
    }
}

/// `None` if its snapshots are off.
fn read_masks(file: &ScenarioFile) -> Result<Option<Vec<Regex>>, Mistake> {
    let Some(written) = &file.snapshot else { return Ok(Some(Vec::new())) };
    match &written.value {
        PlainOr::Plain(Value::Bool(is_on)) => Ok(is_on.then(Vec::new)),
        PlainOr::Plain(_) => Err(written.mistake(
            "this must be false, or a table",
            "write snapshot = false, or snapshot.mask = ['...']",
        )),
        PlainOr::Other(table) => {
            table.mask.items()?.iter().map(literal::pattern).collect::<Result<_, _>>().map(Some)
        }
    }
}

fn subjects(steps: &[Step], sources: &[String], known: Known) -> Vec<Subject> {
    let rows = steps.iter().flat_map(Step::rows).map(|row| Subject {
        row: Some(row.name.clone()),
        sources: if row.sources.is_empty() { sources.into() } else { row.sources.clone() },
        known: row.known.clone(),
    });
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() { vec![Subject { row: None, sources: sources.into(), known }] } else { rows }
}

/// The step's label and the name of each check that could make this subject broken.
fn expectations(
    subject: &Subject,
    steps: &[Step],
    place: &Range<usize>,
) -> Result<Vec<(String, String)>, Mistake> {
    let mut expected = Vec::new();
    for step in steps {
        let row = step.rows().iter().find(|row| Some(&row.name) == subject.row.as_ref());
        let checks = row.map_or(&step.checks, |row| &row.checks);
        expected.extend(checks.expect.iter().map(|check| (step.label(), check.name.clone())));
        expected.extend(step.rules.checks().map(|check| (step.label(), check)));
    }
    if expected.is_empty() {
        let name = subject.describe();
        let help = "state the right behaviour in a step, such as expect.exit = 0";
        return Err(Mistake::new(
            place.clone(),
            format!("{name} has no `expect`, so it could never be broken"),
            help,
        ));
    }
    let races = steps.iter().filter(|step| matches!(step.action, Action::Race(..)));
    expected.extend(races.map(|step| (step.label(), "deadlock".into())));
    let asking = steps.iter().filter(|step| step.command().is_some_and(|one| one.script.is_some()));
    expected.extend(asking.map(|step| (step.label(), MODEL_CHECK.into())));
    Ok(expected)
}

fn read_hosts(written: Option<&Strings>, all: &[String]) -> Result<Vec<String>, Mistake> {
    let Some(written) = written else { return Ok(vec![host::DEFAULT.into()]) };
    let names = written.items()?;
    check_hosts(names.iter().filter(|name| name.value != "all"), all)?;
    if names.iter().any(|name| name.value == "all") {
        return Ok(all.into());
    } else if names.is_empty() {
        return Err(written.mistake("this would run on no host", "name one, or remove `hosts`"));
    }
    let mut met = BTreeSet::new();
    Ok(names.into_iter().map(|name| name.value).filter(|name| met.insert(name.clone())).collect())
}

fn read_homes(written: &Strings) -> Result<Vec<HomeKind>, Mistake> {
    let (names, all) = (written.items()?, HomeKind::ALL.map(HomeKind::name));
    if let Some(name) =
        names.iter().find(|name| name.value != "all" && !all.contains(&name.as_str()))
    {
        return Err(name.unknown("kind of home", all));
    } else if names.is_empty() {
        return Err(written.mistake("this would run in no home", "name one, or remove `homes`"));
    }
    let is_named =
        |kind: &HomeKind| names.iter().any(|name| name.value == "all" || name.value == kind.name());
    Ok(HomeKind::ALL.into_iter().filter(is_named).collect())
}

fn check_hosts<'n>(
    names: impl IntoIterator<Item = &'n At<String>>,
    all: &[String],
) -> Result<(), Mistake> {
    names
        .into_iter()
        .find(|name| !all.contains(name))
        .map_or(Ok(()), |name| Err(name.unknown("host", all)))
}

pub(super) fn sources(written: Option<&Strings>) -> Result<Vec<String>, Mistake> {
    let sources = written.map_or(Ok(Vec::new()), Strings::items)?;
    Ok(sources.into_iter().map(|source| source.value).collect())
}
