//! Chooses what a snapshot shows of an observation: only what is the same in every run.

use serde_json::Value;

use crate::outcome::Observation;
use crate::scenario::Step;
use crate::scenario::check::Test;
use crate::tree::is_noise;

type Sections = Vec<(String, String)>;

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn items<'o>(observation: &'o Observation, field: &str) -> &'o [Value] {
    observation.get(field).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// For a command that ran from start to end with nothing beside it.
pub fn of_finished(step: &Step, observation: &Observation) -> Sections {
    let mut shown = of_exit(observation);
    for field in ["stdout", "stderr", "value"] {
        shown.extend(
            observation
                .get(field)
                .filter(|value| !value.is_null())
                .map(|value| (field.into(), plain(value))),
        );
    }
    shown.extend(asked_lines(step, observation, "prompt"));
    shown.extend(
        items(observation, "tools")
            .iter()
            .enumerate()
            .map(|(index, result)| (format!("tools.{index}"), plain(result))),
    );
    let hook = |hook: &Value| {
        (
            "hook".into(),
            format!(
                "{} on {}, exit {}",
                plain(&hook["command"]),
                plain(&hook["event"]),
                hook["exit"]
            ),
        )
    };
    shown.extend(items(observation, "hooks").iter().map(hook));
    if let Some(access) = observation.get("access").and_then(Value::as_object) {
        for field in ["read", "written", "connections"] {
            let lines = items(access, field)
                .iter()
                .map(plain)
                .filter(|path| !is_noise(path) && !path.starts_with("/tmp/"));
            shown.push((format!("access.{field}"), lines.collect::<Vec<_>>().join("\n")));
        }
    }
    for (name, actor) in observation.get("actors").and_then(Value::as_object).into_iter().flatten()
    {
        let own = actor.as_object().map(|fields| of_finished(step, fields)).unwrap_or_default();
        shown.extend(own.into_iter().map(|(heading, text)| (format!("{name}.{heading}"), text)));
    }
    for (name, command) in
        observation.get("commands").and_then(Value::as_object).into_iter().flatten()
    {
        let calls = command["calls"].as_array().into_iter().flatten().map(plain);
        shown.push((format!("calls of {name}"), calls.collect::<Vec<_>>().join("\n")));
    }
    shown
}

/// For background steps and dialogues, whose output depends on when one looks.
pub fn of_live(step: &Step, observation: &Observation, has_ended: bool) -> Sections {
    let exit = if has_ended { of_exit(observation) } else { Vec::new() };
    let found = ["stdout", "stderr", "screen"].into_iter().flat_map(|field| {
        let text = observation.get(field).and_then(Value::as_str).unwrap_or_default();
        let found = needles(step, field).into_iter().filter(|needle| text.contains(needle));
        found.map(move |needle| (format!("{field} has"), needle.to_owned()))
    });
    exit.into_iter().chain(found).collect()
}

fn of_exit(observation: &Observation) -> Sections {
    let exit = observation
        .get("signal")
        .map(|name| ("signal", name))
        .or(observation.get("exit").map(|code| ("exit", code)));
    exit.filter(|(_, value)| **value != 0)
        .map(|(field, value)| (field.into(), plain(value)))
        .into_iter()
        .collect()
}

fn needles<'s>(step: &'s Step, field: &str) -> Vec<&'s str> {
    let of_check = |test: &'s Test| match test {
        Test::Contains(needles) | Test::Lacks(needles) => {
            needles.iter().filter_map(Value::as_str).collect()
        }
        _ => Vec::new(),
    };
    step.checks_on(field).into_iter().flat_map(|check| of_check(&check.test)).collect()
}

/// The system prompt holds the date and the machine, so only the lines that checks ask about show.
fn asked_lines(step: &Step, observation: &Observation, field: &str) -> Option<(String, String)> {
    let (needles, checks) = (needles(step, field), step.checks_on(field));
    let is_asked = |line: &&str| {
        needles.iter().any(|needle| line.contains(needle))
            || checks.iter().any(
                |check| matches!(&check.test, Test::Matches(pattern) if pattern.is_match(line)),
            )
    };
    Some((
        field.into(),
        observation.get(field)?.as_str()?.lines().filter(is_asked).collect::<Vec<_>>().join("\n"),
    ))
}
