//! What a step created, changed and removed. Nothing is left out here: noise is for snapshots to name.

use std::collections::HashMap;
use std::{fmt, io};

use crate::hermes::layout::{MADE_AT_START, is_usual_home};
use crate::world::{Entry, FileKind, World};

/// All in a home folder at one moment, sorted by path.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing(pub Vec<Entry>);

#[derive(Clone, Debug)]
pub struct Change {
    /// From the home folder.
    pub path: String,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
    /// A file that had these contents before the step.
    pub original: Option<String>,
}

impl Listing {
    pub fn of(world: &World) -> io::Result<Self> {
        world.list_home().map(Self)
    }

    pub fn get(&self, path: &str) -> Option<&Entry> {
        self.0
            .binary_search_by(|entry| entry.path.as_str().cmp(path))
            .ok()
            .map(|index| &self.0[index])
    }

    /// `path` and all below it, each by its path from there.
    pub fn below(&self, path: &str) -> Vec<(&str, &Entry)> {
        let is_inside = |rest: &&str| path.is_empty() || rest.is_empty() || rest.starts_with('/');
        let from = self.0.partition_point(|entry| entry.path.as_str() < path);
        let sharing_prefix =
            self.0[from..].iter().map_while(|entry| Some((entry.path.strip_prefix(path)?, entry)));
        sharing_prefix.filter(|(rest, _)| is_inside(rest)).collect()
    }

    /// The folders that are Hermes homes, each with a slash at its end: by their place, or by the
    /// files that Hermes makes in any home.
    pub fn hermes_homes(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|entry| {
            let path = entry.path.as_str();
            let by_file = MADE_AT_START.into_iter().find_map(|name| path.strip_suffix(name));
            let by_file = by_file
                .filter(|home| home.ends_with('/') && self.get(&format!("{home}logs")).is_some());
            by_file.map(String::from).or(is_usual_home(path).then(|| format!("{path}/")))
        })
    }

    /// Sorted by path.
    pub fn changes_to(&self, after: &Self) -> Vec<Change> {
        let mut originals: HashMap<&[u8; 16], Vec<&str>> = HashMap::new();
        for entry in &self.0 {
            if let FileKind::File { digest, .. } = &entry.kind {
                originals.entry(digest).or_default().push(&entry.path);
            }
        }
        let made = after.0.iter().filter(|entry| self.get(&entry.path) != Some(entry));
        let removed = self.0.iter().filter(|entry| after.get(&entry.path).is_none());
        let change = |entry: &Entry| Change {
            path: entry.path.clone(),
            before: self.get(&entry.path).cloned(),
            after: after.get(&entry.path).cloned(),
            original: after.get(&entry.path).and_then(|entry| original(entry, &originals)),
        };
        let mut changes: Vec<_> = made.chain(removed).map(change).collect();
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }
}

/// Of several files with the same contents, the one whose path ends most like the copy's.
fn original(copy: &Entry, originals: &HashMap<&[u8; 16], Vec<&str>>) -> Option<String> {
    let FileKind::File { digest, size: 1.. } = &copy.kind else { return None };
    let likeness = |path: &&&str| {
        path.rsplit('/').zip(copy.path.rsplit('/')).take_while(|(a, b)| a == b).count()
    };
    originals.get(digest)?.iter().take(64).rev().max_by_key(likeness).map(|path| path.to_string())
}

impl Change {
    /// `+` for created, `-` for removed and `*` for changed.
    pub fn mark(&self) -> char {
        match (&self.before, &self.after) {
            (None, _) => '+',
            (_, None) => '-',
            _ => '*',
        }
    }

    /// Whether only the mode changed.
    pub fn is_of_mode(&self) -> bool {
        matches!((&self.before, &self.after), (Some(before), Some(after)) if before.kind == after.kind)
    }

    pub fn is_at_or_below(&self, path: &str) -> bool {
        let rest = self.path.strip_prefix(path);
        path.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ~/{}", self.mark(), self.path)?;
        match &self.after {
            Some(after) if self.is_of_mode() => write!(f, " (mode {:o})", after.mode),
            _ => Ok(()),
        }
    }
}
