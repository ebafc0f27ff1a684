//! Turns a system call into the [`SystemCall`] that the harness is told about.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use super::address::Address;
use super::calls::{Meaning, Target};
use super::stop::Stop;
use super::view::View;
use crate::world::wire::{Operation, SystemCall};

/// `None` for calls that touch nothing of the world's own folders and mounts.
pub fn call(stop: &Stop, meaning: Meaning, view: &View) -> Option<SystemCall> {
    call_and_path(stop, meaning, view).map(|(call, _)| call)
}

/// The kind of a call, and its file by a name that need not be UTF-8.
pub fn operation(stop: &Stop, meaning: Meaning, view: &View) -> Option<(Operation, PathBuf)> {
    call_and_path(stop, meaning, view).map(|(call, path)| (call.operation, path))
}

fn call_and_path(stop: &Stop, meaning: Meaning, view: &View) -> Option<(SystemCall, PathBuf)> {
    let is_own = |path: &Path| view.layout.is_saved(path) || view.mounts.index_of(path).is_some();
    let real = |target: Target, follow| Some(view.resolve(stop, &stop.path(target)?, follow).path);
    let own = |target: Target, follow: bool| -> Option<PathBuf> {
        let named = stop.path(target).filter(|path| !view.is_plainly_shared(path))?;
        // What is shared may lie below /tmp, and be reached by a link or `..`.
        Some(view.resolve(stop, &named, follow).path)
            .filter(|path| is_own(path) && !view.is_plainly_shared(path))
    };
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let (mut from, mut linked, mut reads, mut range) = (None, None, false, None);
    let (operation, path) = match meaning {
        Meaning::Open(_) | Meaning::OpenHow => {
            let (target, flags) = stop.opening(meaning)?;
            let path = own(target, flags & libc::O_NOFOLLOW == 0)?;
            let operation = opening(flags, &path)?;
            reads = flags & libc::O_ACCMODE != libc::O_WRONLY
                && matches!(operation, Operation::Read | Operation::Open);
            (operation, path)
        }
        Meaning::Stat(target, follow) => {
            // An empty name is about a descriptor that is open already.
            stop.name(target).filter(|name| !name.as_os_str().is_empty())?;
            (Operation::Look, own(target, stop.follows(follow))?)
        }
        Meaning::Write => (Operation::Write, own(Target::Fd(0), true)?),
        Meaning::Copy(index) => (Operation::Write, own(Target::Fd(index), true)?),
        Meaning::Truncate(target) => (Operation::Truncate, own(target, true)?),
        Meaning::Chmod(target) => (Operation::Chmod, own(target, true)?),
        Meaning::Unlink(target) => (Operation::Unlink, own(target, false)?),
        Meaning::MakeDir(target) => (Operation::MakeDir, own(target, false)?),
        Meaning::Link(old, new) => {
            let follows = stop.number == libc::SYS_linkat
                && stop.args[4] as i32 & libc::AT_SYMLINK_FOLLOW != 0;
            linked = old.and_then(|old| own(old, follows)).as_deref().map(text);
            (Operation::Link, own(new, false)?)
        }
        Meaning::Rename(old, new) => {
            let (old, new) = (real(old, false)?, real(new, false)?);
            if !is_own(&old) && !is_own(&new) {
                return None;
            }
            from = Some(text(&old));
            (Operation::Rename, new)
        }
        Meaning::Attribute(target, follow) => {
            (Operation::Attribute, own(target, stop.follows(follow))?)
        }
        Meaning::MakeNode(target) => (Operation::Attribute, own(target, false)?),
        Meaning::Map => (Operation::Map, own(Target::Fd(4), true)?),
        Meaning::Bind => {
            let Address::Unix(path) = Address::of_call(stop, meaning)? else { return None };
            (
                Operation::Attribute,
                Some(view.resolve(stop, &path, false).path).filter(|path| is_own(path))?,
            )
        }
        Meaning::Flock | Meaning::Fcntl => {
            let operation = locking(stop, meaning)?;
            if matches!(meaning, Meaning::Fcntl) {
                range = Some((
                    stop.word(stop.args[2] + 8)? as i64,
                    stop.word(stop.args[2] + 16)? as i64,
                ));
            }
            (operation, own(Target::Fd(0), true)?)
        }
        Meaning::Connect | Meaning::SendTo => match Address::of_call(stop, meaning)? {
            Address::Inet(address) => {
                let address = SocketAddr::new(address.ip().to_canonical(), address.port());
                let named = view
                    .named_host(address)
                    .filter(|host| host.fixed_port.is_none())
                    .map(|host| format!("{}:{}", host.name, address.port()));
                (Operation::Connect, named.unwrap_or(address.to_string()).into())
            }
            // The C library tries nscd's socket on every look-up of a user or a name.
            Address::Unix(path) if !path.ends_with("nscd/socket") => {
                (Operation::Connect, view.resolve(stop, &path, true).path)
            }
            _ => return None,
        },
        _ => return None,
    };
    Some((SystemCall { operation, path: text(&path), from, linked, reads, range }, path))
}

pub fn look_up(name: String) -> SystemCall {
    let (from, linked, reads, range) = Default::default();
    SystemCall { operation: Operation::Connect, path: name, from, linked, reads, range }
}

fn opening(flags: i32, path: &Path) -> Option<Operation> {
    let has = |flag: i32| flags & flag == flag;
    Some(match () {
        () if has(libc::O_PATH) || has(libc::O_TMPFILE) => return None,
        () if has(libc::O_DIRECTORY) => Operation::List,
        () if has(libc::O_CREAT) && (has(libc::O_EXCL) || !path.exists()) => Operation::Create,
        () if has(libc::O_TRUNC) => Operation::Truncate,
        () if flags & libc::O_ACCMODE != libc::O_RDONLY => Operation::Open,
        () => Operation::Read,
    })
}

fn locking(stop: &Stop, meaning: Meaning) -> Option<Operation> {
    let command = stop.args[1] as i32;
    let (unlocks, waits) = match (meaning, command) {
        (Meaning::Flock, _) => (command & libc::LOCK_UN != 0, command & libc::LOCK_NB == 0),
        (_, libc::F_SETLK | libc::F_OFD_SETLK | libc::F_SETLKW | libc::F_OFD_SETLKW) => {
            let kind = i32::from(stop.word(stop.args[2])? as i16);
            (kind == libc::F_UNLCK, matches!(command, libc::F_SETLKW | libc::F_OFD_SETLKW))
        }
        (_, libc::F_GETLK | libc::F_OFD_GETLK) => (false, false),
        _ => return None,
    };
    Some(match (unlocks, waits) {
        (true, _) => Operation::Unlock,
        (false, true) => Operation::Lock,
        (false, false) => Operation::TryLock,
    })
}

/// After a call that only asks about a lock: whether it was told of a writer. Programs then retry,
/// as they do when a lock is refused.
pub fn was_told_of_writer(stop: &Stop) -> bool {
    stop.number == libc::SYS_fcntl
        && matches!(stop.args[1] as i32, libc::F_GETLK | libc::F_OFD_GETLK)
        && stop.word(stop.args[2]).is_some_and(|lock| i32::from(lock as i16) == libc::F_WRLCK)
}

/// The second argument that makes a waiting lock call return at once.
pub fn without_waiting(stop: &Stop) -> u64 {
    let command = match stop.args[1] as i32 {
        command if stop.number == libc::SYS_flock => command | libc::LOCK_NB,
        libc::F_SETLKW => libc::F_SETLK,
        _ => libc::F_OFD_SETLK,
    };
    command as u64
}

/// The arguments of an `execve`.
pub fn argv(stop: &Stop, program: Target) -> Vec<String> {
    let list = program.path_argument().map_or(0, |index| stop.args[index + 1]);
    (0..4096)
        .take_while(|_| list != 0)
        .map_while(|index| stop.word(list + 8 * index).filter(|&pointer| pointer != 0))
        .filter_map(|pointer| stop.text(pointer))
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect()
}
