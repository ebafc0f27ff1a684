//! Races, faults and access, on small programs whose behaviour is known.

use predicates::str::contains;
use rstest::rstest;

use crate::support::Scratch;

fn race(a: &str, b: &str, rest: &str) -> String {
    format!(
        "files.'~/d/n' = '0'\n[[step]]\nwatch = '~/d'\ntimeout = 60\nrace = [{{ {a} }}, {{ {b} }}]\n{rest}"
    )
}

const ADD: &str = "sh = 'n=$(<d/n); printf $((n+1)) >d/n'";
const TWO: &str = "expect.files.'~/d/n' = '2'";

#[test]
fn a_lost_update_is_found_drawn_and_can_be_pinned() {
    let scratch = Scratch::new();
    let timeline = ["start      |", "read n     |", "           | start", "           | read n"]
        .join("\n    ");
    scratch
        .run(&race(ADD, ADD, TWO))
        .code(1)
        .stdout(contains("the last was \"a:2 b:4 a:2\""))
        .stdout(contains(timeline));
    scratch
        .run(&race(ADD, ADD, &format!("order = 'a:2 b:4 a:2'\n{TWO}")))
        .code(1)
        .stdout(contains("1 order tried"));
    scratch
        .run(&race(ADD, ADD, &format!("preemptions = 0\n{TWO}")))
        .success()
        .stdout(contains("2 orders tried, all with up to 0"));
    scratch
        .run(&race(ADD, ADD, &format!("order = 'a:9'\n{TWO}")))
        .code(1)
        .stdout(contains("cannot take the pinned `order`"));
}

#[rstest]
#[case::blocking("sh = 'exec 9>>d/lock; flock 9; n=$(<d/n); printf $((n+1)) >d/n'")]
#[case::polling(
    "sh = 'exec 9>>d/lock; until flock -n 9; do :; done; n=$(<d/n); printf $((n+1)) >d/n'"
)]
#[case::not_watched("sh = 'exec 9>>lock; flock 9; n=$(<d/n); printf $((n+1)) >d/n'")]
#[case::posix(r#"python = "import fcntl; f = open('d/n', 'r+b', 0); fcntl.lockf(f, fcntl.LOCK_EX); n = int(f.read()); f.seek(0); f.write(b'%d' % (n + 1))""#)]
fn a_lock_holds_in_every_order(#[case] add: &str) {
    Scratch::new()
        .run(&race(add, add, &format!("preemptions = 1\n{TWO}")))
        .success()
        .stdout(contains("all with up to 1 pre-emption"));
}

#[test]
fn a_deadlock_is_reported_as_one() {
    let locks = |first, second| format!("sh = 'exec 8>>d/x 9>>d/y; flock {first}; flock {second}'");
    Scratch::new()
        .run(&race(&locks(8, 9), &locks(9, 8), "expect.exit = 0"))
        .code(1)
        .stdout(contains("deadlock"))
        .stdout(contains("lock y (taken)"));
}

#[rstest]
#[case::threads(r#"python = "import threading as t; [t.Thread(target=lambda: open('d/n').close()).start() for _ in range(3)]""#)]
#[case::forks("sh = 'cat d/n & cat d/n & wait'")]
#[case::signals("sh = 'trap : USR1; (kill -USR1 $$; cat d/n) & wait; wait'")]
#[case::a_daemon_is_left("sh = 'cat d/n; (setsid sleep 300 &)'")]
#[case::exits_while_held(r#"python = "import threading as t, os; open('d/n'); t.Thread(target=lambda: open('d/n')).start(); os._exit(0)""#)]
#[case::killed_while_held("sh = 'cat d/n; cat d/n & kill -KILL $!; wait; true'")]
fn nothing_hangs(#[case] actor: &str) {
    let scenario = race(actor, "sh = 'cat d/n'", "order = 'a:2 b:2'\nexpect.exit = 0");
    Scratch::new().run(&scenario).success();
}

#[test]
fn a_race_on_nothing_is_an_error() {
    Scratch::new()
        .run(&race(ADD, "sh = 'true'", "expect.exit = 0"))
        .code(1)
        .stdout(contains("there is no race"));
}

fn replacing(script: &str, interference: &str) -> String {
    let check = "expect.any = [{ stdout = 'old' }, { stdout = 'new' }]";
    format!(
        "files.'~/d/f' = 'old'\n[[step]]\nsh = '{script}'\nwatch = '~/d'\n{interference}\n[[step]]\nsh = 'cat d/f'\n{check}"
    )
}

const IN_PLACE: &str = "printf new >d/f";
const BY_RENAME: &str = "printf new >d/t && mv d/t d/f";

#[rstest]
#[case(
    IN_PLACE,
    "sweep = 'kill'",
    1,
    "1. truncate ~/d/f: holds\n    2. write ~/d/f: broken (step 2)\n"
)]
#[case(BY_RENAME, "sweep = 'kill'", 0, "kill at each of 3 changes")]
#[case(BY_RENAME, "sweep = 'ENOSPC'", 0, "ENOSPC at each of 3 changes")]
#[case("true", "sweep = 'kill'", 1, "the sweep is empty")]
#[case("printf other >d/f", "sweep = 'kill'", 1, "miss even without a fault")]
#[case(
    IN_PLACE,
    "fault = { with = 'EIO', nth = 2 }\nrequire.stderr.contains = 'Input/output error'",
    1,
    "(1 broken)"
)]
#[case(
    IN_PLACE,
    "fault = { with = 'EACCES' }\nrequire.stderr.contains = 'Permission denied'",
    0,
    "(1 holds)"
)]
#[case(
    BY_RENAME,
    "fault = { with = 'kill', call = 'rename' }\nrequire = { signal = 'KILL', files.'~/d/t' = 'new' }",
    0,
    "(1 holds)"
)]
#[case(IN_PLACE, "fault = { with = 'kill', call = 'rename' }", 1, "the fault never fired")]
fn faults(
    #[case] script: &str,
    #[case] interference: &str,
    #[case] code: i32,
    #[case] words: &str,
) {
    Scratch::new().run(&replacing(script, interference)).code(code).stdout(contains(words));
}

#[test]
fn access_has_what_children_read_wrote_and_tried_to_reach() {
    let scenario = r#"
        files = { a = "", unread = "", l.link = "a" }
        [[step]]
        sh = "sh -c 'cat l missing >b; mv b c'; echo >/dev/tcp/127.0.0.1/9; true"
        expect.access = { read = ["~/a"], written = ["~/b", "~/c"], connections = ["127.0.0.1:9"] }
    "#;
    Scratch::new().run(scenario).success();
}
