//! Works out what is at `--hermes PATH`, and the least of this machine that a world needs to run it.
//! Only reads files: Hermes never runs outside a world.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::{Hermes, Reference, Standing, cache, wheels};
use crate::error::{Error, Result};
use crate::hermes::layout::DOT_HERMES;
use crate::release::Release;

pub fn at(given: &Path, judged_as: Option<&Release>) -> Result<Hermes> {
    let refuse = |cause: &str| {
        Error::input(format!(
            "{} {cause}\n  fix: give a virtualenv that has hermes-agent installed, or a checkout of it",
            given.display()
        ))
    };
    let path =
        given.canonicalize().map_err(|error| refuse(&format!("cannot be opened: {error}")))?;
    let (venv, checkout) = if is_venv(&path) {
        let has_own = site_packages(&path).is_some_and(|site| is_checkout(&site));
        let checkout = if has_own {
            None
        } else {
            Some(editable_source(&path).ok_or_else(|| refuse("has no Hermes in it"))?)
        };
        (Some(path), checkout)
    } else {
        let checkout =
            [path.join("hermes-agent"), path].into_iter().rfind(|folder| is_checkout(folder));
        let checkout = checkout.ok_or_else(|| refuse("has neither pyvenv.cfg nor hermes_cli/"))?;
        (venv_of(&checkout), Some(checkout))
    };
    let own = match &checkout {
        Some(checkout) => version_in_sources(checkout),
        None => venv.as_deref().and_then(installed_version),
    };
    let release = judged_as.or(own.as_ref()).cloned().unwrap_or_else(Release::newest);
    let mut note = match (&own, judged_as) {
        (_, Some(_)) => format!("{} is judged as Hermes {release}, as asked", given.display()),
        (Some(_), None) => {
            format!("{} is judged as Hermes {release}, its own version", given.display())
        }
        (None, None) => format!(
            "{} has no readable version, and is judged as Hermes {release} (change that with --as)",
            given.display()
        ),
    };
    let venv = match venv {
        Some(venv) => venv,
        None => {
            let nearest = release.nearest_wheel();
            note += &format!("; it has no virtualenv, so it runs on the dependencies of {nearest}");
            wheels::ensure(&nearest)?
        }
    };
    let mut hermes = in_venv(&venv, release)?;
    if let Some(checkout) = &checkout {
        if site_packages(&venv).is_some_and(|site| is_checkout(&site) && site != *checkout) {
            hermes.install_editable(checkout, None)?;
        } else {
            hermes.shared.push(checkout.clone());
        }
        hermes.hidden = private_entries(checkout);
    }
    Ok(Hermes { checkout, note: Some(note), standing: Standing::Claimed, ..hermes })
}

pub fn in_venv(venv: &Path, release: Release) -> Result<Hermes> {
    let python = venv.join("bin/python");
    let interpreter = python.canonicalize().map_err(|error| {
        Error::input(format!(
            "{} does not lead to a Python: {error}\n  fix: make the virtualenv anew",
            python.display()
        ))
    })?;
    let config = fs::read_to_string(venv.join("pyvenv.cfg")).unwrap_or_default();
    let home = config.lines().find_map(|line| {
        Some(Path::new(line.strip_prefix("home")?.trim().strip_prefix('=')?.trim()))
    });
    let mut shared = vec![venv.to_owned(), python];
    // Only the libraries, never the whole prefix: that can be ~/.local.
    for bin in interpreter.parent().into_iter().chain(home) {
        let prefix = bin.parent().unwrap_or(bin);
        if has_standard_library(prefix) && !prefix.starts_with(venv) {
            shared.extend(["lib", "lib64"].map(|name| prefix.join(name)));
            shared.extend(interpreter.file_name().map(|name| bin.join(name)));
        }
    }
    let choice = Reference::Release(release.clone());
    Ok(Hermes {
        choice,
        release,
        commit: None,
        note: None,
        standing: Standing::Pinned,
        venv: venv.into(),
        source_venv: venv.into(),
        checkout: None,
        commands: Vec::new(),
        shared,
        hidden: Vec::new(),
        coverage: None,
    })
}

pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn python_folders(prefix: &Path) -> impl Iterator<Item = PathBuf> {
    (11..30).flat_map(move |minor| {
        ["lib", "lib64"].map(|lib| prefix.join(format!("{lib}/python3.{minor}")))
    })
}

fn has_standard_library(prefix: &Path) -> bool {
    python_folders(prefix).any(|folder| folder.join("os.py").exists())
}

pub fn site_packages(venv: &Path) -> Option<PathBuf> {
    python_folders(venv).map(|folder| folder.join("site-packages")).find(|site| site.is_dir())
}

fn is_venv(path: &Path) -> bool {
    path.join("pyvenv.cfg").is_file()
}

pub fn is_checkout(path: &Path) -> bool {
    path.join("hermes_cli").is_dir()
}

/// The name and version of each installed distribution.
pub fn distributions(venv: &Path) -> Vec<(String, String)> {
    let split = |path: &PathBuf| {
        let folder = name_of(path);
        let (name, version) = folder.strip_suffix(".dist-info")?.split_once('-')?;
        Some((name.into(), version.into()))
    };
    site_packages(venv)
        .map(|site| children(&site))
        .unwrap_or_default()
        .iter()
        .filter_map(split)
        .collect()
}

fn installed_version(venv: &Path) -> Option<Release> {
    let listed = distributions(venv).into_iter().find(|(name, _)| name.starts_with("hermes_agent"));
    listed
        .and_then(|(_, version)| version.parse().ok())
        .or_else(|| version_in_sources(&site_packages(venv)?))
}

pub fn version_in_sources(sources: &Path) -> Option<Release> {
    let pattern = Regex::new(r#"(?m)^(?:__version__|version)\s*=\s*["']([^"']+)["']"#).ok()?;
    ["hermes_cli/__init__.py", "pyproject.toml"].iter().find_map(|name| {
        let text = fs::read_to_string(sources.join(name)).ok()?;
        pattern.captures(&text)?[1].parse().ok().filter(|release: &Release| release.is_from(1))
    })
}

/// The checkout that an editable install points to, by any path in its `.pth` file or finder.
fn editable_source(venv: &Path) -> Option<PathBuf> {
    let paths = Regex::new(r#"(?m)^(/.*)$|'(/[^']*)'|"(/[^"]*)""#).ok()?;
    let pointers = children(&site_packages(venv)?).into_iter().filter(|path| {
        name_of(path).starts_with("__editable__") || name_of(path).ends_with(".pth")
    });
    let texts: Vec<_> = pointers.filter_map(|pointer| fs::read_to_string(pointer).ok()).collect();
    let named = texts
        .iter()
        .flat_map(|text| paths.captures_iter(text))
        .map(|found| found.extract::<1>().1[0]);
    let mut candidates =
        named.flat_map(|path| Path::new(path).ancestors().take(2)).chain(venv.parent());
    candidates.find(|folder| is_checkout(folder))?.canonicalize().ok()
}

/// Inside the checkout up to 0.21. From 0.22 a `facts.json` in the Hermes home names it.
fn venv_of(checkout: &Path) -> Option<PathBuf> {
    let key = cache::hex_digest(checkout.as_os_str().as_encoded_bytes(), 16);
    let homes = [
        checkout.parent().map(Path::to_owned),
        std::env::home_dir().map(|home| home.join(DOT_HERMES)),
    ];
    let named = homes.into_iter().flatten().filter_map(|home| {
        let install = home.join("installs").join(&key);
        let facts: serde_json::Value =
            serde_json::from_slice(&fs::read(install.join("facts.json")).ok()?).ok()?;
        Some(install.join(facts.pointer("/packages/venv/environment")?.as_str()?))
    });
    named.chain(["venv", ".venv"].map(|name| checkout.join(name))).find(|venv| is_venv(venv))
}

/// Hermes loads a checkout's `.env`, and `.git` can hold a token in a remote's URL.
fn private_entries(checkout: &Path) -> Vec<PathBuf> {
    let is_private =
        |name: &str| (name.starts_with('.') && name != ".venv") || name == "cli-config.yaml";
    children(checkout).into_iter().filter(|path| is_private(&name_of(path))).collect()
}
