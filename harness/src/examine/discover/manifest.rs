//! A plugin's plugin.yaml. Hermes takes nearly anything there, so this does too.

use serde_json::Value;

use super::sources::{Sources, join};

#[derive(Clone, Default)]
pub struct Manifest {
    /// From the top of the project.
    pub file: Option<String>,
    pub name: Option<String>,
    pub kind: Option<String>,
    pub provides_tools: Vec<String>,
    pub provides_hooks: Vec<String>,
    /// Under the key `hooks`, where providers list their methods too. So it promises nothing.
    pub listed_hooks: Vec<String>,
    pub requires_env: Vec<String>,
    pub optional_env: Vec<String>,
    pub requires_hermes: Option<String>,
    pub requires_plugins: Vec<String>,
    pub dependencies: Vec<String>,
}

impl Manifest {
    pub const NAMES: [&str; 2] = ["plugin.yaml", "plugin.yml"];

    pub fn at(sources: &Sources, folder: &str) -> Self {
        let file =
            Self::NAMES.map(|name| join(folder, name)).into_iter().find(|one| sources.has(one));
        let keys = file.as_ref().and_then(|file| crate::yaml::parse(&sources.read(file)).ok());
        let keys = keys.unwrap_or_default();
        let text = |key: &str| keys[key].as_str().filter(|text| !text.is_empty()).map(String::from);
        // An item is a name, or a table that has one.
        let names = |key: &str| -> Vec<String> {
            let name = |item: &Value| {
                [item, &item["name"], &item["id"]]
                    .into_iter()
                    .find_map(|one| Some(one.as_str()?.into()))
            };
            keys[key].as_array().into_iter().flatten().filter_map(name).collect()
        };
        Self {
            file,
            name: text("name"),
            kind: text("kind"),
            provides_tools: names("provides_tools"),
            provides_hooks: names("provides_hooks"),
            listed_hooks: names("hooks"),
            requires_env: names("requires_env"),
            optional_env: names("optional_env"),
            requires_hermes: text("requires_hermes"),
            requires_plugins: names("requires_plugins"),
            dependencies: [names("pip_dependencies"), names("python_dependencies")].concat(),
        }
    }
}
