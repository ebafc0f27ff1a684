//! `damaged-input`: a file that cannot be understood is not taken for an empty one and overwritten.

use super::lab::Trial;
use super::state::{Content, File, difference, words};
use super::{Experiment, Finding, Plan, Study};
use crate::outcome::Halt;
use crate::tree::archive;
use crate::world::Decision;

#[derive(Clone, Copy)]
enum Damage {
    /// Neither YAML, JSON, TOML nor a line of `.env`.
    Syntax,
    /// A comment that an editor saved as Latin-1.
    Encoding,
    Unreadable,
}

struct Damaged {
    path: String,
    damage: Damage,
}

pub(super) fn plan(study: &Study) -> Result<Plan, Halt> {
    let before = &study.lab.before;
    let inputs = before
        .changed(&study.clean.state)
        .into_iter()
        .filter(|path| study.clean.has_read(path) && !study.kept_words(path).is_empty());
    let inputs = inputs.filter(|path| matches!(before.files[*path].content, Content::Bytes(_)));
    let damages = [Damage::Syntax, Damage::Encoding, Damage::Unreadable];
    let experiments =
        inputs.flat_map(|path| damages.map(|damage| Damaged { path: path.clone(), damage }));
    Ok(Plan::of(experiments, "it carries nothing over in a text file that it reads and rewrites"))
}

impl Damaged {
    fn bytes(&self, study: &Study) -> Vec<u8> {
        let old = study.lab.before.files[&self.path].bytes();
        match self.damage {
            // Early, to catch a reader that stops there and drops the rest.
            Damage::Syntax => {
                let end = old.iter().position(|byte| *byte == b'\n').unwrap_or(old.len());
                [&old[..end], b"\n]: {\"", &old[end..]].concat()
            }
            Damage::Encoding => [old, b"\n# caf\xe9\n"].concat(),
            Damage::Unreadable => old.into(),
        }
    }
}

impl Experiment for Damaged {
    fn run(&self, study: &Study) -> Result<Trial, Halt> {
        study.lab.restore()?;
        study.lab.write(&self.path, self.bytes(study), 0o600)?;
        let trial = study.lab.run_with(study.command, &mut |_, held| {
            let is_refused =
                matches!(self.damage, Damage::Unreadable) && held.reads && held.path == self.path;
            Ok(if is_refused { Decision::Fail(libc::EACCES) } else { Decision::Proceed })
        })?;
        let condition = match self.damage {
            Damage::Syntax => "with a second line that cannot be parsed",
            Damage::Encoding => "with a comment that is not UTF-8",
            Damage::Unreadable => "with reading refused",
        };
        Ok(Trial { condition: condition.into(), ..trial })
    }

    fn judge(&self, study: &Study, trial: &Trial) -> Result<Vec<Finding>, Halt> {
        let (before, left) = (&study.lab.before, trial.state.files.get(&self.path));
        let old = self.bytes(study);
        let has_old = |bytes: &[u8]| bytes.windows(old.len()).any(|part| part == old);
        let is_copy = |file: &File| {
            has_old(file.bytes())
                || archive::members(file.bytes())
                    .is_ok_and(|members| members.iter().any(|(_, bytes)| has_old(bytes)))
        };
        let is_kept = before
            .changed(&trial.state)
            .into_iter()
            .filter_map(|path| trial.state.files.get(path))
            .any(is_copy);
        let is_lost = !is_kept && !study.kept_words(&self.path).is_subset(&words(left));
        let finding = || {
            Finding::new(&self.path, "is overwritten, and no copy is kept")
                .with(difference(before.files.get(&self.path), left))
        };
        Ok(is_lost.then(finding).into_iter().collect())
    }
}
