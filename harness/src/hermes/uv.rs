//! uv, which reads a commit's lock: the user's own, or else a pinned one in the cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::install::{self, build_once, cache_error, cache_folder, hex_digest};
use super::tools;
use crate::error::{Error, Result};

const LOCK: &str = include_str!("../../locks/tools/uv.txt");

/// These would choose another project, Python or set of packages, or ask for a build.
/// The variables that name an index, a proxy or a cache stay.
const IGNORED: [&str; 15] = [
    "UV_COMPILE_BYTECODE",
    "UV_CONSTRAINT",
    "UV_DEV",
    "UV_EXCLUDE",
    "UV_LOCKED",
    "UV_NO_BINARY",
    "UV_NO_BINARY_PACKAGE",
    "UV_NO_VERIFY_HASHES",
    "UV_OVERRIDE",
    "UV_PROJECT",
    "UV_PYTHON",
    "UV_SYSTEM_PYTHON",
    "UV_VENV_SEED",
    "UV_WORKING_DIR",
    "VIRTUAL_ENV",
];

pub struct Uv(PathBuf);

impl Uv {
    pub fn ensure() -> Result<Self> {
        match tools::find("uv") {
            Some(uv) => std::path::absolute(uv).map(Self).map_err(Error::machine),
            None => bootstrap().map(Self),
        }
    }

    pub fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.0);
        for name in IGNORED {
            command.env_remove(name);
        }
        command.current_dir(folder);
        command
    }
}

fn bootstrap() -> Result<PathBuf> {
    let name = format!("uv-{}", hex_digest(LOCK.as_bytes(), 8));
    let venv = cache_folder()?.join("tools").join(name);
    build_once(&venv, "uv", install::is_complete, |job| {
        let mut make = Command::new(tools::python_for_pip()?);
        job.run("making a virtualenv", make.args(["-I", "-m", "venv"]).arg(&venv))?;
        let requirements = venv.join("requirements.txt");
        fs::write(&requirements, LOCK).map_err(|error| cache_error(&venv, &error))?;
        let mut pip = install::pip_install(&venv.join("bin/python"));
        job.run("downloading its wheel", pip.args(install::FROM_A_LOCK).arg(&requirements))
    })?;
    Ok(venv.join("bin/uv"))
}
