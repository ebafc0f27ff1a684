//! What a project gives Hermes. Paths are from the top of the project, where "" is the top itself.

pub enum Component {
    Hook(String),
    Plugin(Plugin),
    Mcp(Server),
    Installer(Installer),
}

pub struct Plugin {
    pub name: String,
    pub kind: PluginKind,
    /// `None` if Hermes finds it by an entry point.
    pub folder: Option<String>,
    /// As a scenario spells them.
    pub packages: Vec<String>,
    /// The tools that its manifest lists.
    pub tools: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PluginKind {
    General,
    Memory,
    Engine,
}

pub struct Server {
    pub name: String,
    pub program: String,
    pub args: Vec<Word>,
    pub packages: Vec<String>,
}

pub enum Word {
    Text(String),
    /// A file of the project.
    File(String),
}

pub enum Installer {
    Script(String),
    /// A command of the project's package, with its arguments.
    Command(Vec<String>),
}
