//! `loads`, for skills and profile distributions: Hermes installs them, and the model can read each.

use serde_json::{Value, json};

use crate::examine::discover::{Kind, join};
use crate::examine::document::{Document, HOME, text};
use crate::examine::examinee::Examinee;
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::seen::Seen;
use crate::examine::set_up::{self, PROJECT};
use crate::machine::observer::SourceLine;

const PROFILE: &str = "examined";

/// It ends with a turn in which the model opens each skill.
pub fn scenario(examinee: &Examinee) -> Document {
    let (component, sources) = (examinee.component, examinee.examiner.sources);
    let view =
        |skill: &String| set_up::call("skill_view", json!({ "name": sources.folder_name(skill) }));
    let turn =
        set_up::chat("Read the skills.", &Vec::from_iter(component.skills().iter().map(view)));
    if matches!(component.kind, Kind::Skills(_)) {
        return examinee.document().then(turn);
    }
    let source = format!("{HOME}/{PROJECT}/{}", component.path);
    let install = json!({ "hermes": text(["profile", "install", &source, "--name", PROFILE, "--yes"]), "expect": { "exit": 0 } });
    // Its config names a real model.
    let settings = [("provider", "custom"), ("default", "mock"), ("base_url", "{{model.url}}")];
    let settings =
        settings.map(|(key, value)| format!("hermes -p {PROFILE} config set model.{key} {value}"));
    let choose_model = json!({ "sh": settings.join(" &&\n") });
    examinee
        .document()
        .then(install)
        .then(choose_model)
        .then(turn)
        .ending(json!({ "profile": PROFILE }))
}

/// Whether it ran.
pub fn examine(examinee: &Examinee) -> bool {
    let steps = examinee.play_all(ExamCheck::Loads, "its skills", scenario(examinee));
    let manifest =
        SourceLine { file: Some(join(&examinee.component.path, "distribution.yaml")), line: None };
    match &steps[..] {
        [install, _, _] if !install.has_succeeded() => {
            let message = format!("`hermes profile install` fails: {}", install.failure());
            examinee.say([match install.printed().contains("requires Hermes")
                || install.printed().contains("invalid choice")
            {
                true => ExamCheck::Loads.unchecked(
                    "",
                    message,
                    "Name the Hermes that it is made for with --hermes.",
                ),
                false => ExamCheck::Loads
                    .finding("", message, install.document.clone())
                    .fix("Mend what that names."),
            }
            .at(&manifest)]);
            false
        }
        [.., turn] if turn.has_succeeded() => {
            examinee.say(unread(examinee, turn));
            true
        }
        [.., turn] => {
            let message = format!("A turn with it did not end well: {}", turn.failure());
            examinee.say([ExamCheck::Loads.unchecked("", message, super::calls::GIVE_SET_UP)]);
            false
        }
        [] => false,
    }
}

fn unread(examinee: &Examinee, turn: &Seen) -> Vec<Remark> {
    let sources = examinee.examiner.sources;
    let remark = |(index, (skill, (_, result))): (usize, (&String, (&Value, &String)))| {
        let (name, file) = (sources.folder_name(skill), join(skill, "SKILL.md"));
        let (at, source) =
            (SourceLine { file: Some(file.clone()), line: Some(1) }, sources.read(&file));
        let answer: Value = serde_json::from_str(result).unwrap_or_default();
        let Some(error) = answer["error"].as_str() else {
            let header = source.strip_prefix("---\n")?.split("\n---").next()?;
            let message = format!(
                "The header of the skill `{name}` is not YAML, so Hermes guesses at it: {}",
                crate::yaml::parse(header).err()?
            );
            return Some(ExamCheck::Loads.note(&name, message).at(&at));
        };
        let guard = turn
            .expecting(json!({ "tools": { index.to_string(): { "json": { "success": true } } } }));
        let remark = ExamCheck::Loads.finding(
            &name,
            format!("The model cannot open the skill `{name}`: {error}"),
            guard,
        );
        let is_meant = ["platform", "disabled"].iter().any(|word| error.contains(word));
        Some(
            remark
                .fix("Mend what that names.")
                .at(&at)
                .doubted(is_meant.then_some("That may be meant.")),
        )
    };
    examinee.component.skills().iter().zip(turn.results()).enumerate().filter_map(remark).collect()
}
