//! A thread stopped at a system call: its arguments, its memory and the files that it names.
//!
//! A read or write that fails gives `None` and is remembered, so that no caller can take "I could
//! not look" for "there is nothing". The tap asks for [`Stop::failure`] before the thread goes on.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::ptrace;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use super::calls::{Follow, Meaning, SYS_CREAT, Target};

const PAGE: u64 = 4096;
pub const PATH_MAX: usize = libc::PATH_MAX as usize;
/// What a function may use below its stack pointer.
const RED_ZONE: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TapError {
    /// The program's own mistake.
    BadPointer,
    /// What the tap tried, and why the kernel refused.
    Refused(&'static str, Errno),
}

#[derive(Debug)]
pub struct Stop {
    pub thread: Pid,
    pub number: i64,
    pub args: [u64; 6],
    pub stack_pointer: u64,
    /// Below this, the stack is ours to write.
    free_stack: Cell<u64>,
    failure: Cell<Option<TapError>>,
    too_deep: Cell<bool>,
}

impl Stop {
    /// The call at a seccomp stop. At any other stop, there is no number and no arguments.
    pub fn read(thread: Pid) -> nix::Result<Self> {
        let info = syscall_info(thread)?;
        // SAFETY: every member of the union is plain numbers, and all of it was zeroed.
        let call = unsafe { info.u.seccomp };
        Ok(Self {
            thread,
            number: call.nr as i64,
            args: call.args,
            stack_pointer: info.stack_pointer,
            free_stack: info.stack_pointer.wrapping_sub(RED_ZONE).into(),
            failure: None.into(),
            too_deep: false.into(),
        })
    }

    pub fn failure(&self) -> Option<TapError> {
        self.failure.get()
    }

    /// Whether a file of the call is too far down for the kernel to give its path.
    pub fn is_too_deep(&self) -> bool {
        self.too_deep.get()
    }

    pub fn note_too_deep(&self) {
        self.too_deep.set(true);
    }

    /// Remembers if `task` failed.
    pub fn attempt<T>(&self, task: &'static str, result: nix::Result<T>) -> Option<T> {
        result.inspect_err(|&errno| self.failure.set(Some(TapError::Refused(task, errno)))).ok()
    }

    /// The same, for a task with a pointer of the program's.
    fn copied(&self, task: &'static str, result: nix::Result<usize>, wanted: usize) -> Option<()> {
        match result {
            Ok(length) if length == wanted => return Some(()),
            Ok(_) | Err(Errno::EFAULT) => {
                self.failure.set(self.failure().or(Some(TapError::BadPointer)))
            }
            Err(errno) => self.failure.set(Some(TapError::Refused(task, errno))),
        }
        None
    }

    /// What the call returned, at the stop that follows it.
    pub fn result(&self) -> Option<i64> {
        let info = self.attempt("read the result", syscall_info(self.thread))?;
        // SAFETY: as above.
        Some(unsafe { info.u.exit.sval })
    }

    pub fn bytes(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let remote = [RemoteIoVec { base: address as usize, len: length }];
        let read = process_vm_readv(self.thread, &mut [IoSliceMut::new(&mut bytes)], &remote);
        self.copied("read the memory", read, length).map(|()| bytes)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) {
        let remote = [RemoteIoVec { base: address as usize, len: bytes.len() }];
        let written = process_vm_writev(self.thread, &[IoSlice::new(bytes)], &remote);
        self.copied("write to the memory", written, bytes.len());
    }

    pub fn int(&self, address: u64) -> Option<u32> {
        Some(u32::from_ne_bytes(self.bytes(address, 4)?.try_into().ok()?))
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

    /// Writes these bytes and a NUL on the stack, and gives their address. Unlike
    /// `process_vm_writev`, ptrace grows the stack if it must.
    pub fn push(&self, bytes: &[u8]) -> u64 {
        let mut padded = bytes.to_vec();
        padded.resize((bytes.len() + 1).next_multiple_of(8), 0);
        let start = self.free_stack.get().wrapping_sub(padded.len() as u64) & !7;
        self.free_stack.set(start);
        let written = (0..).zip(padded.as_chunks().0).try_for_each(|(index, &word)| {
            ptrace::write(self.thread, start.wrapping_add(index * 8) as _, i64::from_ne_bytes(word))
        });
        self.attempt("write to the stack", written);
        start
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
            Meaning::Open(target) if self.number == SYS_CREAT => {
                Some((target, libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC))
            }
            Meaning::Open(target) => Some((target, self.args[target.path_argument()? + 1] as i32)),
            Meaning::OpenHow => Some((Target::At(0), self.word(self.args[2])? as i32)),
            _ => None,
        }
    }

    /// The files that a call names, and whether it follows a link at the end of each.
    pub fn targets(&self, meaning: Meaning) -> Vec<(Target, bool)> {
        use Meaning::*;
        match meaning {
            Open(_) | OpenHow => Vec::from_iter(self.opening(meaning).map(|(target, flags)| {
                let must_be_new = flags & libc::O_CREAT != 0 && flags & libc::O_EXCL != 0;
                (target, flags & libc::O_NOFOLLOW == 0 && !must_be_new)
            })),
            Stat(target, follow) | Visit(target, follow) | Attribute(target, follow) => {
                vec![(target, self.follows(follow))]
            }
            Chmod(target) | Truncate(target) | Exec(target) => vec![(target, true)],
            Unlink(target) | MakeDir(target) | MakeNode(target) | Link(None, target) => {
                vec![(target, false)]
            }
            Rename(old, new) | Link(Some(old), new) => vec![(old, false), (new, false)],
            _ => Vec::new(),
        }
    }

    /// `None` with no failure if the descriptor is not open, which the kernel will tell the program.
    fn of_descriptor<T>(&self, fd: u64, read: impl Fn(String) -> io::Result<T>) -> Option<T> {
        let found = match fd as i32 {
            libc::AT_FDCWD => read(format!("/proc/{}/cwd", self.thread)),
            fd => read(format!("/proc/{}/fd/{fd}", self.thread)),
        };
        match found.map_err(|error| Errno::from_raw(error.raw_os_error().unwrap_or(0))) {
            Err(Errno::ENOENT) => None,
            Err(Errno::ENAMETOOLONG) => {
                self.note_too_deep();
                None
            }
            found => self.attempt("read the descriptors", found),
        }
    }

    /// What a descriptor is open on: a path, or the likes of `pipe:[7]`.
    pub fn descriptor(&self, fd: u64) -> Option<PathBuf> {
        self.of_descriptor(fd, fs::read_link)
    }

    pub fn inode(&self, fd: u64) -> Option<u64> {
        self.of_descriptor(fd, fs::metadata).map(|metadata| metadata.ino())
    }

    /// The path as the program wrote it. Empty if the call is about a descriptor.
    pub fn name(&self, target: Target) -> Option<PathBuf> {
        match target.path_argument().map_or(0, |index| self.args[index]) {
            0 if !matches!(target, Target::Path(_)) => Some(PathBuf::new()),
            // The kernel refuses a longer one.
            pointer => self.text(pointer).filter(|text| text.len() < PATH_MAX).map(Into::into),
        }
    }

    /// The descriptor from which a target's name is taken.
    pub fn folder(&self, target: Target) -> u64 {
        match target {
            Target::Path(_) => libc::AT_FDCWD as u64,
            Target::At(index) | Target::Fd(index) => self.args[index],
        }
    }

    pub fn absolute(&self, folder: u64, name: &Path) -> Option<PathBuf> {
        Some(if name.is_absolute() { name.into() } else { self.descriptor(folder)?.join(name) })
    }

    /// The target as an absolute path, with its links still in it.
    pub fn path(&self, target: Target) -> Option<PathBuf> {
        self.absolute(self.folder(target), &self.name(target)?)
    }
}

fn syscall_info(thread: Pid) -> nix::Result<libc::ptrace_syscall_info> {
    // SAFETY: all zeroes is a valid value, and the kernel writes at most the size that we give.
    unsafe {
        let mut info: libc::ptrace_syscall_info = std::mem::zeroed();
        let size = size_of_val(&info);
        let result =
            libc::ptrace(libc::PTRACE_GET_SYSCALL_INFO, thread.as_raw(), size, &raw mut info);
        Errno::result(result).map(|_| info)
    }
}
