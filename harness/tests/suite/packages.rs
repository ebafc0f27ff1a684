//! `packages` installs as pip would.

use crate::support::{Scratch, has_tool, isolations};

const PYPROJECT: &str = r#"
[build-system]
requires = ["hatchling", "hatch-vcs"]
build-backend = "hatchling.build"
[project]
name = "greeter"
dynamic = ["version"]
dependencies = ["hermes-agent", "humanize==4.12.3"]
scripts.greet = "greeter:main"
[tool.hatch.version]
source = "vcs"
"#;

const MODULE: &str = "
import importlib.metadata, os, humanize, hermes_cli
def main():
    compiled = all(map(os.path.exists, [__cached__, humanize.__cached__]))
    print('hello', importlib.metadata.version('greeter'), compiled)
";

#[test]
fn a_package_has_its_command_its_tag_and_its_latest_source() {
    if !has_tool("git") {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("pyproject.toml", PYPROJECT).write("greeter.py", MODULE);
    let git = "git -c user.name=n -c user.email=n@app.test";
    scratch.sh(&format!("git init -q; git add .; {git} commit -qm one; git tag v1.2")).success();
    let prints = |pattern: &str| {
        let sh = r#"greet && env -i "$(python -c "import sys; print(sys.executable)")" -m greeter"#;
        format!("packages = ['.']\n[[step]]\nsh = '{sh}'\nexpect.stdout.matches = '{pattern}'")
    };
    scratch.run(&prints("hello 1.2 True")).success();
    scratch.sh("git tag -d v1.2; git tag v1.3").success();
    scratch.run(&prints("hello 1.3 True")).success();
    scratch.write("greeter.py", MODULE.replace("hello", "goodbye"));
    scratch.run(&prints("goodbye 1.4.dev0")).success();
}

#[test]
fn a_build_runs_in_a_world_and_its_failure_is_shown() {
    let scratch = Scratch::new();
    let system = "[build-system]\nrequires = []\nbuild-backend = 'own'\nbackend-path = ['.']";
    scratch
        .write("pyproject.toml", system)
        .write("own.py", format!("open({:?}, 'w')", scratch.text("outside")))
        .write("s.toml", "title = 't'\npackages = ['.']\n[[step]]\nsh = 'true'\nexpect.exit = 0");
    for isolation in isolations() {
        let mut run = scratch.sim(&["run", "s.toml"]);
        run.env("HERMES_SIM_ISOLATION", isolation);
        let reason = crate::support::results(run)[0]["reason"].to_string();
        assert!(reason.contains("own.py") && reason.contains("outside"), "{reason}");
        assert!(!scratch.path("outside").exists());
    }
}
