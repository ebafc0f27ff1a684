//! A world's wall clock, and how its times relate to the kernel's.
//!
//! The kernel stamps files with the real time. So the clock remembers each offset that it has had,
//! and a stamp is shown with the offset of the moment when it was made.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Nanoseconds since 1970.
pub type Nanos = i128;

pub const SECOND: Nanos = 1_000_000_000;
/// In 1906: a time that every file system can hold, and that no real file has.
const FIRST_TOKEN: i64 = -2_000_000_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ClockSetting {
    /// The real time when the clock was set.
    since: Nanos,
    offset: Nanos,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Clock {
    settings: Vec<ClockSetting>,
    /// The times that programs have given to files. Such a file holds a token, an index into this
    /// list, since the time itself could be taken for one of the kernel's stamps.
    given: Vec<Nanos>,
    tokens: HashMap<Nanos, i64>,
}

impl Clock {
    pub fn starting_at(time: SystemTime) -> Self {
        let mut clock = Self::default();
        clock.set(time);
        clock
    }

    pub fn now(&self) -> SystemTime {
        let now = self.read(libc::CLOCK_REALTIME);
        SystemTime::UNIX_EPOCH + Duration::new((now / SECOND) as u64, (now % SECOND) as u32)
    }

    /// What one of the kernel's wall clocks shows in the world.
    pub fn read(&self, id: libc::clockid_t) -> Nanos {
        real(id) + self.offset()
    }

    pub fn set(&mut self, time: SystemTime) {
        let time = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        self.change_offset(time.as_nanos() as Nanos - real(libc::CLOCK_REALTIME));
    }

    pub fn advance(&mut self, by: Duration) -> io::Result<()> {
        // Half the range is left for the clock to run on.
        let room = by.checked_mul(2).and_then(|twice| self.now().checked_add(twice));
        room.ok_or(io::Error::other("the clock cannot go that far"))?;
        self.change_offset(self.offset() + by.as_nanos() as Nanos);
        Ok(())
    }

    fn change_offset(&mut self, offset: Nanos) {
        let since = real(libc::CLOCK_REALTIME);
        // Stamps come from a clock that is up to a tick behind. Once it has caught up, no new
        // stamp can seem older than this change.
        while real(libc::CLOCK_REALTIME_COARSE) <= since && real(libc::CLOCK_REALTIME) >= since {
            std::thread::sleep(Duration::from_micros(500));
        }
        self.settings.push(ClockSetting { since, offset });
    }

    fn offset(&self) -> Nanos {
        self.settings.last().map_or(0, |setting| setting.offset)
    }

    /// The whole seconds to store for a time that a program gives to a file.
    pub fn token(&mut self, time: Nanos) -> i64 {
        *self.tokens.entry(time).or_insert_with(|| {
            self.given.push(time);
            FIRST_TOKEN + self.given.len() as i64 - 1
        })
    }

    /// What the world sees of a time that a file holds. One from before the world stays as it is.
    pub fn file_time(&self, stored: Nanos) -> Nanos {
        let index = usize::try_from(stored / SECOND - Nanos::from(FIRST_TOKEN));
        if let Some(&given) = index.ok().and_then(|index| self.given.get(index)) {
            return given;
        }
        let setting = self.settings.iter().rfind(|setting| setting.since < stored);
        stored + setting.map_or(0, |setting| setting.offset)
    }
}

pub fn real(id: libc::clockid_t) -> Nanos {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` outlives the call.
    unsafe { libc::clock_gettime(id, &mut time) };
    Nanos::from(time.tv_sec) * SECOND + Nanos::from(time.tv_nsec)
}
