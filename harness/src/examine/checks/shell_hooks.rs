//! `hooks`, for shell hooks: each starts, ends well, and prints what Hermes acts on.

use serde_json::{Value, json};

use super::calls::{GIVE_SET_UP, names_a_variable};
use super::hooks::is_refusal;
use crate::examine::discover::Kind;
use crate::examine::examinee::Examinee;
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::seen::Seen;
use crate::examine::set_up::PROJECT;
use crate::hermes::hooks::means_no;
use crate::machine::observer::{CallKind, SourceLine};
use crate::text::{last_lines, pattern, shorten};

const BLOCK: &str = r#"Print {"action": "block", "message": WHY} and exit with 0."#;

pub fn judge(examinee: &Examinee, seen: &Seen) -> Vec<Remark> {
    let script = SourceLine { file: Some(examinee.component.path.clone()), line: None };
    let is_guessed = matches!(&examinee.component.kind, Kind::Hook(hook) if hook.events.is_empty());
    let (mut remarks, hooks) = (Vec::new(), seen.observation().hooks.iter().flatten());
    for (index, hook) in hooks.enumerate() {
        examinee.record().called.push((CallKind::ShellHook, hook.event.clone()));
        let Some(exit) = hook.exit.filter(|exit| *exit != 0) else { continue };
        let (event, words) = (&hook.event, shorten(&last_lines(hook.stderr.trim(), 1), 300));
        let is_crash = exit != 2
            || hook.stderr.contains("Traceback")
            || hook.stderr.to_lowercase().contains("syntax error");
        let is_stopped = |(call, result): &(&Value, &String)| {
            call["tool"] == hook.input["tool_name"] && is_refusal(result)
        };
        if event == "pre_tool_call" && !is_crash && seen.results().iter().any(is_stopped) {
            continue;
        }
        let guard = seen.expecting(json!({ "hooks": { index.to_string(): { "exit": 0 } } }));
        let message = format!("On `{event}` the hook exits with {exit}: {words}");
        let remark = ExamCheck::Hooks.finding(event, message.trim_end_matches(": "), guard);
        let cannot_start = ["ModuleNotFoundError", "SyntaxError", "syntax error", "NameError"]
            .iter()
            .any(|one| hook.stderr.contains(one));
        remarks.push(
            match () {
                () if words.contains("not found") || names_a_variable(&words) => {
                    ExamCheck::Hooks.unchecked(event, remark.message, GIVE_SET_UP)
                }
                () if !is_crash && event == "pre_tool_call" => {
                    remark.effect("This Hermes runs the tool anyway.").fix(BLOCK)
                }
                () => remark
                    .effect("Hermes logs a warning, and goes on as if it had allowed the call.")
                    .fix("Mend the cause.")
                    .doubted((is_guessed && !cannot_start).then_some(
                        "The project names no event for it, so this may be the wrong one.",
                    )),
            }
            .at(&last_line_of_project(&hook.stderr).unwrap_or(script.clone())),
        );
    }
    for call in seen.calls(CallKind::ShellHook).filter(|call| call.returned.is_null()) {
        let printed = call.input.as_str().unwrap_or_default().trim();
        // A line before the answer spoils it.
        let mut answers =
            printed.lines().chain([printed]).filter_map(|one| serde_json::from_str(one).ok());
        let is_refusal = answers.any(|answer| means_no(&answer));
        if is_refusal && call.name == "pre_tool_call" {
            let guard = seen.expecting_no(
                call,
                crate::examine::document::text(json!({ "input": { "is": call.input } })),
            );
            let message = format!(
                "The hook prints {:?}, which does not stop the tool.",
                shorten(printed, 160)
            );
            let remark =
                ExamCheck::Hooks.finding("pre_tool_call-answer", message, guard).at(&script);
            remarks.push(
                remark
                    .effect("Hermes runs the tool.")
                    .fix(format!("{BLOCK} Print nothing else on stdout.")),
            );
        }
    }
    remarks
}

/// In a traceback, or in a shell's complaint.
fn last_line_of_project(printed: &str) -> Option<SourceLine> {
    let line = pattern(&format!(r#"/{PROJECT}/([^":\n]+)(?:", line |: line |: |:)(\d+)"#));
    let found = line.captures_iter(printed).last()?;
    Some(SourceLine { file: Some(found[1].into()), line: found[2].parse().ok() })
}

/// Once every scenario has been played.
pub fn never_started(examinee: &Examinee) -> Vec<Remark> {
    let events = examinee.base.profile()["config"]["hooks"].as_object().into_iter().flatten();
    let called = examinee.record().called.clone();
    let idle = events
        .map(|(event, _)| event)
        .filter(|event| !called.contains(&(CallKind::ShellHook, (*event).clone())));
    idle.map(|event| {
        ExamCheck::Hooks.unchecked(
            event,
            format!("No turn here starts it on `{event}`."),
            "Write a scenario that does.",
        )
    })
    .collect()
}
