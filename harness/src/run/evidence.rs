//! What a report shows of a run besides its verdict. Times and ids stay as they were.

use serde_json::Value;

use crate::outcome::{Miss, Outcome, step_title};
use crate::snapshot::Normaliser;
use crate::text::{both_ends, indent, shorten};
use crate::transcript::StepRecord;

/// The fields that explain why a step ended a run.
const BRIEF_FIELDS: [&str; 8] =
    ["exit", "crashes", "stdout", "stderr", "value", "tools", "screen", "actors"];

/// Cut to size. Its evidence is kept only where somebody must read it.
pub fn tidy(miss: &Miss, places: &Normaliser, keep_evidence: bool) -> Miss {
    let part = |text: &str| shorten(&places.apply(text), 2000);
    let evidence = miss.text.as_deref().filter(|_| keep_evidence);
    Miss {
        check: part(&miss.check),
        expected: part(&miss.expected),
        seen: part(&miss.seen),
        text: evidence.map(|text| both_ends(&places.apply(text), 1000)),
        matched: miss.matched.as_deref().map(part),
        ..miss.clone()
    }
}

/// A miss in a few lines, with its evidence.
pub fn describe(miss: &Miss) -> String {
    let evidence = miss.text.as_deref().map(|text| {
        format!("  in:\n{}", indent(if text.is_empty() { "(no text)" } else { text }, 4))
    });
    let (step, check) = (step_title(&miss.step), miss.name());
    format!(
        "{step}: {check}\n  expected: {}\n  seen:     {}\n{}{}",
        miss.expected,
        miss.seen,
        evidence.unwrap_or_default(),
        miss.replay.as_ref().map_or(String::new(), |command| format!("  replay:   {command}\n"))
    )
}

/// All that each step observed and changed.
pub fn raw(steps: &[StepRecord]) -> String {
    let show = |step: &StepRecord| {
        let changes =
            step.tree.iter().flat_map(|tree| &tree.changes).map(|change| format!("  {change}\n"));
        let whole = |text: &str| text.lines().map(String::from).collect();
        fields(step, |name| name != "prompts", whole) + &changes.collect::<String>()
    };
    steps.iter().map(show).collect()
}

/// What the step that ended the run observed, and each hint that bears on a miss.
pub fn of_failure(steps: &[StepRecord], outcome: &Outcome) -> String {
    let show = |step: &StepRecord| {
        if outcome.ending.as_ref().is_some_and(|ending| ending.line == Some(step.line)) {
            return of_step(step);
        }
        let hints = step.observation.notes.iter().filter(|(heading, _)| *heading == "hint");
        hints.map(|(_, hint)| format!("hint: in step {}, {hint}\n", step.number)).collect()
    };
    steps.iter().map(show).collect()
}

pub fn of_step(step: &StepRecord) -> String {
    fields(step, |name| BRIEF_FIELDS.contains(&name) || name == "hint", brief)
}

fn fields(
    step: &StepRecord,
    wanted: impl Fn(&str) -> bool,
    lines: fn(&str) -> Vec<String>,
) -> String {
    let observed = pruned(step.observation.to_json()).unwrap_or_default();
    let text = |value: &Value| value.as_str().map_or_else(|| format!("{value:#}"), String::from);
    let own = observed
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.as_str(), text(value)));
    let section = |(name, text): (&str, String)| match &lines(&text)[..] {
        [line] => format!("  {name}: {line}\n"),
        lines => format!("  {name}:\n{}", indent(&lines.join("\n"), 4)),
    };
    let sections =
        own.chain(step.observation.notes.clone()).filter(|(name, _)| wanted(name)).map(section);
    format!("step {}: {}\n{}", step.number, step.command, sections.collect::<String>())
}

/// Without the fields that hold nothing, unless they are part of a script's or a probe's `value`.
fn pruned(value: Value) -> Option<Value> {
    match value {
        Value::Object(fields) => {
            let kept = fields.into_iter().filter_map(|(name, value)| {
                let value =
                    if name == "value" && !value.is_null() { value } else { pruned(value)? };
                Some((name, value))
            });
            Some(Value::Object(kept.collect())).filter(|kept| *kept != serde_json::json!({}))
        }
        Value::Array(items) if items.is_empty() => None,
        other => Some(other).filter(|other| !other.is_null() && *other != ""),
    }
}

/// Both ends of a long output: an exception's place comes last, and a crash's comes first.
fn brief(output: &str) -> Vec<String> {
    const FIRST: usize = 15;
    const LAST: usize = 30;
    let filled = output.lines().filter(|line| !line.trim().is_empty());
    let mut lines: Vec<_> = filled.map(|line| shorten(line, 300)).collect();
    let left_out = lines.len().saturating_sub(FIRST + LAST);
    if left_out > 0 {
        lines.splice(FIRST..FIRST + left_out, [format!("({left_out} more)")]);
    }
    lines
}
