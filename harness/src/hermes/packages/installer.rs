//! Resolves and unpacks wheels with uv. This runs outside a world, so it runs no package's code.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Error, Result};
use crate::hermes::extras::normalised;
use crate::hermes::install::{self, Job, build_once, cache_folder, hex_digest};
use crate::hermes::uv::Uv;
use crate::hermes::{Hermes, locate};
use crate::text::indent;

const HERMES: &str = "hermes-agent";
const WHEELS_ONLY: [&str; 2] = ["--only-binary", ":all:"];
/// pip's variables, and uv's for the same thing.
const INDEXES: [(&str, &str); 2] =
    [("PIP_INDEX_URL", "UV_INDEX_URL"), ("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL")];

pub struct Installer {
    /// Hermes's interpreter, outside its virtualenv.
    pub python: PathBuf,
    /// The version of each package that Hermes has.
    pub present: BTreeMap<String, String>,
}

impl Installer {
    pub fn new(hermes: &Hermes) -> Result<Self> {
        let present = locate::distributions(&hermes.source_venv).into_iter();
        let present = present.map(|(name, version)| (normalised(&name), version));
        Ok(Self {
            python: hermes.python().canonicalize().map_err(Error::machine)?,
            present: present.filter(|(name, _)| name != HERMES).collect(),
        })
    }

    /// What must be added for these, as exact requirements. Hermes's own packages keep their
    /// versions, and a dependency on Hermes is met by the one under test.
    pub fn resolve(&self, job: &Job, wheels: &[PathBuf], asked: &[String]) -> Result<Vec<String>> {
        let scratch = tempfile::tempdir().map_err(Error::machine)?;
        let scratch = scratch.path();
        let mut wanted = asked.to_vec();
        for wheel in wheels {
            // A requirements file cannot spell every path, but it can spell a wheel's name.
            let name = locate::name_of(wheel);
            fs::copy(wheel, scratch.join(&name)).map_err(Error::machine)?;
            wanted.push(format!("./{name}"));
        }
        let pins = self.present.iter().map(|(name, version)| format!("{name}=={version}\n"));
        for (name, text) in [
            ("wanted.txt", wanted.join("\n")),
            ("pins.txt", pins.collect()),
            ("overrides.txt", format!("{HERMES}; sys_platform == 'never'")),
        ] {
            fs::write(scratch.join(name), text).map_err(Error::machine)?;
        }
        let mut compile = uv(scratch)?;
        compile.args(["pip", "compile", "--quiet", "--no-header", "--no-annotate", "wanted.txt"]);
        compile.args(["--constraint", "pins.txt", "--override", "overrides.txt", "-o", "all.txt"]);
        compile.args(WHEELS_ONLY).arg("--python").arg(&self.python);
        job.attempt("resolving", &mut compile).map_err(|cause| {
            Error::machine(format!(
                "cannot resolve the project's packages:\n{}  fix: each requirement needs a wheel \
                 on an index that uv can reach, and must allow the versions that Hermes has; \
                 for one with no wheel, add its source folder to `packages`",
                indent(&cause, 4)
            ))
        })?;
        let all = fs::read_to_string(scratch.join("all.txt")).map_err(Error::machine)?;
        let is_new = |line: &&str| match line.split_once("==") {
            Some((name, _)) => !self.present.contains_key(name),
            None => !wheels.iter().any(|wheel| line.ends_with(&locate::name_of(wheel))),
        };
        Ok(all.lines().filter(is_new).map(String::from).collect())
    }

    /// A cached virtualenv with just these requirements.
    pub fn shared_venv(&self, what: &str, wanted: &[String], options: &[&str]) -> Result<PathBuf> {
        let identity = format!("{:?} {wanted:?} {options:?}", self.python);
        let venv = cache_folder()?.join("requirements").join(hex_digest(identity.as_bytes(), 16));
        build_once(&venv, what, install::is_whole, |job| {
            self.make_venv(job, &venv, wanted, options)
        })?;
        Ok(venv)
    }

    /// Install only once in each: uv starts its Python first, which would run any `.pth` file.
    pub fn make_venv(
        &self,
        job: &Job,
        venv: &Path,
        wanted: &[impl AsRef<OsStr>],
        options: &[&str],
    ) -> Result<()> {
        let scratch = tempfile::tempdir().map_err(Error::machine)?;
        let mut make = uv(scratch.path())?;
        make.args(["venv", "--no-project", "--python"]).arg(&self.python).arg(venv);
        job.run("making a virtualenv", &mut make)?;
        if wanted.is_empty() {
            return Ok(());
        }
        let mut unpack = uv(scratch.path())?;
        unpack.args(install::UV_INSTALL).arg(venv.join("bin/python")).args(WHEELS_ONLY);
        job.run("unpacking wheels", unpack.args(options).arg("--").args(wanted))?;
        job.byte_compile(venv, &[venv.join("lib")])
    }
}

fn uv(folder: &Path) -> Result<Command> {
    let mut command = Uv::ensure()?.command(folder);
    for (of_pip, of_uv) in INDEXES {
        if let (Some(url), None) = (std::env::var_os(of_pip), std::env::var_os(of_uv)) {
            command.env(of_uv, url);
        }
    }
    Ok(command)
}
