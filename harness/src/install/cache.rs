//! The cache: folders that are built once, used by many commands, and dropped when none uses them.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use super::job::CacheJob;
use super::locate::children;
use crate::error::{Error, Result};

/// Written last. A virtualenv holds its own path, so it cannot be built aside and renamed.
/// Its time is that of the folder's last use.
pub const COMPLETE: &str = ".complete";
pub const CACHE_FIX: &str = "make room there, or set HERMES_SIM_CACHE to a writable folder";
/// That of `git/REPOSITORY/commits/HASH`.
const DEEPEST_ENTRY: usize = 4;

pub fn cache_folder() -> Result<PathBuf> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("HERMES_SIM_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("hermes-sim")))
        .or_else(|| Some(std::env::home_dir()?.join(".cache/hermes-sim")))
        .and_then(|path| std::path::absolute(path).ok())
        .ok_or_else(|| Error::machine("found no cache folder\n  fix: set HOME or HERMES_SIM_CACHE"))
}

pub fn hex_digest(bytes: &[u8], digits: usize) -> String {
    Sha256::digest(bytes).iter().take(digits / 2).map(|byte| format!("{byte:02x}")).collect()
}

/// False too once the interpreter that it was made with has been removed.
pub fn is_whole(venv: &Path) -> bool {
    venv.join(COMPLETE).exists() && venv.join("bin/python").exists()
}

pub fn cache_error(path: &Path, error: &std::io::Error) -> Error {
    Error::machine(format!(
        "cannot write the cache at {}: {error}\n  fix: {CACHE_FIX}",
        path.display()
    ))
}

pub fn is_complete(folder: &Path) -> bool {
    folder.join(COMPLETE).exists()
}

/// A cache that has all that is needed may be read-only, so this cannot fail.
pub fn mark_used(folder: &Path) {
    let _ = File::open(folder.join(COMPLETE)).and_then(|mark| mark.set_modified(SystemTime::now()));
}

/// Builds `folder` unless it is ready, one process at a time, and marks it complete last.
pub fn build_once(
    folder: &Path,
    what: &str,
    is_ready: impl Fn(&Path) -> bool,
    build: impl FnOnce(&CacheJob) -> Result<()>,
) -> Result<()> {
    if is_ready(folder) {
        mark_used(folder);
        return Ok(());
    }
    let job = CacheJob::start(folder, what)?;
    if is_ready(folder) {
        return Ok(());
    }
    let _ = remove(folder);
    let mark =
        || fs::write(folder.join(COMPLETE), what).map_err(|error| cache_error(folder, &error));
    build(&job).and_then(|()| mark()).inspect_err(|_| drop(remove(folder)))
}

/// The mark goes first, so that a kill leaves nothing that looks whole.
fn remove(folder: &Path) -> io::Result<()> {
    let _ = fs::remove_file(folder.join(COMPLETE));
    fs::remove_dir_all(folder)
}

pub fn lock_path(folder: &Path) -> PathBuf {
    format!("{}.lock", folder.display()).into()
}

/// One folder that `build_once` made.
pub struct CachedFolder {
    pub folder: PathBuf,
    /// How long it has been since a command used it.
    pub idle: Duration,
}

impl CachedFolder {
    /// Only folders with our mark and our lock count, since the cache may be a folder of the user's.
    pub fn all() -> Result<Vec<Self>> {
        let (mut entries, mut folders) = (Vec::new(), vec![cache_folder()?]);
        for _ in 0..DEEPEST_ENTRY {
            let below = folders.iter().flat_map(|folder| children(folder));
            let below: Vec<_> = below.filter(|path| path.is_dir() && !path.is_symlink()).collect();
            let own: Vec<_>;
            (own, folders) = below.into_iter().partition(|folder| lock_path(folder).exists());
            entries.extend(own.into_iter().filter_map(Self::at));
        }
        Ok(entries)
    }

    fn at(folder: PathBuf) -> Option<Self> {
        let used = fs::metadata(folder.join(COMPLETE)).ok()?.modified().ok()?;
        Some(Self { folder, idle: used.elapsed().unwrap_or_default() })
    }

    pub fn bytes(&self) -> u64 {
        let files =
            ignore::WalkBuilder::new(&self.folder).standard_filters(false).build().flatten();
        files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
    }

    pub fn remove(&self) -> Result<()> {
        let _job = CacheJob::start(&self.folder, "an entry of the cache")?;
        remove(&self.folder).map_err(|error| cache_error(&self.folder, &error))
    }
}
