//! The Python that a commit is installed with.

use std::path::Path;

use std::ops::Range;

use itertools::Itertools;
use pep440_rs::Version;

use super::manifest::CommitManifest;
use crate::error::{Error, Result};
use crate::install::python::Python;
use crate::install::uv::Uv;
use crate::install::venv::VenvTool;
use crate::text::indent;

/// Of Python 3. The probes need 3.11.
const MINORS: Range<u64> = 11..21;
/// Stands for the newest patch of a minor version.
const LATE_PATCH: u64 = 99;

/// `what` names the commit in messages.
pub fn choose(manifest: &CommitManifest, what: &str) -> Result<Python> {
    let ranges = [&manifest.project.requires_python, &manifest.supported.requires_python];
    let in_range =
        |version: &Version| ranges.into_iter().flatten().all(|range| range.contains(version));
    let mut minors = Vec::new();
    for minor in MINORS {
        let version = Version::new([3, minor, LATE_PATCH]);
        let is_allowed = in_range(&version) || in_range(&Version::new([3, minor]));
        if is_allowed && is_supported(manifest, &version)? {
            minors.push(minor);
        }
    }
    let pinned = manifest.pin.as_ref().and_then(|pin| pin.release().get(1).copied());
    if let Some(minor) = pinned.filter(|minor| minors.contains(minor)) {
        minors = vec![minor];
    }
    let Some(&first) = minors.first() else {
        return Err(Error::input(format!(
            "{what} allows no Python from 3.11 on for this platform\n  fix: compare \
             `requires-python` in its pyproject.toml with `supported-markers` in its uv.lock"
        )));
    };
    let suits = |version: &Version| minors.contains(&version.release()[1]) && in_range(version);
    if let Some(python) = Python::find(false, suits)? {
        return Ok(python);
    }
    let bounds = ranges.into_iter().flatten().flat_map(|range| range.iter());
    let request = [format!("==3.{first}.*")].into_iter().chain(bounds.map(ToString::to_string));
    let request = request.format(",").to_string().replace(' ', "");
    let by_pin = if pinned == Some(first) { ", as its .python-version says" } else { "" };
    through_uv(&request)?.map_err(|cause| {
        Error::machine(format!(
            "{what} needs Python {}; none in HERMES_SIM_PYTHON or on the PATH is {request}{by_pin}, and uv could not get one:\n{}  \
             fix: install one, such as with `uv python install 3.{first}` or `conda create -n py \
             python=3.{first}`, and put it on the PATH or set HERMES_SIM_PYTHON to it",
            minors.iter().take(3).map(|minor| format!("3.{minor}")).join(" or "),
            indent(&cause, 4)
        ))
    })
}

fn is_supported(manifest: &CommitManifest, version: &Version) -> Result<bool> {
    let markers = &manifest.supported.supported_markers;
    let any = markers.iter().map(|marker| format!("({marker})")).join(" or ");
    Ok(markers.is_empty() || Uv::ensure()?.meets(&any, &format!("--python-version={version}"))?)
}

/// One that uv has, or downloads if its settings allow. The inner error is what uv said.
fn through_uv(request: &str) -> Result<Result<Python, String>> {
    let scratch = tempfile::tempdir().map_err(Error::machine)?;
    let output =
        VenvTool::Uv(&Uv::ensure()?, scratch.path()).maker(request, Path::new("venv")).output();
    let said = String::from_utf8_lossy(&output.map_err(Error::machine)?.stderr).into_owned();
    Ok(Python::at(&scratch.path().join("venv/bin/python"), false).ok_or(said))
}
