//! `hooks`: each is fired, and answers in a form that Hermes acts on.

use itertools::Itertools;
use serde_json::{Value, json};

use super::calls;
use crate::error::nearest;
use crate::examine::document::text;
use crate::examine::examinee::Examinee;
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::seen::Seen;
use crate::examine::set_up;
use crate::hermes::hooks::{ALL, OF_A_TURN, blocks, means_no, wanted_form};
use crate::machine::observer::{CallKind, Callback};
use crate::text::shorten;

const BLOCK: &str =
    r#"Return {"action": "block", "message": WHY}, with a message that is not empty."#;

/// Whether an error stands in place of a tool's result, as when a hook has blocked the call.
pub fn is_refusal(result: &str) -> bool {
    result.starts_with(r#"{"error""#)
}

/// Whether the model was refused the call that this hook was asked about.
pub fn was_stopped(seen: &Seen, call: &Callback) -> bool {
    let (tool, args) = (text(call.input["tool_name"].clone()), text(call.input["args"].clone()));
    let mut results =
        seen.results().into_iter().filter(|(one, _)| one["tool"] == tool && one["args"] == args);
    results.next().is_some_and(|(_, result)| is_refusal(result))
}

pub fn answers(seen: &Seen) -> Vec<Remark> {
    let remark = |call: &Callback| {
        let (name, answer) = (&call.name, shorten(&call.returned.to_string(), 160));
        let guard =
            || seen.expecting_no(call, text(json!({ "returned": { "is": call.returned } })));
        if name == "pre_tool_call" && is_ignored_refusal(seen, call) {
            let tool = call.input["tool_name"].as_str().unwrap_or_default();
            let message = format!(
                "The `{name}` hook answers {answer} for a call of `{tool}`, which does not stop it."
            );
            let remark = ExamCheck::Hooks.finding(&format!("{name}-answer"), message, guard());
            return Some(remark.effect("Hermes runs the tool, and logs nothing.").fix(BLOCK));
        }
        let form = wanted_form(name, &call.returned)?;
        let remark = ExamCheck::Hooks.finding(
            &format!("{name}-answer"),
            format!("The `{name}` hook answers {answer}."),
            guard(),
        );
        Some(remark.effect("Hermes ignores that, and logs nothing.").fix(format!("Return {form}.")))
    };
    seen.calls(CallKind::Hook).filter_map(|call| Some(remark(call)?.at(&call.at))).collect()
}

/// A bare text or truth value is a verdict only if it depends on the call.
fn is_ignored_refusal(seen: &Seen, call: &Callback) -> bool {
    let others = || {
        seen.calls(CallKind::Hook)
            .filter(|other| other.name == call.name && other.at.file == call.at.file)
    };
    let first = others().next().map_or(&Value::Null, |first| &first.returned);
    let is_refusal = match &call.returned {
        Value::Bool(false) => others().any(|other| other.returned != false),
        Value::Bool(true) => others().any(|other| other.returned != true) && *first != true,
        Value::String(words) => {
            means_no(&json!({ "action": words }))
                || others().any(|other| !other.returned.is_string())
        }
        answer => means_no(answer) && !blocks(answer),
    };
    is_refusal && call.returned != "" && !was_stopped(seen, call)
}

/// The calls that a guard stopped.
pub fn blocked(seen: &Seen) -> Vec<Value> {
    let stops = |call: &&Callback| {
        call.name == "pre_tool_call" && blocks(&call.returned) && was_stopped(seen, call)
    };
    let call = |one: &Callback| {
        set_up::call(one.input["tool_name"].as_str().unwrap_or_default(), one.input["args"].clone())
    };
    seen.calls(CallKind::Hook).filter(stops).map(call).collect()
}

/// `seen` came by the gateway, with calls that were stopped on the command line.
pub fn unguarded(examinee: &Examinee, seen: &Seen, blocked: &[Value]) -> Option<Remark> {
    let is_through = |(call, result): &(&Value, &String)| {
        blocked.iter().any(|one| one["tool"] == call["tool"] && one["args"] == call["args"])
            && !is_refusal(result)
    };
    let (index, (call, _)) = seen.results().into_iter().find_position(is_through)?;
    let guard =
        seen.expecting(json!({ "tools": { index.to_string(): { "matches": r#"^\{"error""# } } }));
    let message = format!(
        "The guard stops a call of {} on the command line, and lets the same call through on Telegram.",
        call["tool"]
    );
    let at = examinee
        .registered
        .iter()
        .find(|one| one.name == "pre_tool_call")
        .map(|one| one.at.clone());
    let remark = ExamCheck::Hooks.finding("gateway", message, guard).at(&at.unwrap_or_default());
    Some(remark.effect("Hermes runs the tool.").fix(
        "Decide by what the hook is passed, and not by state that only the command line sets.",
    ))
}

/// The hooks that no ordinary turn fires, each in a turn of its own.
pub fn rare(examinee: &Examinee) -> Vec<Remark> {
    let mut remarks = Vec::new();
    let mut judge = |title, step: Value| {
        if let Some(seen) = examinee.play(ExamCheck::Hooks, title, examinee.document().then(step)) {
            remarks.extend(calls::raised(examinee, &seen).into_iter().chain(answers(&seen)));
            remarks.extend(super::shell_hooks::judge(examinee, &seen));
        }
    };
    if examinee.has_hook(|name| name.contains("api_") && name.contains("error")) {
        let model = json!([{ "status": 400, "error": "The request is not valid." }]);
        judge(
            "a refused request",
            json!({ "chat": "Hello.", "model": model, "timeout": set_up::PATIENCE, "expect": { "exit": "any" } }),
        );
    }
    if examinee.has_hook(|name| name.starts_with("subagent_")) {
        // Hermes ends a turn while its subagents still work.
        let wait = r#"timeout 15 sh -c 'until grep -qsE "[Ss]ubagent.*(complet|finish)|reason=text_response" ~/.hermes/logs/agent.log; do sleep 0.2; done'"#;
        let calls = [
            set_up::call("delegate_task", json!({ "goal": "Say hello." })),
            set_up::call("terminal", json!({ "command": wait })),
            set_up::harmless_call(),
        ];
        judge("a subagent", set_up::chat("Delegate it.", &calls));
    }
    remarks
}

/// Once every scenario has been played.
pub fn never_fired(examinee: &Examinee, first: &Seen) -> Vec<Remark> {
    let called = examinee.record().called.clone();
    let hooks =
        examinee.registered.iter().filter(|one| ["hook", "middleware"].contains(&&*one.kind));
    let idle = hooks.filter(|one| {
        !called.iter().any(|(kind, name)| *kind != CallKind::Method && *name == one.name)
    });
    let is_idle = examinee.has_engine() && !called.contains(&(CallKind::Method, "compress".into()));
    let idle_engine = is_idle.then(|| {
        ExamCheck::Hooks.unchecked(
            "compress",
            "Hermes never had the engine compress.",
            "Write a scenario with a small `model.context_length`.",
        )
    });
    idle.map(|hook| {
        let (name, unknown) = (&hook.name, format!("registered unknown {} '{}'", hook.kind, hook.name));
        let remark = match first.warning(&unknown) {
            Some(_) if ALL.contains(&&**name) => {
                ExamCheck::Hooks.unchecked(name, format!("This Hermes has no hook `{name}`."), "Name a later one with --hermes.")
            }
            Some(_) => {
                let guard = first.expecting(json!({ "warnings": { "lacks": text(unknown) } }));
                let fix = nearest(name, ALL).map_or("Use a hook that Hermes has.".into(), |near| format!("Did you mean `{near}`?"));
                let remark = ExamCheck::Hooks.finding(name, format!("It registers `{name}`, which is no {} of Hermes.", hook.kind), guard);
                remark.effect("Hermes logs a warning, and never calls it.").fix(fix)
            }
            None if examinee.is_memory() && OF_A_TURN.contains(&&**name) => ExamCheck::Hooks.note(
                name,
                format!("Its `{name}` hook never fires, since this Hermes drops the hooks of a memory provider."),
            ),
            None => ExamCheck::Hooks.unchecked(name, format!("No turn here fires the `{name}` {}.", hook.kind), "Write a scenario that does."),
        };
        remark.at(&hook.at)
    })
    .chain(idle_engine)
    .collect()
}
