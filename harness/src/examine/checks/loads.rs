//! `loads`: makes a component active as its users would, and learns what it registers.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::calls;
use super::not_loaded::{failure, why_not};
use crate::examine::discover::{Kind, Plugin};
use crate::examine::document::{Document, text};
use crate::examine::examinee::Examinee;
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::samples::{Tool, WORDS};
use crate::examine::seen::Seen;
use crate::examine::set_up;
use crate::machine::observer::{CallKind, Reach};

const NOT_LOADED: [&str; 2] = ["Failed to load plugin", "has no register()"];
const SET_ASIDE: &str = "falling back to built-in compressor";
pub const GOES_ON: &str = "Hermes goes on without it, and says so only in its log.";

/// Its kind, the section and key that choose it, and a tool of Hermes that uses it, with its argument.
type Provider = (&'static str, [&'static str; 2], Option<[&'static str; 2]>);

const PROVIDERS: [Provider; 5] = [
    ("context_engine", ["context", "engine"], None),
    ("web_search_provider", ["web", "backend"], Some(["web_search", "query"])),
    ("image_gen_provider", ["image_gen", "provider"], Some(["image_generate", "prompt"])),
    ("video_gen_provider", ["video_gen", "provider"], Some(["video_generate", "prompt"])),
    ("tts_provider", ["tts", "provider"], Some(["text_to_speech", "text"])),
];

/// The checks that hold for a turn in which it is at work.
pub fn working(examinee: &Examinee) -> Value {
    match (&examinee.plugin, &examinee.component.kind) {
        (Some(plugin), _) if plugin.is_memory => {
            json!({ "plugins": { "calls": { "some": { "name": "initialize" } } } })
        }
        (Some(_), _) => {
            let registers =
                json!({ "kind": "method", "finished": true, "raised": { "exists": false } });
            json!({ "plugins": { "calls": { "some": registers } }, "warnings": { "lacks": NOT_LOADED } })
        }
        (_, Kind::Server(_)) => {
            json!({ "plugins": { "registered": { "some": { "kind": "tool" } } } })
        }
        _ => Value::Null,
    }
}

pub fn is_at_work(examinee: &Examinee, seen: &Seen) -> bool {
    let mut methods = seen.calls(CallKind::Method);
    match (&examinee.plugin, &examinee.component.kind) {
        (Some(plugin), _) if plugin.is_memory => methods.any(|call| call.name == "initialize"),
        (Some(_), _) => {
            methods.any(|call| call.finished && call.raised.is_none())
                && NOT_LOADED.iter().all(|words| seen.warning(words).is_none())
        }
        (_, Kind::Server(_)) => seen.registered("tool").next().is_some(),
        _ => true,
    }
}

fn look(examinee: &Examinee) -> Option<Seen> {
    let turn = set_up::chat("Hello.", &[set_up::harmless_call()]);
    examinee.play(ExamCheck::Loads, "a first turn", examinee.document().then(turn))
}

/// Gives a turn in which it is at work, and learns from that what it registers.
pub fn activate(examinee: &mut Examinee) -> Option<Seen> {
    let first = look(examinee)?;
    let seen = match is_at_work(examinee, &first) {
        true => first,
        false => match with_more_set_up(examinee, &first) {
            Some(seen) => seen,
            None => {
                examinee.say([why_not(examinee, &first)]);
                return None;
            }
        },
    };
    learn(examinee, &seen);
    if !seen.has_succeeded() {
        examinee.say(calls::judge(examinee, &seen, ExamCheck::Loads));
        return None;
    }
    for (kind, [section, key], tool) in PROVIDERS {
        let Some(provider) = seen.registered(kind).next() else { continue };
        examinee.base =
            examinee.base.clone().with_config(text(json!({ section: { key: provider.name } })));
        examinee
            .indirect_calls
            .extend(tool.map(|[tool, key]| set_up::call(tool, json!({ key: WORDS[0] }))));
    }
    let is_told_elsewhere = examinee.plugin.as_ref().is_some_and(|plugin| plugin.is_alternative);
    let is_used = |kind: &str| {
        is_told_elsewhere || kind == "memory_provider" || PROVIDERS.iter().any(|one| one.0 == kind)
    };
    for one in seen
        .plugins()
        .registered
        .iter()
        .filter(|one| one.kind.ends_with("_provider") && !is_used(&one.kind))
    {
        let message = format!(
            "Nothing here makes Hermes use the {} `{}`.",
            one.kind.replace('_', " "),
            one.name
        );
        examinee.say([ExamCheck::Loads
            .unchecked(&one.kind, message, "Write a scenario that uses it.")
            .at(&one.at)]);
    }
    Some(seen)
}

/// Whether the turn showed a tool that was not known.
pub fn learn(examinee: &mut Examinee, seen: &Seen) -> bool {
    let (known, all) = (examinee.tools.len(), &mut examinee.registered);
    all.extend(seen.plugins().registered.clone());
    *all = all.drain(..).unique_by(|one| (one.kind.clone(), one.name.clone())).collect();
    let registered = seen
        .registered("tool")
        .map(|one| Tool { name: one.name.clone(), schema: one.schema.clone() });
    let listed = seen.calls(CallKind::Method).filter(|call| call.name == "get_tool_schemas");
    let listed =
        listed.filter_map(|call| call.returned.as_array()).flatten().filter_map(|schema| {
            let schema = schema.get("function").unwrap_or(schema);
            Some(Tool { name: schema["name"].as_str()?.into(), schema: schema.clone() })
        });
    let tools = examinee.tools.drain(..).chain(registered).chain(listed).collect_vec();
    examinee.tools = tools.into_iter().unique_by(|tool| tool.name.clone()).collect();
    examinee.tools.len() > known
}

/// A field of a memory provider's `get_config_schema`, which `hermes memory setup` asks for.
#[derive(Deserialize)]
struct ProviderField {
    env_var: Option<String>,
    required: Option<bool>,
}

fn settings(examinee: &Examinee, plugin: &Plugin) -> Vec<ProviderField> {
    let code = format!(
        "from plugins.memory import load_memory_provider\nresult = load_memory_provider({}).get_config_schema()",
        json!(plugin.name)
    );
    let document = examinee.document().then(json!({ "python": text(code), "timeout": 30 }));
    let seen = examinee.play(ExamCheck::Loads, "its settings", document);
    seen.and_then(|seen| serde_json::from_value(seen.observed.observation.value?).ok())
        .unwrap_or_default()
}

/// For a folder that needs more of its project, which users are told to install or to link to.
fn as_its_readme_says(examinee: &Examinee, plugin: &Plugin) -> Option<Document> {
    let (sources, folder, base) =
        (examinee.examiner.sources, plugin.folder.as_ref()?, examinee.base.clone());
    let told = sources.instructions(folder);
    if matches!(examinee.component.kind, Kind::Installer(_)) {
        None
    } else if told.contains("ln -s") && !folder.is_empty() {
        Some(set_up::linked(plugin, folder, base))
    } else {
        (told.contains("pip install") && sources.has("pyproject.toml"))
            .then(|| base.with(json!({ "packages": ["."] })))
    }
}

/// Gives it the programs, servers and keys that a user would have, one kind after another.
fn with_more_set_up(examinee: &mut Examinee, first: &Seen) -> Option<Seen> {
    let plugin = examinee.plugin.clone()?;
    let missing = failure(first).and_then(|call| calls::missing_module(call.raised.as_ref()?));
    if missing.is_some_and(|module| calls::is_of_project(examinee, module)) {
        examinee.base = as_its_readme_says(examinee, &plugin)?;
        return look(examinee).filter(|seen| is_at_work(examinee, seen));
    }
    if first.has_timed_out()
        || failure(first).is_some_and(calls::is_slip)
        || first.plugins().calls.is_empty()
    {
        return None;
    }
    let settings = if plugin.is_memory { settings(examinee, &plugin) } else { Vec::new() };
    let named = |is_required: bool| {
        let chosen = settings.iter().filter(move |one| (one.required == Some(true)) == is_required);
        chosen.filter_map(|one| one.env_var.clone())
    };
    let programs = first
        .reached(Reach::MissingProgram)
        .map(|one| &one.name)
        .filter(|name| !name.contains('/'));
    let commands: Value = programs.map(|name| (name.clone(), json!({ "stdout": "{}" }))).collect();
    let hosts = examinee.examiner.hosts(first);
    let needs_stubs = commands != json!({}) || !hosts.is_empty();
    let stubs = set_up::stubs(&hosts, &json!({ "json": {} }));
    examinee.base = examinee.base.clone().with(text(json!({ "commands": commands }))).with(stubs);
    examinee.variables.extend(named(true));
    if needs_stubs || named(true).next().is_some() {
        let seen = look(examinee).filter(|seen| is_at_work(examinee, seen));
        if seen.is_some() {
            return seen;
        }
    }
    let keys = named(false)
        .chain(examinee.component.keys.clone())
        .filter(|name| crate::examine::samples::is_key(name));
    let keys = keys.filter(|name| !examinee.variables.contains(name)).unique().collect_vec();
    examinee.variables.extend(keys.clone());
    let seen =
        (!keys.is_empty()).then(|| look(examinee))?.filter(|seen| is_at_work(examinee, seen))?;
    let is_called_optional =
        !settings.is_empty() && settings.iter().all(|one| one.required == Some(false));
    let message = format!(
        "Hermes uses it only if {} is set, and no key is declared as required.",
        keys.join(" or ")
    );
    let at = first.calls(CallKind::Method).find(|call| call.name == "is_available");
    let remark =
        ExamCheck::Loads.finding("undeclared-key", message, first.expecting(working(examinee)));
    let remark = remark.at(&at.or(failure(first)).map(|call| call.at.clone()).unwrap_or_default());
    examinee.say([remark
        .effect("A user who skips the optional key gets no memory, and no warning.")
        .fix("Let `is_available` be true without the key, or mark the key as required.")
        .doubted(
            (!is_called_optional)
                .then_some("Add it to `requires_env`, so that users are asked for it."),
        )]);
    Some(seen)
}

/// For a turn whose config names the engine.
pub fn engine(seen: &Seen) -> Option<Remark> {
    let (engine, warning) =
        seen.registered("context_engine").next().zip(seen.warning(SET_ASIDE))?;
    let guard = seen.expecting(json!({ "warnings": { "lacks": SET_ASIDE } }));
    let cause = warning.split(" — ").next().unwrap_or(warning);
    let remark = ExamCheck::Loads.finding(
        "engine",
        format!("Hermes sets the engine aside: {cause}."),
        guard,
    );
    Some(remark.at(&engine.at).effect("Hermes uses its own compressor, and says so only in its log.").fix(
        "Hermes copies the engine for each agent. Define `__deepcopy__`, or make locks and connections when they are first used.",
    ))
}
