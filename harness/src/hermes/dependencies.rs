//! A virtualenv for a checkout, with the packages of another one but not its Hermes.
//!
//! Else each module that the checkout lacks would come from that Hermes, and be tested in its name.
//! It is made of links, so it costs next to nothing.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use super::cache::{self, build_once, cache_error, cache_folder, hex_digest};
use super::locate::{children, name_of, site_packages};
use crate::error::{Error, Result};
use crate::release::Release;

pub struct Dependencies {
    pub venv: PathBuf,
    /// What its links lead to, which is all that a world needs of the other virtualenv.
    pub targets: Vec<PathBuf>,
}

/// What is at one path of the new virtualenv.
#[derive(Debug)]
enum Item {
    Folder,
    /// A link to the same path in the other virtualenv.
    Borrowed,
    Link(PathBuf),
    /// A script that names the other virtualenv's Python, and must name this one's.
    Script(String),
}

/// With a `version`, the checkout is listed as an installed hermes-agent.
pub fn ensure(source: &Path, checkout: &Path, version: Option<&Release>) -> Result<Dependencies> {
    let site = &site_packages(source).ok_or_else(|| {
        Error::machine(format!("{} has no site-packages\n  fix: delete it", source.display()))
    })?;
    let mut items = Vec::new();
    Listing { source, site, of_hermes: paths_of_hermes(site) }.add(source, &mut items);
    let identity = format!("{source:?} {checkout:?} {version:?} {items:?}");
    let venv = cache_folder()?.join("checkouts").join(hex_digest(identity.as_bytes(), 16));
    let moved = |path: &Path| venv.join(path.strip_prefix(source).unwrap_or(path));
    let build = || -> io::Result<()> {
        fs::create_dir_all(&venv)?;
        for (path, item) in &items {
            match item {
                Item::Folder => fs::create_dir(moved(path))?,
                Item::Borrowed => symlink(path, moved(path))?,
                Item::Link(target) => symlink(target, moved(path))?,
                Item::Script(text) => {
                    let text = text.replace(&*source.to_string_lossy(), &venv.to_string_lossy());
                    fs::write(moved(path), text)?;
                    fs::set_permissions(moved(path), path.metadata()?.permissions())?;
                }
            }
        }
        // As in an editable install, so that a child with no environment finds the checkout too.
        let mut pointer = fs::File::create_new(moved(site).join("hermes-sim-checkout.pth"))?;
        pointer.write_all(checkout.as_os_str().as_encoded_bytes())?;
        version.map_or(Ok(()), |version| register(&venv, &moved(site), checkout, version))
    };
    build_once(&venv, "a checkout's dependencies", cache::is_complete, |_| {
        build().map_err(|error| cache_error(&venv, &error))
    })?;
    let borrowed = items.into_iter().filter(|(_, item)| matches!(item, Item::Borrowed));
    Ok(Dependencies { targets: borrowed.map(|(path, _)| path).collect(), venv })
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

struct Listing<'p> {
    source: &'p Path,
    site: &'p Path,
    of_hermes: BTreeSet<PathBuf>,
}

impl Listing<'_> {
    fn add(&self, folder: &Path, items: &mut Vec<(PathBuf, Item)>) {
        let (bin, byte_code) = (self.source.join("bin"), self.site.join("__pycache__"));
        for path in children(folder) {
            let name = name_of(&path);
            let module =
                self.site.join(format!("{}.py", name.split('.').next().unwrap_or_default()));
            if self.of_hermes.contains(if folder == byte_code { &module } else { &path })
                || name == cache::COMPLETE
            {
                continue;
            }
            if path == bin || path == byte_code || self.site.starts_with(&path) {
                items.push((path.clone(), Item::Folder));
                self.add(&path, items);
                continue;
            }
            let script = || fs::read_to_string(&path).ok().filter(|text| text.starts_with("#!"));
            let item = match fs::read_link(&path) {
                // Such as lib64, which must lead to the new lib.
                Ok(target) if target.components().count() == 1 => Item::Link(target),
                Err(_) if folder == bin => script().map_or(Item::Borrowed, Item::Script),
                _ => Item::Borrowed,
            };
            items.push((path, item));
        }
    }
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
