//! Keeps the tap on the core of a thread that stops again and again, as Python does while it imports.
//!
//! The kernel wakes a sleeper on an idle core if there is one. A stop would then wake two cores in
//! turn, which costs ten times as much as the stop itself. No thread of the world stays pinned.

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use super::stop::Stop;

const TAP: Pid = Pid::from_raw(0);
/// To follow threads that take turns would cost more than it saves.
const STOPS_IN_A_ROW: u32 = 4;
// The libc crate lacks this on aarch64.
const PTRACE_GET_RSEQ_CONFIGURATION: libc::c_uint = 0x420f;
/// Of `cpu_id` in a `struct rseq`.
const CORE_OFFSET: u64 = 4;

#[derive(Default)]
pub struct Follower {
    thread: Option<Pid>,
    stops: u32,
    pinned: Option<Pin>,
}

struct Pin {
    core: usize,
    /// The cores that the tap had before.
    own: CpuSet,
}

impl Follower {
    /// Calls `resume` so that the thread wakes on the core where it stopped.
    ///
    /// For that moment it may use no other. It cannot find out, since each call about its cores is
    /// a stop, and the tap has given them back by the time that it answers one.
    pub fn resume(&mut self, stop: &Stop, resume: impl FnOnce()) {
        let thread = stop.thread;
        let own = self.follow(stop).and_then(|core| {
            let own = sched_getaffinity(thread).ok()?;
            sched_setaffinity(thread, &core).ok().map(|()| own)
        });
        resume();
        if let Some(own) = own {
            let _ = sched_setaffinity(thread, &own);
        }
    }

    /// Gives the tap its cores back, which a process that it starts would inherit.
    pub fn leave(&mut self) {
        if let Some(pin) = std::mem::take(self).pinned {
            let _ = sched_setaffinity(TAP, &pin.own);
        }
    }

    /// The thread's core, once the tap is there too.
    fn follow(&mut self, stop: &Stop) -> Option<CpuSet> {
        if self.thread != Some(stop.thread) {
            self.leave();
            self.thread = Some(stop.thread);
        }
        self.stops = self.stops.saturating_add(1);
        if self.stops < STOPS_IN_A_ROW {
            return None;
        }
        let (core, mut cores) = (core_of(stop)?, CpuSet::new());
        cores.set(core).ok()?;
        let own = match &self.pinned {
            Some(pin) if pin.core == core => return Some(cores),
            Some(pin) => pin.own,
            None => sched_getaffinity(TAP).ok()?,
        };
        sched_setaffinity(TAP, &cores).ok()?;
        self.pinned = Some(Pin { core, own });
        Some(cores)
    }
}

/// For a child that may have begun in the moment when its parent had one core.
pub fn inherit(child: Pid, parent: Pid) {
    let _ = sched_getaffinity(parent).and_then(|cores| sched_setaffinity(child, &cores));
}

/// The kernel keeps this in the thread's own memory, where it costs far less to read than in /proc.
/// A C library older than glibc 2.35 does not ask it to, and the tap then stays where it is.
fn core_of(stop: &Stop) -> Option<usize> {
    let mut rseq = 0u64;
    // SAFETY: the kernel writes at most the size that we give, and the address is its first field.
    let result = unsafe {
        let (thread, size) = (stop.thread.as_raw(), size_of_val(&rseq));
        libc::ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread, size, &raw mut rseq)
    };
    if result < 0 || rseq == 0 {
        return None;
    }
    stop.int(rseq + CORE_OFFSET).map(|core| core as usize)
}
