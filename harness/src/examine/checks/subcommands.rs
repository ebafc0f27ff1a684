//! `tools`, for the subcommands that a plugin adds to `hermes`: none crashes.

use itertools::Itertools;
use serde_json::json;

use super::calls;
use crate::examine::discover::{Plugin, join};
use crate::examine::document::text;
use crate::examine::examinee::{Examinee, at_once};
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::samples;
use crate::examine::seen::Seen;
use crate::machine::observer::{CallKind, Callback, Registered};
use crate::text::shorten;

/// `hermes NAME`, and each command below it.
pub fn judge(examinee: &Examinee) -> Vec<Remark> {
    let named = examinee
        .registered
        .iter()
        .filter(|one| one.kind == "cli_command")
        .map(|one| one.name.clone());
    let has_module = |plugin: &&Plugin| {
        plugin.is_memory && examinee.examiner.sources.has(&join(&examinee.component.path, "cli.py"))
    };
    let names = named
        .chain(examinee.plugin.iter().filter(has_module).map(|plugin| plugin.name.clone()))
        .unique();
    let run = |words: Vec<String>| {
        let step =
            json!({ "hermes": text(words.clone()), "timeout": 20, "expect": { "exit": "any" } });
        examinee.play(
            ExamCheck::Tools,
            &format!("hermes {}", words.join(" ")),
            examinee.document().then(step),
        )
    };
    let mut remarks = Vec::new();
    for name in names {
        let Some(help) = run(vec![name.clone(), "--help".into()]) else { continue };
        if let Some(remark) = crash(examinee, &help, &name) {
            let effect =
                "Hermes hides the failure, and the command lacks its options and subcommands.";
            remarks.push(remark.effect(effect));
            continue;
        }
        let leaves =
            help.registered("subcommand").filter(|one| one.name.split(' ').next() == Some(&name));
        let judge = |leaf: &Registered| crash(examinee, &run(words(leaf))?, &leaf.name);
        remarks.extend(at_once(leaves.unique_by(|one| &one.name), judge).into_iter().flatten());
    }
    remarks
}

fn words(leaf: &Registered) -> Vec<String> {
    let required = leaf.schema.as_array().into_iter().flatten().flat_map(|argument| {
        let value = samples::sample(argument["title"].as_str().unwrap_or_default(), argument);
        let value = value.as_str().map_or(value.to_string(), String::from);
        argument["flag"].as_str().map(String::from).into_iter().chain([value])
    });
    leaf.name.split(' ').map(String::from).chain(required).collect()
}

fn crash(examinee: &Examinee, seen: &Seen, command: &str) -> Option<Remark> {
    let subject = format!("hermes-{}", command.replace(' ', "-"));
    if seen.has_timed_out() {
        let message = format!("`hermes {command}` keeps running, as a server or a login does.");
        return Some(ExamCheck::Tools.unchecked(
            &subject,
            message,
            "Write a scenario with a background step.",
        ));
    }
    let is_crash = |call: &&Callback| {
        let is_own =
            matches!(call.kind, CallKind::Method | CallKind::Other) && call.name != "register";
        is_own && call.raised.as_ref().is_some_and(|raised| !raised.starts_with("SystemExit"))
    };
    let call = seen.plugins().calls.iter().find(is_crash)?;
    let raised = call.raised.as_ref()?;
    let message = format!("`hermes {command}` raises {}", shorten(raised, 300));
    let wants_a_user = raised
        .starts_with("EOFError")
        .then(|| "Write a scenario that answers it in a `terminal`.".into());
    if let Some(set_up) = wants_a_user.or_else(|| calls::lacking(examinee, seen, call)) {
        return Some(ExamCheck::Tools.unchecked(&subject, message, set_up).at(&call.at));
    }
    let checks = json!({ "plugins": { "calls": { "none": { "raised": { "contains": text(raised.as_str()) } } } } });
    let remark = ExamCheck::Tools.finding(&subject, message, seen.expecting(checks)).at(&call.at);
    let has_lacked = calls::involves_a_server(seen, call) || calls::has_reached_out(seen, call);
    let doubt =
        (has_lacked && !calls::is_slip(call)).then_some("It had no real server to talk to.");
    Some(
        remark
            .effect("The user gets a traceback.")
            .fix("Mend the cause, or catch it and say what is wrong.")
            .doubted(doubt),
    )
}
