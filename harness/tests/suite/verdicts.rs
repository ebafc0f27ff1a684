//! Assertions on a lone scenario, for tables of examples.

use predicates::str::contains;

use crate::support::Scratch;

/// Runs the scenario, which must come to this verdict and have these words in its report.
#[track_caller]
pub fn assert_verdict(scenario: &str, verdict: &str, words: &str) {
    Scratch::new()
        .run(scenario)
        .stdout(contains(format!("(1 {verdict})")))
        .stdout(contains(words))
        .code(i32::from(verdict != "holds"));
}

#[track_caller]
pub fn assert_holds(scenario: &str) {
    Scratch::new().run(scenario).success().stdout(contains("(1 holds)"));
}

/// The title is line 1. An unusable cache shows that nothing was installed or run.
#[track_caller]
pub fn assert_refused(scenario: &str, line: usize, message: &str, fix: &str) {
    Scratch::new()
        .write("s.toml", format!("title = 't'\n{scenario}"))
        .sim(&["run", "s.toml"])
        .env("HERMES_SIM_CACHE", "/proc/none")
        .assert()
        .code(2)
        .stderr(contains(format!("s.toml:{line}:")))
        .stderr(contains(message))
        .stderr(contains(fix));
}
