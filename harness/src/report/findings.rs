//! The page of Hermes's departures from its rules, made from the scenarios' `known`.

use super::ranges;
use crate::outcome::{Release, Verdict};
use crate::run::Run;

const INTRODUCTION: &str = include_str!("../../templates/findings-head.md");
const NOT_COVERED: &str = include_str!("../../templates/findings-tail.md");

/// One case or row on one host, with its known verdict on each release.
fn variants(run: &Run) -> Vec<(Option<String>, Vec<Verdict>)> {
    (run.outline().subjects.iter())
        .map(|subject| {
            let verdicts = Release::measured()
                .iter()
                .map(|release| subject.known.verdict(release, &run.host.name))
                .collect();
            (run.reported_case(subject.row.as_deref()), verdicts)
        })
        .collect()
}

fn plain(text: &str) -> String {
    let escaped =
        text.replace('|', "\\|").replace('<', "\\<").replace('*', "\\*").replace('~', "\\~");
    escaped.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn render(runs: &[Run]) -> String {
    let labels: Vec<_> = Release::measured().iter().map(Release::to_string).collect();
    let scenarios: Vec<_> =
        runs.chunk_by(|a, b| a.entry.scenario.name == b.entry.scenario.name).collect();
    let mut page = format!(
        "{INTRODUCTION}\n| Release | Scenarios with a broken case | With an absent case | Of |\n| --- | --- | --- | --- |\n"
    );
    for (index, label) in labels.iter().enumerate() {
        let having = |verdict| {
            scenarios
                .iter()
                .filter(|runs| {
                    runs.iter().flat_map(variants).any(|(_, known)| known[index] == verdict)
                })
                .count()
        };
        page += &format!(
            "| {label} | {} | {} | {} |\n",
            having(Verdict::Broken),
            having(Verdict::Absent),
            scenarios.len()
        );
    }
    let mut area = "";
    for runs in &scenarios {
        let scenario = &runs[0].entry.scenario;
        let mut groups: Vec<(Vec<Verdict>, Vec<String>)> = Vec::new();
        let has_hosts = runs.iter().any(|run| run.host.name != runs[0].host.name);
        for run in *runs {
            for (case, verdicts) in variants(run)
                .into_iter()
                .filter(|(_, verdicts)| verdicts.iter().any(|verdict| *verdict != Verdict::Holds))
            {
                let name: Vec<_> =
                    case.into_iter().chain(has_hosts.then(|| run.host.name.clone())).collect();
                match groups.iter_mut().find(|group| group.0 == verdicts) {
                    Some(group) => group.1.push(name.join(" on ")),
                    None => groups.push((verdicts, vec![name.join(" on ")])),
                }
            }
        }
        let own_area = scenario.name.split('/').next().unwrap_or_default();
        if !groups.is_empty() && std::mem::replace(&mut area, own_area) != own_area {
            page += &format!(
                "\n## {area}\n\n| Scenario | The rule | Cases | Verdict |\n| --- | --- | --- | --- |\n"
            );
        }
        for (index, (verdicts, names)) in groups.iter().enumerate() {
            let lead = match index {
                0 => format!(
                    "[{0}](../scenarios/{0}.toml) | {1}",
                    scenario.name,
                    plain(scenario.title())
                ),
                _ => "|".into(),
            };
            let verdicts: Vec<_> =
                labels.iter().map(String::as_str).zip(verdicts.iter().copied()).collect();
            page +=
                &format!("| {lead} | {} | {} |\n", names.join(", "), ranges::describe(&verdicts));
        }
    }
    page + "\n" + NOT_COVERED
}
