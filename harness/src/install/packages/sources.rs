//! The files that a package is built from, and the git history that may give it its version.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::git;
use crate::install::cache::hex_digest;
use crate::install::locate::{children, name_of};
use crate::tree::TreeBuilder;
use crate::tree::checkout::{self, tracked};

/// Made by builds and tools, and no part of what a package is.
const NOT_SOURCES: [&str; 2] = ["__pycache__", "node_modules"];
/// The same at the top of a package. Deeper down, these may be its own modules.
const NOT_SOURCES_AT_TOP: [&str; 4] = ["build", "dist", "target", "snapshots"];

pub struct BuildInputs {
    /// The package's folder, or the top of its repository.
    root: PathBuf,
    files: BTreeSet<PathBuf>,
    pub history: Option<History>,
}

pub struct History {
    git_folder: PathBuf,
    /// It differs in a linked work tree.
    common_folder: PathBuf,
    /// HEAD and the tags.
    references: Vec<u8>,
}

impl History {
    pub fn folders(&self) -> [PathBuf; 2] {
        [self.git_folder.clone(), self.common_folder.clone()]
    }
}

impl BuildInputs {
    /// A version that is not written out may come from git, which takes a missing file for a
    /// change. So such a package gets all that its repository tracks.
    pub fn of(package: &Path, has_written_version: bool) -> io::Result<Self> {
        let mut files = BTreeSet::from_iter(files_below(package, &NOT_SOURCES_AT_TOP));
        // A source archive has made files on purpose, whatever its .gitignore says.
        if !package.join("PKG-INFO").exists() {
            let taken = checkout::below(package)?;
            let is_taken =
                |path: &Path| path.strip_prefix(package).is_ok_and(|below| taken.contains(below));
            files.retain(|file| {
                is_taken(file) || file.ancestors().any(|one| one.is_symlink() && is_taken(one))
            });
        }
        let mut sources = Self { root: package.into(), files, history: None };
        let own = tracked(package);
        let Some(top) = git_path(package, "--show-toplevel").filter(|_| !own.is_empty()) else {
            return Ok(sources);
        };
        sources.files.extend(own);
        if top == package || !has_written_version {
            sources.files.extend(tracked(&top));
            sources.history = history(&top);
            sources.root = top;
        }
        Ok(sources)
    }

    /// Changes whenever a build could.
    pub fn digest(&self) -> io::Result<String> {
        let mut all = self.history.as_ref().map_or(Vec::new(), |git| git.references.clone());
        for file in self.files.iter().filter(|file| file.is_file()) {
            let bytes = fs::read(file)
                .map_err(|error| io::Error::other(format!("{}: {error}", file.display())))?;
            all.extend(format!("{file:?} {}\n", hex_digest(&bytes, 64)).bytes());
        }
        Ok(hex_digest(&all, 64))
    }

    /// Where a path of the sources is in a copy at `copy`.
    pub fn moved(&self, path: &Path, copy: &Path) -> PathBuf {
        copy.join(path.strip_prefix(&self.root).unwrap_or(path))
    }

    pub fn copy(&self, tree: &mut TreeBuilder, copy: &Path) -> io::Result<()> {
        tree.dir(copy.into());
        // A linked folder whose files are here becomes a real one.
        let is_entered = |link: &PathBuf| {
            self.files.range(link.clone()..).nth(1).is_some_and(|next| next.starts_with(link))
        };
        for file in self.files.iter().filter(|file| !is_entered(file)) {
            // A link that leads out of the sources would dangle in the copy.
            let outside = file
                .canonicalize()
                .ok()
                .filter(|real| real.is_file() && !self.files.contains(real));
            tree.copy(outside.as_ref().unwrap_or(file), self.moved(file, copy))?;
        }
        if let Some(history) = &self.history {
            let folder = history.git_folder.as_os_str().as_bytes();
            tree.file(copy.join(".git"), [b"gitdir: ", folder].concat());
        }
        Ok(())
    }
}

fn git_path(folder: &Path, option: &str) -> Option<PathBuf> {
    let line = git::ask(folder, &["rev-parse", option])?;
    folder.join(OsStr::from_bytes(line.strip_suffix(b"\n")?)).canonicalize().ok()
}

fn history(top: &Path) -> Option<History> {
    Some(History {
        git_folder: git_path(top, "--git-dir")?,
        common_folder: git_path(top, "--git-common-dir")?,
        references: git::ask(top, &["show-ref", "--head", "--tags"]).unwrap_or_default(),
    })
}

/// A link to a folder that holds it, by any way, which would never end.
fn leads_above(entry: &Path) -> bool {
    let Ok(target) = entry.canonicalize() else { return false };
    let mut above = entry.ancestors().skip(1).filter_map(|folder| folder.canonicalize().ok());
    entry.is_symlink() && above.any(|folder| folder.starts_with(&target))
}

fn files_below(path: &Path, left_out: &[&str]) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.into()];
    }
    let is_source = |entry: &PathBuf| {
        let name = name_of(entry);
        !(name.starts_with('.')
            || name.ends_with(".egg-info")
            || NOT_SOURCES.contains(&name.as_str())
            || left_out.contains(&name.as_str())
            || entry.join("pyvenv.cfg").exists()
            || leads_above(entry))
    };
    children(path)
        .into_iter()
        .filter(is_source)
        .flat_map(|entry| files_below(&entry, &[]))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_named_like_a_build_folder_is_a_source_and_an_ignored_one_is_not() {
        let package = tempfile::tempdir().unwrap();
        for name in
            ["build/old.py", ".env", "env/pyvenv.cfg", "mine/build/a.py", "mine/__pycache__/a.pyc"]
        {
            crate::folder::write_whole(&package.path().join(name), "").unwrap();
        }
        crate::folder::write_whole(&package.path().join("mine/keys.py"), "").unwrap();
        crate::folder::write_whole(&package.path().join(".gitignore"), "keys.py").unwrap();
        let files = BuildInputs::of(package.path(), true).unwrap().files;
        assert_eq!(files, [package.path().join("mine/build/a.py")].into());
    }
}
