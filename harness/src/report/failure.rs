//! The words for a run that is not ok. Every reporter uses them.

use crate::run::{Problem, RunResult, SearchReport, describe_miss};
use crate::text::{cut, indent, printable};

/// One cause can give a rule a finding for each file of a folder. JSON has them all.
pub const MISSES_SHOWN: usize = 10;

pub fn headline(problem: &Problem, result: &RunResult) -> String {
    let (verdict, known) = (result.verdict, result.known);
    match problem {
        Problem::Error => "error: the run could not be judged".into(),
        Problem::NewFault => "new fault: this should hold, and is broken".into(),
        Problem::Fixed => "fixed: this is known to be broken, and now holds; update `known`".into(),
        Problem::Vanished => {
            format!("vanished: the feature is absent, where the known verdict is {known}")
        }
        Problem::Arrived => format!(
            "arrived: the feature is known to be absent, and the verdict is {verdict}; update `known`"
        ),
        Problem::NewChecks(checks) => {
            format!("new fault beside a known one: {}", checks.join(", "))
        }
        Problem::FixedChecks(checks) => {
            format!("partly fixed: {} now holds; update `known`", checks.join(", "))
        }
        Problem::DoesNotHold => format!("{verdict}, and under --strict only `holds` is ok"),
        Problem::Skipped => "skipped, which --no-skip makes a failure".into(),
        Problem::SnapshotDiffers(_) => "the snapshot differs".into(),
        Problem::SnapshotMissing(file) => format!("there is no snapshot {file}"),
        Problem::SnapshotUnreadable(cause) => format!("the snapshot cannot be read: {cause}"),
    }
}

/// Why a run that does not hold is ok all the same, in one line.
pub fn known_reason(result: &RunResult) -> String {
    let misses = result.misses.iter().map(describe_miss);
    let cause = result
        .cause
        .describe()
        .into_iter()
        .chain(misses)
        .chain(result.reason.clone())
        .next()
        .unwrap_or_default();
    printable(&format!(
        "{}, as known: {}",
        result.verdict,
        cause.lines().next().unwrap_or_default()
    ))
}

pub fn describe_search(search: &SearchReport, in_detail: bool) -> String {
    let (heading, summary) = &search.summary;
    let detail = search.detail.iter().filter(|(_, text)| in_detail && !text.is_empty());
    let detail: String =
        detail.map(|(heading, text)| format!("{heading}:\n{}", indent(text, 2))).collect();
    printable(&format!("{heading}: {summary}\n{detail}"))
}

/// Ends with the command to run next.
pub fn explain(result: &RunResult) -> String {
    let mut text: String =
        result.problems.iter().map(|problem| headline(problem, result) + "\n").collect();
    let only_snapshot = result.problems.iter().all(Problem::is_of_snapshot);
    if let Some(reason) = result.reason.as_ref().filter(|_| !only_snapshot) {
        let line = result.line.map_or(String::new(), |line| format!(":{line}"));
        text += &format!("{}{line}: {}\n", result.file, reason.trim_end());
    }
    for misses in result
        .misses
        .chunk_by(|a, b| (&a.step, &a.check) == (&b.step, &b.check))
        .filter(|_| !only_snapshot)
    {
        let describe = |miss| {
            format!("{}:{}: {}", result.file, misses[0].line, describe_miss(miss).trim_end())
        };
        text += &(cut(misses.iter().map(describe), MISSES_SHOWN).join("\n") + "\n");
    }
    if let Some(search) =
        result.search.as_ref().filter(|search| !only_snapshot && search.branches > 0)
    {
        text += &describe_search(search, true);
    }
    text += &result.output;
    for problem in &result.problems {
        match problem {
            Problem::SnapshotDiffers(diff) => text += diff,
            Problem::SnapshotMissing(_) => text += &indent(&result.text, 2),
            _ => {}
        }
    }
    text += &format!("rerun: {}\n", result.rerun);
    if only_snapshot {
        text += &format!("if this is right: {} --bless\n", result.rerun);
    }
    printable(&text)
}
