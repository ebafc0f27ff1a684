//! The programs of this machine that an install needs: uv, or a Python with venv and pip.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pep440_rs::{Version, VersionSpecifiers};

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

/// A Python that every wheel supports. Without uv it must have venv and pip too.
pub fn python(with_pip: bool) -> Result<PathBuf> {
    let candidates = chosen().unwrap_or_else(|| {
        let on_path = ["python3.11", "python3", "python3.12", "python3.13"].map(find_all).concat();
        // A distribution builds Python with profile-guided optimisation, and pyenv does not.
        let (system, others): (Vec<_>, _) =
            on_path.into_iter().partition(|path| path == Path::new("/usr/bin/python3.11"));
        [system, others].concat()
    });
    let supported = Version::new([3, 11])..Version::new([3, 14]);
    first_usable(&candidates, with_pip, |version| supported.contains(version)).ok_or_else(|| {
        Error::machine(
            "found no Python 3.11, 3.12 or 3.13 with venv and pip\n  fix: install one \
             (Debian and Ubuntu: `apt install python3-venv`), set HERMES_SIM_PYTHON to one, or install uv",
        )
    })
}

/// HERMES_SIM_PYTHON is only the first to be tried: one command may need several versions.
pub fn python_in(range: &VersionSpecifiers) -> Option<PathBuf> {
    first_usable(&every_python(), false, |version| range.contains(version))
}

/// Any that can install uv.
pub fn python_for_pip() -> Result<PathBuf> {
    let oldest = Version::new([3, 8]);
    first_usable(&every_python(), true, |version| *version >= oldest).ok_or_else(|| {
        Error::machine(
            "found neither uv nor a Python with venv and pip to install it\n  fix: install uv, \
             or such a Python (Debian and Ubuntu: `apt install python3-venv`)",
        )
    })
}

fn chosen() -> Option<Vec<PathBuf>> {
    let chosen = std::env::var_os("HERMES_SIM_PYTHON")?;
    Some([vec![PathBuf::from(&chosen)], find_all(&chosen.to_string_lossy())].concat())
}

fn every_python() -> Vec<PathBuf> {
    let names = (11..30).map(|minor| format!("python3.{minor}")).chain(["python3".into()]);
    chosen().into_iter().flatten().chain(names.flat_map(|name| find_all(&name))).collect()
}

fn first_usable(
    candidates: &[PathBuf],
    with_pip: bool,
    suits: impl Fn(&Version) -> bool,
) -> Option<PathBuf> {
    let ask = format!(
        "import sys{}\nprint('%d.%d.%d' % sys.version_info[:3], sys._base_executable)",
        if with_pip { ", venv, ensurepip" } else { "" }
    );
    candidates.iter().find_map(|python| {
        let mut command = Command::new(python);
        let output = command.args(["-I", "-S", "-c", &ask]).stdin(Stdio::null()).output().ok()?;
        let answer = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
        let (version, path) = answer.trim_end().split_once(' ')?;
        Path::new(path).canonicalize().ok().filter(|_| version.parse().is_ok_and(|one| suits(&one)))
    })
}
