//! A folder on disk or built into the binary, read the same way.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use include_dir::Dir;

use crate::error::{Error, Result};
use crate::text::{self, MAX_FILE_BYTES};

const MAX_DEPTH: usize = 32;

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
        let bytes = match self {
            Self::Disk(root) => read_disk(&root.join(name)),
            Self::BuiltIn(_, root) => root
                .get_file(name)
                .map(|file| file.contents().to_vec())
                .ok_or(io::ErrorKind::NotFound.into()),
        };
        bytes.map_err(|error| Error::input(format!("cannot read {}: {error}", self.describe(name))))
    }

    pub fn read_text(&self, name: &str) -> Result<String> {
        text::decode(&self.describe(name), &self.read(name)?)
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

fn read_disk(path: &Path) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(
            "it is larger than the limit of 1 MiB; split it, or use `copy`",
        ));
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
    write().map_err(|error: io::Error| {
        Error::machine(format!(
            "cannot write {}: {error}\n  fix: make its folder writable, with room",
            path.display()
        ))
    })
}
