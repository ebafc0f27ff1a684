//! The page of Hermes's departures from its rules, made from the scenarios' `known`.

use std::collections::{BTreeMap, BTreeSet};

use crate::outcome::Verdict;
use crate::release::Release;
use crate::run::Run;
use crate::scenario::{BrokenKind, Cause};

const INTRODUCTION: &str = include_str!("../../templates/findings-head.md");
const NOT_COVERED: &str = include_str!("../../templates/findings-tail.md");

/// The tags that say what a defect costs, worst first, and the heading of each.
const HARMS: [(&str, &str); 4] = [
    ("leaks-secrets", "Defects that expose secrets"),
    ("bypasses-guard", "Defects that let an action past a guard"),
    ("loses-data", "Defects that lose data"),
    ("wrong-home", "Defects that use the wrong profile or home"),
];

/// Every case that one cause breaks.
#[derive(Default)]
struct KnownCause<'r> {
    /// An index of [`HARMS`], or its length.
    harm: usize,
    releases: BTreeSet<Release>,
    scenarios: BTreeSet<&'r str>,
    sources: BTreeSet<&'r str>,
    /// Whether one of its cases is absent on the newest release on record.
    is_untried: bool,
}

impl KnownCause<'_> {
    /// Other sources are the documentation that it contradicts.
    fn is_reported(&self) -> bool {
        self.sources.iter().any(|source| source.contains("/issues/") || source.contains("/pull/"))
    }
}

fn collect(runs: &[Run]) -> BTreeMap<Cause, KnownCause<'_>> {
    let (mut findings, newest) = (BTreeMap::new(), Release::newest_on_record());
    for run in runs {
        let outline = run.outline();
        let harm =
            HARMS.iter().take_while(|(tag, _)| outline.tags.iter().all(|own| own != tag)).count();
        for (subject, release) in outline.subjects.iter().flat_map(|subject| {
            Release::on_record().into_iter().map(move |release| (subject, release))
        }) {
            for mut cause in subject.known.causes(&release, &run.host.name) {
                cause.why.get_or_insert_with(|| format!("This does not hold: {}", outline.title));
                let finding =
                    findings.entry(cause).or_insert(KnownCause { harm, ..KnownCause::default() });
                finding.harm = finding.harm.min(harm);
                finding.is_untried |=
                    subject.known.verdict(&newest, &run.host.name) == Verdict::Absent;
                finding.releases.insert(release.clone());
                finding.scenarios.insert(&run.entry.scenario.name);
                finding.sources.extend(subject.sources.iter().map(String::as_str));
            }
        }
    }
    findings
}

fn heading(kind: Option<BrokenKind>, harm: usize) -> &'static str {
    match kind {
        Some(BrokenKind::Defect) => HARMS.get(harm).map_or("Other defects", |(_, heading)| heading),
        Some(BrokenKind::ByDesign) => "By design",
        Some(BrokenKind::NotYet) => "Rules that came in a later release",
        Some(BrokenKind::Caller) => "Mistakes in what Hermes was given",
        Some(BrokenKind::Control) => "Controls",
        None => "Broken, with no kind recorded",
    }
}

fn plain(text: &str) -> String {
    // Inside backticks a backslash would show.
    let escape = |(index, part): (usize, &str)| match index % 2 {
        0 => part.replace('<', "\\<").replace('*', "\\*").replace('~', "\\~"),
        _ => part.into(),
    };
    let parts: Vec<_> = text.split('`').enumerate().map(escape).collect();
    parts.join("`").replace('|', "\\|").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Such as `0.13.0 to 0.15.2, 0.18.2`.
fn spans(releases: &BTreeSet<Release>) -> String {
    let measured = Release::on_record();
    let stretches = measured.chunk_by(|a, b| releases.contains(a) == releases.contains(b));
    let name = |stretch: &[Release]| match stretch {
        [first, .., last] => format!("{} to {}", first.as_measured(), last.as_measured()),
        _ => stretch[0].as_measured(),
    };
    stretches
        .filter(|stretch| releases.contains(&stretch[0]))
        .map(name)
        .collect::<Vec<_>>()
        .join(", ")
}

fn row(cause: &Cause, finding: &KnownCause) -> String {
    // The newest with a wheel, where one shows it.
    let shown_on = finding.releases.iter().rfind(|one| one.has_wheel()).or(finding.releases.last());
    let pin = shown_on.filter(|release| **release != Release::newest());
    let pin = pin.map_or(String::new(), |release| format!(" --hermes {release}"));
    let still_there = match finding.releases.contains(&Release::newest_on_record()) {
        true => "yes",
        false if finding.is_untried => "untried",
        false => "no",
    };
    let names = Vec::from_iter(finding.scenarios.iter().copied()).join(" ");
    let cite = |source: &&str| match source.trim_end_matches('/').rsplit_once('/') {
        Some((_, last)) if source.starts_with("http") => format!("[{}]({source})", plain(last)),
        _ => plain(source),
    };
    let sources: Vec<_> = finding.sources.iter().map(cite).collect();
    let why = plain(cause.why.as_deref().unwrap_or_default());
    format!(
        "| {why} | {} | {still_there} | `hermes-sim run {names}{pin}` | {} |\n",
        spans(&finding.releases),
        sources.join(", ")
    )
}

fn counts(findings: &BTreeMap<Cause, KnownCause>) -> String {
    let mut table =
        String::from("| Release | Causes that are defects | Other causes |\n| --- | --- | --- |\n");
    for release in Release::on_record() {
        let there = findings.iter().filter(|(_, finding)| finding.releases.contains(&release));
        let (defects, others): (Vec<_>, Vec<_>) =
            there.partition(|(cause, _)| cause.kind == Some(BrokenKind::Defect));
        table += &format!("| {} | {} | {} |\n", release.as_measured(), defects.len(), others.len());
    }
    table
}

/// The releases that lack what a scenario is about, unless all are older than the newest wheel.
fn absences(runs: &[Run]) -> String {
    let mut absent = BTreeMap::<_, BTreeSet<_>>::new();
    for (run, release) in runs
        .iter()
        .flat_map(|run| Release::on_record().into_iter().map(move |release| (run, release)))
    {
        if run
            .outline()
            .subjects
            .iter()
            .any(|subject| subject.known.verdict(&release, &run.host.name) == Verdict::Absent)
        {
            absent
                .entry((&run.entry.scenario.name, &run.outline().title))
                .or_default()
                .insert(release);
        }
    }
    absent.retain(|_, releases| releases.last() >= Some(&Release::newest()));
    let row = |((name, title), releases): (&(&String, &String), _)| {
        format!(
            "| {} | {} | `hermes-sim run {name} --hermes all` |\n",
            plain(title),
            spans(releases)
        )
    };
    let rows: String = absent.iter().map(row).collect();
    format!(
        "## Features that a recent release lacks\n\n| The rule | Absent, wholly or in part | Shown by |\n| --- | --- | --- |\n{rows}"
    )
}

pub fn render(runs: &[Run]) -> String {
    let findings = collect(runs);
    let mut sorted: Vec<_> = findings.iter().collect();
    let section = |(cause, finding): &(&Cause, &KnownCause)| {
        (
            cause.kind.is_none(),
            cause.kind,
            if cause.kind == Some(BrokenKind::Defect) { finding.harm } else { 0 },
        )
    };
    // What is still there goes before what has been fixed, and what users met before the rest.
    sorted.sort_by_key(|entry| {
        (section(entry), std::cmp::Reverse((entry.1.releases.last(), entry.1.is_reported())))
    });
    let mut page = String::from(INTRODUCTION);
    for group in sorted.chunk_by(|a, b| section(a) == section(b)) {
        page += &format!("\n## {}\n\n", heading(group[0].0.kind, group[0].1.harm));
        page += "| What happens | Releases | Still there | Shown by | Sources |\n";
        page += "| --- | --- | --- | --- | --- |\n";
        page.extend(group.iter().map(|(cause, finding)| row(cause, finding)));
    }
    format!("{page}\n{}\n## Counts\n\n{}\n{NOT_COVERED}", absences(runs), counts(&findings))
}
