//! Runs git so that it ignores the repository that we were started for, and never asks or hooks.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{Error, Result};
use crate::programs;

/// `git bisect run` and hooks set these for the user's own repository.
const OF_ANOTHER_REPOSITORY: [&str; 15] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DEFAULT_HASH",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// The user's other settings stay, since proxies and stored credentials are among them.
const SETTINGS: [&str; 9] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.symlinks=true",
    "core.sparseCheckout=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    // A connection that has gone silent for five minutes is lost.
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=300",
];

const ENVIRONMENT: [(&str, &str); 6] = [
    // Its messages are read.
    ("LC_ALL", "C"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
];

/// `repository` is a bare one of ours, if the command needs one.
pub fn git(repository: Option<&Path>) -> Result<Command> {
    let mut command = command()?;
    // Naming a repository, even none, keeps git from looking for one around the working directory.
    command.env("GIT_DIR", repository.unwrap_or(Path::new("/dev/null")));
    Ok(command)
}

/// What git prints in a folder of the user's, or `None` if it fails there.
pub fn ask(folder: &Path, arguments: &[&str]) -> Option<Vec<u8>> {
    let output = command().ok()?.args(arguments).current_dir(folder).output().ok()?;
    output.status.success().then_some(output.stdout)
}

fn command() -> Result<Command> {
    let program = programs::find("git").ok_or_else(|| {
        Error::machine(
            "found no git, which is needed to fetch a Hermes that has no wheel\n  \
             fix: install it (Debian and Ubuntu: `apt install git`)",
        )
    })?;
    let mut command = Command::new(std::path::absolute(program).map_err(Error::machine)?);
    for name in OF_ANOTHER_REPOSITORY {
        command.env_remove(name);
    }
    command.envs(ENVIRONMENT).stdin(Stdio::null());
    command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    Ok(command)
}
