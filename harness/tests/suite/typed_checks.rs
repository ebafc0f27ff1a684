//! A check that could say nothing is refused on loading, or else makes the run an error.

use rstest::rstest;

use crate::verdicts::{assert_holds, assert_refused, assert_verdict};

#[rstest]
#[case::text_operator_on_a_number(
    "exit.matches = '1'",
    "`matches` does not fit `exit`",
    "use one of: is, not"
)]
#[case::text_operator_on_a_list("warnings.matches = 'x'", "which is a list", "each, some, none")]
#[case::list_operator_on_a_text("stderr.none = 'x'", "`none` does not fit `stderr`", "lacks")]
#[case::file_operator_on_a_text("stdout.unchanged = true", "does not fit `stdout`", "use one of")]
#[case::number_for_a_text("stdout.not = 7", "is a text", "put it in quotes")]
#[case::text_for_a_number("exit.not = '0'", "is a whole number", "without quotes")]
#[case::number_as_a_needle("stderr.lacks = 404", "must be a string", "put it in quotes")]
#[case::key_of_a_list("hooks.exit = 0", "`hooks` is a list", "put an index")]
#[case::misspelt_operator_of_an_item(
    "warnings.none.contain = 'x'",
    "contain",
    "did you mean `contains`?"
)]
#[case::misspelt_field_of_an_item("hooks.none.evnt = 'x'", "evnt", "did you mean `event`?")]
#[case::misspelt_signal("signal.not = 'TREM'", "unknown signal", "did you mean `TERM`?")]
#[case::check_below_not("stderr.not.matches = 'x'", "could never miss", "use `lacks`")]
#[case::list_below_not("stdout.not = ['a', 'b']", "is never a list", "takes one value")]
#[case::exit_out_of_range("exit.not = 256", "can never equal", "from 0 to 255")]
#[case::negative_length("stdout.length.not = -1", "can never equal", "not negative")]
#[case::always_there("stdout.exists = true", "is always there", "check what it holds")]
#[case::pattern_for_everything("stdout.matches = 'ok|'", "matches every text", "need a character")]
#[case::pattern_for_nothing("stdout.matches = '[a&&b]'", "matches no text", "correct the pattern")]
#[case::empty_needle("stdout.contains = ''", "tests nothing", "something to look for")]
#[case::either_way(
    "any = [{ exit = 3 }, { exit.not = 3 }]",
    "always holds",
    "what else must be so"
)]
#[case::both_ways("stdout = { contains = 'a', lacks = 'a' }", "never both hold", "remove one")]
#[case::missing_with_contents(
    "files.'~/a' = { exists = false, contains = 'x' }",
    "never both hold",
    "remove one"
)]
#[case::same_as_itself("files.'~/a'.same_as = '~/a'", "same as itself", "name another file")]
#[case::path_among_names("files.'~/a'.only = ['b/c']", "can never hold", "with no `/`")]
#[case::tools_without_a_model("tools = []", "does not observe `tools`", "a `chat` step")]
#[case::value_of_a_shell("value.exists = false", "does not observe `value`", "`python` or `probe`")]
#[case::screen_without_a_terminal(
    "screen.lacks = 'x'",
    "does not observe `screen`",
    "with `terminal`"
)]
#[case::actors_without_a_race("actors.a.exit = 0", "does not observe `actors`", "a `race`")]
#[case::undeclared_command("commands.sudoo.calls = []", "sudoo", "did you mean `sudo`?")]
#[case::star_in_a_path(
    "files.'~/logs/*.bak'.exists = false",
    "`*` is not expanded",
    "none.matches"
)]
#[case::braces_in_a_path(
    "files.'~/{a,b}'.exists = false",
    "`{a,b}` is not expanded",
    "none.matches"
)]
#[case::variable_in_a_path(
    "files.'~/$USER/x'.exists = false",
    "`$USER` is not expanded",
    "none.matches"
)]
#[case::star_in_access("access.read.lacks = '~/*.env'", "`*` is not expanded", "none.matches")]
#[case::path_never_recorded(
    "access.read.lacks = '/etc/passwd'",
    "never among them",
    "begin it with ~/"
)]
fn a_check_that_says_nothing_is_refused(
    #[case] check: &str,
    #[case] message: &str,
    #[case] fix: &str,
) {
    assert_refused(&format!("[[step]]\nsh = 'true'\nexpect.{check}"), 4, message, fix);
}

const STEP: &str = "[[step]]\nsh = 'true'\nexpect.exit = 0";

#[rstest]
#[case::var("vars.spare = 1\nSTEP", 2, "nothing uses the var `spare`", "{{spare}}")]
#[case::var_of_a_case(
    "vars.colour = 'red'\nenv.C = '{{colour}}'\nSTEP\n[[case]]\nname = 'c'\nvars.color = 'blue'",
    9,
    "the var `color`",
    "did you mean `colour`?"
)]
#[case::part_of_a_var(
    "vars.db.host = 'a'\nvars.db.port = 'b'\nenv.H = '{{db.host}}'\nSTEP",
    3,
    "the var `db.port`",
    "remove it"
)]
#[case::known_host(
    "known.broken = [{ hosts = ['wsl2'] }]\nSTEP",
    2,
    "never runs on",
    "add it to `hosts`"
)]
#[case::known_replaced(
    "known.broken = '*'\nSTEP\n[[case]]\nname = 'c'\nknown.broken = '<0.15'",
    2,
    "nothing uses it",
    "remove it"
)]
#[case::stdout_of_a_terminal(
    "[[step]]\nsh = 'true'\nterminal = [{ key = 'enter' }]\nexpect.stdout.lacks = 'x'",
    5,
    "does not observe `stdout`",
    "no `terminal`"
)]
#[case::stderr_of_a_race(
    "[[step]]\nwatch = '~/n'\nrace = [{ sh = ':' }, { sh = ':' }]\nexpect.stderr = ''",
    5,
    "does not observe `stderr`",
    "`actors.NAME`"
)]
#[case::field_of_a_probe(
    "[[step]]\nprobe = 'host'\nexpect.value.contaner.exists = false",
    4,
    "contaner",
    "did you mean `container`?"
)]
#[case::judged_too_early(
    "[[step]]\nname = 'b'\nsh = ':'\nbackground = true\nexpect.stdout = ''",
    4,
    "before it has done anything",
    "add `until`"
)]
#[case::nothing_to_resume(
    "[[step]]\nchat = 'hi'\nresume = true\nexpect.exit = 0",
    3,
    "no earlier chat",
    "remove `resume`"
)]
fn what_nothing_uses_or_observes_is_refused(
    #[case] scenario: &str,
    #[case] line: usize,
    #[case] message: &str,
    #[case] fix: &str,
) {
    assert_refused(&scenario.replace("STEP", STEP), line, message, fix);
}

const DATA: &str = r#"
    files.'~/box/a.txt' = ''
    files.'~/star*' = 'kept'
    files.'~/j' = '{"port": 80, "name": "x", "jobs": [{"state": "done", "owner": {"name": "x"}}], "ids": [1, 2]}'
    [[step]]
    sh = "cat j; sudo apt install tree; true"
"#;

#[rstest]
#[case::text_operator_on_a_number("stdout.json.port.matches = '8'", "which is not a text")]
#[case::list_operator_on_a_text("stdout.json.name.none = 'y'", "which is not a list")]
#[case::quoted_number("stdout.json.port.not = '80'", "could never equal")]
#[case::quoted_item("stdout.json.ids.lacks = '1'", "cannot hold")]
#[case::misspelt_operator("stdout.json.name.lack = 'x'", "did you mean `lacks`?")]
#[case::misspelt_key("stdout.json.jobs.none.stat = 'done'", "did you mean `state`?")]
#[case::misspelt_inner_key("stdout.json.jobs.none.owner.nmae = 'y'", "did you mean `name`?")]
#[case::misspelt_operator_on_a_table("stdout.json.jobs.none.contians = 'x'", "mean `contains`?")]
#[case::glob_among_names("files.'~/box'.lacks = '*.txt'", "cannot be a name")]
#[case::glob_that_must_exist("files.'~/box/*.txt'.exists = true", "`*` is not expanded")]
#[case::bad_query("files.'~/box/a.txt'.sql.'SELECT FROM' = []", "syntax error")]
fn a_check_that_cannot_be_evaluated_is_never_the_known_fault(
    #[case] check: &str,
    #[case] words: &str,
) {
    assert_verdict(&format!("known.broken = '*'\n{DATA}expect.{check}"), "error", words);
}

#[rstest]
#[case::number("stdout.json.port.not = 81")]
#[case::optional_key("stdout.json.jobs.none.error.exists = true")]
#[case::names_by_pattern("files.'~/box'.none.matches = '[.]bak$'")]
#[case::a_name_that_has_a_star("files.'~/star*' = 'kept'")]
#[case::whole_words_of_a_call("commands.sudo.calls.lacks = 'tre'")]
fn a_sound_check_holds(#[case] check: &str) {
    assert_holds(&format!("{DATA}expect.{check}"));
}

#[rstest]
#[case::words_of_a_call("commands.sudo.calls.lacks = 'install'", "apt install tree")]
#[case::folder_of_a_path("access.read.lacks = '~'", "~/j")]
fn lacks_looks_inside_the_items_of_a_list(#[case] check: &str, #[case] words: &str) {
    assert_verdict(&format!("{DATA}expect.{check}"), "broken", words);
}

#[test]
fn an_absent_feature_does_not_excuse_an_earlier_miss() {
    let steps = "[[step]]\nsh = 'touch x'\nexpect.files.'~/x'.exists = false\n[[step]]\nsh = 'echo unknown'\nabsent_if.stdout.contains = 'unknown'";
    assert_verdict(&format!("known.absent = '*'\n{steps}"), "broken", "step 1: files");
}
