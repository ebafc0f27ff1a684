use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use super::selection::{Versions, open};
use crate::error::{Error, Result};
use crate::host;
use crate::machine::{Machine, Spec};
use crate::project::Project;
use crate::run::{self, Run};
use crate::world::{Exit, Streams, terminal};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    versions: Versions,
    /// A fake host, by name or folder [default: the scenario's first, or linux]
    #[arg(long)]
    host: Option<String>,
    /// Start from this scenario's tree, environment and stubs, without running its steps
    #[arg(long, value_name = "NAME|FILE")]
    scenario: Option<String>,
    /// Which of its cases [default: the first]
    #[arg(long, requires = "scenario", value_name = "NAME")]
    case: Option<String>,
    /// [default: a shell]
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn main(args: &Args) -> Result<u8> {
    let project = Project::here()?;
    let run = args.scenario.as_ref().map(|name| first_run(&project, name, args)).transpose()?;
    let host = match (&args.host, &run) {
        (None, Some(run)) => (*run.host).clone(),
        (name, _) => project.hosts.load(name.as_deref().unwrap_or(host::DEFAULT))?,
    };
    let hermes = &open(&[args.versions.only_choice(&project)?])?[0];
    let machine = match run {
        Some(run) => Run { host: host.into(), ..run }.prepare(hermes)?.0,
        None => Machine::start(hermes, &host, &Spec::default())?,
    };
    let exit = execute(&machine, &args.command)
        .map_err(|error| Error::machine(format!("the command was stopped: {error}")))?;
    machine.abandon();
    Ok(exit.code() as u8)
}

fn first_run(project: &std::sync::Arc<Project>, name: &str, args: &Args) -> Result<Run> {
    let entries = project.select(&[name.into()])?;
    let runs = run::expand(&entries, &[], args.case.as_slice())?;
    let only = runs.into_iter().next().filter(|_| entries.len() == 1);
    only.ok_or_else(|| {
        Error::input(format!("`{name}` matches {} scenarios; name one", entries.len()))
    })
}

fn execute(machine: &Machine, command: &[OsString]) -> io::Result<Exit> {
    let mut launch =
        if command.is_empty() { machine.launch(["bash"]) } else { machine.launch(command) };
    if io::stdin().is_terminal() && io::stdout().is_terminal() && io::stderr().is_terminal() {
        launch.env.retain(|(name, _)| name != "COLUMNS");
        launch.env.extend(
            [("TERM", "xterm-256color"), ("PS1", r"\u@\h:\w\$ ")]
                .map(|(name, value)| (name.into(), value.into())),
        );
        return terminal::attach(&machine.world, launch);
    }
    let process = machine.world.spawn(launch, Streams::Inherit)?;
    loop {
        if let Some(exit) = process.wait(Instant::now() + Duration::from_secs(3600))? {
            return Ok(exit);
        }
    }
}
