//! The files of a project that git would take. Links are not followed.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::tree::checkout;

/// What these hold is not what the project ships.
const PASSED_OVER: [&str; 13] = [
    "build",
    "dist",
    "docs",
    "examples",
    "fixtures",
    "node_modules",
    "site-packages",
    "target",
    "templates",
    "test",
    "testdata",
    "tests",
    "vendor",
];

pub struct Sources {
    pub root: PathBuf,
    files: BTreeSet<String>,
    /// A link that leads out of the project, which a package's build would follow.
    pub stray_link: Option<String>,
    /// Whether one of its files is, as none would be in a user's install.
    pub is_read_only: bool,
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn is_below(path: &str, folder: &str) -> bool {
    Path::new(path).starts_with(folder)
}

impl Sources {
    pub fn open(folder: &Path) -> Result<Self> {
        let unreadable = |error| Error::input(format!("cannot open {}: {error}", folder.display()));
        let root = folder.canonicalize().map_err(unreadable)?;
        if !root.is_dir() {
            return Err(Error::input(format!("{} is a file; name its folder", folder.display())));
        }
        let (mut files, mut stray_link) = (BTreeSet::new(), None);
        for path in checkout::below(&root).map_err(unreadable)? {
            match (root.join(&path).canonicalize(), path.to_str()) {
                (Ok(real), _) if !real.starts_with(&root) => {
                    stray_link = Some(path.display().to_string())
                }
                (Ok(real), Some(name)) if real.is_file() => drop(files.insert(name.into())),
                _ => {}
            }
        }
        let is_closed = |file: &String| {
            root.join(file).metadata().is_ok_and(|one| one.permissions().readonly())
        };
        let is_read_only = files.iter().chain([&String::new()]).any(is_closed);
        Ok(Self { root, files, stray_link, is_read_only })
    }

    pub fn has(&self, file: &str) -> bool {
        self.files.contains(file)
    }

    /// Empty if it is no text file of the project.
    pub fn read(&self, file: &str) -> String {
        let text = || Folder::Disk(self.root.clone()).read_text(file).ok();
        self.has(file).then(text).flatten().unwrap_or_default()
    }

    pub fn is_executable(&self, file: &str) -> bool {
        self.root.join(file).metadata().is_ok_and(|one| one.permissions().mode() & 0o100 != 0)
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }

    /// The files at any depth below a folder, without those of tests, examples and tools.
    pub fn shipped<'s>(&'s self, folder: &'s str) -> impl Iterator<Item = &'s str> {
        self.all().filter(move |file| {
            let is_own = |name: &str| !name.starts_with('.') && !PASSED_OVER.contains(&name);
            is_below(file, folder) && parent(&file[folder.len()..]).split('/').all(is_own)
        })
    }

    pub fn python<'s>(&'s self, folder: &'s str) -> impl Iterator<Item = &'s str> {
        self.shipped(folder).filter(|file| file.ends_with(".py"))
    }

    /// The folders that hold a file of this name.
    pub fn holders(&self, name: &str) -> Vec<&str> {
        self.shipped("").filter(|file| file_name(file) == name).map(parent).collect()
    }

    /// The last part of a folder's real path.
    pub fn folder_name(&self, folder: &str) -> String {
        self.root.join(folder).file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// The first line of a file that has this text, from 1.
    pub fn line_of(&self, file: &str, text: &str) -> Option<usize> {
        self.read(file).lines().position(|line| line.contains(text)).map(|index| index + 1)
    }

    /// What the project tells the users of a folder.
    pub fn instructions(&self, folder: &str) -> String {
        let is_near = |file: &&str| [folder, ""].contains(&parent(file)) && file.ends_with(".md");
        self.all().filter(is_near).map(|file| self.read(file)).collect()
    }
}
