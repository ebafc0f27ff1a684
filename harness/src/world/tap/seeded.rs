//! Holds the wall clock and seeds the random bytes of a job, so that it repeats itself.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use fastrand::Rng;

use super::answer::Return;
use super::clock::{Nanos, SECOND};
use super::stop::Stop;
use crate::world::plan::DISK_BYTES;

/// A job that has loaded nothing new for so long, and has read the clock so often, waits for it.
const PATIENCE: Duration = Duration::from_secs(2);
const READS_OF_A_WAITER: u32 = 3;
/// The most that one `getrandom` gives.
const MAX_CALL_BYTES: u64 = 32 << 20;
const DEVICE_BYTES: usize = 1 << 20;

/// It stands still while its job works, and moves on by whole seconds while the job waits.
pub struct HeldClock {
    pub time: Nanos,
    /// Since when the job has shown no sign of work, and how often it has read the clock since.
    idle_since: Instant,
    reads: u32,
    /// The read-only files that it has opened. They are only so many, so no loop can hold the
    /// clock for ever.
    loaded: HashSet<PathBuf>,
}

impl HeldClock {
    pub fn at(time: SystemTime) -> Self {
        let time = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
        Self { time: time as Nanos, idle_since: Instant::now(), reads: 0, loaded: HashSet::new() }
    }

    pub fn note_load(&mut self, path: PathBuf) {
        if self.loaded.insert(path) {
            (self.idle_since, self.reads) = (Instant::now(), 0);
        }
    }

    /// The time for which the harness held a call is not the job's.
    pub fn excuse(&mut self, held: Duration) {
        self.idle_since = Instant::now().min(self.idle_since + held);
    }

    /// Says whether that moved it.
    pub fn note_read(&mut self) -> bool {
        self.reads += 1;
        let idle = self.idle_since.elapsed();
        let is_awaited = self.reads >= READS_OF_A_WAITER && idle >= PATIENCE;
        if is_awaited {
            self.time += Nanos::from(idle.as_secs()) * SECOND;
            (self.idle_since, self.reads) = (Instant::now(), 0);
        }
        is_awaited
    }
}

fn draw(random: &mut Rng, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    random.fill(&mut bytes);
    bytes
}

pub fn answer_getrandom(stop: &Stop, random: &mut Rng) -> Return {
    let count = stop.args[1].min(MAX_CALL_BYTES);
    if count > 0 {
        stop.write(stop.args[0], &draw(random, count as usize));
    }
    Return(count as i64)
}

pub fn is_random_device(path: &Path) -> bool {
    path == Path::new("/dev/urandom") || path == Path::new("/dev/random")
}

/// Makes a file to open in the device's place, since to trap each `read` would slow every program.
/// Past its random bytes it is a hole, so that a long read still gets its length.
pub fn write_device(path: &Path, random: &mut Rng) -> io::Result<()> {
    let _ = fs::remove_file(path);
    let mut file = File::create(path)?;
    file.write_all(&draw(random, DEVICE_BYTES))?;
    let _ = file.set_len(DISK_BYTES);
    Ok(())
}
