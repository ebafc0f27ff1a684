//! The seccomp filter. It traps only what a process needs, since every stop costs time.

use std::collections::BTreeMap;
use std::io;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use super::calls::{self, Follow, Meaning};
use super::policy::F_SETOWN_EX;
use super::view::View;
use crate::world::plan::Isolation;
use crate::world::wire::Trace;

// The libc crate lacks these.
const FIOSETOWN: i32 = 0x8901;
const SIOCSPGRP: i32 = 0x8902;

/// An argument's index, and what its low 32 bits are held against.
type Test = (usize, SeccompCmpOp, i32);

pub fn filter(view: &View, trace: Trace) -> io::Result<BpfProgram> {
    let arch = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    let build = || {
        let mut rules = BTreeMap::new();
        for (number, meaning) in calls::all() {
            if is_trapped(meaning, view, trace) {
                let ways = only_if(meaning, view, trace).into_iter().map(rule);
                rules.insert(number, ways.collect::<Result<_, _>>()?);
            }
        }
        SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Trace(0), arch)?.try_into()
    };
    build().map_err(io::Error::other::<BackendError>)
}

fn is_trapped(meaning: Meaning, view: &View, trace: Trace) -> bool {
    use Meaning::*;
    let light = view.layout.isolation == Isolation::Light;
    match meaning {
        Stat(_, Follow::Yes) => !view.kernel_can_stat || trace.looks,
        Open(_) | OpenHow | Stat(..) | Uname | Unavailable | Dumpable => true,
        Visit(..) | Socket | Listen | SendMessage | ReceiveMessage | OwnName | PeerName => light,
        SetIpv6Only | Process(_) | Priority | SignalByDescriptor | SetOwner => light,
        Chmod(_) | Truncate(_) | Attribute(..) | Rename(..) | Unlink(_) | MakeDir(_)
        | MakeNode(_) | Link(..) | Fcntl | Bind | Connect | SendTo => light || trace.calls,
        Copy(_) | Flock | Map => trace.calls,
        Write => trace.calls || trace.programs,
        Exec(_) => light || trace.programs,
    }
}

/// A call is trapped if it passes all the tests of one list, or if there are no lists.
fn only_if(meaning: Meaning, view: &View, trace: Trace) -> Vec<Vec<Test>> {
    let one_of = |index, values: &[i32]| values.iter().map(|&n| vec![(index, Eq, n)]).collect();
    let bits = |index, mask: i32, value| (index, MaskedEq(mask as u64), value);
    match meaning {
        Meaning::Stat(_, Follow::ByFlag(flags)) if view.kernel_can_stat && !trace.looks => {
            vec![vec![bits(
                flags,
                libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH,
                libc::AT_SYMLINK_NOFOLLOW,
            )]]
        }
        // This is how the C library spells `fstat`.
        Meaning::Stat(_, Follow::ByFlag(flags)) => {
            vec![vec![bits(flags, libc::AT_EMPTY_PATH, 0)], vec![(0, Eq, libc::AT_FDCWD)]]
        }
        Meaning::Map => vec![vec![
            bits(2, libc::PROT_WRITE, libc::PROT_WRITE),
            bits(3, libc::MAP_SHARED | libc::MAP_ANONYMOUS, libc::MAP_SHARED),
        ]],
        Meaning::Dumpable => one_of(0, &[libc::PR_GET_DUMPABLE, libc::PR_SET_DUMPABLE]),
        Meaning::Fcntl if !trace.calls => one_of(1, &[libc::F_SETOWN, F_SETOWN_EX]),
        Meaning::SetOwner => one_of(1, &[FIOSETOWN, SIOCSPGRP]),
        Meaning::SetIpv6Only => vec![vec![(1, Eq, libc::IPPROTO_IPV6), (2, Eq, libc::IPV6_V6ONLY)]],
        Meaning::Process(index) => vec![vec![(index, Ne, 0)]],
        _ => Vec::new(),
    }
}

fn rule(tests: Vec<Test>) -> Result<SeccompRule, BackendError> {
    let condition = |(index, comparison, value): Test| {
        SeccompCondition::new(
            index as u8,
            SeccompCmpArgLen::Dword,
            comparison,
            (value as u32).into(),
        )
    };
    SeccompRule::new(tests.into_iter().map(condition).collect::<Result<_, _>>()?)
}
