//! Starts a program under the tap.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::prctl;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork, pause, setsid};
use seccompiler::BpfProgram;

use super::{exit, files};
use crate::world::refusal::{AtStage, Refusal, SetUpStage};
use crate::world::wire::{self, Event, Launch};

/// Forks a child that runs `then` once it is traced.
fn fork_traced(then: impl FnOnce() -> i32) -> io::Result<Pid> {
    let (mut gate, mut opener) = io::pipe()?;
    // A child inherits this flag, and cannot be traced without it.
    prctl::set_dumpable(true)?;
    // SAFETY: the world's first process has one thread.
    let ForkResult::Parent { child } = unsafe { fork() }? else {
        drop(opener);
        exit(if gate.read_exact(&mut [0]).is_ok() { then() } else { 126 })
    };
    prctl::set_dumpable(false)?;
    let options = Options::PTRACE_O_TRACESECCOMP
        | Options::PTRACE_O_TRACESYSGOOD
        | Options::PTRACE_O_TRACEFORK
        | Options::PTRACE_O_TRACEVFORK
        | Options::PTRACE_O_TRACEVFORKDONE
        | Options::PTRACE_O_TRACECLONE
        | Options::PTRACE_O_TRACEEXEC
        | Options::PTRACE_O_EXITKILL;
    ptrace::seize(child, options)?;
    opener.write_all(&[0])?;
    Ok(child)
}

/// Finds out whether this machine lets the tap work, while that can still be told as a refusal.
pub fn try_tracing() -> Result<(), Refusal> {
    let mut byte = [0];
    let child = fork_traced(|| {
        loop {
            pause()
        }
    })
    .at(SetUpStage::Tap)?;
    // The child has a copy of `byte` at the same address.
    let remote = [RemoteIoVec { base: byte.as_ptr() as usize, len: 1 }];
    let copied = process_vm_readv(child, &mut [IoSliceMut::new(&mut byte)], &remote)
        .and_then(|_| process_vm_writev(child, &[IoSlice::new(&byte)], &remote));
    kill(child, Signal::SIGKILL).and_then(|()| waitpid(child, None)).at(SetUpStage::Tap)?;
    copied.map(drop).at(SetUpStage::Memory)
}

pub fn spawn(
    launch: &Launch,
    fds: &[OwnedFd],
    terminal: bool,
    filter: &BpfProgram,
    events: &UnixStream,
) -> io::Result<Pid> {
    let (program, arguments) = launch.argv.split_first().ok_or(io::Error::other("no command"))?;
    if !launch.cwd.is_dir() {
        return Err(files::about(&launch.cwd, &io::Error::other("no such folder to start in")));
    }
    fork_traced(|| {
        let error = prepare(fds, terminal, filter).err().unwrap_or_else(|| {
            let mut command = Command::new(program);
            command.args(arguments).env_clear().envs(launch.env.iter().cloned());
            command.current_dir(&launch.cwd).exec()
        });
        let why = format!("cannot run {}: {error}", program.display());
        let _ = writeln!(io::stderr(), "hermes-sim: {why}");
        let _ = wire::send(events, &Event::NotStarted(why), &[]);
        if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
    })
}

fn prepare(fds: &[OwnedFd], terminal: bool, filter: &BpfProgram) -> io::Result<()> {
    setsid()?;
    // Moved out of the way first, since one of them may have the number that another needs.
    let moved: Result<Vec<_>, _> =
        fds.iter().map(|fd| fcntl(fd, FcntlArg::F_DUPFD_CLOEXEC(16))).collect();
    for (number, fd) in (0..).zip(moved?) {
        // SAFETY: this process is about to exec, and uses none of the descriptors that are replaced.
        Errno::result(unsafe { libc::dup2(fd, number) })?;
    }
    if terminal {
        // SAFETY: TIOCSCTTY takes a number, not a pointer.
        Errno::result(unsafe { libc::ioctl(io::stdin().as_raw_fd(), libc::TIOCSCTTY, 0) })?;
    }
    // Signals that the harness's caller ignores (`nohup`, `&`) must not be ignored in a world.
    for signal in Signal::iterator() {
        // SAFETY: installs no handler.
        unsafe { libc::signal(signal as i32, libc::SIG_DFL) };
    }
    SigSet::empty().thread_set_mask()?;
    seccompiler::apply_filter(filter).map_err(io::Error::other)
}
