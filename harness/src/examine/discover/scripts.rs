//! Recognises installers and shell hooks.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::component::HookScript;
use super::python::{self, PythonPackage};
use super::{Component, Installer, Kind, Sources, file_name, join, parent};
use crate::hermes::hooks;
use crate::text::{pattern, shell_word, shell_words};

fn mentions_hermes(text: &str) -> bool {
    text.to_lowercase().contains("hermes")
}

/// The words before a script's path that run it, whether or not it may be executed.
pub fn interpreter(sources: &Sources, script: &str) -> Option<String> {
    let source = sources.read(script);
    let by_name =
        [(".py", "python3"), (".sh", "bash")].into_iter().find(|one| script.ends_with(one.0));
    let first = source.lines().next().and_then(|line| line.strip_prefix("#!"));
    first.map(|line| line.trim().into()).or(by_name.map(|one| one.1.into()))
}

fn line(sources: &Sources, script: &str) -> Option<String> {
    let path = shell_word(&format!("./{script}"));
    Some(format!("{} {path}", shell_words(interpreter(sources, script)?.split_whitespace())))
}

pub fn installer(sources: &Sources, script: &str) -> Component {
    let name = file_name(script);
    let opposite = [name.replace("install", "uninstall"), "uninstall.sh".into()];
    let opposite = opposite.map(|name| join(parent(script), &name));
    let opposite = opposite.iter().find(|other| *other != script && sources.has(other));
    let installer = Installer {
        install: line(sources, script).unwrap_or(shell_word(&format!("./{script}"))),
        uninstall: opposite.and_then(|script| line(sources, script)),
    };
    Component::new(name, script, Kind::Installer(installer), python::requirements(sources, ""))
}

pub fn installers(sources: &Sources) -> Vec<Component> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(.*[-_])?install(er)?([-_][^.]*)?(\.sh|\.py)?$|^setup([-_].*)?\.sh$")
    });
    let installs = |file: &&str| {
        // A module of a package is no script.
        let is_module = || {
            file.ends_with(".py")
                && sources.has(&join(parent(file), "__init__.py"))
                && !(parent(file).is_empty() && sources.read(file).contains("__main__"))
        };
        NAME.is_match(file_name(file))
            && !file.contains("skills/")
            && !is_module()
            && interpreter(sources, file).is_some()
            && mentions_hermes(&sources.read(file))
    };
    let scripts = sources.shipped("").filter(installs).map(|script| installer(sources, script));
    scripts.chain(installer_command(sources)).collect()
}

fn installer_command(sources: &Sources) -> Option<Component> {
    PythonPackage::at(sources, "")?.scripts.into_iter().find_map(|(command, target)| {
        let source = python::module_source(sources, &target);
        let subcommands = python::subcommands(&source);
        let starting = |word| {
            let subcommand = subcommands.iter().find(|name| name.starts_with(word))?;
            Some(shell_words([&command, subcommand]))
        };
        let by_name = || command.contains("install").then(|| shell_word(&command));
        let install = starting("install").or_else(|| starting("setup")).or_else(by_name)?;
        let kind = Kind::Installer(Installer { install, uninstall: starting("uninstall") });
        let file = python::module_file(sources, "", &target)?;
        (mentions_hermes(&source) || mentions_hermes(&command))
            .then(|| Component::new(&command, &file, kind, vec![python::as_package("")]))
    })
}

pub fn hook(sources: &Sources, script: &str) -> Component {
    let (source, name) = (sources.read(script), file_name(script));
    let named = |text: &str| -> Vec<String> {
        hooks::ALL.into_iter().filter(|event| text.contains(event)).map(String::from).collect()
    };
    // In an example of a config, the event is the last one above the script's name.
    let examples =
        sources.all().filter(|file| [".md", ".yaml", ".yml"].iter().any(|end| file.ends_with(end)));
    let mut events = Vec::new();
    for text in examples.map(|file| sources.read(file)).filter(|text| text.contains(name)) {
        let mut above = Vec::new();
        for line in text.lines() {
            if line.trim_end().ends_with(':') || line.starts_with("```") {
                above = named(line);
            } else if line.contains("command") && line.contains(name) {
                events.extend(above.clone());
            }
        }
    }
    if events.is_empty() {
        events = named(&format!("{} {source}", script.replace('-', "_")));
    }
    let is_python = interpreter(sources, script).is_some_and(|line| line.contains("python"));
    let packages = if is_python { python::requirements(sources, "") } else { Vec::new() };
    let events = events.into_iter().unique().collect();
    Component::new(name, script, Kind::Hook(HookScript { events }), packages)
}

/// Beside other components, a hook that names no event of Hermes's is taken for another program's.
pub fn hooks(sources: &Sources, is_alone: bool) -> Vec<Component> {
    static OF_GIT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(pre|post)-(commit|push|merge|checkout)|commit-msg|install|webhook")
    });
    let is_hook = |file: &&str| {
        let is_named = file_name(parent(file)).ends_with("hooks")
            || (parent(file).is_empty() && file.contains("hook"));
        is_named && !OF_GIT.is_match(file) && sources.read(file).starts_with("#!")
    };
    let found = sources.shipped("").filter(is_hook).map(|script| hook(sources, script));
    found
        .filter(|one| is_alone || matches!(&one.kind, Kind::Hook(hook) if !hook.events.is_empty()))
        .collect()
}
