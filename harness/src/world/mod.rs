//! A throwaway machine: the sandbox, the tap and the processes in it. Knows nothing of Hermes.
//!
//! The harness holds a [`World`], one end of a socket. At the other end is the world's first
//! process (`inside`), which does all file work and traces every other process (`tap`).
//! The world ends when the socket closes, however the harness dies.
#![allow(unsafe_code)]

mod inside;
mod plan;
mod process;
mod refusal;
mod tap;
pub mod terminal;
mod wire;

use std::ffi::OsString;
use std::io;
use std::net::{Shutdown, TcpListener};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock, PoisonError};

use nix::sys::signal::Signal;
use serde::de::DeserializeOwned;

pub use plan::{Isolation, Layout, Plan};
pub use process::{Process, Streams};
pub use refusal::{Refusal, Stage};
use wire::Request;
pub use wire::{
    Call, Decision, Entry, Event, Exit, FileInfo, FileOp, Kind, Launch, Operation, Trace,
};

/// The isolation that the first world got, and why it was not namespaces.
static CHOSEN: OnceLock<(Isolation, Option<Refusal>)> = OnceLock::new();

pub struct World {
    socket: Mutex<UnixStream>,
    keeper: Child,
    pub layout: Layout,
}

impl World {
    /// Starts a world with the best isolation that this machine allows.
    pub fn start(plan: &Plan) -> Result<Self, Refusal> {
        if let Some(isolation) = Isolation::forced()?.or(CHOSEN.get().map(|chosen| chosen.0)) {
            return Self::start_with(plan, isolation);
        }
        match Self::start_with(plan, Isolation::Namespaces) {
            Err(refusal) if refusal.is_of_namespaces() => {
                let world = Self::start_with(plan, Isolation::Light)
                    .map_err(|second| second.after(&refusal))?;
                if CHOSEN.set((Isolation::Light, Some(refusal.clone()))).is_ok() {
                    crate::text::notice(refusal.fallback_notice());
                }
                Ok(world)
            }
            started => started.inspect(|_| drop(CHOSEN.set((Isolation::Namespaces, None)))),
        }
    }

    /// The isolation that worlds get here. Starts at most one empty world to find out.
    pub fn isolation() -> Result<Isolation, Refusal> {
        match CHOSEN.get() {
            Some((isolation, _)) => Ok(*isolation),
            None => {
                let isolation = Self::start(&Plan::default())?.layout.isolation;
                Ok(CHOSEN.get_or_init(|| (isolation, None)).0)
            }
        }
    }

    pub fn start_with(plan: &Plan, isolation: Isolation) -> Result<Self, Refusal> {
        let refused = |error: io::Error| Refusal::new(Stage::Start, error);
        let (socket, theirs) = UnixStream::pair().map_err(refused)?;
        // `unshare` needs a process with one thread, so the world starts from a new one.
        let keeper = Command::new("/proc/self/exe")
            .arg0("init")
            .arg("--hermes-sim-world")
            .env_clear()
            .env(inside::marker(), "1")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(refused)?;
        let mut world = Self {
            socket: Mutex::new(socket),
            keeper,
            layout: Layout::new(isolation, Path::new("/")),
        };
        let request = (plan, isolation, plan::scratch_parent());
        let (started, _): (Result<Layout, Refusal>, _) =
            world.exchange(&request, &[]).map_err(refused)?;
        world.layout = started?;
        Ok(world)
    }

    fn exchange<T: DeserializeOwned>(
        &self,
        message: &impl serde::Serialize,
        fds: &[BorrowedFd],
    ) -> io::Result<(T, Vec<OwnedFd>)> {
        let socket = self.socket.lock().unwrap_or_else(PoisonError::into_inner);
        let fds: Vec<_> = fds.iter().map(AsRawFd::as_raw_fd).collect();
        wire::send(&socket, message, &fds)
            .and_then(|()| wire::receive(&socket))
            .map_err(|error| io::Error::other(format!("the world ended early ({error})")))
    }

    fn ask_with<T: DeserializeOwned>(
        &self,
        request: &Request,
        fds: &[BorrowedFd],
    ) -> io::Result<(T, Vec<OwnedFd>)> {
        let (answer, fds): (Result<T, String>, _) = self.exchange(request, fds)?;
        Ok((answer.map_err(io::Error::other)?, fds))
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request) -> io::Result<T> {
        Ok(self.ask_with(request, &[])?.0)
    }

    fn ask_for_fds<const N: usize>(&self, request: &Request) -> io::Result<[OwnedFd; N]> {
        let ((), fds) = self.ask_with(request, &[])?;
        fds.try_into().map_err(|_| io::Error::other("too many open files; raise `ulimit -n`"))
    }

    pub fn change(&self, operations: Vec<FileOp>) -> io::Result<()> {
        self.ask(&Request::Change(operations))
    }

    /// The contents of a regular file, following links as a process of the world would.
    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.ask(&Request::Read(path.into())).map(serde_bytes::ByteBuf::into_vec)
    }

    pub fn inspect(&self, path: &Path) -> io::Result<Option<FileInfo>> {
        self.ask(&Request::Inspect(path.into()))
    }

    /// Everything below the home folder, sorted by path.
    pub fn list_home(&self) -> io::Result<Vec<Entry>> {
        self.ask(&Request::ListHome)
    }

    /// Remembers the home and temp folders for [`World::restore`].
    pub fn save(&self) -> io::Result<()> {
        self.ask(&Request::Save)
    }

    pub fn restore(&self) -> io::Result<()> {
        self.ask(&Request::Restore)
    }

    /// Replaces the contents of one of the fake host's files under /proc.
    pub fn replace_host_file(&self, path: &str, bytes: Vec<u8>) -> io::Result<()> {
        let path = self.layout.host_files().join(path);
        self.change(vec![FileOp::Remove(path.clone()), FileOp::File(path, bytes)])
    }

    /// A socket on a free loopback port that the world's processes can reach.
    pub fn listen(&self) -> io::Result<TcpListener> {
        let [listener] = self.ask_for_fds(&Request::Listen)?;
        Ok(listener.into())
    }

    pub fn spawn(&self, launch: Launch, streams: Streams) -> io::Result<Process<'_>> {
        Process::start(self, launch, streams)
    }

    fn signal(&self, job: i32, signal: Signal) -> io::Result<()> {
        self.ask(&Request::Signal(job, signal as i32))
    }

    /// Lets a held call go on, fails it, or kills its process.
    pub fn release(&self, thread: i32, decision: Decision) -> io::Result<()> {
        self.ask(&Request::Release(thread, decision))
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let socket = self.socket.get_mut().unwrap_or_else(PoisonError::into_inner);
        let _ = socket.shutdown(Shutdown::Both);
        let _ = self.keeper.wait();
    }
}

impl Launch {
    pub fn new(
        argv: impl IntoIterator<Item = impl Into<OsString>>,
        env: impl IntoIterator<Item = (String, String)>,
        cwd: impl Into<PathBuf>,
    ) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            env: env.into_iter().collect(),
            cwd: cwd.into(),
            trace: Trace::default(),
        }
    }
}
