//! What a Hermes beyond the catalogue's record does otherwise than the release that it follows.

use itertools::Itertools;

use super::failure;
use crate::outcome::Verdict;
use crate::run::{RunResult, describe_miss};
use crate::text::{plural, printable, shorten};

/// Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Departure {
    Broken,
    NotJudged,
    Absent,
    Fixed,
}

impl Departure {
    fn of(result: &RunResult) -> Option<Self> {
        Some(match result.verdict {
            _ if result.problems.is_empty() => return result.fixed.then_some(Self::Fixed),
            Verdict::Error | Verdict::Skipped => Self::NotJudged,
            Verdict::Absent => Self::Absent,
            Verdict::Holds | Verdict::Broken => Self::Broken,
        })
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Broken => "Newly broken",
            Self::NotJudged => "Not judged",
            Self::Absent => "Newly absent",
            Self::Fixed => "Newly fixed",
        }
    }
}

/// `results` are of one Hermes. Each scenario that changed gets three lines at most.
pub fn render(results: &[RunResult], baseline: &str) -> String {
    let changed = results.iter().filter_map(|result| Some((Departure::of(result)?, result)));
    let changed: Vec<_> = changed.sorted_by_key(|(change, _)| *change).collect();
    let label = results[0].hermes_label();
    if changed.is_empty() {
        return printable(&format!("Hermes {label} does all as {baseline} does.\n"));
    }
    let mut text = format!("What changed from Hermes {baseline} to {label}\n");
    for group in changed.chunk_by(|a, b| a.0 == b.0) {
        text += &format!("\n{}\n", group[0].0.heading());
        for scenario in group.chunk_by(|a, b| a.1.file == b.1.file) {
            text += &describe(scenario[0].0, scenario[0].1, scenario.len() - 1);
        }
    }
    printable(&text)
}

fn describe(change: Departure, first: &RunResult, others: usize) -> String {
    let more =
        if others > 0 { format!(", and {}", plural(others, "other")) } else { String::new() };
    let heading = format!("  {} ({}{more}): {}\n", first.scenario, first.variant(), first.title);
    let line = |text: &str| format!("      {}\n", shorten(text.lines().next().unwrap_or(""), 200));
    if change == Departure::Fixed {
        let why = first.cause.why.as_ref().map(|why| line(&format!("was: {why}")));
        return heading + &why.unwrap_or_default();
    }
    let headline = || failure::headline(&first.problems[0], first);
    let cause = match change {
        // Beside a known fault, the first miss may be the old one.
        Departure::Broken if first.known == Verdict::Broken => None,
        Departure::Broken => first.misses.first().map(describe_miss),
        _ => first.reason.clone(),
    };
    format!("{heading}{}      rerun: {}\n", line(&cause.unwrap_or_else(headline)), first.rerun)
}
