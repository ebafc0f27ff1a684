//! Plays every step of a scenario, whatever becomes of the others, for a caller that judges them.

use super::{Run, Runner, runner};
use crate::error::{Error, Result};
use crate::install::Hermes;
use crate::machine::{Observation, Recording, SpawnOptions};
use crate::oracle::rules::Report;
use crate::outcome::Ending;
use crate::transcript::TreeChanges;
use crate::tree::Listing;

/// One step, with every field recorded.
#[derive(Default)]
pub struct Observed {
    pub observation: Observation,
    pub tree: TreeChanges,
    pub rules: Vec<Report>,
    /// Why it gave nothing to judge, such as a timeout.
    pub trouble: Option<String>,
}

impl Run {
    pub fn observe(&self, hermes: &Hermes) -> Result<Vec<Observed>> {
        if let Some(reason) = self.skip_reason(Some(hermes))? {
            return Err(Error::input(reason));
        }
        let (machine, case) = self.prepare(hermes)?;
        let mut runner = Runner::new(&machine, Listing::of(&machine.world).map_err(Error::input)?);
        runner.name = self.outline().title.clone();
        let is_own = |address: &String| machine.aliases().iter().any(|(own, _)| own == address);
        let play = |(index, step)| {
            runner.deferred = Some(Vec::new());
            let options = runner::options(step, &case.steps[index + 1..]);
            let recording = Recording { access: true, hooks: true, warnings: true, plugins: true };
            let played = runner.step(step, SpawnOptions { recording, ..options });
            let mut record = runner.record().clone();
            if let Some(access) = &mut record.observation.access {
                access.connections.retain(|address| !is_own(address));
            }
            Observed {
                observation: record.observation,
                tree: record.tree.unwrap_or_default(),
                rules: std::mem::take(&mut runner.rules),
                trouble: played.err().map(|Ending { reason, .. }| {
                    reason.split_once(": ").map_or(reason.clone(), |(_, cause)| cause.into())
                }),
            }
        };
        Ok(case.steps.iter().enumerate().map(play).collect())
    }
}
