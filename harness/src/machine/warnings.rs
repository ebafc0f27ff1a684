//! The warnings and errors that Hermes logs while a command runs.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use regex::Regex;

use super::Machine;
use crate::tree::Listing;

/// Hermes writes every record from WARNING up here, and adds a number when it rotates the file.
const ERROR_LOG: &str = "logs/errors.log";

/// The start of a record, up to its message.
static HEAD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d+ [A-Z]+(?: \[[^\]]*\])? \S+: ")
        .expect("a fixed pattern")
});

pub struct Logs {
    /// The command's Hermes homes, which may be outside the home folder.
    homes: Vec<PathBuf>,
    /// Where the bridge logs while Hermes has set up no logging of its own.
    pub of_bridge: PathBuf,
    /// Each record that was there at the start, with its time, and how often.
    earlier: HashMap<String, usize>,
}

impl Logs {
    pub fn begin(machine: &Machine, homes: &[PathBuf]) -> io::Result<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("warnings-{}.log", COUNT.fetch_add(1, Ordering::Relaxed));
        let of_bridge = machine.world.layout.tools.join(name);
        let mut logs = Self { homes: homes.into(), of_bridge, earlier: HashMap::new() };
        for record in logs.files(machine)?.concat() {
            *logs.earlier.entry(record).or_default() += 1;
        }
        Ok(logs)
    }

    /// Oldest first. A record that a clone or a rotation has only moved is not new.
    pub fn new_warnings(&self, machine: &Machine) -> io::Result<Vec<String>> {
        let mut new = Vec::new();
        for records in self.files(machine)? {
            let mut earlier = self.earlier.clone();
            new.extend(records.into_iter().filter(|record| match earlier.get_mut(record) {
                Some(count @ 1..) => {
                    *count -= 1;
                    false
                }
                _ => true,
            }));
        }
        new.sort_by_key(|record| record.split(' ').take(2).collect::<String>());
        Ok(new.iter().map(|record| HEAD.replace(record, "").into_owned()).collect())
    }

    /// The records of each log.
    fn files(&self, machine: &Machine) -> io::Result<Vec<Vec<String>>> {
        let (world, home) = (&machine.world, &machine.world.layout.home);
        let is_log = |path: &&String| {
            path.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()).ends_with(ERROR_LOG)
        };
        let listing = Listing::of(world)?;
        let inside =
            listing.0.iter().map(|entry| &entry.path).filter(is_log).map(|path| home.join(path));
        let outside = self
            .homes
            .iter()
            .filter(|path| !path.starts_with(home))
            .map(|path| path.join(ERROR_LOG));
        let read =
            |path: PathBuf| Some(records(&String::from_utf8_lossy(&world.read(&path).ok()?)));
        Ok(inside.chain(outside).chain([self.of_bridge.clone()]).filter_map(read).collect())
    }
}

fn records(log: &str) -> Vec<String> {
    let starts: Vec<_> = HEAD.find_iter(log).map(|head| head.start()).chain([log.len()]).collect();
    starts.windows(2).map(|pair| log[pair[0]..pair[1]].trim_end().into()).collect()
}
