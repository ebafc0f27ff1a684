//! Finds a Python of this machine for an install.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pep440_rs::Version;

use crate::error::{Error, Result};
use crate::programs::find_all;

const CHOICE: &str = "HERMES_SIM_PYTHON";

/// An interpreter, outside any virtualenv.
#[derive(Clone, Debug)]
pub struct Python {
    pub path: PathBuf,
    pub version: Version,
}

impl Python {
    /// Asks the program itself. With `with_pip`, it must have venv and pip too.
    pub fn at(program: &Path, with_pip: bool) -> Option<Self> {
        let ask = format!(
            "import sys{}\nprint('%d.%d.%d' % sys.version_info[:3], sys._base_executable)",
            if with_pip { ", venv, ensurepip" } else { "" }
        );
        let mut command = Command::new(program);
        let output = command.args(["-I", "-S", "-c", &ask]).stdin(Stdio::null()).output().ok()?;
        let answer = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
        let (version, path) = answer.trim_end().split_once(' ')?;
        Some(Self { path: Path::new(path).canonicalize().ok()?, version: version.parse().ok()? })
    }

    /// For the keys of the cache. An upgrade to a later patch leaves a virtualenv good.
    pub fn identity(&self) -> String {
        format!("{:?} {:?}", self.path, &self.version.release()[..2])
    }

    /// The first that suits. The user's choice is only tried first: one command may need several.
    pub fn find(with_pip: bool, suits: impl Fn(&Version) -> bool) -> Result<Option<Self>> {
        let names = ["python3.11".into(), "python3".into()].into_iter();
        let names = names.chain((12..30).map(|minor| format!("python3.{minor}")));
        // A distribution builds Python with profile-guided optimisation, and pyenv does not.
        let (system, others): (Vec<_>, _) = names
            .flat_map(|name| find_all(&name))
            .partition(|path| path == Path::new("/usr/bin/python3.11"));
        let chosen = Self::chosen()?.map(|python| python.path);
        let candidates = chosen.into_iter().chain(system).chain(others);
        Ok(candidates.filter_map(|path| Self::at(&path, with_pip)).find(|one| suits(&one.version)))
    }

    /// One that every wheel supports. Without uv it must have venv and pip too.
    pub fn for_wheels(with_pip: bool) -> Result<Self> {
        let found = match Self::chosen_for_wheels()? {
            Some(chosen) => Self::at(&chosen.path, with_pip),
            None => Self::find(with_pip, suits_wheels)?,
        };
        found.ok_or_else(|| {
            Error::machine(
                "found no Python 3.11, 3.12 or 3.13 with venv and pip\n  fix: install one \
                 (Debian and Ubuntu: `apt install python3-venv`), set HERMES_SIM_PYTHON to one, or install uv",
            )
        })
    }

    pub fn chosen_for_wheels() -> Result<Option<Self>> {
        Ok(Self::chosen()?.filter(|python| suits_wheels(&python.version)))
    }

    /// Any that can install uv.
    pub fn for_pip() -> Result<Self> {
        Self::find(true, |version| *version >= Version::new([3, 8]))?.ok_or_else(|| {
            Error::machine(
                "found neither uv nor a Python with venv and pip to install it\n  fix: install uv, \
                 or such a Python (Debian and Ubuntu: `apt install python3-venv`)",
            )
        })
    }

    fn chosen() -> Result<Option<Self>> {
        let Some(name) = std::env::var_os(CHOICE).filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        Self::at(Path::new(&name), false).map(Some).ok_or_else(|| {
            Error::machine(format!(
                "{CHOICE} is {}, which does not run as a Python 3\n  fix: give the name or the \
                 path of one, or unset it",
                name.display()
            ))
        })
    }
}

fn suits_wheels(version: &Version) -> bool {
    (Version::new([3, 11])..Version::new([3, 14])).contains(version)
}
