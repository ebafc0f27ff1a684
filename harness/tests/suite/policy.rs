//! One policy for exits and crashes, wherever a process runs.

use rstest::rstest;

use crate::verdicts::{assert_holds, assert_verdict};

#[derive(Clone, Copy)]
enum Place {
    Plain,
    Background,
    RaceActor,
    SweepControl,
}

/// A scenario in which the script runs in this place, with these checks on its process.
fn scenario(place: Place, script: &str, checks: &str) -> String {
    let sh = format!("sh = '''echo >>log; {script}'''");
    match place {
        Place::Plain => format!("[[step]]\n{sh}\nexpect = {checks}"),
        Place::Background => format!(
            "[[step]]\nname = 'b'\nbackground = true\n{sh}\n[[step]]\nwait = 'b'\nexpect = {checks}"
        ),
        Place::RaceActor => format!(
            "[[step]]\nwatch = '~/log'\npreemptions = 0\nrace = [{{ {sh} }}, {{ sh = 'echo >>log' }}]\nexpect.actors.a = {checks}"
        ),
        Place::SweepControl => {
            format!("[[step]]\nwatch = '~/log'\nsweep = 'EIO'\n{sh}\nexpect = {checks}")
        }
    }
}

const CHILD_CRASH: &str = "sh -c 'kill -BUS $$'; true";
const TRACEBACK: &str = "python -c '{}[7]'";

#[rstest]
#[case::crash("kill -FPE $$", "{ exit.not = 0 }", "crashed with SIGFPE")]
#[case::another_signal_is_named("kill -ILL $$", "{ signal = 'TERM' }", "crashed with SIGILL")]
#[case::child_crash(CHILD_CRASH, "{ exit = 0 }", "started a process that crashed")]
#[case::traceback(TRACEBACK, "{ exit = 1 }", "a traceback that no check names")]
#[case::not_found("no-such-tool", "{ exit.not = 0 }", "write `exit = 127`")]
#[case::not_executable("./log", "{ exit.not = 0 }", "write `exit = 126`")]
#[case::child_killed("sh -c 'kill -KILL $$'; exit $?", "{ exit.not = 0 }", "write `exit = 137`")]
#[case::killed("kill -HUP $$", "{ exit.not = 0 }", "killed by SIGHUP")]
#[case::exit_not_named("exit 9", "{ stdout = 'x' }", "exited with 9")]
fn what_nobody_expected_is_never_the_known_fault(
    #[values(Place::Plain, Place::Background, Place::RaceActor, Place::SweepControl)] place: Place,
    #[case] script: &str,
    #[case] checks: &str,
    #[case] words: &str,
) {
    assert_verdict(
        &format!("known.broken = '*'\n{}", scenario(place, script, checks)),
        "error",
        words,
    );
}

#[rstest]
#[case::crash("kill -FPE $$", "{ signal = 'FPE' }")]
#[case::child_crash(CHILD_CRASH, "{ crashes.length = 1 }")]
#[case::traceback(TRACEBACK, "{ exit = 1, stderr.contains = 'KeyError' }")]
#[case::not_found("no-such-tool", "{ exit = 127 }")]
#[case::refusal("exit 9", "{ exit.not = 0 }")]
fn what_a_check_names_is_judged_by_it(
    #[values(Place::Plain, Place::Background, Place::RaceActor, Place::SweepControl)] place: Place,
    #[case] script: &str,
    #[case] checks: &str,
) {
    assert_holds(&scenario(place, script, checks));
}

/// A background step that runs this, and a step that lasts until it has ended.
fn outlived(script: &str) -> String {
    format!(
        "[[step]]\nname = 'b'\nbackground = true\nsh = 'echo $$ >p; mv p pid; {script}'\n\
         [[step]]\nsh = 'until [ -e pid ] && [ ! -e /proc/$(<pid) ]; do sleep 0.01; done'\nexpect.exit = 0\n"
    )
}

#[rstest]
#[case::crash_that_no_step_looks_at("kill -ABRT $$", "", "crashed with SIGABRT")]
#[case::exit_that_no_step_looks_at("exit 5", "", "exited with 5")]
#[case::exit_before_stop("exit 5", "[[step]]\nstop = 'b'", "exited with 5")]
fn a_background_step_answers_for_its_own_end(
    #[case] script: &str,
    #[case] later: &str,
    #[case] words: &str,
) {
    assert_verdict(&(outlived(script) + later), "error", words);
}

#[test]
fn a_background_step_may_end_well_unwatched() {
    assert_holds(&outlived("true"));
}

#[test]
fn a_process_that_cannot_be_started_is_no_refusal() {
    let long = "y".repeat(200_000);
    assert_verdict(
        &format!("[[step]]\nhermes = ['{long}']\nexpect.exit.not = 0"),
        "error",
        "too long",
    );
}

#[rstest]
#[case::cleared("clear")]
#[case::scrolled("seq 400")]
#[case::covered(r"printf '\e[?1049h'")]
#[case::overwritten(r"printf '\e[H'; for _ in {1..9}; do printf '\e[K\n'; done")]
fn a_traceback_counts_after_it_has_left_the_screen(#[case] hide: &str) {
    let step = |script: &str, checks: &str| {
        format!(
            "[[step]]\nsh = '''printf busy; clear; {script}; read; {hide}; true'''\n\
             terminal = [{{ wait = 'KeyError: 7' }}, {{ key = 'enter' }}]\nexpect = {checks}"
        )
    };
    assert_verdict(
        &step(TRACEBACK, "{ exit = 0 }"),
        "error",
        "(KeyError: 7); if that is meant, it has left",
    );
    assert_holds(&step(TRACEBACK, "{ screens.contains = 'KeyError' }"));
    let logs = "python -c 'import logging\ntry: {}[7]\nexcept KeyError: logging.exception(1)'";
    assert_holds(&step(logs, "{ exit = 0 }"));
}

#[test]
fn text_for_a_terminal_that_does_not_read_ends_in_a_timeout() {
    let turns = format!("[{{ wait = 'deaf' }}, {{ send = '{}' }}]", "z".repeat(500_000));
    let step = "sh = 'stty raw -echo; echo deaf; exec sleep 300'\ntimeout = 2\nexpect.exit = 0";
    assert_verdict(&format!("[[step]]\n{step}\nterminal = {turns}"), "error", "timed out");
}

#[test]
fn what_a_daemon_thread_logs_during_shutdown_is_no_crash() {
    let step = r#"
[[step]]
expect.stderr = "from the main thread\n"
python = '''
import atexit, logging, threading
ending = threading.Event()

def work():
    ending.wait()
    logging.getLogger("worker").warning("too late", exc_info=RuntimeError())

thread = threading.Thread(target=work, daemon=True)
thread.start()
atexit.register(lambda: (ending.set(), thread.join(), logging.getLogger("main").warning("from the main thread")))
'''"#;
    assert_holds(step);
}
