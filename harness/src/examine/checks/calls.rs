//! Judges the calls that Hermes made into a plugin in one step: none raises, and each ends.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::{hooks, shell_hooks, tools};
use crate::examine::discover::file_name;
use crate::examine::document::text;
use crate::examine::examinee::Examinee;
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::samples;
use crate::examine::seen::Seen;
use crate::machine::observer::{CallKind, Callback, Reach};
use crate::mock::command::ALWAYS;
use crate::text::{pattern, shorten};

pub const GIVE_SET_UP: &str = "Give it what it lacks under `[examine]` in hermes-sim.toml, with `env`, `files`, `stubs`, `commands` or `programs`.";

const MADE_UP: &str = "A stub's made-up answer may be the cause.";

static OF_NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\w*(Connect|Timeout|URL|HTTP|gai)\w*:|Connection refused|service not known")
});

/// All that one turn shows. `check` is the one to blame if the turn fails and no call says why.
pub fn judge(examinee: &Examinee, seen: &Seen, check: ExamCheck) -> Vec<Remark> {
    let mut remarks = raised(examinee, seen);
    remarks.extend(hooks::answers(seen).into_iter().chain(tools::results(seen)));
    remarks.extend(shell_hooks::judge(examinee, seen));
    remarks.extend(logged(examinee, seen));
    let has_exited = remarks.iter().any(|remark| remark.message.contains("SystemExit"));
    if !seen.has_succeeded() && !has_exited {
        remarks.push(
            tools::refusal(examinee, seen).or_else(|| endless(examinee, seen)).unwrap_or_else(
                || {
                    let message =
                        format!("A turn fails with it, and not without it: {}", seen.failure());
                    match seen.has_timed_out() {
                        true => check.unchecked(
                            "turn",
                            message,
                            "If this computer was busy, try again with --jobs 1.",
                        ),
                        false => {
                            check.finding("turn", message, seen.expecting(json!({ "exit": 0 })))
                        }
                    }
                },
            ),
        );
    }
    remarks
}

pub fn is_signature(call: &Callback) -> bool {
    call.type_name.as_deref() == Some("signature")
}

/// Whether it raised what no set-up and no input can excuse.
pub fn is_slip(call: &Callback) -> bool {
    let classes = [
        "NameError",
        "UnboundLocalError",
        "SyntaxError",
        "IndentationError",
        "ImportError",
        "ModuleNotFoundError",
    ];
    is_signature(call)
        || call
            .raised
            .as_ref()
            .is_some_and(|raised| classes.iter().any(|one| raised.starts_with(one)))
}

/// The first part of its name.
pub fn missing_module(raised: &str) -> Option<&str> {
    raised.strip_prefix("ModuleNotFoundError: No module named '")?.split(['\'', '.']).next()
}

pub fn is_of_project(examinee: &Examinee, module: &str) -> bool {
    let sources = examinee.examiner.sources;
    let is_named = |part: &str| part.trim_end_matches(".py").replace('-', "_") == module;
    is_named(&sources.folder_name(""))
        || sources.python("").any(|file| file.split('/').any(is_named))
}

pub fn names_a_variable(text: &str) -> bool {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b[A-Z][A-Z0-9_]*_(KEY|TOKEN|SECRET|PASSWORD|URL|HOST|PORT|ID|PATH|DIR|HOME|USER\w*)\b",
        )
    });
    VARIABLE.is_match(text)
}

/// If a call raised for want of something that its users are told to have: the set-up that gives it.
pub fn lacking(examinee: &Examinee, seen: &Seen, call: &Callback) -> Option<String> {
    let raised = call.raised.as_deref()?;
    if let Some(module) = missing_module(raised).filter(|module| !is_of_project(examinee, module)) {
        let sources = examinee.examiner.sources;
        let told = sources.instructions(&examinee.component.path) + &sources.read("pyproject.toml");
        let told = told.to_lowercase().replace('-', "_");
        let is_told = told.lines().any(|line| {
            line.contains(&module.to_lowercase())
                && (line.contains("install") || line.contains(['=', '"']))
        });
        return is_told.then(|| {
            format!("Name the package that has `{module}` in `packages`, under `[examine]`.")
        });
    }
    let program = seen
        .reached_in(call)
        .find(|one| one.kind == Reach::MissingProgram && raised.contains(file_name(&one.name)));
    let is_ours =
        |name: &String| raised.contains(name) || raised.contains(&samples::key(name, "default"));
    match program {
        _ if is_slip(call) => None,
        Some(one) => Some(format!(
            "Under `[examine]`, name `{}` in `programs`, or give it a stub in `commands`.",
            one.name
        )),
        None if call.kind == CallKind::Tool && !raised.starts_with("KeyError") => None,
        None => (names_a_variable(raised) || examinee.variables.iter().any(is_ours))
            .then(|| GIVE_SET_UP.into()),
    }
}

/// The check that a call falls under, its subject in ids, and its name in a sentence.
fn role(call: &Callback) -> Option<(ExamCheck, String, String)> {
    let name = &call.name;
    let starts = ["initialize", "is_available", "connect", "__init__", "get_tool_schemas"]
        .contains(&&**name);
    Some(match call.kind {
        CallKind::Hook => (ExamCheck::Hooks, name.clone(), format!("The `{name}` hook")),
        CallKind::Middleware => {
            (ExamCheck::Hooks, name.clone(), format!("The `{name}` middleware"))
        }
        CallKind::Tool => (ExamCheck::Tools, name.clone(), format!("The tool `{name}`")),
        CallKind::Command => (ExamCheck::Tools, format!("/{name}"), format!("The command /{name}")),
        // Python expects these to raise, as when it looks for an attribute.
        CallKind::Method if name.starts_with("__") && !starts => return None,
        CallKind::Method => (
            if starts { ExamCheck::Loads } else { ExamCheck::Hooks },
            name.clone(),
            format!("Its `{name}`"),
        ),
        _ => return None,
    })
}

fn with_input(call: &Callback) -> String {
    match (call.kind, call.input["tool_name"].as_str()) {
        (CallKind::Tool, _) => format!(", given {}", shorten(&call.input.to_string(), 120)),
        (_, Some(tool)) => format!(", for a call of `{tool}`"),
        _ => String::new(),
    }
}

pub fn involves_a_server(seen: &Seen, call: &Callback) -> bool {
    seen.reached_in(call).any(|one| one.kind == Reach::Host)
        || call.raised.as_ref().is_some_and(|raised| OF_NETWORK.is_match(raised))
}

fn has_answering_stubs(seen: &Seen) -> bool {
    let observation = seen.observation();
    let is_answered = |name: &String| seen.document.stub_reply(name)["status"].is_null();
    observation.stubs.iter().any(|(name, stub)| !stub.requests.is_empty() && is_answered(name))
        || observation
            .commands
            .iter()
            .any(|(name, stub)| !ALWAYS.contains(&&**name) && !stub.calls.is_empty())
}

/// Whether a stub's invented answer may be what the call tripped over.
fn has_made_up_answers(seen: &Seen, call: &Callback) -> bool {
    let may_keep_a_connection = matches!(call.kind, CallKind::Tool | CallKind::Method);
    has_answering_stubs(seen) && (may_keep_a_connection || has_reached_out(seen, call))
}

/// Whether it looked up a host, or ran a program.
pub fn has_reached_out(seen: &Seen, call: &Callback) -> bool {
    seen.reached_in(call).any(|one| matches!(one.kind, Reach::Host | Reach::Program))
}

pub fn raised(examinee: &Examinee, seen: &Seen) -> Vec<Remark> {
    let remark = |call: &Callback| {
        let (check, subject, who) = role(call)?;
        if call.type_name.as_deref() == Some("never-awaited") {
            let guard = seen.expecting_no(call, json!({ "type": call.type_name }));
            let remark = check.finding(
                &subject,
                format!("{who} is an `async def` that Hermes does not await."),
                guard,
            );
            let fix =
                "Make it a plain `def`. A tool may instead be registered with `is_async=True`.";
            return Some(remark.effect("Its body never runs.").fix(fix).at(&call.at));
        }
        let raised = call.raised.as_ref()?;
        let is_retried =
            |other: &Callback| other.name == call.name && other.finished && other.raised.is_none();
        // Hermes tries some methods with more arguments first, and loads a memory provider twice.
        if call.kind == CallKind::Method
            && (is_signature(call) || call.name == "register")
            && seen.calls(CallKind::Method).any(is_retried)
        {
            return None;
        }
        let guard = seen.expecting_no(call, json!({ "raised": { "exists": true } }));
        if is_signature(call) {
            let remark = check.finding(
                &subject,
                format!("{who} does not take what Hermes passes: {raised}"),
                guard,
            );
            let fix = "Accept those arguments, and end the signature with `**kwargs`.";
            return Some(remark.effect(effect(call, seen)).fix(fix).at(&call.at));
        }
        let message = format!(
            "{who} raises {}{}.",
            shorten(raised, 300).trim_end_matches('.'),
            with_input(call)
        );
        if let Some(set_up) = lacking(examinee, seen, call) {
            return Some(check.unchecked(&subject, message, set_up).at(&call.at));
        }
        let is_of_backend = call.kind == CallKind::Method && involves_a_server(seen, call);
        let doubt = match () {
            () if call.name == "register" => Some("Hermes then loads it as a memory provider."),
            () if is_slip(call) => None,
            () if has_made_up_answers(seen, call) => Some(MADE_UP),
            () if is_of_backend => {
                Some("Its server was not there, or failed, and Hermes allows for that.")
            }
            () => None,
        };
        // Its tools share their way to the server.
        let is_shared =
            call.kind == CallKind::Tool && !is_slip(call) && OF_NETWORK.is_match(raised);
        let subject = if is_shared { "server-failure".into() } else { subject };
        let fix = match (call.kind, &*call.name) {
            _ if is_shared => {
                r#"In each tool, catch the failures of the server, and return json.dumps({"error": WHY})."#
            }
            (CallKind::Tool, _) => {
                r#"Mend the cause, or catch it and return json.dumps({"error": WHY})."#
            }
            (_, "pre_tool_call") => {
                r#"Catch it. To stop a tool, return {"action": "block", "message": WHY}."#
            }
            _ => "Mend the cause, or catch it.",
        };
        Some(
            check
                .finding(&subject, message, guard)
                .effect(effect(call, seen))
                .fix(fix)
                .at(&call.at)
                .doubted(doubt),
        )
    };
    seen.plugins().calls.iter().filter_map(remark).collect()
}

fn effect(call: &Callback, seen: &Seen) -> &'static str {
    match call.kind {
        _ if !seen.has_succeeded()
            && call.raised.as_ref().is_some_and(|one| one.starts_with("SystemExit")) =>
        {
            "Hermes itself exits, in the middle of the turn."
        }
        CallKind::Tool => "The model is told that the tool failed.",
        CallKind::Command => "The user gets no answer to the command.",
        CallKind::Hook if call.name == "pre_tool_call" && hooks::was_stopped(seen, call) => {
            "Hermes refuses the tool, with the exception as its reason."
        }
        CallKind::Hook if call.name == "pre_tool_call" => {
            "Hermes logs a warning, and runs the tool anyway."
        }
        _ => super::loads::GOES_ON,
    }
}

/// What went wrong outside the plugin's own frames, as when another package wraps its callback.
fn logged(examinee: &Examinee, seen: &Seen) -> Vec<Remark> {
    static FAILED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:Hook '(\w+)' callback \S+ raised|Tool (\S+) dispatch error)")
    });
    let remark = |warning: &String| {
        let (words, [name]) = FAILED.captures(warning)?.extract();
        let own = examinee.registered.iter().find(|one| one.name == name)?;
        let is_explained = |call: &Callback| call.name == name && call.raised.is_some();
        let check = if own.kind == "tool" { ExamCheck::Tools } else { ExamCheck::Hooks };
        let message = format!("Hermes logs: {}", shorten(warning.lines().next()?, 300));
        let remark = check.finding(
            name,
            message,
            seen.expecting(json!({ "warnings": { "lacks": text(words) } })),
        );
        let remark = remark
            .fix("Mend the cause. `is_async=True` is only for a handler that gives a coroutine.")
            .at(&own.at);
        let doubt = has_answering_stubs(seen).then_some(MADE_UP);
        (!seen.plugins().calls.iter().any(is_explained)).then(|| remark.doubted(doubt))
    };
    seen.observation().warnings.iter().flatten().filter_map(remark).collect()
}

/// The call that was still running when the step was ended.
pub fn unfinished(seen: &Seen) -> Option<&Callback> {
    seen.plugins()
        .calls
        .iter()
        .rfind(|call| !call.finished && role(call).is_some())
        .filter(|_| !seen.has_succeeded())
}

pub fn endless(examinee: &Examinee, seen: &Seen) -> Option<Remark> {
    let call = unfinished(seen)?;
    let (check, subject, who) = role(call)?;
    let message = format!("{who} never returns{}: {}", with_input(call), seen.failure());
    let tool =
        examinee.tools.iter().find(|tool| call.kind == CallKind::Tool && tool.name == call.name);
    let about = tool.map(|tool| tool.schema.to_string().to_lowercase()).unwrap_or_default();
    let is_asked = tool.is_some() || call.kind == CallKind::Command;
    let may_wait = (is_asked && has_reached_out(seen, call))
        || about.contains("wait")
        || about.contains("timeout");
    Some(match may_wait && seen.has_timed_out() {
        true => check.unchecked(&subject, message, GIVE_SET_UP).at(&call.at),
        false => check
            .finding(&subject, message, seen.expecting(json!({ "exit": 0 })))
            .effect("The turn gives no answer.")
            .fix("Give whatever it waits for a time limit, or do that work on a daemon thread.")
            .at(&call.at),
    })
}
