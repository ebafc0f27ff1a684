//! Prints the figures of docs/performance.md, each as a ratio of two things timed in this one run.
//! `cargo bench -- NAME...` runs only some. Needs bubblewrap, git and the linters' pytest.

mod baseline;
mod growth;
mod measure;

use std::fs;
use std::process::Command;

use measure::{Fixture, REPOSITORY, compare, output, time, time_and_memory};

type Benchmark = fn(&Fixture);

fn main() {
    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let benchmarks: [(&str, Benchmark); 11] = [
        ("world", empty_world),
        ("step", one_step),
        ("turn", baseline::one_turn),
        ("kept", kept_gateway),
        ("scenarios", baseline::its_scenarios),
        ("branches", branches),
        ("growth", growth::all),
        ("examine", examination),
        ("paths", paths),
        ("memory", memory),
        ("tests", quick_tests),
    ];
    for (_, benchmark) in benchmarks
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        benchmark(&Fixture::new());
    }
}

fn empty_world(fixture: &Fixture) {
    compare(
        "an empty world / bwrap",
        "2x",
        201,
        || time(&mut fixture.sim("exec -- true")),
        || time(fixture.bwrap(None).arg("true")),
    );
}

fn one_step(fixture: &Fixture) {
    let hermes = fixture.venv.join("bin/hermes");
    compare(
        "hermes profile list / bwrap",
        "1.10x",
        101,
        || time(&mut fixture.sim("exec -- hermes profile list")),
        || time(fixture.bwrap(None).arg(&hermes).args(["profile", "list"])),
    );
}

fn kept_gateway(fixture: &Fixture) {
    const LATER: usize = 5;
    let chat =
        "[[step]]\nchat = 'hi'\nvia = 'telegram'\nkeep = true\nexpect.stdout.contains = 'done'\n";
    let run = |later: usize| {
        fixture.write("s.toml", &format!("title = 't'\n{}", chat.repeat(1 + later)));
        time(&mut fixture.sim("run s.toml"))
    };
    let one_more = || (run(LATER) - run(0)) / LATER as f64;
    compare("a later message to a gateway / the first", "0.33x", 3, one_more, || run(0));
}

fn branches(fixture: &Fixture) {
    let step = r#"
title = "t"
[[step]]
python = """
import hermes_cli.config
for number in range(12):
    with open(f"file-{number}", "w") as file:
        file.write("text")
"""
rules = ["full-disk"]"#;
    fixture.write("s.toml", step);
    let run = |jobs| time(&mut fixture.sim(&format!("run s.toml --jobs {jobs}")));
    compare("a rule's branches on two cores / on one", "none", 3, || run(2), || run(1));
}

fn examination(fixture: &Fixture) {
    const PLUGIN: &str = r#"
def register(ctx):
    for number in range(COUNT):
        parameters = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
        schema = {"name": f"shout_{number}", "description": "Shouts.", "parameters": parameters}
        ctx.register_tool(schema["name"], "loud", schema, lambda args, **_: str(args).upper())
    for hook in ("pre_tool_call", "post_llm_call"):
        ctx.register_hook(hook, lambda **_: None)
"#;
    let examine = |tools: usize| {
        fixture.write("loud/plugin.yaml", "name: loud");
        fixture.write("loud/__init__.py", &PLUGIN.replace("COUNT", &tools.to_string()));
        time(&mut fixture.sim("examine loud --no-skip"))
    };
    fixture.write("s.toml", baseline::TURN);
    let (few, turns) = (examine(4), || (0..20).map(|_| time(&mut fixture.sim("run s.toml"))).sum());
    compare("examine, 4 tools / 20 chat turns", "1x", 1, || few, turns);
    compare("examine, 40 tools / 4 tools", "10x", 1, || examine(40), || few);
}

fn paths(fixture: &Fixture) {
    const CHECK: &str = "check paths --cases 100000";
    output(&mut fixture.sim(&format!("{CHECK} --log-inputs inputs")));
    let bare_loop = || {
        let mut command = fixture.bwrap(None);
        command.arg(fixture.venv.join("bin/python")).args(["-c", include_str!("bare_loop.py")]);
        output(command.stdin(fs::File::open(fixture.folder.path().join("inputs")).unwrap()))
            .trim()
            .parse()
            .unwrap()
    };
    // A rate is the inverse of a time.
    compare("rate of `check paths` / a bare loop", "at least 0.7x", 3, bare_loop, || {
        time(&mut fixture.sim(CHECK))
    });
}

fn memory(fixture: &Fixture) {
    for (name, arguments) in
        [("check paths --cases 100000", "check paths --cases 100000"), ("the catalogue", "run")]
    {
        let (_, peak) = time_and_memory(&mut fixture.sim(arguments));
        println!("{:42} {peak:5.0} MB (target 100 MB)", format!("peak memory on {name}"));
    }
}

fn quick_tests(fixture: &Fixture) {
    fixture.write("s.toml", baseline::TURN);
    let cargo_test = |arguments: &[&str]| {
        time(Command::new(env!("CARGO")).arg("test").args(arguments).current_dir(REPOSITORY))
    };
    cargo_test(&["--no-run"]);
    let turns = || (0..60).map(|_| time(&mut fixture.sim("run s.toml"))).sum();
    compare("cargo test / 60 chat turns", "1x", 1, || cargo_test(&[]), turns);
}
