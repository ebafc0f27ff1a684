//! What a project gives Hermes. Paths are from the top of the project, where "" is the top itself.

use super::manifest::Manifest;

#[derive(Clone)]
pub struct Component {
    /// No two of a project have the same.
    pub name: String,
    /// Its folder, or its script.
    pub path: String,
    pub kind: Kind,
    /// As a scenario at the top of the project spells them.
    pub packages: Vec<String>,
    /// The variables that its code names, and that seem to hold its keys.
    pub keys: Vec<String>,
}

#[derive(Clone)]
pub enum Kind {
    Plugin(Plugin),
    Hook(HookScript),
    Server(McpServer),
    Installer(Installer),
    /// Each has the folders of its skills.
    Skills(Vec<String>),
    Distribution(Vec<String>),
}

#[derive(Clone, Default)]
pub struct Plugin {
    /// What Hermes's config calls it.
    pub name: String,
    /// `None` if Hermes finds it by an entry point.
    pub folder: Option<String>,
    pub is_memory: bool,
    /// Whether it is an entry point for a plugin that the project also has as a folder.
    pub is_alternative: bool,

    pub manifest: Box<Manifest>,
}

#[derive(Clone)]
pub struct HookScript {
    /// Those that the project names for it. With none, `pre_tool_call` is tried.
    pub events: Vec<String>,
}

#[derive(Clone)]
pub struct McpServer {
    pub program: String,
    pub args: Vec<Word>,
    /// The variables that its client must pass on, each with its value if that is fixed.
    pub env: Vec<(String, Option<String>)>,
}

#[derive(Clone)]
pub enum Word {
    Text(String),
    /// A file of the project.
    File(String),
}

#[derive(Clone)]
pub struct Installer {
    /// A line for the shell, in the project's folder.
    pub install: String,
    pub uninstall: Option<String>,
}

impl Component {
    pub fn new(name: &str, path: &str, kind: Kind, packages: Vec<String>) -> Self {
        Self { name: name.into(), path: path.into(), kind, packages, keys: Vec::new() }
    }

    pub fn plugin(&self) -> Option<&Plugin> {
        if let Kind::Plugin(plugin) = &self.kind { Some(plugin) } else { None }
    }

    pub fn kind_name(&self) -> &'static str {
        match &self.kind {
            Kind::Plugin(plugin) if plugin.is_memory => "memory-provider",
            Kind::Plugin(plugin) if plugin.folder.is_none() => "entry-point",
            Kind::Plugin(_) => "plugin",
            Kind::Hook(_) => "shell-hook",
            Kind::Server(_) => "mcp-server",
            Kind::Installer(_) => "installer",
            Kind::Skills(_) => "skill-pack",
            Kind::Distribution(_) => "distribution",
        }
    }

    pub fn skills(&self) -> &[String] {
        if let Kind::Skills(all) | Kind::Distribution(all) = &self.kind { all } else { &[] }
    }
}
