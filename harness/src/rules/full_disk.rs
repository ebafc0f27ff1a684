//! `full-disk`: from one call on, nothing that needs room succeeds.

use std::collections::HashSet;
use std::rc::Rc;

use super::lab::Trial;
use super::state::difference;
use super::{Experiment, Finding, Plan, Study, kill};
use crate::outcome::Halt;
use crate::world::{Call, Decision, Operation};

/// The disk fills once this many calls have taken room.
struct FullAfter {
    calls: usize,
    logs: Rc<HashSet<String>>,
}

fn takes_room(call: &Call) -> bool {
    matches!(
        call.operation,
        Operation::Create | Operation::Write | Operation::MakeDir | Operation::Link
    )
}

/// How much is logged may differ from run to run, and a point in a log leaves the same as the next.
fn counts(logs: &HashSet<String>, call: &Call) -> bool {
    takes_room(call) && !logs.contains(&call.path)
}

pub(super) fn plan(study: &Study) -> Result<Plan, Halt> {
    // Fixed here, so that noise which is learnt later moves no point.
    let logs = study.clean.state.files.keys().filter(|path| study.lab.noise().is_log(path));
    let logs = Rc::new(logs.cloned().collect());
    let calls: Vec<_> = study.clean.calls.iter().filter(|call| counts(&logs, call)).collect();
    let is_point = |index: &usize| {
        let (call, earlier, later) = (calls[*index], &calls[..*index], &calls[index + 1..]);
        let is_same =
            |other: &&Call| other.operation == Operation::Write && other.path == call.path;
        match call.operation {
            // The writes between a file's first and last all leave it partly written.
            Operation::Write => !earlier.iter().any(is_same) || !later.iter().any(is_same),
            // No file differs between one new folder and the next.
            Operation::MakeDir => {
                earlier.last().is_none_or(|last| last.operation != Operation::MakeDir)
            }
            _ => true,
        }
    };
    Ok(Plan::of(
        (0..calls.len()).filter(is_point).map(|calls| FullAfter { calls, logs: Rc::clone(&logs) }),
        "it writes nothing but logs",
    ))
}

impl Experiment for FullAfter {
    fn run(&self, study: &Study) -> Result<Trial, Halt> {
        let (world, mut taken, mut condition) = (&study.lab.machine.world, 0, None);
        study.lab.restore()?;
        let trial = study.lab.run_with(study.command, &mut |done, held| {
            taken += usize::from(done.is_some_and(|call| counts(&self.logs, call)));
            let is_due = taken >= self.calls && (condition.is_some() || counts(&self.logs, held));
            // To make what is there already fails for that reason, even on a full disk.
            let is_there =
                || world.inspect(&world.layout.expand(&held.path)).map(|info| info.is_some());
            if !is_due
                || !takes_room(held)
                || (held.operation != Operation::Write && is_there().unwrap_or(false))
            {
                return Ok(Decision::Proceed);
            }
            condition.get_or_insert_with(|| {
                format!("disk full at {}", study.lab.noise().name_call(held))
            });
            Ok(Decision::Fail(libc::ENOSPC))
        })?;
        Ok(Trial { condition: condition.unwrap_or_default(), ..trial })
    }

    fn judge(&self, study: &Study, trial: &Trial) -> Result<Vec<Finding>, Halt> {
        let mut findings = kill::damage(study, &trial.state);
        let (clean, noise) = (&study.clean, study.lab.noise());
        // A probe reports in its value, and a turn in its tools' results.
        let [said, clean_said] = [trial, clean].map(|trial| {
            let seen = trial.observation.to_json();
            (seen["value"].clone(), seen["tools"].clone())
        });
        if !trial.has_succeeded() || said != clean_said {
            return Ok(findings);
        }
        for path in noise.unmatched(&clean.state, &trial.state) {
            let (wanted, old) = (&clean.state.files[path], study.lab.before.files.get(path));
            let is_work = !wanted.bytes().is_empty()
                && !noise.are_alike(path, old, Some(wanted))
                && !noise.is_all_noise(path, wanted);
            if is_work && findings.iter().all(|finding| finding.subject != *path) {
                let lost = difference(Some(wanted), trial.state.files.get(path));
                findings.push(
                    Finding::new(
                        noise.mask(path),
                        "lacks the step's work, and the step exited with 0",
                    )
                    .with(lost),
                );
            }
        }
        Ok(findings)
    }
}
