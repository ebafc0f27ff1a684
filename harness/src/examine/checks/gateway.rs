//! What takes a gateway: two profiles in one process, slash commands, and platforms.

use serde_json::{Value, json};

use super::{calls, hooks, loads, profiles, secrets, tools};
use crate::examine::document::{Document, text};
use crate::examine::examinee::Examinee;
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::samples::{self, WORDS};
use crate::examine::seen::Seen;
use crate::examine::set_up;
use crate::machine::observer::CallKind;

fn by_telegram(document: Document, step: Value, more: Value) -> Document {
    document.then(step).ending(json!({ "via": "telegram" })).ending(more)
}

/// `blocked` are the calls that a guard stopped on the command line.
pub fn turns(examinee: &Examinee, blocked: &[Value]) -> Vec<Remark> {
    let can_multiplex =
        examinee.examiner.hermes.release.is_from(17) && examinee.wants(ExamCheck::OwnProfile);
    let mut document = examinee.document();
    document = document.with_config(json!({ "approvals": { "destructive_slash_confirm": false } }));
    let first = [
        &blocked[..blocked.len().min(2)],
        &examinee.tool_calls(WORDS[0]),
        &[set_up::harmless_call()],
    ]
    .concat();
    document = by_telegram(
        document,
        set_up::chat(&format!("Remember the {}.", WORDS[0]), &first),
        json!({ "keep": true }),
    );
    if can_multiplex {
        let dot_env = examinee.dot_env("work").unwrap_or("".into());
        let work = document.profile().clone();
        document = document
            .with(json!({ "profiles": { "work": work } }))
            .with(json!({ "profiles": { "work": { "files": { ".env": dot_env } } } }));
        document = document.with_config(json!({ "gateway": { "multiplex_profiles": true } }));
        document = by_telegram(
            document,
            examinee.turn(WORDS[1]),
            json!({ "profile": "work", "sender": 8 }),
        );
        if !examinee.hosts.is_empty() {
            document = by_telegram(document, examinee.turn("numbat"), json!({ "sender": 9 }));
        }
    }
    let count = document.steps.len();
    let commands = examinee.registered.iter().filter(|one| one.kind == "command");
    let typed =
        commands.flat_map(|one| [format!("/{}", one.name), format!("/{} {}", one.name, WORDS[0])]);
    let built_in = [
        ("/compress", examinee.has_engine()),
        ("/new", examinee.has_hook(|name| name == "on_session_reset")),
    ];
    for line in typed.chain(built_in.into_iter().filter(|one| one.1).map(|one| one.0.into())) {
        document = by_telegram(
            document,
            json!({ "chat": text(line), "model": [], "timeout": 15 }),
            Value::Null,
        );
    }
    let check = if can_multiplex { ExamCheck::OwnProfile } else { ExamCheck::Loads };
    let steps = examinee.play_all(check, "a gateway", document);
    let Some((turns, _)) = steps.split_at_checked(count) else { return vec![] };
    let mut remarks: Vec<_> = steps.iter().flat_map(|seen| judge(examinee, seen)).collect();
    match turns
        .iter()
        .find(|seen| seen.observation().turn.as_ref().is_none_or(|turn| turn.prompt.is_none()))
    {
        Some(seen) => {
            let message =
                format!("A message on Telegram did not reach the model: {}", seen.failure());
            remarks.push(check.unchecked("gateway", message, calls::GIVE_SET_UP));
        }
        None => {
            remarks.extend(hooks::unguarded(examinee, &turns[0], blocked));
            remarks.extend(profiles::multiplexed(examinee, turns));
        }
    }
    remarks
}

fn judge(examinee: &Examinee, seen: &Seen) -> Vec<Remark> {
    let leaks = secrets::leaks(examinee, seen, "Through the gateway");
    // A command may rightly give no answer, and other calls may go on in the background.
    let hangs = calls::unfinished(seen).filter(|call| call.kind == CallKind::Command);
    let hangs = Vec::from_iter(hangs.and_then(|_| calls::endless(examinee, seen)));
    [calls::raised(examinee, seen), hooks::answers(seen), tools::results(seen), hangs, leaks]
        .concat()
}

/// Starts a gateway with the plugin's platforms turned on.
pub fn platforms(examinee: &Examinee) -> Vec<Remark> {
    let Some(platform) = examinee.registered.iter().find(|one| one.kind == "platform") else {
        return vec![];
    };
    let optional = examinee.plugin.iter().flat_map(|plugin| &plugin.manifest.optional_env);
    let optional = optional.filter(|name| !examinee.variables.contains(name));
    let env: Value = optional
        .filter_map(|name| Some((name.clone(), samples::variable(name, "default")?)))
        .collect();
    let document = examinee.document_with(text(json!({ "env": env })));
    let document =
        document.with_config(text(json!({ "platforms": { &platform.name: { "enabled": true } } })));
    let document = by_telegram(document, set_up::chat("Hello.", &[]), Value::Null);
    let Some(seen) = examinee.play(ExamCheck::Loads, "its platform", document) else {
        return vec![];
    };
    if !loads::is_at_work(examinee, &seen) {
        let message = format!(
            "It is not at work in a gateway with `{}` turned on: {}",
            platform.name,
            seen.failure()
        );
        return vec![
            ExamCheck::Loads.unchecked("platform", message, calls::GIVE_SET_UP).at(&platform.at),
        ];
    }
    let is_slip = |remark: &Remark| {
        seen.plugins().calls.iter().any(|call| call.name == remark.subject && calls::is_slip(call))
    };
    let mut remarks = calls::raised(examinee, &seen);
    remarks.retain(is_slip);
    let mut connections = seen.plugins().calls.iter().filter(|call| {
        call.name == "connect" && matches!(call.kind, CallKind::Method | CallKind::Task)
    });
    if remarks.is_empty() && !connections.any(|call| call.returned == true) {
        let message = format!(
            "The platform `{}` does not connect, since its service is not here.",
            platform.name
        );
        remarks.push(
            ExamCheck::Loads.unchecked("platform", message, calls::GIVE_SET_UP).at(&platform.at),
        );
    }
    remarks
}
