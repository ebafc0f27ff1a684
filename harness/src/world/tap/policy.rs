//! What light isolation must refuse and Landlock does not: changes of mode and time outside the
//! world, and calls that act on other processes.

use std::collections::HashMap;
use std::path::Path;

use nix::errno::Errno;
use nix::unistd::{Pid, getpgid};

use super::Thread;
use super::answer::{CallAnswer, Changes, allow_if};
use super::calls::{Meaning, Target};
use super::stop::Stop;
use super::view::View;

// The libc crate lacks these.
pub const F_SETOWN_EX: i32 = 15;
const IOPRIO_WHO_PROCESS: i32 = 1;

/// Refuses with the error that the same call gets in a world with namespaces, where there is one.
pub fn check(
    stop: &Stop,
    meaning: Meaning,
    view: &View,
    threads: &HashMap<Pid, Thread>,
) -> CallAnswer {
    let may_change = |target: Target, follow| {
        // What is not a path is a pipe or a socket.
        let named = stop.path(target).filter(|path| path.is_absolute());
        let place = named.map(|path| view.resolve(stop, &path, follow));
        allow_if(!stop.is_too_deep(), Errno::ENAMETOOLONG)?;
        allow_if(place.is_none_or(|place| view.layout.is_writable(&place.path)), Errno::EROFS)
    };
    // As `kill` names them: a group is negative, and 0 is the caller's own.
    let may_act_on = |id: i32| {
        let is_in_group = |&thread| getpgid(Some(thread)).is_ok_and(|group| -group.as_raw() == id);
        let ours = match id {
            0 => true,
            1.. => threads.contains_key(&Pid::from_raw(id)),
            _ => threads.keys().any(is_in_group),
        };
        allow_if(ours, Errno::ESRCH)
    };
    let number = |index: usize| stop.args[index] as i32;
    match meaning {
        Meaning::Chmod(target) | Meaning::Truncate(target) => may_change(target, true),
        Meaning::Attribute(target, follow) => may_change(target, stop.follows(follow)),
        Meaning::Open(_) | Meaning::OpenHow => {
            // The caller's other terminals are here. `openpty` does not open its own by name.
            let path = stop.opening(meaning).and_then(|(target, _)| stop.path(target));
            let is_terminal = |path: &Path| path.starts_with("/dev/pts") && !path.ends_with("ptmx");
            allow_if(!path.is_some_and(|path| is_terminal(&path)), Errno::EACCES)
        }
        Meaning::Process(index) => may_act_on(number(index)),
        Meaning::Affinity => may_act_on(number(0)),
        Meaning::Priority => {
            let first = if stop.number == libc::SYS_ioprio_set { IOPRIO_WHO_PROCESS } else { 0 };
            // A process, a group, or all the processes of a user.
            match number(0).wrapping_sub(first) {
                0 => may_act_on(number(1)),
                1 => may_act_on(number(1).wrapping_neg()),
                _ => Err(Errno::EPERM.into()),
            }
        }
        // A folder of /proc serves as a process's descriptor too, and that of init can be opened.
        Meaning::SignalByDescriptor => {
            let folder = stop.descriptor(stop.args[0]);
            allow_if(folder.is_none_or(|folder| folder != Path::new("/proc/1")), Errno::ESRCH)
        }
        // The owner of a descriptor is sent SIGIO.
        Meaning::Fcntl if number(1) == libc::F_SETOWN => may_act_on(number(2)),
        Meaning::Fcntl if number(1) == F_SETOWN_EX => {
            may_act_on(stop.int(stop.args[2] + 4).unwrap_or(0) as i32)
        }
        Meaning::SetOwner => may_act_on(stop.int(stop.args[2]).unwrap_or(0) as i32),
        _ => Ok(Changes::default()),
    }
}
