//! Recognises an MCP server, and the command that starts it on stdio.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::component::{Server, Word};
use super::detect::{folder_name, python_files, read};
use super::plugin::as_package;
use super::python::{self, Package};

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
}

pub fn server() -> Option<Server> {
    let package = Package::at("").unwrap_or_default();
    let configs = [".mcp.json", "mcp.json"].map(read);
    let configs = configs.iter().filter_map(|text| serde_json::from_str::<ClientConfig>(text).ok());
    let mut servers = configs.flat_map(|config| config.mcp_servers);
    servers.find_map(|(name, one)| declared(name, one, &package)).or_else(|| in_sources(&package))
}

/// `None` for another's server, which the project only uses.
fn declared(name: String, one: Declared, package: &Package) -> Option<Server> {
    let words = [vec![one.command], one.args].concat();
    // What comes before it, such as `uvx`, would fetch a published copy.
    if let Some(at) = words.iter().rposition(|word| package.scripts.contains_key(word)) {
        let args = words[at + 1..].iter().cloned().map(Word::Text).collect();
        return Some(Server { name, program: words[at].clone(), args, packages: own(package) });
    }
    let is_own = |word: &String| !word.starts_with(['/', '~']) && Path::new(word).is_file();
    let at = words.iter().position(is_own)?;
    let program = match Path::new(&words[at]).extension()?.to_str()? {
        "py" => "python",
        "js" | "mjs" | "cjs" => "node",
        _ => return None,
    };
    let rest = words[at + 1..].iter().cloned().map(Word::Text);
    let args = [Word::File(words[at].clone())].into_iter().chain(rest).collect();
    Some(Server { name, program: program.into(), args, packages: python::requirements("") })
}

fn in_sources(package: &Package) -> Option<Server> {
    let is_server = |source: &str| SIGNS.iter().any(|sign| source.contains(sign));
    let file = python_files("").into_iter().find(|file| is_server(&read(file)))?;
    let name = if package.name.is_empty() { folder_name("") } else { package.name.clone() };
    let starts_it = |(command, target): (&String, &String)| {
        let source = python::module_source(target);
        let offered = python::subcommands(&source);
        let subcommand = SUBCOMMANDS.into_iter().find(|name| offered.iter().any(|one| one == name));
        (subcommand.is_some() || is_server(&source) || command.contains("mcp"))
            .then(|| (command.clone(), subcommand.into_iter().collect::<Vec<_>>()))
    };
    let module = file.trim_start_matches("src/").trim_end_matches(".py").replace('/', ".");
    let is_in_package = !package.name.is_empty()
        && Path::new(&file).with_file_name("__init__.py").is_file()
        && module.contains('.');
    let (program, args) = match package.scripts.iter().find_map(starts_it) {
        Some(command) => command,
        None if is_in_package => {
            ("python".into(), vec!["-m", module.trim_end_matches(".__init__")])
        }
        None => {
            let (args, packages) = (vec![Word::File(file)], python::requirements(""));
            return Some(Server { name, program: "python".into(), args, packages });
        }
    };
    let args = args.into_iter().map(|word| Word::Text(word.into())).collect();
    Some(Server { name, program, args, packages: own(package) })
}

/// The project, with its `mcp` extra if it has one.
fn own(package: &Package) -> Vec<String> {
    let has_extra = package.optional_dependencies.contains_key("mcp");
    let extra = has_extra.then(|| format!("{}[mcp]", package.name));
    [as_package("")].into_iter().chain(extra).collect()
}
