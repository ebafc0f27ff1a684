//! Which keys of a step go together.

use std::ops::Range;

use super::format::StepTable;
use super::shapes::At;
use crate::error::Mistake;

const ACTIONS: [&str; 8] = ["hermes", "sh", "python", "probe", "chat", "race", "wait", "stop"];
/// Each changes how a command is run, so they don't combine.
const MANNERS: [&str; 5] = ["background", "terminal", "row", "fault", "sweep"];
pub const COMMAND_KEYS: [&str; 12] = [
    "hermes", "sh", "python", "probe", "chat", "args", "model", "side", "env", "cwd", "stdin",
    "profile",
];
const STEP_KEYS: [&str; 4] = ["timeout", "absent_if", "require", "expect"];

/// Checks that the step's keys go together.
pub fn check_combination(step: &At<StepTable>) -> Result<(), Mistake> {
    let present = keys(step);
    let among =
        |group: &[&str]| present.iter().find(|(key, _)| group.contains(key)).map(|(key, _)| *key);
    let action = among(&ACTIONS).ok_or_else(|| {
        step.mistake("this step has no action", format!("give it one of: {}", ACTIONS.join(", ")))
    })?;
    let manner = among(&MANNERS).filter(|_| COMMAND_KEYS.contains(&action));
    let kind = manner.map_or(format!("a `{action}` step"), |manner| {
        format!("a `{action}` step with `{manner}`")
    });
    check_keys(step, &kind, |key| match key {
        _ if key == action || STEP_KEYS.contains(&key) => true,
        "row" => manner == Some(key) && action == "probe",
        "terminal" => manner == Some(key) && matches!(action, "hermes" | "sh"),
        _ if manner == Some(key) => true,
        "stdin" if manner == Some("terminal") => false,
        "until" => action == "wait" || manner == Some("background"),
        "signal" => action == "stop",
        "watch" => action == "race" || matches!(manner, Some("fault" | "sweep")),
        "preemptions" | "order" => action == "race",
        _ => COMMAND_KEYS.contains(&key) && COMMAND_KEYS.contains(&action),
    })
}

pub fn action_span(step: &At<StepTable>) -> Range<usize> {
    keys(step)
        .into_iter()
        .find(|(key, _)| ACTIONS.contains(key))
        .map_or(step.span.clone(), |(_, span)| span)
}

pub fn check_keys(
    step: &At<StepTable>,
    kind: &str,
    allowed: impl Fn(&str) -> bool,
) -> Result<(), Mistake> {
    let present = keys(step);
    if let Some((key, span)) = present.iter().filter(|(key, _)| ACTIONS.contains(key)).nth(1) {
        return Err(Mistake::new(
            span.clone(),
            "a step has exactly one action",
            format!("put [[step]] above `{key}`"),
        ));
    }
    let takes_args = step.probe.is_some() || step.chat.is_some();
    match present.into_iter().find(|(key, _)| !allowed(key) || (*key == "args" && !takes_args)) {
        Some((key, span)) => Err(Mistake::new(
            span,
            format!("`{key}` has no place in {kind}"),
            "remove it, or move it to a step of its own",
        )),
        None => Ok(()),
    }
}

/// The keys that a step has, in the file's order.
fn keys(step: &At<StepTable>) -> Vec<(&'static str, Range<usize>)> {
    macro_rules! spans {
        ($($key:ident)*) => { [$((stringify!($key), step.$key.as_ref().map(|at| at.span.clone()))),*] };
    }
    let placed = spans!(hermes sh python probe chat race wait stop args model side env cwd stdin profile
        timeout background until signal terminal row watch preemptions order fault sweep);
    let checks =
        [("absent_if", &step.absent_if), ("require", &step.require), ("expect", &step.expect)];
    let checks = checks.map(|(key, table)| {
        (key, table.as_ref().and_then(|table| Some(table.0.first()?.0.span.clone())))
    });
    let mut keys: Vec<_> =
        placed.into_iter().chain(checks).filter_map(|(key, span)| Some((key, span?))).collect();
    keys.sort_by_key(|(_, span)| span.start);
    keys
}
