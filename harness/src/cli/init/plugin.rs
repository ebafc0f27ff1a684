//! Recognises a plugin, a memory provider or a context engine.

use std::path::Path;

use serde::Deserialize;

use super::component::{Plugin, PluginKind};
use super::detect::{folder_name, join, python_files, read};
use super::python::{self, Package};

const GROUPS: [&str; 2] = ["hermes_agent.plugins", "hermes_agent.memory_providers"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    name: Option<String>,
    provides_tools: Option<Vec<String>>,
    pip_dependencies: Option<Vec<String>>,
}

pub fn at(folder: &str) -> Option<Plugin> {
    packaged(folder).or_else(|| in_folder(folder))
}

fn packaged(folder: &str) -> Option<Plugin> {
    let package = Package::at(folder)?;
    let (name, target) =
        GROUPS.iter().find_map(|group| package.entry_points.get(*group)?.first_key_value())?;
    let file = python::module_file(folder, target).unwrap_or_default();
    let module = file.strip_suffix("/__init__.py");
    let kind = kind_of(&read(&file), module);
    Some(Plugin {
        name: name.clone(),
        kind,
        // Hermes looks for a memory provider only among its folders of plugins.
        folder: module.filter(|_| kind == PluginKind::Memory).map(String::from),
        packages: vec![as_package(folder)],
        tools: Vec::new(),
    })
}

fn in_folder(folder: &str) -> Option<Plugin> {
    let source = read(&join(folder, "__init__.py"));
    let manifest = ["plugin.yaml", "plugin.yml"].map(|name| join(folder, name));
    let manifest = manifest.iter().find(|file| Path::new(file).is_file());
    // Only a memory provider can do without a manifest.
    if manifest.is_none() && !source.contains(".register_memory_provider(") {
        return None;
    }
    let parsed = manifest.and_then(|file| crate::yaml::parse(&read(file)).ok());
    let manifest: Manifest =
        parsed.and_then(|value| serde_json::from_value(value).ok()).unwrap_or_default();
    let mut packages = manifest.pip_dependencies.unwrap_or_default();
    packages.extend(python::requirements(folder));
    if !folder.is_empty() {
        packages.extend(from_the_top(folder));
    }
    let name = manifest.name.filter(|name| !name.is_empty() && !name.contains('/'));
    Some(Plugin {
        name: name.unwrap_or_else(|| folder_name(folder)),
        kind: kind_of(&source, Some(folder)),
        folder: Some(folder.into()),
        packages,
        tools: manifest.provides_tools.unwrap_or_default(),
    })
}

/// A plugin's folder may be a thin layer over the project's package.
fn from_the_top(folder: &str) -> Vec<String> {
    let is_of_project = |line: &str| {
        let mut words = line.split_whitespace();
        let module =
            words.next().filter(|word| ["from", "import"].contains(word)).and(words.next());
        let module = module.filter(|module| !module.starts_with('.'));
        module.and_then(|module| python::module_file("", module)).is_some()
    };
    let imports_it = python_files(folder).iter().any(|file| read(file).lines().any(is_of_project));
    match Package::at("") {
        Some(_) if imports_it => vec![as_package("")],
        _ => python::requirements(""),
    }
}

fn kind_of(source: &str, folder: Option<&str>) -> PluginKind {
    let of = |source: &str| {
        if source.contains("register_memory_provider") || source.contains("(MemoryProvider)") {
            Some(PluginKind::Memory)
        } else {
            source.contains("register_context_engine").then_some(PluginKind::Engine)
        }
    };
    let elsewhere = || python_files(folder?).iter().find_map(|file| of(&read(file)));
    let defines_register = source.contains("def register(");
    let found = of(source).or_else(|| if defines_register { None } else { elsewhere() });
    found.unwrap_or(PluginKind::General)
}

pub fn as_package(folder: &str) -> String {
    format!("../{folder}").trim_end_matches('/').into()
}
