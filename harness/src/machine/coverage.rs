//! Has coverage.py measure a machine's processes, and takes the lines out before the world ends.

use std::io;
use std::path::PathBuf;
use std::time::Instant;

use super::{DEFAULT_TIMEOUT, Install, Machine};
use crate::error::{Error, Result};
use crate::install::coverage::{COLLECT, CONFIG_FILE};
use crate::tree::TreeBuilder;
use crate::world::{Launch, Layout, Plan, Streams};

/// Among the tools, which no check sees and no checkpoint takes back.
fn data_folder(layout: &Layout) -> PathBuf {
    layout.tools.join("coverage")
}

pub(super) fn set_up(
    installs: &[Install],
    layout: &Layout,
    plan: &mut Plan,
    tools: &mut TreeBuilder,
) -> Result<()> {
    let Some(coverage) = &installs[0].hermes.coverage else { return Ok(()) };
    let versions: Vec<_> = installs.iter().map(|install| &install.hermes).collect();
    let config = coverage.config(&versions, layout, &data_folder(layout))?;
    plan.host_files.insert(CONFIG_FILE.into(), config.into());
    tools.dir(data_folder(layout));
    Ok(())
}

impl Machine {
    /// Does nothing unless its Hermes is measured. `context` names the run in the report.
    pub fn save_coverage(&self, context: &str) -> Result<()> {
        let Some(coverage) = &self.hermes().coverage else { return Ok(()) };
        (self.reached_lines().and_then(|lines| coverage.keep(context, &lines)))
            .map_err(|error| Error::machine(format!("cannot collect the coverage: {error}")))
    }

    fn reached_lines(&self) -> io::Result<Vec<u8>> {
        let (world, tools) = (&self.world, &self.world.layout.tools);
        let answer = tools.join("coverage.json");
        let mut argv = vec![self.hermes().python(), "-I".into(), "-c".into(), COLLECT.into()];
        argv.extend([data_folder(&world.layout), answer.clone()]);
        let process = world.spawn(Launch::new(argv, [], tools), Streams::Pipes(Vec::new()))?;
        process.wait(Instant::now() + DEFAULT_TIMEOUT)?;
        let printed = |_| io::Error::other(String::from_utf8_lossy(&process.output().stderr));
        world.read(&answer).map_err(printed)
    }
}
