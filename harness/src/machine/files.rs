//! Answers file checks from a world.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::Machine;
use crate::text::{cut, diff};
use crate::tree::{Files, Listing, Unreadable};
use crate::world::{FileInfo, FileKind};

pub struct TreeAfter<'a> {
    pub machine: &'a Machine,
    pub before: &'a Listing,
    pub after: &'a Listing,
    /// For a query.
    pub timeout: Duration,
}

impl TreeAfter<'_> {
    /// Where a path leads, as listings name it.
    fn listed_name(&self, path: &str) -> Result<String, Unreadable> {
        let real = self.inspect(path)?.and_then(|info| info.real_path);
        let real = real.ok_or_else(|| Unreadable::Missing(format!("{path} does not exist")))?;
        let name = Path::new(&real).strip_prefix(&self.machine.world.layout.home);
        let name =
            name.map_err(|_| Unreadable::Refused(format!("{path} leads out of the home")))?;
        Ok(name.display().to_string())
    }

    fn is_dangling(&self, path: &str) -> Result<bool, Unreadable> {
        Ok(self.inspect(path)?.is_some_and(|info| info.real_path.is_none()))
    }

    fn contents(&self, path: &str) -> Result<BTreeMap<&str, &FileKind>, Unreadable> {
        let below = self.after.below(&self.listed_name(path)?).into_iter();
        Ok(below.map(|(name, entry)| (name, &entry.kind)).collect())
    }
}

impl Files for TreeAfter<'_> {
    fn inspect(&self, path: &str) -> Result<Option<FileInfo>, Unreadable> {
        Ok(self.machine.world.inspect(&self.machine.world.layout.expand(path))?)
    }

    fn real_name(&self, path: &str) -> String {
        let layout = &self.machine.world.layout;
        let place = layout.expand(path);
        let real = place.ancestors().find_map(|above| {
            let real = self.machine.world.inspect(above).ok()??.real_path?;
            Some(
                Path::new(&real)
                    .iter()
                    .chain(place.strip_prefix(above).ok()?)
                    .collect::<std::path::PathBuf>(),
            )
        });
        layout.abbreviate(&real.unwrap_or(place).to_string_lossy())
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, Unreadable> {
        match self.machine.world.read(&self.machine.world.layout.expand(path)) {
            Err(error) if self.is_dangling(path)? => Err(Unreadable::Damaged(error.to_string())),
            read => Ok(read?),
        }
    }

    fn query(&self, database: &str, sql: &str) -> Result<Value, Unreadable> {
        let args = json!({ "path": self.machine.world.layout.expand(database), "sql": sql });
        let request = json!({ "module": "sim_probes.databases", "probe": "query", "args": args });
        let answer = self.machine.start_session().and_then(|mut session| {
            session.timeout = self.timeout;
            session.ask(&request)
        });
        answer.map_err(|halt| {
            let cause = halt.reason().lines().last().unwrap_or_default().to_owned();
            // SQLite's name for a file that is corrupt. What is wrong with a query has others.
            match cause.starts_with("sqlite3.DatabaseError") {
                true => Unreadable::Damaged(cause),
                false => Unreadable::Refused(cause),
            }
        })
    }

    fn changes(&self, path: &str) -> Result<Vec<String>, Unreadable> {
        let named = path.trim_start_matches('~').trim_start_matches('/');
        let real = if self.is_dangling(path)? { named.into() } else { self.listed_name(path)? };
        let changes = self.before.changes_to(self.after).into_iter();
        let own = changes.filter(|change| change.path == named || change.is_at_or_below(&real));
        Ok(own.map(|change| change.to_string()).collect())
    }

    fn difference(&self, path: &str, other: &str) -> Result<Option<String>, Unreadable> {
        // The checked path comes first, so that it is the one named if both are missing.
        let (theirs, own) = (self.contents(other)?, self.contents(path)?);
        if own == theirs {
            return Ok(None);
        }
        let describe = |name: &&str| {
            let text = |top: &str| {
                Some(
                    String::from_utf8_lossy(&self.read(&format!("{top}{name}")).ok()?).into_owned(),
                )
            };
            match (own.get(name), theirs.get(name), text(path).zip(text(other))) {
                (None, ..) => format!("only in {other}: {name}"),
                (_, None, _) => format!("only in {path}: {name}"),
                (.., Some((a, b))) => {
                    diff(&a, &b, [&format!("{path}{name}"), &format!("{other}{name}")])
                }
                _ => format!("{path}{name} and {other}{name} are not the same kind of file"),
            }
        };
        let names = own.keys().chain(theirs.keys().filter(|name| !own.contains_key(*name)));
        let differing = names.filter(|name| own.get(*name) != theirs.get(*name));
        Ok(Some(cut(differing.take(10).map(describe), 10).join("\n")))
    }
}
