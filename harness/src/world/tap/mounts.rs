//! Refuses the calls that a real mount would. Where the kernel has an earlier complaint, such as a
//! name that is missing or taken, the call is left to it.

use std::fs;
use std::path::{Path, PathBuf};

use nix::errno::Errno;

use super::address::Address;
use super::answer::Return;
use super::calls::{self, Meaning, Target};
use super::describe;
use super::stop::Stop;
use super::view::View;
use crate::world::plan::{Isolation, Layout, Plan};
use crate::world::{Mount, Operation};

type MountAnswer = Result<(), Return>;

pub struct Mounts {
    /// With the paths that links and descriptors resolve to.
    all: Vec<Mount>,
    /// Shared files that lie below a mount, and are no part of it.
    shared: Vec<PathBuf>,
    /// False if the kernel's own mounts do all but name their type, which costs next to nothing.
    pub are_simulated: bool,
}

impl Mounts {
    pub fn new<'s>(
        plan: &Plan,
        layout: &Layout,
        shared: impl Iterator<Item = &'s PathBuf>,
    ) -> Self {
        let of_host =
            |mount: &Mount| Mount { path: layout.below_root(&mount.path), ..mount.clone() };
        let all: Vec<_> =
            plan.mounts.iter().cloned().chain(plan.host_mounts.iter().map(of_host)).collect();
        let is_real = |mount: &Mount| {
            layout.isolation == Isolation::Namespaces
                && !mount.read_only
                && mount.refuses.is_empty()
        };
        let is_below = |path: &&PathBuf| all.iter().any(|mount| path.starts_with(&mount.path));
        Self {
            are_simulated: !plan.mounts.is_empty() || !plan.host_mounts.iter().all(is_real),
            shared: shared.filter(is_below).cloned().collect(),
            all,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn get(&self, index: usize) -> &Mount {
        &self.all[index]
    }

    pub fn refuse_any(&self, operations: &[Operation]) -> bool {
        let mut refused = self.all.iter().flat_map(|mount| &mount.refuses);
        refused.any(|(operation, _)| operations.contains(operation))
    }

    /// The innermost mount that holds this path.
    pub fn index_of(&self, path: &Path) -> Option<usize> {
        let around = self.all.iter().enumerate().filter(|(_, mount)| path.starts_with(&mount.path));
        let (index, _) = around.max_by_key(|(_, mount)| mount.path.as_os_str().len())?;
        (!self.shared.iter().any(|shared| path.starts_with(shared))).then_some(index)
    }

    pub fn is_point(&self, path: &Path) -> bool {
        self.all.iter().any(|mount| mount.path == path)
    }

    fn of(&self, path: &Path) -> Option<&Mount> {
        self.index_of(path).map(|index| self.get(index))
    }

    fn is_read_only(&self, path: &Path) -> bool {
        self.of(path).is_some_and(|mount| mount.read_only)
    }

    /// A change to the file itself.
    fn change(&self, path: &Path) -> MountAnswer {
        refuse_if(self.is_read_only(path) && exists(path), Errno::EROFS)
    }

    /// A FIFO or a socket can be written on any mount.
    fn write(&self, path: &Path, kind: impl Fn(fs::Metadata) -> bool) -> MountAnswer {
        refuse_if(
            self.is_read_only(path) && fs::symlink_metadata(path).is_ok_and(kind),
            Errno::EROFS,
        )
    }

    fn create(&self, path: &Path) -> MountAnswer {
        refuse_if(self.is_read_only(folder(path)) && can_be_made(path), Errno::EROFS)
    }

    fn open(&self, path: &Path, flags: i32) -> MountAnswer {
        if flags & libc::O_TMPFILE == libc::O_TMPFILE {
            return self.change(path);
        }
        let creates = flags & libc::O_CREAT != 0;
        if creates {
            self.create(path)?;
        }
        let writes = flags & libc::O_ACCMODE != libc::O_RDONLY || flags & libc::O_TRUNC != 0;
        let must_be_new = creates && flags & libc::O_EXCL != 0;
        if writes && !must_be_new { self.write(path, |found| found.is_file()) } else { Ok(()) }
    }

    /// A name belongs to the mount of its folder, even if it is a mount point.
    fn remove(&self, path: &Path) -> MountAnswer {
        self.change(folder(path))?;
        refuse_if(self.is_point(path) && exists(path), Errno::EBUSY)
    }

    fn rename(&self, old: &Path, new: &Path, may_replace: bool) -> MountAnswer {
        if !folder(old).is_dir() || !folder(new).is_dir() {
            return Ok(());
        }
        refuse_if(self.index_of(folder(old)) != self.index_of(folder(new)), Errno::EXDEV)?;
        self.change(folder(new))?;
        if !exists(old) || old == new || (!may_replace && exists(new)) {
            return Ok(());
        }
        // A real mount would move with a folder above it, but ours are tied to their paths.
        let is_busy = |path| self.all.iter().any(|mount| mount.path.starts_with(path));
        refuse_if([old, new].into_iter().any(|path| is_busy(path) && exists(path)), Errno::EBUSY)
    }

    fn link(&self, old: &Path, new: &Path) -> MountAnswer {
        self.create(new)?;
        let crosses = self.index_of(old) != self.index_of(folder(new));
        refuse_if(crosses && exists(old) && can_be_made(new), Errno::EXDEV)
    }
}

pub fn check(stop: &Stop, meaning: Meaning, view: &View) -> MountAnswer {
    if view.mounts.are_simulated {
        check_edges_and_changes(stop, meaning, view).unwrap_or(Ok(()))?;
    }
    if view.mounts.refuse_any(&Operation::ON_FILES)
        && let Some(errno) = refusal(stop, meaning, view)
    {
        return Err(Return(-i64::from(errno)));
    }
    Ok(())
}

/// `None` if the call has nothing to do with mounts.
fn check_edges_and_changes(stop: &Stop, meaning: Meaning, view: &View) -> Option<MountAnswer> {
    let mounts = &view.mounts;
    let real = |target: Target, follow| view.real_path(stop, target, follow);
    let only_target =
        || stop.targets(meaning).pop().and_then(|(target, follow)| real(target, follow));
    let has_flag = |call, flag: u32| stop.number == call && stop.args[4] as u32 & flag != 0;
    Some(match meaning {
        Meaning::Open(_) | Meaning::OpenHow => {
            let (_, flags) = stop.opening(meaning)?;
            let changes = flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) != 0;
            if !changes || flags & libc::O_PATH != 0 {
                return None;
            }
            // Its names start from another root. Programs fall back on `openat` for old kernels.
            let is_rooted = matches!(meaning, Meaning::OpenHow)
                && stop.word(stop.args[2] + 16)? & libc::RESOLVE_IN_ROOT != 0;
            match is_rooted {
                true if mounts.is_read_only(&stop.descriptor(stop.args[0])?) => {
                    Err(Errno::EROFS.into())
                }
                true => Err(Errno::ENOSYS.into()),
                false => mounts.open(&only_target()?, flags),
            }
        }
        Meaning::Stat(target, _) if calls::is_access(stop.number) => {
            if stop.args[target.path_argument()? + 1] as i32 & libc::W_OK == 0 {
                return None;
            }
            mounts.write(&only_target()?, |found| found.is_file() || found.is_dir())
        }
        Meaning::Chmod(_) | Meaning::Truncate(_) | Meaning::Attribute(..) => {
            mounts.change(&only_target()?)
        }
        Meaning::MakeDir(_) | Meaning::MakeNode(_) | Meaning::Link(None, _) => {
            mounts.create(&only_target()?)
        }
        Meaning::Bind => {
            let Address::Unix(path) = Address::of_call(stop, meaning)? else { return None };
            mounts.create(&view.resolve(stop, &path, false).path)
        }
        Meaning::Unlink(_) => mounts.remove(&only_target()?),
        Meaning::Rename(old, new) => {
            let may_replace = !has_flag(libc::SYS_renameat2, libc::RENAME_NOREPLACE);
            mounts.rename(&real(old, false)?, &real(new, false)?, may_replace)
        }
        Meaning::Link(Some(old), new) => {
            let follows = has_flag(libc::SYS_linkat, libc::AT_SYMLINK_FOLLOW as u32);
            mounts.link(&real(old, follows)?, &real(new, false)?)
        }
        _ => return None,
    })
}

/// The errno that the `refuses` of a mount has for this call.
fn refusal(stop: &Stop, meaning: Meaning, view: &View) -> Option<i32> {
    let (operation, path) = describe::operation(stop, meaning, view)?;
    let errno = view.mounts.of(&path)?.refusal(operation)?;
    let gets_that_far = match (operation, meaning) {
        (Operation::Create | Operation::MakeDir | Operation::Link, _) => can_be_made(&path),
        (_, Meaning::Rename(old, _)) => exists(&view.real_path(stop, old, false)?),
        // A file that is open may have no name left.
        (_, Meaning::Write | Meaning::Copy(_) | Meaning::Flock | Meaning::Fcntl) => true,
        (_, Meaning::Chmod(Target::Fd(_)) | Meaning::Truncate(Target::Fd(_))) => true,
        _ => exists(&path),
    };
    gets_that_far.then_some(errno)
}

fn refuse_if(refused: bool, errno: Errno) -> MountAnswer {
    if refused { Err(errno.into()) } else { Ok(()) }
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn exists(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

fn can_be_made(path: &Path) -> bool {
    !exists(path) && folder(path).is_dir()
}
