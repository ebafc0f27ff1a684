//! Reports look-ups of names that the world lacks. The C library asks a name server that does not
//! exist: the tap lets the connection seem to succeed, reads the question, and fails its sending.

use std::collections::HashSet;
use std::net::SocketAddr;

use nix::errno::Errno;

use super::address::Address;
use super::answer::Return;
use super::calls::Meaning;
use super::stop::Stop;
use crate::world::plan::{LOOPBACK_NAMES, NAME_SERVER};

const HEADER_BYTES: usize = 12;
const MAX_QUESTION_BYTES: u64 = 512;

/// The inodes of sockets that seem connected to the name server.
#[derive(Default)]
pub struct NameServer(HashSet<u64>);

impl NameServer {
    /// For a call to the name server, what it returns and the name that it asks for.
    pub fn answer(&mut self, stop: &Stop, meaning: Meaning) -> Option<(Return, Option<String>)> {
        match meaning {
            Meaning::Connect => {
                let Address::Inet(address) = Address::of_call(stop, meaning)? else { return None };
                if address != SocketAddr::from((NAME_SERVER, 53)) {
                    return None;
                }
                self.0.insert(stop.inode(stop.args[0])?);
                Some((Return(0), None))
            }
            Meaning::Write | Meaning::Copy(0) | Meaning::SendTo
                if !self.0.is_empty() && self.0.remove(&stop.inode(stop.args[0])?) =>
            {
                let name = question(stop).and_then(|question| name_in(&question));
                Some((Errno::ECONNREFUSED.into(), name.filter(|name| is_lacking(name))))
            }
            _ => None,
        }
    }
}

/// Over TCP a question follows its length, which the C library sends as a part of its own.
fn question(stop: &Stop) -> Option<Vec<u8>> {
    let (pointer, length) = match stop.number {
        libc::SYS_writev if stop.args[2] > 1 => {
            (stop.word(stop.args[1] + 16)?, stop.word(stop.args[1] + 24)?)
        }
        libc::SYS_write | libc::SYS_sendto => (stop.args[1], stop.args[2]),
        _ => return None,
    };
    let bytes = stop.bytes(pointer, length.min(MAX_QUESTION_BYTES) as usize)?;
    let (first, rest) = bytes.split_first_chunk()?;
    let is_framed =
        stop.number != libc::SYS_writev && usize::from(u16::from_be_bytes(*first)) == rest.len();
    Some(if is_framed { rest.to_vec() } else { bytes })
}

fn name_in(question: &[u8]) -> Option<String> {
    let (mut rest, mut labels) = (question.get(HEADER_BYTES..)?, Vec::new());
    while let (&length @ 1.., after) = rest.split_first()? {
        let (label, after) = after.split_at_checked(length.into())?;
        labels.push(String::from_utf8_lossy(label));
        rest = after;
    }
    Some(labels.join("."))
}

/// The world's own names come here when IPv6 is asked for, and addresses when their names are.
fn is_lacking(name: &str) -> bool {
    !name.ends_with(".arpa") && !LOOPBACK_NAMES.split(' ').any(|own| own.eq_ignore_ascii_case(name))
}
