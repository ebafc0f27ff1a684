//! Unpacks wheels with uv. This runs outside a world, so it runs no package's code.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::install::cache::{self, build_once, cache_folder, hex_digest};
use crate::install::extras::normalised;
use crate::install::job::CacheJob;
use crate::install::uv::Uv;
use crate::install::venv::VenvTool;
use crate::install::{Hermes, locate};

pub const HERMES: &str = "hermes-agent";
pub const WHEELS_ONLY: [&str; 2] = ["--only-binary", ":all:"];

pub struct Unpacker {
    /// Hermes's interpreter, outside its virtualenv.
    pub python: PathBuf,
    /// The version of each package that Hermes has.
    pub present: BTreeMap<String, String>,
}

impl Unpacker {
    pub fn new(hermes: &Hermes) -> Result<Self> {
        let present = locate::distributions(&hermes.source_venv).into_iter();
        let present = present.map(|(name, version)| (normalised(&name), version));
        Ok(Self {
            python: hermes.python().canonicalize().map_err(Error::machine)?,
            present: present.filter(|(name, _)| name != HERMES).collect(),
        })
    }

    /// A cached virtualenv with just these requirements.
    pub fn shared_venv(&self, what: &str, wanted: &[String], options: &[&str]) -> Result<PathBuf> {
        let identity = format!("{:?} {wanted:?} {options:?}", self.python);
        let venv = cache_folder()?.join("requirements").join(hex_digest(identity.as_bytes(), 16));
        build_once(&venv, what, cache::is_whole, |job| {
            self.make_venv(job, &venv, wanted, options)
        })?;
        Ok(venv)
    }

    /// Install only once in each: uv starts its Python first, which would run any `.pth` file.
    pub fn make_venv(
        &self,
        job: &CacheJob,
        venv: &Path,
        wanted: &[impl AsRef<OsStr>],
        options: &[&str],
    ) -> Result<()> {
        let scratch = tempfile::tempdir().map_err(Error::machine)?;
        let mut unpack =
            VenvTool::Uv(&Uv::ensure()?, scratch.path()).make(job, &self.python, venv)?;
        if wanted.is_empty() {
            return Ok(());
        }
        job.run("unpacking wheels", unpack.args(WHEELS_ONLY).args(options).arg("--").args(wanted))?;
        job.byte_compile(venv, &[venv.join("lib")])
    }
}
