//! Which file a spelling names.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

const MAX_LINKS: usize = 40;

/// A home and the links in it. Folders need no entry, since a write makes the missing ones.
#[derive(Clone, Debug, Default)]
pub struct Disk {
    pub home: PathBuf,
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl Disk {
    /// Where a write lands, with `~` for the home. `None` if links go round in a circle.
    pub fn landing(&self, cwd: &Path, spelling: &str) -> Option<PathBuf> {
        match spelling.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            Some(rest) => self.real(&self.home.join(rest.trim_start_matches('/'))),
            None => self.real(&cwd.join(spelling)),
        }
    }

    pub fn real(&self, path: &Path) -> Option<PathBuf> {
        self.follow(PathBuf::from("/"), path, &mut 0)
    }

    fn follow(&self, mut at: PathBuf, path: &Path, followed: &mut usize) -> Option<PathBuf> {
        for component in path.components() {
            match component {
                Component::ParentDir => drop(at.pop()),
                Component::CurDir => {}
                other => at.push(other),
            }
            if let Some(target) = self.links.get(&at) {
                *followed += 1;
                at.pop();
                at = self.follow(at, Some(target).filter(|_| *followed <= MAX_LINKS)?, followed)?;
            }
        }
        Some(at)
    }
}
