//! A project's own Python packages, installed beside a Hermes and never into it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::install::{self, build_once, cache_folder, hex_digest};
use super::{Hermes, locate, tools};
use crate::error::{Error, Result};
use crate::folder::Folder;

/// Made by builds and tools, and no part of what a package is.
const NOT_SOURCES: [&str; 2] = ["__pycache__", "node_modules"];
/// The same at the top of a package. Deeper down, these may be its own modules.
const NOT_SOURCES_AT_TOP: [&str; 5] = ["build", "dist", "target", "snapshots", "venv"];

#[derive(Clone, Debug, PartialEq)]
pub enum Package {
    /// A source folder or a wheel.
    Local(PathBuf),
    Requirement(String),
}

/// The folder that holds `packages` and what they depend on. A changed source gives a new one.
pub fn ensure(hermes: &Hermes, packages: &[Package]) -> Result<PathBuf> {
    let mut identity = format!("{} {packages:?}", hermes.source_venv.display()).into_bytes();
    for package in packages {
        if let Package::Local(path) = package {
            for file in sources(path) {
                let bytes = fs::read(&file).map_err(|error| {
                    Error::input(format!("cannot read {}: {error}", file.display()))
                })?;
                identity.extend(format!("{} {}\n", file.display(), hex_digest(&bytes, 64)).bytes());
            }
        }
    }
    let folder = cache_folder()?.join("packages").join(hex_digest(&identity, 16));
    build_once(&folder, "the project's packages", install::is_complete, |job| {
        let scratch = tempfile::tempdir().map_err(Error::machine)?;
        let mut command = match tools::find("uv") {
            Some(uv) => install::uv_install(&uv, &hermes.source_venv.join("bin/python")),
            None => pip_for(hermes, scratch.path(), job)?,
        };
        let constraints = scratch.path().join("constraints.txt");
        fs::write(&constraints, pins(hermes)).map_err(Error::machine)?;
        command.arg("--target").arg(&folder).arg("--constraint").arg(&constraints);
        for (index, package) in packages.iter().enumerate() {
            match package {
                // Builds leave files in the source folder, so they get a copy.
                Package::Local(path) if path.is_dir() => {
                    command.arg(copy_sources(path, &scratch.path().join(index.to_string()))?)
                }
                Package::Local(wheel) => command.arg(wheel),
                Package::Requirement(requirement) => command.arg(requirement),
            };
        }
        job.run("building and downloading", &mut command)?;
        remove_hermes(&folder);
        Ok(())
    })?;
    Ok(folder)
}

/// A virtualenv that uv made has no pip, so one is made beside it from the same interpreter.
fn pip_for(hermes: &Hermes, scratch: &Path, job: &install::Job) -> Result<Command> {
    let (python, venv) =
        (hermes.python().canonicalize().map_err(Error::machine)?, scratch.join("pip"));
    job.run("preparing pip", Command::new(python).args(["-I", "-m", "venv"]).arg(&venv))?;
    Ok(install::pip_install(&venv.join("bin/python")))
}

/// Keeps what Hermes already has at its version, so that a plugin cannot change the Hermes under test.
fn pins(hermes: &Hermes) -> String {
    let installed = locate::distributions(&hermes.source_venv).into_iter();
    installed
        .filter(|(name, _)| !name.starts_with("hermes_agent"))
        .map(|(name, version)| format!("{name}=={version}\n"))
        .collect()
}

/// A plugin may depend on hermes-agent, and that copy must not shadow the one under test.
fn remove_hermes(folder: &Path) {
    let files = Folder::Disk(folder.into()).files("").unwrap_or_default();
    let records = files
        .iter()
        .filter(|file| file.starts_with("hermes_agent-") && file.ends_with(".dist-info/RECORD"));
    for record in records.filter_map(|record| fs::read_to_string(folder.join(record)).ok()) {
        let tops = record.lines().filter_map(|line| line.split([',', '/']).next());
        for top in tops.filter(|top| !top.is_empty() && !top.starts_with('.') && *top != "bin") {
            let _ =
                fs::remove_dir_all(folder.join(top)).or_else(|_| fs::remove_file(folder.join(top)));
        }
    }
}

fn sources(package: &Path) -> Vec<PathBuf> {
    files_below(package, &NOT_SOURCES_AT_TOP)
}

fn files_below(path: &Path, left_out: &[&str]) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else {
        return if path.is_file() { vec![path.into()] } else { Vec::new() };
    };
    let is_source = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_linked_folder = entry.path().is_symlink() && entry.path().is_dir();
        !(name.starts_with('.')
            || name.ends_with(".egg-info")
            || NOT_SOURCES.contains(&name.as_str())
            || left_out.contains(&name.as_str())
            || is_linked_folder)
    };
    let mut files: Vec<_> = entries
        .flatten()
        .filter(is_source)
        .flat_map(|entry| files_below(&entry.path(), &[]))
        .collect();
    files.sort();
    files
}

fn copy_sources(from: &Path, to: &Path) -> Result<PathBuf> {
    for file in sources(from) {
        let copy = to.join(file.strip_prefix(from).unwrap_or(&file));
        fs::create_dir_all(copy.parent().unwrap_or(to))
            .and_then(|()| fs::copy(&file, &copy))
            .map_err(|error| Error::machine(format!("cannot copy {}: {error}", file.display())))?;
    }
    Ok(to.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_named_like_a_build_folder_is_a_source() {
        let package = tempfile::tempdir().unwrap();
        for name in ["build/old.py", ".env", "mine/build/a.py", "mine/__pycache__/a.pyc"] {
            crate::folder::write_whole(&package.path().join(name), "").unwrap();
        }
        assert_eq!(sources(package.path()), [package.path().join("mine/build/a.py")]);
    }
}
