//! Turns the records of all machines into the files that other tools read.

use std::fs;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::{Coverage, Measured};
use crate::error::{Error, Result};
use crate::folder::write_whole;
use crate::install::Hermes;
use crate::world::{Launch, Plan, Streams, World};

const REPORT: &str = include_str!("report.py");
const FILES: [&str; 2] = [".coverage", "coverage.xml"];
const TIMEOUT: Duration = Duration::from_secs(1800);

impl Coverage {
    /// Gives the percentage of lines that were reached, or `None` if no line was.
    /// `versions` are those that were measured.
    pub fn report(&self, versions: &[Hermes], folder: &Path) -> Result<Option<f64>> {
        let failed = |error| Error::machine(format!("cannot make the coverage report: {error}"));
        let sources = self.sources(versions)?;
        // The XML names files from here.
        let base = match self.subject {
            Measured::Project(_) => sources[0].clone(),
            Measured::Modules(_) => versions[0].source_folder()?,
        };
        let mut plan = Plan { shared: sources.clone(), ..Plan::default() };
        plan.shared.push(self.records.path().into());
        for hermes in versions {
            plan.shared.extend(hermes.shared.clone());
            plan.hidden.extend(hermes.hidden.clone());
        }
        let world = World::start(&plan).map_err(Error::machine)?;
        let out = &world.layout.home;
        let mut argv = vec![versions[0].python(), "-I".into(), "-c".into(), REPORT.into()];
        argv.extend([out.clone(), self.records.path().into()].into_iter().chain(sources));
        let percent = answer_of(&world, Launch::new(argv, [], base)).map_err(failed)?;
        for name in FILES {
            if percent.is_some() {
                write_whole(&folder.join(name), world.read(&out.join(name)).map_err(failed)?)?;
            } else {
                // An earlier report would pass for this one.
                let _ = fs::remove_file(folder.join(name));
            }
        }
        Ok(percent)
    }
}

fn answer_of(world: &World, launch: Launch) -> io::Result<Option<f64>> {
    let process = world.spawn(launch, Streams::Pipes(Vec::new()))?;
    let exit = process.wait(Instant::now() + TIMEOUT)?.ok_or(io::ErrorKind::TimedOut)?;
    let output = process.output();
    if exit.code() != 0 {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}
