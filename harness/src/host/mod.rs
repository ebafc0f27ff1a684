//! Fake hosts: a `host.toml` beside the files that the host shows.

pub mod mountinfo;
pub mod mounts;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::error::{Error, Mistake, Result, suggest};
use crate::folder::Folder;
use crate::text;
use crate::world::Mount;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/fake-hosts");

pub const DEFAULT: &str = "linux";
pub const MOUNTINFO: &str = "proc/self/mountinfo";
const MAX_BASES: usize = 8;
/// The world fills these itself.
const RESERVED: [&str; 10] =
    ["usr", "bin", "sbin", "lib", "lib64", "dev", "home", "tmp", ".sim", ".old"];

/// What the host really is, whatever Hermes makes of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Truth {
    pub container: bool,
    pub wsl: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HostFile {
    format: Option<Spanned<u32>>,
    description: String,
    #[serde(default, rename = "about")]
    _about: String,
    #[serde(default, rename = "sources")]
    _sources: Vec<String>,
    base: Option<Spanned<String>>,
    truth: Option<Truth>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    init_env: BTreeMap<String, String>,
    #[serde(default)]
    unreadable: Vec<Spanned<String>>,
    #[serde(default)]
    mounts: BTreeMap<Spanned<String>, mounts::MountTable>,
}

#[derive(Clone, Debug, Default)]
pub struct Host {
    pub name: String,
    /// What `--host` takes to get this host again.
    pub argument: String,
    pub description: String,
    pub truth: Truth,
    pub env: BTreeMap<String, String>,
    init_env: BTreeMap<String, String>,
    files: BTreeMap<String, Vec<u8>>,
    pub unreadable: BTreeSet<String>,
    /// Folders outside the home. The host's own mountinfo has a line for each.
    pub mounts: Vec<Mount>,
}

impl Host {
    /// The host's own files under `replaced`, and those that the kernel derives from them.
    /// `mounts` are a plan's, in its order, and come on top of the host's.
    pub fn shown_files(
        &self,
        replaced: &[(String, Vec<u8>)],
        mounts: &[Mount],
    ) -> BTreeMap<String, Vec<u8>> {
        let mut files = self.files.clone();
        files.extend(replaced.iter().cloned());
        if !mounts.is_empty() {
            mounts::add_lines(files.entry(MOUNTINFO.into()).or_default(), mounts);
        }
        let mounts = files.get(MOUNTINFO).and_then(|table| mountinfo::parse(table).ok());
        let environ =
            self.init_env.iter().flat_map(|(name, value)| format!("{name}={value}\0").into_bytes());
        let derived = [
            ("proc/self/mounts", mounts.map(|mounts| mountinfo::print_as_mounts(&mounts))),
            ("proc/self/cgroup", files.get("proc/1/cgroup").cloned()),
            ("proc/1/environ", Some(environ.collect())),
        ];
        let unreadable = self.unreadable.iter().map(|name| (name.as_str(), Some(Vec::new())));
        for (name, bytes) in derived.into_iter().chain(unreadable) {
            if let Some(bytes) = bytes {
                files.entry(name.into()).or_insert(bytes);
            }
        }
        files
    }
}

/// Where hosts are found: a project's folder, then those built in.
#[derive(Clone, Debug)]
pub struct Hosts {
    folders: Vec<Folder>,
}

impl Hosts {
    pub fn new(own: Option<PathBuf>) -> Self {
        let built_in = Folder::BuiltIn("fake-hosts", &BUILT_IN);
        Self { folders: own.map(Folder::Disk).into_iter().chain([built_in]).collect() }
    }

    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = BTreeSet::new();
        for folder in &self.folders {
            let files = folder.files("")?;
            let found = files.iter().filter_map(|file| file.strip_suffix("/host.toml"));
            names.extend(found.filter(|name| !name.contains('/')).map(String::from));
        }
        Ok(names.into_iter().collect())
    }

    /// By name, or by the path of a host's folder.
    pub fn load(&self, argument: &str) -> Result<Host> {
        let path = Path::new(argument);
        let mut host = if let Some(folder) = self.folder_of(argument) {
            self.read(folder, argument, 0)?
        } else if let Ok(real) = path.canonicalize()
            && real.join("host.toml").is_file()
            && let (Some(parent), Some(name)) = (real.parent(), real.file_name())
        {
            let beside = Folder::Disk(parent.into());
            let with_siblings =
                Self { folders: [&self.folders[..], std::slice::from_ref(&beside)].concat() };
            with_siblings.read(&beside, &name.to_string_lossy(), 0)?
        } else if path.is_dir() {
            return Err(Error::input(format!("{argument} is no fake host: it has no host.toml")));
        } else {
            return Err(Error::input(format!(
                "unknown host `{argument}`; {}",
                suggest(argument, self.names()?)
            )));
        };
        host.argument = argument.into();
        Ok(host)
    }

    fn folder_of(&self, name: &str) -> Option<&Folder> {
        let has_it = |folder: &&Folder| folder.has(&format!("{name}/host.toml"));
        self.folders.iter().find(has_it).filter(|_| !name.contains('/') && !name.starts_with('.'))
    }

    fn read(&self, folder: &Folder, name: &str, depth: usize) -> Result<Host> {
        let path = format!("{name}/host.toml");
        let text = folder.read_text(&path)?;
        let located = |mistake: Mistake| mistake.in_file(&folder.describe(&path), &text);
        let file: HostFile = toml::from_str(&text).map_err(|error| located(error.into()))?;
        check_format(file.format.as_ref()).map_err(located)?;
        let mut host = match &file.base {
            Some(base) if depth >= MAX_BASES => {
                let help = "give the last host of the chain no `base`";
                return Err(located(Mistake::new(
                    base.span(),
                    "the bases go round in a circle",
                    help,
                )));
            }
            Some(base) => match self.folder_of(base.get_ref()) {
                Some(found) => self.read(found, base.get_ref(), depth + 1)?,
                None => {
                    return Err(located(Mistake::unknown(
                        base.span(),
                        "host",
                        base.get_ref(),
                        self.names()?,
                    )));
                }
            },
            None if file.truth.is_none() => {
                let help = "add a `[truth]` table with `container` and `wsl`, or a `base`";
                return Err(located(Mistake::new(0..0, "this host does not say what it is", help)));
            }
            None => Host::default(),
        };
        for path in &file.unreadable {
            let unusable =
                || located(Mistake::new(path.span(), "a host cannot have this file", FILE_HELP));
            host.unreadable.insert(file_name(path.get_ref()).ok_or_else(unusable)?);
        }
        for file in folder.files(&format!("{name}/root"))? {
            let bytes = read_shown_file(folder, &format!("{name}/root/{file}"), &file)?;
            host.files.insert(file, bytes);
        }
        if !host.mounts.is_empty() || !file.mounts.is_empty() {
            let table = host.files.entry(MOUNTINFO.into()).or_default();
            host.mounts = mounts::of_host(host.mounts, &file.mounts, table).map_err(located)?;
        }
        host.env.extend(file.env);
        host.init_env.extend(file.init_env);
        Ok(Host {
            name: name.into(),
            description: file.description,
            truth: file.truth.unwrap_or(host.truth),
            ..host
        })
    }
}

/// Scenario, host and project files share one format number.
pub fn check_format(format: Option<&Spanned<u32>>) -> Result<(), Mistake> {
    match format {
        Some(format) if *format.get_ref() != 1 => Err(Mistake::new(
            format.span(),
            "this hermes-sim reads only format 1",
            "upgrade hermes-sim",
        )),
        _ => Ok(()),
    }
}

pub const FILE_HELP: &str = "name a file by its path on the host, such as \"/proc/version\"";

/// A host's name for the file at this path, if a host can have one there.
pub fn file_name(path: &str) -> Option<String> {
    Some(path.trim_start_matches('/').to_owned()).filter(|name| is_usable(name))
}

fn is_usable(name: &str) -> bool {
    let mut parts = name.split('/');
    !parts.clone().any(|part| matches!(part, "" | "." | ".."))
        && !parts.next().is_some_and(|top| RESERVED.contains(&top))
}

fn read_shown_file(folder: &Folder, path: &str, name: &str) -> Result<Vec<u8>> {
    let refuse = |cause: &str| Err(Error::input(format!("{}{cause}", folder.describe(path))));
    let raw = folder.read(path)?;
    if !is_usable(name) {
        return refuse(&format!(
            ": a host cannot have files under /{}; remove it",
            RESERVED.join(", /")
        ));
    } else if folder.on_disk().is_some_and(|root| leads_out(root, path)) {
        return refuse(": this is a link out of the host's folder; put a copy in its place");
    }
    // A path in such a file may hold any bytes, so only what is marked as UTF-16 is decoded.
    let saved = match raw.as_slice() {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => text::decode(&folder.describe(path), &raw)?.into(),
        [0xef, 0xbb, 0xbf, bytes @ ..] | bytes => bytes.to_vec(),
    };
    // Such as /proc/1/cmdline, which has no lines.
    if saved.contains(&0) {
        return Ok(raw);
    }
    let mut bytes = text::unix_bytes(&saved);
    if bytes.last().is_some_and(|&last| last != b'\n') {
        bytes.push(b'\n');
    }
    if !name.ends_with("/mountinfo") {
        return Ok(bytes);
    }
    // A path may hold a CR, so only a table with no LF at all is taken for one with CR line ends.
    if !saved.contains(&b'\n') && bytes.contains(&b'\r') {
        return refuse(":1: a lone carriage return; end lines with LF or CRLF");
    }
    if let Err(bad) = mountinfo::parse(&bytes) {
        return refuse(&format!(
            ":{}: this is not a mountinfo line: {}\n  fix: write it like `25 1 8:1 / / rw - ext4 /dev/sda1 rw`",
            bad.line, bad.cause
        ));
    }
    // No kernel prints a blank line, so no reader of the table need expect one.
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    Ok(lines.filter(|line| !line.trim_ascii().is_empty()).flatten().copied().collect())
}

/// A host from a bug report must not bring this machine's own files into a world.
fn leads_out(root: &Path, path: &str) -> bool {
    let host = root.join(path.split('/').next().unwrap_or_default());
    match (host.canonicalize(), root.join(path).canonicalize()) {
        (Ok(host), Ok(file)) => !file.starts_with(host),
        _ => true,
    }
}
