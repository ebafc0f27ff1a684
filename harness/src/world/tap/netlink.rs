//! Answers `getifaddrs` in a light world with loopback alone, since the kernel would list the real
//! machine's interfaces.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Ipv6Addr};

use nix::errno::Errno;

use super::address::family;
use super::answer::Return;
use super::calls::Meaning;
use super::stop::Stop;

const HEADER_BYTES: usize = 16;
const LOOPBACK_INDEX: [u8; 4] = 1u32.to_ne_bytes();
const PROGRAM: u32 = 1;
const KERNEL: u32 = 0;

/// The unread reply of each socket that stands in for a netlink one, by inode.
#[derive(Default)]
pub struct Netlink(HashMap<u64, Vec<u8>>);

impl Netlink {
    pub fn adopt(&mut self, socket: Option<u64>) {
        self.0.extend(socket.map(|socket| (socket, Vec::new())));
    }

    /// `None` if the socket is an ordinary one.
    pub fn answer(&mut self, socket: u64, stop: &Stop, meaning: Meaning) -> Option<Return> {
        let unread = self.0.get_mut(&socket)?;
        let result = match meaning {
            Meaning::Bind => Some(0),
            Meaning::OwnName => write_name(stop, stop.args[1], stop.args[2], PROGRAM).map(|()| 0),
            Meaning::SendTo => stop.bytes(stop.args[1], HEADER_BYTES).map(|request| {
                *unread = reply(&request);
                stop.args[2] as i64
            }),
            Meaning::ReceiveMessage if !unread.is_empty() => receive(stop, unread),
            _ => None,
        };
        Some(result.map_or(Errno::EOPNOTSUPP.into(), Return))
    }
}

fn write_name(stop: &Stop, name: u64, length: u64, id: u32) -> Option<()> {
    let bytes = [&family(libc::AF_NETLINK)[..], &[0; 2], &id.to_ne_bytes(), &[0; 4]].concat();
    stop.write(name, &bytes[..bytes.len().min(stop.int(length)? as usize)]);
    stop.write(length, &(bytes.len() as u32).to_ne_bytes());
    Some(())
}

fn receive(stop: &Stop, unread: &mut Vec<u8>) -> Option<i64> {
    use std::mem::offset_of;
    let field = |offset: usize| stop.args[1] + offset as u64;
    if let name @ 1.. = stop.word(field(offset_of!(libc::msghdr, msg_name)))? {
        write_name(stop, name, field(offset_of!(libc::msghdr, msg_namelen)), KERNEL)?;
    }
    let part = stop.word(field(offset_of!(libc::msghdr, msg_iov)))?;
    let fits = unread.len().min(stop.word(part + 8)? as usize);
    stop.write(stop.word(part)?, &unread[..fits]);
    let cut = if fits < unread.len() { libc::MSG_TRUNC } else { 0 };
    stop.write(field(offset_of!(libc::msghdr, msg_flags)), &cut.to_ne_bytes());
    let flags = stop.args[2] as i32;
    let length = if flags & libc::MSG_TRUNC == 0 { fits } else { unread.len() };
    if flags & libc::MSG_PEEK == 0 {
        unread.clear();
    }
    Some(length as i64)
}

fn reply(request: &[u8]) -> Vec<u8> {
    let message = |kind: u16, body: Vec<u8>| {
        let length = ((HEADER_BYTES + body.len()) as u32).to_ne_bytes();
        let (flags, sequence) = ((libc::NLM_F_MULTI as u16).to_ne_bytes(), &request[8..12]);
        [&length[..], &kind.to_ne_bytes(), &flags, sequence, &PROGRAM.to_ne_bytes(), &body].concat()
    };
    let mut messages = match u16::from_ne_bytes([request[4], request[5]]) {
        libc::RTM_GETLINK => vec![message(libc::RTM_NEWLINK, link())],
        libc::RTM_GETADDR => vec![
            message(libc::RTM_NEWADDR, address(libc::AF_INET, 8, &Ipv4Addr::LOCALHOST.octets())),
            message(libc::RTM_NEWADDR, address(libc::AF_INET6, 128, &Ipv6Addr::LOCALHOST.octets())),
        ],
        _ => Vec::new(),
    };
    messages.push(message(libc::NLMSG_DONE as u16, vec![0; 4]));
    messages.concat()
}

/// An `ifinfomsg` and its attributes.
fn link() -> Vec<u8> {
    let flags = libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING;
    let kind = libc::ARPHRD_LOOPBACK.to_ne_bytes();
    let head = [&[0; 2][..], &kind, &LOOPBACK_INDEX, &flags.to_ne_bytes(), &[0; 4]].concat();
    [head, attribute(libc::IFLA_IFNAME, b"lo\0"), attribute(libc::IFLA_ADDRESS, &[0; 6])].concat()
}

/// An `ifaddrmsg` and its attributes.
fn address(family: i32, prefix: u8, octets: &[u8]) -> Vec<u8> {
    let head = [[family as u8, prefix, 0, libc::RT_SCOPE_HOST], LOOPBACK_INDEX].concat();
    [head, attribute(libc::IFA_ADDRESS, octets)].concat()
}

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = (4 + value.len()) as u16;
    let mut bytes = [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}
