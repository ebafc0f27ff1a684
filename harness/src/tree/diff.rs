//! What a step created, changed and removed.

use std::collections::HashMap;
use std::io;
use std::sync::LazyLock;

use regex::RegexSet;

use crate::outcome::{Change, ChangeKind};
use crate::world::{Entry, Kind, World};

/// Files that Hermes writes or not, depending on timing and the machine. Checks still see them.
static NOISE: LazyLock<RegexSet> = LazyLock::new(|| {
    let patterns = [
        // Logs, and what a failed request dumps.
        r"(^|/)logs/|/request_dump_[^/]*$",
        // Locks, and SQLite's side files, which come and go with its connections.
        r"\.lock$|\.db-(wal|shm|journal)$",
        // Caches, and the stamps of background checks.
        r"(^|/)(\.?cache|__pycache__)/|_cache\.(json|yaml)$|/\.(update_check|skills_prompt_snapshot\.json|tirith-install-failed|curator_state)$",
        r"heartbeat|/ticker_[^/]*$",
        // Git's object names hash the time.
        r"(^|/)\.git/|/checkpoints/store/",
    ];
    RegexSet::new(patterns).expect("fixed patterns")
});

pub fn is_noise(path: &str) -> bool {
    NOISE.is_match(path)
}

/// All in a home folder at one moment, sorted by path.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing(pub Vec<Entry>);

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

    /// Leaves out noise, and folders as such.
    pub fn changes_to(&self, after: &Self) -> Vec<Change> {
        let mut originals: HashMap<&[u8; 16], Vec<&str>> = HashMap::new();
        for entry in &self.0 {
            if let Kind::File { digest, .. } = &entry.kind {
                originals.entry(digest).or_default().push(&entry.path);
            }
        }
        let mut changes = Vec::new();
        for entry in &after.0 {
            let (kind, note) = match self.get(&entry.path) {
                Some(before) if before == entry => continue,
                _ if entry.kind == Kind::Dir => continue,
                Some(before) if before.kind == entry.kind => {
                    (ChangeKind::Changed, Some(format!("mode {:o}", entry.mode)))
                }
                // Whether a write has reached a database or is still in its log depends on timing.
                Some(_) if entry.path.ends_with(".db") => continue,
                Some(_) => (ChangeKind::Changed, describe(entry, &originals)),
                None => (ChangeKind::Created, describe(entry, &originals)),
            };
            changes.push(Change { kind, path: entry.path.clone(), note });
        }
        let removed = self
            .0
            .iter()
            .filter(|entry| entry.kind != Kind::Dir && after.get(&entry.path).is_none());
        changes.extend(removed.map(|entry| Change {
            kind: ChangeKind::Removed,
            path: entry.path.clone(),
            note: None,
        }));
        changes.retain(|change| !is_noise(&change.path));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }
}

fn describe(entry: &Entry, originals: &HashMap<&[u8; 16], Vec<&str>>) -> Option<String> {
    match &entry.kind {
        Kind::Link(target) => Some(format!("-> {target}")),
        Kind::Special => Some("not a regular file".into()),
        // Two new databases are the same only until one of them leaves its log.
        _ if entry.path.ends_with(".db") => None,
        Kind::File { size: 0, .. } => Some("empty".into()),
        Kind::File { digest, .. } => {
            // The original is the one whose path ends most like the copy's.
            let likeness = |path: &str| {
                path.rsplit('/').zip(entry.path.rsplit('/')).take_while(|(a, b)| a == b).count()
            };
            let original =
                originals.get(digest)?.iter().take(64).rev().max_by_key(|path| likeness(path))?;
            Some(format!("same as ~/{original}"))
        }
        Kind::Dir => None,
    }
}
