//! Answers file checks from a world.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use super::Machine;
use crate::outcome::Halt;
use crate::tree::{Files, Listing};
use crate::world::{FileInfo, Kind};

pub struct TreeAfter<'a> {
    pub machine: &'a Machine,
    pub before: &'a Listing,
    pub after: &'a Listing,
}

impl TreeAfter<'_> {
    /// Where a path leads, as listings name it.
    fn listed_name(&self, path: &str) -> io::Result<String> {
        let real = self.inspect(path)?.and_then(|info| info.real_path);
        let real = real.ok_or_else(|| io::Error::other(format!("{path} does not exist")))?;
        let name = Path::new(&real).strip_prefix(&self.machine.world.layout.home);
        Ok(name
            .map_err(|_| io::Error::other(format!("{path} leads out of the home")))?
            .display()
            .to_string())
    }
}

impl Files for TreeAfter<'_> {
    fn inspect(&self, path: &str) -> io::Result<Option<FileInfo>> {
        self.machine.world.inspect(&self.machine.world.layout.expand(path))
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.machine.world.read(&self.machine.world.layout.expand(path))
    }

    fn query(&self, database: &str, sql: &str) -> io::Result<Value> {
        let args = json!({ "path": self.machine.world.layout.expand(database), "sql": sql });
        let request = json!({ "module": "sim_probes.databases", "probe": "query", "args": args });
        self.machine.start_session().and_then(|session| session.ask(&request)).map_err(|halt| {
            let (Halt::Error(cause) | Halt::Absent(cause)) = halt;
            io::Error::other(cause.lines().last().unwrap_or_default().to_owned())
        })
    }

    fn is_unchanged(&self, path: &str) -> io::Result<bool> {
        let named = path.trim_start_matches('~').trim_start_matches('/');
        let is_dangling = self.inspect(path)?.is_some_and(|info| info.real_path.is_none());
        let real = if is_dangling { named.into() } else { self.listed_name(path)? };
        Ok(self.before.get(named) == self.after.get(named)
            && self.before.below(&real) == self.after.below(&real))
    }

    fn are_same(&self, path: &str, other: &str) -> io::Result<bool> {
        let contents = |path: &str| -> io::Result<Vec<(&str, &Kind)>> {
            Ok(self
                .after
                .below(&self.listed_name(path)?)
                .into_iter()
                .map(|(name, entry)| (name, &entry.kind))
                .collect())
        };
        Ok(contents(path)? == contents(other)?)
    }
}
