//! What a commit says of itself: its version, its Python and its dependencies. Only reads files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use pep440_rs::{Version, VersionSpecifier, VersionSpecifiers};
use serde::Deserialize;

use crate::error::{Error, Mistake, Result};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pyproject {
    project: Project,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Project {
    pub version: Option<String>,
    requires_python: Option<VersionSpecifiers>,
    pub dependencies: Option<Vec<String>>,
    pub optional_dependencies: BTreeMap<String, Vec<String>>,
}

pub struct Manifest {
    pub project: Project,
    pub python: VersionSpecifiers,
    pub lock: Option<String>,
}

impl Manifest {
    pub fn read(sources: &Path) -> Result<Self> {
        let text = read_if_there(&sources.join("pyproject.toml"))?.unwrap_or_default();
        let Pyproject { project } = toml::from_str(&text).map_err(|error| {
            Mistake::from(error).in_file(&sources.join("pyproject.toml").to_string_lossy(), &text)
        })?;
        let pin = read_if_there(&sources.join(".python-version"))?.unwrap_or_default();
        let python = python(project.requires_python.clone(), &pin);
        Ok(Self { project, python, lock: read_if_there(&sources.join("uv.lock"))? })
    }
}

fn read_if_there(path: &Path) -> Result<Option<String>> {
    let text = path.exists().then(|| fs::read_to_string(path)).transpose();
    text.map_err(|error| Error::input(format!("cannot read {}: {error}", path.display())))
}

/// The range that it requires, narrowed to the minor version that `.python-version` names in it.
/// The pin is only read as a number: uv would take a path there for a program to run.
fn python(required: Option<VersionSpecifiers>, pin: &str) -> VersionSpecifiers {
    let required = required.unwrap_or_else(VersionSpecifiers::empty);
    let pinned = pin.lines().find_map(|line| line.trim().parse::<Version>().ok());
    let minor = pinned.filter(|pinned| pinned.release().len() >= 2).and_then(|pinned| {
        let minor = Version::new(&pinned.release()[..2]);
        let late_patch = Version::new([pinned.release()[0], pinned.release()[1], 99]);
        let is_allowed = required.contains(&pinned) || required.contains(&late_patch);
        is_allowed.then(|| VersionSpecifier::equals_star_version(minor))
    });
    required.iter().cloned().chain(minor).collect()
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("", ["3.11.2", "3.13.0"].as_slice())]
    #[case("# ours\n3.13.7\n", &["3.13.0"])]
    #[case("3.9", &["3.11.2", "3.13.0"])]
    #[case("./bin/python", &["3.11.2", "3.13.0"])]
    fn a_pin_narrows_the_range(#[case] pin: &str, #[case] expected: &[&str]) {
        let range = super::python(Some(">=3.11,<3.14".parse().unwrap()), pin);
        let mut versions = vec!["3.9.1", "3.11.2", "3.13.0", "3.14.0"];
        versions.retain(|version| range.contains(&version.parse().unwrap()));
        assert_eq!(versions, expected);
    }
}
