//! A command that stops at each call on the watched files until it is let go.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use nix::sys::signal::Signal;

use super::Machine;
use super::handle::{Concluded, Handle, Recording, SpawnOptions};
use crate::outcome::Halt;
use crate::scenario::{Command, Watch};
use crate::world::{Call, Decision, Event, Operation};

pub struct Held<'s> {
    pub running: Handle<'s>,
    watch: Watch,
    /// Locks outside the watched files that this command found taken. They are watched too,
    /// or it would wait for ever for an actor that we are holding.
    contested: HashSet<String>,
    queue: VecDeque<(i32, Call)>,
}

impl Machine {
    /// Runs the command up to its first watched call.
    pub fn start_held(
        &self,
        command: &Command,
        watch: &Watch,
        timeout: Duration,
        recording: Recording,
    ) -> Result<Held<'_>, Halt> {
        let running = self.start_in_manner(
            command,
            timeout,
            recording,
            SpawnOptions { hold: true, ..SpawnOptions::default() },
        )?;
        let mut held = Held {
            running,
            watch: watch.clone(),
            contested: HashSet::new(),
            queue: VecDeque::new(),
        };
        held.advance()?;
        Ok(held)
    }
}

impl Held<'_> {
    /// The call at which it is held, or `None` once it has ended.
    pub fn pending(&self) -> Option<&Call> {
        self.queue.front().map(|(_, call)| call)
    }

    /// Decides the pending call and runs on to the next. Gives the call's errno if it failed.
    pub fn go(&mut self, decision: Decision) -> Result<Option<i32>, Halt> {
        let Some((thread, _)) = self.queue.pop_front() else { return Ok(None) };
        self.running.machine.world.release(thread, decision)?;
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
            let seen = self.running.process.output();
            let has_news = !seen.events.is_empty() || seen.exit.is_some();
            drop(seen);
            if (!has_news && !self.queue.is_empty()) || self.next_event()?.is_none() {
                return Ok(());
            }
        }
    }

    /// `None` once the command has ended.
    fn next_event(&mut self) -> Result<Option<Event>, Halt> {
        let (world, deadline) = (&self.running.machine.world, self.running.deadline);
        let next =
            self.running.process.wait_for(deadline, |seen| match seen.events.pop_front() {
                None if seen.exit.is_none() => None,
                event => Some(event),
            })?;
        let in_time = next.filter(|_| std::time::Instant::now() < deadline);
        let Some(event) = in_time.ok_or_else(|| self.running.timed_out(""))? else {
            self.queue.clear();
            return Ok(None);
        };
        self.running.note(&event);
        match &event {
            Event::Held { thread, call }
                if self.watch.covers(call, &world.layout)
                    || self.contested.contains(&call.path) =>
            {
                self.queue.push_back((*thread, call.clone()));
            }
            Event::Held { thread, .. } => world.release(*thread, Decision::Proceed)?,
            Event::Done { call, errno: Some(libc::EAGAIN), .. }
                if matches!(call.operation, Operation::Lock | Operation::TryLock) =>
            {
                self.contested.insert(call.path.clone());
            }
            Event::Gone { thread } => self.queue.retain(|(held, _)| held != thread),
            _ => {}
        }
        Ok(Some(event))
    }

    /// Kills what is left of it, which nobody would let go again.
    pub fn conclude(mut self, interfered: bool) -> Concluded {
        let ended = self.running.signal(Signal::SIGKILL).and_then(|()| self.running.wait());
        let (fields, result) = self.running.conclude(interfered);
        (fields, ended.and(result))
    }
}
