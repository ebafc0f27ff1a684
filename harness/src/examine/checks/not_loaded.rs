//! `loads`, for a component that is not at work: finds out why.

use super::loads::{GOES_ON, working};
use super::{calls, declared};
use crate::examine::discover::{Kind, McpServer, Plugin, join};
use crate::examine::examinee::Examinee;
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::seen::Seen;
use crate::examine::set_up;
use crate::machine::observer::{CallKind, Callback, SourceLine};

/// The exception that ended its import or its `register`. Hermes tries each file of a memory
/// provider, and its `__init__.py` last.
pub fn failure(seen: &Seen) -> Option<&Callback> {
    let has_failed = |call: &&Callback| call.raised.is_some() || !call.finished;
    let imports = seen.calls(CallKind::Import);
    let last =
        imports.clone().last().into_iter().chain(seen.calls(CallKind::Method)).find(has_failed)?;
    // A module that failed stays behind half made, and others then miss its names.
    let is_cause = |other: &&Callback| {
        last.raised.as_ref().is_some_and(|one| one.contains(&format!("from '{}'", other.name)))
    };
    imports.filter(has_failed).find(is_cause).or(Some(last))
}

/// For a turn in which it is not at work.
pub fn why_not(examinee: &Examinee, seen: &Seen) -> Remark {
    let mut checks = working(examinee);
    checks["exit"] = 0.into();
    let finding =
        |message: String| ExamCheck::Loads.finding("", message, seen.expecting(checks.clone()));
    let plugin = match (&examinee.plugin, &examinee.component.kind) {
        (Some(plugin), _) => plugin,
        (_, Kind::Server(server)) => return silent_server(examinee, server, seen, finding),
        _ => return finding(format!("A turn fails with it: {}", seen.failure())),
    };
    let in_folder = |name: &str| SourceLine {
        file: plugin.folder.as_ref().map(|one| join(one, name)),
        line: None,
    };
    let manifest = SourceLine { file: plugin.manifest.file.clone(), line: None };
    let said =
        |words: &str| seen.warning(words).map(|warning| warning.lines().next().unwrap_or_default());
    if let Some(range) = declared::excluding(plugin, examinee.examiner.hermes) {
        let message =
            format!("It does not load on this Hermes, and its manifest asks for {range}.");
        ExamCheck::Loads.unchecked("", message, "Name such a Hermes with --hermes.").at(&manifest)
    } else if let Some(call) = failure(seen) {
        failed_import(examinee, seen, call, finding).at(&call.at)
    } else if let Some(warning) = said("has no register()") {
        let module = seen
            .calls(CallKind::Import)
            .last()
            .map_or(in_folder("__init__.py"), |call| SourceLine { line: None, ..call.at.clone() });
        let fix = match plugin.folder {
            Some(_) => "Define `def register(ctx):` in its __init__.py, or import it there.",
            None => {
                "Let the entry point name a module, with no `:function`, that defines `register(ctx)`."
            }
        };
        finding(format!("Hermes finds nothing to call: {warning}."))
            .effect(GOES_ON)
            .fix(fix)
            .at(&module)
    } else if let Some(warning) = said("Failed to parse").or(said("Failed to load")) {
        finding(format!("Hermes cannot load it: {warning}"))
            .effect(GOES_ON)
            .fix("Mend what that names.")
            .at(&manifest)
    } else if let Some(call) = seen.calls(CallKind::Method).find(|call| call.name == "is_available")
    {
        let message = "Its `is_available` is false, so Hermes does not use it.";
        ExamCheck::Loads.unchecked("", message, calls::GIVE_SET_UP).at(&call.at)
    } else if !seen.has_succeeded() {
        finding(format!("A turn fails with it: {}", seen.failure()))
    } else if plugin.is_memory {
        let fix =
            "In the first 8 KB of __init__.py, let `register` call `ctx.register_memory_provider`.";
        finding("Hermes finds no memory provider in it.".into())
            .effect(GOES_ON)
            .fix(fix)
            .at(&in_folder("__init__.py"))
    } else {
        never_imported(examinee, plugin, finding)
            .at(&manifest.file.as_ref().map_or(in_folder("__init__.py"), |_| manifest.clone()))
    }
}

fn failed_import(
    examinee: &Examinee,
    seen: &Seen,
    call: &Callback,
    finding: impl Fn(String) -> Remark,
) -> Remark {
    let doing = if call.kind == CallKind::Import {
        "Importing it".into()
    } else {
        format!("Its `{}`", call.name)
    };
    let Some(raised) = &call.raised else {
        return finding(format!("{doing} never ends, and nor does the turn: {}", seen.failure()))
            .effect("Hermes cannot start while this runs.")
            .fix("Do nothing slow or endless at import or in `register`. Start it when it is first needed.");
    };
    let message = format!("{doing} raises {raised}");
    if let Some(set_up) = calls::lacking(examinee, seen, call) {
        return ExamCheck::Loads.unchecked("", message, set_up);
    }
    let fix = match calls::missing_module(raised) {
        Some(_) if matches!(examinee.component.kind, Kind::Installer(_)) => {
            "Have the installer put every module in place."
        }
        Some(module) if calls::is_of_project(examinee, module) => {
            "Hermes loads the folder under a name of its own, and does not put it on `sys.path`. Import your modules as `from . import NAME`."
        }
        Some(_) => {
            "Ship that module, or declare its package under `pip_dependencies` in plugin.yaml."
        }
        None => "Let nothing raise at import or in `register`.",
    };
    let effect = if seen.has_succeeded() {
        GOES_ON.into()
    } else {
        format!("Hermes itself ends: {}", seen.failure())
    };
    finding(message).effect(effect).fix(fix)
}

fn never_imported(
    examinee: &Examinee,
    plugin: &Plugin,
    finding: impl Fn(String) -> Remark,
) -> Remark {
    let entry = examinee
        .examiner
        .sources
        .read(&join(plugin.folder.as_deref().unwrap_or_default(), "__init__.py"));
    let kind = plugin.manifest.kind.as_deref();
    let is_other = ["ProviderProfile", "CronScheduler", "ComputerUseProvider"]
        .iter()
        .any(|name| entry.contains(name));
    let fix = match kind {
        _ if is_other || kind == Some("model-provider") => {
            let message = "It is a provider of models, schedules or computer use, which no turn here chooses.";
            return ExamCheck::Loads.unchecked(
                "",
                message,
                "Write a scenario whose config chooses it.",
            );
        }
        _ if plugin.manifest.file.is_none() && plugin.folder.is_some() => {
            "Add a plugin.yaml with its `name`."
        }
        Some("exclusive") => "`kind: exclusive` is for memory providers. Write `kind: standalone`.",
        _ => {
            "Write `kind: standalone` in plugin.yaml. Without it, the word MemoryProvider in __init__.py makes Hermes take it for one."
        }
    };
    finding("Hermes never imports it, though it is installed and enabled.".into())
        .effect("Hermes goes on without it, and logs no warning.")
        .fix(fix)
}

fn silent_server(
    examinee: &Examinee,
    server: &McpServer,
    seen: &Seen,
    finding: impl Fn(String) -> Remark,
) -> Remark {
    let started = examinee.play(
        ExamCheck::Loads,
        "its start",
        examinee.document().then(set_up::server_start(server)),
    );
    let how = started.as_ref().map(Seen::failure).unwrap_or_default();
    let message = format!("Hermes gets no tools from the server. Started by hand, {how}");
    let printed = started.as_ref().map(Seen::printed).unwrap_or_default();
    let needs_build =
        printed.contains("Cannot find package") || printed.contains("Cannot find module");
    let at = SourceLine { file: Some(examinee.component.path.clone()), line: None };
    if needs_build || calls::names_a_variable(&printed) || !examinee.examiner.hosts(seen).is_empty()
    {
        return ExamCheck::Loads.unchecked("", message, calls::GIVE_SET_UP).at(&at);
    }
    let fix = "It must keep running, answer `initialize` and `tools/list`, and print nothing else on stdout.";
    finding(message).effect(GOES_ON).fix(fix).at(&at)
}
