//! What users made with commits 2ffc23f and 8c82cd4 still works.
//! Never edit or bless `harness/tests/released`.

use std::path::Path;

use assert_cmd::Command;
use predicates::str::contains;
use serde_json::Value;

use crate::support::{REPOSITORY, Scratch, stdout};

#[path = "../released/example/tests/world.rs"]
mod example_world;

/// The example's other test target, on the project that `cargo_test` names.
mod linux {
    macro_rules! env {
        ($name:literal) => {
            std::env::var("PROJECT_UNDER_TEST").unwrap()
        };
    }
    include!("../released/example/tests/scenarios.rs");

    /// `cargo_test` runs this again, in a process of its own, as the project's test target.
    #[test]
    fn the_example_passes_through_the_rust_interface() {
        if std::env::var_os("PROJECT_UNDER_TEST").is_some() {
            return assert_eq!(main(), std::process::ExitCode::SUCCESS);
        }
        let ran = super::cargo_test(&super::copy_of("example").path("")).assert().success();
        ran.stdout(super::contains("refuses-big-writes::linux::0.19.0"));
    }
}

/// Does what `cargo test` does in a project that calls `test_scenarios`, with no second build.
/// Both test runners read the one filter: it picks the test above, and then each run on `linux`.
pub fn cargo_test(project: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["::linux::", "--include-ignored", "--nocapture"]);
    command.env("PROJECT_UNDER_TEST", project).env_remove("HERMES_SIM_HERMES");
    command
}

fn copy_of(folder: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.sh(&format!("cp -a '{REPOSITORY}/harness/tests/released/{folder}/.' .")).success();
    scratch
}

fn read(name: &str) -> String {
    std::fs::read_to_string(format!("{REPOSITORY}/harness/tests/released/{name}")).unwrap()
}

/// Fields may be added, and none may go or change.
fn assert_keeps(old: &Value, new: &Value, path: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in old {
                let kept = new.get(key).unwrap_or_else(|| panic!("{path}.{key} is gone"));
                assert_keeps(value, kept, &format!("{path}.{key}"));
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                assert_keeps(old, new, &format!("{path}.{index}"));
            }
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

#[test]
fn a_project_passes_untouched_with_the_same_json() {
    let ran = copy_of("project").sim(&["run", "--format", "json"]).assert().success();
    let [old, new] =
        [read("results.json"), stdout(&ran)].map(|text| serde_json::from_str(&text).unwrap());
    assert_keeps(&old, &new, "");
}

#[test]
fn a_snapshot_of_a_rule_from_before_findings_had_ids_still_matches() {
    copy_of("rules").sim(&["run"]).assert().success().stdout(contains("2 ok"));
}

#[test]
fn every_flag_is_still_there() {
    for (command, flags) in read("flags.txt").lines().filter_map(|line| line.split_once(' ')) {
        let help = stdout(&Scratch::new().sim(&[command, "--help"]).assert().success());
        for flag in flags.split(' ') {
            assert!(help.split_whitespace().any(|word| word == flag), "{command} {flag}");
        }
    }
}

#[rstest::rstest]
#[case(&["run", "known-fault", "--host", "docker", "--no-skip"], 0)]
#[case(&["run", "known-fault", "--strict"], 1)]
#[case(&["run", "race", "--case", "locked", "--strict", "--format", "junit"], 0)]
#[case(&["run", "no-such-scenario"], 2)]
fn exit_codes_mean_the_same(#[case] arguments: &[&str], #[case] code: i32) {
    copy_of("project").sim(arguments).assert().code(code);
}
