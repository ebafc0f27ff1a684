//! What the tap does before and after one system call.

use std::os::unix::ffi::OsStrExt;

use nix::errno::Errno;
use nix::unistd::Pid;

use super::calls::{self, Meaning};
use super::stop::{Stop, path_argument};
use super::view::Lookup;
use super::{Tap, describe, registers, resume};
use crate::world::plan::Isolation;
use crate::world::wire::{Call, Decision, Event, Operation};

const MAX_INPUT_BYTES: u64 = 1 << 20;

/// A call that is held, or whose end we wait for.
pub struct Pending {
    stop: Stop,
    call: Option<Call>,
    /// An argument that we replaced. Programs may rely on finding it as they left it.
    replaced: Option<usize>,
}

impl Tap {
    pub(super) fn before_call(&mut self, pid: Pid, job: Pid) {
        let known = Stop::read(pid).and_then(|stop| Some((calls::meaning(stop.number)?, stop)));
        let (Some((meaning, stop)), Some(trace)) =
            (known, self.jobs.get(&job).map(|job| job.trace))
        else {
            return resume(libc::PTRACE_CONT, pid, 0);
        };
        if trace.programs {
            self.note_program(&stop, meaning, job);
        }
        let call = trace.calls.then(|| describe::call(&stop, meaning, &self.view)).flatten();
        let replaced = match self.disguise(&stop, meaning) {
            Ok(replaced) => replaced,
            Err(result) => return self.finish_early(&stop, job, call, result),
        };
        if call.is_none() && replaced.is_none() {
            return resume(libc::PTRACE_CONT, pid, 0);
        }
        match call.clone().filter(|call| trace.hold && call.operation != Operation::Connect) {
            Some(call) => self.tell(job, &Event::Held { thread: pid.as_raw(), call }),
            None => resume(libc::PTRACE_SYSCALL, pid, 0),
        }
        if let Some(thread) = self.threads.get_mut(&pid) {
            thread.pending = Some(Pending { stop, call, replaced });
        }
    }

    /// Applies the fake host and light isolation. Gives the argument that was replaced, or as
    /// `Err` what the call must return without running.
    fn disguise(&mut self, stop: &Stop, meaning: Meaning) -> Result<Option<usize>, i64> {
        let failure = |errno: Errno| -(errno as i64);
        if self.view.layout.isolation == Isolation::Light && !matches!(meaning, Meaning::Stat(..)) {
            let threads: Vec<_> = self.threads.keys().copied().collect();
            self.policy.check(stop, meaning, &self.view.layout, &threads).map_err(failure)?;
        }
        let (target, follow) = match (meaning, stop.opening(meaning)) {
            (Meaning::Uname, _) => {
                return Err(self.view.answer_uname(stop).map_or_else(failure, |()| 0));
            }
            (Meaning::Unavailable, _) => return Err(failure(Errno::ENOSYS)),
            (Meaning::Stat(target, follow), _) => (target, stop.follows(follow)),
            (_, Some((target, flags))) if flags & libc::O_ACCMODE == libc::O_RDONLY => {
                (target, flags & libc::O_NOFOLLOW == 0)
            }
            _ => return Ok(None),
        };
        // An empty path asks about a descriptor that is open already.
        let named = path_argument(target)
            .filter(|&index| stop.bytes(stop.args[index], 1).is_some_and(|first| first != [0]));
        let (Some(index), Some(path)) = (named, stop.path(target)) else {
            return Ok(None);
        };
        let stopped = |pid| self.threads.get(&Pid::from_raw(pid)).map(|thread| thread.stopped);
        match self.view.look_up(stop, &path, follow, stopped) {
            Lookup::Real => Ok(None),
            Lookup::Refuse(errno) => Err(failure(errno)),
            Lookup::Instead(path) => {
                let address = stop.push(path.as_os_str().as_bytes()).map_err(failure)?;
                registers::set_argument(stop.thread, index, address).map_err(failure)?;
                Ok(Some(index))
            }
        }
    }

    fn finish_early(&self, stop: &Stop, job: Pid, call: Option<Call>, result: i64) {
        let _ = registers::skip(stop.thread, result);
        self.report(stop, job, call, result);
        resume(libc::PTRACE_CONT, stop.thread, 0);
    }

    fn report(&self, stop: &Stop, job: Pid, call: Option<Call>, result: i64) {
        if let Some(call) = call {
            let errno = (result < 0).then_some(-result as i32);
            self.tell(job, &Event::Done { thread: stop.thread.as_raw(), call, errno });
        }
    }

    pub fn release(&mut self, pid: i32, decision: Decision) {
        let pid = Pid::from_raw(pid);
        let Some(thread) = self.threads.get_mut(&pid) else { return };
        let job = thread.job;
        match decision {
            Decision::Kill => self.signal(job.as_raw(), libc::SIGKILL),
            Decision::Fail(errno) => {
                if let Some(Pending { stop, call, .. }) = thread.pending.take() {
                    self.finish_early(&stop, job, call, -i64::from(errno));
                }
            }
            Decision::Proceed => {
                // A thread asleep in the kernel would look like one at work, so it may not wait there.
                if let Some(pending) =
                    thread.pending.as_mut().filter(|pending| pending.waits_for_lock())
                {
                    let _ =
                        registers::set_argument(pid, 1, describe::without_waiting(&pending.stop));
                    pending.replaced = Some(1);
                }
                resume(libc::PTRACE_SYSCALL, pid, 0);
            }
        }
    }

    pub(super) fn after_call(&mut self, pid: Pid, job: Pid) {
        let Some(pending) = self.threads.get_mut(&pid).and_then(|thread| thread.pending.take())
        else {
            return;
        };
        let stop = &pending.stop;
        let result = stop.result().unwrap_or(0);
        if let Some(index) = pending.replaced {
            let _ = registers::set_argument(pid, index, stop.args[index]);
            if pending.waits_for_lock() && result == -i64::from(libc::EAGAIN) {
                let _ = registers::repeat(pid, stop.number, stop.args[0]);
            }
        }
        self.report(stop, job, pending.call, result);
    }

    fn note_program(&mut self, stop: &Stop, meaning: Meaning, job: Pid) {
        match meaning {
            Meaning::Exec => {
                let stdin = stop.descriptor(0).filter(|stdin| !stdin.is_absolute());
                if let Some(thread) = self.threads.get_mut(&stop.thread) {
                    thread.starting = Some((describe::argv(stop), stdin));
                }
            }
            Meaning::Write => {
                let Some(pipe) = stop.descriptor(stop.args[0]) else { return };
                // The writer may get here before we have seen the reader's exec succeed.
                let starting = self.threads.iter().find(|(_, thread)| {
                    thread.starting.as_ref().is_some_and(|(_, stdin)| stdin.as_ref() == Some(&pipe))
                });
                let reader = self.jobs.get(&job).and_then(|job| job.inputs.get(&pipe));
                if let Some(pid) = reader.or(starting.map(|(pid, _)| pid))
                    && let Some(bytes) =
                        stop.bytes(stop.args[1], stop.args[2].min(MAX_INPUT_BYTES) as usize)
                {
                    self.tell(job, &Event::Input { pid: pid.as_raw(), bytes });
                }
            }
            _ => {}
        }
    }
}

impl Pending {
    fn waits_for_lock(&self) -> bool {
        self.call.as_ref().is_some_and(|call| call.operation == Operation::Lock)
    }
}
