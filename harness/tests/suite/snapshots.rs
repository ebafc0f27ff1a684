//! A snapshot changes whenever the outcome does, and at no other time.

use predicates::prelude::*;
use predicates::str::contains;
use rstest::rstest;

use crate::released::cargo_test;
use crate::support::Scratch;

const FILE: &str = "snapshots/s/linux@0.19.0.snap";

/// The script is in a file of the set-up, so a snapshot shows only what comes of it.
fn write(scratch: &Scratch, keys: &str, script: &str) {
    let tree = "mkdir -p app/.git/refs app/logs heap; touch app/.git/config app/Cargo.lock app/logs/a heap/{1..30}; echo rows >app/my.db";
    let steps = format!("[[step]]\nsh = '{tree}'\n[[step]]\nsh = '. ./script'\nexpect.exit = 0");
    scratch.write(
        "scenarios/s.toml",
        format!("title = 't'\n{keys}\nfiles.script = '''{script}'''\n{steps}"),
    );
}

/// The state of the snapshot of the first script, against a run of the second.
fn compare(keys: &str, blessed: &str, later: &str) -> serde_json::Value {
    let scratch = Scratch::new();
    write(&scratch, keys, blessed);
    scratch.sim(&["run", "--bless"]).assert().success();
    write(&scratch, keys, later);
    scratch.results(&["run"]).remove(0)["snapshot"].take()
}

#[rstest]
#[case::late_line("seq 900", "seq 899; echo 901")]
#[case::late_line_of_stderr("seq 50 >&2", "seq 51 >&2")]
#[case::end_of_a_long_line("printf %0900d 1", "printf %0900d 2")]
#[case::name_among_many_new_files("touch heap/n{1..30} heap/y", "touch heap/n{1..30} heap/z")]
#[case::name_among_many_removed_files("rm heap/{1..29}", "rm heap/{1..28} heap/30")]
#[case::many_files_in_the_home("touch f{1..90} y", "touch f{1..90} z")]
#[case::users_git_folder("true", "rm app/.git/config")]
#[case::users_lock_file("true", "echo x >app/Cargo.lock")]
#[case::users_logs("true", "rm app/logs/a")]
#[case::users_database("true", "echo other >app/my.db")]
#[case::mode_of_a_new_file("install -m 600 /dev/null key", "install -m 640 /dev/null key")]
#[case::mode_of_a_new_folder("mkdir -m 700 d; touch d/f", "mkdir d; touch d/f")]
#[case::mode_of_an_old_folder("true", "chmod 700 heap")]
#[case::empty_folder("true", "mkdir d")]
#[case::contents("seq 100 >f", "seq 101 >f")]
#[case::target_of_a_link("ln -s a l", "ln -s b l")]
#[case::number_like_a_time("echo order 1700000001", "echo order 1700000002")]
#[case::date_long_ago("echo $((2000+1))-02-03 04:05", "echo $((2000+2))-02-03 04:05")]
#[case::line_like_a_usage("echo usage: disk low", "echo usage: disk full")]
#[case::checksum("echo a | md5sum", "echo b | md5sum")]
#[case::call_of_a_stub("sudo start; true", "sudo stop; true")]
fn it_hides_no_change(#[case] blessed: &str, #[case] later: &str) {
    assert_eq!(compare("", blessed, later), "differs");
}

#[rstest]
#[case::long_output("seq 900; touch heap/n{1..30}", "seq 900; touch heap/n{1..30}")]
#[case::the_time("date -u +%FT%T.%NZ", "date -u +%FT%T.%NZ")]
#[case::byte_code("true", "mkdir app/__pycache__; touch app/__pycache__/a.pyc")]
fn noise_changes_nothing(#[case] blessed: &str, #[case] later: &str) {
    assert_eq!(compare("", blessed, later), "same");
}

#[rstest]
#[case::output("echo ticket-1 open", "echo ticket-22 open", "same")]
#[case::files("echo ticket-1 >ticket-1", "echo ticket-2 >ticket-2", "same")]
#[case::text_beside_it("echo ticket-1 open", "echo ticket-1 closed", "differs")]
fn a_mask_hides_what_it_matches(#[case] blessed: &str, #[case] later: &str, #[case] state: &str) {
    assert_eq!(compare(r"snapshot.mask = ['ticket-\d+']", blessed, later), state);
}

#[test]
fn a_scenario_can_have_none() {
    let scratch = Scratch::new();
    write(&scratch, "snapshot = false", "echo a");
    assert_eq!(scratch.results(&["run", "--bless"])[0]["snapshot"], "off");
    assert!(!scratch.path(FILE).exists());
}

#[test]
fn the_steps_of_a_case_follow_the_common_ones() {
    let scratch = Scratch::new();
    let cases = "[[case]]\nname = 'short'\n[[case]]\nname = 'long'\n[[case.step]]\nsh = 'cat f'\nexpect.stdout = \"made\\n\"";
    scratch.write(
        "scenarios/s.toml",
        format!("title = 't'\n[[step]]\nsh = 'echo made >f'\nexpect.exit = 0\n{cases}"),
    );
    scratch.sim(&["run", "--bless"]).assert().success();
    assert!(scratch.read("snapshots/s/long.linux@0.19.0.snap").contains("step 2: sh: cat f"));
    assert!(!scratch.read("snapshots/s/short.linux@0.19.0.snap").contains("step 2"));
}

#[test]
fn format_1_is_compared_as_it_is_and_blessing_moves_it_on() {
    let scratch = Scratch::new();
    let old = |word| {
        format!(
            "---\nsource: x\n---\nstep 1: sh: echo one >f; cat f\n  stdout: {word}\n  + ~/f\n\nverdict: holds\n"
        )
    };
    let state = || scratch.results(&["run"]).remove(0)["snapshot"].take();
    scratch.write(
        "scenarios/s.toml",
        "title = 't'\n[[step]]\nsh = 'echo one >f; cat f'\nexpect.exit = 0",
    );
    scratch.write(FILE, old("two"));
    assert_eq!(state(), "differs");
    scratch.write(FILE, old("one"));
    assert_eq!(state(), "same");
    assert_eq!(scratch.read(FILE), old("one"));
    scratch.sim(&["run", "--bless"]).assert().success();
    assert!(scratch.read(FILE).contains("---\nformat 2\n"));
    assert_eq!(state(), "same");
}

#[test]
fn one_above_a_mebibyte_is_read_back() {
    let scratch = Scratch::new();
    let step = "[[step]]\nsh = 'printf \"%0199d\\n\" {1..30}; printf \"%0199d\\n\" {1..30} >&2'\nexpect.exit = 0\n";
    scratch.write("scenarios/s.toml", format!("title = 't'\n{}", step.repeat(90)));
    scratch.sim(&["run", "--bless"]).assert().success();
    assert!(scratch.read(FILE).len() > 1 << 20);
    assert_eq!(scratch.results(&["run"])[0]["snapshot"], "same");
}

#[rstest]
#[case::not_text(b"caf\xe9", "not UTF-8")]
#[case::later_format(b"---\nsource: x\n---\nformat 3\n", "newer than this hermes-sim")]
fn an_unreadable_one_spoils_only_its_own_run(#[case] bytes: &[u8], #[case] words: &str) {
    let scratch = Scratch::new();
    write(&scratch, "", "true");
    scratch.write("scenarios/other.toml", scratch.read("scenarios/s.toml"));
    scratch.sim(&["run", "--bless"]).assert().success();
    scratch.write(FILE, bytes).sim(&["run"]).assert().code(1).stdout(contains(words));
    let ok: Vec<_> = scratch.results(&["run"]).iter().map(|result| result["ok"].clone()).collect();
    assert_eq!(ok, [true, false]);
}

#[test]
fn accepting_an_older_releases_change_through_insta_leaves_later_ones() {
    let scratch = Scratch::new();
    write(&scratch, "", "echo before");
    scratch.sim(&["run", "--bless", "--hermes", "0.16.0"]).assert().success();
    write(&scratch, "", "echo after");
    let mut review = cargo_test(&scratch.path(""));
    review.env("HERMES_SIM_HERMES", "0.16.0").env("INSTA_UPDATE", "new").assert().failure();
    // As `cargo insta accept` does.
    scratch.sh("for new in snapshots/s/*.snap.new; do mv $new ${new%.new}; done").success();
    scratch.sim(&["run", "--hermes", "0.16.0"]).assert().success();
    scratch
        .sim(&["run"])
        .assert()
        .code(1)
        .stdout(contains("-  stdout: before").and(contains("+  stdout: after")));
}
