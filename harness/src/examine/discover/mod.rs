//! Finds every component of a project by reading its files. None of them runs.

mod component;
mod manifest;
mod mcp;
pub mod plugin;
mod python;
pub mod scripts;
mod sources;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::text::pattern;
pub use component::{Component, Installer, Kind, McpServer, Plugin, Word};
pub use sources::{Sources, file_name, is_below, join, parent};

pub const LOOKED_FOR: &str = "\
- a plugin: a folder with plugin.yaml, or whose __init__.py registers with Hermes
- a package with an entry point in `hermes_agent.plugins`
- an MCP server: one that .mcp.json starts from the project's code, or that its Python makes
- an installer: a script called install or setup, or such a subcommand, that mentions Hermes
- a shell hook: a script in hooks/, or one with `hook` in its name
- a profile distribution: a folder with distribution.yaml
- skills: folders with SKILL.md
Files that git ignores are passed over, and so are folders such as tests, examples and docs.";

pub fn components(sources: &Sources) -> Vec<Component> {
    let mut all = plugin::all(sources);
    all.extend(mcp::servers(sources, all.is_empty()));
    all.extend(scripts::installers(sources));
    for folder in sources.holders("distribution.yaml") {
        let manifest = crate::yaml::parse(&sources.read(&join(folder, "distribution.yaml")));
        let name = manifest.unwrap_or_default()["name"].as_str().map(String::from);
        let kind =
            Kind::Distribution(skills(sources).filter(|one| is_below(one, folder)).collect());
        all.push(Component::new(
            &name.unwrap_or(sources.folder_name(folder)),
            folder,
            kind,
            vec![],
        ));
    }
    // A plugin or a distribution brings its own skills.
    let holders: Vec<_> = all.iter().filter(|one| !sources.has(&one.path)).collect();
    let is_loose = |skill: &String| !holders.iter().any(|one| is_below(skill, &one.path));
    let loose: Vec<_> = skills(sources).filter(is_loose).collect();
    all.extend(scripts::hooks(sources, all.is_empty()));
    if let Some(first) = loose.first() {
        all.push(Component::new("skills", parent(first), Kind::Skills(loose.clone()), vec![]));
    }
    let mut taken = BTreeSet::new();
    for component in &mut all {
        // An id joins its parts with colons.
        let name = component.name.replace([':', '*'], "-");
        let others = [component.kind_name().into(), component.path.clone()];
        let others = others.into_iter().chain((2..).map(|number| number.to_string()));
        let mut names = [name.clone()].into_iter().chain(others.map(|one| format!("{name}+{one}")));
        component.name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
        component.keys = keys(sources, &component.path);
    }
    all
}

fn skills(sources: &Sources) -> impl Iterator<Item = String> {
    sources.holders("SKILL.md").into_iter().map(String::from)
}

/// Those of Hermes's own platforms are left out, since a gateway would try to use them.
fn keys(sources: &Sources, path: &str) -> Vec<String> {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"["'{$]([A-Z][A-Z0-9_]*_(?:KEY|TOKEN|SECRET|PASSWORD))\b"#));
    static OF_HERMES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"_BOT_TOKEN$|^(API_SERVER|SLACK|MATRIX|MATTERMOST|HASS|EMAIL|TWILIO|SUDO|WEBHOOK)_",
        )
    });
    let texts = sources.python(path).chain([path]).map(|file| sources.read(file)).join("\n");
    let names = KEY.captures_iter(&texts).map(|found| found[1].to_owned());
    names.filter(|name| !OF_HERMES.is_match(name)).sorted().dedup().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENTRY_POINT: (&str, &str) =
        ("pyproject.toml", "project = { name = 'a', entry-points.'hermes_agent.plugins'.a = 'a' }");
    const MEMORY: &str = "def register(ctx): ctx.register_memory_provider(Notes())";

    #[rstest::rstest]
    #[case(&[("a/plugin.yaml", ""), ("b/c/plugin.yml", "name: d"), ("tests/e/plugin.yaml", "")], "plugin a, plugin d")]
    #[case(&[("plugin.yaml", "name: a"), ("__init__.py", ""), ("a/plugin.yaml", "name: a"), ENTRY_POINT], "plugin a, entry-point a+entry-point")]
    #[case(&[("plugin.yaml", "name: a"), ENTRY_POINT], "entry-point a")]
    #[case(&[("notes/__init__.py", MEMORY), ("notes/skills/b/SKILL.md", "")], "memory-provider notes")]
    #[case(&[("distribution.yaml", "name: a"), ("skills/b/SKILL.md", "")], "distribution a")]
    #[case(&[("skills/b/SKILL.md", ""), (".agents/c/SKILL.md", "")], "skill-pack skills")]
    #[case(&[("hooks/guard.py", "#!/bin/python"), ("hooks/util.py", ""), ("hooks/pre-commit", "#!/bin/sh")], "shell-hook guard.py")]
    #[case(&[("a/plugin.yaml", ""), ("hooks/other.sh", "#!/bin/sh")], "plugin a")]
    #[case(&[("setup.sh", "# Hermes"), ("scripts/install-tools.sh", "apt"), ("uninstall.sh", "# Hermes")], "installer setup.sh")]
    #[case(&[(".mcp.json", r#"{"mcpServers": {"a": {"args": ["$TOP/a.js"]}, "b": {"command": "npx"}}}"#), ("a.js", "")], "mcp-server a")]
    fn each_component_is_found_once(#[case] files: &[(&str, &str)], #[case] expected: &str) {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            crate::folder::write_whole(&folder.path().join(name), text).unwrap();
        }
        let found = components(&Sources::open(folder.path()).unwrap());
        assert_eq!(
            found.iter().map(|one| format!("{} {}", one.kind_name(), one.name)).join(", "),
            expected
        );
    }
}
