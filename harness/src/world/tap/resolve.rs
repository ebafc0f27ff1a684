//! Follows a path as a thread of the world would. In a light world, /tmp and /dev/shm lead to the
//! world's own folders.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::stop::{PATH_MAX, Stop};
use super::view::View;
use crate::world::plan::Isolation;

const MAX_LINKS: usize = 40;

pub struct Place {
    pub path: PathBuf,
    /// The kernel would end up elsewhere.
    pub moved: bool,
}

impl View {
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
        if self.layout.isolation != Isolation::Light {
            return None;
        }
        let pairs = [("/tmp", &self.layout.tmp), ("/dev/shm", &self.layout.shm)];
        pairs.into_iter().find_map(|(name, own)| {
            if path.as_os_str() == name {
                let stays = next.is_some_and(|next| next == ".." || self.is_way(&path.join(next)));
                (!stays).then(|| own.clone())
            } else if path.parent()?.as_os_str() == own.as_os_str() {
                Some(Path::new(name).join(path.file_name()?)).filter(|real| self.is_way(real))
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
