//! Reads a step's `rules`, `undoes` and `except`.

use super::context::Context;
use super::shapes::At;
use super::step_table::WrittenStep;
use super::{Action, Step};
use crate::error::Mistake;
use crate::oracle::fields::FIELDS;
use crate::oracle::rules::{CRASH, RULES, Rule, Rules, UNDOES, provider, serial};
use crate::trial::Exceptions;

pub(super) fn read(
    step: &WrittenStep,
    earlier: &[Step],
    context: &Context,
) -> Result<Rules, Mistake> {
    let mut rules = Rules { chosen: read_names(step)?, ..Rules::default() };
    if let Some(name) = &step.undoes {
        let Some(first) = earlier.iter().position(|other| other.name.as_ref() == Some(name)) else {
            return Err(name
                .unknown("earlier step", earlier.iter().filter_map(|other| other.name.as_ref())));
        };
        if earlier[first..]
            .iter()
            .any(|other| other.searches() || matches!(other.action, Action::Table(..)))
        {
            return Err(name.mistake(
                "a race, sweep or table stands between the two steps",
                "move it to a scenario of its own",
            ));
        }
        rules.undoes = Some(name.value.clone());
    }
    for (name, subjects) in step.except.iter().flat_map(|table| &table.0) {
        // `rules` may come from a case table, while the exceptions are common to all cases.
        let names = RULES.iter().map(|rule| rule.name).chain([UNDOES]);
        if !names.clone().any(|known| known == name.value) {
            return Err(name.unknown("rule", names));
        } else if (name.value == UNDOES && step.undoes.is_none())
            || (name.value != UNDOES && step.rules.is_none())
        {
            return Err(
                name.mistake("this step does not ask for that rule", "remove the exception")
            );
        }
        let subjects = subjects
            .items()?
            .iter()
            .map(|subject| read_subject(subject, context))
            .collect::<Result<_, _>>()?;
        rules.exceptions.insert(name.value.clone(), Exceptions(subjects));
    }
    Ok(rules)
}

fn read_subject(subject: &At<String>, context: &Context) -> Result<String, Mistake> {
    let mut fields = FIELDS.iter().map(|entry| entry.name).chain([CRASH, "env"]);
    let is_field = fields.any(|name| subject.split('.').next() == Some(name));
    if is_field
        || (subject.starts_with('/')
            && context.home_path(subject).is_err()
            && !subject.starts_with("/home/"))
    {
        Ok(subject.value.clone())
    } else if subject.starts_with(['~', '/']) {
        context.home_path(subject)
    } else {
        Err(subject.mistake(
            "this is neither a path nor an observed field",
            "begin a path with ~/, or name a field such as stdout or stubs.NAME",
        ))
    }
}

fn read_names(step: &WrittenStep) -> Result<Vec<&'static Rule>, Mistake> {
    let Some(written) = &step.rules else { return Ok(Vec::new()) };
    let (names, is_race) = (written.items()?, !step.actors.is_empty());
    let asks_model = step.model.as_ref().map_or(step.chat.is_some(), |replies| !replies.is_empty());
    for name in names.iter().filter(|name| name.value != "all") {
        match RULES.iter().find(|rule| rule.name == name.value) {
            None => return Err(name.unknown("rule", RULES.iter().map(|rule| rule.name))),
            Some(rule) if rule.name == provider::NAME && !asks_model && !is_race => {
                return Err(name.mistake(
                    "this rule is about a step that asks the model",
                    "give the step a `model`, or remove the rule",
                ));
            }
            Some(rule) if rule.is_for_races() == is_race => {}
            Some(_) if is_race => {
                return Err(name.mistake(
                    "a race takes only the rule `serial`",
                    "give this rule to each action, in a step of its own",
                ));
            }
            Some(_) => {
                return Err(name.mistake(
                    "this rule is about a race",
                    "write race = [{ ... }, { ... }], or remove it",
                ));
            }
        }
    }
    if step.actors.len() > serial::MAX_ACTIONS && !names.is_empty() {
        return Err(written.mistake(
            format!("`serial` takes at most {} actions", serial::MAX_ACTIONS),
            "split the race",
        ));
    }
    let is_named =
        |rule: &&Rule| names.iter().any(|name| name.value == rule.name || name.value == "all");
    let fits = |rule: &&Rule| {
        rule.is_for_races() == is_race && (asks_model || rule.name != provider::NAME)
    };
    Ok(RULES.iter().filter(fits).filter(is_named).collect())
}
