//! The command line: one thin file for each subcommand.

mod cache;
mod capture;
mod check;
mod coverage;
mod diff;
mod doctor;
mod examine;
mod exec;
mod init;
mod list;
mod run;
mod selection;
mod serve;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::error::Result;
use crate::text::notice;
use crate::world::World;

const EXIT_CODES: &str = "Exit codes: 0 all ok; 1 something not ok; 2 bad usage or input; 3 this machine \
    cannot run it; 125 under --strict, nothing is broken but a run could not tell.";

/// Runs real, unmodified Hermes Agent on throwaway machines, and judges what it did.
#[derive(Parser)]
#[command(name = "hermes-sim", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Find the faults of a plugin, hook, MCP server or installer, with no scenario written
    #[command(after_help = examine::EXIT_CODES)]
    Examine(examine::Args),
    /// Run scenarios, and compare them with what is known and with their snapshots
    #[command(after_help = EXIT_CODES)]
    Run(run::Args),
    /// Run a command, or a shell, in a world
    Exec(exec::Args),
    /// Compare real Hermes with its rules on generated inputs
    Check(check::Args),
    /// Say what changes from one Hermes to another
    Diff(diff::Args),
    /// Set up a project here: a scenario, a pinned Hermes and a CI workflow
    Init(init::Args),
    /// Record this machine as a fake host, without its secrets
    Capture(capture::Args),
    /// List scenarios, hosts, releases, probes or properties
    List(list::Args),
    /// Show where the cache is and what it holds, or drop what is no longer used
    Cache(cache::Args),
    /// Try what worlds need of this machine, and print the fix for what fails
    Doctor,
    /// Print the JSON Schema of scenario files, for editors
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Serve,
}

/// The `hermes-sim` command.
pub fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|subcommand| subcommand == "exec") {
        World::expect_one();
    }
    ExitCode::from(dispatch(Cli::parse().command).unwrap_or_else(|error| {
        notice(format!("error: {error}"));
        error.exit_code()
    }))
}

fn dispatch(command: Verb) -> Result<u8> {
    match command {
        Verb::Examine(args) => examine::main(&args),
        Verb::Run(args) => run::main(&args),
        Verb::Exec(args) => exec::main(&args),
        Verb::Check(args) => check::main(&args),
        Verb::Diff(args) => diff::main(&args),
        Verb::Init(args) => init::main(&args),
        Verb::Capture(args) => capture::main(&args),
        Verb::List(args) => list::main(&args),
        Verb::Cache(args) => cache::main(&args),
        Verb::Serve => serve::main(),
        Verb::Doctor => Ok(doctor::main()),
        Verb::Schema => print(&crate::scenario::json_schema()).map(|()| 0),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hermes-sim", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| 0)
        }
    }
}

/// Drops colours where stdout is no terminal. A reader that has left, as `head` does, is no error.
fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(crate::Error::machine(format!("cannot write the results: {error}")))
        }
        _ => Ok(()),
    }
}
