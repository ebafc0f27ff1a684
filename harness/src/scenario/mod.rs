//! A file becomes a checked [`Scenario`]. Starts no process.
//!
//! Each case is read twice: on loading with stand-in facts, so that every mistake shows before
//! anything runs, and again in its world, with the real home and addresses.

pub mod check;
mod command;
mod context;
mod dialogue;
mod format;
mod interference;
mod known;
mod misplaced_keys;
mod overlay;
pub mod placeholder;
mod setting;
mod setup;
mod shapes;
mod step;
mod step_keys;
pub mod write;

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, Deserializer};

use crate::error::{Error, Mistake, Result};
use crate::hermes::packages::Package;
use crate::host;
use crate::mock::command::{ALWAYS, StubCommand};
use crate::mock::stub::StubReply;
pub use command::{Command, Program};
use context::{Context, file_name};
pub use context::{Env, Surroundings};
pub use dialogue::Turn;
pub use format::Effect;
use format::{Need, ScenarioFile};
pub use interference::{Fault, Race, Watch};
pub use known::Known;
use overlay::Overlay;
use placeholder::Expander;
pub use setting::Setting;
pub use setup::{ROOT, Setup};
use shapes::{At, Strings};
pub use step::{Action, Checks, DEFAULT_TIMEOUT, Row, Step};

const MAX_CASES: usize = 500;
const MAX_STEPS: usize = 200;

/// One case of a scenario, with its placeholders filled in.
#[derive(Clone, Debug)]
pub struct Script {
    pub title: String,
    pub sources: Vec<String>,
    pub tags: Vec<String>,
    pub hosts: Vec<String>,
    pub needs_namespaces: bool,
    pub programs: Vec<String>,
    pub packages: Vec<Package>,
    pub env: Env,
    pub setup: Setup,
    pub host_files: Vec<(String, Vec<u8>)>,
    pub stubs: Vec<(String, Vec<StubReply>)>,
    pub commands: BTreeMap<String, StubCommand>,
    pub known: Known,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub name: Option<String>,
    /// Read with stand-in facts: good for all but running.
    pub outline: Script,
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    /// For messages.
    pub file: String,
    pub cases: Vec<Case>,
    text: String,
    surroundings: Option<Surroundings>,
    host_names: Vec<String>,
}

impl Scenario {
    pub fn parse(
        name: String,
        file: String,
        text: String,
        surroundings: Option<Surroundings>,
        host_names: &[String],
    ) -> Result<Self> {
        let mut scenario = Self {
            name,
            file,
            cases: Vec::new(),
            text,
            surroundings,
            host_names: host_names.into(),
        };
        scenario.cases = scenario
            .read_cases(None, &Setting::stand_in())
            .map_err(|mistake| scenario.locate(mistake))?;
        Ok(scenario)
    }

    /// Whether a placeholder is used, for those that cost something to supply.
    pub fn mentions(&self, placeholder: &str) -> bool {
        self.text.contains(placeholder)
    }

    pub fn script(&self, case: usize, setting: &Setting) -> Result<Script> {
        let mut cases =
            self.read_cases(Some(case), setting).map_err(|mistake| self.locate(mistake))?;
        cases
            .pop()
            .map(|case| case.outline)
            .ok_or_else(|| Error::input(format!("{} has no such case", self.file)))
    }

    pub fn title(&self) -> &str {
        self.cases.first().map_or("", |case| &case.outline.title)
    }

    /// Those of all its cases and rows.
    pub fn sources(&self) -> Vec<&String> {
        let outlines = self.cases.iter().map(|case| &case.outline);
        let of_rows = outlines
            .clone()
            .flat_map(|outline| &outline.steps)
            .flat_map(Step::rows)
            .flat_map(|row| &row.sources);
        outlines.flat_map(|outline| &outline.sources).chain(of_rows).collect()
    }

    fn read_cases(&self, only: Option<usize>, setting: &Setting) -> Result<Vec<Case>, Mistake> {
        let mut document = DeTable::parse(&self.text)?.into_inner();
        let overlays = overlay::take_cases(&mut document)?;
        if let Some(extra) = overlays.get(MAX_CASES) {
            return Err(extra.name.mistake(
                format!("a scenario can have at most {MAX_CASES} cases"),
                "split it, or use a table of rows",
            ));
        }
        let cases: Vec<_> =
            if overlays.is_empty() { vec![None] } else { overlays.iter().map(Some).collect() };
        let chosen = cases
            .into_iter()
            .enumerate()
            .filter(|(index, _)| only.is_none_or(|only| only == *index));
        let read = |case: Option<&Overlay>| {
            let outline =
                self.read_script(overlay::apply(&document, case, &overlays)?, case, setting)?;
            Ok(Case { name: case.map(|case| case.name.value.clone()), outline })
        };
        chosen.map(|(_, case)| read(case)).collect()
    }

    fn read_script(
        &self,
        document: DeTable,
        case: Option<&Overlay>,
        setting: &Setting,
    ) -> Result<Script, Mistake> {
        let table = |key: &str| {
            document
                .get(key)
                .and_then(|value| value.get_ref().as_table())
                .cloned()
                .unwrap_or_default()
        };
        let names = |key: &str| {
            table(key).keys().map(|name| name.get_ref().to_string()).collect::<Vec<_>>()
        };
        let mut context = Context::new(&self.text, &setting.home, self.surroundings.as_ref());
        context.stubs = names("stubs");
        context.commands = [names("commands"), ALWAYS.map(String::from).into()].concat();
        misplaced_keys::refuse(&document)?;
        let expanded =
            Expander::new(&setting.facts(&context), table("vars")).table(&document, 0)?;
        let file = ScenarioFile::deserialize(Deserializer::from(Spanned::new(0..0, expanded)))?;
        host::check_format(file.format.as_ref())?;

        let known = Known::read(file.known.as_ref())?;
        let mut steps = Vec::new();
        for step in &file.step {
            if steps.len() == MAX_STEPS {
                return Err(step.mistake(
                    format!("a scenario can have at most {MAX_STEPS} steps"),
                    "split it",
                ));
            }
            steps.push(Step::read(step, &steps, &known, &context)?);
        }
        let mut commands =
            BTreeMap::from(ALWAYS.map(|name| (name.to_owned(), StubCommand::failing())));
        for (name, command) in &file.commands.0 {
            commands.insert(program_name(name)?, command.clone());
        }
        let package = |name: &At<String>| match name.starts_with(['.', '/']) {
            true => context.project_path(name).map(Package::Local),
            false if name.starts_with('-') => Err(name.mistake(
                "this is no package",
                "give a requirement, or a path that begins with a dot",
            )),
            false => Ok(Package::Requirement(name.value.clone())),
        };
        let script = Script {
            sources: sources(file.source.as_ref())?,
            hosts: self.hosts(file.hosts.as_ref())?,
            needs_namespaces: file.needs.contains(&Need::Namespaces),
            programs: file.programs.iter().map(program_name).collect::<Result<_, _>>()?,
            packages: file.packages.iter().map(package).collect::<Result<_, _>>()?,
            env: context::read_env(&file.env)?,
            setup: Setup::read(&file, &context)?,
            host_files: setup::read_host_files(&file)?,
            stubs: file
                .stubs
                .0
                .iter()
                .map(|(name, stub)| (name.value.clone(), stub.replies.clone()))
                .collect(),
            title: file.title,
            tags: file.tags,
            commands,
            known,
            steps,
        };
        let place = case
            .map(|case| case.name.span.clone())
            .or(file.step.last().map(|step| step.span.clone()));
        self.check_expectations(&script, place.unwrap_or_default())?;
        Ok(script)
    }

    fn hosts(&self, written: Option<&Strings>) -> Result<Vec<String>, Mistake> {
        let Some(written) = written else {
            return Ok(vec![host::DEFAULT.into()]);
        };
        let names = written.items()?;
        if names.iter().any(|name| name.value == "all") {
            return Ok(self.host_names.clone());
        } else if names.is_empty() {
            return Err(written.mistake("this would run on no host", "name one, or remove `hosts`"));
        }
        self.check_hosts(&names)?;
        let is_first = |(index, name): &(usize, &At<String>)| {
            names[..*index].iter().all(|other| other.value != name.value)
        };
        Ok(names.iter().enumerate().filter(is_first).map(|(_, name)| name.value.clone()).collect())
    }

    fn check_hosts<'n>(
        &self,
        names: impl IntoIterator<Item = &'n At<String>>,
    ) -> Result<(), Mistake> {
        match names.into_iter().find(|name| !self.host_names.contains(name)) {
            Some(name) => Err(name.unknown("host", &self.host_names)),
            None => Ok(()),
        }
    }

    fn check_expectations(
        &self,
        script: &Script,
        place: std::ops::Range<usize>,
    ) -> Result<(), Mistake> {
        for (row, known) in script.judged() {
            let mut expected = Vec::new();
            for step in &script.steps {
                let checks =
                    row.filter(|_| !step.rows().is_empty()).map_or(&step.checks, |row| &row.checks);
                expected
                    .extend(checks.expect.iter().map(|check| (step.label(), check.name.clone())));
                if matches!(step.action, Action::Race(_)) && !expected.is_empty() {
                    expected.push((step.label(), "deadlock".into()));
                }
            }
            if expected.is_empty() {
                let subject = row.map_or("this".into(), |row| format!("the row `{}`", row.name));
                let help = "state the right behaviour in a step, such as expect.exit = 0";
                return Err(Mistake::new(
                    place,
                    format!("{subject} has no `expect`, so it could never be broken"),
                    help,
                ));
            }
            known.check_names(&expected)?;
            self.check_hosts(known.hosts())?;
        }
        Ok(())
    }

    fn locate(&self, mut mistake: Mistake) -> Error {
        let key = self.text.get(mistake.span.clone()).unwrap_or_default();
        if mistake.message.starts_with("unknown key")
            && misplaced_keys::TOP_LEVEL_KEYS.contains(&key)
        {
            mistake.help = misplaced_keys::help(key);
        } else if let Some(name) = mistake.message.strip_prefix("unknown placeholder `") {
            // Point at the placeholder itself, which may be many lines into its string.
            let within = key.find(&format!("{{{{{}", name.trim_end_matches('`')));
            mistake.span.start += within.unwrap_or(0);
        }
        mistake.in_file(&self.file, &self.text)
    }
}

impl Script {
    /// What gets a verdict of its own: each row of its table, or else the whole.
    pub fn judged(&self) -> Vec<(Option<&Row>, &Known)> {
        let rows: Vec<_> =
            self.steps.iter().flat_map(Step::rows).map(|row| (Some(row), &row.known)).collect();
        if rows.is_empty() { vec![(None, &self.known)] } else { rows }
    }
}

pub fn json_schema() -> String {
    let schema = schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<ScenarioFile>();
    format!("{:#}\n", schema.as_value())
}

fn sources(written: Option<&Strings>) -> Result<Vec<String>, Mistake> {
    Ok(written
        .map_or(Ok(Vec::new()), Strings::items)?
        .into_iter()
        .map(|source| source.value)
        .collect())
}

fn program_name(name: &At<String>) -> Result<String, Mistake> {
    if ["hermes", "python", "python3", "entry"].contains(&name.as_str()) {
        return Err(name.mistake("this name is taken by the real Hermes", "choose another"));
    }
    file_name(name, "program")
}

#[cfg(test)]
mod tests;
