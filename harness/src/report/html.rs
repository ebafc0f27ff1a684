//! One self-contained page: a grid of cases by release.

use std::collections::{BTreeSet, HashMap};

use askama::Template;

use super::{by_variant, failure};
use crate::error::{Error, Result};
use crate::run::RunResult;
use crate::text::printable;

struct Cell {
    verdict: String,
    is_ok: bool,
    hermes: String,
    rerun: String,
    problem: String,
    /// Which of the page's texts has its steps. Many cells share one.
    text: usize,
}

struct GridRow {
    scenario: String,
    title: String,
    area: String,
    case: String,
    host: String,
    is_first: bool,
    cells: Vec<Option<Cell>>,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'r> {
    columns: Vec<String>,
    rows: Vec<GridRow>,
    texts: Vec<&'r str>,
    areas: BTreeSet<String>,
    hosts: BTreeSet<String>,
    runs: usize,
    failures: usize,
}

/// `columns` are the labels of the Hermes versions that ran.
pub fn render(results: &[RunResult], columns: &[String]) -> Result<String> {
    let (mut texts, mut places) = (Vec::new(), HashMap::new());
    let mut rows: Vec<GridRow> = Vec::new();
    for group in by_variant(results) {
        let cells = columns.iter().map(|column| {
            let result = *group.iter().find(|result| result.hermes_label() == column)?;
            let text = *places.entry(&*result.text).or_insert_with(|| {
                texts.push(&*result.text);
                texts.len() - 1
            });
            let is_ok = result.problems.is_empty();
            let problem = match (is_ok, result.fixed) {
                (false, _) => failure::explain(result),
                (true, true) => {
                    "fixed: this is broken on record, and this Hermes does better".into()
                }
                (true, false) => printable(&result.cause.describe().unwrap_or_default()),
            };
            Some(Cell {
                verdict: result.verdict.to_string(),
                is_ok,
                hermes: printable(column),
                rerun: printable(&result.rerun),
                problem,
                text,
            })
        });
        let (first, scenario) = (group[0], printable(&group[0].scenario));
        rows.push(GridRow {
            cells: cells.collect(),
            title: printable(&first.title),
            area: scenario.split('/').next().unwrap_or_default().into(),
            case: first.case.clone().unwrap_or_default(),
            host: printable(&first.host),
            is_first: rows.last().is_none_or(|last| last.scenario != scenario),
            scenario,
        });
    }
    let page = Page {
        columns: columns.iter().map(|column| printable(column)).collect(),
        areas: rows.iter().map(|row| row.area.clone()).collect(),
        hosts: rows.iter().map(|row| row.host.clone()).collect(),
        runs: results.len(),
        failures: results.iter().filter(|result| !result.problems.is_empty()).count(),
        rows,
        texts,
    };
    page.render().map_err(Error::machine)
}
