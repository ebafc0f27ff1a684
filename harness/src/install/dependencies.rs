//! A virtualenv for a checkout, with the packages of another one but not its Hermes.
//!
//! Else each module that the checkout lacks would come from that Hermes, and be tested in its name.
//! It is made of links, so it costs next to nothing.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::cache::{self, build_once, cache_error, cache_folder, hex_digest};
use super::locate::{children, name_of, site_packages};
use super::overlay::{Treatment, VenvOverlay};
use crate::error::{Error, Result};
use crate::release::Release;

pub struct Dependencies {
    pub venv: PathBuf,
    /// What its links lead to, which is all that a world needs of the other virtualenv.
    pub targets: Vec<PathBuf>,
}

/// With a `version`, the checkout is listed as an installed hermes-agent.
pub fn ensure(source: &Path, checkout: &Path, version: Option<&Release>) -> Result<Dependencies> {
    let site = &site_packages(source).ok_or_else(|| {
        Error::machine(format!("{} has no site-packages\n  fix: delete it", source.display()))
    })?;
    let (of_hermes, byte_code) = (paths_of_hermes(site), site.join("__pycache__"));
    let overlay = VenvOverlay::of(&[source], |entry| {
        let path = source.join(entry);
        let module =
            site.join(format!("{}.py", name_of(entry).split('.').next().unwrap_or_default()));
        if of_hermes.contains(if path.parent() == Some(&byte_code) { &module } else { &path }) {
            Treatment::LeaveOut
        } else if entry == Path::new("bin") || path == byte_code || site.starts_with(&path) {
            Treatment::Enter
        } else {
            Treatment::Borrow
        }
    });
    let identity = format!("{source:?} {checkout:?} {version:?} {overlay:?}");
    let venv = cache_folder()?.join("checkouts").join(hex_digest(identity.as_bytes(), 16));
    let own_site = venv.join(site.strip_prefix(source).unwrap_or(site));
    let build = || -> io::Result<()> {
        overlay.write(&venv)?;
        // As in an editable install, so that a child with no environment finds the checkout too.
        let mut pointer = fs::File::create_new(own_site.join("hermes-sim-checkout.pth"))?;
        pointer.write_all(checkout.as_os_str().as_encoded_bytes())?;
        version.map_or(Ok(()), |version| register(&venv, &own_site, checkout, version))
    };
    build_once(&venv, "a checkout's dependencies", cache::is_complete, |_| {
        build().map_err(|error| cache_error(&venv, &error))
    })?;
    Ok(Dependencies { targets: overlay.targets(), venv })
}

/// Writes what a build of the checkout would, as a build would run its code.
fn register(venv: &Path, site: &Path, checkout: &Path, version: &Release) -> io::Result<()> {
    let metadata = site.join(format!("hermes_agent-{version}.dist-info"));
    let url = format!("file://{}", checkout.display());
    let origin = serde_json::json!({ "url": url, "dir_info": { "editable": true } });
    fs::create_dir(&metadata)?;
    for (name, text) in [
        ("METADATA", format!("Metadata-Version: 2.1\nName: hermes-agent\nVersion: {version}\n")),
        ("entry_points.txt", "[console_scripts]\nhermes = hermes_cli.main:main\n".into()),
        ("direct_url.json", origin.to_string()),
        ("RECORD", String::new()),
    ] {
        fs::write(metadata.join(name), text)?;
    }
    let mut script = fs::File::create_new(venv.join("bin/hermes"))?;
    write!(script, "#!{}\n{}", venv.join("bin/python").display(), super::ENTRY)?;
    script.set_permissions(fs::Permissions::from_mode(0o755))
}

/// Hermes's modules, metadata, scripts and data folders, by the record of its install.
pub fn paths_of_hermes(site: &Path) -> BTreeSet<PathBuf> {
    let mut paths = BTreeSet::from([site.join("hermes_cli")]);
    let is_metadata = |path: &PathBuf| name_of(path).starts_with("hermes_agent-");
    for metadata in children(site).into_iter().filter(is_metadata) {
        let record = fs::read_to_string(metadata.join("RECORD")).unwrap_or_default();
        let files =
            record.lines().filter_map(|line| line.trim_start_matches('"').split(',').next());
        paths.extend(files.filter_map(|file| top_entry(site, Path::new(file))));
        paths.insert(metadata);
    }
    paths
}

/// The entry of site-packages, of `bin` or of the virtualenv itself that holds a recorded file.
fn top_entry(site: &Path, file: &Path) -> Option<PathBuf> {
    let mut path = site.to_owned();
    for part in file.components() {
        match part {
            Component::ParentDir => _ = path.pop(),
            // Other packages have files in these two.
            Component::Normal(name) if name == "bin" || name == "__pycache__" => path.push(name),
            Component::Normal(name) => {
                return Some(path.join(name)).filter(|top| !site.starts_with(top));
            }
            _ => {}
        }
    }
    None
}
