//! A thread stopped at a system call: its arguments, its memory and the files that it names.

use std::ffi::OsString;
use std::fs;
use std::io::IoSliceMut;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use nix::sys::ptrace;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::calls::{Follow, Meaning, Target};

const PAGE: u64 = 4096;
const MAX_LINKS: usize = 40;

#[derive(Clone, Debug)]
pub struct Stop {
    pub thread: Pid,
    pub number: i64,
    pub args: [u64; 6],
    pub stack: u64,
}

pub enum Address {
    Inet(SocketAddr),
    Unix(PathBuf),
    Other,
}

impl Stop {
    /// The call at a seccomp stop.
    pub fn read(thread: Pid) -> Option<Self> {
        let info = syscall_info(thread)?;
        // SAFETY: every member of the union is plain numbers, and all of it was zeroed.
        let call = unsafe { info.u.seccomp };
        Some(Self { thread, number: call.nr as i64, args: call.args, stack: info.stack_pointer })
    }

    /// What the call returned, at the stop that follows it.
    pub fn result(&self) -> Option<i64> {
        // SAFETY: as above.
        syscall_info(self.thread).map(|info| unsafe { info.u.exit.sval })
    }

    pub fn bytes(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let remote = [RemoteIoVec { base: address as usize, len: length }];
        let read =
            process_vm_readv(self.thread, &mut [IoSliceMut::new(&mut bytes)], &remote).ok()?;
        bytes.truncate(read);
        Some(bytes)
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        Some(u64::from_ne_bytes(self.bytes(address, 8)?.try_into().ok()?))
    }

    pub fn text(&self, mut address: u64) -> Option<OsString> {
        let mut text = Vec::new();
        while text.len() < 1 << 17 {
            // Never across a page boundary: the next page may not be mapped.
            let chunk = self.bytes(address, (PAGE - address % PAGE).min(256) as usize)?;
            if let Some(end) = chunk.iter().position(|&byte| byte == 0) {
                text.extend(&chunk[..end]);
                return Some(OsString::from_vec(text));
            }
            address += chunk.len() as u64;
            text.extend(chunk);
        }
        None
    }

    /// Writes below the stack's red zone, and gives the address. Unlike `process_vm_writev`,
    /// ptrace grows the stack if it must.
    pub fn push(&self, bytes: &[u8]) -> nix::Result<u64> {
        let start = (self.stack - 128 - bytes.len() as u64 - 8) & !7;
        for (index, chunk) in (0..).zip(bytes.chunks(8).chain([&[][..]])) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            if index * 8 <= bytes.len() as u64 {
                ptrace::write(self.thread, (start + index * 8) as _, i64::from_ne_bytes(word))?;
            }
        }
        Ok(start)
    }

    pub fn follows(&self, follow: Follow) -> bool {
        match follow {
            Follow::Yes => true,
            Follow::No => false,
            Follow::ByFlag(index) => self.args[index] as i32 & libc::AT_SYMLINK_NOFOLLOW == 0,
        }
    }

    /// The file and flags of an open.
    pub fn opening(&self, meaning: Meaning) -> Option<(Target, i32)> {
        match meaning {
            Meaning::Open(target) => Some((target, self.args[path_argument(target)? + 1] as i32)),
            Meaning::OpenHow => Some((Target::At(0), self.word(self.args[2])? as i32)),
            _ => None,
        }
    }

    /// What a descriptor is open on: a path, or the likes of `pipe:[7]`.
    pub fn descriptor(&self, fd: u64) -> Option<PathBuf> {
        match fd as i32 {
            libc::AT_FDCWD => fs::read_link(format!("/proc/{}/cwd", self.thread)).ok(),
            fd => fs::read_link(format!("/proc/{}/fd/{fd}", self.thread)).ok(),
        }
    }

    /// The target as an absolute path, with its links still in it.
    pub fn path(&self, target: Target) -> Option<PathBuf> {
        let (folder, pointer) = match target {
            Target::Fd(index) => return self.descriptor(self.args[index]),
            Target::Path(index) => (libc::AT_FDCWD as u64, self.args[index]),
            Target::At(index) => (self.args[index], self.args[index + 1]),
        };
        let path = if pointer == 0 { PathBuf::new() } else { self.text(pointer)?.into() };
        Some(if path.is_absolute() { path } else { self.descriptor(folder)?.join(path) })
    }

    pub fn real_path(&self, target: Target, follow: bool) -> Option<PathBuf> {
        Some(self.resolve(&self.path(target)?, follow, |_| true))
    }

    /// Resolves links as this thread would, but leaves all as it is from the first path that is
    /// not `real`. The end need not exist.
    pub fn resolve(&self, path: &Path, follow: bool, real: impl Fn(&Path) -> bool) -> PathBuf {
        let parts = |path: &Path| -> Vec<OsString> {
            let named = path.components().filter(|part| *part != Component::CurDir);
            named.rev().map(|part| part.as_os_str().into()).collect()
        };
        let mut pending = parts(path);
        let mut resolved = PathBuf::new();
        let mut links = 0;
        while let Some(part) = pending.pop() {
            if part == ".." {
                resolved.pop();
                continue;
            }
            if resolved == Path::new("/proc") && (part == "self" || part == "thread-self") {
                let own = self.thread.to_string();
                resolved.push(if part == "self" { own } else { format!("{own}/task/{own}") });
                continue;
            }
            resolved.push(part);
            if !real(&resolved) {
                resolved.extend(pending.iter().rev());
                break;
            }
            if (follow || !pending.is_empty())
                && links < MAX_LINKS
                && let Ok(target) = fs::read_link(&resolved)
            {
                links += 1;
                resolved.pop();
                pending.extend(parts(&target));
            }
        }
        resolved
    }

    /// The address that a call connects, binds or sends to, if it names one.
    pub fn address(&self, meaning: Meaning) -> Option<Address> {
        let (pointer, length) = match meaning {
            Meaning::Connect | Meaning::Bind => (self.args[1], self.args[2]),
            Meaning::SendTo => (self.args[4], self.args[5]),
            Meaning::SendMessage => (self.word(self.args[1])?, self.word(self.args[1] + 8)?),
            _ => return None,
        };
        if pointer == 0 {
            return None;
        }
        let bytes = self.bytes(pointer, (length as u32).min(128) as usize)?;
        let port = || Some(u16::from_be_bytes(bytes.get(2..4)?.try_into().ok()?));
        Some(match i32::from(u16::from_ne_bytes(bytes.get(..2)?.try_into().ok()?)) {
            libc::AF_INET => {
                let octets: [u8; 4] = bytes.get(4..8)?.try_into().ok()?;
                Address::Inet((Ipv4Addr::from(octets), port()?).into())
            }
            libc::AF_INET6 => {
                let octets: [u8; 16] = bytes.get(8..24)?.try_into().ok()?;
                Address::Inet((Ipv6Addr::from(octets).to_canonical(), port()?).into())
            }
            libc::AF_UNIX if bytes.get(2).is_some_and(|&first| first != 0) => {
                let name = bytes[2..].split(|&byte| byte == 0).next()?.to_vec();
                let path = self.descriptor(libc::AT_FDCWD as u64)?.join(OsString::from_vec(name));
                Address::Unix(self.resolve(&path, true, |_| true))
            }
            _ => Address::Other,
        })
    }
}

pub fn path_argument(target: Target) -> Option<usize> {
    match target {
        Target::Path(index) => Some(index),
        Target::At(index) => Some(index + 1),
        Target::Fd(_) => None,
    }
}

fn syscall_info(thread: Pid) -> Option<libc::ptrace_syscall_info> {
    // SAFETY: all zeroes is a valid value, and the kernel writes at most the size that we give.
    unsafe {
        let mut info: libc::ptrace_syscall_info = std::mem::zeroed();
        let size = size_of_val(&info);
        (libc::ptrace(libc::PTRACE_GET_SYSCALL_INFO, thread.as_raw(), size, &raw mut info) > 0)
            .then_some(info)
    }
}
