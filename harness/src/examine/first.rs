//! The first scenario of a project, which `init` writes. It has a call that was seen to work.

use itertools::Itertools;
use serde_json::{Value, json};

use super::checks::{self, installer, loads, skills};
use super::discover::{Component, Installer, Kind};
use super::document::{Document, merge, text};
use super::examinee::Examinee;
use super::examiner::Examiner;
use super::remark::Level;
use super::seen::{Seen, is_error};
use super::set_up;
use crate::machine::observer::CallKind;

pub struct First {
    /// Without `.toml`.
    pub name: &'static str,
    pub document: Document,
    /// What the user should know of it.
    pub remarks: Vec<String>,
}

/// From its files alone.
pub fn name(component: &Component) -> &'static str {
    match &component.kind {
        Kind::Hook(_) => "hook-fires",
        Kind::Installer(_) => "installer-works",
        Kind::Server(_) => "mcp-server-answers",
        Kind::Plugin(plugin) if plugin.is_memory => "memory-provider-works",
        Kind::Plugin(_) => "plugin-loads",
        Kind::Skills(_) | Kind::Distribution(_) => "skills-open",
    }
}

pub fn scenario(examiner: &Examiner, component: &Component) -> First {
    let (mut examinee, mut remarks) = (Examinee::new(examiner, component), Vec::new());
    let (title, document) = match &component.kind {
        Kind::Hook(_) => ("The hook fires in a turn", hook(&examinee)),
        Kind::Installer(one) => (
            "What the installer sets up works in every kind of Hermes home",
            install(&mut examinee, one, &mut remarks),
        ),
        Kind::Skills(_) | Kind::Distribution(_) => {
            let opens = (!component.skills().is_empty())
                .then(|| json!({ "each": { "lacks": r#""success": false"# } }));
            (
                "The model can open each skill",
                skills::scenario(&examinee)
                    .ending(json!({ "expect": { "exit": 0, "tools": opens } })),
            )
        }
        _ => ("Hermes loads it, and uses it in a turn", in_a_turn(&mut examinee, &mut remarks)),
    };
    let problems =
        examinee.record().remarks.drain(..).filter(|one| one.level != Level::Note).collect_vec();
    remarks.extend(problems.into_iter().map(|one| one.message));

    let name = if examinee.has_engine() { "context-engine-works" } else { name(component) };
    First { name, document: document.with(json!({ "title": title })), remarks }
}

/// A turn whose calls must reach their tools.
fn turn(calls: Vec<Value>, expect: Value) -> Value {
    let model = calls.into_iter().chain([json!({ "say": "Done." })]).collect_vec();
    json!({ "chat": "My name is Ada.", "model": model, "expect": expect })
}

fn hooks_run() -> Value {
    json!({ "hooks": { "each": { "exit": 0 } }, "warnings": { "lacks": "shell hook" } })
}

fn hook(examinee: &Examinee) -> Document {
    examinee.document().then(turn(vec![set_up::harmless_call()], hooks_run()))
}

/// A step whose miss says why it does not start.
fn start(examinee: &Examinee) -> Option<Value> {
    if let Kind::Server(server) = &examinee.component.kind {
        let mut step = set_up::server_start(server);
        step["expect"] = json!({ "exit": 0 });
        return Some(step);
    }
    let plugin = examinee.plugin.as_ref()?;
    let probe = if plugin.is_memory { "memory_provider" } else { "plugin" };
    // A probe has no `.env`, so a provider may be unavailable to it.
    let is_ready = !plugin.is_memory || examinee.variables.is_empty();
    is_ready.then(|| json!({ "probe": probe, "args": { "name": text(&*plugin.name) }, "expect": { "value": { "loaded": true, "error": "" } } }))
}

fn in_a_turn(examinee: &mut Examinee, remarks: &mut Vec<String>) -> Document {
    let is_active = loads::activate(examinee).is_some();
    let start = start(examinee);
    let steps = is_active.then(|| checks::exercise(examinee)).flatten();
    let (mut calls, mut expect) = (vec![set_up::harmless_call()], loads::working(examinee));
    if let Some(seen) = steps.iter().flatten().next() {
        let offered = examinee
            .tools
            .iter()
            .map(|tool| &tool.name)
            .filter(|name| seen.is_offered(name))
            .collect_vec();
        let used = used(examinee, seen, &mut calls);
        if used.is_null()
            && examinee.plugin.as_ref().is_some_and(|plugin| !plugin.is_memory)
            && seen.registered("context_engine").next().is_none()
        {
            remarks
                .push("No turn reaches its code, so the scenario only shows that it loads.".into());
        }
        let failed = json!({ "kind": { "matches": "hook|tool|method" }, "raised": { "exists": true }, "name": { "not": "register" } });
        let engine =
            seen.registered("context_engine").next().map(|_| json!({ "lacks": "Context engine" }));
        merge(
            &mut expect,
            text(
                json!({ "offered": (!offered.is_empty()).then(|| json!({ "contains": offered })), "warnings": engine }),
            ),
        );
        merge(&mut expect, json!({ "plugins": { "calls": { "none": failed } } }));
        merge(&mut expect, used);
    }
    start.into_iter().fold(examinee.document(), Document::then).then(turn(calls, expect))
}

/// Adds the call that best uses it, and gives the checks that it was used.
fn used(examinee: &Examinee, seen: &Seen, calls: &mut Vec<Value>) -> Value {
    let own = examinee.first_calls();
    let results = seen
        .results()
        .into_iter()
        .filter(|(call, _)| own.iter().any(|one| one["tool"] == call["tool"]));
    let results =
        results.filter(|(call, _)| seen.is_offered(call["tool"].as_str().unwrap_or_default()));
    // A refusal may be the fault of our made-up input, but it still shows that the tool answers.
    if let Some((call, result)) = results.min_by_key(|(_, result)| is_error(result)) {
        calls.insert(0, json!({ "tool": call["tool"], "args": call["args"] }));
        let unwanted = if is_error(result) {
            json!(["Tool execution failed", "tool_result_contract"])
        } else {
            json!(r#"{"error": ""#)
        };
        return json!({ "tools": { "0": { "lacks": unwanted } } });
    }
    let is_plain = |call: &&crate::machine::observer::Callback| {
        crate::hermes::hooks::OF_A_TURN.contains(&&*call.name)
    };
    let fired = seen.calls(CallKind::Hook).find(is_plain);
    fired.map(|hook| json!({ "plugins": { "calls": { "some": { "kind": "hook", "name": hook.name } } } })).into()
}

fn install(examinee: &mut Examinee, installer: &Installer, remarks: &mut Vec<String>) -> Document {
    let run = |examinee: &Examinee, expect| {
        let document = examinee
            .document_with(json!({ "homes": "all" }))
            .then(installer::step(&installer.install));
        document.ending(json!({ "name": "install", "expect": expect }))
    };
    let Some(first) = installer::first_run(examinee, installer) else {
        return run(
            examinee,
            json!({ "exit": 0, "files": { "{{hermes_home}}": { "unchanged": false } } }),
        );
    };
    let missed = installer::missed_homes(examinee, installer, &first)
        .into_iter()
        .map(|(kind, _)| kind.name())
        .collect_vec();
    installer::adopt_plugin(examinee, &first);
    let mut document = run(examinee, installer::works(&first));
    let mut expect = loads::working(examinee);
    merge(
        &mut expect,
        json!({ "exit": 0, "warnings": { "lacks": ["shell hook", "MCP server", "Failed to load plugin"] } }),
    );
    document = document.then(turn(vec![set_up::harmless_call()], expect));
    if !missed.is_empty() {
        remarks.push(format!(
            "The installer fails in these kinds of Hermes home: {}.\nThe scenario has that as a known fault. `hermes-sim run --strict` shows it.",
            missed.join(", ")
        ));
        document = document.with(json!({ "known": { "broken": [{ "homes": missed }] } }));
    }
    document
}
