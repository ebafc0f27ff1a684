//! Which lines the runs reached, by coverage.py. It is another's code, so it too runs only in worlds.

mod report;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use tempfile::TempDir;

use super::cache::{self, build_once, cache_error, cache_folder, hex_digest};
use super::overlay;
use super::packages::Unpacker;
use super::{Hermes, dependencies, locate};
use crate::error::{Error, Result};
use crate::world::Layout;

const REQUIREMENT: &str = "coverage==7.18.0";
/// Named by no variable, since Hermes starts some children with an empty environment.
pub const CONFIG_FILE: &str = "etc/hermes-sim-coverage.ini";
const START: &str = include_str!("start.py");
/// Prints the lines in a folder of data files, as JSON.
pub const COLLECT: &str = include_str!("collect.py");
const ALL_OF_HERMES: &str = "hermes";

#[derive(Debug)]
pub enum Measured {
    /// The Python files below this folder, wherever a world has a copy of them.
    Project(PathBuf),
    /// Modules and packages of Hermes.
    Modules(Vec<String>),
}

impl Measured {
    pub fn all_of_hermes() -> Self {
        Self::Modules(vec![ALL_OF_HERMES.into()])
    }
}

#[derive(Debug)]
pub struct Coverage {
    subject: Measured,
    /// One file for each machine.
    records: TempDir,
}

impl Coverage {
    pub fn new(subject: Measured) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { subject, records: tempfile::tempdir().map_err(Error::machine)? }))
    }

    /// Asked only of a run's own Hermes, since a step's `release` may be older than a module.
    pub fn check_names(&self, hermes: &Hermes) -> Result<()> {
        let Measured::Modules(names) = &self.subject else { return Ok(()) };
        for name in names {
            if hermes.module_paths(name)?.is_empty() {
                return Err(Error::input(format!(
                    "Hermes {} has no module `{name}`\n  fix: give --cover a name as `import` \
                     takes it, such as tools.approval, or `{ALL_OF_HERMES}` for all",
                    hermes.label()
                )));
            }
        }
        Ok(())
    }

    /// The files and folders on this machine that the report is about.
    fn sources<'h>(&self, versions: impl IntoIterator<Item = &'h Hermes>) -> Result<Vec<PathBuf>> {
        match &self.subject {
            Measured::Project(root) => Ok(vec![root.canonicalize().map_err(Error::input)?]),
            Measured::Modules(names) => (versions.into_iter().cartesian_product(names))
                .map(|(hermes, name)| hermes.module_paths(name))
                .flatten_ok()
                .collect(),
        }
    }

    /// What coverage.py reads in a world that writes its data files to `data`.
    pub fn config(&self, versions: &[&Hermes], layout: &Layout, data: &Path) -> Result<String> {
        let paths = match self.subject {
            Measured::Modules(_) => self.sources(versions.iter().copied())?,
            // Such a virtualenv has files only of the project's packages, and links to the rest.
            Measured::Project(_) => (versions.iter().flat_map(|hermes| hermes.venv.canonicalize()))
                .chain([layout.home.clone(), layout.tmp.clone()])
                .collect(),
        };
        let pattern = |path: &PathBuf| {
            let below = if path.is_file() { "" } else { "/*" };
            // A `$` would begin a variable, and a bracket a class of characters.
            format!("    {}{below}", path.display()).replace('$', "$$").replace(['[', ']'], "?")
        };
        Ok(format!(
            "[run]\ndata_file = {}/lines\nparallel = true\nsigterm = true\npatch = _exit, execv\n\
             disable_warnings = no-data-collected, trace-changed, already-imported\ninclude =\n{}\n",
            data.display(),
            paths.iter().map(pattern).join("\n")
        ))
    }

    /// `lines` is what [`COLLECT`] printed, and `context` the command that reaches them.
    pub fn keep(&self, context: &str, lines: &[u8]) -> io::Result<()> {
        let (_, path) = tempfile::NamedTempFile::new_in(&self.records)?.keep()?;
        let heading = serde_json::to_vec(context)?;
        fs::write(path, [&heading, &b"\n"[..], lines].concat())
    }
}

impl Hermes {
    /// The same Hermes, with coverage.py started in every process of its Python.
    pub fn measured(&self, coverage: &Arc<Coverage>) -> Result<Self> {
        let unpacker = Unpacker::new(self)?;
        let identity = format!("{:?} {:?} {REQUIREMENT} {START}", self.venv, unpacker.present);
        let venv = cache_folder()?.join("coverage").join(hex_digest(identity.as_bytes(), 16));
        build_once(&venv, "coverage.py", cache::is_whole, |job| {
            unpacker.make_venv(job, &venv, &[REQUIREMENT], &["--no-deps"])?;
            add_starter(&venv)
                .and_then(|()| overlay::fill(&venv, &[&self.venv]))
                .map_err(|error| cache_error(&venv, &error))
        })?;
        let mut hermes = self.clone();
        hermes.shared.push(venv.clone());
        Ok(Self { venv, coverage: Some(Arc::clone(coverage)), ..hermes })
    }

    /// Where its modules are, with links resolved as coverage.py resolves them.
    fn source_folder(&self) -> Result<PathBuf> {
        let folder = self.checkout.clone().or_else(|| locate::site_packages(&self.source_venv));
        folder.unwrap_or_default().canonicalize().map_err(Error::machine)
    }

    fn module_paths(&self, name: &str) -> Result<Vec<PathBuf>> {
        let folder = self.source_folder()?;
        let is_code = |path: &PathBuf| {
            path.join("__init__.py").is_file()
                || (path.is_file() && path.extension().is_some_and(|extension| extension == "py"))
        };
        let candidates = match (name, &self.checkout) {
            (ALL_OF_HERMES, Some(_)) => locate::children(&folder),
            (ALL_OF_HERMES, None) => dependencies::paths_of_hermes(&folder).into_iter().collect(),
            _ => ["", ".py"].map(|end| folder.join(name.replace('.', "/") + end)).into(),
        };
        Ok(candidates.into_iter().filter(is_code).collect())
    }
}

fn add_starter(venv: &Path) -> io::Result<()> {
    let site = locate::site_packages(venv).ok_or(io::ErrorKind::NotFound)?;
    fs::write(site.join("hermes_sim_coverage.py"), START)?;
    let start =
        format!("import hermes_sim_coverage; hermes_sim_coverage.start('/{CONFIG_FILE}')\n");
    fs::write(site.join("hermes-sim-coverage.pth"), start)
}
