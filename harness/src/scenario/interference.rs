//! Reads races, faults and sweeps: the steps that interfere with calls on watched files.

use super::command;
use super::context::Context;
use super::overlay::check_names;
use super::shapes::At;
use super::step_table::{FaultTable, WrittenStep};
use crate::error::Mistake;
use crate::machine::Watch;
use crate::trial::{Fault, Race};
use crate::world::Operation;

const DEFAULT_PREEMPTIONS: u8 = 2;
const MAX_ACTORS: usize = 8;

pub(super) fn read_watch(step: &WrittenStep, context: &Context) -> Result<Watch, Mistake> {
    let paths = step.watch.as_ref().map_or(Ok(Vec::new()), |paths| paths.items())?;
    // `serial` finds the files itself.
    if paths.is_empty() && step.rules.is_none() {
        let help = "add watch = [\"~/.hermes/config.yaml\"]";
        return Err(Mistake::new(
            step.span.clone(),
            "this step does not say which files it is about",
            help,
        ));
    }
    paths.iter().map(|path| context.home_path(path)).collect::<Result<_, _>>().map(Watch)
}

pub(super) fn read_race(step: &WrittenStep, context: &Context) -> Result<Race, Mistake> {
    if !(2..=MAX_ACTORS).contains(&step.actors.len()) {
        let help = "write race = [{ hermes = [...] }, { hermes = [...] }]";
        return Err(step.action.mistake(format!("a race takes 2 to {MAX_ACTORS} actions"), help));
    }
    let (mut names, mut commands) = (Vec::new(), Vec::new());
    for (letter, actor) in ('a'..).zip(&step.actors) {
        commands.extend(command::read(actor, context)?);
        names.push(
            actor.name.clone().unwrap_or(At { value: letter.into(), span: actor.span.clone() }),
        );
    }
    names.iter_mut().for_each(|name| name.value = name.replace(' ', "-"));
    check_names(&names)?;
    let names: Vec<String> = names.into_iter().map(|name| name.value).collect();
    Ok(Race {
        preemptions: step
            .preemptions
            .as_ref()
            .map_or(DEFAULT_PREEMPTIONS, |bound| bound.value)
            .into(),
        order: step.order.as_ref().map(|order| read_order(order, &names)).transpose()?,
        actors: names.into_iter().zip(commands).collect(),
    })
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

pub(super) fn read_fault(fault: &FaultTable) -> Result<Fault, Mistake> {
    let operation = fault.call.as_ref().map(|name| {
        let found =
            Operation::ON_FILES.into_iter().find(|operation| operation.name() == name.value);
        found.ok_or_else(|| name.unknown("call", Operation::ON_FILES.map(Operation::name)))
    });
    Ok(Fault::watched(fault.with, operation.transpose()?, fault.nth.map_or(1, usize::from)))
}
