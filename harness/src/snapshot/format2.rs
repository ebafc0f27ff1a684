//! Format 2, which changes whenever the outcome does. What is too long to read is folded behind a
//! count and a digest.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use sha2::{Digest, Sha256};

use super::noise::Noise;
use super::sections::{self, Sections};
use super::{Normaliser, changes};
use crate::outcome::{Outcome, step_title};
use crate::text::{indent, plural};
use crate::transcript::{Course, StepRecord, Transcript};

/// In the text and not in the header, which insta writes anew.
pub const FIRST_LINE: &str = "format 2\n";
const MAX_LINES: usize = 30;
const MAX_WIDTH: usize = 200;
/// For the result itself, as against output that comes with it.
const MAX_RESULT_LINES: usize = 300;

pub fn render(transcript: &Transcript, normaliser: &Normaliser) -> String {
    let noise = Noise { hermes_homes: &transcript.hermes_homes };
    let previous = [None].into_iter().chain(transcript.steps.iter().map(Some));
    let steps = transcript
        .steps
        .iter()
        .zip(previous)
        .map(|(step, previous)| render_step(step, previous, &noise, normaliser) + "\n");
    let verdicts = transcript
        .outcomes
        .iter()
        .map(|(row, outcome)| render_verdict(row.as_deref(), outcome, normaliser));
    [format!("{FIRST_LINE}\n")].into_iter().chain(steps).chain(verdicts).collect()
}

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    let hex: String =
        Sha256::digest(bytes).iter().take(4).map(|byte| format!("{byte:02x}")).collect();
    format!("digest {hex}")
}

fn fold_line(line: &str) -> String {
    match line.char_indices().nth(MAX_WIDTH) {
        Some((end, _)) => {
            let (kept, rest) = line.split_at(end);
            format!(
                "{kept}... ({}, {})",
                plural(rest.chars().count(), "more character"),
                digest(rest)
            )
        }
        None => line.into(),
    }
}

fn fold_lines(lines: &[impl AsRef<str>], limit: usize) -> Vec<String> {
    let (kept, rest) = lines.split_at(limit.min(lines.len()));
    let whole = || rest.iter().map(AsRef::as_ref).collect::<Vec<_>>().join("\n");
    let rest = (!rest.is_empty())
        .then(|| format!("({}, {})", plural(rest.len(), "more line"), digest(whole())));
    kept.iter().map(|line| fold_line(line.as_ref())).chain(rest).collect()
}

/// A heading with its text beside it, or below it if that has several lines or an indent.
fn section(heading: &str, text: &str, limit: usize) -> String {
    match &fold_lines(&text.trim_matches('\n').lines().collect::<Vec<_>>(), limit)[..] {
        [] => String::new(),
        [line] if !line.starts_with([' ', '\t']) => format!("{heading}: {line}\n"),
        lines => format!("{heading}:\n{}", indent(&lines.join("\n"), 2)),
    }
}

fn render_step(
    step: &StepRecord,
    previous: Option<&StepRecord>,
    noise: &Noise,
    normaliser: &Normaliser,
) -> String {
    let name = step.name.as_ref().map_or(String::new(), |name| format!(" ({name})"));
    let heading = normaliser.apply(&format!("step {}{name}", step.number));
    let mut body = String::new();
    let mut add = |sections: Sections, limit| {
        body.extend(
            sections.iter().map(|(heading, text)| section(heading, &normaliser.apply(text), limit)),
        );
    };
    add(sections::describe_search(step, normaliser).unwrap_or_default(), MAX_RESULT_LINES);
    add(observed(step, noise), MAX_LINES);
    if step.course == Course::Finished && step.tree.is_some() {
        add(sent_to_mocks(step, previous, normaliser), MAX_LINES);
    }
    add(sections::of_rows(step).into_iter().collect(), MAX_RESULT_LINES);
    if let Some(tree) =
        step.tree.as_ref().filter(|_| matches!(step.course, Course::Finished | Course::Awaited))
    {
        // What a Hermes that lives long gets round to in its own home is a matter of timing.
        let wanted = |path: &str| step.course == Course::Finished || !noise.is_in_hermes_home(path);
        body +=
            &fold_lines(&changes::lines(tree, noise, wanted, normaliser), 2 * MAX_LINES).join("\n");
    }
    section(&heading, &normaliser.apply(&step.command), MAX_LINES) + &indent(&body, 2)
}

fn observed(step: &StepRecord, noise: &Noise) -> Sections {
    let observation = &step.observation;
    let is_noise = |path: &str| {
        path.strip_prefix("~/")
            .is_some_and(|path| noise.hides(path) || noise.hides(&format!("{path}/")))
    };
    let mut shown = match step.course {
        Course::Halted => return Vec::new(),
        Course::Running => sections::of_found_texts(step),
        Course::Finished | Course::Awaited if observation.screen.is_none() => {
            let mut shown = sections::of_process(step, observation, &is_noise);
            shown.extend(
                observation.crashes.iter().map(|crash| ("crash".into(), crash.to_string())),
            );
            shown.extend(
                observation.warnings.iter().flatten().map(|text| ("warning".into(), text.clone())),
            );
            shown
        }
        _ => [sections::of_exit(observation), sections::of_found_texts(step)].concat(),
    };
    let is_found =
        |needle: &&str| observation.screens.iter().flatten().any(|screen| screen.contains(needle));
    let found = sections::needles(step, "screens").into_iter().filter(is_found);
    shown.extend(found.map(|needle| ("a screen has".into(), needle.into())));
    shown
}

/// What is new since the step before. Requests are sorted, since threads send them in any order.
fn sent_to_mocks(
    step: &StepRecord,
    previous: Option<&StepRecord>,
    normaliser: &Normaliser,
) -> Sections {
    let earlier = previous.map(|previous| &previous.observation);
    let mut shown = Sections::new();
    for (name, record) in &step.observation.commands {
        let known = earlier
            .and_then(|earlier| earlier.commands.get(name))
            .map_or(0, |record| record.calls.len());
        let calls = record.calls.iter().skip(known).map(|call| format!("{name} {call}"));
        shown.push(("called".into(), calls.collect::<Vec<_>>().join("\n")));
    }
    for (name, record) in &step.observation.stubs {
        let known = earlier
            .and_then(|earlier| earlier.stubs.get(name))
            .map_or(0, |record| record.requests.len());
        let requests = record.requests.iter().skip(known);
        let mut lines: Vec<_> = requests
            .map(|sent| {
                normaliser
                    .apply(&format!("{} {} {}", sent.method, sent.path, sent.body))
                    .replace('\n', "\\n")
            })
            .collect();
        lines.sort();
        shown.push((format!("sent to {name}"), lines.join("\n")));
    }
    shown
}

fn render_verdict(row: Option<&str>, outcome: &Outcome, normaliser: &Normaliser) -> String {
    let row = row.map_or(String::new(), |row| format!(" of {row}"));
    let mut text = format!("verdict{row}: {}\n", outcome.verdict());
    text += &indent(&normaliser.apply(outcome.reason().unwrap_or_default()), 2);
    for miss in &outcome.misses {
        // The rest of a rule's finding has times, ids and temporary names.
        if let Some(id) = &miss.id {
            let [step, id] =
                [&step_title(&miss.step), id].map(|part| fold_line(&normaliser.apply(part)));
            text += &format!("  {step}: {id}\n");
            continue;
        }
        let [step, check, expected, seen] =
            [&step_title(&miss.step), &miss.check, &miss.expected, &miss.seen]
                .map(|part| fold_line(&normaliser.apply(part)));
        text += &format!("  {step}: {check}: expected {expected}, seen {seen}\n");
    }
    text
}

/// Version 0.1 stored a sentence for each branch of a rule that missed, where there now is an id
/// for each finding. Of those lines, only the step and the rule can be compared.
pub fn is_same_but_for_ids(stored: &str, text: &str) -> bool {
    static FINDING: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"^(  step (?:\d+|".*"): (?:rules\.[a-z-]+|undoes))(: expected |\.)"#;
        Regex::new(pattern).expect("a fixed pattern")
    });
    let fold = |text: &str| -> Vec<String> {
        let lines = text.lines().map(|line| {
            FINDING.captures(line).map_or((line.into(), false), |found| (found[1].to_owned(), true))
        });
        lines.dedup_by(|a, b| a.1 && a == b).map(|(line, _)| line).collect()
    };
    stored.lines().filter_map(|line| FINDING.captures(line)).any(|found| &found[2] != ".")
        && fold(stored) == fold(text)
}
