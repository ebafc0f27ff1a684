//! Installs the official releases into the cache, each from its hashed lock.

use std::fs;
use std::path::PathBuf;

use super::cache::{build_once, cache_error, cache_folder, hex_digest, is_whole};
use super::python::Python;
use super::uv::Uv;
use super::venv::{FROM_A_LOCK, VenvTool};
use crate::error::{Error, Result};
use crate::programs;
use crate::release::Release;
use crate::text::unix_bytes;

fn lock_of(release: &Release) -> Vec<u8> {
    unix_bytes(release.lock().unwrap_or_default())
}

/// A changed lock gives a new folder, so versions of hermes-sim can share one cache. So does a
/// Python that the user chose. The default one is not looked for, as every command would pay for it.
fn folder_of(release: &Release, chosen: Option<&Python>) -> Result<PathBuf> {
    let start = format!("{release}-");
    let name = env!("RELEASE_FOLDERS").split(' ').find(|name| name.starts_with(&start));
    let name = name.ok_or_else(|| Error::input(format!("Hermes {release} has no wheel")))?;
    let python = chosen.map(|python| format!("-{}", hex_digest(python.identity().as_bytes(), 8)));
    Ok(cache_folder()?.join("releases").join(name.to_owned() + &python.unwrap_or_default()))
}

pub fn is_installed(release: &Release) -> bool {
    let folder = Python::chosen_for_wheels().and_then(|chosen| folder_of(release, chosen.as_ref()));
    folder.is_ok_and(|venv| is_whole(&venv))
}

pub fn ensure(release: &Release) -> Result<PathBuf> {
    let venv = folder_of(release, Python::chosen_for_wheels()?.as_ref())?;
    build_once(&venv, &format!("Hermes {release}"), is_whole, |job| {
        let mut install = if programs::find("uv").is_some() {
            let base = Python::for_wheels(false).map_or(">=3.11,<3.14".into(), |found| found.path);
            VenvTool::Uv(&Uv::ensure()?, venv.parent().unwrap_or(&venv)).make(job, base, &venv)?
        } else {
            VenvTool::Pip.make(job, Python::for_wheels(true)?.path, &venv)?
        };
        let requirements = venv.join("requirements.txt");
        fs::write(&requirements, lock_of(release)).map_err(|error| cache_error(&venv, &error))?;
        job.run("downloading wheels", install.args(FROM_A_LOCK).arg(&requirements))?;
        job.byte_compile(&venv, &[venv.join("lib")])
    })?;
    Ok(venv)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_of_a_release_is_named_after_its_lock() {
        for release in Release::official() {
            let name = format!("{release}-{}", hex_digest(&lock_of(&release), 8));
            assert!(folder_of(&release, None).unwrap().ends_with(name), "{release}");
        }
    }
}
