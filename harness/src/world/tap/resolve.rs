//! Follows a path as a thread of the world would. In a light world, /tmp, /dev/shm and the
//! host's mounts lead to the world's own folders.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::calls::Target;
use super::stop::{PATH_MAX, Stop};
use super::view::View;
use crate::world::plan::{Isolation, Layout};

const MAX_LINKS: usize = 40;

pub struct Place {
    pub path: PathBuf,
    /// The kernel would end up elsewhere.
    pub moved: bool,
}

/// A folder of a light world that takes the place of one of the machine's.
pub struct StandIn {
    name: PathBuf,
    own: PathBuf,
}

impl StandIn {
    pub fn all(layout: &Layout) -> Vec<Self> {
        if layout.isolation != Isolation::Light {
            return Vec::new();
        }
        let mut all = vec![
            Self { name: "/tmp".into(), own: layout.tmp.clone() },
            Self { name: "/dev/shm".into(), own: layout.shm.clone() },
        ];
        for point in &layout.mount_points {
            // The second is where a program ends up that goes there one folder at a time.
            let names = [point.clone(), layout.host_file(point)];
            all.extend(names.map(|name| Self { name, own: layout.below_root(point) }));
        }
        all
    }
}

impl View {
    /// Where a call's file really is. `None` if it is plainly shared, or its name cannot be read.
    pub fn real_path(&self, stop: &Stop, target: Target, follow: bool) -> Option<PathBuf> {
        let name = stop.name(target)?;
        let path = stop.absolute(stop.folder(target), &name)?;
        let name = name.as_os_str().as_encoded_bytes();
        if self.is_plainly_shared(&path) {
            None
        } else if name.is_empty() {
            Some(path.components().collect())
        } else {
            let names_a_folder = name.ends_with(b"/") || name.ends_with(b"/.");
            Some(self.resolve(stop, &path, follow || names_a_folder).path)
        }
    }

    /// The end need not exist.
    pub fn resolve(&self, stop: &Stop, path: &Path, follow: bool) -> Place {
        self.resolve_while(stop, path, follow, |_| true)
    }

    /// Leaves all as it is from the first path that is not `real`.
    pub fn resolve_while(
        &self,
        stop: &Stop,
        path: &Path,
        follow: bool,
        real: impl Fn(&Path) -> bool,
    ) -> Place {
        let mut pending = parts(path);
        let mut resolved = PathBuf::new();
        let (mut links, mut moved) = (0, false);
        while let Some(part) = pending.pop() {
            if part == ".." {
                resolved.pop();
                continue;
            }
            if resolved == Path::new("/proc") && (part == "self" || part == "thread-self") {
                let own = stop.thread.to_string();
                resolved.push(if part == "self" { own } else { format!("{own}/task/{own}") });
                continue;
            }
            resolved.push(part);
            if let Some(other) = self.stand_in(&resolved, pending.last()) {
                (resolved, moved) = (other, true);
            }
            if !pending.is_empty() && self.only_leads_to_a_mount(&resolved) {
                moved = true;
                continue;
            }
            if !real(&resolved) {
                resolved.extend(pending.iter().rev());
                break;
            }
            if resolved.as_os_str().len() >= PATH_MAX {
                stop.note_too_deep();
            }
            if (follow || !pending.is_empty())
                && links < MAX_LINKS
                && let Ok(target) = fs::read_link(&resolved)
            {
                links += 1;
                resolved.pop();
                // A link of /proc names an open file, which is where it is.
                if resolved.starts_with("/proc") && target.is_absolute() {
                    resolved = target;
                } else {
                    pending.extend(parts(&target));
                }
            }
        }
        Place { path: resolved, moved }
    }

    /// Whether a light world has this folder only because a mount of the host is at or below it.
    fn only_leads_to_a_mount(&self, path: &Path) -> bool {
        self.layout.isolation == Isolation::Light
            && self.layout.mount_points.iter().any(|point| point.starts_with(path))
            && !self.is_way(path)
    }

    /// Where the harness finds what the world's processes call `path`, links aside.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let (mut pending, mut located) = (parts(path), PathBuf::new());
        while let Some(part) = pending.pop() {
            located.push(part);
            located = self.stand_in(&located, pending.last()).unwrap_or(located);
        }
        located
    }

    /// The world itself, or a shared folder, may be in the real /tmp. The way there stays open,
    /// also for a program that goes there one folder at a time.
    fn stand_in(&self, path: &Path, next: Option<&OsString>) -> Option<PathBuf> {
        self.stand_ins.iter().find_map(|StandIn { name, own }| {
            if path.as_os_str() == name.as_os_str() {
                let stays = next.is_some_and(|next| next == ".." || self.is_way(&path.join(next)));
                (!stays).then(|| own.clone())
            } else if path.parent()?.as_os_str() == own.as_os_str() {
                Some(name.join(path.file_name()?)).filter(|real| self.is_way(real))
            } else {
                None
            }
        })
    }
}

/// Last first.
fn parts(path: &Path) -> Vec<OsString> {
    let named = path.components().filter(|part| *part != Component::CurDir);
    named.rev().map(|part| part.as_os_str().into()).collect()
}
