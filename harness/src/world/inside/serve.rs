//! The loop of a world's first process: answer the harness, and look after traced processes.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant, SystemTime};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use serde::Serialize;
use serde_bytes::ByteBuf;

use super::walk::Closed;
use super::{files, launch, saved};
use crate::world::plan::{DISK_BYTES, Isolation, Layout};
use crate::world::saved::Saved;
use crate::world::tap::{Clock, Tap};
use crate::world::wire::{self, Request};

/// A temp folder has no size of its own, so light worlds measure theirs this often.
const DISK_CHECK_MILLIS: u16 = 1000;

struct FirstProcess<'a> {
    socket: &'a UnixStream,
    layout: &'a Layout,
    tap: Tap,
}

pub fn until_closed(socket: &UnixStream, layout: &Layout, tap: Tap) {
    let mut server = FirstProcess { socket, layout, tap };
    let _ = server.run();
    server.tap.end_all();
}

impl FirstProcess<'_> {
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
                if files::is_full(self.layout, Closed::Leave) {
                    self.tap
                        .give_up(&format!("it filled the world's disk ({} GiB)", DISK_BYTES >> 30));
                }
                last_disk_check = Instant::now();
            }
        }
    }

    fn now(&self) -> SystemTime {
        self.tap.clock.as_ref().map_or_else(SystemTime::now, Clock::now)
    }

    fn reply(&self, result: io::Result<impl Serialize>) -> io::Result<()> {
        wire::send(self.socket, &result.map_err(|error| error.to_string()), &[])
    }

    fn answer(&mut self, request: Request, mut fds: Vec<OwnedFd>) -> io::Result<()> {
        let layout = self.layout;
        self.tap.follower.leave();
        match request {
            Request::Change(operations) => self
                .reply(operations.iter().try_for_each(|operation| files::apply(layout, operation))),
            Request::Read(path) => {
                self.reply(files::read(&self.tap.view.locate(&path)).map(ByteBuf::from))
            }
            Request::Inspect(path) => self.reply(files::inspect(&self.tap.view.locate(&path))),
            Request::ListHome => {
                self.reply(files::list_home(layout, Closed::Open(&|| self.tap.pause())))
            }
            Request::Save(only) => {
                let roots = only.unwrap_or_else(|| layout.saved_folders().collect());
                let nodes = saved::take(layout, &roots, Closed::Open(&|| self.tap.pause()));
                let (time, clock) = (self.now(), self.tap.clock.clone());
                self.reply(nodes.map(|nodes| Saved { nodes, time, clock }))
            }
            Request::Restore(copy) => {
                self.tap.clock = copy.clock.clone();
                self.tap.clock.iter_mut().for_each(|clock| clock.set(copy.time));
                self.reply(saved::restore(layout, &copy.nodes))
            }
            Request::Clear => self.reply(saved::clear(layout, layout.own_folders())),
            Request::Now => self.reply(Ok(self.now())),
            Request::AdvanceClock(by) => {
                let clock =
                    self.tap.clock.as_mut().ok_or(io::Error::other("the world has no clock"));
                let advanced = clock.and_then(|clock| clock.advance(by));
                self.reply(advanced)
            }
            Request::EndProcesses => {
                self.tap.end_all();
                self.reply(Ok(()))
            }
            Request::HasProcesses => self.reply(Ok(self.tap.has_processes())),
            Request::OpenTerminal => {
                let pair = nix::pty::openpty(None, None).map_err(io::Error::from);
                wire::send_fds(self.socket, pair.map(|pair| vec![pair.master, pair.slave]))
            }
            Request::Spawn { launch, terminal } => {
                let streams = fds.split_off(fds.len().min(1));
                let job = self.tap.filter(launch.trace).and_then(|filter| {
                    let events = UnixStream::from(fds.pop().ok_or(io::ErrorKind::InvalidInput)?);
                    let pid = launch::spawn(&launch, &streams, terminal, &filter, &events)?;
                    Ok(self.tap.adopt(pid, launch.trace, events))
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
