//! Format 1, kept so that stored snapshots can still be compared. Nothing here may change.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::RegexSet;

use super::Normaliser;
use super::changes::{MAX_CHANGES_IN_FOLDER, folders_above, is_profile_or_above};
use super::sections::{self, Sections};
use crate::outcome::{Outcome, step_title};
use crate::text::{cut, indent, plural, shorten};
use crate::transcript::{Course, StepRecord, Transcript};
use crate::tree::Change;
use crate::world::FileKind;

const MAX_LINES: usize = 30;
const MAX_WIDTH: usize = 200;
/// These are the result itself, not output that comes with it.
const UNCUT: [&str; 3] = ["points", "timeline", "rows"];

fn is_noise(path: &str) -> bool {
    static NOISE: LazyLock<RegexSet> = LazyLock::new(|| {
        let patterns = [
            r"(^|/)logs/|/request_dump_[^/]*$",
            r"\.lock$|\.db-(wal|shm|journal)$",
            r"(^|/)(\.?cache|__pycache__)/|_cache\.(json|yaml)$|/\.(update_check|skills_prompt_snapshot\.json|tirith-install-failed|curator_state)$",
            r"heartbeat|/ticker_[^/]*$",
            r"(^|/)\.git/|/checkpoints/store/",
        ];
        RegexSet::new(patterns).expect("fixed patterns")
    });
    NOISE.is_match(path)
}

pub fn render(transcript: &Transcript, normaliser: &Normaliser) -> String {
    let steps = transcript.steps.iter().map(|step| render_step(step, normaliser) + "\n");
    let verdicts = transcript
        .outcomes
        .iter()
        .map(|(row, outcome)| render_verdict(row.as_deref(), outcome, normaliser));
    steps.chain(verdicts).collect()
}

fn section(heading: &str, text: &str) -> String {
    let lines = text.lines().filter(|line| !line.is_empty()).map(|line| shorten(line, MAX_WIDTH));
    match &cut(lines, if UNCUT.contains(&heading) { 300 } else { MAX_LINES })[..] {
        [] => String::new(),
        [line] => format!("{heading}: {}\n", line.trim_start()),
        lines => format!("{heading}:\n{}", indent(&lines.join("\n"), 2)),
    }
}

fn shown(step: &StepRecord, normaliser: &Normaliser) -> Sections {
    let observation = &step.observation;
    let mut shown = sections::describe_search(step, normaliser).unwrap_or_default();
    match step.course {
        Course::Halted => {}
        Course::Running => shown.extend(sections::of_found_texts(step)),
        Course::Awaited | Course::Stopped => {
            shown.extend([sections::of_exit(observation), sections::of_found_texts(step)].concat())
        }
        Course::Finished => {
            shown.extend(sections::of_process(step, observation, &is_noise));
            if !sections::checks_on(&step.checks, "commands").is_empty() {
                let commands = observation.commands.iter();
                shown.extend(
                    commands.map(|(name, record)| {
                        (format!("calls of {name}"), record.calls.join("\n"))
                    }),
                );
            }
        }
    }
    shown.extend(sections::of_rows(step));
    shown
}

fn render_step(step: &StepRecord, normaliser: &Normaliser) -> String {
    let name = step.name.as_ref().map_or(String::new(), |name| format!(" ({name})"));
    let heading = normaliser.apply(&format!("step {}{name}", step.number));
    let mut text = section(&heading, &normaliser.apply(&step.command));
    for (heading, shown) in shown(step, normaliser) {
        text += &indent(&section(&heading, &normaliser.apply(&shown)), 2);
    }
    let changes =
        step.tree.iter().filter(|_| step.course == Course::Finished).flat_map(|tree| &tree.changes);
    let lines = summarise(&changes.filter_map(describe).collect::<Vec<_>>());
    let lines = lines.iter().map(|line| shorten(&normaliser.apply(line), MAX_WIDTH));
    text + &indent(&cut(lines, 2 * MAX_LINES).join("\n"), 2)
}

/// The path and its line, for the changes that this format shows.
fn describe(change: &Change) -> Option<(&str, String)> {
    let entry = change.after.as_ref().or(change.before.as_ref())?;
    let is_database = change.path.ends_with(".db");
    let note = match &entry.kind {
        _ if is_noise(&change.path) => return None,
        FileKind::Dir => return None,
        _ if change.after.is_none() => None,
        _ if change.is_of_mode() => Some(format!("mode {:o}", entry.mode)),
        _ if is_database && change.before.is_some() => return None,
        FileKind::Link(target) => Some(format!("-> {target}")),
        FileKind::Special => Some("not a regular file".into()),
        _ if is_database => None,
        FileKind::File { size: 0, .. } => Some("empty".into()),
        FileKind::File { .. } => {
            change.original.as_ref().map(|original| format!("same as ~/{original}"))
        }
    };
    let note = note.map_or(String::new(), |note| format!(" ({note})"));
    Some((&change.path, format!("{} ~/{}{note}", change.mark(), change.path)))
}

fn summarise(changes: &[(&str, String)]) -> Vec<String> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for folder in changes.iter().flat_map(|(path, _)| folders_above(path)) {
        *counts.entry(folder).or_default() += 1;
    }
    let line = |(path, line): &(&str, String)| {
        let crowded = folders_above(path)
            .find(|folder| counts[folder] > MAX_CHANGES_IN_FOLDER && !is_profile_or_above(folder));
        crowded.map_or(line.clone(), |folder| {
            format!("* ~/{folder} ({})", plural(counts[folder], "file"))
        })
    };
    let mut lines: Vec<_> = changes.iter().map(line).collect();
    lines.dedup();
    lines
}

fn render_verdict(row: Option<&str>, outcome: &Outcome, normaliser: &Normaliser) -> String {
    let row = row.map_or(String::new(), |row| format!(" of {row}"));
    let mut text = format!("verdict{row}: {}\n", outcome.verdict());
    text += &indent(&normaliser.apply(outcome.reason().unwrap_or_default()), 2);
    for miss in &outcome.misses {
        let [check, expected, seen] = [&miss.check, &miss.expected, &miss.seen]
            .map(|part| shorten(&normaliser.apply(part), MAX_WIDTH));
        text += &format!(
            "  {}: {check}: expected {expected}, seen {seen}\n",
            normaliser.apply(&step_title(&miss.step))
        );
    }
    text
}
