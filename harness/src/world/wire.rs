//! The messages between the harness and a world, and how they travel.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::plan::Plan;
use super::saved::Saved;

/// What the keeper is asked before the world is built.
#[derive(Debug, Serialize, Deserialize)]
pub enum SiteRequest {
    /// On this port, or with 0 on any.
    Listen(u16),
    Build(Plan),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Change(Vec<FileOp>),
    Read(PathBuf),
    Inspect(PathBuf),
    ListHome,
    /// All of the world, or only these paths.
    Save(Option<Vec<PathBuf>>),
    Restore(Arc<Saved>),
    Clear,
    Now,
    AdvanceClock(Duration),
    EndProcesses,
    HasProcesses,
    OpenTerminal,
    /// Comes with the socket for events, then the process's descriptors from 0 up.
    Spawn {
        launch: Launch,
        terminal: bool,
    },
    Signal(i32, i32),
    Release(i32, Decision),
}

/// Each makes the missing parents of its path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileOp {
    Dir(PathBuf),
    File(PathBuf, #[serde(with = "serde_bytes")] Vec<u8>),
    Link { path: PathBuf, target: PathBuf },
    Mode(PathBuf, u32),
    Remove(PathBuf),
}

impl FileOp {
    pub fn path(&self) -> &Path {
        let (Self::Dir(path)
        | Self::File(path, _)
        | Self::Link { path, .. }
        | Self::Mode(path, _)
        | Self::Remove(path)) = self;
        path
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    Dir,
    File {
        size: u64,
        digest: [u8; 16],
    },
    Link(String),
    /// A FIFO, socket or device.
    Special,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// From the listed folder.
    pub path: String,
    pub kind: FileKind,
    pub mode: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileInfo {
    pub link: Option<String>,
    /// The rest is about the link's target, and `None` if it dangles.
    pub real_path: Option<String>,
    pub mode: Option<u32>,
    pub children: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<OsString>,
    pub env: Vec<(String, String)>,
    pub cwd: PathBuf,
    pub trace: Trace,
}

/// What the tap reports about a process and its descendants. Each kind slows them a little.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Trace {
    /// Calls on the world's own files, and connections.
    pub calls: bool,
    /// With `calls`: which calls on files wait until they are released.
    pub hold: Hold,
    pub seeded: Option<Seeded>,
    /// With `calls`: each `stat` too, which doubles the time that Python takes to start.
    pub looks: bool,
    /// Programs that are started, with their input and exit status.
    pub programs: bool,
    /// Spares `lstat` and `readlink` their stops, which makes `realpath` several times faster. The
    /// host's files in /proc may then look like links, so it is for code that resolves none of them.
    pub spares_links: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Hold {
    #[default]
    Nothing,
    Changes,
    Everything,
}

/// Makes a process and its descendants repeat themselves: their wall clock is held at `time`, and
/// their random bytes follow from `seed`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seeded {
    pub time: SystemTime,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Decision {
    Proceed,
    /// A write takes half of its bytes, as when the disk fills. Any other call fails with ENOSPC.
    Shorten,
    Fail(i32),
    Kill,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    /// Opens for reading.
    Read,
    List,
    /// Opens for writing, but neither makes nor empties the file.
    Open,
    Create,
    Truncate,
    Write,
    Rename,
    Unlink,
    MakeDir,
    Link,
    Chmod,
    /// Takes a lock, waiting for it.
    Lock,
    TryLock,
    Unlock,
    Connect,
    /// Changes a time, an owner or an extended attribute, or makes a FIFO or a socket. Never held.
    Attribute,
    /// Maps a file for writing. Never held, and the writes that follow are no calls.
    Map,
    /// Asks whether a file is there, as `stat` does.
    Look,
}

impl Operation {
    pub const ON_FILES: [Self; 14] = {
        use Operation::*;
        [
            Read, List, Open, Create, Truncate, Write, Rename, Unlink, MakeDir, Link, Chmod, Lock,
            TryLock, Unlock,
        ]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::List => "list",
            Self::Open => "open",
            Self::Create => "create",
            Self::Truncate => "truncate",
            Self::Write => "write",
            Self::Rename => "rename",
            Self::Unlink => "unlink",
            Self::MakeDir => "mkdir",
            Self::Link => "link",
            Self::Chmod => "chmod",
            Self::Lock => "lock",
            Self::TryLock => "try-lock",
            Self::Unlock => "unlock",
            Self::Connect => "connect",
            Self::Attribute => "attribute",
            Self::Map => "map",
            Self::Look => "look",
        }
    }

    pub fn is_change(self) -> bool {
        use Operation::*;
        matches!(self, Create | Truncate | Write | Rename | Unlink | MakeDir | Link | Chmod)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SystemCall {
    pub operation: Operation,
    /// With links resolved. For a connection, the address, or a name that the world lacks.
    pub path: String,
    /// What a rename moves.
    pub from: Option<String>,
    /// The file that a hard link gives another name.
    pub linked: Option<String>,
    /// Whether an open allows reading.
    pub reads: bool,
    /// The start and length of an `fcntl` lock.
    pub range: Option<(i64, i64)>,
}

/// A process that died of a signal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Death {
    pub signal: i32,
    pub command: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    /// As a shell reports it.
    pub fn code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Held {
        thread: i32,
        call: SystemCall,
    },
    /// A lock that would have waited ends with EAGAIN here, and is then held again.
    Done {
        thread: i32,
        call: SystemCall,
        errno: Option<i32>,
    },
    /// A thread died before its call was done.
    Gone {
        thread: i32,
    },
    Started {
        pid: i32,
        argv: Vec<String>,
        /// The pipe that it has as descriptor 2.
        stderr: Option<PathBuf>,
    },
    /// A write to a pipe on descriptor 2.
    Printed {
        pipe: PathBuf,
        bytes: Vec<u8>,
    },
    /// A process wrote the first line of a Python traceback by itself.
    TracebackBegun,
    Input {
        pid: i32,
        bytes: Vec<u8>,
    },
    Ended {
        pid: i32,
        exit: Exit,
    },
    Crashed(Death),
    /// A descendant died of a SIGKILL that was not ours.
    Killed(Death),
    /// A held clock was moved on, since a process was waiting for it.
    ClockMoved,
    NotStarted(String),
    /// The world went past a limit, or the tap could not do its work.
    Trouble(String),
    /// The process that was spawned has ended. Its descendants may live on.
    Exited(Exit),
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize, fds: &[RawFd]) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    let rights = [ControlMessage::ScmRights(fds)];
    let control = if fds.is_empty() { &[][..] } else { &rights };
    let parts = [IoSlice::new(&frame)];
    let sent = uninterrupted(|| {
        sendmsg::<()>(socket.as_raw_fd(), &parts, control, MsgFlags::MSG_NOSIGNAL, None)
    })?;
    socket.write_all(&frame[sent..])
}

/// Answers a request for descriptors.
pub fn send_fds(socket: &UnixStream, fds: io::Result<Vec<OwnedFd>>) -> io::Result<()> {
    let raw: Vec<_> = fds.iter().flatten().map(AsRawFd::as_raw_fd).collect();
    send(socket, &fds.as_ref().map(drop).map_err(ToString::to_string), &raw)
}

pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut header = [0; 4];
    let mut control = nix::cmsg_space!([RawFd; 8]);
    let (received, fds) = uninterrupted(|| {
        let mut parts = [IoSliceMut::new(&mut header)];
        let flags = MsgFlags::MSG_CMSG_CLOEXEC;
        let message = recvmsg::<()>(socket.as_raw_fd(), &mut parts, Some(&mut control), flags)?;
        let mut fds = Vec::new();
        for control in message.cmsgs()? {
            if let ControlMessageOwned::ScmRights(raw) = control {
                // SAFETY: the kernel has just made these descriptors, and nothing else owns them.
                fds.extend(raw.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
            }
        }
        Ok((message.bytes, fds))
    })?;
    socket.read_exact(&mut header[received..])?;
    let mut body = vec![0; u32::from_le_bytes(header) as usize];
    socket.read_exact(&mut body)?;
    Ok((postcard::from_bytes(&body).map_err(io::Error::other)?, fds))
}

pub fn uninterrupted<T>(mut call: impl FnMut() -> nix::Result<T>) -> nix::Result<T> {
    loop {
        match call() {
            Err(Errno::EINTR) => {}
            result => return result,
        }
    }
}
