//! The harness's end of the socket to a world, and the process that keeps that world.

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{inside, wire};

pub struct Keeper {
    socket: Mutex<UnixStream>,
    process: Child,
}

/// One that was started before it was needed.
static EARLY: Mutex<Option<Keeper>> = Mutex::new(None);

impl Keeper {
    pub fn start_early() {
        *EARLY.lock().unwrap_or_else(PoisonError::into_inner) = Self::spawn().ok();
    }

    pub fn start() -> io::Result<Self> {
        let early = EARLY.lock().unwrap_or_else(PoisonError::into_inner).take();
        early.map_or_else(Self::spawn, Ok)
    }

    fn spawn() -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        // `unshare` needs a process with one thread, so the world starts from a new one.
        let process = Command::new("/proc/self/exe")
            .arg0("init")
            .arg("--hermes-sim-world")
            .env_clear()
            .env(inside::marker(), "1")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { socket: Mutex::new(socket), process })
    }

    pub fn exchange<T: DeserializeOwned>(
        &self,
        message: &impl Serialize,
        fds: &[BorrowedFd],
    ) -> io::Result<(T, Vec<OwnedFd>)> {
        let socket = self.socket.lock().unwrap_or_else(PoisonError::into_inner);
        let fds: Vec<_> = fds.iter().map(AsRawFd::as_raw_fd).collect();
        wire::send(&socket, message, &fds)
            .and_then(|()| wire::receive(&socket))
            .map_err(|error| io::Error::other(format!("the world ended early ({error})")))
    }

    pub fn ask_with<T: DeserializeOwned>(
        &self,
        request: &impl Serialize,
        fds: &[BorrowedFd],
    ) -> io::Result<(T, Vec<OwnedFd>)> {
        let (answer, fds): (Result<T, String>, _) = self.exchange(request, fds)?;
        Ok((answer.map_err(io::Error::other)?, fds))
    }

    pub fn ask_for_fds<const N: usize>(
        &self,
        request: &impl Serialize,
    ) -> io::Result<[OwnedFd; N]> {
        let ((), fds) = self.ask_with(request, &[])?;
        fds.try_into().map_err(|_| io::Error::other("too many open files; raise `ulimit -n`"))
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let socket = self.socket.get_mut().unwrap_or_else(PoisonError::into_inner);
        let _ = socket.shutdown(Shutdown::Both);
        let _ = self.process.wait();
    }
}
