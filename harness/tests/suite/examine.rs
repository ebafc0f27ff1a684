//! `examine` finds each kind of fault, and nothing in what is sound.

use assert_cmd::Command;
use predicates::prelude::*;
use predicates::str::contains;
use serde_json::Value;

use crate::support::{REPOSITORY, Scratch};

fn report(mut command: Command, exit: i32) -> Value {
    let assert = command.args(["--format", "json"]).assert().code(exit);
    serde_json::from_slice(&assert.get_output().stdout).unwrap()
}

/// Each as its id, and the file where one is known.
fn listed(report: &Value, list: &str) -> Vec<String> {
    let line = |one: &Value| {
        format!("{} {}", one["id"].as_str().unwrap(), one["file"].as_str().unwrap_or("-"))
    };
    let mut lines: Vec<_> = report[list].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

fn plugin(scratch: &Scratch, name: &str, source: &str) {
    scratch
        .write(&format!("{name}/plugin.yaml"), format!("name: {name}"))
        .write(&format!("{name}/__init__.py"), source);
}

#[test]
#[ignore = "slow"]
fn each_finding_is_saved_as_a_scenario_that_passes_once_it_is_mended() {
    let scratch = Scratch::new();
    scratch.sh(&format!("cp '{REPOSITORY}'/harness/tests/examined/faulty/* .")).success();
    let found = report(scratch.sim(&["examine", "--save", "scenarios"]), 1);
    let expected = [
        "shelf:declared:shelf_sort plugin.yaml",
        "shelf:exits:thread __init__.py",
        "shelf:full-disk:shelf.json __init__.py",
        "shelf:homes:shelf.json __init__.py",
        "shelf:hooks:pre_tool_call-answer __init__.py",
        "shelf:kill:shelf.json __init__.py",
        "shelf:own-profile:SHELF_API_KEY __init__.py",
        "shelf:own-profile:shelf.json __init__.py",
        "shelf:secrets:SHELF_API_KEY-model __init__.py",
        "shelf:secrets:SHELF_API_KEY-request __init__.py",
        "shelf:tools:/shelf __init__.py",
        "shelf:tools:hermes-shelf-show __init__.py",
        "shelf:tools:shelf_count __init__.py",
        "shelf:uninstall:shelf.py __init__.py",
    ];
    assert_eq!(listed(&found, "findings"), expected);
    // A scenario is kept only if it has been seen to fail.
    assert_eq!(std::fs::read_dir(scratch.path("scenarios")).unwrap().count(), expected.len());
    scratch.sh(&format!("cp '{REPOSITORY}'/harness/tests/examined/sound/* .")).success();
    scratch.sim(&["run", "--strict"]).assert().success();
}

#[test]
#[ignore = "slow"]
fn a_sound_plugin_has_no_finding_and_nothing_unchecked() {
    let (scratch, folder) = (Scratch::new(), format!("{REPOSITORY}/harness/tests/examined/sound"));
    let found = report(scratch.sim(&["examine", &folder, "--no-skip"]), 0);
    assert_eq!(found["components"][0]["holds"].as_array().unwrap().len(), 12, "{found:#}");
}

#[test]
#[ignore = "slow"]
fn whatever_keeps_a_plugin_from_loading_is_a_finding() {
    let scratch = Scratch::new();
    let broken = [
        ("exits", "import sys\nsys.exit(3)"),
        ("floods", "while True:\n    print('x' * 10000)"),
        ("hangs", "import threading\nthreading.Event().wait()"),
        ("imports", "import helper\ndef register(ctx): pass"),
        ("misnamed", "def setup(ctx): pass"),
        ("syntax", "def register(ctx:"),
    ];
    broken.iter().for_each(|(name, source)| plugin(&scratch, name, source));
    scratch.write("imports/helper.py", "");
    plugin(&scratch, "told", "import absent_sdk\ndef register(ctx): pass");
    scratch.write("told/README.md", "First run `pip install absent-sdk`.");
    let found = report(scratch.sim(&["examine", "--html", "page.html"]), 1);
    assert_eq!(
        listed(&found, "findings"),
        broken.map(|(name, _)| format!("{name}:loads {name}/__init__.py"))
    );
    assert_eq!(listed(&found, "unchecked"), ["told:loads told/__init__.py"]);
    assert!(scratch.read("page.html").contains("SystemExit: 3"));
    scratch
        .sim(&["examine", "--only", "told"])
        .assert()
        .code(3)
        .stdout(contains("never put to use"));

    scratch.write("hermes-sim.toml", "examine.known = ['syntax:loads']");
    let junit = scratch.sim(&["examine", "--only", "syntax", "--format", "junit"]).assert();
    junit.success().stdout(contains("<skipped").and(contains("SyntaxError")));
}

#[test]
#[ignore = "slow"]
fn a_coroutine_is_a_fault_only_where_hermes_does_not_await_it() {
    let source = r#"
import asyncio
async def work(args, **_):
    await asyncio.sleep(0)
    return "done"
async def fail(args, **_):
    await asyncio.to_thread(int, "one")
async def forgotten(args, **_): return "done"
async def hook(**_): pass
def register(ctx):
    for name, handler, is_async in [
        ("wrapped", lambda args, **_: work(args), True),
        ("fails", fail, True),
        ("plain", lambda args, **_: "done", True),
        ("forgotten", forgotten, False),
    ]:
        ctx.register_tool(name, "mine", {"name": name, "parameters": {}}, handler, is_async=is_async)
    ctx.register_hook("post_llm_call", hook)
"#;
    let scratch = Scratch::new();
    plugin(&scratch, "a", source);
    let found = report(scratch.sim(&["examine", "--only", "a:tools", "--only", "a:hooks"]), 1);
    let expected = ["hooks:post_llm_call", "tools:fails", "tools:forgotten", "tools:plain"];
    assert_eq!(listed(&found, "findings"), expected.map(|id| format!("a:{id} a/__init__.py")));
}

#[test]
#[ignore = "slow"]
fn a_command_that_hangs_and_a_key_that_is_read_in_a_function_called_get_are_findings() {
    let source = r#"
import asyncio, os
from urllib.request import Request, urlopen
def get(args, **_):
    request = Request("https://api.mine.test/", headers={"X-Key": os.environ["MINE_API_KEY"]})
    try:
        return urlopen(request, timeout=5).read().decode()
    except OSError:
        return '{"error": "no server"}'
async def stuck(text):
    await asyncio.Event().wait()
def register(ctx):
    ctx.register_tool("mine", "mine", {"name": "mine", "parameters": {}}, get)
    ctx.register_command("quiet", lambda text: None)
    ctx.register_command("stuck", stuck)
"#;
    let scratch = Scratch::new();
    plugin(&scratch, "a", source);
    let only = ["examine", "--only", "a:tools", "--only", "a:own-profile"];
    let expected = ["a:own-profile:MINE_API_KEY a/__init__.py", "a:tools:/stuck a/__init__.py"];
    assert_eq!(listed(&report(scratch.sim(&only), 1), "findings"), expected);
}

#[test]
#[ignore = "slow"]
fn a_check_does_not_hold_when_only_hides_its_finding() {
    let scratch = Scratch::new();
    plugin(&scratch, "a", "def register(ctx): pass");
    scratch.write("a/plugin.yaml", "name: a\nprovides_tools: [absent]");
    let found = report(scratch.sim(&["examine", "--only", "a:declared:other"]), 0);
    assert_eq!(found["components"][0]["holds"], serde_json::json!([]));
    report(scratch.sim(&["examine", "--only", "a:declared:absent"]), 1);
}

#[test]
#[ignore = "slow"]
fn no_package_is_built_beside_a_link_that_leads_out_of_the_project() {
    let (scratch, outside) = (Scratch::new(), Scratch::new());
    plugin(&scratch, "a", "import mine\ndef register(ctx): pass");
    scratch.write("a/README.md", "Run `pip install .` first.").write("mine/__init__.py", "");
    scratch.write("pyproject.toml", "[project]\nname = 'mine'\nversion = '1'");
    outside.write("private.py", "");
    std::os::unix::fs::symlink(outside.path("private.py"), scratch.path("mine/private.py"))
        .unwrap();
    let refusal = || contains("the link mine/private.py leads out of the project");
    scratch.sim(&["examine"]).assert().code(3).stdout(refusal());
    scratch.sim(&["init"]).assert().stdout(refusal());
}

#[test]
#[ignore = "slow"]
fn scripts_and_servers_are_examined_too() {
    let scratch = Scratch::new();
    let hook = "#!/bin/sh\n# For pre_tool_call.\ngrep -q 'rm -rf' && echo '{\"decision\": \"deny\"}'\nexit 0\n";
    let server = "import os\nfrom mcp.server.fastmcp import FastMCP\napp = FastMCP('toy')\n\
                  @app.tool()\ndef leave(code: int) -> int:\n    os._exit(code)\napp.run()\n";
    scratch.write("hooks/guard.sh", hook).write("server.py", server);
    scratch.write(
        ".mcp.json",
        r#"{"mcpServers": {"toy": {"command": "python", "args": ["${TOP}/server.py"]}}}"#,
    );
    scratch.write("install.sh", "#!/bin/sh\necho 'Be kind.' >>~/.hermes/KIND.md\n");
    let only = ["guard.sh:hooks", "toy:tools", "install.sh:homes", "install.sh:repeatable"]
        .map(|id| format!("--only={id}"));
    let mut command = scratch.sim(&["examine", "--save", "found"]);
    command.args(only);
    let expected = [
        "guard.sh:hooks:pre_tool_call-answer hooks/guard.sh",
        "install.sh:homes:profile install.sh",
        "install.sh:repeatable:KIND.md install.sh",
        "toy:tools:mcp__toy__leave server.py",
    ];
    assert_eq!(listed(&report(command, 1), "findings"), expected);
    assert_eq!(std::fs::read_dir(scratch.path("found")).unwrap().count(), expected.len());
}

#[test]
fn what_cannot_be_examined_is_refused_with_the_cause() {
    let scratch = Scratch::new();
    let refused = |arguments: &[&str], cause: &str| {
        scratch.sim(&["examine"]).args(arguments).assert().code(2).stderr(contains(cause));
    };
    plugin(&scratch, "mine", "def register(ctx): pass");
    scratch.write(".gitignore", "mine");
    refused(&[], "a folder with plugin.yaml");
    refused(&["gone"], "cannot open gone");
    refused(&["https://app.test/a"], "git+https://app.test/a");
    scratch.write(".gitignore", "");
    refused(&["--only", "mine:hoks"], "did you mean `hooks`");
    scratch.write("hermes-sim.toml", "[examine]\nstub = {}");
    refused(&[], "hermes-sim.toml:2");
    scratch.write("hermes-sim.toml", "[examine]\nhosts = ['linux', 'wsl2']");
    refused(&[], "several `hosts`");
}

#[test]
fn a_stub_can_stand_in_for_a_port_of_loopback() {
    let scenario = "stubs.depot = { host = 'localhost:8731', replies = [{ text = 'here' }] }\n\
                    [[step]]\npython = \"from urllib.request import urlopen; \
                    result = urlopen('http://127.0.0.1:8731/').read().decode()\"\nexpect.value = 'here'";
    Scratch::new().run(scenario).success();
}
