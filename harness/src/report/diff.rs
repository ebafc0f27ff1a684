//! What differs between two versions of Hermes.

use serde_json::json;

use super::by_variant;
use crate::run::RunResult;
use crate::text::{diff, indent, plural, printable};

fn pairs(results: &[RunResult]) -> Vec<[&RunResult; 2]> {
    by_variant(results).into_iter().filter_map(|group| group.try_into().ok()).collect()
}

fn text_diff([old, new]: [&RunResult; 2]) -> String {
    diff(&old.text, &new.text, [old.hermes_label(), new.hermes_label()])
}

pub fn human(results: &[RunResult], with_output: bool) -> String {
    let pairs = pairs(results);
    let (changed, same): (Vec<&[&RunResult; 2]>, Vec<_>) =
        pairs.iter().partition(|[old, new]| old.verdict != new.verdict);
    let mut text = String::new();
    for scenario in changed.chunk_by(|a, b| a[0].file == b[0].file) {
        text += &format!("{}: {}\n", scenario[0][0].scenario, scenario[0][0].title);
        for [old, new] in scenario {
            text += &format!("  {}: {} -> {}\n", old.variant(), old.verdict, new.verdict);
            for miss in &new.misses {
                text += &format!(
                    "      {}: expected {}, seen {}\n",
                    miss.check, miss.expected, miss.seen
                );
            }
            text += &indent(new.reason.as_deref().unwrap_or_default(), 6);
        }
    }
    let mut shown = std::collections::HashSet::new();
    for pair @ [old, new] in pairs.iter().filter(|_| with_output) {
        if old.text != new.text && shown.insert(&old.rerun) {
            text +=
                &format!("\n{} {}\n{}", old.scenario, old.variant(), indent(&text_diff(*pair), 2));
        }
    }
    let reworded = same.iter().filter(|[old, new]| old.text != new.text).count();
    let hint = if reworded > 0 && !with_output { " (--output shows how)" } else { "" };
    let (total, verdicts) = (plural(pairs.len(), "case"), plural(changed.len(), "verdict"));
    printable(&format!(
        "{text}\n{total}: {verdicts} changed; {reworded} more differ in output or files{hint}\n"
    ))
}

pub fn json(results: &[RunResult]) -> String {
    let changed = pairs(results).into_iter().filter(|[old, new]| old.text != new.text);
    let changes = changed.map(|pair @ [old, new]| {
        json!({ "scenario": old.scenario, "case": old.case, "host": old.host, "from": old.verdict, "to": new.verdict, "diff": text_diff(pair) })
    });
    format!("{:#}\n", json!({ "format": 1, "changes": changes.collect::<Vec<_>>() }))
}
