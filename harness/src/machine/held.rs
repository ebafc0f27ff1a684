//! A command that stops at each call on the watched files until it is let go.

use std::collections::{HashSet, VecDeque};
use std::path::Path;

use nix::sys::signal::Signal;

use super::{Command, Conclusion, Handle, Machine, SpawnOptions, Watcher};
use crate::outcome::Halt;
use crate::world::{Decision, Event, Operation, SystemCall};

const LOOKS_OF_A_WAITER: usize = 5;

pub struct Held<'m> {
    handle: Handle<'m>,
    watcher: &'m Watcher<'m>,
    /// The locks that this command found taken. They are watched wherever they are, or it would
    /// wait for ever for an action that we are holding.
    contested: HashSet<String>,
    /// What it has made itself, and so cannot be waiting for.
    made: HashSet<String>,
    /// The folder that it last failed to make, if it has changed nothing since.
    last_refused: Option<String>,
    /// The file of another's that it last found still there, and how often in a row.
    last_seen: Option<(String, usize)>,
    queue: VecDeque<(i32, SystemCall)>,
    /// Each call that has succeeded, held or not.
    pub done: Vec<SystemCall>,
    /// Whether its held clock was moved on.
    pub has_waited: bool,
}

impl Machine {
    /// Runs the command up to its first watched call.
    pub fn spawn_held<'m>(
        &'m self,
        command: &Command,
        watcher: &'m Watcher<'m>,
        options: &SpawnOptions,
    ) -> Result<Held<'m>, Halt> {
        let handle = self.spawn(command, options.clone())?;
        let (contested, made, last_refused, last_seen, queue, done, has_waited) =
            Default::default();
        let mut held = Held {
            handle,
            watcher,
            contested,
            made,
            last_refused,
            last_seen,
            queue,
            done,
            has_waited,
        };
        held.advance()?;
        Ok(held)
    }
}

impl Held<'_> {
    /// The call at which it is held, or `None` once it has ended.
    pub fn pending(&self) -> Option<&SystemCall> {
        self.queue.front().map(|(_, call)| call)
    }

    /// Whether it has found that another holds a lock at this path.
    pub fn contests(&self, path: &str) -> bool {
        self.contested.contains(path)
    }

    /// Decides the pending call and runs on to the next. Gives the call's errno if it failed.
    pub fn go(&mut self, decision: Decision) -> Result<Option<i32>, Halt> {
        let Some((thread, _)) = self.queue.pop_front() else { return Ok(None) };
        self.handle.machine.world.release(thread, decision)?;
        let errno = loop {
            match self.next_event()? {
                Some(Event::Done { thread: done, errno, .. }) if done == thread => break errno,
                Some(Event::Gone { thread: gone }) if gone == thread => break Some(libc::ESRCH),
                None => break Some(libc::ESRCH),
                Some(_) => {}
            }
        };
        if matches!(decision, Decision::Kill) {
            while self.next_event()?.is_some() {}
        }
        self.advance()?;
        Ok(errno)
    }

    /// Takes in the news, and waits if there is no call to decide.
    pub fn advance(&mut self) -> Result<(), Halt> {
        loop {
            let output = self.handle.process.output();
            let has_news = !output.events.is_empty() || output.exit.is_some();
            drop(output);
            if (!has_news && !self.queue.is_empty()) || self.next_event()?.is_none() {
                return Ok(());
            }
        }
    }

    /// `None` once the command has ended.
    fn next_event(&mut self) -> Result<Option<Event>, Halt> {
        let deadline = self.handle.deadline;
        let next =
            self.handle.process.wait_for(deadline, |output| match output.events.pop_front() {
                None if output.exit.is_none() => None,
                event => Some(event),
            })?;
        let in_time = next.filter(|_| std::time::Instant::now() < deadline);
        let Some(event) = in_time.ok_or_else(|| self.handle.timed_out(""))? else {
            self.queue.clear();
            return Ok(None);
        };
        self.handle.note(&event);
        match &event {
            Event::Held { thread, call }
                if (call.operation != Operation::Look && self.watcher.covers(call))
                    || self.contests(&call.path) =>
            {
                self.queue.push_back((*thread, call.clone()));
            }
            Event::Held { thread, .. } => {
                self.handle.machine.world.release(*thread, Decision::Proceed)?
            }
            Event::Done { call, errno, .. } => {
                self.learn(call, *errno);
                self.done.extend(errno.is_none().then(|| call.clone()));
            }
            Event::ClockMoved => self.has_waited = true,
            Event::Gone { thread } => self.queue.retain(|(held, _)| held != thread),
            _ => {}
        }
        Ok(Some(event))
    }

    fn learn(&mut self, call: &SystemCall, errno: Option<i32>) {
        use Operation::{Create, Link, Lock, MakeDir, TryLock};
        let is_taken = match (call.operation, errno) {
            (Lock | TryLock, Some(libc::EAGAIN)) => true,
            (Create | Link, Some(libc::EEXIST)) => self.is_made_by_another(call),
            // Programs make sure of a folder by making it, so only a retry shows a lock.
            (MakeDir, Some(libc::EEXIST)) => {
                self.last_refused.replace(call.path.clone()).is_some_and(|last| last == call.path)
                    && self.is_made_by_another(call)
            }
            // So does looking again and again, which is how a shell's `set -C` waits.
            (Operation::Look, None) if self.is_made_by_another(call) => {
                let earlier = self.last_seen.take().filter(|(path, _)| *path == call.path);
                let count = earlier.map_or(1, |(_, count)| count + 1);
                self.last_seen = Some((call.path.clone(), count));
                count >= LOOKS_OF_A_WAITER
            }
            (operation, None) if operation.is_change() => {
                self.last_refused = None;
                self.made.insert(call.path.clone());
                if matches!(operation, Link | Operation::Rename) {
                    self.watcher.follow(Path::new(&call.path));
                }
                false
            }
            _ => false,
        };
        self.contested.extend(is_taken.then(|| call.path.clone()));
    }

    fn is_made_by_another(&self, call: &SystemCall) -> bool {
        let layout = &self.handle.machine.world.layout;
        let listed = Path::new(&call.path).strip_prefix(&layout.home).ok();
        let was_there =
            [&layout.home, &layout.tmp, &layout.shm].iter().any(|top| **top == call.path)
                || listed
                    .is_some_and(|path| self.watcher.before.get(&path.to_string_lossy()).is_some());
        !was_there && !self.made.contains(&call.path)
    }

    /// Kills what is left of it, which nobody would let go again.
    pub fn conclude(mut self, interrupted: bool) -> Conclusion {
        let ended = self.handle.signal(Signal::SIGKILL).and_then(|()| self.handle.wait());
        self.handle.conclude(interrupted).after(ended)
    }
}
