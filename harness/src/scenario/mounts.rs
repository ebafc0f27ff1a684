//! Reads a scenario's `mounts`, and holds each against the files of its set-up.

use std::path::Path;

use super::context::Context;
use super::shapes::Table;
use crate::error::Mistake;
use crate::host::mounts::MountTable;
use crate::machine::{FileContent, FileSpec};
use crate::world::Mount;

#[derive(PartialEq)]
enum Made {
    File,
    Link,
}

pub(super) fn read(
    written: &Table<MountTable>,
    files: &[FileSpec],
    context: &Context,
) -> Result<Vec<Mount>, Mistake> {
    let mut mounts: Vec<Mount> = Vec::new();
    for (key, table) in &written.0 {
        let path = context.home_path(key)?;
        for place in Path::new(&path).ancestors() {
            let cause = match made_at(place, files) {
                Some(Made::Link) => "a link",
                Some(Made::File) if place != Path::new(&path) => "a file",
                _ => continue,
            };
            let message = format!("`{}` is {cause}, so no mount can be here", place.display());
            return Err(key.mistake(message, "give the path where the folder or file really is"));
        }
        let is_file = made_at(Path::new(&path), files) == Some(Made::File);
        let mount = table.to_mount(path.replacen('~', context.home, 1).into(), is_file)?;
        if mounts.iter().any(|other| other.path == mount.path) {
            return Err(key.mistake(format!("`{path}` is mounted twice"), "remove one of the two"));
        }
        mounts.push(mount);
    }
    Ok(mounts)
}

/// `None` for a folder, or for nothing.
fn made_at(path: &Path, files: &[FileSpec]) -> Option<Made> {
    files.iter().find_map(|file| {
        let below = path.strip_prefix(&file.path).ok()?;
        match &file.content {
            FileContent::Bytes(_) if below == Path::new("") => Some(Made::File),
            FileContent::Link(_) if below == Path::new("") => Some(Made::Link),
            FileContent::Copy(source) => {
                let original: std::path::PathBuf = source.iter().chain(below).collect();
                match original.is_symlink() {
                    true => Some(Made::Link),
                    false => original.is_file().then_some(Made::File),
                }
            }
            _ => None,
        }
    })
}
