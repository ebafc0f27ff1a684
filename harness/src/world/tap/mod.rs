//! The tap: a seccomp filter stops a world's threads at a few system calls, and this ptrace loop
//! redirects, refuses, reports or holds them. This file tracks threads; `intercept` handles calls.

mod address;
mod affinity;
mod answer;
mod calls;
mod clock;
mod describe;
mod filter;
mod intercept;
mod mounts;
mod names;
mod netlink;
mod network;
mod policy;
mod registers;
mod resolve;
mod seeded;
mod status;
mod stop;
mod time;
mod view;

use std::collections::{HashMap, HashSet};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::rc::Rc;
use std::{fs, io};

use fastrand::Rng;
use nix::errno::Errno;
use nix::sys::ptrace;
use nix::unistd::Pid;

use super::plan::MAX_THREADS;
use super::wire::{self, Death, Event, Exit, Trace};
use affinity::Follower;
pub use clock::Clock;
use intercept::Pending;
use names::NameServer;
use network::Network;
use seeded::HeldClock;
use stop::{Stop, TapError};
use time::WallTimers;
pub use view::View;

const CRASHES: [i32; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];

/// A process that the harness started, and all its descendants.
struct Family {
    trace: Trace,
    events: UnixStream,
    /// Which started program reads each pipe as its stdin.
    inputs: HashMap<PathBuf, Pid>,
    clock: Option<HeldClock>,
}

struct Thread {
    job: Pid,
    /// The thread that leads its process.
    process: Pid,
    command: Rc<[String]>,
    pending: Option<Pending>,
    /// The arguments and stdin of an `execve` that may yet fail.
    starting: Option<(Vec<String>, Option<PathBuf>)>,
    started: bool,
    /// By a signal, not by the tap.
    stopped: bool,
    /// Asleep until its child calls exec or ends.
    in_vfork: bool,
    /// What the program believes.
    dumpable: bool,
    /// Each has its own, so that the order in which threads run changes nothing.
    random: Rng,
}

impl Thread {
    fn new(job: Pid, process: Pid, command: Rc<[String]>, random: Rng) -> Self {
        let (pending, starting, started, stopped, in_vfork) = Default::default();
        Self {
            job,
            process,
            command,
            pending,
            starting,
            started,
            stopped,
            in_vfork,
            dumpable: true,
            random,
        }
    }

    /// Whether the harness may be waiting to hear how its call ends.
    fn is_in_call(&self) -> bool {
        self.pending.as_ref().is_some_and(Pending::is_reported)
    }
}

pub struct Tap {
    pub view: View,
    pub clock: Option<Clock>,
    pub follower: Follower,
    timers: WallTimers,
    network: Network,
    name_server: NameServer,
    jobs: HashMap<Pid, Family>,
    threads: HashMap<Pid, Thread>,
    /// New threads that stopped before their parent told us whose they are.
    unclaimed: HashSet<Pid>,
    /// Jobs being killed, whose late children must die too.
    doomed: HashSet<Pid>,
    /// Why the tap failed. Later jobs are told too, since nobody may be waiting for the present ones.
    failure: Option<String>,
}

impl Tap {
    pub fn new(view: View, clock: Option<Clock>, listeners: Vec<u64>) -> Self {
        let (timers, name_server, jobs, threads, unclaimed, doomed, failure) = Default::default();
        let network = Network::new(listeners);
        Self {
            view,
            clock,
            follower: Follower::default(),
            timers,
            network,
            name_server,
            jobs,
            threads,
            unclaimed,
            doomed,
            failure,
        }
    }

    pub fn filter(&self, trace: Trace) -> io::Result<seccompiler::BpfProgram> {
        filter::filter(&self.view, trace)
    }

    pub fn adopt(&mut self, pid: Pid, trace: Trace, events: UnixStream) -> i32 {
        let clock = trace.seeded.map(|seeded| HeldClock::at(seeded.time));
        let random = Rng::with_seed(trace.seeded.map_or(0, |seeded| seeded.seed));
        self.jobs.insert(pid, Family { trace, events, inputs: HashMap::new(), clock });
        self.threads.insert(pid, Thread::new(pid, pid, Rc::default(), random));
        if let Some(why) = self.failure.clone() {
            self.give_up(&why);
        }
        pid.as_raw()
    }

    pub fn has_processes(&self) -> bool {
        !self.threads.is_empty()
    }

    /// Returns once no thread runs. They go on at the next [`Tap::attend`].
    pub fn pause(&self) {
        let running = self.threads.iter().filter(|(pid, thread)| !thread.in_vfork && runs(**pid));
        let running: Vec<_> = running.map(|(&pid, _)| pid).collect();
        for &pid in &running {
            resume(libc::PTRACE_INTERRUPT, pid, 0);
        }
        // Not `waitpid`: the leader of a process with other threads never reports its own end.
        while running.iter().any(|&pid| runs(pid)) {
            std::thread::yield_now();
        }
    }

    pub fn signal(&mut self, job: i32, signal: i32) {
        let job = Pid::from_raw(job);
        if signal == libc::SIGKILL && self.jobs.contains_key(&job) {
            self.doomed.insert(job);
        }
        for (&pid, thread) in &self.threads {
            if thread.job == job && (pid == job || signal == libc::SIGKILL) {
                kill(pid, signal);
            }
        }
    }

    /// Ends every job as an error.
    pub fn give_up(&mut self, why: &str) {
        for job in self.jobs.keys().copied().collect::<Vec<_>>() {
            self.tell(job, &Event::Trouble(why.into()));
            self.signal(job.as_raw(), libc::SIGKILL);
        }
    }

    /// The tap fails closed: a call that it cannot read or answer never runs.
    fn fail(&mut self, pid: Pid, task: &str, errno: Errno) {
        // Killed meanwhile, which the next wait reports. Its files in /proc go before it does.
        if errno == Errno::ESRCH || ptrace::getevent(pid) == Err(Errno::ESRCH) {
            return;
        }
        let program = self.threads.get(&pid).and_then(|thread| thread.command.first());
        let hint = match errno {
            Errno::EPERM | Errno::EACCES => {
                "; is the program's file unreadable? If not, see `hermes-sim doctor`"
            }
            _ => "",
        };
        let program = program.map_or("a process".into(), |name| format!("`{name}`"));
        let why = format!("the tap cannot {task} of {program} ({}){hint}", errno.desc());
        self.give_up(&why);
        self.failure.get_or_insert(why);
    }

    /// Kills every process and waits until they are gone.
    pub fn end_all(&mut self) {
        for &pid in self.threads.keys().chain(&self.unclaimed) {
            kill(pid, libc::SIGKILL);
        }
        while let Some((pid, status)) = wait(0) {
            if libc::WIFSTOPPED(status) {
                kill(pid, libc::SIGKILL);
            } else {
                self.ended(pid, status);
            }
        }
    }

    /// Handles waiting stops and exits. True if there may be more: the harness must get its turn.
    pub fn attend(&mut self) -> bool {
        for _ in 0..64 {
            match wait(libc::WNOHANG) {
                Some((pid, status)) if libc::WIFSTOPPED(status) => self.stopped(pid, status),
                Some((pid, status)) => self.ended(pid, status),
                None => return false,
            }
        }
        true
    }

    fn held_clock(&mut self, job: Pid) -> Option<&mut HeldClock> {
        self.jobs.get_mut(&job)?.clock.as_mut()
    }

    fn tell(&self, job: Pid, event: &Event) {
        if let Some(job) = self.jobs.get(&job) {
            let _ = wire::send(&job.events, event, &[]);
        }
    }

    fn stopped(&mut self, pid: Pid, status: i32) {
        let Some(thread) = self.threads.get_mut(&pid) else {
            self.unclaimed.insert(pid);
            return;
        };
        let (job, signal) = (thread.job, libc::WSTOPSIG(status));
        thread.stopped = status >> 16 == libc::PTRACE_EVENT_STOP && signal != libc::SIGTRAP;
        thread.in_vfork = status >> 16 == libc::PTRACE_EVENT_VFORK;
        match status >> 16 {
            libc::PTRACE_EVENT_SECCOMP => return self.before_call(pid, job),
            0 if signal == libc::SIGTRAP | 0x80 => self.after_call(pid, job),
            0 => return resume(libc::PTRACE_CONT, pid, signal),
            libc::PTRACE_EVENT_STOP if thread.stopped => {
                return resume(libc::PTRACE_LISTEN, pid, 0);
            }
            libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE => {
                self.forked(pid, job)
            }
            libc::PTRACE_EVENT_EXEC => {
                self.executed(pid, job);
                if self.clock.is_some() || self.held_clock(job).is_some() {
                    self.hide_vdso(pid);
                }
            }
            _ => {}
        }
        resume(libc::PTRACE_CONT, pid, 0);
    }

    fn forked(&mut self, parent: Pid, job: Pid) {
        let Some(child) = event_pid(parent) else { return };
        affinity::inherit(child, parent);
        let Some(parent) = self.threads.get_mut(&parent) else { return };
        let process = if is_in_process(child, parent.process) { parent.process } else { child };
        let thread = Thread::new(job, process, Rc::clone(&parent.command), parent.random.fork());
        let thread = Thread { dumpable: parent.dumpable, ..thread };
        self.threads.insert(child, thread);
        if self.doomed.contains(&job) {
            kill(child, libc::SIGKILL);
        } else if self.threads.len() > MAX_THREADS {
            self.give_up(&format!("it started more than {MAX_THREADS} processes and threads"));
        }
        if self.unclaimed.remove(&child) {
            resume(libc::PTRACE_CONT, child, 0);
        }
    }

    fn executed(&mut self, pid: Pid, job: Pid) {
        // A thread that calls exec takes its leader's place, and neither reports an exit.
        if let Some(thread) = event_pid(pid)
            .filter(|&former| former != pid)
            .and_then(|former| self.threads.remove(&former))
            && self.threads.insert(pid, thread).is_some_and(|leader| leader.is_in_call())
        {
            self.tell(job, &Event::Gone { thread: pid.as_raw() });
        }
        let Some(thread) = self.threads.get_mut(&pid) else { return };
        // The call that was pending has no end, and its registers are gone.
        (thread.pending, thread.dumpable) = (None, true);
        thread.command = command_line(pid).into();
        if let Some((argv, stdin)) = thread.starting.take().filter(|_| !thread.started) {
            thread.started = true;
            let stderr = fs::read_link(format!("/proc/{pid}/fd/2")).ok();
            self.tell(job, &Event::Started { pid: pid.as_raw(), argv, stderr });
            if let (Some(job), Some(stdin)) = (self.jobs.get_mut(&job), stdin) {
                job.inputs.entry(stdin).or_insert(pid);
            }
        }
    }

    fn hide_vdso(&mut self, pid: Pid) {
        let failure = Stop::read(pid).map(|stop| {
            time::hide_vdso(&stop);
            stop.failure()
        });
        let errno = match failure {
            Ok(None) => return,
            Ok(Some(TapError::BadPointer)) => Errno::EFAULT,
            Ok(Some(TapError::Refused(_, errno))) | Err(errno) => errno,
        };
        self.fail(pid, "set the clock", errno);
    }

    fn ended(&mut self, pid: Pid, status: i32) {
        let exit = if libc::WIFEXITED(status) {
            Exit::Code(libc::WEXITSTATUS(status))
        } else {
            Exit::Signal(libc::WTERMSIG(status))
        };
        self.unclaimed.remove(&pid);
        let Some(thread) = self.threads.remove(&pid) else { return };
        if thread.is_in_call() {
            self.tell(thread.job, &Event::Gone { thread: pid.as_raw() });
        }
        if thread.started {
            self.tell(thread.job, &Event::Ended { pid: pid.as_raw(), exit });
        }
        if pid == thread.job {
            self.tell(thread.job, &Event::Exited(exit));
        } else if let Exit::Signal(signal) = exit
            && pid == thread.process
        {
            let crash = Death { signal, command: thread.command.to_vec() };
            if CRASHES.contains(&signal) {
                self.tell(thread.job, &Event::Crashed(crash));
            } else if signal == libc::SIGKILL && !self.doomed.contains(&thread.job) {
                self.tell(thread.job, &Event::Killed(crash));
            }
        }
        if !self.threads.values().any(|other| other.job == thread.job) {
            self.jobs.remove(&thread.job);
            self.doomed.remove(&thread.job);
        }
    }
}

fn event_pid(pid: Pid) -> Option<Pid> {
    ptrace::getevent(pid).ok().map(|other| Pid::from_raw(other as i32))
}

fn command_line(pid: Pid) -> Vec<String> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line).split_terminator('\0').map(Into::into).collect()
}

/// False for a thread that is stopped or dead.
fn runs(pid: Pid) -> bool {
    let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let state = stat.iter().rposition(|&byte| byte == b')').and_then(|end| stat.get(end + 2));
    state.is_some_and(|state| !b"tTZX".contains(state))
}

fn is_in_process(thread: Pid, process: Pid) -> bool {
    // SAFETY: takes no pointer, and signal 0 is never sent.
    unsafe { libc::syscall(libc::SYS_tgkill, process.as_raw(), thread.as_raw(), 0) == 0 }
}

// The next three use libc, because nix's own cannot name real-time signals.

fn wait(flags: i32) -> Option<(Pid, i32)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid = unsafe { libc::waitpid(-1, &mut status, flags | libc::__WALL) };
    (pid > 0).then(|| (Pid::from_raw(pid), status))
}

fn kill(pid: Pid, signal: i32) {
    // SAFETY: takes no pointer.
    unsafe { libc::kill(pid.as_raw(), signal) };
}

/// Fails only if the thread was killed meanwhile, which the next wait reports.
fn resume(request: libc::c_uint, pid: Pid, signal: i32) {
    // SAFETY: these requests take no pointer.
    unsafe { libc::ptrace(request, pid.as_raw(), 0usize, signal as usize) };
}
