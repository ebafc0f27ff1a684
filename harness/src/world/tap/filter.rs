//! The seccomp filter. It traps only what a process needs, since every stop costs time.

use std::collections::BTreeMap;
use std::io;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use super::calls::{self, Deadline, Follow, Meaning, StatLayout, Target, TimeCall};
use super::intercept::TRACEBACK_HEADING;
use super::policy::F_SETOWN_EX;
use super::time::WALL_CLOCKS;
use super::view::View;
use crate::world::plan::Isolation;
use crate::world::wire::{Operation, Trace};

// The libc crate lacks these.
const FIOSETOWN: i32 = 0x8901;
const SIOCSPGRP: i32 = 0x8902;

const LOCKS: [Operation; 3] = [Operation::Lock, Operation::TryLock, Operation::Unlock];

enum ArgumentTest {
    /// An argument's index, and what its low 32 bits are held against.
    Int(usize, SeccompCmpOp, i32),
    NotNull(usize),
}

pub fn filter(view: &View, trace: Trace) -> io::Result<BpfProgram> {
    let arch = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    let build = || {
        let mut rules = BTreeMap::new();
        for (number, meaning) in calls::all() {
            if is_simulated(number, meaning, view) {
                rules.insert(number, Vec::new());
            } else if is_trapped(meaning, view, trace) {
                let ways = only_if(meaning, view, trace).into_iter().map(rule);
                rules.insert(number, ways.collect::<Result<_, _>>()?);
            }
        }
        SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Trace(0), arch)?.try_into()
    };
    build().map_err(io::Error::other::<BackendError>)
}

/// Whether the clock or the mounts need to see every such call.
fn is_simulated(number: i64, meaning: Meaning, view: &View) -> bool {
    use Meaning::*;
    let mounts = &view.mounts;
    match (meaning, calls::status(number)) {
        (_, Some((StatLayout::FileSystem, _))) => !mounts.is_empty(),
        (_, Some(_)) => mounts.are_simulated || view.has_clock,
        _ if calls::is_access(number) => mounts.are_simulated,
        _ if calls::unit_of_file_times(number).is_some() && view.has_clock => true,
        (Chmod(_) | Truncate(_) | Attribute(..) | Rename(..) | Unlink(_), _)
        | (MakeDir(_) | MakeNode(_) | Link(..) | Bind, _) => mounts.are_simulated,
        (Write | Copy(_), _) => mounts.refuse_any(&[Operation::Write]),
        (Flock | Fcntl, _) => mounts.refuse_any(&LOCKS),
        _ => false,
    }
}

fn is_trapped(meaning: Meaning, view: &View, trace: Trace) -> bool {
    use Meaning::*;
    let light = view.layout.isolation == Isolation::Light;
    match meaning {
        Stat(Target::Fd(_), _) | Visit(Target::Fd(_), _) => false,
        Stat(..) if trace.spares_links && view.kernel_can_stat && !trace.looks => false,
        Stat(_, Follow::Yes) => !view.kernel_can_stat || trace.looks,
        Open(_) | OpenHow | Stat(..) | Uname | Unavailable | Dumpable | Affinity => true,
        Visit(..) | Socket | Listen | SendMessage | ReceiveMessage | OwnName | PeerName => light,
        SetIpv6Only | Process(_) | Priority | SignalByDescriptor | SetOwner => light,
        Connect if !view.named_hosts.is_empty() => true,
        Chmod(_) | Truncate(_) | Attribute(..) | Rename(..) | Unlink(_) | MakeDir(_)
        | MakeNode(_) | Link(..) | Fcntl | Bind | Connect | SendTo => light || trace.calls,
        Copy(_) | Flock | Map => trace.calls,
        Write => true,
        Exec(_) => light || trace.programs,
        Time(_) => view.has_clock || trace.seeded.is_some(),
        Random => trace.seeded.is_some(),
    }
}

/// A call is trapped if it passes all the tests of one list, or if there are no lists.
fn only_if(meaning: Meaning, view: &View, trace: Trace) -> Vec<Vec<ArgumentTest>> {
    let one_of = |index, values: &[i32]| {
        values.iter().map(|&n| vec![ArgumentTest::Int(index, Eq, n)]).collect()
    };
    let bits =
        |index, mask: i32, value| ArgumentTest::Int(index, MaskedEq((mask as u32).into()), value);
    let only_disguises = view.kernel_can_stat && !trace.calls && !view.mounts.are_simulated;
    match meaning {
        // A fake file is never a folder, and is never given to a writer.
        Meaning::Open(Target::At(_)) if only_disguises => {
            vec![vec![bits(2, libc::O_ACCMODE | libc::O_DIRECTORY, libc::O_RDONLY)]]
        }
        Meaning::Stat(_, Follow::ByFlag(flags)) if view.kernel_can_stat && !trace.looks => {
            vec![vec![bits(
                flags,
                libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH,
                libc::AT_SYMLINK_NOFOLLOW,
            )]]
        }
        // This is how the C library spells `fstat`.
        Meaning::Stat(_, Follow::ByFlag(flags)) => {
            vec![
                vec![bits(flags, libc::AT_EMPTY_PATH, 0)],
                vec![ArgumentTest::Int(0, Eq, libc::AT_FDCWD)],
            ]
        }
        Meaning::Map => vec![vec![
            bits(2, libc::PROT_WRITE, libc::PROT_WRITE),
            bits(3, libc::MAP_SHARED | libc::MAP_ANONYMOUS, libc::MAP_SHARED),
        ]],
        Meaning::Write if !trace.calls && !trace.programs => {
            vec![vec![
                ArgumentTest::Int(0, Eq, 2),
                ArgumentTest::Int(2, Eq, TRACEBACK_HEADING.len() as i32),
            ]]
        }
        Meaning::Dumpable => one_of(0, &[libc::PR_GET_DUMPABLE, libc::PR_SET_DUMPABLE]),
        Meaning::Fcntl if !trace.calls => one_of(1, &[libc::F_SETOWN, F_SETOWN_EX]),
        Meaning::SetOwner => one_of(1, &[FIOSETOWN, SIOCSPGRP]),
        Meaning::SetIpv6Only => {
            vec![vec![
                ArgumentTest::Int(1, Eq, libc::IPPROTO_IPV6),
                ArgumentTest::Int(2, Eq, libc::IPV6_V6ONLY),
            ]]
        }
        Meaning::Process(index) => vec![vec![ArgumentTest::Int(index, Ne, 0)]],
        Meaning::Time(TimeCall::Nanoseconds) => one_of(0, &WALL_CLOCKS),
        Meaning::Time(TimeCall::Wait(_, Deadline::OfSleep)) => {
            let absolute = || bits(1, libc::TIMER_ABSTIME, libc::TIMER_ABSTIME);
            WALL_CLOCKS.map(|clock| vec![ArgumentTest::Int(0, Eq, clock), absolute()]).into()
        }
        Meaning::Time(TimeCall::Wait(time, Deadline::OfFutex)) => {
            let by_flag = bits(1, libc::FUTEX_CLOCK_REALTIME, libc::FUTEX_CLOCK_REALTIME);
            let by_command = bits(1, libc::FUTEX_CMD_MASK, libc::FUTEX_LOCK_PI);
            [by_flag, by_command].map(|test| vec![test, ArgumentTest::NotNull(time)]).into()
        }
        Meaning::Time(TimeCall::Wait(time, _)) => vec![vec![ArgumentTest::NotNull(time)]],
        _ => Vec::new(),
    }
}

fn rule(tests: Vec<ArgumentTest>) -> Result<SeccompRule, BackendError> {
    let condition = |test| match test {
        ArgumentTest::Int(index, comparison, value) => {
            let value = (value as u32).into();
            SeccompCondition::new(index as u8, SeccompCmpArgLen::Dword, comparison, value)
        }
        ArgumentTest::NotNull(index) => {
            SeccompCondition::new(index as u8, SeccompCmpArgLen::Qword, Ne, 0)
        }
    };
    SeccompRule::new(tests.into_iter().map(condition).collect::<Result<_, _>>()?)
}
