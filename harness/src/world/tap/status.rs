//! Makes what `stat` and `statfs` say agree with the world's clock and mounts.

use std::mem::offset_of;

use super::answer::Amendment;
use super::calls::{self, Meaning, StatLayout};
use super::clock::Clock;
use super::stop::Stop;
use super::time;
use super::view::View;
use crate::world::Mount;

const STAT_TIMES: [usize; 3] = [
    offset_of!(libc::stat, st_atime),
    offset_of!(libc::stat, st_mtime),
    offset_of!(libc::stat, st_ctime),
];
// Offsets that are the same on every 64-bit processor, of fields that the libc crate may hide.
const STATX_TIMES: [usize; 4] = [64, 80, 96, 112];
const STATX_ATTRIBUTES: u64 = 8;
const STATX_DEVICE: u64 = 136;
const STATX_ATTR_MOUNT_ROOT: u64 = 0x2000;
const STATFS_FLAGS: u64 = 80;

/// What is known of a file before the kernel describes it.
#[derive(Clone, Copy)]
pub struct Described {
    status: StatLayout,
    address: u64,
    /// An index into the world's mounts.
    mount: Option<usize>,
    is_mount_point: bool,
}

/// `None` if the kernel's answer is right as it is, which saves a second stop.
pub fn amendment(stop: &Stop, meaning: Meaning, view: &View) -> Option<Amendment> {
    let (Meaning::Stat(target, follow) | Meaning::Visit(target, follow)) = meaning else {
        return None;
    };
    let (status, index) = calls::status(stop.number)?;
    let (shows_mounts, shows_times) = match status {
        StatLayout::FileSystem => (!view.mounts.is_empty(), false),
        StatLayout::Stat | StatLayout::Statx => (view.mounts.are_simulated, view.has_clock),
    };
    let mut described =
        Described { status, address: stop.args[index], mount: None, is_mount_point: false };
    if shows_mounts {
        let path = view.real_path(stop, target, stop.follows(follow))?;
        described.mount = view.mounts.index_of(&path);
        described.is_mount_point = view.mounts.is_point(&path);
    } else if shows_times && stop.path(target).is_some_and(|path| view.is_plainly_shared(&path)) {
        return None;
    }
    (shows_times || described.mount.is_some()).then_some(Amendment::Status(described))
}

pub fn amend(stop: &Stop, described: Described, view: &View, clock: Option<&Clock>) {
    let Described { status, address, .. } = described;
    if let Some(clock) = clock {
        let times: &[usize] = match status {
            StatLayout::Stat => &STAT_TIMES,
            StatLayout::Statx => &STATX_TIMES,
            StatLayout::FileSystem => &[],
        };
        for &offset in times {
            time::show_file_time(stop, address + offset as u64, clock);
        }
    }
    let Some(index) = described.mount else { return };
    let set_bit_if = |wanted: bool, offset: u64, bit: u64| {
        if wanted && let Some(bits) = stop.word(address + offset) {
            stop.write(address + offset, &(bits | bit).to_ne_bytes());
        }
    };
    let minor = Mount::minor(index);
    match status {
        StatLayout::Stat => stop.write(address, &libc::makedev(0, minor).to_ne_bytes()),
        StatLayout::Statx => {
            stop.write(address + STATX_DEVICE, &[0, minor].map(u32::to_ne_bytes).concat());
            set_bit_if(described.is_mount_point, STATX_ATTRIBUTES, STATX_ATTR_MOUNT_ROOT);
        }
        StatLayout::FileSystem => {
            let mount = view.mounts.get(index);
            stop.write(address, &mount.magic().to_ne_bytes());
            set_bit_if(mount.read_only, STATFS_FLAGS, libc::ST_RDONLY);
        }
    }
}
