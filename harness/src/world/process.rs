//! A process of a world, as the harness sees it. A thread collects what it prints and reports.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use nix::sys::termios::{LocalFlags, tcgetattr};

use super::World;
use super::wire::{self, Death, Event, Exit, Launch, Request};

const MAX_OUTPUT_BYTES: usize = 8 << 20;
const MAX_EVENTS: usize = 200_000;
/// A full terminal tells nobody that its process has ended, so a writer looks this often.
const EXIT_CHECK: Duration = Duration::from_millis(50);

pub enum Streams {
    /// Pipes, with these bytes on stdin.
    Pipes(Vec<u8>),
    /// The same, and a two-way channel on descriptor 3.
    Channel(Vec<u8>),
    /// A new terminal, whose output counts as stdout.
    Terminal { rows: u16, columns: u16 },
    /// The harness's own.
    Inherit,
}

#[derive(Default)]
pub struct RawOutput {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub channel: Vec<u8>,
    pub events: VecDeque<Event>,
    pub exit: Option<Exit>,
    /// Why the program could not be started. Set before `exit`.
    pub not_started: Option<String>,
    /// Of its descendants.
    pub crashes: Vec<Death>,
    pub killed: Option<Death>,
    pub has_begun_a_traceback: bool,
    /// Set when the process went past a limit, the tap failed, or the world ended under it.
    pub trouble: Option<String>,
}

#[derive(Default)]
struct Inbox {
    seen: Mutex<RawOutput>,
    changed: Condvar,
}

impl Inbox {
    fn lock(&self) -> MutexGuard<'_, RawOutput> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Lets another look at what a process prints and reports.
#[derive(Clone)]
pub struct SharedOutput(Arc<Inbox>);

impl SharedOutput {
    pub fn lock(&self) -> MutexGuard<'_, RawOutput> {
        self.0.lock()
    }
}

pub struct Process<'w> {
    world: &'w World,
    job: i32,
    shared: Arc<Inbox>,
    channel: Option<UnixStream>,
    terminal: Option<File>,
}

type Feed = (File, fn(&mut RawOutput) -> &mut Vec<u8>);

impl<'w> Process<'w> {
    pub(super) fn start(world: &'w World, launch: Launch, streams: Streams) -> io::Result<Self> {
        let (events, their_events) = UnixStream::pair()?;
        let mut theirs: Vec<OwnedFd> = vec![their_events.into()];
        let mut sources: Vec<Feed> = Vec::new();
        let (mut channel, mut terminal) = (None, None);
        let wants_channel = matches!(streams, Streams::Channel(_));
        match streams {
            Streams::Pipes(input) | Streams::Channel(input) => {
                let (stdin, mut feed) = io::pipe()?;
                if !input.is_empty() {
                    std::thread::Builder::new().spawn(move || feed.write_all(&input))?;
                }
                let ((stdout, their_stdout), (stderr, their_stderr)) = (io::pipe()?, io::pipe()?);
                theirs.extend([stdin.into(), their_stdout.into(), their_stderr.into()]);
                sources.push((OwnedFd::from(stdout).into(), |seen| &mut seen.stdout));
                sources.push((OwnedFd::from(stderr).into(), |seen| &mut seen.stderr));
            }
            Streams::Terminal { rows, columns } => {
                let [master, slave] = world.keeper.ask_for_fds(&Request::OpenTerminal)?;
                super::terminal::resize(master.as_fd(), rows, columns)?;
                fcntl(&master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
                theirs.extend([slave.try_clone()?, slave.try_clone()?, slave]);
                sources.push((master.try_clone()?.into(), |seen| &mut seen.stdout));
                terminal = Some(master.into());
            }
            Streams::Inherit => {
                theirs.push(io::stdin().as_fd().try_clone_to_owned()?);
                theirs.push(io::stdout().as_fd().try_clone_to_owned()?);
                theirs.push(io::stderr().as_fd().try_clone_to_owned()?);
            }
        }
        if wants_channel {
            let (ours, their_end) = UnixStream::pair()?;
            theirs.push(their_end.into());
            sources.push((OwnedFd::from(ours.try_clone()?).into(), |seen| &mut seen.channel));
            channel = Some(ours);
        }
        let fds: Vec<_> = theirs.iter().map(AsFd::as_fd).collect();
        let request = Request::Spawn { launch, terminal: terminal.is_some() };
        let (job, _) = world.keeper.ask_with(&request, &fds)?;
        let shared = Arc::new(Inbox::default());
        let collector = Arc::clone(&shared);
        std::thread::Builder::new().spawn(move || collect(&collector, &events, sources))?;
        Ok(Self { world, job, shared, channel, terminal })
    }

    pub fn share(&self) -> SharedOutput {
        SharedOutput(Arc::clone(&self.shared))
    }

    pub fn output(&self) -> MutexGuard<'_, RawOutput> {
        self.shared.lock()
    }

    /// Waits until `ready` gives a value. `Ok(None)` means that the deadline passed.
    pub fn wait_for<T>(
        &self,
        deadline: Instant,
        mut ready: impl FnMut(&mut RawOutput) -> Option<T>,
    ) -> io::Result<Option<T>> {
        let mut seen = self.output();
        loop {
            if let Some(trouble) = &seen.trouble {
                return Err(io::Error::other(trouble.clone()));
            }
            if let Some(value) = ready(&mut seen) {
                return Ok(Some(value));
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(None);
            };
            let woken = self.shared.changed.wait_timeout(seen, left);
            seen = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    pub fn wait(&self, deadline: Instant) -> io::Result<Option<Exit>> {
        self.wait_for(deadline, |seen| seen.exit)
    }

    /// Writes to the channel, giving up if the process stops reading.
    pub fn send(&self, bytes: &[u8], patience: Duration) -> io::Result<()> {
        let mut channel = self.channel.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        channel.set_write_timeout(Some(patience))?;
        channel.write_all(bytes)
    }

    /// Sends all that there is to send, without waiting for the process to read it.
    pub fn send_and_end(&self, bytes: Vec<u8>) -> io::Result<()> {
        let mut channel = self.channel.as_ref().ok_or(io::ErrorKind::NotConnected)?.try_clone()?;
        let send =
            move || channel.write_all(&bytes).and_then(|()| channel.shutdown(Shutdown::Write));
        std::thread::Builder::new().spawn(send).map(drop)
    }

    pub fn terminal(&self) -> io::Result<&File> {
        Ok(self.terminal.as_ref().ok_or(io::ErrorKind::NotConnected)?)
    }

    /// Whether the terminal hands over each key as it comes, as it does for a line editor.
    pub fn terminal_is_raw(&self) -> io::Result<bool> {
        Ok(!tcgetattr(self.terminal()?)?.local_flags.contains(LocalFlags::ICANON))
    }

    /// Whether the terminal itself shows what is typed.
    pub fn terminal_echoes(&self) -> io::Result<bool> {
        Ok(tcgetattr(self.terminal()?)?.local_flags.contains(LocalFlags::ECHO))
    }

    /// Types on the terminal. False if the deadline passed, or the process ended, while the
    /// terminal was not reading.
    pub fn send_to_terminal(&self, mut bytes: &[u8], deadline: Instant) -> io::Result<bool> {
        let mut terminal = self.terminal()?;
        while !bytes.is_empty() {
            match terminal.write(bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(error) if error.raw_os_error() == Some(libc::EIO) => return Ok(false),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let left = deadline.saturating_duration_since(Instant::now());
                    if left.is_zero() || self.wait(Instant::now())?.is_some() {
                        return Ok(false);
                    }
                    let patience = left.min(EXIT_CHECK).try_into().map_err(io::Error::other)?;
                    let mut fds = [PollFd::new(terminal.as_fd(), PollFlags::POLLOUT)];
                    wire::uninterrupted(|| poll::<PollTimeout>(&mut fds, patience))?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// Signals the process itself. SIGKILL goes to all its descendants too.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        self.world.signal(self.job, signal)
    }
}

/// Runs until the world closes `events`, so that a daemon left behind never blocks on a full pipe.
fn collect(shared: &Inbox, events: &UnixStream, mut sources: Vec<Feed>) {
    loop {
        let fds = sources.iter().map(|source| source.0.as_fd()).chain([events.as_fd()]);
        let mut ready = readable(fds, PollTimeout::NONE);
        let has_event = ready.pop() == Some(true);
        read_ready(shared, &mut sources, &ready);
        if has_event {
            let Ok((event, _)) = wire::receive(events) else {
                break;
            };
            if matches!(event, Event::Exited(_)) {
                drain(shared, &mut sources);
            }
            let mut seen = shared.lock();
            match event {
                Event::Exited(exit) => seen.exit = Some(exit),
                Event::Trouble(why) => drop(seen.trouble.get_or_insert(why)),
                Event::NotStarted(why) => seen.not_started = Some(why),
                Event::Killed(crash) => seen.killed = Some(crash),
                Event::TracebackBegun => seen.has_begun_a_traceback = true,
                Event::Crashed(crash) if seen.crashes.len() < MAX_EVENTS => {
                    seen.crashes.push(crash)
                }
                _ if seen.events.len() >= MAX_EVENTS => {
                    seen.trouble = Some(format!("it made more than {MAX_EVENTS} recorded calls"));
                }
                event => seen.events.push_back(event),
            }
        }
        shared.changed.notify_all();
    }
    let mut seen = shared.lock();
    if seen.exit.is_none() {
        seen.trouble.get_or_insert("the world ended early".into());
    }
    shared.changed.notify_all();
}

/// Takes what was printed before the exit. Bounded, since a descendant may print for ever.
fn drain(shared: &Inbox, sources: &mut Vec<Feed>) {
    for _ in 0..64 {
        let ready = readable(sources.iter().map(|source| source.0.as_fd()), PollTimeout::ZERO);
        if !ready.contains(&true) {
            break;
        }
        read_ready(shared, sources, &ready);
    }
}

fn readable<'a>(fds: impl Iterator<Item = BorrowedFd<'a>>, timeout: PollTimeout) -> Vec<bool> {
    let mut fds: Vec<_> = fds.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
    let _ = wire::uninterrupted(|| poll(&mut fds, timeout));
    fds.iter().map(|fd| fd.any().unwrap_or(true)).collect()
}

fn read_ready(shared: &Inbox, sources: &mut Vec<Feed>, ready: &[bool]) {
    let mut ready = ready.iter();
    let mut chunk = [0; 1 << 16];
    sources.retain_mut(|(file, buffer)| {
        if ready.next() != Some(&true) {
            return true;
        }
        let length = match file.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return true,
            read => read.unwrap_or(0),
        };
        let mut seen = shared.lock();
        if seen.exit.is_some() {
            // What a daemon prints later belongs to no step.
        } else if buffer(&mut seen).len() + length > MAX_OUTPUT_BYTES {
            seen.trouble = Some(format!("it printed more than {} MiB", MAX_OUTPUT_BYTES >> 20));
        } else {
            buffer(&mut seen).extend_from_slice(&chunk[..length]);
        }
        length > 0
    });
}
