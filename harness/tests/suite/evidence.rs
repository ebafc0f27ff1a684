//! A miss shows what explains it.

use predicates::str::contains;
use rstest::rstest;

use crate::support::Scratch;
use crate::verdicts::assert_verdict;

#[rstest]
#[case::same_as("seq 3 >a; seq 4 >b", "files.'~/b'.same_as = '~/a'", "+4")]
#[case::same_as_a_folder("mkdir a b; touch b/extra", "files.'~/b'.same_as = '~/a'", "only in ~/b")]
#[case::unchanged("touch stray", "files.'~'.unchanged = true", "+ ~/stray")]
#[case::yaml_parser("echo a: 1; echo b: [", "stdout.yaml.a = 1", "at line 2, column 4")]
#[case::json_parser("echo [1,", "stdout.json.0 = 1", "EOF while parsing")]
#[case::each("echo [5, 5, 6]", "stdout.json.each = 5", "item 2: 6")]
#[case::none("echo [5, 6]", "stdout.json.none = 6", "item 1")]
#[case::wrong_exit("echo $((6*7)) reasons >&2; exit 3", "exit = 0", "stderr: 42 reasons")]
fn a_miss_shows(#[case] script: &str, #[case] check: &str, #[case] words: &str) {
    assert_verdict(&format!("[[step]]\nsh = '{script}'\nexpect.{check}"), "broken", words);
}

#[test]
fn two_times_are_shown_as_they_are() {
    let step = "[[step]]\nsh = 'date -u +%FT01:02:03Z'\nexpect.stdout = '2031-05-06T07:08:09Z'";
    Scratch::new()
        .run(step)
        .code(1)
        .stdout(contains("2031-05-06T07:08:09Z"))
        .stdout(contains("T01:02:03Z\\n"));
}

#[test]
fn raw_shows_every_change_of_a_file() {
    let step = "[[step]]\nsh = 'rm old; touch .hermes/logs/new.log'\nexpect.exit = 0";
    Scratch::new()
        .write("s.toml", format!("title = 't'\nprofiles.default = {{}}\nfiles.old = ''\n{step}"))
        .sim(&["run", "s.toml", "--raw"])
        .assert()
        .stdout(contains("- ~/old"))
        .stdout(contains("+ ~/.hermes/logs/new.log"));
}

#[rstest]
#[case::file("truncate -s 33M f", "files.'~/f'.lacks = 'x'", "32 MiB")]
#[case::archive(
    "truncate -s 70M f; tar cf - f | gzip -1 >t.tgz; rm f",
    "files.'~/t.tgz'.archive.length = 1",
    "64 MiB"
)]
#[case::yaml(
    "printf [%.0s {1..300}; printf ]%.0s {1..300}",
    "stdout.yaml.length = 1",
    "limit of 200 levels"
)]
#[case::stub(
    "truncate -s 20M f; curl -s -H Expect: -T f {{stubs.s.url}}/f; rm f",
    "stubs.s.requests.none.body.contains = 'x'",
    "16 MiB"
)]
fn what_is_too_large_to_judge_names_the_limit(
    #[case] script: &str,
    #[case] check: &str,
    #[case] limit: &str,
) {
    assert_verdict(
        &format!("stubs.s = {{}}\n[[step]]\nsh = '{script}'\nexpect.{check}"),
        "error",
        limit,
    );
}

#[test]
fn a_probe_with_a_home_of_its_own_uses_it_in_any_profile() {
    let scenario = "[profiles.work]\n[[step]]\nprobe = 'env_change'\nprofile = 'work'\n\
        args = { change = 'save', name = 'NOTE', value = 'a' }\nexpect.value.text = \"NOTE=a\\n\"\n\
        expect.files.'~/.hermes/profiles/work/.env'.exists = false";
    Scratch::new().run(scenario).success();
}

#[rstest]
#[case::tilde("args.files.'~/.hermes/.env' = 'A=1'", "broken", "A")]
#[case::mark("args.files.'<home>/.hermes/.env' = 'A=1'", "broken", "A")]
#[case::outside("args.files.'{{home}}/.hermes/.env' = 'A=1'", "error", "begin it with ~/")]
#[case::twice("args = { text = '', files.'.hermes/.env' = '' }", "error", "either `text`")]
fn a_probes_file_is_where_hermes_looks_or_is_refused(
    #[case] args: &str,
    #[case] verdict: &str,
    #[case] words: &str,
) {
    let step = format!("[[step]]\nprobe = 'env_load'\n{args}\nexpect.value.env.A.exists = false");
    assert_verdict(&step, verdict, words);
}

#[rstest]
#[case::step("")]
#[case::row("[[step.row]]\nname = 'r'")]
fn an_exception_that_a_probe_hands_over_cannot_pass_unasked(#[case] row: &str) {
    let step = "[[step]]\nprobe = 'env_change'\nargs = { name = 'BAD NAME', text = 'B=1' }\n\
        expect.value.text = 'B=1'";
    assert_verdict(&format!("{step}\n{row}"), "error", "ValueError");
    let asked = format!("{step}\n{row}\nexpect.value.raised.contains = 'ValueError'");
    Scratch::new().run(&asked).success();
}

#[test]
fn a_path_in_the_worlds_home_is_refused_by_a_probe_with_its_own() {
    let step = "[[step]]\nprobe = 'guarded_paths'\nexpect.value.allowed = []\n\
        args = { guard = 'write', paths = ['{{hermes_home}}/.env'] }";
    assert_verdict(step, "error", "write <home>");
}

#[rstest]
#[case("probe = 'memory_add'\nargs = { note = 'a', count = 0 }\nexpect.value.error = ''")]
#[case("probe = 'tirith_guard'\nargs = { command = 'ls', times = 0 }\nexpect.value.asked = []")]
fn a_probe_that_is_to_try_nothing_does_not_pass(#[case] step: &str) {
    assert_verdict(&format!("[[step]]\n{step}"), "error", "of 1 or more");
}
