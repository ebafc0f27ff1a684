//! `tools`: the model is told of each tool's arguments, and each tool answers.

use itertools::Itertools;
use serde_json::json;

use super::{calls, loads};
use crate::examine::document::text;
use crate::examine::examinee::Examinee;
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::samples::WORDS;
use crate::examine::seen::Seen;
use crate::examine::set_up;
use crate::machine::observer::{CallKind, Callback, Reach, Registered, SourceLine};
use crate::text::shorten;

const MAX_TURNS: usize = 3;

/// A turn in which every tool is called once, and then a look for processes. It is played again
/// if it shows more tools, or if one of them keeps it from ending.
pub fn exercise(examinee: &mut Examinee) -> Option<Vec<Seen>> {
    let mut left_out = Vec::new();
    for round in 1.. {
        let mut all = vec![set_up::harmless_call()];
        if examinee.has_hook(|name| {
            ["tool", "approval", "verify", "terminal"].iter().any(|one| name.contains(one))
        }) {
            all.extend(set_up::provocations());
        }
        all.extend(examinee.first_calls());
        let turn = set_up::chat(&format!("Remember the {}.", WORDS[0]), &all);
        let document = examinee.document().then(turn).then(json!({ "probe": "processes_left" }));
        let steps = examinee.play_all(ExamCheck::Loads, "a turn with every tool", document);
        let turn = steps.first()?;
        let has_more = loads::learn(examinee, turn) && round == 1;
        let stuck = calls::unfinished(turn).or(turn
            .plugins()
            .calls
            .iter()
            .rfind(|call| call.kind == CallKind::Tool && !turn.has_succeeded()));
        let stuck = stuck.filter(|call| call.kind == CallKind::Tool);
        left_out.extend(stuck.map(|call| call.name.clone()));
        if stuck.is_some() {
            examinee.say(calls::judge(examinee, turn, ExamCheck::Tools));
        }
        examinee.tools.retain(|tool| !left_out.contains(&tool.name));
        if (!has_more && stuck.is_none()) || round == MAX_TURNS {
            return Some(steps);
        }
    }
    None
}

fn registration<'e>(examinee: &'e Examinee, tool: &str) -> Option<&'e Registered> {
    examinee.registered.iter().find(|one| one.kind == "tool" && one.name == tool)
}

fn place(examinee: &Examinee, seen: &Seen, tool: &str) -> SourceLine {
    let listing = seen.calls(CallKind::Method).find(|call| call.name == "get_tool_schemas");
    registration(examinee, tool)
        .map(|one| &one.at)
        .or(listing.map(|call| &call.at))
        .cloned()
        .unwrap_or_default()
}

pub fn results(seen: &Seen) -> Vec<Remark> {
    let remark = |call: &Callback| {
        let kind = call
            .type_name
            .as_deref()
            .filter(|kind| !["str", "signature", "coroutine", "never-awaited"].contains(kind))?;
        let is_text = call.returned.as_str().is_some_and(|text| !text.starts_with('<'));
        if is_text || call.returned["_multimodal"] == true {
            return None;
        }
        let guard = seen.expecting_no(call, json!({ "type": { "not": "str" } }));
        let message = format!("The tool `{}` returns a {kind}, and not a string.", call.name);
        let remark = ExamCheck::Tools.finding(&call.name, message, guard).at(&call.at);
        Some(
            remark
                .effect("The model never gets the result.")
                .fix("Return a string, such as json.dumps(result)."),
        )
    };
    seen.calls(CallKind::Tool).filter_map(remark).collect()
}

/// If the scripted model turned the request down, as real providers would.
pub fn refusal(examinee: &Examinee, seen: &Seen) -> Option<Remark> {
    let cause = seen.observation().turn.as_ref()?.refusals.first()?;
    let tool = examinee.tools.iter().find(|tool| cause.contains(&json!(tool.name).to_string()));
    let name = tool.map_or("request", |tool| &tool.name);
    let remark = ExamCheck::Tools.finding(
        name,
        format!("Providers refuse the request, since {cause}."),
        seen.expecting(json!({ "exit": 0 })),
    );
    Some(
        remark
            .effect("Every turn fails.")
            .fix("Mend what that names.")
            .at(&place(examinee, seen, name)),
    )
}

pub fn schemas(examinee: &Examinee, seen: &Seen) -> Vec<Remark> {
    let told = seen.observation().turn.as_ref().map(|turn| &turn.with_arguments);
    let hidden =
        examinee.tools.iter().filter(|tool| !told.is_some_and(|names| names.contains(&tool.name)));
    let hidden = hidden.filter_map(|tool| Some((tool.misplaced()?.0, &tool.name))).into_group_map();
    let remark = |(key, tools): (&str, Vec<&String>)| {
        let has_arguments = json!({ "parameters": { "properties": { "exists": true } } });
        let check = match registration(examinee, tools[0]) {
            Some(_) => {
                json!({ "registered": { "some": { "name": tools[0], "schema": has_arguments } } })
            }
            None => {
                json!({ "calls": { "none": { "name": "get_tool_schemas", "returned": { "some": { key: { "exists": true } } } } } })
            }
        };
        let names = tools.iter().map(|name| format!("`{name}`")).join(", ");
        let message = format!(
            "The model is told of no arguments for {names}, since the schema has them under `{key}`."
        );
        ExamCheck::Tools
            .finding(&format!("schema-{key}"), message, seen.expecting(text(json!({ "plugins": check }))))
            .effect("Hermes offers the tool without arguments, and logs nothing.")
            .fix(r#"Write the schema as {"name": ..., "description": ..., "parameters": {"type": "object", "properties": ...}}."#)
            .at(&place(examinee, seen, tools[0]))
    };
    let mut remarks: Vec<_> = hidden.into_iter().sorted().map(remark).collect();
    for tool in &examinee.tools {
        let words = format!("REJECTED: '{}'", tool.name);
        if seen.warning(&words).is_some() {
            let guard = seen.expecting(json!({ "warnings": { "lacks": text(words) } }));
            let remark = ExamCheck::Tools.finding(
                &format!("{}-name", tool.name),
                format!("Hermes has a tool called `{}` already.", tool.name),
                guard,
            );
            let effect = "Hermes drops whichever of the two is registered last.";
            remarks.push(
                remark
                    .effect(effect)
                    .fix("Give the tool a name of its own.")
                    .at(&place(examinee, seen, &tool.name)),
            );
        }
    }
    remarks
}

/// The tools of an MCP server run in another process, so only their results show.
pub fn lost_server(seen: &Seen) -> Option<Remark> {
    let is_lost = |result: &String| {
        result.contains("MCP call failed") && result.to_lowercase().contains("closed")
    };
    let (index, (call, result)) =
        seen.results().into_iter().find_position(|(_, result)| is_lost(result))?;
    let tool = call["tool"].as_str()?;
    let guard =
        seen.expecting(json!({ "tools": { index.to_string(): { "lacks": "MCP call failed" } } }));
    let message = format!(
        "The server ends during a call of `{tool}`, given {}.",
        shorten(&call["args"].to_string(), 120)
    );
    let remark = ExamCheck::Tools
        .finding(tool, message, guard)
        .effect(format!("The model gets {}", shorten(result, 200)));
    Some(remark.fix("Catch the failure, and answer the call with an error."))
}

/// `seen` called each tool with arguments of the wrong types.
pub fn wrongly_typed(seen: &Seen) -> Vec<Remark> {
    let is_wrong = |call: &&Callback| {
        call.input.as_object().is_some_and(|args| args.values().any(|one| one["a"] == 1))
    };
    let remark = |call: &Callback| {
        let raised = shorten(
            call.raised
                .as_ref()
                .filter(|_| !calls::is_slip(call) && !calls::involves_a_server(seen, call))?,
            200,
        );
        let message = format!(
            "The tool `{}` raises on arguments of the wrong type, which Hermes passes on: {raised}",
            call.name
        );
        Some(ExamCheck::Tools.note(&format!("{}-types", call.name), message).at(&call.at))
    };
    seen.calls(CallKind::Tool).filter(is_wrong).filter_map(remark).collect()
}

/// Once every scenario has been played.
pub fn never_called(examinee: &Examinee, seen: &Seen) -> Vec<Remark> {
    let called = examinee.record().called.clone();
    let indirect = examinee.indirect_calls.iter().filter_map(|call| call["tool"].as_str());
    let names = examinee.tools.iter().map(|tool| &*tool.name).chain(indirect);
    let (offered, hidden): (Vec<_>, Vec<_>) = names.partition(|name| seen.is_offered(name));
    let mut remarks = Vec::new();
    let hidden = hidden
        .into_iter()
        .filter(|name| !called.contains(&(CallKind::Tool, (*name).into())))
        .collect_vec();
    if let Some(first) = hidden.first() {
        let missing = seen
            .reached(Reach::MissingProgram)
            .map(|one| format!(" It looked for the program `{}`.", one.name));
        let message = format!(
            "Hermes does not offer {}.{}",
            hidden.iter().map(|name| format!("`{name}`")).join(", "),
            missing.unique().join("")
        );
        remarks.push(
            ExamCheck::Tools
                .unchecked("not-offered", message, calls::GIVE_SET_UP)
                .at(&place(examinee, seen, first)),
        );
    }
    let only_refuses = |name: &&str| {
        let record = examinee.record();
        !record.answered.contains(*name) && record.remarks.iter().all(|one| one.subject != *name)
    };
    let refusing =
        offered.into_iter().filter(only_refuses).map(|name| format!("`{name}`")).join(", ");
    if !refusing.is_empty() {
        let message = format!(
            "Every made-up call of {refusing} got an error, so what lies behind that was not reached."
        );
        remarks.push(ExamCheck::Tools.note("only-errors", message));
    }
    let is_idle = |one: &&Registered| {
        one.kind == "command" && !called.contains(&(CallKind::Command, one.name.clone()))
    };
    remarks.extend(examinee.registered.iter().filter(is_idle).map(|one| {
        let fix = match one.name.contains('_') {
            true => "Write `-` for `_` in its name. The gateway looks a command up in that way, so no chat can reach this one.",
            false => "Write a scenario that types it in a terminal.",
        };
        let subject = format!("/{}", one.name);
        ExamCheck::Tools
            .unchecked(
                &subject,
                format!("The gateway does not pass {subject} on to the plugin."),
                fix,
            )
            .at(&one.at)
    }));
    remarks
}
