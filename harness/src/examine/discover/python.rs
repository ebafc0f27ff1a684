//! What a Python project declares about itself.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::{Sources, join};

/// From a name to its `module:function`.
pub type EntryPoints = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct PythonPackage {
    pub name: String,
    pub dependencies: Vec<String>,
    pub scripts: EntryPoints,
    #[serde(alias = "plugins")]
    pub entry_points: BTreeMap<String, EntryPoints>,
    pub optional_dependencies: BTreeMap<String, Vec<String>>,
}

impl PythonPackage {
    pub fn at(sources: &Sources, folder: &str) -> Option<Self> {
        let mut file: toml::Table = sources.read(&join(folder, "pyproject.toml")).parse().ok()?;
        let table = file.remove("project").or_else(|| {
            let mut poetry = file.get("tool")?.get("poetry")?.as_table()?.clone();
            // They are no requirements in this form, and its wheel will have them.
            poetry.remove("dependencies");
            Some(poetry.into())
        });
        table?.try_into().ok()
    }
}

/// What a folder's code needs where it is not itself installed.
pub fn requirements(sources: &Sources, folder: &str) -> Vec<String> {
    let listed = sources.read(&join(folder, "requirements.txt"));
    let lines = listed.lines().filter_map(|line| line.split(" #").next());
    let lines = lines.map(|line| line.trim_end_matches('\\').trim().into());
    let declared = PythonPackage::at(sources, folder).unwrap_or_default().dependencies.into_iter();
    declared.chain(lines).filter(|line| is_requirement(line)).collect()
}

/// An option is none, and nor is what names a path of this computer.
pub fn is_requirement(line: &str) -> bool {
    line.starts_with(char::is_alphanumeric) && !line.contains("file:")
}

pub fn as_package(folder: &str) -> String {
    format!("./{folder}")
}

/// The file of an entry point's module, for a package in `folder`.
pub fn module_file(sources: &Sources, folder: &str, target: &str) -> Option<String> {
    let module = target.split(':').next()?.trim().replace('.', "/");
    let mut files = ["", "src/"].into_iter().flat_map(|root| {
        [".py", "/__init__.py"].map(|end| join(folder, &format!("{root}{module}{end}")))
    });
    files.find(|file| sources.has(file))
}

pub fn module_source(sources: &Sources, target: &str) -> String {
    module_file(sources, "", target).map(|file| sources.read(&file)).unwrap_or_default()
}

/// Those of argparse, click and typer.
pub fn subcommands(source: &str) -> Vec<String> {
    static DECLARED: LazyLock<Regex> = LazyLock::new(|| {
        let named = r#"\.(?:add_parser|command)\(\s*(?:name\s*=\s*)?["']([\w-]+)"#;
        Regex::new(&format!(r"{named}|\.command\(\)\s*(?:@.*\s*)*def (\w+)"))
            .expect("a fixed pattern")
    });
    let name = |found: regex::Captures| match found.get(1) {
        Some(name) => name.as_str().into(),
        None => found[2].replace('_', "-"),
    };
    DECLARED.captures_iter(source).map(name).collect()
}
