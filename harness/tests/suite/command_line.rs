//! Verdicts against `known`, snapshots, and exit codes.

use predicates::str::contains;
use rstest::rstest;
use serde_json::json;

use crate::support::Scratch;

const HOLDS: &str = "[[step]]\nsh = 'echo a'\nexpect.exit = 0";
const BROKEN: &str = "[[step]]\nsh = 'echo a'\nexpect.exit = 1\nexpect.stdout = 'b'";
const ABSENT: &str = "[[step]]\nsh = 'echo a'\nabsent_if.exit = 0\nexpect.exit = 0";
const ERROR: &str = "[[step]]\nsh = 'false'\nexpect.stdout = ''";

#[rstest]
#[case("", HOLDS, 0, 0, "holds")]
#[case("", BROKEN, 1, 1, "new fault")]
#[case("known.broken = '>=0.17'", BROKEN, 0, 1, "broken, as known")]
#[case("known.broken = '<0.17'", BROKEN, 1, 1, "new fault")]
#[case(
    "hosts = ['linux', 'docker']\nknown.broken = [{ hosts = ['docker'] }]",
    BROKEN,
    1,
    1,
    "new fault"
)]
#[case(
    "known.broken = [{ checks = ['exit'] }]",
    BROKEN,
    1,
    1,
    "new fault beside a known one: 1: stdout"
)]
#[case(
    "known.broken = [{ checks = ['exit', 'stderr'] }]",
    "[[step]]\nsh = 'true'\nexpect = { exit = 1, stderr = '' }",
    1,
    1,
    "partly fixed: stderr"
)]
#[case("known.broken = '*'", HOLDS, 1, 0, "fixed: ")]
#[case("", ABSENT, 1, 125, "vanished")]
#[case("known = { broken = '*', absent = '*' }", ABSENT, 0, 125, "absent, as known")]
#[case("known.absent = '*'", HOLDS, 1, 0, "arrived")]
#[case("known.broken = '*'", ERROR, 1, 125, "could not be judged")]
fn a_run_is_ok_when_its_verdict_is_the_known_one(
    #[case] known: &str,
    #[case] step: &str,
    #[case] code: i32,
    #[case] strict: i32,
    #[case] words: &str,
) {
    let scratch = Scratch::new();
    scratch.run(&format!("{known}\n{step}")).code(code).stdout(contains(words));
    scratch.sim(&["run", "s.toml", "--strict"]).assert().code(strict);
}

#[test]
fn a_failure_shows_its_line_what_was_seen_and_a_command_that_reruns_it() {
    let scratch = Scratch::new();
    let rerun = "hermes-sim run s.toml --case 'a b' --host linux --hermes 0.19.0";
    let explanation = format!(
        "  s.toml:5: step 1: stdout\n    expected: \"b\"\n    seen:     \"a\\n\"\n  rerun: {rerun}\n"
    );
    scratch
        .run(&format!("{BROKEN}\n[[case]]\nname = 'a b'"))
        .code(1)
        .stdout(contains(&explanation));
    scratch.sh(&rerun.replace("hermes-sim", "$SIM")).code(1).stdout(contains(explanation));
}

#[test]
fn snapshots_are_missed_blessed_compared_and_orphaned() {
    let scratch = Scratch::new();
    let state = |arguments: &[&str]| scratch.results(arguments).remove(0)["snapshot"].clone();
    scratch.write("scenarios/a/s.toml", "title = 't'\nfiles = { a = 'text', b = '' }\n[[step]]\nsh = 'cp a c; rm b; echo one'\nexpect.exit = 0");
    scratch
        .sim(&["run"])
        .assert()
        .code(1)
        .stdout(contains("there is no snapshot snapshots/a/s/linux@0.19.0.snap"));
    scratch.sim(&["run", "--bless"]).assert().success();
    let body = "step 1: sh: cp a c; rm b; echo one\n  stdout: one\n  - ~/b\n  + ~/c (same as ~/a)\n\nverdict: holds\n";
    assert!(scratch.read("snapshots/a/s/linux@0.19.0.snap").ends_with(body));
    assert_eq!(
        [state(&["run"]), state(&["run", "--host", "docker"]), state(&["run", "--no-snapshots"])],
        ["same", "off", "off"]
    );

    scratch.write("scenarios/a/s.toml", "title = 't'\n[[step]]\nsh = 'echo two'\nexpect.exit = 0");
    scratch.sim(&["run"]).assert().code(1).stdout(contains("+  stdout: two"));
    scratch.write("scenarios/a/s.toml", format!("title = 't'\n{BROKEN}"));
    scratch.sim(&["run", "--bless"]).assert().code(1).stderr(contains("refused 1"));
    assert!(scratch.read("snapshots/a/s/linux@0.19.0.snap").ends_with(body));

    scratch.sh("mv scenarios/a/s.toml scenarios/a/other.toml").success();
    scratch
        .sim(&["run"])
        .assert()
        .stderr(contains("snapshots/a/s/linux@0.19.0.snap belongs to no scenario"));
}

#[test]
fn the_json_has_the_promised_fields() {
    let result =
        Scratch::new().results(&["run", "home/sticky-without-env", "--case", "unset"]).remove(0);
    let promised = json!({ "scenario": "home/sticky-without-env", "case": "unset", "host": "linux", "hermes": "0.19.0",
        "verdict": "broken", "known": "broken", "snapshot": "same", "ok": true });
    for (field, value) in promised.as_object().unwrap() {
        assert_eq!(result[field], *value);
    }
}

#[test]
fn shards_share_the_runs_out() {
    let hosts = |more: &[&str]| -> Vec<String> {
        let results = Scratch::new().results(&[&["run", "hosts/detection"], more].concat());
        results.iter().map(|result| result["host"].to_string()).collect()
    };
    let mut shared_out =
        [hosts(&["--shard", "1/2"]), hosts(&["--shard", "2/2", "--jobs", "8"])].concat();
    shared_out.sort();
    assert_eq!(shared_out, hosts(&["--jobs", "1"]));
}

#[test]
fn an_incident_is_found_by_its_number_and_compared_across_releases() {
    let scratch = Scratch::new();
    let both = ["run", "58135", "--hermes", "0.16.0", "--hermes", "0.19.0"];
    scratch.sim(&both).assert().success().stdout(contains("holds 0.16, broken 0.19"));
    scratch
        .sim(&["diff", "0.16.0", "0.19.0", "58135"])
        .assert()
        .success()
        .stdout(contains("linux-running-docker: holds -> broken"));
}

#[test]
fn exec_passes_its_streams_and_its_exit_code_through() {
    let script = "cat; cat .hermes/active_profile >&2; exit 7";
    let mut exec = Scratch::new().sim(&[
        "exec",
        "--scenario",
        "home/sticky-without-env",
        "--",
        "sh",
        "-c",
        script,
    ]);
    exec.current_dir("/")
        .write_stdin("typed")
        .assert()
        .code(7)
        .stdout("typed")
        .stderr(predicates::str::ends_with("work\n"));
    Scratch::new().sim(&["exec", "no-such-program"]).assert().code(127);
}

#[test]
fn shells_and_editors_get_their_files() {
    let scratch = Scratch::new();
    scratch.sh("$SIM completions bash >c; source c; complete -p hermes-sim").success();
    scratch
        .sim(&["schema"])
        .assert()
        .stdout(contains("\"absent_if\""))
        .stdout(contains("\"additionalProperties\": false"));
}
