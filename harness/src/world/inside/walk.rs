//! Visits a tree of the world's own files.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::files::set_mode;
use crate::world::plan::{Isolation, Layout};

/// What to do about a file or folder that its owner has made unreadable.
#[derive(Clone, Copy)]
pub enum Closed<'a> {
    Leave,
    /// Open it up for the visit, after a call that keeps the world's processes from seeing that.
    Open(&'a dyn Fn()),
}

/// Visits `root` and all below it, parents first, following no link and entering no other mount.
pub fn walk(layout: &Layout, root: &Path, closed: Closed, mut visit: impl FnMut(&Path, &Metadata)) {
    let Ok(top) = fs::symlink_metadata(root) else { return };
    let is_closed = |metadata: &Metadata| match metadata.file_type() {
        kind if kind.is_dir() => metadata.mode() & 0o500 != 0o500,
        kind => kind.is_file() && metadata.mode() & 0o400 == 0,
    };
    let mut opened_up = Vec::new();
    let mut pending = vec![(root.to_owned(), top.clone())];
    while let Some((path, mut metadata)) = pending.pop() {
        if let Closed::Open(pause) = closed
            && is_closed(&metadata)
        {
            if opened_up.is_empty() {
                pause();
            }
            // It may have changed before the pause.
            let Ok(current) = fs::symlink_metadata(&path) else { continue };
            metadata = current;
            if is_closed(&metadata) {
                let _ = set_mode(&path, metadata.mode() | 0o500);
                opened_up.push((path.clone(), metadata.clone()));
            }
        }
        if let Some((_, before)) = opened_up
            .iter()
            .find(|(_, before)| metadata.nlink() > 1 && before.ino() == metadata.ino())
        {
            // A hard link to a file that we have opened up.
            metadata = before.clone();
        }
        visit(&path, &metadata);
        if metadata.is_dir() {
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            let entries = entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)));
            // A light world has no mounts, but on overlayfs its files have other device numbers.
            let is_light = layout.isolation == Isolation::Light;
            pending.extend(entries.filter(|(_, below)| is_light || below.dev() == top.dev()));
        }
    }
    for (path, before) in opened_up.iter().rev() {
        let _ = set_mode(path, before.mode());
    }
}
