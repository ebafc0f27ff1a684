//! Recognises MCP servers, and the command that starts each on stdio.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::python::{self, PythonPackage};
use super::{Component, Kind, McpServer, Sources, Word, file_name, join, parent};
use crate::text::pattern;

const SIGNS: [&str; 4] = ["FastMCP(", "MCPServer(", "stdio_server(", "\"tools/list\""];
const SUBCOMMANDS: [&str; 4] = ["mcp", "serve", "server", "stdio"];

/// The file that MCP clients read in a project.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientConfig {
    mcp_servers: BTreeMap<String, Declared>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Declared {
    command: String,
    args: Vec<String>,
    env: BTreeMap<String, String>,
}

/// Beside a plugin, code that speaks MCP may well be a client, so it must make a server with the SDK.
pub fn servers(sources: &Sources, is_alone: bool) -> Vec<Component> {
    let mut all = Vec::new();
    for file in
        sources.shipped("").filter(|one| [".mcp.json", "mcp.json"].contains(&file_name(one)))
    {
        let config = serde_json::from_str::<ClientConfig>(&sources.read(file));
        let servers = config.into_iter().flat_map(|config| config.mcp_servers);
        all.extend(servers.filter_map(|(name, one)| declared(sources, file, &name, one)));
    }
    if all.is_empty() {
        all.extend(in_sources(sources, &SIGNS[..SIGNS.len() - usize::from(!is_alone)]));
    }
    all
}

/// `None` for another's server, which the project only uses.
fn declared(sources: &Sources, file: &str, name: &str, one: Declared) -> Option<Component> {
    // Each client has its own variable for the top of the project.
    static TOP: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\$\{[^}]*\}|\$\w+|\.)/"));
    let (folder, words) = (parent(file), [vec![one.command], one.args].concat());
    let package = PythonPackage::at(sources, folder).unwrap_or_default();
    let fixed =
        |value: String| Some(value).filter(|text| !text.is_empty() && !text.contains(['$', '<']));
    let env = one.env.into_iter().map(|(name, value)| (name, fixed(value))).collect();
    let word = |word: &String| match join(folder, &TOP.replace(word, "")) {
        file if sources.has(&file) => Word::File(file),
        _ => Word::Text(word.clone()),
    };
    let server = |program: &str, from: usize| {
        let args = words[from..].iter().map(word).collect();
        Kind::Server(McpServer { program: program.into(), args, env })
    };
    // What comes before it, such as `uvx`, would fetch a published copy.
    if let Some(at) = words.iter().rposition(|word| package.scripts.contains_key(word)) {
        return Some(Component::new(name, file, server(&words[at], at + 1), own(&package, folder)));
    }
    let is_module = |at: &usize| {
        words[at - 1] == "-m" && python::module_file(sources, folder, &words[*at]).is_some()
    };
    if let Some(at) = (1..words.len()).find(is_module) {
        return Some(Component::new(name, file, server("python", at - 1), own(&package, folder)));
    }
    let (at, script) = words.iter().map(word).enumerate().find_map(|(at, word)| match word {
        Word::File(file) => Some((at, file)),
        Word::Text(_) => None,
    })?;
    let program = match script.rsplit('.').next()? {
        "py" => "python",
        "js" | "mjs" | "cjs" => "node",
        "sh" => "bash",
        _ => return None,
    };
    Some(Component::new(name, &script, server(program, at), python::requirements(sources, folder)))
}

fn in_sources(sources: &Sources, signs: &[&str]) -> Option<Component> {
    let package = PythonPackage::at(sources, "").unwrap_or_default();
    let is_server = |source: &str| signs.iter().any(|sign| source.contains(sign));
    let file = sources.python("").find(|file| is_server(&sources.read(file)))?;
    let name = if package.name.is_empty() { sources.folder_name("") } else { package.name.clone() };
    let starts_it = |(command, target): (&String, &String)| {
        let source = python::module_source(sources, target);
        let offered = python::subcommands(&source);
        let subcommand = SUBCOMMANDS.into_iter().find(|name| offered.iter().any(|one| one == name));
        (subcommand.is_some() || is_server(&source) || command.contains("mcp"))
            .then(|| (command.clone(), Vec::from_iter(subcommand)))
    };
    let module = file.trim_start_matches("src/").trim_end_matches(".py").replace('/', ".");
    let is_in_package = !package.name.is_empty()
        && sources.has(&join(parent(file), "__init__.py"))
        && module.contains('.');
    let as_module = || ("python".into(), vec!["-m", module.trim_end_matches(".__init__")]);
    let (program, args, packages) =
        match package.scripts.iter().find_map(starts_it).or(is_in_package.then(as_module)) {
            Some((program, words)) => (
                program,
                words.iter().map(|word| Word::Text((*word).into())).collect(),
                own(&package, ""),
            ),
            None => {
                ("python".into(), vec![Word::File(file.into())], python::requirements(sources, ""))
            }
        };
    Some(Component::new(
        &name,
        file,
        Kind::Server(McpServer { program, args, env: vec![] }),
        packages,
    ))
}

/// The project, with its `mcp` extra if it has one.
fn own(package: &PythonPackage, folder: &str) -> Vec<String> {
    let has_extra = package.optional_dependencies.contains_key("mcp");
    let extra = has_extra.then(|| format!("{}[mcp]", package.name));
    [python::as_package(folder)].into_iter().chain(extra).collect()
}
