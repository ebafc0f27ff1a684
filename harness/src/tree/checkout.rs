//! What git would take of a folder. The files that it ignores are where developers keep their keys.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::git;

/// Nor are folders marked as caches, such as Cargo's `target`. A clean checkout has none of these.
const NEVER_TAKEN: [&str; 3] = [".git", ".venv", "__pycache__"];

/// Each path from `folder`, parents first. A `.gitignore` counts even outside a repository.
pub fn below(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let mut taken = BTreeSet::new();
    if folder.is_symlink() || !folder.is_dir() {
        return Ok(taken);
    }
    let is_in_repository = folder.ancestors().any(|above| above.join(".git").exists());
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.hidden(false).ignore(false).require_git(is_in_repository).filter_entry(|entry| {
        !NEVER_TAKEN.iter().any(|name| entry.file_name() == *name)
            && !entry.path().join("CACHEDIR.TAG").exists()
    });
    let refuse =
        |error: &ignore::Error| io::Error::other(format!("cannot tell what to copy: {error}"));
    for entry in walk.build() {
        let entry = entry.map_err(|error| refuse(&error))?;
        // To pass over a list of ignored files would copy them.
        entry.error().map_or(Ok(()), |error| Err(refuse(error)))?;
        taken.insert(entry.into_path());
    }
    // Git takes a tracked file whatever it ignores.
    for file in if is_in_repository { tracked(folder) } else { Vec::new() } {
        taken.extend(file.ancestors().map(PathBuf::from));
    }
    let relative = taken.iter().filter_map(|path| path.strip_prefix(folder).ok());
    Ok(relative.filter(|path| *path != Path::new("")).map(PathBuf::from).collect())
}

pub fn tracked(folder: &Path) -> Vec<PathBuf> {
    let names = git::ask(folder, &["ls-files", "-z"]).unwrap_or_default();
    let names = names.split(|&byte| byte == 0).filter(|name| !name.is_empty());
    let paths = names.map(|name| folder.join(OsStr::from_bytes(name)));
    paths.filter(|path| path.is_file() || path.is_symlink()).collect()
}
