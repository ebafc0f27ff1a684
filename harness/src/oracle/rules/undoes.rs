//! `undoes`: files and settings are back as they would be if an earlier step had never run.

use std::collections::BTreeSet;

use super::compare::{difference, is_same, verb};
use super::names::Names;
use super::{Answer, Finding, UNDOES, settings};
use crate::hermes::layout::CONFIG;
use crate::trial::{Exceptions, File, State, Study, Trial};

pub const PROMISE: &str = "files and settings are back as they were";

/// The study's clean run leads from before the first step to after the last. Its variant is the
/// same once more.
pub struct Undoing<'u> {
    pub study: &'u Study,
    /// After the step that is to be undone.
    pub done: &'u State,
    /// The steps between the two, with a start of Hermes in the place of each.
    pub control: &'u Trial,
}

impl Undoing<'_> {
    pub fn answer(&self, exceptions: &Exceptions) -> Answer {
        let (study, trial) = (self.study, &self.study.clean);
        let configs = study.changed_settings(trial).into_iter().filter(|(name, _)| *name == CONFIG);
        let configs: Vec<_> = configs.map(|(_, path)| path).collect();
        let is_config = |path: &String| {
            configs.iter().any(|config| {
                trial.after.resolve(config) == *path && trial.after.files.contains_key(path)
            })
        };
        let own_names = Names::of([trial].into_iter(), &[]);
        let of_control = self.control.before.changed(&self.control.after).into_iter();
        let of_control: BTreeSet<_> = of_control
            .filter(|path| own_names.varies(path))
            .map(|path| own_names.steady(path))
            .collect();
        let control_names = Names::of([self.control].into_iter(), &[]);
        let finding = |path: &String| {
            let [old, new, control, done] =
                [&*trial.before, &trial.after, &self.control.after, self.done]
                    .map(|state| state.files.get(path));
            let has_mode = [old, control]
                .into_iter()
                .flatten()
                .any(|file| Some(file.mode) == new.map(|new| new.mode));
            let is_sound = match new {
                Some(_) if old.is_some() && !has_mode => false,
                _ if is_config(path) || is_same(old, new) || is_same(control, new) => true,
                Some(new) if !is_same(old, control) => {
                    control.is_some_and(|control| has_no_trace(new, control, old, done))
                }
                // Hermes's own, under another time or id.
                Some(_) => {
                    old.is_none()
                        && done.is_none()
                        && of_control.contains(&control_names.steady(path))
                }
                None => false,
            };
            match new.and_then(File::obstacle) {
                Some(obstacle) if old.is_some() => Some(Finding::blind(path, obstacle)),
                _ => (!is_sound).then(|| {
                    Finding::new(path, verb(old, new, ["is left behind", "is gone", "differs"]))
                        .with(difference(old, new))
                }),
            }
        };
        let files = study.changed_data(trial).into_iter().filter_map(finding);
        let folders = trial.after.folders.iter().filter_map(|(path, mode)| {
            let old = trial.before.folders.get(path).filter(|old| *old != mode)?;
            let finding = Finding::new(path, format!("had mode {old:o}, and has {mode:o}"));
            (self.control.after.folders.get(path) != Some(mode)).then_some(finding)
        });
        let found = files.chain(folders).chain(configs.iter().flat_map(|path| self.settings(path)));
        let names = Names::of(study.variant.iter(), &[]);
        Answer::of(found.filter(|one| !exceptions.cover(&one.subject)), UNDOES, &names)
    }

    /// config.yaml is compared by what Hermes reads from it.
    fn settings(&self, path: &str) -> Vec<Finding> {
        let (trial, read) = (&self.study.clean, |file| settings::read(self.study, CONFIG, file));
        let [old, new, control] =
            [&trial.before, &trial.after, &self.control.after].map(|state| state.open(path));
        if settings::is_broken(CONFIG, new) && !settings::is_broken(CONFIG, old) {
            return vec![Finding::new(path, "no longer parses").with(difference(old, new))];
        }
        let (old_settings, wanted, seen) = (read(old), read(control), read(new));
        let differing = wanted
            .symmetric_difference(&seen)
            .filter(|one| old_settings.contains(one) != seen.contains(one));
        let finding = |setting: &settings::Setting| {
            let fate = if seen.contains(setting) { "is left changed" } else { "is not back" };
            let when = if seen.contains(setting) { "now" } else { "before" };
            Finding::new(format!("{path}#{}", setting.key), format!("{fate}: {when}, {setting}"))
                .with(difference(old, new))
        };
        differing.map(finding).collect()
    }
}

/// For a file that changes without the step too: it has lost nothing, and kept nothing of what
/// the step added. A word with a digit may be a time or an id of Hermes's.
fn has_no_trace(new: &File, control: &File, old: Option<&File>, done: Option<&File>) -> bool {
    let words = |file: Option<&'_ File>| -> BTreeSet<Vec<u8>> {
        file.filter(|file| file.text().is_some())
            .iter()
            .flat_map(|file| file.words())
            .map(Vec::from)
            .collect()
    };
    let [new, control, old, done] = [Some(new), Some(control), old, done].map(words);
    let mut added = done.iter().filter(|word| !old.contains(*word) && !control.contains(*word));
    (&old & &control).is_subset(&new)
        && !added.any(|word| new.contains(word) && !word.iter().any(u8::is_ascii_digit))
}
