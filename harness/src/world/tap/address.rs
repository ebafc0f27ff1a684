//! Socket addresses, to and from the bytes of a `sockaddr`.

use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::calls::Meaning;
use super::stop::Stop;

pub enum Address {
    Inet(SocketAddr),
    /// Absolute, with its links still in it.
    Unix(PathBuf),
    Other,
}

impl Address {
    /// The address that a call connects, binds or sends to, if it names one.
    pub fn of_call(stop: &Stop, meaning: Meaning) -> Option<Self> {
        let (pointer, length) = match meaning {
            Meaning::SendMessage => (stop.word(stop.args[1])?, stop.word(stop.args[1] + 8)?),
            _ => argument(meaning).map(|index| (stop.args[index], stop.args[index + 1]))?,
        };
        Self::read(stop, pointer, length as u32)
    }

    pub fn read(stop: &Stop, pointer: u64, length: u32) -> Option<Self> {
        if pointer == 0 {
            return None;
        }
        let bytes = stop.bytes(pointer, length.min(128) as usize)?;
        let port = || Some(u16::from_be_bytes(bytes.get(2..4)?.try_into().ok()?));
        Some(match i32::from(u16::from_ne_bytes(*bytes.first_chunk()?)) {
            libc::AF_INET => Self::Inet((*bytes.get(4..)?.first_chunk::<4>()?, port()?).into()),
            libc::AF_INET6 => Self::Inet((*bytes.get(8..)?.first_chunk::<16>()?, port()?).into()),
            libc::AF_UNIX if bytes.get(2).is_some_and(|&first| first != 0) => {
                let name =
                    Path::new(OsStr::from_bytes(bytes[2..].split(|&byte| byte == 0).next()?));
                Self::Unix(stop.absolute(libc::AT_FDCWD as u64, name)?)
            }
            _ => Self::Other,
        })
    }
}

/// The argument that points at a call's address. The length is in the next.
pub fn argument(meaning: Meaning) -> Option<usize> {
    match meaning {
        Meaning::Connect | Meaning::Bind => Some(1),
        Meaning::SendTo => Some(4),
        _ => None,
    }
}

pub fn inet_bytes(address: SocketAddr) -> Vec<u8> {
    let port = address.port().to_be_bytes();
    match address.ip() {
        IpAddr::V4(ip) => [&family(libc::AF_INET)[..], &port, &ip.octets(), &[0; 8]].concat(),
        IpAddr::V6(ip) => {
            [&family(libc::AF_INET6)[..], &port, &[0; 4], &ip.octets(), &[0; 4]].concat()
        }
    }
}

pub fn unix_bytes(path: &Path) -> Vec<u8> {
    [&family(libc::AF_UNIX), path.as_os_str().as_bytes()].concat()
}

pub fn family(number: i32) -> [u8; 2] {
    (number as u16).to_ne_bytes()
}
