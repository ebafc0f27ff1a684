//! Makes virtualenvs, and gives the commands that install into one.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::job::CacheJob;
use super::uv::Uv;
use crate::error::Result;

pub const FROM_A_LOCK: [&str; 5] =
    ["--require-hashes", "--only-binary", ":all:", "--no-deps", "-r"];

/// These would send pip's files elsewhere, or choose other packages.
const IGNORED_BY_PIP: [&str; 8] = [
    "PIP_CONSTRAINT",
    "PIP_NO_BINARY",
    "PIP_PREFIX",
    "PIP_PYTHON",
    "PIP_REQUIREMENT",
    "PIP_ROOT",
    "PIP_TARGET",
    "PIP_USER",
];

#[derive(Clone, Copy)]
pub enum VenvTool<'t> {
    /// With the folder to run in. uv reads settings there, and ours may be a checkout of Hermes.
    Uv(&'t Uv, &'t Path),
    Pip,
}

impl VenvTool<'_> {
    /// `python` is a path, or for uv a version too.
    pub fn maker(self, python: impl AsRef<OsStr>, venv: &Path) -> Command {
        let mut command;
        if let Self::Uv(uv, folder) = self {
            command = uv.command(folder);
            command.args(["venv", "--no-project", "--python"]).arg(python);
        } else {
            command = Command::new(python);
            command.args(["-I", "-m", "venv"]);
        }
        command.arg(venv);
        command
    }

    /// Gives the command that installs into the new virtualenv, to which the caller adds what.
    pub fn make(self, job: &CacheJob, python: impl AsRef<OsStr>, venv: &Path) -> Result<Command> {
        job.run("making a virtualenv", &mut self.maker(python, venv))?;
        Ok(self.installer(venv.join("bin/python")))
    }

    fn installer(self, python: PathBuf) -> Command {
        if let Self::Uv(uv, folder) = self {
            let mut command = uv.command(folder);
            // Hard links would share files between installs, and between an install and uv's cache.
            command.args(["pip", "install", "--link-mode", "copy", "--python"]).arg(python);
            return command;
        }
        let mut command = Command::new(python);
        command.args(["-I", "-m", "pip", "install", "--no-compile", "--no-input"]);
        command.arg("--disable-pip-version-check");
        for name in IGNORED_BY_PIP {
            command.env_remove(name);
        }
        command
    }
}
