//! The virtualenv with a commit's dependencies and no Hermes, which commits that ask alike share.

use std::fs;
use std::path::PathBuf;

use super::manifest::CommitManifest;
use super::{interpreter, requirements};
use crate::error::{Error, Result};
use crate::install::cache::{self, build_once, cache_error, cache_folder, hex_digest};
use crate::install::uv::Uv;
use crate::install::venv::VenvTool;
use crate::text::indent;

/// What uv says of a package that it may not build.
const NO_WHEEL: [&str; 4] = [
    "no wheels with a matching",
    "no binary distribution",
    "no usable wheels",
    "Wheels are required",
];

/// `what` names the commit in messages.
pub fn ensure(manifest: &CommitManifest, what: &str) -> Result<PathBuf> {
    let python = interpreter::choose(manifest, what)?;
    let wanted = manifest.lock.clone().unwrap_or_else(|| requirements::declared(&manifest.project));
    let key = hex_digest(format!("{}\n{wanted}", python.identity()).as_bytes(), 16);
    let venv = cache_folder()?.join("environments").join(key);
    build_once(&venv, &format!("the dependencies of {what}"), cache::is_whole, |job| {
        let (uv, scratch) = (Uv::ensure()?, tempfile::tempdir().map_err(Error::machine)?);
        let (scratch, file) = (scratch.path(), venv.join("requirements.txt"));
        let mut install = VenvTool::Uv(&uv, scratch).make(job, &python.path, &venv)?;
        install.env("UV_NO_WRAP", "1");
        let (text, shown) = if manifest.lock.is_some() {
            let shown = format!("uv.lock of {what}");
            install.args(["--require-hashes", "--no-deps"]);
            (requirements::locked(job, &uv, &python, &wanted, &shown, scratch)?, shown)
        } else {
            (wanted, format!("pyproject.toml of {what}"))
        };
        let text = requirements::only_from_an_index(&uv, &python, &text, &shown)?;
        fs::write(&file, text).map_err(|error| cache_error(&venv, &error))?;
        install.args(["--only-binary", ":all:", "-r"]).arg(&file);
        job.attempt("downloading wheels", &mut install).map_err(|cause| {
            if NO_WHEEL.iter().any(|sign| cause.contains(sign)) {
                requirements::unbuildable(&format!(
                    "{shown} needs a package with no wheel here:\n{}",
                    indent(&cause, 4)
                ))
            } else {
                job.failure("downloading wheels", &cause)
            }
        })?;
        job.byte_compile(&venv, &[venv.join("lib")])
    })?;
    Ok(venv)
}
