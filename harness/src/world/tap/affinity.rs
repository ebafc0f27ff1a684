//! Keeps the tap on the core of a thread that stops again and again, as Python does while it imports.
//!
//! The kernel wakes a sleeper on an idle core if there is one. A stop would then wake two cores in
//! turn, which costs ten times as much as the stop itself. No thread of the world stays pinned.

use std::fs::File;
use std::os::unix::fs::FileExt;

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

const TAP: Pid = Pid::from_raw(0);
/// To follow threads that take turns would cost more than it saves.
const STOPS_IN_A_ROW: u32 = 4;
/// Where /proc/PID/stat has the core, counted from the field after the name.
const CORE_FIELD: usize = 36;

#[derive(Default)]
pub struct Follower {
    thread: Option<Pid>,
    stops: u32,
    stat: Option<File>,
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
    pub fn resume(&mut self, thread: Pid, resume: impl FnOnce()) {
        let own = self.follow(thread).and_then(|core| {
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
    fn follow(&mut self, thread: Pid) -> Option<CpuSet> {
        if self.thread != Some(thread) {
            self.leave();
            self.thread = Some(thread);
        }
        self.stops = self.stops.saturating_add(1);
        if self.stops == STOPS_IN_A_ROW {
            self.stat = File::open(format!("/proc/{thread}/task/{thread}/stat")).ok();
        }
        let (core, mut cores) = (core_in(self.stat.as_ref()?)?, CpuSet::new());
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

fn core_in(stat: &File) -> Option<usize> {
    let mut line = [0; 1024];
    let length = stat.read_at(&mut line, 0).ok()?;
    let after_name = line[..length].rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_whitespace().nth(CORE_FIELD)?.parse().ok()
}
