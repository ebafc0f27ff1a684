//! What a commit says of itself: its version, its Python and its dependencies. Only reads files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use pep440_rs::{Version, VersionSpecifiers};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Mistake, Result};
use crate::install::extras::normalised;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pyproject {
    project: ProjectTable,
    tool: toml::Table,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct ProjectTable {
    pub version: Option<String>,
    pub requires_python: Option<VersionSpecifiers>,
    pub dependencies: Option<Vec<String>>,
    pub optional_dependencies: BTreeMap<String, Vec<String>>,
    /// The dependencies that `tool.uv.sources` takes from another place than the index.
    #[serde(skip)]
    pub elsewhere: Vec<String>,
}

/// What a lock says of the Pythons that it is for.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Supported {
    pub requires_python: Option<VersionSpecifiers>,
    /// If there are any, one must be true.
    pub supported_markers: Vec<String>,
}

pub struct CommitManifest {
    pub project: ProjectTable,
    /// From `.python-version`. It is only read as a number: uv would run a path that stands there.
    pub pin: Option<Version>,
    pub lock: Option<String>,
    pub supported: Supported,
}

impl CommitManifest {
    pub fn read(sources: &Path) -> Result<Self> {
        let (pyproject, lock) = (sources.join("pyproject.toml"), sources.join("uv.lock"));
        let Pyproject { mut project, tool } =
            parse(&pyproject, read_if_there(&pyproject)?.as_deref())?;
        let sources_of_uv = tool.get("uv").and_then(|uv| uv.get("sources")?.as_table());
        project.elsewhere =
            sources_of_uv.into_iter().flatten().map(|(name, _)| normalised(name)).collect();
        let pins = read_if_there(&sources.join(".python-version"))?.unwrap_or_default();
        let pin = pins.lines().find_map(|line| line.trim().parse().ok());
        let text = read_if_there(&lock)?;
        Ok(Self { project, pin, supported: parse(&lock, text.as_deref())?, lock: text })
    }
}

fn parse<T: DeserializeOwned>(path: &Path, text: Option<&str>) -> Result<T> {
    let text = text.unwrap_or_default();
    toml::from_str(text)
        .map_err(|error| Mistake::from(error).in_file(&path.to_string_lossy(), text))
}

fn read_if_there(path: &Path) -> Result<Option<String>> {
    let text = path.exists().then(|| fs::read_to_string(path)).transpose();
    text.map_err(|error| Error::input(format!("cannot read {}: {error}", path.display())))
}
