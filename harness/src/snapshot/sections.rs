//! The parts of a step that every format shows alike, each as a heading and its text.

use serde_json::Value;

use super::Normaliser;
use crate::machine::Observation;
use crate::oracle::{Check, Segment, Test};
use crate::outcome::step_title;
use crate::text::plural;
use crate::transcript::StepRecord;
use crate::trial::{Exploration, SweptPoint, Timeline};

pub type Sections = Vec<(String, String)>;

pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

pub fn of_exit(observation: &Observation) -> Sections {
    let signal = observation.signal.clone().map(|name| ("signal".into(), name));
    let exit =
        observation.exit.filter(|exit| *exit != 0).map(|exit| ("exit".into(), exit.to_string()));
    signal.or(exit).into_iter().collect()
}

/// For a process that has ended. `is_noise` is asked about the paths in `access`.
pub fn of_process(
    step: &StepRecord,
    observation: &Observation,
    is_noise: &dyn Fn(&str) -> bool,
) -> Sections {
    let mut shown = of_exit(observation);
    let value = observation.value.as_ref().filter(|value| !value.is_null()).map(plain);
    let texts = [
        ("stdout", observation.stdout.clone()),
        ("stderr", observation.stderr.clone()),
        ("value", value),
    ];
    shown.extend(texts.into_iter().filter_map(|(field, text)| Some((field.into(), text?))));
    if let Some(turn) = &observation.turn {
        shown.extend(
            turn.prompt.as_ref().map(|prompt| ("prompt".into(), asked_lines(step, prompt))),
        );
        shown.extend(
            turn.tools
                .iter()
                .enumerate()
                .map(|(index, result)| (format!("tools.{index}"), result.clone())),
        );
    }
    for hook in observation.hooks.iter().flatten() {
        shown.push((
            "hook".into(),
            format!("{} on {}, exit {}", hook.command, hook.event, Value::from(hook.exit)),
        ));
    }
    if let Some(access) = &observation.access {
        for (field, paths) in [
            ("read", &access.read),
            ("written", &access.written),
            ("connections", &access.connections),
        ] {
            let paths = paths
                .iter()
                .map(String::as_str)
                .filter(|path| !is_noise(path) && !path.starts_with("/tmp/"));
            shown.push((format!("access.{field}"), paths.collect::<Vec<_>>().join("\n")));
        }
    }
    for (name, actor) in &observation.actors {
        let own = of_process(step, actor, is_noise).into_iter();
        shown.extend(own.map(|(heading, text)| (format!("{name}.{heading}"), text)));
    }
    shown
}

/// For a process whose output depends on when one looks: the texts that checks found in it.
pub fn of_found_texts(step: &StepRecord) -> Sections {
    let observation = &step.observation;
    let texts = [
        ("stdout", &observation.stdout),
        ("stderr", &observation.stderr),
        ("screen", &observation.screen),
    ];
    let found = texts.into_iter().flat_map(|(field, text)| {
        let found = needles(step, field)
            .into_iter()
            .filter(|needle| text.as_ref().is_some_and(|text| text.contains(needle)));
        found.map(move |needle| (format!("{field} has"), needle.to_owned()))
    });
    found.collect()
}

pub fn of_rows(step: &StepRecord) -> Option<(String, String)> {
    let lines: Vec<_> =
        step.rows.as_ref()?.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    Some(("rows".into(), lines.join("\n")))
}

/// The checks on one field, those in a top-level `any` included.
pub fn checks_on<'c>(checks: &'c [Check], field: &str) -> Vec<&'c Check> {
    let relevant = |check: &'c Check| match (check.path.first(), &check.test) {
        (Some(Segment::Key(key)), _) if key == field => vec![check],
        (None, Test::Any(alternatives)) => {
            alternatives.iter().flat_map(|checks| checks_on(checks, field)).collect()
        }
        _ => Vec::new(),
    };
    checks.iter().flat_map(relevant).collect()
}

pub fn needles<'s>(step: &'s StepRecord, field: &str) -> Vec<&'s str> {
    let of_check = |check: &'s Check| match &check.test {
        Test::Contains(needles, _) | Test::Lacks(needles, _) => &needles[..],
        _ => &[],
    };
    checks_on(&step.checks, field)
        .into_iter()
        .flat_map(of_check)
        .filter_map(Value::as_str)
        .collect()
}

/// The system prompt holds the date and the machine, so only the lines that checks ask about show.
fn asked_lines(step: &StepRecord, prompt: &str) -> String {
    let (needles, checks) = (needles(step, "prompt"), checks_on(&step.checks, "prompt"));
    let is_asked = |line: &&str| {
        needles.iter().any(|needle| line.contains(needle))
            || checks.iter().any(
                |check| matches!(&check.test, Test::Matches(pattern) if pattern.is_match(line)),
            )
    };
    prompt.lines().filter(is_asked).collect::<Vec<_>>().join("\n")
}

/// What was tried in a line, and then the failing order or each point.
pub fn describe_search(step: &StepRecord, normaliser: &Normaliser) -> Option<Sections> {
    let sections = match step.exploration.as_ref()? {
        Exploration::Fault(kind, call) => vec![("fault", format!("{kind} at {call}"))],
        Exploration::Points { kind, points, .. } => {
            let changes = plural(points.len(), "change");
            let lines = (1..).zip(points).map(|(number, point)| {
                format!("{number}. {}: {}", point.call, verdict_at(point, step))
            });
            vec![
                (
                    "sweep",
                    format!("{kind} at each of {changes}; the rest shows the run without a fault"),
                ),
                ("points", normaliser.apply(&lines.collect::<Vec<_>>().join("\n"))),
            ]
        }
        Exploration::Orders { tried, failing: Some(timeline), .. } => vec![
            (
                "orders",
                format!("{} tried; the last was \"{}\"", plural(*tried, "order"), timeline.order()),
            ),
            ("timeline", draw(timeline, normaliser)),
        ],
        Exploration::Orders { tried, bound, is_complete, .. } => {
            let all = if *is_complete { "all" } else { "NOT all" };
            let extent = bound.map_or("the pinned one".into(), |bound| {
                format!("{all} with up to {}", plural(bound, "pre-emption"))
            });
            vec![("orders", format!("{} tried, {extent}", plural(*tried, "order")))]
        }
    };
    Some(sections.into_iter().map(|(heading, text)| (heading.into(), text)).collect())
}

fn verdict_at(point: &SweptPoint, step: &StepRecord) -> String {
    let misses = point.misses.iter();
    let mut names: Vec<_> =
        misses
            .map(|miss| {
                if miss.step == step.label() { miss.check.clone() } else { step_title(&miss.step) }
            })
            .collect();
    names.dedup();
    if names.is_empty() { "holds".into() } else { format!("broken ({})", names.join(", ")) }
}

/// One column for each actor, with repeats counted.
fn draw(timeline: &Timeline, normaliser: &Normaliser) -> String {
    let moves: Vec<_> = timeline
        .moves
        .iter()
        .map(|(actor, text)| (*actor, normaliser.apply(text).replace(".../", "")))
        .collect();
    let counted = |same: &[(usize, String)]| match same.len() {
        1 => same[0].clone(),
        count => (same[0].0, format!("{} x{count}", same[0].1)),
    };
    let cells: Vec<_> = moves.chunk_by(|a, b| a == b).map(counted).collect();
    let width = cells.iter().map(|(_, text)| text.chars().count()).max().unwrap_or(0);
    let row = |cell: &dyn Fn(usize) -> String| {
        let columns = (0..timeline.actors.len()).map(|actor| format!("{:width$}", cell(actor)));
        columns.collect::<Vec<_>>().join(" | ")
    };
    let calls = cells.iter().map(|(actor, text)| {
        row(&|column| if column == *actor { text.clone() } else { String::new() })
    });
    [row(&|actor| timeline.actors[actor].clone())]
        .into_iter()
        .chain(calls)
        .collect::<Vec<_>>()
        .join("\n")
}
