//! The network of a light world: TCP between its own sockets on the machine's loopback. A fixed
//! port stands for a free one, and a wildcard address for loopback.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, SockaddrStorage, bind, socket};

use super::address::{self, Address};
use super::answer::{CallAnswer, Changes, FollowUp, Return, allow_if};
use super::calls::Meaning;
use super::netlink::Netlink;
use super::stop::Stop;
use super::view::View;

const FIRST_UNPRIVILEGED_PORT: u16 = 1024;
/// Below the ports that the kernel hands out by itself.
const STAND_IN_PORTS: Range<u16> = 20_000..32_768;
/// A world claims a port by holding it on this address, so no two worlds get the same.
const CLAIMS: Ipv4Addr = Ipv4Addr::new(127, 255, 255, 254);
const LOOPBACK_FOR_BOTH: Ipv6Addr = Ipv4Addr::LOCALHOST.to_ipv6_mapped();

struct StandInPort {
    asked: u16,
    real: u16,
    _claim: OwnedFd,
}

/// Sockets are known by their inodes.
#[derive(Default)]
pub struct Network {
    listeners: HashSet<u64>,
    /// With the address that the program asked for, unless it is a Unix socket.
    bound: HashMap<u64, Option<IpAddr>>,
    ipv6_only: HashSet<u64>,
    stand_ins: Vec<StandInPort>,
    netlink: Netlink,
}

impl Network {
    pub fn new(listeners: Vec<u64>) -> Self {
        Self { listeners: listeners.into_iter().collect(), ..Self::default() }
    }

    /// Refuses with the error that the same call gets in a world with namespaces, where there is one.
    pub fn answer(&mut self, stop: &Stop, meaning: Meaning, view: &View) -> CallAnswer {
        if matches!(meaning, Meaning::Socket) {
            return new_socket(stop);
        }
        let socket = stop.inode(stop.args[0]).ok_or(Errno::EBADF)?;
        if let Some(result) = self.netlink.answer(socket, stop, meaning) {
            return Err(result);
        }
        let ip = self.bound.get(&socket).copied().flatten();
        match meaning {
            Meaning::Bind => return self.bind(socket, stop, view),
            // The kernel would bind it to every interface.
            Meaning::Listen if !self.bound.contains_key(&socket) => {
                return Err(Errno::EINVAL.into());
            }
            Meaning::Listen => drop(self.listeners.insert(socket)),
            Meaning::SetIpv6Only if stop.int(stop.args[3]) == Some(0) => {
                self.ipv6_only.remove(&socket);
            }
            Meaning::SetIpv6Only => drop(self.ipv6_only.insert(socket)),
            Meaning::OwnName | Meaning::PeerName => {
                let room = stop.int(stop.args[2]).unwrap_or(0) as usize;
                let ip = ip.filter(|_| matches!(meaning, Meaning::OwnName));
                if room >= size_of::<libc::sockaddr_in>() {
                    return Ok(Changes::default().then(FollowUp::Rename { ip, room }));
                }
            }
            // Each of its messages has an address of its own, and no program here needs it.
            Meaning::SendMessage if stop.number == libc::SYS_sendmmsg => {
                return Err(Errno::ENOSYS.into());
            }
            Meaning::Connect | Meaning::SendTo | Meaning::SendMessage => {
                return self.connect(stop, meaning, view);
            }
            _ => {}
        }
        Ok(Changes::default())
    }

    pub fn follow_up(&mut self, stop: &Stop, follow_up: FollowUp, result: i64) {
        match follow_up {
            FollowUp::Bound { socket, ip } => drop(self.bound.insert(socket, ip)),
            FollowUp::Netlink => self.netlink.adopt(stop.inode(result as u64)),
            FollowUp::Rename { ip, room } => {
                let length = stop.int(stop.args[2]).filter(|&length| length as usize <= room);
                let found = length.and_then(|length| Address::read(stop, stop.args[1], length));
                if let Some(Address::Inet(real)) = found {
                    let stand_in = self.stand_ins.iter().find(|port| port.real == real.port());
                    let port = stand_in.map_or(real.port(), |port| port.asked);
                    let shown = SocketAddr::new(ip.unwrap_or(real.ip()), port);
                    stop.write(stop.args[1], &address::inet_bytes(shown));
                }
            }
        }
    }

    fn bind(&mut self, socket: u64, stop: &Stop, view: &View) -> CallAnswer {
        let (changes, ip) = match Address::of_call(stop, Meaning::Bind) {
            Some(Address::Inet(asked)) => {
                let ip = match asked.ip() {
                    ip if ip.to_canonical().is_loopback() => ip,
                    ip if !ip.to_canonical().is_unspecified() => Err(Errno::EADDRNOTAVAIL)?,
                    IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                    IpAddr::V6(_) if self.ipv6_only.contains(&socket) => Ipv6Addr::LOCALHOST.into(),
                    IpAddr::V6(_) => LOOPBACK_FOR_BOTH.into(),
                };
                let real = SocketAddr::new(ip, self.port_to_bind(asked.port())?);
                (redirect(stop, Meaning::Bind, &address::inet_bytes(real))?, Some(asked.ip()))
            }
            Some(Address::Unix(path)) => match view.resolve(stop, &path, false) {
                place if place.moved => {
                    (redirect(stop, Meaning::Bind, &address::unix_bytes(&place.path))?, None)
                }
                _ => (Changes::default(), None),
            },
            // For TCP, the kernel takes an address of no family for the wildcard.
            _ if stop.int(stop.args[1]).is_some_and(|start| start as u16 == 0) => {
                Err(Errno::EAFNOSUPPORT)?
            }
            _ => (Changes::default(), None),
        };
        Ok(changes.then(FollowUp::Bound { socket, ip }))
    }

    fn port_to_bind(&mut self, asked: u16) -> Result<u16, Errno> {
        if (1..FIRST_UNPRIVILEGED_PORT).contains(&asked) {
            return Err(Errno::EACCES);
        }
        if let Some(port) = self.stand_ins.iter().find(|port| port.asked == asked) {
            return Ok(port.real);
        }
        // A port that the kernel chose for one of our listeners is in use, as the program expects.
        if asked == 0 || !self.is_stand_in(asked) && self.listeners_on(asked).is_some() {
            return Ok(asked);
        }
        let stand_in = STAND_IN_PORTS.into_iter().find_map(|real| {
            let _claim = hold((CLAIMS, real).into()).ok()?;
            let is_taken = |ip: IpAddr| hold((ip, real).into()).err() == Some(Errno::EADDRINUSE);
            let is_free =
                !is_taken(Ipv4Addr::LOCALHOST.into()) && !is_taken(Ipv6Addr::LOCALHOST.into());
            is_free.then_some(StandInPort { asked, real, _claim })
        });
        let stand_in = stand_in.ok_or(Errno::EADDRINUSE)?;
        let real = stand_in.real;
        self.stand_ins.push(stand_in);
        Ok(real)
    }

    fn is_stand_in(&self, real: u16) -> bool {
        self.stand_ins.iter().any(|port| port.real == real)
    }

    fn connect(&self, stop: &Stop, meaning: Meaning, view: &View) -> CallAnswer {
        match Address::of_call(stop, meaning) {
            None => Ok(Changes::default()),
            Some(Address::Inet(asked)) => match self.listener_for(asked)? {
                real if real == asked => Ok(Changes::default()),
                real => redirect(stop, meaning, &address::inet_bytes(real)),
            },
            Some(Address::Unix(path)) => match view.resolve(stop, &path, true) {
                place if !place.moved => {
                    allow_if(view.layout.is_writable(&place.path), Errno::ENOENT)
                }
                place if !view.layout.is_writable(&place.path) => Err(Errno::ENOENT.into()),
                place => redirect(stop, meaning, &address::unix_bytes(&place.path)),
            },
            Some(Address::Other) => Err(Errno::ECONNREFUSED.into()),
        }
    }

    fn listener_for(&self, asked: SocketAddr) -> Result<SocketAddr, Errno> {
        let ip = asked.ip().to_canonical();
        if !ip.is_loopback() && !ip.is_unspecified() {
            return Err(Errno::ENETUNREACH);
        }
        let stand_in = self.stand_ins.iter().find(|port| port.asked == asked.port());
        let itself = Some(asked.port()).filter(|&port| !self.is_stand_in(port));
        let (port, listeners) = (stand_in.map(|port| port.real).into_iter().chain(itself))
            .find_map(|port| Some((port, self.listeners_on(port)?)))
            .ok_or(Errno::ECONNREFUSED)?;
        let takes_both = |socket: &u64| {
            self.bound.get(socket) == Some(&Some(Ipv6Addr::UNSPECIFIED.into()))
                && !self.ipv6_only.contains(socket)
        };
        let is_mapped = ip.is_ipv6() && listeners.iter().any(takes_both);
        Ok(SocketAddr::new(if is_mapped { LOOPBACK_FOR_BOTH.into() } else { asked.ip() }, port))
    }

    /// What listens on a real port, if something does and all of it is the world's.
    fn listeners_on(&self, port: u16) -> Option<Vec<u64>> {
        const LISTENING: &str = "0A";
        let port = format!(":{port:04X}");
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
        let ours = !inodes.is_empty() && inodes.iter().all(|inode| self.listeners.contains(inode));
        ours.then_some(inodes)
    }
}

/// `None` unless the call connects to a named host. This holds under both kinds of isolation.
pub fn to_named_host(stop: &Stop, meaning: Meaning, view: &View) -> Option<CallAnswer> {
    if view.named_hosts.is_empty() || !matches!(meaning, Meaning::Connect) {
        return None;
    }
    let Address::Inet(asked) = Address::of_call(stop, meaning)? else { return None };
    let ip = if asked.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { LOOPBACK_FOR_BOTH.into() };
    let real = SocketAddr::new(ip, view.named_host(asked)?.port);
    Some(redirect(stop, meaning, &address::inet_bytes(real)))
}

fn new_socket(stop: &Stop) -> CallAnswer {
    const KIND: u64 = 0xf;
    let [family, kind, protocol] =
        [stop.args[0], stop.args[1] & KIND, stop.args[2]].map(|n| n as i32);
    match (family, kind, protocol) {
        (libc::AF_UNIX, ..) | (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM, _) => {
            Ok(Changes::default())
        }
        // Unconnected, so every call on it that the tap does not answer fails at once.
        (libc::AF_NETLINK, _, libc::NETLINK_ROUTE) => Ok(Changes {
            amendment: None,
            arguments: vec![
                (0, libc::AF_UNIX as u64),
                (1, stop.args[1] & !KIND | libc::SOCK_STREAM as u64),
            ],
            on_success: Some(FollowUp::Netlink),
        }),
        _ => Err(Errno::EAFNOSUPPORT.into()),
    }
}

/// Gives a call another address.
fn redirect(stop: &Stop, meaning: Meaning, address: &[u8]) -> Result<Changes, Return> {
    let index = address::argument(meaning).ok_or(Errno::ECONNREFUSED)?;
    let arguments = vec![(index, stop.push(address)), (index + 1, address.len() as u64)];
    Ok(Changes { arguments, ..Changes::default() })
}

/// A socket that has an address, but does not listen.
fn hold(address: SocketAddr) -> nix::Result<OwnedFd> {
    let family = if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
    let socket = socket(family, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
    bind(socket.as_raw_fd(), &SockaddrStorage::from(address)).map(|()| socket)
}
