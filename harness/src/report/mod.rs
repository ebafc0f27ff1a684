//! Renders results for a terminal, as JSON, as JUnit XML and as a page.

mod changes;
pub mod diff;
pub mod examination;
pub mod failure;
pub mod findings;
pub mod html;
pub mod human;
pub mod junit;
pub mod progress;
pub mod properties;
pub mod ranges;
pub mod reference;

use serde_json::json;

use crate::run::RunResult;

pub fn json(results: &[RunResult], orphans: &[String]) -> String {
    let with_problems = |result: &RunResult| {
        let mut object = json!(result);
        object["problems"] =
            result.problems.iter().map(|problem| failure::headline(problem, result)).collect();
        object
    };
    let results: Vec<_> = results.iter().map(with_problems).collect();
    format!("{:#}\n", json!({ "format": 1, "results": results, "orphans": orphans }))
}

/// The results of each scenario, case and host, across the Hermes versions that ran.
pub fn by_variant(results: &[RunResult]) -> Vec<Vec<&RunResult>> {
    let mut places = std::collections::HashMap::new();
    let mut groups: Vec<Vec<&RunResult>> = Vec::new();
    for result in results {
        let place =
            *places.entry((&result.file, &result.case, &result.host)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(result);
    }
    groups
}
