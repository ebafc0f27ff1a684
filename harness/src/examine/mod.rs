//! Finds a project's faults with no scenario written: each component is put in worlds, exercised
//! by real turns, and held against checks that need no knowledge of it.

mod checks;
pub mod discover;
mod document;
mod examinee;
mod examiner;
pub mod first;
mod remark;
mod samples;
mod save;
mod seen;
mod selection;
mod set_up;
mod settings;

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use crate::error::Result;
use crate::machine::observer::SourceLine;
use crate::text::pattern;
use discover::{Component, Kind, Sources, join};
use examinee::{Examinee, at_once};
pub use examiner::Examiner;
pub use remark::{ExamCheck, Level, Remark};
pub use save::save;
pub use selection::IdFilter;
pub use settings::ExamineSettings;

/// One component on one Hermes. Its JSON is part of the interface.
#[derive(Serialize)]
pub struct Examined {
    pub name: String,
    pub kind: &'static str,
    pub path: String,
    pub hermes: String,
    /// Whether Hermes put it to use.
    pub ran: bool,
    /// The checks that applied to it, were made in full, and found nothing.
    pub holds: Vec<ExamCheck>,
    pub tools: Vec<String>,
    pub hooks: Vec<String>,
    pub skills: Vec<String>,
    #[serde(skip)]
    pub remarks: Vec<Remark>,
    /// An installer, or a second way to install a plugin.
    #[serde(skip)]
    pub is_secondary: bool,
}

/// `command` is the one that examines this project on this Hermes.
pub fn examine(examiner: &Examiner, command: &[String]) -> Result<Vec<Examined>> {
    let chosen = examiner.components.iter().filter(|one| examiner.selection.has(&[&one.name]));
    let one = |component: Option<&Component>| {
        let Some(component) = component else {
            // Beside the first turns, it costs no time.
            return examiner.control().map(|_| None);
        };
        let mut examinee = Examinee::new(examiner, component);
        let ran = checks::examine(&mut examinee);
        Ok(Some(conclude(&examinee, ran, command)))
    };
    at_once([None].into_iter().chain(chosen.map(Some)), one).into_iter().flatten_ok().collect()
}

fn conclude(examinee: &Examinee, ran: bool, command: &[String]) -> Examined {
    let (examiner, component) = (examinee.examiner, examinee.component);
    let record = std::mem::take(&mut *examinee.record());
    let complete = |mut remark: Remark| {
        remark.id = [&*component.name, remark.check.name(), &remark.subject]
            .join(":")
            .trim_end_matches(':')
            .into();
        (remark.component, remark.hermes) = (component.name.clone(), examiner.hermes.label());
        remark.replay =
            crate::text::shell_words(command.iter().chain([&"--only".into(), &remark.id]));
        remark.known = examiner.settings.known.contains(&remark.id);
        remark.at = in_project(examiner.sources, examinee, &remark.at);
        // A scenario in which it is not at work would otherwise pass.
        let guard = remark.guard.iter_mut().filter(|_| remark.check != ExamCheck::Loads && ran);
        let turn = guard.flat_map(|guard| &mut guard.steps).find(|step| step.get("chat").is_some());
        if let Some(turn) = turn.filter(|turn| turn["expect"].get("exit").is_none()) {
            document::merge(turn, json!({ "require": checks::loads::working(examinee) }));
        }
        remark
    };
    // Before `--only` hides any: a check does not hold because its findings were not asked for.
    let spoilt = record
        .remarks
        .iter()
        .filter(|one| one.level != Level::Note)
        .map(|one| one.check)
        .collect_vec();
    let all =
        record.remarks.into_iter().map(complete).filter(|one| examiner.selection.shows(one, ran));
    // One fault may show in many turns, and one line may serve many tools.
    let all = all.sorted_by_key(|one| (one.level, one.check)).unique_by(|one| one.id.clone());
    let cause = |one: &Remark| match one.at.line.filter(|_| one.is_finding()) {
        Some(_) => format!("{:?} {:?} {:?}", one.check, one.place(), one.fix),
        None => one.id.clone(),
    };
    let remarks = all.unique_by(cause).collect_vec();
    let holds = |check: &ExamCheck| ran && examinee.wants(*check) && !spoilt.contains(check);
    let hooks =
        examinee.registered.iter().filter(|one| one.kind == "hook").map(|one| one.name.clone());
    let events = if let Kind::Hook(hook) = &component.kind { hook.events.clone() } else { vec![] };
    Examined {
        name: component.name.clone(),
        kind: component.kind_name(),
        path: if component.path.is_empty() { ".".into() } else { component.path.clone() },
        hermes: examiner.hermes.label(),
        ran,
        holds: record.tried.into_iter().filter(holds).collect(),
        tools: examinee.tools.iter().map(|tool| tool.name.clone()).collect(),
        hooks: hooks.chain(events).collect(),
        skills: component
            .skills()
            .iter()
            .map(|skill| examiner.sources.folder_name(skill))
            .collect(),
        is_secondary: matches!(component.kind, Kind::Installer(_))
            || component.plugin().is_some_and(|one| one.is_alternative),
        remarks,
    }
}

/// The project's own name for a file of a world. A script stands for all that it does.
fn in_project(sources: &Sources, examinee: &Examinee, at: &SourceLine) -> SourceLine {
    let own = &examinee.component.path;
    let Some(seen) = &at.file else {
        return SourceLine { file: sources.has(own).then(|| own.clone()), line: None };
    };
    let copy = pattern(&format!("^~/({}|.*?plugins/[^/]+)/", set_up::PROJECT));
    let (rest, folder) =
        (copy.replace(seen, ""), examinee.plugin.as_ref().and_then(|one| one.folder.as_ref()));
    let in_folder = folder.filter(|_| seen.starts_with('~')).map(|folder| join(folder, &rest));
    let exact = in_folder.into_iter().chain([rest.to_string()]).find(|file| sources.has(file));
    let file = exact.or_else(|| {
        sources.shipped("").find(|file| file.ends_with(&format!("/{rest}"))).map(String::from)
    });
    SourceLine { line: at.line.filter(|_| file.is_some()), file }
}
