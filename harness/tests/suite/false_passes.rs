//! Scenarios that a careless user might write, each beside the one that says what it means.

use predicates::str::contains;
use rstest::rstest;

use crate::support::{Scratch, stdout};

#[track_caller]
fn assert_ends(steps: &str, verdict: &str, words: &str) {
    let scratch = Scratch::new();
    scratch.write("s.toml", format!("title = 't'\n{steps}"));
    let result = scratch.results(&["run", "s.toml"]).remove(0);
    assert_eq!(result["verdict"], verdict, "{result:#}");
    let told = format!("{} {}", result["reason"], result["misses"]);
    assert!(told.contains(words), "{result:#}");
}

fn step(script: &str, checks: &str) -> String {
    format!("[[step]]\nsh = '''\n{script}\n'''\nexpect = {{ {checks} }}")
}

const FAILS: &str = "exit.not = 0";
const RUNS: &str = "exit = 0";
const LOGS: &str = "import logging, sys\ntry: 1/0\nexcept Exception:";

#[rstest]
#[case::on_stdout("python -Sc 1/0 2>&1 | cat", RUNS, "ZeroDivisionError")]
#[case::under_an_error(
    "python -Sc 'import logging; logging.error(1); 1/0' 2>&1 | cat",
    RUNS,
    "ZeroDivisionError"
)]
#[case::second(
    "python -Sc 'x'; python -Sc 1/0",
    "exit = 1, stderr.contains = 'NameError'",
    "ZeroDivisionError"
)]
#[case::lacked_on_stderr(
    "python -Sc 1/0 2>&1 | cat",
    "stderr.lacks = 'Traceback'",
    "ZeroDivisionError"
)]
#[case::lacked_on_stdout("python -Sc 1/0; true", "stdout.lacks = 'Error'", "ZeroDivisionError")]
#[case::by_its_message(
    "python -Sc 'raise OSError(\"refused\")'",
    "exit = 1, stderr.contains = 'refused'",
    "OSError"
)]
#[case::node(
    "printf 'x\\n^\\n\\nTypeError: no\\n\\nNode.js v20.1.0\\n' >&2; exit 1",
    FAILS,
    "TypeError"
)]
#[case::no_script("python instal.py", "exit = 2", "could not be run")]
#[case::only_its_name(
    "python instal.py",
    "exit = 2, stderr.contains = 'instal'",
    "could not be run"
)]
#[case::passed_over("./instal.sh; true", "files.'~/x'.exists = false", "went on past")]
#[case::not_shown("python -Sc 1/0 2>log", FAILS, "did not show")]
#[case::timed_out("timeout 0.1 sleep 9", FAILS, "was killed")]
#[case::no_module("python -m instal", FAILS, "could not be run")]
#[case::no_command("instal || exit 1", FAILS, "could not be run")]
#[case::bad_script("if then", FAILS, "could not be run")]
#[case::killed_child("(sh -c 'kill -9 $$'; true) 2>/dev/null; exit 1", FAILS, "was killed")]
fn a_crash_is_no_pass(#[case] script: &str, #[case] checks: &str, #[case] words: &str) {
    assert_ends(&step(script, checks), "error", words);
}

#[rstest]
#[case::named("python -Sc 1/0 2>&1", "exit = 1, stdout.contains = 'ZeroDivisionError'")]
#[case::logged(&format!("python -Sc '{LOGS} logging.exception(1); sys.exit(1)'"), FAILS)]
#[case::logged_bare(&format!("python -Sc '{LOGS} logging.getLogger(\"a\").exception(1)'"), RUNS)]
#[case::ignored(
    "python -Sc 'class A: __del__ = lambda _: 1/0\nA()'",
    "warnings.contains = 'Exception ignored: ZeroDivisionError'"
)]
#[case::refusal("echo 'ERROR: it is there already' >&2; exit 2", FAILS)]
#[case::refusal_after_a_look("instal 2>/dev/null || { echo 'needs instal' >&2; exit 2; }", FAILS)]
#[case::meant("python instal.py", "exit = 2, stderr.contains = 'No such file'")]
#[case::own_words("echo 'c.yaml: line 3: syntax error near key' >&2; exit 2", FAILS)]
fn what_is_meant_holds(#[case] script: &str, #[case] checks: &str) {
    assert_ends(&step(script, checks), "holds", "");
}

#[rstest]
#[case::line_end("echo failed", "stdout.not = 'failed'", "broken", "failed")]
#[case::line_end_of_an_item(r#"echo '["a\n"]'"#, "stdout.json.none = 'a'", "broken", "item 0")]
#[case::dotted(
    r#"echo '{"a": {"b": 1}}'"#,
    "stdout.json.'a.b'.exists = false",
    "error",
    "without them"
)]
#[case::dotted_needle(
    r#"echo '{"a": {"b": 1}}'"#,
    "stdout.json.lacks = 'a.b'",
    "error",
    "without them"
)]
#[case::dotted_in_items(
    r#"echo '[{"a": {"b": 1}}]'"#,
    "stdout.json.none.'a.b' = 1",
    "error",
    "without them"
)]
#[case::really_gone(r#"echo '{"a": {"c": 1}}'"#, "stdout.json.'a.b'.exists = false", "holds", "")]
#[case::glob("touch a.tmp", "files.'~'.none.is = '*.tmp'", "broken", "a.tmp")]
#[case::query(r#"echo '["/done?a=1"]'"#, "stdout.json.none = '/done'", "broken", "a=1")]
#[case::flag("echo 'a: off'", "stdout.yaml.a.not = 'off'", "error", "never equal")]
#[case::colour(r"printf 'fa\033[0mil'", "stdout.lacks = 'fail'", "broken", "fail")]
#[case::in_a_word(
    "sudo --token=SECRET; true",
    "commands.sudo.calls.lacks = 'SECRET'",
    "broken",
    "SECRET"
)]
#[case::no_operator(
    r#"echo '[{"a": "b"}]'"#,
    "stdout.json.none.a.includes = 'b'",
    "error",
    "no key `includes`"
)]
#[case::member(
    "touch .env; tar cf t ./.env",
    "files.'~/t'.archive.lacks = '.env'",
    "broken",
    ".env"
)]
#[case::folder(
    "mkdir d; touch d/x; tar cf t d/x",
    "files.'~/t'.archive.lacks = 'd/'",
    "broken",
    "d/"
)]
#[case::deeper(
    "mkdir d; touch d/x; tar cf t d",
    "files.'~/t'.archive.x.exists = false",
    "error",
    "d/x"
)]
#[case::link("touch a; ln -s a b; cat b", "access.read.lacks = '~/b'", "broken", "~/b")]
#[case::linked_folder(
    "mkdir a; ln -s a b; touch b/x; rm b/x",
    "access.written.none = '~/b/x'",
    "broken",
    "~/a/x"
)]
#[case::below_a_text(r#"echo '{"a": "mono"}'"#, "stdout.json.a.b = 1", "broken", "mono")]
#[case::far_down(
    "seq 3000; echo a secret here; seq 3000",
    "stdout.lacks = 'secret'",
    "broken",
    "a secret here"
)]
#[case::nearest_item(
    r#"python -Sc 'import json; print(json.dumps([{"n": n, "m": n} for n in range(999)]))'"#,
    "stdout.json.some = { n = 500, m = 0.5 }",
    "broken",
    r#"\"m\":500"#
)]
fn a_near_miss_is_no_pass(
    #[case] script: &str,
    #[case] checks: &str,
    #[case] verdict: &str,
    #[case] words: &str,
) {
    assert_ends(&step(script, checks), verdict, words);
}

#[test]
fn a_value_that_was_never_set_lacks_nothing() {
    let script = "[[step]]\npython = 'reslt = {}'\nexpect.value.error.exists = false";
    assert_ends(script, "error", "set `result`");
    assert_ends(&script.replace("reslt", "result"), "holds", "");
}

#[rstest]
#[case::echo(
    "echo Name; read x; echo ok",
    "{ wait = 'Name' }, { line = 'Ada' }",
    "screen.contains = 'Ada'",
    "broken",
    "Ada"
)]
#[case::answer(
    "echo Name; read x; echo $x",
    "{ wait = 'Name' }, { line = 'Ada' }",
    "screen.contains = 'Ada'",
    "holds",
    ""
)]
#[case::not_hidden(
    "echo Name; read x",
    "{ wait = 'Name' }, { line = 'Ada' }",
    "screen.lacks = 'Ada'",
    "broken",
    "Ada"
)]
#[case::cleared(
    r"echo hunter2; printf '\033[2J\033[H'; echo ok",
    "{ wait = 'ok' }",
    "screen.lacks = 'hunter2'",
    "broken",
    "hunter2"
)]
#[case::late_key("true", "{ until.exit = 0 }, { key = 'ctrl-c' }", RUNS, "error", "had ended")]
#[case::late_signal("true", "{ until.exit = 0 }, { signal = 'TERM' }", RUNS, "error", "had ended")]
fn a_terminal_shows_what_the_program_did(
    #[case] script: &str,
    #[case] turns: &str,
    #[case] checks: &str,
    #[case] verdict: &str,
    #[case] words: &str,
) {
    assert_ends(&format!("{}\nterminal = [{turns}]", step(script, checks)), verdict, words);
}

#[rstest]
#[case::hook("args.command = 'true'", "hooks.0.exit.not = 0", "ZeroDivisionError")]
#[case::argument(
    "args.cmd = 'touch x'",
    "files.'~/x'.exists = false",
    "lacks its argument `command`"
)]
#[case::value("args.command = 5", "files.'~/x'.exists = false", "does not allow this `command`")]
#[ignore = "slow"]
fn a_turn_that_went_wrong_is_no_refusal(
    #[case] args: &str,
    #[case] check: &str,
    #[case] words: &str,
) {
    let hook =
        "{ hooks_auto_accept = true, hooks.pre_tool_call = [{ command = 'python -c 1/0' }] }";
    let turn =
        format!("chat = 'go'\nmodel = [{{ tool = 'terminal', {args} }}, {{ say = 'done' }}]");
    assert_ends(
        &format!("profiles.default.config = {hook}\n[[step]]\n{turn}\nexpect.{check}"),
        "error",
        words,
    );
}

#[test]
fn an_answer_that_never_comes_can_be_expected() {
    let wait = "[[step]]\nname = 'bot'\nsh = 'sleep 100'\nbackground = true\ntimeout = 0.3\nuntil.stdout.contains = 'hi'";
    assert_ends(&format!("{wait}\nexpect.stdout.contains = 'hi'"), "broken", "hi");
    assert_ends(&format!("{wait}\nexpect.stdout.lacks = 'bye'"), "error", "timed out");
}

#[test]
fn a_query_ends_with_its_step() {
    let sql = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x FROM c) SELECT count(*) FROM c";
    let steps = step("touch a.db", &format!("files.'~/a.db'.sql.'{sql}' = [1]"));
    assert_ends(&format!("{steps}\ntimeout = 1"), "error", "timed out after 1s");
}

#[rstest]
#[case::no_links("type = 'vfat'", "ln -s a m/b", "Operation not permitted")]
#[case::another_root(
    "type = 'nfs', read_only = true",
    "python -Sc 'import ctypes as c, os; how = (c.c_uint64 * 3)(0o101, 0o600, 0x10); \
     c.CDLL(None, use_errno=True).syscall(437, os.open(\"m\", 0), b\"/b\", how, c.c_size_t(24)); raise SystemExit(os.strerror(c.get_errno()))'",
    "Read-only file system"
)]
fn a_mount_refuses_as_a_real_one(#[case] mount: &str, #[case] script: &str, #[case] error: &str) {
    let checks = format!("exit = 1, stderr.contains = '{error}', files.'~/m'.only = []");
    assert_ends(&format!("mounts.'~/m' = {{ {mount} }}\n{}", step(script, &checks)), "holds", "");
}

#[test]
fn a_case_cannot_drop_what_is_not_there() {
    let scenario =
        format!("files.'~/f' = 'x'\n{}\n[[case]]\nname = 'a'\nfiles.f = false", step("true", RUNS));
    Scratch::new().run(&scenario).code(2).stderr(contains("no such file to leave out"));
}

#[test]
fn reports_tell_a_known_fault_from_a_pass_and_show_what_matched() {
    let scratch = Scratch::new();
    let steps = step("echo a secret here", "stdout.lacks = 'secret'");
    scratch.write("s.toml", format!("title = 't'\nknown.broken = '*'\n{steps}"));
    let printed =
        |format| stdout(&scratch.sim(&["run", "s.toml", "--format", format]).assert().success());
    assert!(printed("junit").contains("<skipped message=\"broken, as known"));
    assert!(printed("human").contains("in: a secret here"));
}

#[test]
fn a_rust_world_has_the_same_policy() {
    let world = hermes_sim::World::builder().allow("KeyError").build().unwrap();
    assert_eq!(world.sh("exit 2").unwrap().exit, 2);
    assert_eq!(world.sh("python -Sc '{}[1]'").unwrap().exit, 1);
    for script in ["python -Sc 1/0; true", "./instal.sh", "python instal.py", "kill -SEGV $$"] {
        assert!(world.sh(script).is_err(), "{script}");
    }
    assert!(world.read("~/*.tmp").is_err() && world.read("~/a.tmp").unwrap().is_none());
}
