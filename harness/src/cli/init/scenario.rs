//! The text of the first scenario.

use std::path::Path;

use super::component::{Component, Installer, Plugin, PluginKind, Server, Word};
use super::detect::read;
use super::plugin::as_package;
use super::python;
use super::survey::Survey;
use crate::scenario::placeholder;
use crate::text::{shell_word, shell_words};

const PROJECT_COPY: &str = "
# Your project, copied into a throwaway home. The space is there on purpose: real homes have them.
files.\"~/my project\".copy = \"..\"
";
const CONFIG: &str = "\n# This becomes Hermes's config.yaml.\n[profiles.default.config]\n";
const MAX_LISTED_TOOLS: usize = 30;
const WAIT_FOR_MCP: &str = "\
# Hermes would begin the turn without a server that is slow to start.
mcp_discovery_timeout = 60
";
/// The events that one turn with a tool call brings.
const EVENTS: [&str; 6] = [
    "pre_tool_call",
    "post_tool_call",
    "pre_llm_call",
    "post_llm_call",
    "on_session_start",
    "on_session_end",
];

pub fn file_name(component: &Component) -> &'static str {
    match component {
        Component::Hook(_) => "scenarios/hook-fires.toml",
        Component::Installer(_) => "scenarios/installer-works.toml",
        Component::Mcp(_) => "scenarios/mcp-server-answers.toml",
        Component::Plugin(plugin) => match plugin.kind {
            PluginKind::General => "scenarios/plugin-loads.toml",
            PluginKind::Memory => "scenarios/memory-provider-works.toml",
            PluginKind::Engine => "scenarios/context-engine-works.toml",
        },
    }
}

/// With no survey, it has only what the project's files tell.
pub fn write(component: &Component, survey: Option<&Survey>, missed_homes: &[&str]) -> String {
    let (title, body) = match component {
        Component::Hook(script) => ("The hook fires in a turn", hook(script)),
        Component::Installer(one) => (
            "What the installer sets up works in every kind of Hermes home",
            installer(one, survey, missed_homes),
        ),
        Component::Mcp(one) => ("Hermes starts the MCP server and uses it", server(one, survey)),
        Component::Plugin(one) => {
            let title = match one.kind {
                PluginKind::General => "The plugin loads, and a turn runs with it",
                PluginKind::Memory => "Hermes uses the memory provider in a turn",
                PluginKind::Engine => "Hermes uses the context engine in a turn",
            };
            (title, plugin(one, survey))
        }
    };
    format!("#:schema ../hermes-sim.schema.json\ntitle = \"{title}\"\nsnapshot = false\n{body}")
}

fn hook(script: &str) -> String {
    let source = read(script);
    let extension = Path::new(script).extension().and_then(|extension| extension.to_str());
    let extension = extension.filter(|text| text.chars().all(char::is_alphanumeric));
    let event = EVENTS.into_iter().find(|event| source.contains(event)).unwrap_or(EVENTS[0]);
    let mut text = programs(uses_node(&source));
    if source.lines().next().is_some_and(|first| first.contains("python")) {
        text += &packages(&python::requirements(""));
    }
    text + &template!("hook.toml")
        .replace("@EXTENSION@", &extension.map_or(String::new(), |text| format!(".{text}")))
        .replace("@EVENT@", event)
        .replace("@PATH@", &escaped(script))
}

fn plugin(plugin: &Plugin, survey: Option<&Survey>) -> String {
    let (name, mut text) = (quoted(&plugin.name), packages(&plugin.packages));
    if let Some(folder) = &plugin.folder {
        text += &format!(
            "\n# Your plugin, copied to where Hermes looks for it.\n\
             files.\"~/.hermes/plugins/{}\".copy = {}\n",
            escaped(&plugin.name),
            quoted(&as_package(folder))
        );
    }
    let is = |kind| (plugin.kind == kind).then(|| plugin.name.clone());
    let guess = Survey {
        memory: is(PluginKind::Memory),
        engine: is(PluginKind::Engine),
        tools: plugin.tools.clone(),
        ..Survey::default()
    };
    let found = survey.unwrap_or(&guess);
    text += CONFIG;
    text += &match plugin.kind {
        PluginKind::Memory => format!("memory.provider = {name}\n"),
        _ => format!("plugins.enabled = [{name}]\n"),
    };
    if let Some(engine) = &found.engine {
        text += &format!("context.engine = {}\n", quoted(engine));
    }
    if found.plugin.is_none() && found.memory.is_none() {
        text += &loads("plugin", &plugin.name);
    }
    text + &checks(found, true)
}

fn server(server: &Server, survey: Option<&Survey>) -> String {
    let mut text = String::from("needs = [\"mcp\"]\n");
    if server.program == "node" {
        text += &programs(true);
    }
    text += &packages(&server.packages);
    if server.args.iter().any(|word| matches!(word, Word::File(_))) {
        text += PROJECT_COPY;
    }
    let (mut args, mut line) = (Vec::new(), shell_word(&server.program));
    for word in &server.args {
        let (in_config, in_shell) = match word {
            Word::Text(word) => (quoted(word), shell_word(word)),
            Word::File(file) => (
                format!("\"{{{{home}}}}/my project/{}\"", escaped(file)),
                format!("~/{}", shell_word(&format!("my project/{file}"))),
            ),
        };
        args.push(in_config);
        line += &format!(" {in_shell}");
    }
    text += &format!(
        "{CONFIG}mcp_servers.{} = {{ command = {}, args = [{}] }}\n{WAIT_FOR_MCP}\n\
         # The server starts, and ends with its input. If it cannot, this step shows why.\n\
         [[step]]\nsh = {}\nexpect.exit = 0\n",
        quoted(&server.name),
        quoted(&server.program),
        args.join(", "),
        quoted(&line)
    );
    text + &checks(survey.unwrap_or(&Survey { mcp: true, ..Survey::default() }), false)
}

/// The shell's line, for the project's folder.
pub fn install_line(installer: &Installer) -> String {
    match installer {
        Installer::Command(words) => shell_words(words),
        Installer::Script(script) => {
            let word = shell_word(&format!("./{script}"));
            match script.ends_with(".py") {
                true => format!("python {word}"),
                false => format!("chmod +x {word} && {word}"),
            }
        }
    }
}

fn installer(installer: &Installer, survey: Option<&Survey>, missed_homes: &[&str]) -> String {
    let guess = Survey { shell_hooks: true, ..Survey::default() };
    let found = survey.unwrap_or(&guess);
    let mut text = String::from(
        "\n# One run for each place where users keep Hermes's home, which {{hermes_home}} names.\n\
         homes = \"all\"\n",
    );
    if !missed_homes.is_empty() {
        text += &format!(
            "# The installer failed in these when this was written. Remove the line once it is fixed.\n\
             known.broken = [{{ homes = {} }}]\n",
            list(missed_homes)
        );
    }
    text += &match installer {
        Installer::Script(script) => {
            programs(uses_node(&read(script))) + &packages(&python::requirements(""))
        }
        Installer::Command(_) => packages(&[as_package("")]),
    };
    text += &format!("{PROJECT_COPY}{CONFIG}hooks_auto_accept = true\n");
    if found.mcp {
        text += WAIT_FOR_MCP;
    }
    text += &format!(
        "\n[[step]]\nname = \"install\"\ncwd = \"~/my project\"\nsh = {}\nexpect.exit = 0\n",
        quoted(&install_line(installer))
    );
    for file in &found.files {
        text += &format!("expect.files.\"{{{{hermes_home}}}}/{}\".exists = true\n", escaped(file));
    }
    for words in &found.activate {
        text += &format!(
            "\n# The installer leaves this to its user.\n[[step]]\nhermes = {}\nexpect.exit = 0\n",
            list(words)
        );
    }
    text + &checks(found, found.plugin.is_some())
}

fn loads(probe: &str, name: &str) -> String {
    format!(
        "\n# Real Hermes imports your code and calls its `register`.\n[[step]]\nprobe = \"{probe}\"\n\
         args.name = {}\nexpect.value.loaded = true\nexpect.value.error = \"\"\n",
        quoted(name)
    )
}

/// The steps that load what was found, and use it in a turn.
fn checks(found: &Survey, is_plugin: bool) -> String {
    let mut text = String::new();
    if let Some(plugin) = &found.plugin {
        text += &loads("plugin", &plugin.name);
        if plugin.hooks > 0 {
            text += &format!("expect.value.hooks = {}\n", plugin.hooks);
        }
        // Tools that want a key are not offered in a world, so they can only be counted.
        if plugin.tools > found.tools.len() {
            text += &format!("expect.value.tools = {}\n", plugin.tools);
        }
    }
    if let Some(name) = &found.memory {
        text += &loads("memory_provider", name);
    }
    text + &turn(found, is_plugin)
}

fn turn(found: &Survey, is_plugin: bool) -> String {
    let mut replies = Vec::new();
    if let Some(call) = &found.call {
        let args = placeholder::escape(&toml::Value::from(call.args.clone()).to_string());
        replies.push(format!("{{ tool = {}, args = {args} }}", quoted(&call.tool)));
    }
    if found.call.is_none() || found.shell_hooks {
        replies.push("{ tool = \"terminal\", args.command = \"echo hello\" }".into());
    }
    let mut text = format!(
        "\n# A whole turn of real Hermes, in which the model follows this script.\n[[step]]\n\
         chat = \"My name is Ada.\"\nmodel = [{}, {{ say = \"done\" }}]\n",
        replies.join(", ")
    );
    text += &match found.call {
        Some(_) => "expect.tools.0.lacks = '{\"error\": \"'\n".into(),
        None => format!("expect.tools.length = {}\n", replies.len()),
    };
    if found.tools.len() > MAX_LISTED_TOOLS {
        text += "# Hermes may keep so many tools behind a search, and name none of them.\n";
    } else if !found.tools.is_empty() {
        text += &format!("expect.offered.contains = {}\n", list(&found.tools));
    } else if found.mcp {
        text += "expect.offered.some.matches = \"^mcp_\"\n";
    }
    if found.shell_hooks {
        text += "expect.hooks.each.exit = 0\n";
    }
    let signs = [
        (is_plugin, "Failed to load plugin"),
        (is_plugin, "Hook '"),
        (is_plugin, "registered unknown hook"),
        (found.memory.is_some(), "Memory provider"),
        (found.engine.is_some(), "Context engine"),
        (found.mcp, "MCP server"),
        (found.shell_hooks, "shell hook"),
    ];
    let signs: Vec<_> = signs.into_iter().filter_map(|(fits, sign)| fits.then_some(sign)).collect();
    if !signs.is_empty() {
        text += &format!(
            "# Hermes logs such failures, and goes on without your code.\n\
             expect.warnings.lacks = {}\n",
            list(&signs)
        );
    }
    text += "\n# Then say what it should achieve:\n";
    text + match found.memory {
        Some(_) => {
            "# [[step]]\n# chat = \"What is my name?\"\n# expect.messages.contains = \"Ada\"\n"
        }
        None => "# expect.tools.0.contains = \"part of the result\"\n",
    }
}

fn uses_node(script: &str) -> bool {
    script.lines().next().is_some_and(|first| first.ends_with("node"))
}

fn programs(needs_node: bool) -> String {
    format!(
        "\n# Programs that you need from outside the system folders, found on your PATH:\n\
         {}programs = [\"node\"]\n",
        if needs_node { "" } else { "# " }
    )
}

fn packages(wanted: &[String]) -> String {
    match wanted {
        [] => String::new(),
        _ => format!("\n# Installed beside Hermes, as pip would.\npackages = {}\n", list(wanted)),
    }
}

fn list(items: &[impl AsRef<str>]) -> String {
    let items: Vec<_> = items.iter().map(|item| quoted(item.as_ref())).collect();
    match items.join(", ") {
        line if line.len() <= 72 => format!("[{line}]"),
        _ => format!("[\n  {},\n]", items.join(",\n  ")),
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(text))
}

/// For the inside of a TOML string or key, where it must stay text.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04X}", u32::from(c)),
        _ => c.into(),
    };
    placeholder::escape(text).chars().map(escape).collect()
}
