//! Races, faults and sweeps: the steps that interfere with calls on watched files.

use regex::Regex;

use super::command::Command;
use super::context::Context;
use super::format::{Effect, FaultTable, StepTable};
use super::overlay::check_names;
use super::shapes::At;
use super::step_keys::{COMMAND_KEYS, check_keys};
use crate::error::Mistake;
use crate::world::{Call, Layout, Operation};

const DEFAULT_PREEMPTIONS: u8 = 2;
const MAX_ACTORS: usize = 8;

/// Paths under `~`, in which `*` stands for any part of one name. Each covers all below it.
#[derive(Clone, Debug)]
pub struct Watch(Regex);

impl Watch {
    pub(super) fn read(step: &At<StepTable>, context: &Context) -> Result<Self, Mistake> {
        let missing = || {
            step.mistake(
                "this step does not say which files it is about",
                "add watch = [\"~/.hermes/config.yaml\"]",
            )
        };
        let paths = step.watch.as_ref().ok_or_else(missing)?.items()?;
        let pattern = |path| Ok(regex::escape(&context.home_path(path)?).replace(r"\*", "[^/]*"));
        let patterns: Vec<String> = paths.iter().map(pattern).collect::<Result<_, Mistake>>()?;
        let regex = Regex::new(&format!("^({})(/|$)", patterns.join("|")))
            .ok()
            .filter(|_| !paths.is_empty());
        regex.map(Self).ok_or_else(missing)
    }

    pub fn covers(&self, call: &Call, layout: &Layout) -> bool {
        call.from.iter().chain([&call.path]).any(|path| self.0.is_match(&layout.abbreviate(path)))
    }
}

#[derive(Clone, Debug)]
pub struct Race {
    pub actors: Vec<(String, Command)>,
    pub watch: Watch,
    pub preemptions: usize,
    /// Which actor makes each call, if the order is pinned.
    pub order: Option<Vec<usize>>,
}

impl Race {
    pub(super) fn read(
        step: &At<StepTable>,
        written: &At<Vec<At<StepTable>>>,
        context: &Context,
    ) -> Result<Self, Mistake> {
        if !(2..=MAX_ACTORS).contains(&written.len()) {
            let help = "write race = [{ hermes = [...] }, { hermes = [...] }]";
            return Err(written.mistake(format!("a race takes 2 to {MAX_ACTORS} actions"), help));
        }
        let (mut names, mut commands) = (Vec::new(), Vec::new());
        for (letter, actor) in ('a'..).zip(written.iter()) {
            check_keys(actor, "an action of a race", |key| {
                COMMAND_KEYS.contains(&key) && !["model", "side", "chat"].contains(&key)
            })?;
            let command = Command::read(actor, context)?;
            commands.push(command.ok_or_else(|| {
                actor.mistake("this has no action", "give it `hermes`, `sh`, `python` or `probe`")
            })?);
            names.push(
                actor.name.clone().unwrap_or(At { value: letter.into(), span: actor.span.clone() }),
            );
        }
        check_names(&names)?;
        let names: Vec<String> =
            names.into_iter().map(|name| name.value.replace(' ', "-")).collect();
        Ok(Self {
            watch: Watch::read(step, context)?,
            preemptions: step
                .preemptions
                .as_ref()
                .map_or(DEFAULT_PREEMPTIONS, |bound| bound.value)
                .into(),
            order: step.order.as_ref().map(|order| read_order(order, &names)).transpose()?,
            actors: names.into_iter().zip(commands).collect(),
        })
    }

    /// An order as `order` takes it: `a:3 b:5`.
    pub fn spell(&self, order: &[usize]) -> String {
        let stretches = order.chunk_by(|a, b| a == b);
        stretches
            .map(|same| format!("{}:{}", self.actors[same[0]].0, same.len()))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

fn read_order(order: &At<String>, names: &[String]) -> Result<Vec<usize>, Mistake> {
    let mut calls = Vec::new();
    for stretch in order.split_whitespace() {
        let parsed = stretch
            .rsplit_once(':')
            .and_then(|(name, count)| Some((name, count.parse::<u16>().ok()?)));
        let (name, count) = parsed
            .ok_or_else(|| order.mistake("this is not an order", "write it like \"a:3 b:5\""))?;
        let actor = names.iter().position(|known| known == name);
        let actor =
            actor.ok_or_else(|| Mistake::unknown(order.span.clone(), "action", name, names))?;
        calls.extend(std::iter::repeat_n(actor, count.into()));
    }
    Ok(calls)
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub effect: Effect,
    /// `None` for any change.
    pub operation: Option<Operation>,
    pub nth: usize,
}

impl Fault {
    pub(super) fn read(fault: &FaultTable) -> Result<Self, Mistake> {
        let operation = fault.call.as_ref().map(|name| {
            let found =
                Operation::ON_FILES.into_iter().find(|operation| operation.name() == name.value);
            found.ok_or_else(|| name.unknown("call", Operation::ON_FILES.map(Operation::name)))
        });
        Ok(Self {
            effect: fault.with,
            operation: operation.transpose()?,
            nth: fault.nth.map_or(1, usize::from),
        })
    }

    pub fn counts(&self, call: &Call) -> bool {
        self.operation.map_or(call.operation.is_change(), |operation| operation == call.operation)
    }
}

impl Effect {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kill => "kill",
            Self::NoSpace => "ENOSPC",
            Self::Denied => "EACCES",
            Self::Io => "EIO",
        }
    }
}
