//! The text of a snapshot: each step, what it printed and changed, and the verdict.

use std::collections::BTreeMap;

use super::Normaliser;
use crate::outcome::{Change, ChangeKind, Judgement, Miss, StepRecord, Transcript, step_title};
use crate::text::{cut, indent, plural, shorten};

const MAX_LINES: usize = 30;
const MAX_WIDTH: usize = 200;
/// A folder with more changes than this is summed up in one line.
const MAX_CHANGES_IN_FOLDER: usize = 20;
/// These are the result itself, not output that comes with it.
const UNCUT: [&str; 3] = ["points", "timeline", "rows"];

pub fn render(transcript: &Transcript) -> String {
    let normaliser = Normaliser::new(&transcript.aliases);
    let steps = transcript.steps.iter().map(|step| render_step(step, &normaliser));
    let verdicts = transcript
        .judgements
        .iter()
        .map(|(row, judgement)| render_verdict(row.as_deref(), judgement, &normaliser));
    steps.map(|step| step + "\n").chain(verdicts).collect()
}

/// A heading with its text beside it, or below it if that has several lines.
fn section(heading: &str, text: &str) -> String {
    let lines = text.lines().filter(|line| !line.is_empty()).map(|line| shorten(line, MAX_WIDTH));
    match &cut(lines, if UNCUT.contains(&heading) { 300 } else { MAX_LINES })[..] {
        [] => String::new(),
        [line] => format!("{heading}: {}\n", line.trim_start()),
        lines => format!("{heading}:\n{}", indent(&lines.join("\n"), 2)),
    }
}

fn render_step(step: &StepRecord, normaliser: &Normaliser) -> String {
    let name = step.name.as_ref().map_or(String::new(), |name| format!(" ({name})"));
    let mut text = section(
        &normaliser.apply(&format!("step {}{name}", step.number)),
        &normaliser.apply(&step.command),
    );
    for (heading, shown) in &step.shown {
        text += &indent(&section(heading, &normaliser.apply(shown)), 2);
    }
    let changes = summarise(&step.changes)
        .into_iter()
        .map(|line| shorten(&normaliser.apply(&line), MAX_WIDTH));
    text + &indent(&cut(changes, 2 * MAX_LINES).join("\n"), 2)
}

fn summarise(changes: &[Change]) -> Vec<String> {
    let folders = |path: &'_ str| {
        path.match_indices('/').map(|(at, _)| path[..=at].to_owned()).collect::<Vec<_>>()
    };
    let mut counts = BTreeMap::<String, usize>::new();
    for folder in changes.iter().flat_map(|change| folders(&change.path)) {
        *counts.entry(folder).or_default() += 1;
    }
    // The files of a profile itself always show: only the folders inside one are summed up.
    let is_profile_or_above = |folder: &str| {
        folder == ".hermes/" || folder.rsplit('/').skip(1).take(2).any(|name| name == "profiles")
    };
    let mut lines = Vec::new();
    for change in changes {
        let mark = match change.kind {
            ChangeKind::Created => '+',
            ChangeKind::Changed => '*',
            ChangeKind::Removed => '-',
        };
        let crowded = folders(&change.path)
            .into_iter()
            .find(|folder| counts[folder] > MAX_CHANGES_IN_FOLDER && !is_profile_or_above(folder));
        let line = match (crowded, &change.note) {
            (Some(folder), _) => format!("* ~/{folder} ({})", plural(counts[&folder], "file")),
            (None, Some(note)) => format!("{mark} ~/{} ({note})", change.path),
            (None, None) => format!("{mark} ~/{}", change.path),
        };
        if lines.last() != Some(&line) {
            lines.push(line);
        }
    }
    lines
}

fn describe_miss(miss: &Miss, normaliser: &Normaliser) -> String {
    let part = |text: &str| shorten(&normaliser.apply(text), MAX_WIDTH);
    format!("{}: expected {}, seen {}", part(&miss.check), part(&miss.expected), part(&miss.seen))
}

fn render_verdict(row: Option<&str>, judgement: &Judgement, normaliser: &Normaliser) -> String {
    let mut text = format!(
        "verdict{}: {}\n",
        row.map_or(String::new(), |row| format!(" of {row}")),
        judgement.verdict
    );
    text += &indent(&normaliser.apply(judgement.reason.as_deref().unwrap_or_default()), 2);
    for miss in &judgement.misses {
        text += &format!(
            "  {}: {}\n",
            normaliser.apply(&step_title(&miss.step)),
            describe_miss(miss, normaliser)
        );
    }
    text
}
