//! `steps.NAME.running`.

use crate::verdicts::{assert_holds, assert_refused, assert_verdict};

const START: &str = r#"
    [[step]]
    name = "server"
    sh = "mkfifo door; read <door"
    background = true
    until.files."~/door".exists = true
"#;

#[test]
fn it_is_true_until_the_process_ends() {
    assert_holds(&format!(
        r#"{START}
        [[step]]
        sh = "true"
        expect.steps.server.running = true
        [[step]]
        sh = "echo >door"
        [[step]]
        wait = "server"
        until.steps.server.running = false
        "#
    ));
}

#[test]
fn a_stopped_step_does_not_run() {
    let stop = "[[step]]\nstop = 'server'\nexpect.steps.server.running = true";
    assert_verdict(&format!("{START}{stop}"), "broken", "steps.server.running");
}

#[test]
fn only_an_earlier_background_step_has_it() {
    let scenario =
        "step = [{ name = 'a', sh = 'true' }, { sh = 'true', expect.steps.a.running = false }]";
    assert_refused(scenario, 2, "`a`", "help");
}
