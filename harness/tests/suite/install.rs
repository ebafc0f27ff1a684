//! What goes wrong around an install or a bless. A stand-in for uv makes each moment reachable.

use std::process::Stdio;

use predicates::str::contains;

use crate::support::{BINARY, Scratch, venv, wait_until};

/// Makes a virtualenv that is enough for `exec true`. `install` is what `uv pip install` then does.
fn with_uv(scratch: &Scratch, install: &str) -> std::process::Command {
    let make = format!(
        "for last; do :; done; mkdir -p \"$last/bin\" \"$last/lib\"; ln -s {} \"$last/bin/python\"",
        venv().join("bin/python").display()
    );
    scratch.script("bin/uv", &format!("#!/bin/sh\nif [ \"$1\" = venv ]; then {make}; else cd {}; echo \"$@\" >>calls; {install}; fi\n", scratch.text("")));
    let mut command = scratch.process(&["exec", "true"]);
    command
        .env("PATH", format!("{}:/usr/bin:/bin", scratch.text("bin")))
        .env("HERMES_SIM_CACHE", scratch.path("cache"));
    command.env_remove("HERMES_SIM_PYTHON").stderr(Stdio::piped());
    command
}

const UNTIL_GO: &str = "touch started; until [ -e go ]; do sleep 0.02; done";

#[test]
fn a_killed_install_is_done_again() {
    let scratch = Scratch::new();
    let mut first = with_uv(&scratch, UNTIL_GO).spawn().unwrap();
    wait_until("it installs", || scratch.path("started").exists());
    first.kill().unwrap();
    first.wait().unwrap();
    scratch.write("go", "");
    assert!(with_uv(&scratch, UNTIL_GO).output().unwrap().status.success());
    assert_eq!(scratch.read("calls").matches("--require-hashes --only-binary :all:").count(), 2);
}

#[test]
fn two_commands_at_once_install_once() {
    let scratch = Scratch::new();
    let mut command = with_uv(&scratch, UNTIL_GO);
    let mut first = command.spawn().unwrap();
    wait_until("it installs", || scratch.path("started").exists());
    let mut second =
        command.stderr(std::fs::File::create(scratch.path("log")).unwrap()).spawn().unwrap();
    wait_until("the second waits", || scratch.read("log").contains("waiting for another install"));
    scratch.write("go", "");
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
    assert_eq!(scratch.read("calls").lines().count(), 1);
}

#[rstest::rstest]
#[case::no_network("echo 'dns error' >&2; exit 2", "can reach your package index")]
#[case::full_cache("echo 'No space left on device' >&2; exit 2", "make room there")]
fn a_failed_install_says_what_to_do_and_leaves_nothing(#[case] install: &str, #[case] fix: &str) {
    let scratch = Scratch::new();
    assert_cmd::Command::from_std(with_uv(&scratch, install))
        .assert()
        .code(3)
        .stderr(contains(fix));
    scratch.sh("ls -d cache/releases/*/").failure();
}

#[test]
fn an_unwritable_cache_and_a_missing_python_say_what_to_do() {
    let scratch = Scratch::new();
    scratch
        .sim(&["exec", "true"])
        .env("HERMES_SIM_CACHE", "/proc/cache")
        .assert()
        .code(3)
        .stderr(contains("set HERMES_SIM_CACHE"));
    let mut without = scratch.sim(&["exec", "true"]);
    without
        .env("HERMES_SIM_CACHE", scratch.path("cache"))
        .env("PATH", scratch.path("none"))
        .env_remove("HERMES_SIM_PYTHON");
    without.assert().code(3).stderr(contains("found no Python 3.11"));
}

/// strace kills it at each rename in turn. The third run has none left to be killed at.
#[test]
fn a_kill_during_bless_leaves_each_release_its_old_snapshot_or_its_new_one() {
    if !crate::support::has_tool("strace") {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("scenarios/s.toml", "title = 't'\n[[step]]\nsh = 'true'\nexpect.exit = 0");
    let serving = |release: &str| {
        let script = format!(
            "cd snapshots/s; cat $(ls *.snap | awk '$0 <= \"linux@{release}.snap\"' | tail -1)"
        );
        crate::support::stdout(&scratch.sh(&script).success())
    };
    for rename in 1..=3 {
        scratch.sh("rm -rf snapshots").success();
        scratch.write("snapshots/s/linux@0.13.0.snap", "---\nsource: s\n---\nold\n");
        let inject = format!("inject=rename,renameat,renameat2:signal=KILL:when={rename}");
        let blessed = scratch
            .sh(&format!("strace -o /dev/null -e {inject} {BINARY} run --hermes 0.16.0 --bless"));
        assert_eq!(blessed.get_output().status.success(), rename == 3);
        assert!(serving("0.15.2").ends_with("\nold\n") && serving("0.17.0").ends_with("\nold\n"));
        assert!(serving("0.16.0").ends_with(if rename == 3 {
            "verdict: holds\n"
        } else {
            "\nold\n"
        }));
    }
}

#[test]
fn an_installer_and_its_children_end_with_the_command() {
    let scratch = Scratch::new();
    let hold = "flock held sh -c 'touch started; while :; do sleep 1; done' & wait";
    let mut command = with_uv(&scratch, hold).spawn().unwrap();
    wait_until("it installs", || scratch.path("started").exists());
    command.kill().unwrap();
    command.wait().unwrap();
    scratch.sh("flock --timeout 60 held true").success();
}

#[test]
fn no_variable_sends_an_install_elsewhere() {
    let scratch = Scratch::new();
    let mut command = with_uv(&scratch, "env >seen");
    assert!(command.env("UV_OVERRIDE", "x").env("UV_INDEX_URL", "y").status().unwrap().success());
    let seen = scratch.read("seen");
    assert!(!seen.contains("UV_OVERRIDE") && seen.contains("UV_INDEX_URL=y"), "{seen}");
}

#[test]
fn a_chosen_python_gets_an_install_of_its_own() {
    let Some([_, (_, other)]) = crate::git_releases::two_pythons() else { return };
    let scratch = Scratch::new();
    for chosen in ["", &other, "", &other] {
        assert!(
            with_uv(&scratch, "true").env("HERMES_SIM_PYTHON", chosen).status().unwrap().success()
        );
    }
    assert_eq!(scratch.read("calls").lines().count(), 2);
    let mut command = scratch.sim(&["exec", "true"]);
    command.env("HERMES_SIM_PYTHON", "nowhere").assert().code(3).stderr(contains("is nowhere"));
}
