//! Looks through the project's files, and runs none of them.

use std::fs;
use std::path::Path;

use super::component::{Component, Installer};
use super::python::{self, Package};
use super::{mcp, plugin};

const MAX_DEPTH: usize = 4;
/// What these hold is not what the project ships.
const PASSED_OVER: [&str; 11] = [
    "__pycache__",
    "build",
    "dist",
    "docs",
    "examples",
    "fixtures",
    "node_modules",
    "target",
    "test",
    "tests",
    "vendor",
];

pub fn component() -> Option<Component> {
    let hook = || {
        let named = entries("").into_iter().filter(|path| path.contains("hook"));
        entries("hooks").into_iter().chain(named).find(|path| is_script(path))
    };
    (folders("").iter().find_map(|folder| plugin::at(folder)).map(Component::Plugin))
        .or_else(|| mcp::server().map(Component::Mcp))
        .or_else(|| installer_script().map(Installer::Script).map(Component::Installer))
        .or_else(|| installer_command().map(Component::Installer))
        .or_else(|| hook().map(Component::Hook))
}

pub fn installer_script() -> Option<String> {
    let installs = |path: &String| {
        path.contains("install")
            && !path.contains("uninstall")
            && (is_script(path) || path.ends_with(".py") || path.ends_with(".sh"))
    };
    // A script in these may as well install a developer's tools.
    let below = ["scripts", "bin"].into_iter().flat_map(entries);
    entries("").into_iter().chain(below.filter(|path| mentions_hermes(&read(path)))).find(installs)
}

fn installer_command() -> Option<Installer> {
    Package::at("")?.scripts.into_iter().find_map(|(command, target)| {
        let source = python::module_source(&target);
        let is_for_hermes = mentions_hermes(&source) || mentions_hermes(&command);
        let subcommands = python::subcommands(&source);
        let starting = |word| subcommands.iter().find(|name| name.starts_with(word));
        match starting("install").or_else(|| starting("setup")) {
            _ if !is_for_hermes => None,
            Some(subcommand) => Some(Installer::Command(vec![command, subcommand.clone()])),
            None => command.contains("install").then(|| Installer::Command(vec![command])),
        }
    })
}

fn mentions_hermes(text: &str) -> bool {
    text.to_lowercase().contains("hermes")
}

fn is_script(path: &str) -> bool {
    read(path).starts_with("#!")
}

/// Empty if it is no readable file.
pub fn read(path: &str) -> String {
    let bytes = Path::new(path).is_file().then(|| fs::read(path).ok()).flatten();
    String::from_utf8_lossy(&bytes.unwrap_or_default()).trim_start_matches('\u{feff}').into()
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

/// The last part of a folder's real path.
pub fn folder_name(folder: &str) -> String {
    let real = Path::new(".").join(folder).canonicalize().unwrap_or_default();
    real.file_name().unwrap_or_default().to_string_lossy().into()
}

fn entries(folder: &str) -> Vec<String> {
    let listed = fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
    let names = listed.filter_map(|entry| entry.file_name().into_string().ok());
    let mut paths: Vec<_> = names
        .filter(|name| !name.starts_with('.') && !PASSED_OVER.contains(&name.as_str()))
        .map(|name| join(folder, &name))
        .collect();
    paths.sort();
    paths
}

/// `top` and the folders below it, the shallowest first.
pub fn folders(top: &str) -> Vec<String> {
    let is_own = |path: &String| {
        let path = Path::new(path);
        path.is_dir() && !path.join("pyvenv.cfg").exists()
    };
    let (mut all, mut level) = (vec![top.to_owned()], 0);
    for _ in 0..MAX_DEPTH {
        let below: Vec<_> =
            all[level..].iter().flat_map(|folder| entries(folder)).filter(is_own).collect();
        level = all.len();
        all.extend(below);
    }
    all
}

pub fn python_files(top: &str) -> Vec<String> {
    let files = folders(top).into_iter().flat_map(|folder| entries(&folder));
    files.filter(|path| path.ends_with(".py")).collect()
}
