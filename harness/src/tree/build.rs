//! Collects the operations that make a tree.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::checkout;
use crate::hermes::layout::{FOLDERS, profile_folder};
use crate::world::FileOp;

const MAX_COPY_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct TreeBuilder {
    contents: Vec<FileOp>,
    modes: Vec<(PathBuf, u32)>,
    copied_bytes: u64,
}

impl TreeBuilder {
    pub fn dir(&mut self, path: PathBuf) {
        self.contents.push(FileOp::Dir(path));
    }

    pub fn file(&mut self, path: PathBuf, bytes: impl Into<Vec<u8>>) {
        self.contents.push(FileOp::File(path, bytes.into()));
    }

    pub fn link(&mut self, path: PathBuf, target: impl Into<PathBuf>) {
        self.contents.push(FileOp::Link { path, target: target.into() });
    }

    pub fn mode(&mut self, path: PathBuf, mode: u32) {
        self.modes.push((path, mode));
    }

    pub fn program(&mut self, path: PathBuf, script: String) {
        self.file(path.clone(), script);
        self.mode(path, 0o755);
    }

    /// The folders of a new profile, and no file.
    pub fn profile(&mut self, root: &Path, name: &str) {
        let folder = profile_folder(root, name);
        for child in FOLDERS.into_iter().chain((name != "default").then_some("home")) {
            self.dir(folder.join(child));
        }
    }

    /// Copies a file or folder of this machine byte for byte, with its modes. Below a folder it
    /// takes what a checkout would have, and links stay links.
    pub fn copy(&mut self, source: &Path, path: PathBuf) -> io::Result<()> {
        self.copy_entry(source, path.clone())?;
        for below in checkout::below(source)? {
            self.copy_entry(&source.join(&below), path.join(below))?;
        }
        Ok(())
    }

    fn copy_entry(&mut self, source: &Path, path: PathBuf) -> io::Result<()> {
        let about = |error: io::Error| {
            io::Error::other(format!("cannot copy {}: {error}", source.display()))
        };
        let metadata = fs::symlink_metadata(source).map_err(about)?;
        self.copied_bytes += metadata.len().max(4096);
        if self.copied_bytes > MAX_COPY_BYTES {
            return Err(about(io::Error::other(format!(
                "`copy` takes at most {} MiB",
                MAX_COPY_BYTES >> 20
            ))));
        }
        if metadata.is_symlink() {
            self.link(path, fs::read_link(source).map_err(about)?);
            return Ok(());
        } else if metadata.is_dir() {
            self.dir(path.clone());
        } else if metadata.is_file() {
            self.file(path.clone(), fs::read(source).map_err(about)?);
        } else {
            return Err(about(io::Error::other("it is not a file, folder or link")));
        }
        self.mode(path, metadata.permissions().mode());
        Ok(())
    }

    /// Modes come last and deepest first, so that a closed folder can still be filled.
    pub fn finish(mut self) -> Vec<FileOp> {
        self.modes.sort_by_key(|(path, _)| std::cmp::Reverse(path.components().count()));
        self.contents.extend(self.modes.into_iter().map(|(path, mode)| FileOp::Mode(path, mode)));
        self.contents
    }
}
