//! Takes copies of a world's files, and puts them back.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{Mode, SFlag, UtimensatFlags, mknod, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Whence, lseek};

use super::files::{about, open_regular, set_mode};
use super::walk::{Closed, walk};
use crate::world::plan::Layout;
use crate::world::saved::{Contents, Extent, SavedFile};

/// Each root with all below it, and the folders that lead to it.
pub fn take(layout: &Layout, roots: &[PathBuf], closed: Closed) -> io::Result<Vec<SavedFile>> {
    let (mut nodes, mut first_names) = (Vec::new(), HashMap::new());
    let mut visit = |path: &Path, metadata: &Metadata| {
        let file = (metadata.dev(), metadata.ino());
        let first = first_names.entry(file).or_insert_with(|| path.to_owned());
        let contents = match metadata.file_type() {
            kind if kind.is_dir() => Ok(Contents::Folder),
            _ if metadata.nlink() > 1 && first != path => Ok(Contents::SameAs(first.clone())),
            kind if kind.is_file() => extents(path).map(|all| Contents::File(metadata.len(), all)),
            kind if kind.is_symlink() => fs::read_link(path).map(Contents::Link),
            _ => Ok(Contents::Special),
        };
        let times =
            [(metadata.atime(), metadata.atime_nsec()), (metadata.mtime(), metadata.mtime_nsec())];
        let node =
            |contents| SavedFile { path: path.into(), mode: metadata.mode(), times, contents };
        nodes.push(contents.map(node).map_err(|error| about(path, &error)));
    };
    for root in roots {
        let above: Vec<_> = root.ancestors().skip(1).filter(|one| layout.is_saved(one)).collect();
        for folder in above.into_iter().rev() {
            fs::symlink_metadata(folder).iter().for_each(|metadata| visit(folder, metadata));
        }
        walk(layout, root, closed, &mut visit);
    }
    nodes.into_iter().collect()
}

pub fn restore(layout: &Layout, nodes: &[SavedFile]) -> io::Result<()> {
    clear(layout, layout.saved_folders())?;
    for node in nodes {
        node.make().map_err(|error| about(&node.path, &error))?;
    }
    // Children first, since a folder may be closed by its mode.
    for node in nodes.iter().rev() {
        node.finish().map_err(|error| about(&node.path, &error))?;
    }
    Ok(())
}

impl SavedFile {
    fn make(&self) -> io::Result<()> {
        let path = &self.path;
        match &self.contents {
            Contents::Folder => fs::create_dir_all(path),
            Contents::File(length, extents) => {
                let file = open_regular(path, File::options().write(true).create(true))?;
                file.set_len(*length)?;
                extents.iter().try_for_each(|part| file.write_all_at(&part.bytes, part.offset))
            }
            Contents::Link(target) => symlink(target, path),
            Contents::SameAs(first) => fs::hard_link(first, path),
            Contents::Special => {
                let kind = SFlag::from_bits_truncate(self.mode & libc::S_IFMT);
                Ok(mknod(path, kind, Mode::S_IRWXU, 0)?)
            }
        }
    }

    fn finish(&self) -> io::Result<()> {
        let [read, written] = self.times.map(|(seconds, nanos)| TimeSpec::new(seconds, nanos));
        utimensat(AT_FDCWD, &self.path, &read, &written, UtimensatFlags::NoFollowSymlink)?;
        match self.contents {
            Contents::SameAs(_) | Contents::Link(_) => Ok(()),
            _ => set_mode(&self.path, self.mode),
        }
    }
}

fn extents(path: &Path) -> io::Result<Vec<Extent>> {
    let file = open_regular(path, File::options().read(true))?;
    let (mut extents, mut end) = (Vec::new(), 0);
    loop {
        let start = match lseek(&file, end, Whence::SeekData) {
            Err(Errno::ENXIO) => return Ok(extents),
            start => start?,
        };
        end = lseek(&file, start, Whence::SeekHole)?;
        let mut bytes = vec![0; (end - start) as usize];
        file.read_exact_at(&mut bytes, start as u64)?;
        extents.push(Extent { offset: start as u64, bytes });
    }
}

pub fn clear(layout: &Layout, folders: impl Iterator<Item = PathBuf>) -> io::Result<()> {
    for folder in folders.filter(|folder| folder.exists()) {
        set_mode(&folder, 0o755)?;
        let mut found = Vec::new();
        walk(layout, &folder, Closed::Open(&|| ()), |path, metadata| {
            found.push((path.to_owned(), metadata.is_dir()))
        });
        let below = found.get(1..).unwrap_or_default();
        for (path, _) in below.iter().filter(|(_, is_dir)| *is_dir) {
            set_mode(path, 0o700)?;
        }
        // A folder with a shared install below it cannot go, and need not.
        for (path, is_dir) in below.iter().rev() {
            let _ = if *is_dir { fs::remove_dir(path) } else { fs::remove_file(path) };
        }
    }
    Ok(())
}
