//! The loop of a world's first process: answer the harness, and look after traced processes.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use serde::Serialize;
use serde_bytes::ByteBuf;

use super::{files, launch};
use crate::world::plan::{DISK_BYTES, Isolation, Layout};
use crate::world::tap::Tap;
use crate::world::wire::{self, FileOp, Request};

/// A temp folder has no size of its own, so light worlds measure theirs this often.
const DISK_CHECK_MILLIS: u16 = 1000;

struct Server<'a> {
    socket: &'a UnixStream,
    layout: &'a Layout,
    tap: Tap,
    saved: Vec<FileOp>,
}

pub fn until_closed(socket: &UnixStream, layout: &Layout, tap: Tap) {
    let mut server = Server { socket, layout, tap, saved: Vec::new() };
    let _ = server.run();
    server.tap.end_all();
}

impl Server<'_> {
    fn run(&mut self) -> io::Result<()> {
        SigSet::all().thread_block()?;
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        let children = SignalFd::with_flags(&Signal::SIGCHLD.into(), flags)?;
        let mut last_disk_check = Instant::now();
        let mut more_stops = false;
        loop {
            let mut fds = [self.socket.as_fd(), children.as_fd()]
                .map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            let timeout = if more_stops { PollTimeout::ZERO } else { DISK_CHECK_MILLIS.into() };
            wire::uninterrupted(|| poll(&mut fds, timeout))?;
            let asked = fds[0].any().unwrap_or(true);
            children.read_signal()?;
            more_stops = self.tap.attend();
            if asked {
                let (request, fds) = wire::receive(self.socket)?;
                self.answer(request, fds)?;
            }
            let due = last_disk_check.elapsed() > Duration::from_millis(DISK_CHECK_MILLIS.into());
            if self.layout.isolation == Isolation::Light && due {
                if files::is_full(self.layout) {
                    self.tap.over_limit(&format!(
                        "it filled the world's disk ({} GiB)",
                        DISK_BYTES >> 30
                    ));
                }
                last_disk_check = Instant::now();
            }
        }
    }

    fn reply(&self, result: io::Result<impl Serialize>) -> io::Result<()> {
        wire::send(self.socket, &result.map_err(|error| error.to_string()), &[])
    }

    fn reply_with_fds(&self, result: io::Result<Vec<OwnedFd>>) -> io::Result<()> {
        match result {
            Ok(fds) => {
                let raw: Vec<_> = fds.iter().map(AsRawFd::as_raw_fd).collect();
                wire::send(self.socket, &Ok::<(), String>(()), &raw)
            }
            Err(error) => self.reply(Err::<(), _>(error)),
        }
    }

    fn answer(&mut self, request: Request, mut fds: Vec<OwnedFd>) -> io::Result<()> {
        let layout = self.layout;
        match request {
            Request::Change(operations) => self
                .reply(operations.iter().try_for_each(|operation| files::apply(layout, operation))),
            Request::Read(path) => self.reply(files::read(&path).map(ByteBuf::from)),
            Request::Inspect(path) => self.reply(files::inspect(&path)),
            Request::ListHome => self.reply(files::list_home(layout)),
            Request::Save => {
                let result = files::save(layout).map(|saved| self.saved = saved);
                self.reply(result)
            }
            Request::Restore => self.reply(files::restore(layout, &self.saved)),
            Request::Listen => {
                let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map(OwnedFd::from);
                if let Ok(listener) = &listener {
                    self.tap.admit_listener(listener.as_fd());
                }
                self.reply_with_fds(listener.map(|listener| vec![listener]))
            }
            Request::OpenTerminal => {
                let pair = nix::pty::openpty(None, None).map_err(io::Error::from);
                self.reply_with_fds(pair.map(|pair| vec![pair.master, pair.slave]))
            }
            Request::Spawn { launch, terminal } => {
                let streams = fds.split_off(fds.len().min(1));
                let job = self.tap.filter(launch.trace).and_then(|filter| {
                    let events = fds.pop().ok_or(io::ErrorKind::InvalidInput)?;
                    let pid = launch::spawn(&launch, &streams, terminal, &filter)?;
                    Ok(self.tap.adopt(pid, launch.trace, events.into()))
                });
                self.reply(job)
            }
            Request::Signal(job, signal) => {
                self.tap.signal(job, signal);
                self.reply(Ok(()))
            }
            Request::Release(thread, decision) => {
                self.tap.release(thread, decision);
                self.reply(Ok(()))
            }
        }
    }
}
