//! A project's own Python packages, installed as pip would, in a virtualenv laid over Hermes's.
//!
//! Wheels, dependencies and the virtualenv are cached apart, so an edit redoes only the small part.

mod build;
mod choice;
mod fetch;
mod resolve;
mod sources;
mod unpacker;

use std::fs;
use std::path::{Path, PathBuf};

use super::Hermes;
use super::cache::{self, build_once, cache_error, cache_folder, hex_digest};
use super::overlay;
use crate::error::{Error, Result};
use resolve::Resolution;
pub(super) use unpacker::Unpacker;

#[derive(Clone, Debug, PartialEq)]
pub enum Package {
    /// A source folder, a source archive or a wheel.
    Local(PathBuf),
    Requirement(String),
}

/// In the virtualenv: a link to the one that holds the dependencies.
const DEPENDENCIES: &str = ".dependencies";

impl Hermes {
    /// The same Hermes, with `packages` and what they depend on in its site-packages.
    pub fn with_packages(&self, packages: &[Package]) -> Result<Self> {
        if packages.is_empty() {
            return Ok(self.clone());
        }
        let unpacker = Unpacker::new(self)?;
        let (mut wheels, mut requirements) = (Vec::new(), Vec::new());
        for package in packages {
            match package {
                Package::Local(path) if path.is_dir() => {
                    wheels.push(build::wheel(self, &unpacker, path)?);
                }
                Package::Local(wheel) if wheel.extension().is_some_and(|end| end == "whl") => {
                    wheels.push(wheel.clone());
                }
                Package::Local(archive) => {
                    wheels.push(build::wheel(self, &unpacker, &fetch::unpacked(archive, None)?)?);
                }
                Package::Requirement(requirement) => requirements.push(requirement.clone()),
            }
        }
        let base = format!("{:?} {:?}", self.venv, unpacker.present);
        let request = format!("{base} {requirements:?} {wheels:?} {}", digests(&wheels)?);
        let Resolution { wheels, dependencies: needed } =
            choice::current(&request, &requirements, |job| {
                resolve::resolve(self, &unpacker, job, &wheels, &requirements)
            })?;
        let identity = format!("{base} {needed:?} {}", digests(&wheels)?);
        let venv = cache_folder()?.join("packages").join(hex_digest(identity.as_bytes(), 16));
        let is_ready = |venv: &Path| cache::is_whole(venv) && venv.join(DEPENDENCIES).exists();
        build_once(&venv, "the project's packages", is_ready, |job| {
            let dependencies =
                unpacker.shared_venv("the packages' dependencies", &needed, &["--no-deps"])?;
            unpacker.make_venv(job, &venv, &wheels, &["--no-deps"])?;
            overlay::fill(&venv, &[&dependencies, &self.venv])
                .and_then(|()| std::os::unix::fs::symlink(&dependencies, venv.join(DEPENDENCIES)))
                .map_err(|error| cache_error(&venv, &error))
        })?;
        cache::mark_used(&venv.join(DEPENDENCIES));
        let mut hermes = self.clone();
        hermes.shared.extend([venv.clone(), venv.join(DEPENDENCIES)]);
        Ok(Self { commands: overlay::commands(&venv), venv, ..hermes })
    }
}

/// The folder that `git+URL@REF#subdirectory=DIR` names, in the cache. None of its code runs.
pub fn repository(url: &str) -> Result<PathBuf> {
    let address = url.trim_start_matches("git+").split('#').next().unwrap_or_default();
    fetch::subdirectory(&fetch::cloned(address)?, url)
}

fn digests(wheels: &[PathBuf]) -> Result<String> {
    let digest = |wheel: &PathBuf| match fs::read(wheel) {
        Ok(bytes) => Ok(hex_digest(&bytes, 64)),
        Err(error) => Err(Error::input(format!("cannot read {}: {error}", wheel.display()))),
    };
    wheels.iter().map(digest).collect()
}
