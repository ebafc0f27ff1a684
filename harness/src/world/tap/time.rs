//! Puts the world's clock into the calls that read the time, wait until one, or give one to a file.

use std::collections::HashSet;
use std::fs;

use nix::errno::Errno;
use nix::unistd::Pid;

use super::answer::{Amendment, CallAnswer, Changes, Return};
use super::calls::{self, Deadline, Meaning, TimeCall, Unit};
use super::clock::{Clock, Nanos, SECOND, real};
use super::stop::Stop;

pub const WALL_CLOCKS: [libc::clockid_t; 3] =
    [libc::CLOCK_REALTIME, libc::CLOCK_REALTIME_COARSE, libc::CLOCK_TAI];
const TIMESPEC_BYTES: u64 = 16;

/// Reads one of the wall clocks, as a thread is to see it.
pub type Now<'c> = &'c dyn Fn(libc::clockid_t) -> Nanos;

/// The POSIX timers that run on a wall clock, by process and id.
#[derive(Default)]
pub struct WallTimers(HashSet<(Pid, u32)>);

impl WallTimers {
    /// After a `timer_create` has succeeded.
    pub fn note(&mut self, stop: &Stop, process: Pid) {
        let Some(id) = stop.int(stop.args[2]) else { return };
        if is_wall_clock(stop.args[0]) {
            self.0.insert((process, id));
        } else {
            self.0.remove(&(process, id));
        }
    }
}

/// The vDSO tells the time with no system call. A program that is not told where it is makes the
/// calls instead, so this strikes its address off the stack of a program that is about to begin.
pub fn hide_vdso(stop: &Stop) -> Option<()> {
    let arguments = stop.word(stop.stack_pointer)?;
    // The count, the arguments and a null; the variables and a null; then pairs of key and value.
    let mut address = stop.stack_pointer + 8 * (arguments + 2);
    while stop.word(address)? != 0 {
        address += 8;
    }
    address += 8;
    while let key @ 1.. = stop.word(address)? {
        if key == libc::AT_SYSINFO_EHDR {
            stop.write(address, &libc::AT_IGNORE.to_ne_bytes());
        }
        address += 16;
    }
    Some(())
}

pub fn answer(
    stop: &Stop,
    call: TimeCall,
    clock: Now,
    timers: &WallTimers,
    process: Pid,
) -> CallAnswer {
    let write_if_wanted = |index: usize, bytes: &[u8]| {
        if stop.args[index] != 0 {
            stop.write(stop.args[index], bytes);
        }
    };
    let is_absolute = stop.args[1] as i32 & libc::TIMER_ABSTIME != 0;
    let replaced = match call {
        TimeCall::Nanoseconds if is_wall_clock(stop.args[0]) => {
            stop.write(stop.args[1], &timespec(clock(stop.args[0] as i32)));
            return Err(Return(0));
        }
        TimeCall::Microseconds => {
            let now = clock(libc::CLOCK_REALTIME);
            write_if_wanted(0, &pair((now / SECOND) as i64, (now % SECOND / 1000) as i64));
            // The time zone, which nothing sets any more.
            write_if_wanted(1, &[0; 8]);
            return Err(Return(0));
        }
        TimeCall::Seconds => {
            let now = (clock(libc::CLOCK_REALTIME) / SECOND) as i64;
            write_if_wanted(0, &now.to_ne_bytes());
            return Err(Return(now));
        }
        TimeCall::CreateTimer => {
            return Ok(Changes { amendment: Some(Amendment::NewTimer), ..Changes::default() });
        }
        TimeCall::Wait(index, kind) if is_on_wall_clock(stop, kind) => {
            real_deadline(stop, stop.args[index], clock).map(|real| (index, stop.push(&real)))
        }
        TimeCall::SetTimer if is_absolute && timers.0.contains(&(process, stop.args[0] as u32)) => {
            real_timer(stop, clock)
        }
        TimeCall::SetTimerDescriptor if is_absolute && is_wall_timer_descriptor(stop) => {
            real_timer(stop, clock)
        }
        _ => None,
    };
    Ok(Changes { arguments: Vec::from_iter(replaced), ..Changes::default() })
}

fn is_wall_clock(id: u64) -> bool {
    WALL_CLOCKS.contains(&(id as i32))
}

fn is_on_wall_clock(stop: &Stop, deadline: Deadline) -> bool {
    let flags = stop.args[1] as i32;
    match deadline {
        Deadline::Always => true,
        Deadline::ByClock(index) => is_wall_clock(stop.args[index]),
        Deadline::OfSleep => is_wall_clock(stop.args[0]) && flags & libc::TIMER_ABSTIME != 0,
        Deadline::OfFutex => match flags & libc::FUTEX_CMD_MASK {
            libc::FUTEX_LOCK_PI => true,
            libc::FUTEX_WAIT_BITSET | libc::FUTEX_WAIT_REQUEUE_PI | libc::FUTEX_LOCK_PI2 => {
                flags & libc::FUTEX_CLOCK_REALTIME != 0
            }
            _ => false,
        },
    }
}

fn is_wall_timer_descriptor(stop: &Stop) -> bool {
    let path = format!("/proc/{}/fdinfo/{}", stop.thread, stop.args[0] as i32);
    let info = match fs::read_to_string(path) {
        Ok(info) => Ok(info),
        // Not open, which the kernel will tell the program.
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return false,
        Err(error) => Err(Errno::from_raw(error.raw_os_error().unwrap_or(libc::EIO))),
    };
    let info = stop.attempt("read the descriptors", info).unwrap_or_default();
    let id = info.lines().find_map(|line| line.strip_prefix("clockid:")?.trim().parse().ok());
    id.is_some_and(is_wall_clock)
}

/// `None` for no deadline, and for one that the kernel will reject.
fn real_deadline(stop: &Stop, address: u64, clock: Now) -> Option<Vec<u8>> {
    let (seconds, nanos) = read_pair(stop, Some(address).filter(|&address| address != 0)?)?;
    let deadline = join(seconds, nanos.into()).filter(|&deadline| deadline > 0)?;
    let left = deadline - clock(libc::CLOCK_REALTIME);
    // Not 0, which would disarm a timer.
    Some(timespec((real(libc::CLOCK_REALTIME) + left).clamp(1, Nanos::from(i64::MAX) * SECOND)))
}

/// A timer's setting is its interval and then its first deadline.
fn real_timer(stop: &Stop, clock: Now) -> Option<(usize, u64)> {
    let address = Some(stop.args[2]).filter(|&address| address != 0)?;
    let interval = stop.bytes(address, TIMESPEC_BYTES as usize)?;
    let deadline = real_deadline(stop, address + TIMESPEC_BYTES, clock)?;
    Some((2, stop.push(&[interval, deadline].concat())))
}

/// For a call that gives times to a file, the argument that stores tokens in their place.
pub fn store_file_times(stop: &Stop, meaning: Meaning, clock: &mut Clock) -> Option<(usize, u64)> {
    let Meaning::Attribute(target, _) = meaning else { return None };
    let (unit, index) = (calls::unit_of_file_times(stop.number)?, target.path_argument()? + 1);
    let address = Some(stop.args[index]).filter(|&address| address != 0)?;
    let mut stored = Vec::new();
    for nth in 0..2 {
        if unit == Unit::Seconds {
            let time = Nanos::from(stop.word(address + 8 * nth)? as i64) * SECOND;
            stored.extend(clock.token(time).to_ne_bytes());
            continue;
        }
        let (seconds, fraction) = read_pair(stop, address + TIMESPEC_BYTES * nth)?;
        let scale = if unit == Unit::Microseconds { 1000 } else { 1 };
        stored.extend(match join(seconds, Nanos::from(fraction) * scale) {
            Some(time) => pair(clock.token(time), 0),
            // UTIME_NOW, UTIME_OMIT or a mistake.
            None => pair(seconds, fraction),
        });
    }
    Some((index, stop.push(&stored)))
}

/// Replaces the time that the kernel has written of a file with the world's.
pub fn show_file_time(stop: &Stop, address: u64, clock: &Clock) {
    let stored = read_pair(stop, address).and_then(|(seconds, nanos)| join(seconds, nanos.into()));
    if let Some(stored) = stored {
        stop.write(address, &timespec(clock.file_time(stored)));
    }
}

fn join(seconds: i64, nanos: Nanos) -> Option<Nanos> {
    (0..SECOND).contains(&nanos).then(|| Nanos::from(seconds) * SECOND + nanos)
}

fn read_pair(stop: &Stop, address: u64) -> Option<(i64, i64)> {
    let bytes = stop.bytes(address, TIMESPEC_BYTES as usize)?;
    let &[first, second] = bytes.as_chunks().0 else { return None };
    Some((i64::from_ne_bytes(first), i64::from_ne_bytes(second)))
}

fn pair(first: i64, second: i64) -> Vec<u8> {
    [first.to_ne_bytes(), second.to_ne_bytes()].concat()
}

fn timespec(time: Nanos) -> Vec<u8> {
    pair(time.div_euclid(SECOND) as i64, time.rem_euclid(SECOND) as i64)
}
