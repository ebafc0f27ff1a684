use hermes_sim::{World, json};
use predicates::str::contains;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use rstest::rstest;

use crate::support::Scratch;

#[rstest]
#[case::profile_folders(r#"
    sticky = "work"
    profiles.work.files."a/b" = "text"
    [[step]]
    sh = "cat .hermes/active_profile; ls .hermes"
    expect.stdout = "work\nactive_profile\nprofiles\n"
    expect.files."~/.hermes/profiles/work".only = ["a", "memories", "sessions", "skills", "skins", "logs", "plans", "workspace", "cron", "home"]
"#)]
#[case::environment_order(
    r#"
    env = { HERMES_HOME = "top", LANG = false, TILDE = "~" }
    [[step]]
    sh = "echo $HERMES_HOME ${LANG-unset} $TILDE; ls -A"
    expect.stdout = "top unset ~\n"
    [[step]]
    sh = "echo $HERMES_HOME"
    profile = "work"
    expect.stdout = "{{home}}/.hermes/profiles/work\n"
    [[step]]
    sh = "echo $HERMES_HOME"
    profile = "work"
    env.HERMES_HOME = "step"
    expect.stdout = "step\n"
"#
)]
#[case::python_stdin_and_cwd(
    r#"
    files."~/d".dir = true
    [[step]]
    python = "import os; print('noise'); result = [input(), os.getcwd()]"
    stdin = "typed\n"
    cwd = "~/d"
    expect.value = ["typed", "{{home}}/d"]
    [[step]]
    python = "raise ValueError('no')"
    expect = { exit = 1, stderr.contains = "ValueError: no", value.exists = false }
"#
)]
#[case::death_by_signal("[[step]]\nsh = 'kill -SEGV $$'\nexpect = { exit = 139, signal = 'SEGV' }")]
#[case::stop_and_continue(r#"
    [[step]]
    sh = "sleep 300 & kill -STOP $!; until grep -q 'State:.T' /proc/$!/status; do :; done; kill -CONT $!; kill $!; wait $!"
    expect.exit = 143
"#)]
#[case::background_and_stubs(r#"
    stubs.api.replies = [{ when = "GET /job", text = "work", once = true }, { when = "POST", status = 201, json.ok = true }]
    commands.notify = { stdout = "it's $done", exit = 3 }
    [[step]]
    name = "worker"
    background = true
    python = '''
import signal, urllib.request as r
job = r.urlopen("{{stubs.api.url}}/job").read()
r.urlopen("{{stubs.api.url}}/done", b"job=" + job + b"+1")
signal.pause()'''
    until.stubs.api.requests.length = 2
    [[step]]
    sh = "notify 'a b' c"
    expect = { exit = 3, stdout = "it's $done", commands.notify.calls = ["'a b' c"] }
    [[step]]
    stop = "worker"
    expect.signal = "TERM"
    expect.stubs.api.requests.1 = { method = "POST", path = "/done", body.json.job = "work 1" }
"#)]
#[case::dialogue(
    r#"
    [[step]]
    sh = 'test -t 0 && read -p "Name? " name && printf "hello\\rHi $name!\\n" && cat'
    terminal = [{ wait = "Name?" }, { line = "Ada" }, { until.screen.contains = "Hi Ada" }, { key = "ctrl-c" }]
    expect = { signal = "INT", exit = "any", screens.0.lacks = "Ada", screens.1 = { contains = "Hi Ada", lacks = "hello" } }
"#
)]
#[case::enter_waits_while_a_line_editor_prints(
    r#"
    files."~/editor.py" = """
import os, termios, time, tty
cooked = termios.tcgetattr(0)
tty.setraw(0)
os.write(1, b"> ")
typed = os.read(0, 2)
termios.tcsetattr(0, termios.TCSANOW, cooked)
os.write(1, typed)
time.sleep(1)
tty.setraw(0, termios.TCSANOW)
print(" then", os.read(0, 1)[0])
"""
    [[step]]
    sh = "python editor.py"
    terminal = [{ wait = ">" }, { line = "go" }]
    expect.screen.contains = "go then 13"
"#
)]
#[case::the_config_is_lent_and_taken_back(
    r##"
    profiles.default.files."config.yaml" = "# mine\nmodel:\n  default: own\n"
    [[step]]
    sh = "cat .hermes/config.yaml"
    model = []
    expect.stdout.yaml.model = { default = "own", base_url = "{{model.url}}" }
    expect.files."~/.hermes/config.yaml".unchanged = true
    [[step]]
    sh = "echo 'saved: 1' >>.hermes/config.yaml"
    model = []
    expect.files."~/.hermes/config.yaml".yaml.is = { model.default = "own", saved = 1 }
"##
)]
#[case::a_turn_makes_no_update_check_unless_the_scenario_brings_a_stale_one(
    r#"
    profiles.default = {}
    profiles.stale.files.".update_check" = "{}"
    [[step]]
    chat = "hello"
    expect.access.written.lacks = "~/.hermes/.update_check"
    expect.files."~/.hermes/.update_check".exists = false
    [[step]]
    chat = "hello"
    profile = "stale"
    expect.access.written.contains = "~/.hermes/profiles/stale/.update_check"
    expect.files."~/.hermes/profiles/stale/.update_check".json.ver = "{{hermes.version}}"
"#
)]
fn holds(#[case] scenario: &str) {
    Scratch::new().run(scenario).success().stdout(contains("(1 holds)"));
}

#[rstest]
#[case::exit_not_named(
    "[[step]]\nsh = 'echo why >&2; exit 4'\nexpect.stdout = ''",
    "error",
    "stderr: why"
)]
#[case::require(
    "[[step]]\nsh = 'true'\nrequire.stdout = 'x'\nexpect.exit = 0",
    "error",
    "a `require` missed"
)]
#[case::crash(
    "[[step]]\nprobe = 'env_save'\nargs = { key = 'NO NAME', value = '' }\nexpect.exit = 'any'\nexpect.stdout = ''",
    "error",
    "the probe crashed"
)]
#[case::a_fatal_signal_is_no_refusal(
    "[[step]]\nsh = 'kill -ABRT $$'\nexpect.exit.not = 0",
    "error",
    "it crashed with SIGABRT"
)]
#[case::a_fatal_signal_shows_its_place(
    r#"
    [[step]]
    python = "import ctypes\ndef deep(n): deep(n - 1) if n else ctypes.string_at(0)\ndeep(80)"
    expect.exit.not = 0
"#,
    "error",
    "in string_at"
)]
#[case::absent_first(
    "[[step]]\nsh = 'exit 2'\nabsent_if.exit = 2\nrequire.exit = 0\nexpect.stdout = ''",
    "absent",
    "vanished"
)]
#[case::later_steps_run(
    "[[step]]\nsh = 'true'\nexpect.exit = 1\n[[step]]\nsh = 'true'\nexpect.exit = 2",
    "broken",
    "s.toml:7: step 2: exit"
)]
#[case::condition_never_met(
    "[[step]]\nname = 'b'\nsh = 'true'\nbackground = true\nuntil.stdout = 'x'\nexpect.exit = 0",
    "error",
    "exited with 0 while waiting"
)]
#[case::text_never_shown(
    "[[step]]\nsh = 'cat'\ntimeout = 0.3\nterminal = [{ wait = 'x' }]\nexpect.exit = 0",
    "error",
    "waiting for \"x\" on the screen"
)]
#[case::the_end_of_a_long_text_is_shown(
    "[[step]]\nsh = 'seq 5000'\nexpect.stdout.contains = 'x'",
    "broken",
    "5000\n"
)]
fn is_not_ok(#[case] scenario: &str, #[case] verdict: &str, #[case] why: &str) {
    Scratch::new()
        .run(scenario)
        .code(1)
        .stdout(contains(format!("(1 {verdict})")))
        .stdout(contains(why));
}

#[test]
fn any_text_in_a_config_reaches_hermes_as_that_text() {
    let awkward = [
        "off",
        "yes",
        "~",
        "null",
        "1_000",
        "12:30",
        "2026-01-02",
        "0o7",
        "1e3",
        "=",
        "<<",
        "a: b",
        "- x",
        "#",
        "",
        " ",
        "\u{85}",
        "\u{2028}",
        "\u{feff}",
        "\u{fffe}",
    ];
    let generated = proptest::collection::vec("(?s).{0,8}", 300)
        .new_tree(&mut TestRunner::deterministic())
        .unwrap()
        .current();
    let texts =
        awkward.map(String::from).into_iter().chain(generated).filter(|text| !text.contains("{{"));
    let config: serde_json::Map<_, _> = texts.map(|text| (text.clone(), json!(text))).collect();
    let read = "import yaml; result = yaml.safe_load(open('.hermes/config.yaml'))";
    let scenario = json!({ "profiles": { "default": { "config": config } }, "step": [{ "python": read, "expect": { "value": { "is": config } } }] });
    Scratch::new().run(&toml::to_string(&scenario).unwrap()).success();
}

#[test]
fn a_world_can_be_made_in_rust() {
    let builder = World::builder()
        .hermes("0.19.0")
        .host("docker")
        .profile("work")
        .executable("~/hello", "#!/bin/sh\necho hi; exit 3");
    let world = builder.env("HERMES_HOME", "{{home}}/.hermes/profiles/work").build().unwrap();
    let output = world.sh("./hello").unwrap();
    assert_eq!((output.exit, output.stdout.as_str()), (3, "hi\n"));
    assert_eq!(world.probe("memory_add", json!({ "note": "kept" })).unwrap()["saved"], 1);
    assert_eq!(
        world.read("~/.hermes/profiles/work/memories/MEMORY.md").unwrap().as_deref(),
        Some("kept")
    );
    assert_eq!(world.read("~/.hermes/memories/MEMORY.md").unwrap(), None);
    assert!(
        world.probe("hots", json!({})).unwrap_err().to_string().contains("did you mean `host`?")
    );
}
