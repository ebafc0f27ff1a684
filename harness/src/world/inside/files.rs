//! File work, done from inside so that no link can lead it out of the world.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::sys::statvfs::statvfs;
use sha2::{Digest, Sha256};

use super::walk::{Closed, walk};
use crate::world::identity;
use crate::world::plan::{DISK_BYTES, Isolation, Layout, MAX_FILES, Plan};
use crate::world::wire::{Entry, FileInfo, FileKind, FileOp};

const MAX_READ_BYTES: u64 = 32 << 20;

pub fn about(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

pub fn make_parents(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode & 0o7777))
}

/// Opens without waiting, since the path may be a FIFO.
pub fn open_regular(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let open = || open_regular(path, File::options().write(true).create(true).truncate(true));
    open().or_else(|_| make_parents(path).and_then(|()| open()))?.write_all(bytes)
}

/// Stores the host's files for the tap. With namespaces, those outside /proc are real files too.
pub fn write_host(
    plan: &Plan,
    layout: &Layout,
    real_root: &Path,
    uid: u32,
    gid: u32,
) -> io::Result<()> {
    for path in identity::BLANK_FILES.into_iter().filter(|path| real_root.join(&path[1..]).exists())
    {
        write(&layout.host_file(path), b"")?;
    }
    if real_root.join(&identity::BINARY_FORMATS[1..]).exists() {
        fs::create_dir_all(layout.host_file(identity::BINARY_FORMATS))?;
    }
    for (name, bytes) in plan.files(&layout.home, uid, gid) {
        let is_real = layout.isolation == Isolation::Namespaces && !name.starts_with("proc/");
        let path = if is_real { layout.root.join(&name) } else { layout.host_files().join(&name) };
        let path = layout.in_host_mount(&Path::new("/").join(&name)).unwrap_or(path);
        write(&path, &bytes).map_err(|error| about(Path::new(&name), &error))?;
        if plan.unreadable.contains(&name) {
            set_mode(&path, 0)?;
        } else if name.starts_with("proc/") {
            set_mode(&path, 0o444)?;
        }
    }
    Ok(())
}

pub fn apply(layout: &Layout, operation: &FileOp) -> io::Result<()> {
    let mounted = layout.in_host_mount(operation.path());
    let path = mounted.as_deref().unwrap_or(operation.path());
    let result = match operation {
        FileOp::Dir(_) => fs::create_dir_all(path),
        FileOp::File(_, bytes) => write(path, bytes),
        FileOp::Link { target, .. } => {
            // A link may stand in for one of a profile's empty folders.
            let _ = fs::remove_dir(path);
            make_parents(path).and_then(|()| symlink(target, path))
        }
        FileOp::Mode(_, mode) => own(layout, path).and_then(|path| set_mode(&path, *mode)),
        FileOp::Remove(_) => {
            if path.parent().is_some_and(|parent| own(layout, parent).is_ok()) {
                remove(path);
            }
            Ok(())
        }
    };
    result.map_err(|error| about(path, &error))
}

/// Landlock does not cover changes of mode, so we check where a path really leads.
fn own(layout: &Layout, path: &Path) -> io::Result<PathBuf> {
    let real = fs::canonicalize(path)?;
    if layout.is_writable(&real) {
        Ok(real)
    } else {
        Err(io::Error::other("it leads out of the world"))
    }
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = open_regular(path, File::options().read(true))?;
    file.take(MAX_READ_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_READ_BYTES {
        return Err(io::Error::other(format!("larger than {} MiB", MAX_READ_BYTES >> 20)));
    }
    Ok(bytes)
}

fn lossy(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

/// `None` only if nothing is there: a folder that cannot be searched proves no absence.
pub fn inspect(path: &Path) -> io::Result<Option<FileInfo>> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
        Err(_) => return Ok(None),
        Ok(_) => {}
    }
    let children = fs::read_dir(path).ok().map(|entries| {
        let mut names: Vec<_> = entries.flatten().map(|entry| lossy(entry.file_name())).collect();
        names.sort();
        names
    });
    Ok(Some(FileInfo {
        link: fs::read_link(path).ok().map(lossy),
        real_path: fs::canonicalize(path).ok().map(lossy),
        mode: fs::metadata(path).ok().map(|metadata| metadata.mode() & 0o7777),
        children,
    }))
}

pub fn remove(path: &Path) {
    if fs::remove_file(path).is_ok() || fs::remove_dir_all(path).is_ok() {
        return;
    }
    let mut pending = vec![path.to_owned()];
    while let Some(folder) = pending.pop() {
        if fs::symlink_metadata(&folder).is_ok_and(|metadata| metadata.is_dir()) {
            let _ = set_mode(&folder, 0o700);
            pending.extend(fs::read_dir(&folder).into_iter().flatten().flatten().map(|e| e.path()));
        }
    }
    let _ = fs::remove_dir_all(path);
}

fn digest(path: &Path, metadata: &Metadata) -> [u8; 16] {
    let stamp = || format!("{} {} {}", metadata.ino(), metadata.mtime(), metadata.mtime_nsec());
    let bytes = (metadata.len() <= MAX_READ_BYTES).then(|| read(path).ok()).flatten();
    let mut short = [0; 16];
    short.copy_from_slice(&Sha256::digest(bytes.unwrap_or_else(|| stamp().into()))[..16]);
    short
}

pub fn list_home(layout: &Layout, closed: Closed) -> io::Result<Vec<Entry>> {
    if is_full(layout, closed) {
        let limit = format!("{} GiB or {MAX_FILES} files", DISK_BYTES >> 30);
        return Err(io::Error::other(format!("it filled the world's disk ({limit})")));
    }
    let mut entries = Vec::new();
    walk(layout, &layout.home, closed, |path, metadata| {
        if path == layout.home {
            return;
        }
        let kind = match metadata.file_type() {
            kind if kind.is_dir() => FileKind::Dir,
            kind if kind.is_file() => {
                FileKind::File { size: metadata.len(), digest: digest(path, metadata) }
            }
            kind if kind.is_symlink() => {
                FileKind::Link(lossy(fs::read_link(path).unwrap_or_default()))
            }
            _ => FileKind::Special,
        };
        let path = lossy(path.strip_prefix(&layout.home).unwrap_or(path));
        entries.push(Entry { path, kind, mode: metadata.mode() & 0o7777 });
    });
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(entries)
}

pub fn is_full(layout: &Layout, closed: Closed) -> bool {
    if layout.isolation == Isolation::Namespaces {
        return statvfs(&layout.home)
            .is_ok_and(|disk| disk.blocks_free() == 0 || disk.files_free() == 0);
    }
    let (mut bytes, mut count) = (0, 0);
    for folder in layout.own_folders() {
        walk(layout, &folder, closed, |_, metadata| {
            (bytes, count) = (bytes + metadata.blocks() * 512, count + 1)
        });
    }
    bytes >= DISK_BYTES || count >= MAX_FILES
}
