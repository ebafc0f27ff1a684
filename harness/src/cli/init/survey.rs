//! Runs the project in a world, to learn what reading it cannot tell.

use std::process::{Command, Output, Stdio};

use serde::{Deserialize, Serialize};

use super::component::{Component, PluginKind};
use super::scenario;
use crate::machine::HomeKind;

const LINES_SHOWN: usize = 12;

#[derive(Default, Serialize)]
struct Request<'s> {
    install: Option<String>,
    plugin: Option<&'s str>,
    memory: Option<&'s str>,
    mcp: bool,
}

/// The answer of survey.py.
#[derive(Default, Deserialize)]
pub struct Survey {
    /// What an installer made, from the Hermes home.
    pub files: Vec<String>,
    pub plugin: Option<Loaded>,
    pub memory: Option<String>,
    pub engine: Option<String>,
    pub mcp: bool,
    /// Whether there is a shell hook that a turn starts.
    pub shell_hooks: bool,
    /// The arguments of each `hermes` command that an installer leaves to its user.
    pub activate: Vec<Vec<String>>,
    pub tools: Vec<String>,
    pub call: Option<Call>,
}

#[derive(Deserialize)]
pub struct Loaded {
    pub name: String,
    pub hooks: usize,
    pub tools: usize,
}

#[derive(Deserialize)]
pub struct Call {
    pub tool: String,
    pub args: toml::Table,
}

/// In the world of the scenario in `file`. The error is the end of what was printed.
pub fn take(component: &Component, file: &str) -> Result<Survey, String> {
    let mut request = Request::default();
    match component {
        Component::Plugin(plugin) if plugin.kind == PluginKind::Memory => {
            request.memory = Some(&plugin.name);
        }
        Component::Plugin(plugin) => request.plugin = Some(&plugin.name),
        Component::Installer(installer) => {
            request.install = Some(scenario::install_line(installer))
        }
        Component::Mcp(_) => request.mcp = true,
        Component::Hook(_) => {}
    }
    let request = serde_json::to_string(&request).map_err(|error| error.to_string())?;
    let script = template!("survey.py").replace("@MOVED@", crate::hermes::bridge::MOVED);
    let output = again(&["exec", "--scenario", file, "--", "python", "-c", &script, &request])?;
    serde_json::from_slice(&output.stdout).map_err(|_| {
        let printed = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<_> =
            printed.lines().filter(|line| !line.starts_with("installing ")).collect();
        lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n")
    })
}

/// The kinds of home in which the scenario is broken, provided that it holds in the default one.
pub fn missed_homes(file: &str) -> Vec<&'static str> {
    #[derive(Deserialize)]
    struct Report {
        results: Vec<Run>,
    }
    #[derive(Deserialize)]
    struct Run {
        case: String,
        verdict: String,
    }
    let output = again(&["run", file, "--format", "json"]).ok();
    let report = output.and_then(|output| serde_json::from_slice::<Report>(&output.stdout).ok());
    let runs = report.map_or(Vec::new(), |report| report.results);
    let is = |kind: HomeKind, verdict: &str| {
        runs.iter().any(|run| run.case == kind.name() && run.verdict == verdict)
    };
    let is_missed = |kind: &HomeKind| is(HomeKind::Default, "holds") && is(*kind, "broken");
    HomeKind::ALL.into_iter().filter(is_missed).map(HomeKind::name).collect()
}

/// Through the command line, so that the scenario is read just as it will be for the user.
fn again(arguments: &[&str]) -> Result<Output, String> {
    let run = |own| Command::new(own).args(arguments).stdin(Stdio::null()).output();
    std::env::current_exe().and_then(run).map_err(|error| error.to_string())
}
