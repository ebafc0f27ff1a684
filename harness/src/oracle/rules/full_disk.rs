//! `full-disk`: from one call on, nothing that needs room succeeds.

use super::compare::{Expected, difference, is_same};
use super::{Finding, kill};
use crate::trial::{Study, Trial};

pub fn judge(study: &Study, trial: &Trial) -> Vec<Finding> {
    let (mut findings, clean) = (kill::damage(study, trial), &study.clean);
    // A probe reports in its value, and a turn in its tools' results.
    let said = |trial: &'_ Trial| {
        (
            trial.observation.value.clone(),
            trial.observation.turn.as_ref().map(|turn| turn.tools.clone()),
        )
    };
    if !trial.has_succeeded() || said(trial) != said(clean) {
        return findings;
    }
    let expected = Expected::of(clean, study.variant.as_ref());
    for path in study.changed_data(clean) {
        let wanted = clean.after.files.get(path);
        let is_work = wanted.is_some() && !is_same(clean.before.files.get(path), wanted);
        if is_work && !expected.is_met(path, &trial.after) {
            let lost = difference(wanted, trial.after.files.get(path));
            findings.push(
                Finding::new(path, "lacks the step's work, and the step exited with 0").with(lost),
            );
        }
    }
    findings
}
