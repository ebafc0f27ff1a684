//! Finds the programs of this machine.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// In the order of the PATH.
pub fn find_all(name: &str) -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let candidates = std::env::split_paths(&path).map(|folder| folder.join(name));
    candidates.filter(|path| is_program(path)).collect()
}

pub fn find(name: &str) -> Option<PathBuf> {
    find_all(name).into_iter().next()
}
