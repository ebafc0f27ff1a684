//! One step: its action, and the checks on it.

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::command;
use super::context::Context;
use super::dialogue::{self, DialogueTurn};
use super::interference::{read_fault, read_race, read_watch};
use super::known::Known;
use super::overlay::check_names;
use super::probe_args::{probe_args, require_no_exception};
use super::running::{running, started};
use super::shapes::{self, At};
use super::step_table::{RowTable, WrittenStep};
use super::{case, checks, clock, kept, rules};
use crate::error::Mistake;
use crate::machine::{Command, DEFAULT_TIMEOUT, Part, Program, Via, Watch};
use crate::oracle::fields::{StepShape, Type};
use crate::oracle::rules::Rules;
use crate::oracle::{Check, Checks, Leaf, Segment};
use crate::trial::{Fault, FaultKind, Race};

const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;

#[derive(Clone, Debug)]
pub enum Action {
    Run(Command),
    Table(Command, Vec<Row>),
    Dialogue(Command, Vec<DialogueTurn>),
    Start(Command),
    Wait(String),
    Stop(String, Signal),
    Fault(Command, Watch, Fault),
    Sweep(Command, Watch, FaultKind),
    Race(Race, Watch),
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
    pub advance: Option<Duration>,
    pub action: Action,
    pub timeout: Duration,
    /// The names of the background steps that were started before it.
    pub started: Vec<String>,
    /// Of a chat: the label of the step whose kept gateway or server it uses, which may be its own.
    pub gateway: Option<String>,
    pub until: Vec<Check>,
    pub checks: Checks,
    pub rules: Rules,
}

impl Step {
    pub(super) fn read(
        step: &WrittenStep,
        earlier: &[Step],
        known: &Known,
        context: &Context,
    ) -> Result<Self, Mistake> {
        let mut action = read_action(step, context)?;
        let timeout = step.timeout.as_ref().map_or(Ok(DEFAULT_TIMEOUT), read_timeout)?;
        let label =
            step.name.as_ref().map_or((earlier.len() + 1).to_string(), |name| name.value.clone());
        let gateway = kept::read(step, &mut action, timeout, &label, earlier)?;
        let fields = observer(step, &action, earlier, context)?.record();
        let mut checks =
            read_checks([&step.absent_if, &step.require, &step.expect], &fields, context)?;
        if let (Some(probe), None) = (&step.probe, &step.row) {
            require_no_exception(&mut checks, probe, context);
        }
        match (&mut action, &step.row, &step.terminal) {
            (Action::Table(_, rows), Some(written), _) => {
                check_names(written.iter().map(|row| &row.name))?;
                let read = |row| read_row(row, step, (&checks, known), &fields, context);
                *rows = written.iter().map(read).collect::<Result<_, _>>()?;
            }
            (Action::Dialogue(_, turns), _, Some(written)) => {
                let read = |turn| DialogueTurn::read(turn, &fields, context);
                *turns = written.iter().map(read).collect::<Result<_, _>>()?;
            }
            _ => {}
        }
        let until = step.until.as_ref().map(|until| checks::read_until(until, &fields, context));
        let read = Self {
            number: earlier.len() + 1,
            name: step.name.as_ref().map(|name| name.value.clone()),
            line: context.line(&step.action.span),
            advance: step
                .advance
                .as_ref()
                .map(|by| clock::read_advance(by, context))
                .transpose()?,
            action,
            timeout,
            gateway,
            started: started(earlier),
            until: until.transpose()?.unwrap_or_default(),
            checks,
            rules: rules::read(step, earlier, context)?,
        };
        match read.misplacement(earlier) {
            Some((message, help)) => Err(step.action.mistake(message, help)),
            None => Ok(read),
        }
    }

    /// What is wrong with this step after those, and the fix.
    fn misplacement(&self, earlier: &[Step]) -> Option<(&'static str, &'static str)> {
        let chats = |step: &Step| {
            step.command().is_some_and(|command| matches!(command.program, Program::Chat { .. }))
        };
        let resumes = self
            .command()
            .is_some_and(|command| matches!(command.program, Program::Chat { resume: true, .. }));
        let is_start = matches!(self.action, Action::Start(_));
        Some(if self.branches() && earlier.iter().any(Self::branches) {
            (
                "a scenario can have only one table, race or sweep",
                "move this one to a scenario or case of its own",
            )
        } else if (self.searches() || self.rules.checks().next().is_some())
            && (!running(earlier).is_empty() || self.keeps())
        {
            (
                "this step resets the tree under a background step or a kept gateway",
                "stop that one first",
            )
        } else if self.rules.checks().next().is_some() && earlier.iter().any(Self::searches) {
            (
                "a rule would be tried again in each branch of the race or sweep",
                "move this step before that one, or to a scenario of its own",
            )
        } else if earlier.iter().any(|step| step.label() == self.label()) {
            ("an earlier step has the same name", "give each a name of its own")
        } else if is_start && self.name.is_none() && self.gateway.is_none() {
            ("a background step needs a name", "add name = \"...\", for `wait` and `stop`")
        } else if is_start && self.until.is_empty() && self.checks.all().next().is_some() {
            (
                "this step would be judged before it has done anything",
                "add `until`, or move its checks to a `wait` step",
            )
        } else if resumes && !earlier.iter().any(chats) {
            ("there is no earlier chat to resume", "add one, or remove `resume`")
        } else if resumes
            && earlier.iter().rfind(|step| chats(step)).map(Self::via) != Some(self.via())
        {
            ("the last chat came by another way in", "give both the same `via`")
        } else if matches!(&self.action, Action::Table(_, rows) if rows.is_empty()) {
            ("this table has no rows", "add a [[step.row]]")
        } else {
            return None;
        })
    }

    /// Whether it starts a gateway or server that stays up.
    pub fn keeps(&self) -> bool {
        self.command().is_some_and(|command| command.passage().part == Part::First)
    }

    /// Whether it and the steps after it run many times.
    pub fn searches(&self) -> bool {
        matches!(self.action, Action::Race(..) | Action::Sweep(..))
    }

    fn branches(&self) -> bool {
        self.searches() || matches!(self.action, Action::Table(..))
    }

    /// How `known.checks` and reports name it.
    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.number.to_string())
    }

    pub fn command(&self) -> Option<&Command> {
        self.action.command()
    }

    pub fn via(&self) -> Via {
        self.command().map(Command::via).unwrap_or_default()
    }

    /// Its own, or those of its race.
    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        let actors = if let Action::Race(race, _) = &self.action { &race.actors[..] } else { &[] };
        actors.iter().map(|(_, command)| command).chain(self.command())
    }

    /// The same, each with its name if it has one.
    pub fn actors(&self) -> Vec<(String, Command)> {
        match &self.action {
            Action::Race(race, _) => race.actors.clone(),
            _ => Vec::from_iter(self.command().map(|command| (String::new(), command.clone()))),
        }
    }

    pub fn rows(&self) -> &[Row] {
        if let Action::Table(_, rows) = &self.action { rows } else { &[] }
    }

    /// The tests of its checks and those of its rows, but not of a dialogue's turns.
    pub fn leaves(&self) -> Vec<Leaf<'_>> {
        let sets = self.rows().iter().map(|row| &row.checks).chain([&self.checks]);
        Leaf::all(sets.flat_map(Checks::all).chain(&self.until))
    }

    /// Whether any check looks at this field, of the step or of an action of its race.
    pub fn asks(&self, field: &str) -> bool {
        let turns = if let Action::Dialogue(_, turns) = &self.action { &turns[..] } else { &[] };
        let awaited = turns.iter().flat_map(|turn| {
            if let DialogueTurn::Until(checks) = turn { &checks[..] } else { &[] }
        });
        self.leaves().iter().chain(&Leaf::all(awaited)).any(|leaf| {
            let key = leaf.path.get(if leaf.is_on("actors") { 2 } else { 0 });
            matches!(key, Some(Segment::Key(key)) if key == field)
        })
    }

    pub fn describe(&self) -> String {
        match &self.action {
            Action::Wait(name) => format!("wait for {name}"),
            Action::Stop(name, signal) => format!("stop {name} with {signal}"),
            Action::Race(race, _) => {
                let actor =
                    |(name, command): &(String, Command)| format!("{name}: {}", command.describe());
                race.actors.iter().map(actor).collect::<Vec<_>>().join("\n")
            }
            Action::Start(command) => format!("{} &", command.describe()),
            _ => self.command().map(Command::describe).unwrap_or_default(),
        }
    }

    pub fn cost(&self) -> f64 {
        let runs = if self.searches() { 20 } else { 1 + 3 * self.rules.chosen.len() };
        let once = match &self.action {
            Action::Race(race, _) => race.actors.iter().map(|(_, command)| command.cost()).sum(),
            _ => self.command().map_or(0.5, Command::cost),
        };
        once * runs as f64
    }
}

impl Action {
    fn command(&self) -> Option<&Command> {
        match self {
            Self::Run(command)
            | Self::Start(command)
            | Self::Table(command, _)
            | Self::Dialogue(command, _)
            | Self::Fault(command, ..)
            | Self::Sweep(command, ..) => Some(command),
            Self::Wait(_) | Self::Stop(..) | Self::Race(..) => None,
        }
    }

    pub(super) fn command_mut(&mut self) -> Option<&mut Command> {
        match self {
            Self::Run(command)
            | Self::Start(command)
            | Self::Table(command, _)
            | Self::Dialogue(command, _)
            | Self::Fault(command, ..)
            | Self::Sweep(command, ..) => Some(command),
            Self::Wait(_) | Self::Stop(..) | Self::Race(..) => None,
        }
    }
}

/// Without its rows and turns, whose checks need the type of the observation.
fn read_action(step: &WrittenStep, context: &Context) -> Result<Action, Mistake> {
    let Some(command) = command::read(step, context)? else {
        return Ok(match (&step.stop, &step.wait) {
            (Some(name), _) => Action::Stop(
                name.value.clone(),
                step.signal.as_ref().map_or(Ok(Signal::SIGTERM), dialogue::signal)?,
            ),
            (_, Some(name)) => Action::Wait(name.value.clone()),
            _ => Action::Race(read_race(step, context)?, read_watch(step, context)?),
        });
    };
    Ok(if step.terminal.is_some() {
        Action::Dialogue(command, Vec::new())
    } else if step.row.is_some() {
        Action::Table(command, Vec::new())
    } else if let Some(fault) = &step.fault {
        Action::Fault(command, read_watch(step, context)?, read_fault(fault)?)
    } else if let Some(kind) = &step.sweep {
        Action::Sweep(command, read_watch(step, context)?, kind.value)
    } else if step.background.as_ref().is_some_and(|background| background.value) {
        Action::Start(command)
    } else {
        Action::Run(command)
    })
}

fn observer(
    step: &WrittenStep,
    action: &Action,
    earlier: &[Step],
    context: &Context,
) -> Result<StepShape, Mistake> {
    let own = match (action, step.wait.as_ref().or(step.stop.as_ref())) {
        (Action::Race(race, _), _) => {
            let actors = race
                .actors
                .iter()
                .map(|(name, command)| (name.clone(), command::observer(command)));
            StepShape { actors: actors.collect(), ..StepShape::default() }
        }
        (_, Some(name)) => {
            let running = running(earlier);
            let found = running.iter().find(|one| one.label == name.value);
            let unknown =
                || name.unknown("running background step", running.iter().map(|one| &one.label));
            command::observer(found.ok_or_else(unknown)?.command)
        }
        _ => action.command().map(command::observer).unwrap_or_default(),
    };
    let has_ended = step.until.is_none() && !matches!(action, Action::Start(_));
    Ok(StepShape {
        // A dialogue's turns look at it while it runs.
        has_ended: has_ended && step.terminal.is_none(),
        on_terminal: step.terminal.is_some(),
        value: own.value.clone().filter(|_| has_ended),
        stubs: context.stubs.clone(),
        commands: context.commands.clone(),
        background: started(earlier),
        ..own
    })
}

fn read_checks(
    [absent_if, require, expect]: [&Option<shapes::CheckTable>; 3],
    fields: &Type,
    context: &Context,
) -> Result<Checks, Mistake> {
    let read = |table: &Option<shapes::CheckTable>| checks::read(table.as_ref(), fields, context);
    Ok(Checks {
        absent_if: read(absent_if)?,
        require: read(require)?,
        expect: read(expect)?,
        any_exit: [require, expect]
            .iter()
            .any(|table| checks::allows_any_exit(table.as_ref(), context)),
    })
}

fn read_timeout(seconds: &At<f64>) -> Result<Duration, Mistake> {
    if seconds.value > 0.0 && seconds.value <= MAX_TIMEOUT_SECONDS {
        return Ok(Duration::from_secs_f64(seconds.value));
    }
    let help = format!("give seconds, above 0 and up to {MAX_TIMEOUT_SECONDS}");
    Err(seconds.mistake("this is not a usable timeout", help))
}

fn read_row(
    row: &RowTable,
    step: &WrittenStep,
    (checks, known): (&Checks, &Known),
    fields: &Type,
    context: &Context,
) -> Result<Row, Mistake> {
    let probe = step.probe.as_ref().unwrap_or(&step.action);
    let mut checks =
        read_checks([&row.absent_if, &row.require, &row.expect], fields, context)?.over(checks);
    require_no_exception(&mut checks, probe, context);
    Ok(Row {
        name: row.name.value.clone(),
        sources: case::sources(row.source.as_ref())?,
        args: probe_args(probe, &[step.args.as_ref(), row.args.as_ref()], Some(&row.name))?,
        checks,
        known: Known::read(row.known.as_ref(), context.home_kind)?.over(known),
    })
}
