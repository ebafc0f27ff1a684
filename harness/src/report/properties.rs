//! The results of property checks.

use serde_json::json;

use crate::generate::{FINDINGS, Summary};
use crate::text::{indent, plural, printable};

const WIDTH: usize = 96;

pub fn json(summaries: &[Summary]) -> String {
    format!("{:#}\n", json!({ "format": 1, "results": summaries }))
}

pub fn human(summaries: &[Summary]) -> String {
    let failed = summaries.iter().filter(|summary| !summary.ok).count();
    let each: String = summaries.iter().map(one).collect();
    printable(&format!(
        "{each}{}: {} ok, {failed} not ok\n",
        plural(summaries.len(), "check"),
        summaries.len() - failed
    ))
}

fn one(summary: &Summary) -> String {
    let Summary { property, hermes, verdict, seed, cases, cases_per_second, .. } = summary;
    let status = if summary.ok { "ok  " } else { "FAIL" };
    let rate = if *cases > 0 {
        format!(", {}, {cases_per_second} a second", plural(*cases, "case"))
    } else {
        String::new()
    };
    let mut body = columns(
        summary.classes.iter().map(|(class, count)| format!("{count:>6} {class}")).collect(),
    );
    for finding in FINDINGS.iter().filter(|_| *cases > 0) {
        if let Some(count) = summary.findings.get(finding.name) {
            body += &format!("{count:>6} known: {} ({})\n", finding.what, finding.scenario);
        }
    }
    if !summary.unreached.is_empty() {
        body += &format!("no case reached: {}\n", summary.unreached.join("; "));
    }
    body += &indent(summary.message.as_deref().unwrap_or_default(), 0);
    if let (Some(path), Some(replay)) = (&summary.scenario, &summary.replay) {
        body += &format!("shrunk to {}\nreplay: {replay}\n", path.display());
    }
    format!(
        "{status} {property} on Hermes {hermes}: {verdict}{rate}, seed {seed}\n{}\n",
        indent(&body, 2)
    )
}

fn columns(cells: Vec<String>) -> String {
    let width = cells.iter().map(String::len).max().unwrap_or(0) + 1;
    let line =
        |row: &[String]| row.iter().map(|cell| format!("{cell:width$}")).collect::<String>() + "\n";
    cells.chunks((WIDTH / width).max(1)).map(line).collect()
}
