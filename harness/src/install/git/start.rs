//! Tries an install, since one that lacks its dependencies would turn every scenario red.

use std::fs;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::install::Hermes;
use crate::install::cache::{self, build_once, cache_error, hex_digest};
use crate::text::{indent, last_lines};
use crate::world::{Launch, Plan, Streams, World};

/// An import that ends the process with 0 has failed too.
const IMPORTED: i32 = 99;
const TIMEOUT: Duration = Duration::from_secs(300);

/// Once for each virtualenv that the commit gets.
pub fn check(hermes: &Hermes, sources: &Path, label: &str) -> Result<()> {
    let venv = hex_digest(hermes.venv.as_os_str().as_encoded_bytes(), 16);
    let mark = sources.with_file_name(format!("started-{venv}"));
    build_once(&mark, label, cache::is_complete, |_| {
        let plan = Plan { shared: hermes.shared.clone(), ..Plan::default() };
        let world = World::start(&plan).map_err(Error::machine)?;
        if let Some(printed) = failure(&world, hermes).map_err(Error::machine)? {
            return Err(Error::machine(format!(
                "cannot install {label}: its command line cannot be imported:\n{}  fix: name \
                 another commit, or mend this one's sources or uv.lock",
                indent(&last_lines(&printed, 6), 4)
            )));
        }
        fs::create_dir(&mark).map_err(|error| cache_error(&mark, &error))
    })
}

fn failure(world: &World, hermes: &Hermes) -> io::Result<Option<String>> {
    let (layout, text) = (&world.layout, |path: &Path| path.display().to_string());
    let argv = vec![
        text(&hermes.python()),
        "-c".into(),
        format!("from hermes_cli.main import main; import os; os._exit({IMPORTED})"),
    ];
    let env = [
        ("HOME", text(&layout.home)),
        ("TMPDIR", text(&layout.tmp)),
        ("PATH", "/usr/bin:/bin".into()),
        ("HERMES_DISABLE_LAZY_INSTALLS", "1".into()),
    ];
    let launch = Launch::new(argv, env.map(|(name, value)| (name.into(), value)), &layout.home);
    let process = world.spawn(launch, Streams::Pipes(Vec::new()))?;
    Ok(match process.wait_for(Instant::now() + TIMEOUT, |output| output.exit)? {
        Some(exit) if exit.code() == IMPORTED => None,
        Some(_) => Some(String::from_utf8_lossy(&process.output().stderr).into()),
        None => Some(format!("it had not ended after {} s", TIMEOUT.as_secs())),
    })
}
