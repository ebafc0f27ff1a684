//! One step: its action, and the checks on it.

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::check::{self, Check};
use super::command::{Command, probe_args};
use super::context::Context;
use super::dialogue::{self, Turn};
use super::format::{self, Effect, RowTable, StepTable};
use super::interference::{Fault, Race, Watch};
use super::known::Known;
use super::overlay::check_names;
use super::shapes::At;
use super::step_keys::{action_span, check_combination};
use crate::error::Mistake;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;

#[derive(Clone, Debug)]
pub enum Action {
    Run(Command),
    Table(Command, Vec<Row>),
    Dialogue(Command, Vec<Turn>),
    Start(Command),
    Wait(String),
    Stop(String, Signal),
    Fault(Command, Watch, Fault),
    Sweep(Command, Watch, Effect),
    Race(Race),
}

#[derive(Clone, Debug, Default)]
pub struct Checks {
    pub absent_if: Vec<Check>,
    pub require: Vec<Check>,
    pub expect: Vec<Check>,
    /// Whether an exit other than 0 is no error.
    pub any_exit: bool,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub name: String,
    pub sources: Vec<String>,
    pub args: Value,
    /// With the step's own, where the row has none of the same name.
    pub checks: Checks,
    pub known: Known,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub number: usize,
    pub name: Option<String>,
    pub line: usize,
    pub action: Action,
    pub timeout: Duration,
    pub until: Vec<Check>,
    pub checks: Checks,
}

impl Step {
    pub(super) fn read(
        step: &At<StepTable>,
        earlier: &[Step],
        known: &Known,
        context: &Context,
    ) -> Result<Self, Mistake> {
        check_combination(step)?;
        let command = Command::read(step, context)?;
        let background = |name: &At<String>| {
            let running = running(earlier);
            let found = running
                .iter()
                .find(|(running, _)| *running == name.value)
                .map(|(_, command)| *command);
            found.ok_or_else(|| {
                name.unknown("running background step", running.iter().map(|(name, _)| name))
            })
        };
        let mut fields = match (&command, step.wait.as_ref().or(step.stop.as_ref())) {
            (Some(command), _) => command.fields(),
            (None, Some(name)) => background(name)?.fields(),
            (None, None) => vec!["exit", "actors"],
        };
        fields.extend(["files", "stubs", "commands"]);
        if step.terminal.is_some() {
            fields.retain(|field| !field.starts_with("std"));
            fields.extend(["screen", "screens"]);
        }
        let mut checks =
            Checks::read([&step.absent_if, &step.require, &step.expect], &fields, context)?;
        let action = read_action(
            step,
            command,
            &Surround { checks: &checks, known, fields: &fields, context },
        )?;
        checks.any_exit |=
            matches!(action, Action::Stop(..) | Action::Fault(..) | Action::Sweep(..));
        let timeout =
            step.timeout.as_ref().map_or(Ok(DEFAULT_TIMEOUT), |seconds| match seconds.value {
                seconds if seconds > 0.0 && seconds <= MAX_TIMEOUT_SECONDS => {
                    Ok(Duration::from_secs_f64(seconds))
                }
                _ => Err(seconds.mistake(
                    "this is not a usable timeout",
                    format!("give seconds, above 0 and up to {MAX_TIMEOUT_SECONDS}"),
                )),
            })?;
        let read = Self {
            number: earlier.len() + 1,
            name: step.name.as_ref().map(|name| name.value.clone()),
            line: context.line(&action_span(step)),
            until: check::read(step.until.as_deref(), &fields, context)?,
            action,
            timeout,
            checks,
        };
        read.check_place(step, earlier)?;
        Ok(read)
    }

    fn check_place(&self, written: &At<StepTable>, earlier: &[Step]) -> Result<(), Mistake> {
        let refuse =
            |message: &str, help: &str| Err(Mistake::new(action_span(written), message, help));
        if self.branches() && earlier.iter().any(Self::branches) {
            refuse(
                "a scenario can have only one table, race or sweep",
                "move this one to a scenario or case of its own",
            )
        } else if matches!(self.action, Action::Race(_) | Action::Sweep(..))
            && !running(earlier).is_empty()
        {
            refuse("this step resets the tree under a background step", "stop that one first")
        } else if self.name.is_some() && earlier.iter().any(|step| step.name == self.name) {
            refuse("an earlier step has the same name", "give each a name of its own")
        } else if matches!(self.action, Action::Start(_)) && self.name.is_none() {
            refuse("a background step needs a name", "add name = \"...\", for `wait` and `stop`")
        } else {
            Ok(())
        }
    }

    fn branches(&self) -> bool {
        matches!(self.action, Action::Table(..) | Action::Race(_) | Action::Sweep(..))
    }

    /// How `known.checks` and reports name it.
    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.number.to_string())
    }

    pub fn command(&self) -> Option<&Command> {
        match &self.action {
            Action::Run(command)
            | Action::Start(command)
            | Action::Table(command, _)
            | Action::Dialogue(command, _) => Some(command),
            Action::Fault(command, ..) | Action::Sweep(command, ..) => Some(command),
            Action::Wait(_) | Action::Stop(..) | Action::Race(_) => None,
        }
    }

    pub fn rows(&self) -> &[Row] {
        if let Action::Table(_, rows) = &self.action { rows } else { &[] }
    }

    /// Every check of this step on one field of its observation.
    pub fn checks_on(&self, field: &str) -> Vec<&Check> {
        let sets = self.rows().iter().map(|row| &row.checks).chain([&self.checks]);
        let all = sets.flat_map(|set| set.absent_if.iter().chain(&set.require).chain(&set.expect));
        Check::on_field(all.chain(&self.until), field)
    }

    pub fn describe(&self) -> String {
        match &self.action {
            Action::Wait(name) => format!("wait for {name}"),
            Action::Stop(name, signal) => format!("stop {name} with {signal}"),
            Action::Race(race) => race
                .actors
                .iter()
                .map(|(name, command)| format!("{name}: {}", command.describe()))
                .collect::<Vec<_>>()
                .join("\n"),
            Action::Start(command) => format!("{} &", command.describe()),
            _ => self.command().map(Command::describe).unwrap_or_default(),
        }
    }

    pub fn cost(&self) -> f64 {
        let one = self.command().map_or(0.5, Command::cost);
        if matches!(self.action, Action::Race(_) | Action::Sweep(..)) { one * 20.0 } else { one }
    }
}

/// The background steps that have been started, and neither stopped nor waited out.
fn running(steps: &[Step]) -> Vec<(String, &Command)> {
    let mut running = Vec::new();
    for step in steps {
        match &step.action {
            Action::Start(command) => running.push((step.label(), command)),
            Action::Wait(_) if !step.until.is_empty() => {}
            Action::Wait(name) | Action::Stop(name, _) => {
                running.retain(|(other, _)| other != name)
            }
            _ => {}
        }
    }
    running
}

impl Checks {
    fn read(
        [absent_if, require, expect]: [&format::Checks; 3],
        fields: &[&str],
        context: &Context,
    ) -> Result<Self, Mistake> {
        let read = |table: &format::Checks| check::read(table.as_ref(), fields, context);
        let mut checks = Self {
            absent_if: read(absent_if)?,
            require: read(require)?,
            expect: read(expect)?,
            any_exit: false,
        };
        checks.any_exit = !Check::on_field(checks.require.iter().chain(&checks.expect), "exit")
            .is_empty()
            || [require, expect].iter().any(|table| check::allows_any_exit(table.as_ref()));
        Ok(checks)
    }

    fn over(mut self, base: &Self) -> Self {
        for (own, base) in [
            (&mut self.absent_if, &base.absent_if),
            (&mut self.require, &base.require),
            (&mut self.expect, &base.expect),
        ] {
            let inherited: Vec<_> = base
                .iter()
                .filter(|check| own.iter().all(|own| own.name != check.name))
                .cloned()
                .collect();
            own.extend(inherited);
        }
        self.any_exit |= base.any_exit;
        self
    }
}

/// What an action's own parts inherit from its step.
struct Surround<'a> {
    checks: &'a Checks,
    known: &'a Known,
    fields: &'a [&'a str],
    context: &'a Context<'a>,
}

fn read_action(
    step: &At<StepTable>,
    command: Option<Command>,
    around: &Surround,
) -> Result<Action, Mistake> {
    let context = around.context;
    let Some(command) = command else {
        return match (&step.race, &step.stop, &step.wait) {
            (Some(actors), ..) => Ok(Action::Race(Race::read(step, actors, context)?)),
            (_, Some(name), _) => Ok(Action::Stop(
                name.value.clone(),
                step.signal.as_ref().map_or(Ok(Signal::SIGTERM), dialogue::signal)?,
            )),
            (.., name) => {
                Ok(Action::Wait(name.as_ref().map(|name| name.value.clone()).unwrap_or_default()))
            }
        };
    };
    Ok(if let Some(turns) = &step.terminal {
        Action::Dialogue(
            command,
            turns
                .iter()
                .map(|turn| Turn::read(turn, around.fields, context))
                .collect::<Result<_, _>>()?,
        )
    } else if let (Some(rows), Some(probe)) = (&step.row, &step.probe) {
        if rows.is_empty() {
            return Err(rows.mistake("this table has no rows", "add a [[step.row]]"));
        }
        check_names(rows.iter().map(|row| &row.name))?;
        Action::Table(
            command,
            rows.iter().map(|row| read_row(row, probe, step, around)).collect::<Result<_, _>>()?,
        )
    } else if let Some(fault) = &step.fault {
        Action::Fault(command, Watch::read(step, context)?, Fault::read(fault)?)
    } else if let Some(effect) = &step.sweep {
        Action::Sweep(command, Watch::read(step, context)?, effect.value)
    } else if step.background.as_ref().is_some_and(|background| background.value) {
        Action::Start(command)
    } else {
        Action::Run(command)
    })
}

fn read_row(
    row: &RowTable,
    probe: &At<String>,
    step: &StepTable,
    around: &Surround,
) -> Result<Row, Mistake> {
    Ok(Row {
        name: row.name.value.clone(),
        sources: super::sources(row.source.as_ref())?,
        args: probe_args(probe, &[step.args.as_ref(), row.args.as_ref()], Some(&row.name))?,
        checks: Checks::read(
            [&row.absent_if, &row.require, &row.expect],
            around.fields,
            around.context,
        )?
        .over(around.checks),
        known: Known::read(row.known.as_ref())?.over(around.known),
    })
}
