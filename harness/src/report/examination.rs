//! What `examine` found: for a terminal, as JSON, as JUnit XML and as a page.

use anstyle::AnsiColor;
use askama::Template;
use itertools::Itertools;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::json;

use super::human::paint;
use crate::error::{Error, Result};
use crate::examine::{Examined, Level, Remark};
use crate::text::{indent, plural, printable};

/// The worst first.
fn at_level(all: &[Examined], level: Level) -> Vec<&Remark> {
    let remarks = all.iter().flat_map(|one| &one.remarks).filter(|one| one.level == level);
    remarks.sorted_by_key(|one| (one.known, one.check)).collect()
}

/// Findings at one line have one cause, if they are about the same kind of thing.
fn causes(all: &[Examined]) -> Vec<Vec<&Remark>> {
    let mut causes: Vec<Vec<&Remark>> = Vec::new();
    for finding in at_level(all, Level::Finding) {
        let is_same = |first: &Remark| {
            first.known == finding.known
                && (first.id == finding.id
                    || (finding.at.line.is_some()
                        && first.place() == finding.place()
                        && first.check.family() == finding.check.family()))
        };
        match causes.iter_mut().find(|cause| is_same(cause[0])) {
            Some(cause) => cause.push(finding),
            None => causes.push(vec![finding]),
        }
    }
    causes
}

/// The lines below a remark's message, each with its heading.
fn details(remark: &Remark) -> Vec<(&'static str, String)> {
    let lines = match remark.level {
        Level::Finding => vec![
            ("effect", remark.effect.clone()),
            ("fix", remark.fix.clone()),
            ("replay", Some(remark.replay.clone())),
        ],
        _ => vec![("to reach it", remark.fix.clone())],
    };
    lines.into_iter().filter_map(|(heading, text)| Some((heading, text?))).collect()
}

fn describe(remark: &Remark) -> String {
    let details = details(remark)
        .into_iter()
        .map(|(heading, text)| format!("{:8}{text}\n", format!("{heading}: ")));
    printable(&format!("{}\n{}", remark.message, details.collect::<String>()))
}

fn outcome(one: &Examined) -> String {
    let holds = one.holds.iter().map(|check| check.name()).join(", ");
    match () {
        () if !one.ran => "never put to use, so the other checks were not made".into(),
        () if holds.is_empty() && one.remarks.is_empty() => {
            "none of the chosen checks applies".into()
        }
        () if holds.is_empty() => "no check holds in full".into(),
        () => format!("holds: {holds}"),
    }
}

fn summary(all: &[Examined]) -> String {
    let (known, new): (Vec<_>, Vec<_>) = causes(all).into_iter().partition(|cause| cause[0].known);
    format!(
        "{}{}, {} and {} unchecked, in {} on Hermes {}",
        plural(new.len(), "finding"),
        if known.is_empty() { String::new() } else { format!(" ({} more known)", known.len()) },
        plural(at_level(all, Level::Note).len(), "note"),
        at_level(all, Level::Unchecked).len(),
        plural(all.iter().map(|one| &one.name).unique().count(), "component"),
        all.iter().map(|one| &one.hermes).unique().join(", "),
    )
}

pub fn text(all: &[Examined]) -> String {
    let has_versions = !all.iter().map(|one| &one.hermes).all_equal();
    let on = |hermes: &str| if has_versions { format!(" on {hermes}") } else { String::new() };
    let entry = |remark: &Remark, label: &str, colour| {
        let label =
            if remark.known { paint(AnsiColor::Yellow, "known") } else { paint(colour, label) };
        let place = remark.place().map_or(String::new(), |place| format!(", at {place}"));
        let heading = printable(&format!("{}{}{place}", remark.id, on(&remark.hermes)));
        format!("{label} {heading}\n{}", indent(&describe(remark), 2))
    };
    let mut text = String::new();
    for cause in causes(all) {
        text += &entry(cause[0], "FINDING", AnsiColor::Red);
        for other in &cause[1..] {
            text += &indent(
                &printable(&format!(
                    "also:   {}{}. {}",
                    other.id,
                    on(&other.hermes),
                    other.message
                )),
                2,
            );
        }
        text += "\n";
    }
    for (level, label, colour) in
        [(Level::Unchecked, "unchecked", AnsiColor::Yellow), (Level::Note, "note", AnsiColor::Cyan)]
    {
        let entries: String =
            at_level(all, level).into_iter().map(|remark| entry(remark, label, colour)).collect();
        text += &if entries.is_empty() { entries } else { entries + "\n" };
    }
    for one in all {
        text += &printable(&format!(
            "{} ({} at {}){}: {}\n",
            one.name,
            one.kind,
            one.path,
            on(&one.hermes),
            outcome(one)
        ));
    }
    text + &printable(&summary(all)) + "\n"
}

pub fn json(all: &[Examined]) -> String {
    let [findings, notes, unchecked] =
        [Level::Finding, Level::Note, Level::Unchecked].map(|level| at_level(all, level));
    let report = json!({ "format": 1, "components": all, "findings": findings, "notes": notes, "unchecked": unchecked });
    format!("{report:#}\n")
}

/// A suite for each component, with a test for each check that holds and each remark but notes.
pub fn junit(all: &[Examined]) -> Result<String> {
    let mut report = Report::new("hermes-sim examine");
    for one in all {
        let mut suite = TestSuite::new(printable(&format!("{}, Hermes {}", one.name, one.hermes)));
        let holding = one
            .holds
            .iter()
            .map(|check| (format!("{}:{}", one.name, check.name()), TestCaseStatus::success()));
        let others =
            one.remarks.iter().filter(|remark| remark.level != Level::Note).map(|remark| {
                let mut status = match remark.is_finding() && !remark.known {
                    true => TestCaseStatus::non_success(NonSuccessKind::Failure),
                    false => TestCaseStatus::skipped(),
                };
                let place = remark.place().map_or(String::new(), |place| format!("{place}: "));
                status
                    .set_message(printable(&remark.message))
                    .set_description(printable(&place) + &describe(remark));
                (remark.id.clone(), status)
            });
        for (name, status) in holding.chain(others) {
            let mut case = TestCase::new(printable(&name), status);
            case.set_classname(printable(&one.name));
            suite.add_test_case(case);
        }
        report.add_test_suite(suite);
    }
    report.to_string().map_err(Error::machine)
}

struct RemarkView {
    id: String,
    place: String,
    message: String,
    details: Vec<(&'static str, String)>,
}

#[derive(Template)]
#[template(path = "examination.html")]
struct ExaminationPage {
    project: String,
    summary: String,
    /// Each with its heading and its class.
    sections: Vec<(&'static str, &'static str, Vec<RemarkView>)>,
    components: Vec<[String; 5]>,
}

pub fn html(all: &[Examined], project: &str) -> Result<String> {
    let entry = |cause: Vec<&Remark>| {
        let also = cause[1..]
            .iter()
            .map(|other| ("also", format!("{} on {}. {}", other.id, other.hermes, other.message)));
        let known = cause[0]
            .known
            .then(|| ("known", "It is listed in `[examine]`, so it does not fail the run.".into()));
        let details = details(cause[0]).into_iter().chain(also).chain(known);
        RemarkView {
            id: printable(&cause[0].id),
            place: printable(&cause[0].place().unwrap_or_default()),
            message: printable(&cause[0].message),
            details: details.map(|(heading, text)| (heading, printable(&text))).collect(),
        }
    };
    let each = |level| at_level(all, level).into_iter().map(|remark| entry(vec![remark])).collect();
    let row = |one: &Examined| {
        [&*one.name, one.kind, &one.path, &one.hermes, &outcome(one)].map(printable)
    };
    let page = ExaminationPage {
        project: printable(project),
        summary: printable(&summary(all)),
        sections: vec![
            ("Findings", "finding", causes(all).into_iter().map(entry).collect()),
            ("Unchecked", "unchecked", each(Level::Unchecked)),
            ("Notes", "note", each(Level::Note)),
        ],
        components: all.iter().map(row).collect(),
    };
    page.render().map_err(Error::machine)
}
