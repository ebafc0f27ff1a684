//! Trouble in one place costs no results, files or memory elsewhere.

use std::process::Stdio;

use predicates::str::contains;
use rstest::rstest;

use crate::support::{REPOSITORY, Scratch, stdout};

const STEP: &str = "[[step]]\nsh = 'true'\nexpect.exit = 0\n";

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("scenarios/good.toml", format!("title = 't'\nsnapshot = false\n{STEP}"));
    scratch
}

#[rstest]
#[case::missing_program("programs = ['not-installed']", "not on PATH")]
#[case::failed_package("packages = ['../package']", "package")]
fn one_scenarios_trouble_keeps_the_other_results(#[case] key: &str, #[case] words: &str) {
    let scratch = project();
    scratch.write("package/pyproject.toml", "[not TOML");
    scratch.write("scenarios/bad.toml", format!("title = 't'\n{key}\n{STEP}"));
    let results = scratch.results(&["run"]);
    assert_eq!([&results[0]["verdict"], &results[1]["verdict"]], ["error", "holds"]);
    assert!(results[0]["reason"].as_str().unwrap().contains(words), "{:#}", results[0]);
}

#[rstest]
#[case::scenario("scenarios/good.toml", "a scenario or a snapshot")]
#[case::link_to_a_scenario("link.html", "a scenario or a snapshot")]
#[case::another_file("notes.txt", "would be lost")]
fn a_report_overwrites_nothing_else(#[case] target: &str, #[case] words: &str) {
    let scratch = project();
    scratch.write("notes.txt", "mine").sh("ln -s scenarios/good.toml link.html").success();
    let before = scratch.read(target);
    scratch.sim(&["run", "--html", target]).assert().code(2).stderr(contains(words));
    assert_eq!(scratch.read(target), before);
}

#[test]
fn a_report_goes_through_a_link_and_replaces_the_last() {
    let scratch = project();
    scratch.sh("ln -s real.html link; $SIM run --html link; $SIM run --html link").success();
    assert!(scratch.path("link").is_symlink() && scratch.read("real.html").contains("<html"));
}

#[rstest]
#[case(&["run", "--bless"], 0)]
#[case(&["run", "unknown"], 2)]
fn a_closed_stderr_changes_no_exit_code(#[case] arguments: &[&str], #[case] code: i32) {
    let (scratch, (reader, writer)) = (project(), std::io::pipe().unwrap());
    drop(reader);
    let status = scratch.process(arguments).stdout(Stdio::null()).stderr(writer).status().unwrap();
    assert_eq!(status.code(), Some(code));
}

#[test]
fn a_scenario_named_like_a_flag_can_be_rerun() {
    let scratch = Scratch::new();
    scratch.write("scenarios/-a.toml", format!("title = 't'\n{STEP}expect.stdout = 'x'"));
    let rerun =
        scratch.results(&["run"])[0]["rerun"].as_str().unwrap().replace("hermes-sim", "$SIM");
    scratch.sh(&rerun).code(1).stdout(contains("(1 broken)"));
}

/// A scenario whose one file expands to this many MiB.
fn expanding_to(mebibytes: usize) -> String {
    let (part, whole) = ("p".repeat(1 << 16), "{{part}}".repeat(16 * mebibytes));
    format!("title = 't'\nvars.part = '{part}'\nfiles.big = '{whole}'\n{STEP}")
}

#[rstest]
#[case(9, 0, "")]
#[case(17, 2, "more than 16 MiB")]
fn a_case_may_expand_up_to_the_limit(
    #[case] mebibytes: usize,
    #[case] code: i32,
    #[case] words: &str,
) {
    Scratch::new()
        .write("s.toml", expanding_to(mebibytes))
        .sim(&["run", "s.toml"])
        .assert()
        .code(code)
        .stderr(contains(words));
}

#[test]
#[ignore = "slow"]
fn many_large_cases_are_not_in_memory_together() {
    let cases: String = (0..150).map(|number| format!("[[case]]\nname = 'c{number}'\n")).collect();
    let scratch = Scratch::new();
    scratch.write("s.toml", expanding_to(4) + &cases);
    scratch.sh("prlimit --data=400000000 $SIM run s.toml --case c7 --jobs 1").success();
}

#[test]
fn the_schema_takes_the_catalogue_and_refuses_slips() {
    let scratch = Scratch::new();
    scratch.write("schema.json", stdout(&scratch.sim(&["schema"]).assert().success()));
    scratch.sh(&format!("cp -r '{REPOSITORY}/scenarios' data")).success();
    let slips =
        ["expcet.exit = 0", "expect.stdot = ''", "expect.exit.contains = 'x'", "timeout = 'long'"];
    for (number, slip) in slips.iter().enumerate() {
        scratch.write(
            &format!("data/slip{number}.toml"),
            format!("title = 't'\n[[step]]\nsh = ''\n{slip}"),
        );
    }
    let scenario = r#"
        files = { data.copy = "data", schema.copy = "schema.json" }
        [[step]]
        python = '''
import json, jsonschema, pathlib, tomllib
schema = json.load(open("schema"))
validator = jsonschema.validators.validator_for(schema)(schema)
files = pathlib.Path("data").rglob("*.toml")
result = sorted(file.stem for file in files if not validator.is_valid(tomllib.loads(file.read_text())))'''
        expect.value = ["slip0", "slip1", "slip2", "slip3"]
    "#;
    scratch.run(scenario).success();
}
