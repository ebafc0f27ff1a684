//! A folder on disk or built into the binary, read the same way.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use include_dir::Dir;
use nix::sys::signal::{SigSet, SigmaskHow, Signal};

use crate::error::{Error, Result};
use crate::text::{self, MAX_FILE_BYTES};

const MAX_DEPTH: usize = 32;
/// One more than Linux follows.
const MAX_LINKS: usize = 41;
const MIB: usize = 1 << 20;

#[derive(Clone, Debug)]
pub enum Folder {
    Disk(PathBuf),
    /// With the name that it has in this repository.
    BuiltIn(&'static str, &'static Dir<'static>),
}

impl Folder {
    pub fn on_disk(&self) -> Option<&Path> {
        match self {
            Self::Disk(root) => Some(root),
            Self::BuiltIn(..) => None,
        }
    }

    /// How messages name a file of this folder: from the working directory, where it is below it.
    pub fn describe(&self, name: &str) -> String {
        match self {
            Self::Disk(root) => {
                let (path, here) = (root.join(name), std::env::current_dir().unwrap_or_default());
                path.strip_prefix(here).unwrap_or(&path).display().to_string()
            }
            Self::BuiltIn(root, _) => format!("{root}/{name}"),
        }
    }

    /// The files below `below`, sorted, by their paths from there. Empty if there is no such folder.
    pub fn files(&self, below: &str) -> Result<Vec<String>> {
        let mut found = Vec::new();
        match self {
            Self::Disk(root) => list_disk(&root.join(below), "", &mut found).map_err(|error| {
                Error::input(format!("cannot list {}: {error}", self.describe(below)))
            })?,
            Self::BuiltIn(_, root) => {
                let top = if below.is_empty() { Some(*root) } else { root.get_dir(below) };
                let mut pending = Vec::from_iter(top);
                while let Some(dir) = pending.pop() {
                    pending.extend(dir.dirs());
                    let paths = dir.files().filter_map(|file| file.path().strip_prefix(below).ok());
                    found.extend(paths.map(|path| path.display().to_string()));
                }
            }
        }
        found.sort();
        Ok(found)
    }

    pub fn has(&self, name: &str) -> bool {
        match self {
            Self::Disk(root) => root.join(name).exists(),
            Self::BuiltIn(_, root) => root.contains(name),
        }
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        self.read_up_to(name, MAX_FILE_BYTES)
    }

    fn read_up_to(&self, name: &str, limit_bytes: usize) -> Result<Vec<u8>> {
        let bytes = match self {
            Self::Disk(root) => read_disk(&root.join(name), limit_bytes),
            Self::BuiltIn(_, root) => root
                .get_file(name)
                .map(|file| file.contents().to_vec())
                .ok_or(io::ErrorKind::NotFound.into()),
        };
        bytes.map_err(|error| Error::input(format!("cannot read {}: {error}", self.describe(name))))
    }

    pub fn read_text(&self, name: &str) -> Result<String> {
        self.read_text_up_to(name, MAX_FILE_BYTES)
    }

    pub fn read_text_up_to(&self, name: &str, limit_bytes: usize) -> Result<String> {
        text::decode(&self.describe(name), &self.read_up_to(name, limit_bytes)?)
    }
}

fn list_disk(folder: &Path, prefix: &str, found: &mut Vec<String>) -> io::Result<()> {
    if prefix.matches('/').count() > MAX_DEPTH {
        return Err(io::Error::other(format!(
            "more than {MAX_DEPTH} folders deep; is there a link loop?"
        )));
    }
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            list_disk(&entry.path(), &format!("{name}/"), found)?;
        } else {
            found.push(name);
        }
    }
    Ok(())
}

fn read_disk(path: &Path, limit_bytes: usize) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(limit_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit_bytes {
        let limit = match limit_bytes % MIB {
            0 => format!("{} MiB", limit_bytes / MIB),
            _ => format!("{limit_bytes} bytes"),
        };
        let advice = if path.extension().is_some_and(|end| end == "toml") {
            "split it, or use `copy`"
        } else {
            "make it smaller"
        };
        return Err(io::Error::other(format!("it is larger than the limit of {limit}; {advice}")));
    }
    Ok(bytes)
}

/// Replaces a file in one step, so that a kill leaves the old one or the new one.
pub fn write_whole(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let parent =
            path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        fs::create_dir_all(parent)?;
        let permissions = fs::Permissions::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(parent)?;
        file.write_all(contents.as_ref())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    // Ctrl-C waits, or it would leave the temporary file behind.
    let endings = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
    let mask = endings.thread_swap_mask(SigmaskHow::SIG_BLOCK);
    let written = write();
    let _ = mask.and_then(|mask| mask.thread_set_mask());
    written.map_err(|error| unwritable(path, &error))
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::machine(format!(
        "cannot write {}: {error}\n  fix: make its folder writable, with room",
        path.display()
    ))
}

/// Refuses a path where a report would destroy something else, as after `--html scenarios/*`.
pub fn check_report_path(path: &Path) -> Result<()> {
    let refuse = |cause: &str| {
        Err(Error::input(format!(
            "the report cannot go to {}: {cause}\n  fix: give it a file of its own, such as report.html",
            path.display()
        )))
    };
    let is_input = |path: &Path| {
        let extension = path.extension().unwrap_or_default();
        extension.eq_ignore_ascii_case("toml") || extension.eq_ignore_ascii_case("snap")
    };
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        refuse("that is a folder")
    } else if is_input(path) || is_input(&link_target(path)) {
        refuse("that is the name of a scenario or a snapshot")
    } else if path.is_file() && !is_own_output(path) && !is_empty_or_html(path) {
        refuse("that file is not an HTML page, and would be lost")
    } else {
        Ok(())
    }
}

fn is_empty_or_html(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start));
    let text = String::from_utf8_lossy(&start).to_lowercase();
    let text = text.trim_start_matches('\u{feff}').trim_start();
    read.is_ok()
        && (start.is_empty() || text.starts_with("<!doctype html") || text.starts_with("<html"))
}

/// Whether this leads to the file that stdout or stderr goes to, as `/dev/stdout` does after a `>`.
fn is_own_output(path: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let mut own =
        ["/proc/self/fd/1", "/proc/self/fd/2"].iter().filter_map(|own| identity(own.as_ref()));
    path.is_symlink() && own.any(|own| Some(own) == identity(path))
}

/// Where a chain of links ends, even if nothing is there yet.
fn link_target(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS).last().unwrap_or_default()
}

/// Writes through links, devices and FIFOs. A regular file is replaced in one step.
pub fn write_report(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    match fs::metadata(path) {
        Ok(found) if !found.is_file() || is_own_output(path) => {
            let opened = fs::File::options().append(true).open(path);
            let written = opened.and_then(|mut file| file.write_all(contents.as_ref()));
            written.map_err(|error| unwritable(path, &error))
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(unwritable(path, &error)),
        _ => write_whole(&link_target(path), contents),
    }
}

#[cfg(test)]
mod tests;
