//! Results for a terminal.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::{AnsiColor, Style};
use itertools::Itertools;

use super::{by_variant, changes, failure, ranges};
use crate::outcome::{Verdict, step_title};
use crate::run::{Problem, RunResult};
use crate::scenario::{BrokenKind, Cause};
use crate::text::{cut, indent, plural, printable, shorten};

pub(super) fn paint(colour: AnsiColor, text: &str) -> String {
    let style = colour.on_default();
    format!("{style}{text}{style:#}")
}

fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

pub fn render(results: &[RunResult], raw: bool) -> String {
    let is_one_scenario = results.iter().map(|result| &result.file).all_equal();
    let in_full = raw || is_one_scenario;
    let versions = results.iter().map(RunResult::hermes_label).unique().count();
    if let Some(baseline) = baseline(results).filter(|_| !in_full && versions == 1) {
        return changes::render(results, &baseline) + "\n" + &summary(results);
    }
    let (mut groups, mut text) = (by_variant(results), String::new());
    if !in_full && versions == 2 {
        let all = groups.len();
        groups.retain(|group| !is_alike(group));
        let left_out = plural(all - groups.len(), "case");
        text += &format!("Not listed: {left_out} that both pass with the same verdict.\n");
    }
    for scenario in groups.chunk_by(|a, b| a[0].file == b[0].file) {
        let (first, bold) = (scenario[0][0], Style::new().bold());
        text +=
            &format!("{bold}{}{bold:#}: {}\n", one_line(&first.scenario), one_line(&first.title));
        let width =
            scenario.iter().map(|group| group[0].variant().chars().count()).max().unwrap_or(0);
        for group in scenario {
            text += &variant_lines(group, width, results.len() <= 3);
            // A failure has its steps below.
            for result in group.iter().filter(|result| raw && result.problems.is_empty()) {
                text += &indent(&printable(&result.output), 8);
            }
        }
    }
    let mut explained = std::collections::HashSet::new();
    for result in results.iter().filter(|result| !result.problems.is_empty()) {
        // The rows of a table share a snapshot, and often one cause.
        let explanation = failure::explain(result);
        if explained.insert(explanation.clone()) {
            let name = one_line(&result.full_name());
            text += &format!(
                "\n{} {name}\n{}",
                paint(AnsiColor::Red, "FAILED"),
                indent(&explanation, 2)
            );
        }
    }
    text + "\n" + &kinds(results) + &summary(results)
}

/// The measured release that a Hermes beyond the catalogue's record is compared with.
fn baseline(results: &[RunResult]) -> Option<String> {
    results.iter().find_map(|result| Some(result.baseline.as_ref()?.as_measured()))
}

fn is_alike(group: &[&RunResult]) -> bool {
    let is_as_known = |result: &RunResult| result.ok == Some(true) && !result.fixed;
    group.len() > 1
        && group.iter().all(|result| is_as_known(result) && result.verdict == group[0].verdict)
}

fn variant_lines(group: &[&RunResult], width: usize, in_detail: bool) -> String {
    let status = match () {
        () if group.iter().any(|result| !result.problems.is_empty()) => {
            paint(AnsiColor::Red, "FAIL")
        }
        () if group.iter().any(|result| result.ok.is_none()) => paint(AnsiColor::Yellow, "skip"),
        () => paint(AnsiColor::Green, "ok  "),
    };
    let name = one_line(&group[0].variant());
    let [result] = group else {
        let verdicts: Vec<_> =
            group.iter().map(|result| (result.hermes_label(), result.verdict)).collect();
        let fixed = group
            .iter()
            .filter(|result| result.fixed)
            .map(|result| format!("; fixed in {}", result.hermes_label()));
        let words = ranges::describe(&verdicts) + &fixed.collect::<String>();
        return format!("  {status} {name:width$}  {}\n", one_line(&words));
    };
    let as_known = match (result.fixed, result.verdict) {
        (true, Verdict::Holds) => ", fixed",
        (true, _) => ", partly fixed",
        (false, Verdict::Broken | Verdict::Absent) if result.ok == Some(true) => ", as known",
        _ => "",
    };
    let mut text = format!("  {status} {name:width$}  {}{as_known}\n", result.verdict);
    if result.problems.is_empty() {
        let misses = result.misses.iter().map(|miss| match &miss.id {
            Some(_) => format!("{}: {}", miss.check, miss.seen),
            None => format!("{}: expected {}, seen {}", miss.check, miss.expected, miss.seen),
        });
        let matched = result
            .misses
            .iter()
            .map(|miss| miss.matched.as_ref().map(|line| format!("  in: {line}")));
        let misses =
            misses.zip(matched).flat_map(|(miss, matched)| [miss].into_iter().chain(matched));
        let misses = cut(misses, failure::MISSES_SHOWN);
        let causes = result
            .causes
            .iter()
            .filter(|_| result.verdict == Verdict::Broken)
            .filter_map(Cause::describe);
        for line in causes.chain(misses).chain(result.reason.clone()) {
            text += &format!("         {}\n", shorten(&one_line(&line), 200));
        }
    }
    for report in &result.rules {
        text += &format!(
            "         {}, {}\n",
            one_line(&step_title(&report.step)),
            one_line(&report.describe())
        );
    }
    // What a race or a sweep tried is part of its result.
    if let Some(search) = result.search.as_ref().filter(|_| result.verdict != Verdict::Error) {
        let is_known = result.verdict == Verdict::Broken && result.problems.is_empty();
        text += &indent(&failure::describe_search(search, in_detail && is_known), 9);
    }
    text
}

/// Defects apart from the rest, and by their causes, since many cases may share one.
fn kinds(results: &[RunResult]) -> String {
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    let is_as_known = |result: &&RunResult| {
        result.verdict == Verdict::Broken && result.problems.iter().all(Problem::is_of_snapshot)
    };
    for result in results.iter().filter(is_as_known) {
        if let Some(kind) = result.cause.kind {
            by_kind.entry(kind).or_default().push(result);
        }
    }
    let describe = |(kind, results): (&BrokenKind, &Vec<&RunResult>)| {
        let causes = results
            .iter()
            .flat_map(|result| result.causes.iter().map(move |cause| (result, cause)));
        let causes = causes.filter(|(_, cause)| cause.kind == Some(*kind));
        let causes: BTreeSet<_> =
            causes.map(|(result, cause)| cause.why.as_ref().unwrap_or(&result.scenario)).collect();
        match kind {
            BrokenKind::Defect => {
                format!("{} in {}", plural(causes.len(), "defect"), plural(results.len(), "run"))
            }
            _ => format!("{} {kind}", results.len()),
        }
    };
    let parts: Vec<_> = by_kind.iter().map(describe).collect();
    if parts.is_empty() {
        String::new()
    } else {
        format!("broken, as known: {}\n", parts.join(", "))
    }
}

fn summary(results: &[RunResult]) -> String {
    let count = |counts: &dyn Fn(&RunResult) -> bool| {
        results.iter().filter(|result| counts(result)).count()
    };
    let verdicts =
        [Verdict::Holds, Verdict::Broken, Verdict::Absent, Verdict::Error, Verdict::Skipped];
    let verdicts = verdicts.map(|verdict| (count(&|result| result.verdict == verdict), verdict));
    let verdicts: Vec<_> = verdicts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, verdict)| format!("{count} {verdict}"))
        .collect();
    let mut on: Vec<_> = results.iter().map(RunResult::hermes_label).collect();
    on.sort_unstable();
    on.dedup();
    let fixed = Some(count(&|result| result.fixed)).filter(|count| *count > 0);
    let fixed = fixed.map_or(String::new(), |count| {
        format!("; {count} fixed since {}", baseline(results).unwrap_or_default())
    });
    format!(
        "{} on Hermes {} ({}): {} ok, {} not ok{fixed}\n",
        plural(results.len(), "run"),
        one_line(&on.join(", ")),
        verdicts.join(", "),
        count(&|result| result.ok == Some(true)),
        count(&|result| !result.problems.is_empty()),
    )
}
