//! Every branch of a race or a sweep starts from the same state, and a search misses nothing.

use rstest::rstest;

use crate::verdicts::{assert_holds, assert_verdict};

/// Two copies of the script race on `~/d`, after the set-up.
fn race(set_up: &str, script: &str, rest: &str) -> String {
    let actor = format!("{{ sh = '''{script}''' }}");
    format!(
        "files.'~/d/n' = '0'\n{set_up}\n[[step]]\nwatch = '~/d'\ntimeout = 30\npreemptions = 1\nrace = [{actor}, {actor}]\n{rest}"
    )
}

const GET: &str = "python -S -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())' {{stubs.queue.url}}";
const QUEUE: &str = "stubs.queue.replies = [{ text = 'job', once = true }, { text = 'none' }]";
const ADD: &str = "n=$(<d/n); printf $((n+1)) >d/n";
const TWO: &str = "expect.files.'~/d/n' = '2'";

#[rstest]
#[case::stub_records(QUEUE, GET, "expect.stubs.queue.requests.length = 1")]
#[case::replies_that_fit_once(QUEUE, GET, "expect.stdout = \"job\\n\"")]
#[case::command_calls(
    "commands.bell = {}\n[[step]]\nsh = 'bell early'",
    "bell late",
    "expect.commands.bell.calls = ['early', 'late']"
)]
#[case::files("", "echo x >>trace", "expect.files.'~/trace' = \"x\\n\"")]
#[case::temporary_files("", "mkdir /tmp/once", "expect.exit = 0")]
#[case::processes(
    "",
    "exec 9>>held; flock -n 9 && (setsid sleep 300 >/dev/null 2>&1 &)",
    "expect.exit = 0"
)]
#[case::a_daemon_of_an_earlier_step(
    "[[step]]\nsh = 'setsid sleep 300 >/dev/null 2>&1 & echo $! >pid'",
    "kill $(<pid)",
    "expect.exit = 0"
)]
fn no_branch_sees_what_another_did(
    #[values(
        "race = [{ sh = 'cat d/n' }, { sh = 'cat d/n' }]\npreemptions = 0",
        "sh = 'echo >d/n'\nsweep = 'kill'"
    )]
    search: &str,
    #[case] set_up: &str,
    #[case] script: &str,
    #[case] check: &str,
) {
    assert_holds(&format!(
        "files.'~/d/n' = '0'\n{set_up}\n[[step]]\nwatch = '~/d'\n{search}\n[[step]]\nsh = '''{script}'''\n{check}"
    ));
}

#[test]
fn a_call_in_one_order_does_not_stand_in_for_the_next() {
    let script = format!("{ADD}; if [ $n = 1 ]; then bell second; fi");
    let scenario =
        race("commands.bell = {}", &script, "expect.commands.bell.calls.contains = 'second'");
    assert_verdict(&scenario, "broken", "no \"second\"");
}

#[rstest]
#[case::to_a_file("files.'~/d/l'.link = '../real/v'", "d/l")]
#[case::to_a_folder("files.'~/d/l'.link = '../real'", "d/l/v")]
#[case::to_another_link("files.'~/d/l'.link = '../hop'\nfiles.'~/hop'.link = 'real/v'", "d/l")]
fn a_lost_update_is_found_behind_a_link(#[case] links: &str, #[case] path: &str) {
    let script = format!("cat d/n; v=$(<{path}); printf $((v+1)) >{path}");
    let scenario =
        race(&format!("files.'~/real/v' = '0'\n{links}"), &script, "expect.files.'~/real/v' = '2'");
    assert_verdict(&scenario, "broken", "read v");
}

#[rstest]
#[case::mkdir("mkdir LOCK", "rmdir LOCK")]
#[case::hard_link("ln token LOCK", "rm LOCK")]
#[case::symbolic_link("ln -s owner LOCK", "rm LOCK")]
#[case::exclusive_create("dd if=token of=LOCK conv=excl", "rm LOCK")]
#[case::noclobber("(set -C; : >LOCK)", "rm LOCK")]
fn a_lock_that_is_a_file_holds(
    #[values("d/lock", "unwatched")] lock: &str,
    #[case] take: &str,
    #[case] release: &str,
) {
    let script =
        format!("until {take} 2>/dev/null; do :; done; {ADD}; {release}").replace("LOCK", lock);
    assert_verdict(&race("files.'~/token' = ''", &script, TWO), "holds", "all with up to 1");
}

#[test]
#[ignore = "slow"]
fn sqlite_in_wal_mode_loses_no_update() {
    let open = "import sqlite3; db = sqlite3.connect('d/c.db', isolation_level=None)";
    let actor =
        format!("{{ python = \"{open}; db.execute('update c set n = n + 1'); db.close()\" }}");
    assert_holds(&format!(
        r#"files.'~/d'.dir = true
        [[step]]
        python = "{open}; db.executescript('pragma journal_mode=wal; create table c(n); insert into c values (0)'); db.close()"
        [[step]]
        watch = '~/d'
        preemptions = 1
        race = [{actor}, {actor}]
        expect.files.'~/d/c.db'.sql.'select n from c' = [2]"#
    ));
}

#[rstest]
#[case::parent("mv site/conf site/was; mv next site/conf")]
#[case::grandparent("mv site was; mkdir made; mv next made/conf; mv made site")]
fn renaming_a_folder_above_a_watched_file_is_a_point(#[case] script: &str) {
    let files = "files = { '~/site/conf/f' = 'old', '~/next/f' = 'new' }";
    let step = format!(
        "sh = '{script}'\nwatch = '~/site/conf/f'\nsweep = 'kill'\nexpect.files.'~/site/conf/f'.exists = true"
    );
    assert_verdict(&format!("{files}\n[[step]]\n{step}"), "broken", "2. rename");
}

#[rstest]
#[case::race("race = [{ sh = 'cat d/n' }, { sh = 'cat d/n' }]")]
#[case::sweep("sh = 'echo >d/n'\nsweep = 'EIO'")]
#[case::fault("sh = 'echo >d/n; true'\nfault.with = 'EIO'")]
fn a_watched_path_that_names_nothing_is_an_error(
    #[case] action: &str,
    #[values("~/dd", "~/d/*.yml")] slip: &str,
) {
    let step = format!("watch = ['~/d/n', '{slip}']\n{action}\nexpect.files.'~/d/n'.exists = true");
    assert_verdict(
        &format!("files.'~/d/n' = '0'\n[[step]]\n{step}"),
        "error",
        &format!("`watch` has {slip}"),
    );
}

#[test]
#[ignore = "slow"]
fn a_search_that_is_cut_off_does_not_hold() {
    let actor = "{ sh = 'for i in {1..8}; do : <n; done' }";
    let step =
        format!("watch = '~/n'\npreemptions = 8\nrace = [{actor}, {actor}]\nexpect.exit = 0");
    assert_verdict(
        &format!("files.'~/n' = ''\n[[step]]\n{step}"),
        "error",
        "cut off after 1000 orders",
    );
}

#[test]
fn a_sweep_with_too_many_points_does_not_hold() {
    let step = "watch = '~/n'\nsweep = 'kill'\nsh = 'for i in {1..301}; do echo; done >n'\nexpect.stdout = ''";
    assert_verdict(&format!("[[step]]\n{step}"), "error", "a sweep takes 300");
}

#[test]
fn each_branch_plays_the_models_script_from_its_start() {
    let request = r#"{"tools": [{"function": {"name": "todo"} }], "model": "m", "messages": [{"role": "user", "content": "go"}]}"#;
    let script = format!("echo >f; curl -s -d '{request}' {{{{model.url}}}}/chat/completions");
    let checks = "expect.stdout.contains = 'opening'\nexpect.prompts.length = 1";
    let model = "model = [{ say = 'opening' }, { say = 'closing' }]";
    assert_holds(&format!(
        "[[step]]\nwatch = '~/f'\nsweep = 'EIO'\nsh = '''{script}'''\n{model}\n{checks}"
    ));
}
