//! What light isolation must refuse and Landlock does not: changes of mode and time outside the
//! world, connections to anything but its own listeners, and signals to other processes.

use std::collections::HashSet;
use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use nix::unistd::{Pid, getpgid};

use super::calls::{Meaning, Target};
use super::stop::{Address, Stop};
use crate::world::plan::Layout;

#[derive(Default)]
pub struct Policy {
    /// The inodes of the world's listening sockets.
    pub listeners: HashSet<u64>,
}

impl Policy {
    /// Refuses with the error that the same call gets in a world with namespaces, where there is one.
    pub fn check(
        &mut self,
        stop: &Stop,
        meaning: Meaning,
        layout: &Layout,
        threads: &[Pid],
    ) -> Result<(), Errno> {
        let allow_if = |allowed: bool, errno| if allowed { Ok(()) } else { Err(errno) };
        let may_change = |target: Target, follow| {
            // What is not a path is a pipe or a socket.
            let own = |path: &Path| layout.is_writable(path) || !path.is_absolute();
            allow_if(stop.real_path(target, follow).is_none_or(|path| own(&path)), Errno::EROFS)
        };
        match meaning {
            Meaning::Chmod(target) | Meaning::Truncate(target) => may_change(target, true),
            Meaning::Attribute(target, follow) => may_change(target, stop.follows(follow)),
            Meaning::Open(_) | Meaning::OpenHow => {
                // The caller's other terminals are here. `openpty` does not open its own by name.
                let path = stop.opening(meaning).and_then(|(target, _)| stop.path(target));
                let is_terminal =
                    |path: &Path| path.starts_with("/dev/pts") && !path.ends_with("ptmx");
                allow_if(!path.is_some_and(|path| is_terminal(&path)), Errno::EACCES)
            }
            Meaning::Socket => {
                let (family, is_stream) =
                    (stop.args[0] as i32, stop.args[1] as i32 & 0xf == libc::SOCK_STREAM);
                let is_tcp = matches!(family, libc::AF_INET | libc::AF_INET6) && is_stream;
                allow_if(is_tcp || family == libc::AF_UNIX, Errno::EAFNOSUPPORT)
            }
            Meaning::Bind => match stop.address(meaning) {
                Some(Address::Inet(address)) => {
                    allow_if(address.ip().is_loopback(), Errno::EADDRNOTAVAIL)
                }
                _ => Ok(()),
            },
            Meaning::Listen => {
                let socket =
                    fs::metadata(format!("/proc/{}/fd/{}", stop.thread, stop.args[0] as i32));
                self.listeners.extend(socket.map(|socket| socket.ino()));
                Ok(())
            }
            // Each of its messages has an address of its own, and no program here needs it.
            Meaning::SendMessage if stop.number == libc::SYS_sendmmsg => Err(Errno::ENOSYS),
            Meaning::Connect | Meaning::SendTo | Meaning::SendMessage => {
                match stop.address(meaning) {
                    None => Ok(()),
                    Some(Address::Inet(address)) if !address.ip().is_loopback() => {
                        Err(Errno::ENETUNREACH)
                    }
                    Some(Address::Inet(address)) => {
                        allow_if(self.listens_on(address), Errno::ECONNREFUSED)
                    }
                    Some(Address::Unix(path)) => allow_if(layout.is_writable(&path), Errno::ENOENT),
                    Some(Address::Other) => Err(Errno::ECONNREFUSED),
                }
            }
            Meaning::Process(index) => {
                let ours = match stop.args[index] as i32 {
                    0 => true,
                    pid if pid > 0 => threads.contains(&Pid::from_raw(pid)),
                    group => threads.iter().any(|&thread| {
                        getpgid(Some(thread)).is_ok_and(|found| -found.as_raw() == group)
                    }),
                };
                allow_if(ours, Errno::ESRCH)
            }
            _ => Ok(()),
        }
    }

    /// Whether something listens on this port, and all that does is the world's.
    fn listens_on(&self, address: SocketAddr) -> bool {
        const LISTENING: &str = "0A";
        let port = format!(":{:04X}", address.port());
        let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
            .map(|table| fs::read_to_string(table).unwrap_or_default());
        let inodes: Vec<u64> = (tables.iter().flat_map(|table| table.lines()))
            .filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                [_, local, _, LISTENING, _, _, _, _, _, inode, ..] if local.ends_with(&port) => {
                    inode.parse().ok()
                }
                _ => None,
            })
            .collect();
        !inodes.is_empty() && inodes.iter().all(|inode| self.listeners.contains(inode))
    }
}
