//! Recognises plugins of each kind, as folders and as entry points.

use itertools::Itertools;

use super::manifest::Manifest;
use super::python::{self, PythonPackage};
use super::{Component, Kind, Plugin, Sources, is_below, join};

const GROUPS: [&str; 2] = ["hermes_agent.plugins", "hermes_agent.memory_providers"];

pub fn all(sources: &Sources) -> Vec<Component> {
    let declared = Manifest::NAMES.into_iter().flat_map(|name| sources.holders(name));
    let mut folders: Vec<_> = declared.sorted().dedup().collect();
    let entry_points: Vec<_> = sources
        .holders("pyproject.toml")
        .into_iter()
        .flat_map(|one| packaged(sources, one))
        .collect();
    // A package's copy of its manifest is no second plugin.
    let name = |folder: &str| Manifest::at(sources, folder).name;
    for outer in folders.clone() {
        folders.retain(|one| *one == outer || !is_below(one, outer) || name(one) != name(outer));
    }
    // A memory provider needs no manifest, and any other plugin that lacks one has a fault.
    for folder in sources.holders("__init__.py").into_iter().sorted() {
        let source = sources.read(&join(folder, "__init__.py"));
        let registers = source.contains("def register(") && source.contains(".register_");
        let is_for_hermes = ["register_tool(", "register_hook(", "register_memory_provider("]
            .iter()
            .any(|sign| source.contains(sign));
        let mut owners = folders.iter().copied().chain(entry_points.iter().map(|one| &*one.path));
        if registers && is_for_hermes && !owners.any(|owner| is_below(folder, owner)) {
            folders.push(folder);
        }
    }
    let mut all: Vec<_> = folders.iter().map(|folder| in_folder(sources, folder)).collect();
    for mut component in entry_points {
        let Kind::Plugin(plugin) = &mut component.kind else { continue };
        let is_twin = |other: &Component| {
            other.path == component.path
                || other.name.replace('_', "-") == plugin.name.replace('_', "-")
        };
        match all[..folders.len()].iter().find(|other| is_twin(other)).and_then(Component::plugin) {
            Some(_) if plugin.is_memory => continue,
            Some(twin) => (plugin.is_alternative, plugin.manifest) = (true, twin.manifest.clone()),
            None => {}
        }
        all.push(component);
    }
    // The manifest in a package, beside no `__init__.py` or for its entry point, is part of that.
    let packages: Vec<_> = all
        .iter()
        .filter_map(|one| one.plugin()?.folder.is_none().then_some(one.path.clone()))
        .collect();
    let is_bare = |one: &Component| {
        let folder = one.plugin().and_then(|plugin| plugin.folder.as_ref());
        folder.is_some_and(|folder| !sources.has(&join(folder, "__init__.py")))
            && packages.iter().any(|package| is_below(&one.path, package))
    };
    if all.iter().any(is_bare) {
        all.retain(|one| !is_bare(one));
        for component in &mut all {
            if let Kind::Plugin(plugin) = &mut component.kind {
                plugin.is_alternative = false;
            }
        }
    }
    all
}

/// For a folder that is named, even where none is looked for.
pub fn at(sources: &Sources, folder: &str) -> Option<Component> {
    let has_manifest = Manifest::at(sources, folder).file.is_some();
    has_manifest.then(|| in_folder(sources, folder)).or_else(|| packaged(sources, folder).pop())
}

fn packaged(sources: &Sources, folder: &str) -> Vec<Component> {
    let package = PythonPackage::at(sources, folder).unwrap_or_default();
    let entries = GROUPS.iter().filter_map(|group| package.entry_points.get(*group)).flatten();
    let component = |(name, target): (&String, &String)| {
        let file = python::module_file(sources, folder, target).unwrap_or_default();
        let module = file.strip_suffix("/__init__.py").filter(|module| is_memory(sources, module));
        let plugin = Plugin {
            name: name.clone(),
            // Hermes looks for a memory provider only among its folders of plugins.
            folder: module.map(String::from),
            is_memory: module.is_some(),
            ..Plugin::default()
        };
        Component::new(name, folder, Kind::Plugin(plugin), vec![python::as_package(folder)])
    };
    entries.unique_by(|(name, _)| *name).map(component).collect()
}

fn in_folder(sources: &Sources, folder: &str) -> Component {
    let manifest = Manifest::at(sources, folder);
    let mut packages = manifest.dependencies.clone();
    packages.retain(|one| python::is_requirement(one));
    packages.extend(python::requirements(sources, folder));
    packages.extend(from_the_top(sources, folder));
    let name = manifest.name.clone().filter(|name| !name.contains('/') && !name.starts_with('.'));
    let name = name.unwrap_or_else(|| sources.folder_name(folder));

    let (is_memory, own) = (is_memory(sources, folder), Some(folder.into()));
    let plugin = Plugin {
        name: name.clone(),
        folder: own,
        is_memory,
        manifest: manifest.into(),
        is_alternative: false,
    };
    Component::new(&name, folder, Kind::Plugin(plugin), packages.into_iter().unique().collect())
}

/// A plugin's folder may be a thin layer over the project's package, which users install too.
fn from_the_top(sources: &Sources, folder: &str) -> Vec<String> {
    let is_of_package = |line: &str| {
        let mut words = line.split_whitespace();
        let module =
            words.next().filter(|word| ["from", "import"].contains(word)).and(words.next());
        let module = module.filter(|module| !module.starts_with('.'));
        let file = module.and_then(|module| python::module_file(sources, "", module));
        file.is_some_and(|file| !is_below(&file, folder))
    };
    let imports_it =
        sources.python(folder).any(|file| sources.read(file).lines().any(is_of_package));

    match PythonPackage::at(sources, "") {
        Some(_) if imports_it => vec![python::as_package("")],
        _ => python::requirements(sources, ""),
    }
}

fn is_memory(sources: &Sources, folder: &str) -> bool {
    let makes_one = |source: &str| {
        source.contains("register_memory_provider(") || source.contains("(MemoryProvider)")
    };
    let entry = sources.read(&join(folder, "__init__.py"));
    let mentions_one =
        entry.contains("MemoryProvider") || entry.contains("register_memory_provider");
    makes_one(&entry)
        || (mentions_one && sources.python(folder).any(|file| makes_one(&sources.read(file))))
}
