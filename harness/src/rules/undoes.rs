//! `undoes`: files and settings are back as they were before an earlier step.

use super::lab::{Lab, Trial};
use super::state::{State, difference, is_named_as_log};
use super::{Exceptions, Finding, Report, UNDOES, homes, repeatable, settings};
use crate::machine::{Command, Program};
use crate::outcome::Halt;

pub const PROMISE: &str = "files and settings are back as they were";

/// `lab` was made before the step to undo, and `replay` plays the steps from there to now. The
/// machine is left as it was found.
pub fn judge(
    lab: &Lab,
    command: &Command,
    exceptions: &Exceptions,
    replay: &dyn Fn() -> Result<(), Halt>,
) -> Report {
    let mut report = Report { branches: 1, ..Report::new(UNDOES) };
    let result = lab.capture().and_then(|state| {
        if lab.before.changed(&state).iter().all(|path| exceptions.cover(path)) {
            return Ok(());
        }
        let now = Lab::new(lab.machine, lab.options.timeout)?;
        let findings = leftovers(lab, command, state, replay);
        now.close()?;
        report.add(1, String::new(), report.fresh(findings?, exceptions));
        Ok(())
    });
    report.ended_by(result)
}

fn leftovers(
    lab: &Lab,
    command: &Command,
    state: State,
    replay: &dyn Fn() -> Result<(), Halt>,
) -> Result<Vec<Finding>, Halt> {
    let trial = Trial { state, ..Trial::default() };
    lab.let_time_pass();
    lab.restore()?;
    replay()?;
    lab.learn(&trial, &Trial { state: lab.capture()?, ..Trial::default() });
    // Hermes lays out a new home whenever it starts, which is no step's work.
    lab.restore()?;
    let home = homes::own(lab, command)?;
    let env = vec![(
        "HERMES_HOME".into(),
        Some(lab.machine.world.layout.expand(&home).display().to_string()),
    )];
    let started = lab
        .run(&Command {
            env,
            ..Command::new(Program::Hermes(["config", "show"].map(String::from).into()))
        })?
        .state;

    let (before, after, mut findings) = (&lab.before, &trial.state, Vec::new());
    let configs = settings::configs(before, after, &home);
    for path in before.changed(after) {
        let (old, new) = (before.files.get(path), after.files.get(path));
        if configs.contains(path) {
            let (old_settings, new_settings) =
                (settings::load(lab, path, old)?, settings::load(lab, path, new)?);
            let changed: Vec<_> = old_settings.symmetric_difference(&new_settings).collect();
            findings.extend(changed.iter().map(|setting| {
                let fate = if old_settings.contains(setting) { "no longer" } else { "still" };
                Finding::new(
                    format!("{path}#{}", setting.key),
                    format!("differs ({fate}: {})", settings::describe(setting)),
                )
                .with(difference(old, new))
            }));
            continue;
        }
        let is_new_lock = old.is_none()
            && path.ends_with(".lock")
            && new.is_some_and(|new| new.bytes().is_empty());
        let is_of_start = new.is_some()
            && started.files.get(path).map(|file| &file.content) == new.map(|file| &file.content)
            && old.is_none();
        let noise = lab.noise();
        // A file that is left is a leftover, even if there is a time in it.
        let is_left =
            old.is_none() && !started.files.contains_key(path) && !noise.has_random_name(path);
        // So is a line with a time in it, as installers add to .bashrc.
        let has_gained = old.zip(new).is_some_and(|(old, new)| {
            !old.is_database() && !noise.are_alike(path, Some(old), Some(new))
        });
        let is_leftover = (is_left || has_gained) && !is_named_as_log(path);
        if !is_new_lock
            && !is_of_start
            && (is_leftover || !repeatable::is_noise(&noise, path, old, new))
        {
            let fate = if old.is_none() {
                "is left behind"
            } else if new.is_none() {
                "is gone"
            } else {
                "differs"
            };
            findings.push(Finding::new(noise.mask(path), fate).with(difference(old, new)));
        }
    }
    Ok(findings)
}
