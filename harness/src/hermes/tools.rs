//! The programs of this machine that an install needs: uv, or a Python with venv and pip.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Error, Result};

pub fn find_all(program: &str) -> Vec<PathBuf> {
    let runnable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).map(|folder| folder.join(program)).filter(runnable).collect()
}

pub fn find(program: &str) -> Option<PathBuf> {
    find_all(program).into_iter().next()
}

/// A Python that every release supports. Without uv it must have venv and pip too.
pub fn python(with_pip: bool) -> Result<PathBuf> {
    let check = format!(
        "import sys{}\nassert (3, 11) <= sys.version_info[:2] <= (3, 13)\nprint(sys._base_executable)",
        if with_pip { ", venv, ensurepip" } else { "" }
    );
    let candidates = match std::env::var_os("HERMES_SIM_PYTHON") {
        Some(chosen) => {
            [vec![PathBuf::from(&chosen)], find_all(&chosen.to_string_lossy())].concat()
        }
        None => ["python3.11", "python3", "python3.12", "python3.13"]
            .iter()
            .flat_map(|name| find_all(name))
            .collect(),
    };
    let usable = |python: &PathBuf| {
        let output =
            Command::new(python).args(["-I", "-c", &check]).stdin(Stdio::null()).output().ok()?;
        let path = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
        Path::new(path.trim_end()).canonicalize().ok()
    };
    candidates.iter().find_map(usable).ok_or_else(|| {
        Error::machine(
            "found no Python 3.11, 3.12 or 3.13 with venv and pip\n  fix: install one \
             (Debian and Ubuntu: `apt install python3-venv`), set HERMES_SIM_PYTHON to one, or install uv",
        )
    })
}
