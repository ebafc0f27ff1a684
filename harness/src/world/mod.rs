//! A throwaway machine: the sandbox, the tap and the processes in it. Knows nothing of Hermes.
//!
//! The harness holds a [`World`], one end of a socket. At the other end is the world's first
//! process (`inside`), which does all file work and traces every other process (`tap`).
//! The world ends when the socket closes, however the harness dies.
#![allow(unsafe_code)]

mod identity;
mod inside;
mod keeper;
mod mount;
mod plan;
mod process;
mod refusal;
mod saved;
mod site;
mod tap;
pub mod terminal;
#[cfg(test)]
pub mod tests;
mod wire;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use nix::sys::signal::Signal;
use serde::de::DeserializeOwned;

use keeper::Keeper;
pub use mount::Mount;
pub use plan::{Isolation, LOOPBACK_NAMES, Layout, NamedHost, Plan, USER_NAME};
pub use process::{Process, SharedOutput, Streams};
pub use refusal::{Refusal, SetUpStage};
pub use saved::{Contents, Saved};
pub use site::Ground;
use wire::Request;
pub use wire::{
    Death, Decision, Entry, Event, Exit, FileInfo, FileKind, FileOp, Hold, Launch, Operation,
    Seeded, SystemCall, Trace,
};

/// The isolation that the first world got, and why it was not namespaces.
static CHOSEN: OnceLock<(Isolation, Option<Refusal>)> = OnceLock::new();

pub struct World {
    keeper: Keeper,
    pub layout: Layout,
}

impl World {
    /// Lets the next world's keeper load while the caller gets its plan ready.
    pub fn expect_one() {
        Keeper::start_early();
    }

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

    /// Makes something with the isolation that worlds get here. Where that is namespaces, this
    /// saves the empty world that [`World::isolation`] starts.
    pub fn with_isolation<T, E>(
        make: impl Fn(Isolation) -> Result<T, E>,
    ) -> Result<Result<T, E>, Refusal> {
        if CHOSEN.get().is_none()
            && Isolation::forced()?.is_none()
            && let Ok(made) = make(Isolation::Namespaces)
        {
            let _ = CHOSEN.set((Isolation::Namespaces, None));
            return Ok(Ok(made));
        }
        Self::isolation().map(make)
    }

    pub fn start_with(plan: &Plan, isolation: Isolation) -> Result<Self, Refusal> {
        Ground::open(isolation, USER_NAME)?.build(plan)
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request) -> io::Result<T> {
        Ok(self.keeper.ask_with(request, &[])?.0)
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

    /// Copies the clock, and every folder that the world's processes keep files in.
    pub fn save(&self) -> io::Result<Arc<Saved>> {
        self.ask(&Request::Save(None))
    }

    /// Copies only these paths, to be looked at.
    pub fn save_only(&self, paths: Vec<PathBuf>) -> io::Result<Saved> {
        self.ask(&Request::Save(Some(paths)))
    }

    /// Puts the files and the clock back. It ends no process.
    pub fn restore(&self, saved: &Arc<Saved>) -> io::Result<()> {
        self.ask(&Request::Restore(Arc::clone(saved)))
    }

    /// Empties the home, the temp folder, /dev/shm and the host's mounts.
    pub fn clear(&self) -> io::Result<()> {
        self.ask(&Request::Clear)
    }

    /// What the world's wall clock shows: the real time, if the plan has no clock.
    pub fn now(&self) -> io::Result<SystemTime> {
        self.ask(&Request::Now)
    }

    /// Moves the plan's clock, for running processes too.
    pub fn advance_clock(&self, by: Duration) -> io::Result<()> {
        self.ask(&Request::AdvanceClock(by))
    }

    /// Kills every process, and returns once all are gone.
    pub fn end_processes(&self) -> io::Result<()> {
        self.ask(&Request::EndProcesses)
    }

    pub fn has_processes(&self) -> io::Result<bool> {
        self.ask(&Request::HasProcesses)
    }

    /// Replaces the contents of one of the fake host's files under /proc.
    pub fn replace_host_file(&self, path: &str, bytes: Vec<u8>) -> io::Result<()> {
        let path = self.layout.host_files().join(path);
        self.change(vec![FileOp::Remove(path.clone()), FileOp::File(path, bytes)])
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
