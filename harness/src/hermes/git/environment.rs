//! The virtualenv with a commit's dependencies and no Hermes, which commits that ask alike share.

use std::fs;
use std::path::{Path, PathBuf};

use super::manifest::Manifest;
use super::requirements;
use crate::error::{Error, Result};
use crate::hermes::install::{self, Job, build_once, cache_error, cache_folder, hex_digest};
use crate::hermes::tools;
use crate::hermes::uv::Uv;
use crate::text::indent;

/// `what` names the commit in messages.
pub fn ensure(manifest: &Manifest, what: &str) -> Result<PathBuf> {
    let wanted = match &manifest.lock {
        Some(lock) => lock.clone(),
        None => requirements::declared(&manifest.project, &format!("pyproject.toml of {what}"))?,
    };
    let key = hex_digest(format!("{}\n{wanted}", manifest.python).as_bytes(), 16);
    let venv = cache_folder()?.join("environments").join(key);
    if install::is_whole(&venv) {
        return Ok(venv);
    }
    let uv = Uv::ensure()?;
    build_once(&venv, &format!("the dependencies of {what}"), install::is_whole, |job| {
        // uv reads settings in its working directory, and ours may be a checkout of Hermes.
        let scratch = tempfile::tempdir().map_err(Error::machine)?;
        let (scratch, file) = (scratch.path(), venv.join("requirements.txt"));
        make_venv(job, &uv, manifest, what, &venv, scratch)?;
        let mut install = uv.command(scratch);
        install.args(install::UV_INSTALL).arg(venv.join("bin/python"));
        let text = if manifest.lock.is_some() {
            install.args(["--require-hashes", "--no-deps"]);
            requirements::locked(job, &uv, &wanted, &format!("uv.lock of {what}"), scratch)?
        } else {
            wanted
        };
        fs::write(&file, text).map_err(|error| cache_error(&venv, &error))?;
        job.run("downloading wheels", install.args(["--only-binary", ":all:", "-r"]).arg(&file))?;
        job.byte_compile(&venv, &[venv.join("lib")])
    })?;
    Ok(venv)
}

fn make_venv(
    job: &Job,
    uv: &Uv,
    manifest: &Manifest,
    what: &str,
    venv: &Path,
    scratch: &Path,
) -> Result<()> {
    let range = &manifest.python;
    let found = tools::python_in(range);
    let mut command = uv.command(scratch);
    command.args(["venv", "--no-project", "--python"]);
    if let Some(python) = found {
        return job.run("making a virtualenv", command.arg(python).arg(venv));
    }
    let range = if range.is_empty() { ">=3".into() } else { range.to_string().replace(' ', "") };
    job.attempt("finding a Python through uv", command.arg(&range).arg(venv)).map_err(|cause| {
        Error::machine(format!(
            "{what} needs Python {range}; there is none on the PATH, and uv could not get one:\n\
             {}  fix: install one, and put it on the PATH or set HERMES_SIM_PYTHON to it",
            indent(&cause, 4)
        ))
    })
}
