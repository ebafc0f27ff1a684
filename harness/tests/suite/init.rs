//! For each kind of project, `init` writes a scenario that holds until the code is broken.

use predicates::str::contains;
use rstest::rstest;

use crate::support::Scratch;

const PLUGIN: &str = r#"
def register(ctx):
    schema = {"name": "shout", "description": "d", "parameters": {"type": "object", "properties": {}}}
    ctx.register_tool(name="shout", toolset="toy", schema=schema, handler=lambda args, **_: "HEY")
"#;

const MEMORY: &str = r#"
from agent.memory_provider import MemoryProvider
class Notes(MemoryProvider):
    name = "notes"
    def is_available(self): return True
    def initialize(self, session_id, **_): pass
    def get_tool_schemas(self): return []
def register(ctx):
    ctx.register_memory_provider(Notes())
"#;

const ENGINE: &str = r#"
from agent.context_engine import ContextEngine
class Keeper(ContextEngine):
    name = "keeper"
    def update_from_response(self, usage): pass
    def should_compress(self, prompt_tokens=None): return False
    def compress(self, messages, **_): return messages
def register(ctx):
    ctx.register_context_engine(Keeper())
"#;

const SERVER: &str = r#"
from mcp.server.fastmcp import FastMCP
app = FastMCP("toy")
@app.tool()
def double(number: int) -> int:
    return 2 * number
def main():
    app.run()
"#;

const MANIFEST: (&str, &str) = ("toy/plugin.yaml", "name: toy");
const ENTRY_POINT: (&str, &str) = (
    "pyproject.toml",
    "project = { name = 'toy', version = '1', entry-points.'hermes_agent.plugins'.toy = 'toy' }\n\
     tool.setuptools.packages = ['toy']",
);
const COMMAND: (&str, &str) = (
    "pyproject.toml",
    "project = { name = 'toy', version = '1', scripts.toy = 'toy:main' }\n\
     tool.setuptools.packages = ['toy']",
);

#[rstest]
#[case::plugin(ENTRY_POINT, PLUGIN, "\"shout\"", "\"whisper\"", "no \"shout\"")]
#[case::memory(MANIFEST, MEMORY, "def register", "import gone\ndef register", "named 'gone'")]
#[case::engine(MANIFEST, ENGINE, "\"keeper\"", "\"other\"", "'keeper' not found")]
#[case::mcp(COMMAND, SERVER, "def main():", "def main(:", "SyntaxError")]
#[ignore = "slow"]
fn the_scenario_holds_until_the_code_is_broken(
    #[case] declaration: (&str, &str),
    #[case] source: &str,
    #[case] old: &str,
    #[case] new: &str,
    #[case] cause: &str,
) {
    let scratch = Scratch::new();
    scratch.write(declaration.0, declaration.1).write("toy/__init__.py", source);
    scratch.sim(&["init"]).assert().success();
    scratch.sim(&["run"]).assert().success();
    scratch.write("toy/__init__.py", source.replace(old, new));
    scratch.sim(&["run"]).assert().failure().stdout(contains(cause));
}

#[test]
#[ignore = "slow"]
fn a_plugin_that_is_broken_from_the_start_fails() {
    let scratch = Scratch::new();
    let source = "def register(context):\n    raise ValueError('typo')\n";
    scratch.write(MANIFEST.0, MANIFEST.1).write("toy/__init__.py", source);
    scratch.sim(&["init"]).assert().success().stdout(contains("typo"));
    scratch.sim(&["run"]).assert().code(1).stdout(contains("seen:     \"typo\""));
}

#[test]
#[ignore = "slow"]
fn an_installer_is_told_of_the_homes_that_it_misses() {
    let scratch = Scratch::new();
    let hook = "printf '#!/bin/sh\\necho {}' >$TMPDIR/hook; chmod +x $TMPDIR/hook";
    let config =
        "echo \"hooks: {pre_tool_call: [{command: $TMPDIR/hook}]}\" >>~/.hermes/config.yaml";
    scratch.write("install.sh", format!("#!/bin/sh\n{hook}\n{config}\n"));
    scratch.sim(&["init"]).assert().stdout(contains("home: profile, sticky, custom."));
    scratch.sim(&["run", "--case", "default", "--case", "sticky"]).assert().success();
}
