//! `declared`: the manifest's promises are kept.

use itertools::Itertools;
use pep440_rs::VersionSpecifiers;
use serde_json::json;

use super::calls;
use crate::examine::discover::Plugin;
use crate::examine::document::text;
use crate::examine::examinee::Examinee;
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::samples::WORDS;
use crate::examine::seen::Seen;
use crate::hermes::hooks;
use crate::install::Hermes;
use crate::machine::observer::SourceLine;
use crate::release::Release;
use crate::text::pattern;

/// A bare version is the least, as Hermes reads it.
fn range(plugin: &Plugin) -> Option<VersionSpecifiers> {
    let written = plugin.manifest.requires_hermes.as_ref()?;
    written.parse().or_else(|_| format!(">={written}").parse()).ok()
}

/// Its `requires_hermes`, if that rules this Hermes out.
pub fn excluding(plugin: &Plugin, hermes: &Hermes) -> Option<VersionSpecifiers> {
    range(plugin).filter(|range| !range.contains(&hermes.release.0))
}

pub fn promises(examinee: &Examinee, seen: &Seen) -> Vec<Remark> {
    let Some(manifest) = examinee.plugin.as_ref().map(|plugin| &plugin.manifest) else {
        return vec![];
    };
    let (Some(file), sources) = (&manifest.file, examinee.examiner.sources) else { return vec![] };
    examinee.has_tried(ExamCheck::Declared);
    let is_registered = |kind: &str, name: &String| {
        (kind == "tool" && examinee.tools.iter().any(|tool| tool.name == *name))
            || examinee.registered.iter().any(|one| one.kind == kind && one.name == *name)
    };
    let (mut remarks, has_idle_engine) = (Vec::new(), super::loads::engine(seen).is_some());
    for (kind, promised) in [("tool", &manifest.provides_tools), ("hook", &manifest.provides_hooks)]
    {
        for name in promised.iter().filter(|name| !is_registered(kind, name)) {
            let at = SourceLine { file: Some(file.clone()), line: sources.line_of(file, name) };
            let message =
                format!("The manifest promises the {kind} `{name}`, which is never registered.");
            let call = pattern(&format!(
                r#"register_{kind}\(\s*(\w+\s*=\s*)?["']{}["']"#,
                regex::escape(name)
            ));
            let is_conditional = sources
                .python(&examinee.component.path)
                .any(|file| call.is_match(&sources.read(file)));
            let is_later = kind == "hook"
                && hooks::is_from_0_20(name)
                && !examinee.examiner.hermes.release.is_from(20);
            if kind == "tool" && has_idle_engine {
                let message =
                    format!("The tool `{name}` may be the engine's, which Hermes did not use.");
                remarks.push(
                    ExamCheck::Declared
                        .unchecked("engine", message, "Mend the engine first.")
                        .at(&at),
                );
                continue;
            } else if is_conditional || is_later {
                let message = format!(
                    "The {kind} `{name}` is registered only under a condition that was not met."
                );
                remarks
                    .push(ExamCheck::Declared.unchecked(name, message, calls::GIVE_SET_UP).at(&at));
                continue;
            }
            // Either side may be mended.
            let folder = examinee.plugin.as_ref().map_or("", |plugin| &plugin.name);
            let copy = format!(
                "{{{{hermes_home}}}}/plugins/{folder}/{}",
                crate::examine::discover::file_name(file)
            );
            let is_kept = text(
                json!({ "plugins": { "registered": { "some": { "kind": kind, "name": name } } } }),
            );
            let is_dropped = |key: &str| json!({ "files": { &copy: { "yaml": { format!("provides_{kind}s"): { key: if key == "lacks" { text(name.as_str()) } else { false.into() } } } } } });
            let guard = seen
                .expecting(json!({ "any": [is_kept, is_dropped("lacks"), is_dropped("exists")] }));
            let remark = ExamCheck::Declared.finding(name, message, guard).at(&at);
            remarks.push(
                remark
                    .effect("Hermes lists it, and logs nothing.")
                    .fix("Register it, or take it out of the manifest.")
                    .doubted(
                        (kind == "hook" && examinee.is_memory())
                            .then_some("It may mean the provider's method of that name."),
                    ),
            );
        }
        let is_listed = |name: &String| {
            promised.contains(name) || (kind == "hook" && manifest.listed_hooks.contains(name))
        };
        let undeclared =
            examinee.registered.iter().filter(|one| one.kind == kind && !is_listed(&one.name));
        let undeclared =
            undeclared.filter(|_| kind == "hook" || !promised.is_empty()).collect_vec();
        if let Some(first) = undeclared.first() {
            let names = undeclared.iter().map(|one| format!("`{}`", one.name)).join(", ");
            let message = format!("It registers {names}, which `provides_{kind}s` does not list.");
            remarks.push(
                ExamCheck::Declared.note(&format!("unlisted-{kind}s"), message).at(&first.at),
            );
        }
    }
    remarks
}

/// A turn on the oldest release that the manifest allows. `known` are the remarks on this one.
pub fn oldest_release(examinee: &Examinee, known: &[Remark]) -> Vec<Remark> {
    let Some(range) = examinee.plugin.as_ref().and_then(range) else { return vec![] };
    let oldest = Release::official()
        .into_iter()
        .filter(|one| one.has_wheel() && range.contains(&one.0))
        .min();
    let Some(oldest) = oldest.filter(|oldest| *oldest < examinee.examiner.hermes.release) else {
        return vec![];
    };
    let document = examinee
        .document()
        .then(examinee.turn(WORDS[0]))
        .ending(json!({ "release": oldest.to_string() }));
    let Some(seen) = examinee.play(ExamCheck::Declared, &format!("a turn on {oldest}"), document)
    else {
        return vec![];
    };
    let condition = format!("On Hermes {oldest}, which `requires_hermes` allows");
    super::new_faults(examinee, &seen, known, ExamCheck::Declared, &condition)
        .into_iter()
        .map(|remark| remark.fix("Raise `requires_hermes`, or do without what that release lacks."))
        .collect()
}
