//! `repeatable`: a second run changes nothing.

use similar::ChangeTag;

use super::lab::Trial;
use super::noise::Noise;
use super::state::{File, difference};
use super::{Experiment, Finding, Plan, Study};
use crate::outcome::Halt;

struct Twice;

pub(super) fn plan(_: &Study) -> Result<Plan, Halt> {
    Ok(Plan::of([Twice], ""))
}

/// Whether all that differs is a time, an id, or added lines that have one.
pub(super) fn is_noise(noise: &Noise, path: &str, old: Option<&File>, new: Option<&File>) -> bool {
    let (Some(old), Some(new)) = (old, new) else {
        return noise.has_random_name(path) || noise.is_log(path);
    };
    let has_only_gained_noise = || {
        let (Some(old_text), Some(new_text)) = (old.text(), new.text()) else {
            return noise.is_opaque(path);
        };
        let diff = similar::TextDiff::from_lines(&*old_text, &*new_text);
        diff.iter_all_changes().all(|change| match change.tag() {
            ChangeTag::Equal => true,
            ChangeTag::Insert => noise.is_log(path) || noise.is_noisy_line(path, change.value()),
            ChangeTag::Delete => old.is_database() && noise.is_noisy_line(path, change.value()),
        })
    };
    old.mode == new.mode && (noise.are_alike(path, Some(old), Some(new)) || has_only_gained_noise())
}

impl Experiment for Twice {
    fn run(&self, study: &Study) -> Result<Trial, Halt> {
        let baseline = Some(study.run_again()?.state);
        Ok(Trial {
            baseline,
            condition: "on the second run".into(),
            ..study.lab.run(study.command)?
        })
    }

    fn judge(&self, study: &Study, trial: &Trial) -> Result<Vec<Finding>, Halt> {
        let (once, twice, noise) = (
            trial.baseline.as_ref().unwrap_or(&study.clean.state),
            &trial.state,
            study.lab.noise(),
        );
        let finding = |path: &String| {
            let (old, new) = (once.files.get(path), twice.files.get(path));
            let fate = if old.is_none() {
                "is made"
            } else if new.is_none() {
                "is removed"
            } else {
                "changes"
            };
            // Such as a log or a lock that it has only opened.
            let is_blank = old.is_none() && new.is_some_and(|new| new.bytes().is_empty());
            (!is_blank && !is_noise(&noise, path, old, new))
                .then(|| Finding::new(noise.mask(path), fate).with(difference(old, new)))
        };
        // A refusal changes nothing, but a crash is no refusal.
        let signal =
            trial.observation.signal.as_ref().filter(|_| study.clean.observation.signal.is_none());
        let crash = signal.map(|signal| Finding::new("the step", format!("dies of SIG{signal}")));
        Ok(once.changed(twice).into_iter().filter_map(finding).chain(crash).collect())
    }
}
