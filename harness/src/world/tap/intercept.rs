//! What the tap does before and after one system call.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Instant;

use nix::errno::Errno;
use nix::unistd::Pid;

use super::answer::{Amendment, CallAnswer, Changes, FollowUp, Return};
use super::calls::{self, Meaning};
use super::network;
use super::stop::{Stop, TapError};
use super::view::Lookup;
use super::{Tap, describe, mounts, policy, registers, resume, seeded, status, time};
use crate::world::plan::Isolation;
use crate::world::wire::{Decision, Event, Hold, Operation, SystemCall, Trace};

const CHANGE: &str = "change the registers";
pub const TRACEBACK_HEADING: &[u8] = b"Traceback (most recent call last):\n";
const MAX_INPUT_BYTES: u64 = 1 << 20;

/// A call that is held, or whose end we wait for.
pub struct Pending {
    stop: Stop,
    call: Option<SystemCall>,
    /// The arguments that we replaced. Programs may rely on finding them as they left them.
    replaced: Vec<usize>,
    on_success: Option<FollowUp>,
    amendment: Option<Amendment>,
    since: Instant,
}

impl Tap {
    pub(super) fn before_call(&mut self, pid: Pid, job: Pid) {
        let stop = match Stop::read(pid) {
            Ok(stop) => stop,
            Err(errno) => return self.fail(pid, "read the registers", errno),
        };
        let trace = self.jobs.get(&job).map(|job| job.trace).unwrap_or_default();
        // Only a filter of the program's own stops at other calls, and it expects no tracer.
        let Some(meaning) = calls::meaning(stop.number) else {
            return self.finish_early(&stop, job, None, Errno::ENOSYS.into());
        };
        let (call, answer) = self.decide(&stop, meaning, job, trace);
        if call.is_none() && trace.calls && stop.is_too_deep() {
            return self.fail(pid, "name a file", Errno::ENAMETOOLONG);
        }
        let Changes { arguments, on_success, amendment } = match (stop.failure(), answer) {
            (Some(TapError::Refused(task, errno)), _) => return self.fail(pid, task, errno),
            (Some(TapError::BadPointer), _) => {
                return self.finish_early(&stop, job, call, Errno::EFAULT.into());
            }
            (None, Err(result)) => return self.finish_early(&stop, job, call, result),
            (None, Ok(changes)) => changes,
        };
        if call.is_none() && arguments.is_empty() && on_success.is_none() && amendment.is_none() {
            let go_on = || resume(libc::PTRACE_CONT, pid, 0);
            return match meaning {
                Meaning::Open(_) | Meaning::Stat(..) => self.follower.resume(&stop, go_on),
                _ => go_on(),
            };
        }
        for &(index, value) in &arguments {
            if let Err(errno) = registers::set_argument(pid, index, value) {
                return self.fail(pid, CHANGE, errno);
            }
        }
        let is_held = |call: &SystemCall| match trace.hold {
            Hold::Nothing => false,
            Hold::Changes => call.operation.is_change(),
            Hold::Everything => {
                Operation::ON_FILES.contains(&call.operation) || call.operation == Operation::Look
            }
        };
        match call.clone().filter(is_held) {
            Some(call) => self.tell(job, &Event::Held { thread: pid.as_raw(), call }),
            None => resume(libc::PTRACE_SYSCALL, pid, 0),
        }
        if let Some(thread) = self.threads.get_mut(&pid) {
            let replaced = arguments.into_iter().map(|(index, _)| index).collect();
            let since = Instant::now();
            thread.pending = Some(Pending { stop, call, replaced, on_success, amendment, since });
        }
    }

    /// What to report of a call, and what to make of it.
    fn decide(
        &mut self,
        stop: &Stop,
        meaning: Meaning,
        job: Pid,
        trace: Trace,
    ) -> (Option<SystemCall>, CallAnswer) {
        if stop.number == libc::SYS_write
            && [stop.args[0], stop.args[2]] == [2, TRACEBACK_HEADING.len() as u64]
            && stop.bytes(stop.args[1], TRACEBACK_HEADING.len()).as_deref()
                == Some(TRACEBACK_HEADING)
            && stop.descriptor(2).is_some_and(|stderr| stderr.as_os_str() != "/dev/null")
        {
            self.tell(job, &Event::TracebackBegun);
        }
        if trace.programs {
            self.note_program(stop, meaning, job);
        }
        if trace.calls
            && let Some((result, name)) = self.name_server.answer(stop, meaning)
        {
            return (name.map(describe::look_up), Err(result));
        }
        if let Some(answer) = self.answer_seeded(stop, meaning, job) {
            return (None, answer);
        }
        let is_wanted = trace.calls && (trace.looks || !matches!(meaning, Meaning::Stat(..)));
        let call = is_wanted.then(|| describe::call(stop, meaning, &self.view)).flatten();
        (call, self.simulate(stop, meaning))
    }

    /// `None` unless the job is seeded, and the call asks for the time or for random bytes.
    fn answer_seeded(&mut self, stop: &Stop, meaning: Meaning, job: Pid) -> Option<CallAnswer> {
        let clock = self.jobs.get_mut(&job)?.clock.as_mut()?;
        if let Meaning::Time(call) = meaning {
            let (has_moved, now) = (clock.note_read(), clock.time);
            if has_moved {
                self.tell(job, &Event::ClockMoved);
            }
            return Some(time::answer(stop, call, &|_| now, &self.timers, self.process_of(stop)));
        } else if let Meaning::Random = meaning {
            let random = &mut self.threads.get_mut(&stop.thread)?.random;
            return Some(Err(seeded::answer_getrandom(stop, random)));
        }
        let (target, flags) = stop.opening(meaning)?;
        let path = stop.path(target)?;
        if self.view.is_plainly_shared(&path) {
            clock.note_load(path);
            return Some(Ok(Changes::default()));
        } else if !seeded::is_random_device(&path) || flags & libc::O_ACCMODE != libc::O_RDONLY {
            return None;
        }
        let (copy, index) = (self.device_copy(stop.thread), target.path_argument()?);
        let written = seeded::write_device(&copy, &mut self.threads.get_mut(&stop.thread)?.random);
        stop.attempt("seed /dev/urandom", written.map_err(|_| Errno::ENOSPC));
        let arguments = vec![(index, stop.push(copy.as_os_str().as_bytes()))];
        Some(Ok(Changes { arguments, amendment: Some(Amendment::DeviceCopy), on_success: None }))
    }

    fn device_copy(&self, thread: Pid) -> PathBuf {
        self.view.layout.tools.join(format!("urandom-for-{thread}"))
    }

    /// Applies the clock and the mounts, around the disguise.
    fn simulate(&mut self, stop: &Stop, meaning: Meaning) -> CallAnswer {
        if let (Meaning::Time(call), Some(clock)) = (meaning, &self.clock) {
            return time::answer(
                stop,
                call,
                &|id| clock.read(id),
                &self.timers,
                self.process_of(stop),
            );
        }
        mounts::check(stop, meaning, &self.view)?;
        let mut changes = self.disguise(stop, meaning)?;
        if let Some(clock) = &mut self.clock {
            changes.arguments.extend(time::store_file_times(stop, meaning, clock));
        }
        Ok(Changes { amendment: status::amendment(stop, meaning, &self.view), ..changes })
    }

    fn process_of(&self, stop: &Stop) -> Pid {
        self.threads.get(&stop.thread).map_or(stop.thread, |thread| thread.process)
    }

    /// Applies the fake host and light isolation.
    fn disguise(&mut self, stop: &Stop, meaning: Meaning) -> CallAnswer {
        if let Some(answer) = network::to_named_host(stop, meaning, &self.view) {
            return answer;
        }
        if self.view.layout.isolation == Isolation::Light {
            if meaning.is_of_sockets() {
                return self.network.answer(stop, meaning, &self.view);
            }
            policy::check(stop, meaning, &self.view, &self.threads)?;
        }
        match meaning {
            Meaning::Uname => {
                stop.write(stop.args[0], &self.view.uname);
                Err(Return(0))
            }
            Meaning::Unavailable => Err(Errno::ENOSYS.into()),
            Meaning::Dumpable => Err(self.pretend_dumpable(stop)),
            _ => self.redirect_paths(stop, meaning),
        }
    }

    /// Keeps the flag in the process's stead: really cleared, it would hide the process's memory.
    fn pretend_dumpable(&mut self, stop: &Stop) -> Return {
        let Some(caller) = self.threads.get(&stop.thread) else { return Errno::ESRCH.into() };
        let process = caller.process;
        match (stop.args[0] as i32, stop.args[1]) {
            (libc::PR_GET_DUMPABLE, _) => Return(caller.dumpable.into()),
            (_, flag @ (0 | 1)) => {
                for thread in self.threads.values_mut().filter(|thread| thread.process == process) {
                    thread.dumpable = flag == 1;
                }
                Return(0)
            }
            _ => Errno::EINVAL.into(),
        }
    }

    fn redirect_paths(&self, stop: &Stop, meaning: Meaning) -> CallAnswer {
        let only_looks = match stop.opening(meaning) {
            Some((_, flags)) => flags & libc::O_ACCMODE == libc::O_RDONLY,
            None => matches!(meaning, Meaning::Stat(..) | Meaning::Visit(..)),
        };
        let mut changes = Changes::default();
        for (target, follow) in stop.targets(meaning) {
            // An empty name is about a descriptor that is open already.
            let name = stop.name(target).filter(|name| !name.as_os_str().is_empty());
            let path = name.and_then(|name| stop.absolute(stop.folder(target), &name));
            let (Some(index), Some(path)) = (target.path_argument(), path) else { continue };
            let stopped = |pid| self.threads.get(&Pid::from_raw(pid)).map(|thread| thread.stopped);
            let lookup = if only_looks {
                self.view.look_up(stop, &path, follow, stopped)
            } else {
                self.view.look_up_to_change(stop, &path, follow)
            };
            match lookup {
                Lookup::Real => {}
                Lookup::Refuse(errno) => return Err(errno.into()),
                Lookup::Instead(mut other) => {
                    if path.as_os_str().as_bytes().ends_with(b"/") {
                        other.push("");
                    }
                    changes.arguments.push((index, stop.push(other.as_os_str().as_bytes())));
                }
            }
        }
        Ok(changes)
    }

    fn finish_early(&mut self, stop: &Stop, job: Pid, call: Option<SystemCall>, result: Return) {
        if let Err(errno) = registers::skip(stop.thread, result.0) {
            return self.fail(stop.thread, CHANGE, errno);
        }
        self.report(stop, job, call, result.0);
        resume(libc::PTRACE_CONT, stop.thread, 0);
    }

    fn report(&self, stop: &Stop, job: Pid, call: Option<SystemCall>, result: i64) {
        if let Some(call) = call {
            let errno = (result < 0).then_some(-result as i32);
            self.tell(job, &Event::Done { thread: stop.thread.as_raw(), call, errno });
        }
    }

    pub fn release(&mut self, pid: i32, decision: Decision) {
        let pid = Pid::from_raw(pid);
        let Some(thread) = self.threads.get_mut(&pid) else { return };
        let job = thread.job;
        let clock = self.jobs.get_mut(&job).and_then(|job| job.clock.as_mut());
        if let Some((clock, pending)) = clock.zip(thread.pending.as_ref()) {
            clock.excuse(pending.since.elapsed());
        }
        match decision {
            Decision::Shorten => match thread.pending.as_mut().filter(|call| call.can_be_short()) {
                Some(pending) => {
                    pending.replaced.push(2);
                    match registers::set_argument(pid, 2, pending.stop.args[2] / 2) {
                        Ok(()) => resume(libc::PTRACE_SYSCALL, pid, 0),
                        Err(errno) => self.fail(pid, CHANGE, errno),
                    }
                }
                None => self.release(pid.as_raw(), Decision::Fail(libc::ENOSPC)),
            },
            Decision::Kill => self.signal(job.as_raw(), libc::SIGKILL),
            Decision::Fail(errno) => {
                if let Some(Pending { stop, call, replaced, .. }) = thread.pending.take() {
                    if let Err(errno) = restore(&stop, &replaced) {
                        return self.fail(pid, CHANGE, errno);
                    }
                    self.finish_early(&stop, job, call, Return(-i64::from(errno)));
                }
            }
            Decision::Proceed => {
                // A thread asleep in the kernel would look like one at work, so it may not wait there.
                if let Some(pending) =
                    thread.pending.as_mut().filter(|pending| pending.waits_for_lock())
                {
                    pending.replaced.push(1);
                    let command = describe::without_waiting(&pending.stop);
                    if let Err(errno) = registers::set_argument(pid, 1, command) {
                        return self.fail(pid, CHANGE, errno);
                    }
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
        if let Some(result) = stop.result() {
            if let Some(follow_up) = pending.on_success.filter(|_| result >= 0) {
                self.network.follow_up(stop, follow_up, result);
            }
            match pending.amendment.filter(|_| result >= 0) {
                Some(Amendment::Status(subject)) => {
                    status::amend(stop, subject, &self.view, self.clock.as_ref())
                }
                Some(Amendment::NewTimer) => self.timers.note(stop, self.process_of(stop)),
                Some(Amendment::DeviceCopy) => drop(std::fs::remove_file(self.device_copy(pid))),
                None => {}
            }
            stop.attempt(CHANGE, restore(stop, &pending.replaced));
            let would_wait = pending.waits_for_lock() && result == -i64::from(libc::EAGAIN);
            if would_wait && !pending.replaced.is_empty() {
                stop.attempt(CHANGE, registers::repeat(pid, stop.number, stop.args[0]));
            }
            let is_taken = result == 0 && describe::was_told_of_writer(stop);
            self.report(
                stop,
                job,
                pending.call,
                if is_taken { -i64::from(libc::EAGAIN) } else { result },
            );
        }
        if let Some(TapError::Refused(task, errno)) = stop.failure() {
            self.fail(pid, task, errno);
        }
    }

    fn note_program(&mut self, stop: &Stop, meaning: Meaning, job: Pid) {
        match meaning {
            Meaning::Exec(program) => {
                let stdin = stop.descriptor(0).filter(|stdin| !stdin.is_absolute());
                if let Some(thread) = self.threads.get_mut(&stop.thread) {
                    thread.starting = Some((describe::argv(stop, program), stdin));
                }
            }
            Meaning::Write => {
                let Some(pipe) = stop.descriptor(stop.args[0]) else { return };
                let bytes = || stop.bytes(stop.args[1], stop.args[2].min(MAX_INPUT_BYTES) as usize);
                if stop.args[0] == 2 && stop.number == libc::SYS_write && !pipe.is_absolute() {
                    let bytes = bytes().unwrap_or_default();
                    self.tell(job, &Event::Printed { pipe: pipe.clone(), bytes });
                }
                // The writer may get here before we have seen the reader's exec succeed.
                let starting = self.threads.iter().find(|(_, thread)| {
                    thread.starting.as_ref().is_some_and(|(_, stdin)| stdin.as_ref() == Some(&pipe))
                });
                let reader = self.jobs.get(&job).and_then(|job| job.inputs.get(&pipe));
                if let Some(pid) = reader.or(starting.map(|(pid, _)| pid))
                    && let Some(bytes) = bytes()
                {
                    self.tell(job, &Event::Input { pid: pid.as_raw(), bytes });
                }
            }
            _ => {}
        }
    }
}

fn restore(stop: &Stop, replaced: &[usize]) -> nix::Result<()> {
    let put_back =
        |&index: &usize| registers::restore_argument(stop.thread, index, stop.args[index]);
    replaced.iter().try_for_each(put_back)
}

impl Pending {
    pub fn is_reported(&self) -> bool {
        self.call.is_some()
    }

    fn can_be_short(&self) -> bool {
        [libc::SYS_write, libc::SYS_pwrite64].contains(&self.stop.number) && self.stop.args[2] > 1
    }

    fn waits_for_lock(&self) -> bool {
        self.call.as_ref().is_some_and(|call| call.operation == Operation::Lock)
    }
}
