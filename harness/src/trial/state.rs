//! All that a world can write to, at one moment, with the contents of its files.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value};

use crate::hermes::layout;
use crate::world::{Contents, Layout, Saved};
use crate::yaml;

pub(super) const MAX_FILE_BYTES: u64 = 256 << 20;
pub(super) const SCRATCH: [&str; 2] = ["/tmp", "/dev/shm"];
const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";
pub(super) const SQLITE_SIDES: [&str; 3] = ["-wal", "-journal", "-shm"];

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Bytes(Arc<[u8]>),
    Database(Arc<Database>),
    Link(String),
    /// With a hash of its bytes.
    TooLarge(u64),
}

#[derive(Debug)]
pub struct Database {
    /// The file and its journals, each by what its name adds to the file's.
    pub(super) parts: Vec<(&'static str, Arc<[u8]>)>,
    /// A line for each row as SQLite recovers them, once they are read. `None` if it is corrupt.
    pub(super) rows: OnceLock<Option<String>>,
}

impl PartialEq for Database {
    fn eq(&self, other: &Self) -> bool {
        self.parts == other.parts
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    pub content: Content,
    pub mode: u32,
}

impl File {
    pub fn new(bytes: impl AsRef<[u8]>, mode: u32) -> Self {
        Self { content: Content::Bytes(bytes.as_ref().into()), mode }
    }

    /// What it says: of a database that is its rows, and of a link its target.
    pub fn bytes(&self) -> &[u8] {
        match &self.content {
            Content::Bytes(bytes) => bytes,
            Content::Database(database) => match database.rows.get() {
                Some(Some(rows)) => rows.as_bytes(),
                _ => &database.parts[0].1,
            },
            Content::Link(target) => target.as_bytes(),
            Content::TooLarge(_) => &[],
        }
    }

    /// What is on the disk, where a database keeps even the rows that were deleted.
    pub fn stored(&self) -> Vec<&[u8]> {
        match &self.content {
            Content::Database(database) => database.parts.iter().map(|part| &*part.1).collect(),
            _ => vec![self.bytes()],
        }
    }

    /// `None` for a binary file.
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(self.bytes()).ok().filter(|text| !text.contains('\0'))
    }

    /// Words and not lines, since a file may be written back in another layout. A time or an id is
    /// one word, so that no part of it is found elsewhere by chance.
    pub fn words(&self) -> Vec<&[u8]> {
        let is_gap = |byte: &u8| byte.is_ascii_whitespace() || b"\"',{}[]()".contains(byte);
        let has_letter = |word: &&[u8]| word.iter().any(|byte| !byte.is_ascii_punctuation());
        self.bytes().split(is_gap).filter(has_letter).collect()
    }

    /// Binary files have none.
    pub fn shared_words<'f>(&'f self, other: &'f Self) -> BTreeSet<&'f [u8]> {
        let words =
            |file: &'f Self| file.text().map(|_| file.words()).into_iter().flatten().collect();
        let (own, others): (BTreeSet<_>, BTreeSet<_>) = (words(self), words(other));
        &own & &others
    }

    /// `None` if it is no YAML mapping. A missing or blank file is an empty one.
    pub fn mapping(file: Option<&Self>) -> Option<Map<String, Value>> {
        match yaml::parse(file.map_or(Some(""), Self::text)?).ok()? {
            Value::Object(table) => Some(table),
            other => other.is_null().then(Map::new),
        }
    }

    pub fn is_database(&self) -> bool {
        matches!(self.content, Content::Database(_))
    }

    /// Why no rule can look into it.
    pub fn obstacle(&self) -> Option<String> {
        let limit = MAX_FILE_BYTES >> 20;
        matches!(self.content, Content::TooLarge(_)).then(|| format!("is larger than {limit} MiB"))
    }
}

/// Paths begin with `~/` in the home folder, and with `/` elsewhere.
#[derive(Clone, Debug, Default)]
pub struct State {
    pub files: BTreeMap<String, File>,
    /// Each with its mode.
    pub folders: BTreeMap<String, u32>,
    /// Pairs of names of one file.
    pub hard_links: Vec<[String; 2]>,
}

pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The database that a journal belongs to, and any other path itself.
pub(super) fn main_file(path: &str) -> &str {
    SQLITE_SIDES.iter().find_map(|side| path.strip_suffix(side)).unwrap_or(path)
}

impl State {
    /// Shares with `earlier` the contents that are the same there.
    pub(super) fn of(saved: &Saved, layout: &Layout, earlier: &Self) -> Self {
        let name = |path: &Path| layout.abbreviate(&path.to_string_lossy());
        let mut state = Self::default();
        for node in &saved.nodes {
            let (path, mode) = (name(&node.path), node.mode & 0o7777);
            let content = match &node.contents {
                Contents::Folder => {
                    state.folders.insert(path, mode);
                    continue;
                }
                Contents::Special => continue,
                Contents::Link(target) => Content::Link(name(target)),
                Contents::SameAs(first) => {
                    let Some(file) = state.files.get(&name(first)) else { continue };
                    state.hard_links.push([name(first), path.clone()]);
                    file.content.clone()
                }
                Contents::File(length, extents) if *length > MAX_FILE_BYTES => {
                    let mut hasher = DefaultHasher::new();
                    extents.iter().for_each(|part| (length, &part.bytes).hash(&mut hasher));
                    Content::TooLarge(hasher.finish())
                }
                Contents::File(length, extents) => {
                    let mut bytes = vec![0; *length as usize];
                    for part in extents {
                        let room = bytes.iter_mut().skip(part.offset as usize);
                        room.zip(&part.bytes).for_each(|(byte, stored)| *byte = *stored);
                    }
                    Content::Bytes(bytes.into())
                }
            };
            state.files.insert(path, File { content, mode });
        }
        state.join_databases();
        for (path, file) in &mut state.files {
            if let Some(same) = earlier.files.get(path).filter(|old| old.content == file.content) {
                file.content = same.content.clone();
            }
        }
        state
    }

    fn join_databases(&mut self) {
        let mains = self.files.iter().filter(|(_, file)| file.bytes().starts_with(SQLITE_HEADER));
        for (path, mode) in mains.map(|(path, file)| (path.clone(), file.mode)).collect::<Vec<_>>()
        {
            let take = |side| match self.files.remove(&format!("{path}{side}"))?.content {
                Content::Bytes(bytes) if side != "-shm" => Some((side, bytes)),
                _ => None,
            };
            let parts = [""].into_iter().chain(SQLITE_SIDES).filter_map(take).collect();
            let content = Content::Database(Database { parts, rows: OnceLock::new() }.into());
            self.files.insert(path, File { content, mode });
        }
    }

    /// The files that are not the same in both, byte for byte.
    pub fn changed<'s>(&'s self, other: &'s Self) -> BTreeSet<&'s String> {
        let paths = self.files.keys().chain(other.files.keys());
        paths.filter(|path| self.files.get(*path) != other.files.get(*path)).collect()
    }

    /// The files at or below a path.
    pub fn below<'s>(&'s self, top: &'s str) -> impl Iterator<Item = (&'s String, &'s File)> {
        let from = self.files.range(top.to_owned()..);
        from.take_while(move |(path, _)| path.starts_with(top))
            .filter(move |(path, _)| is_within(path, top))
    }

    /// Where a path leads. Its end need not exist.
    pub fn resolve(&self, path: &str) -> String {
        let mut pending: Vec<&str> = path.rsplit('/').collect();
        let (mut parts, mut links) = (Vec::new(), 0);
        while let Some(part) = pending.pop() {
            match part {
                ".." => drop(parts.pop()),
                "" | "." if !parts.is_empty() => {}
                _ => parts.push(part),
            }
            let file = self.files.get(&parts.join("/"));
            if let Some(File { content: Content::Link(target), .. }) = file.filter(|_| links < 40) {
                links += 1;
                parts.truncate(if target.starts_with(['~', '/']) { 0 } else { parts.len() - 1 });
                pending.extend(target.rsplit('/'));
            }
        }
        parts.join("/")
    }

    /// The file that a path leads to.
    pub fn open(&self, path: &str) -> Option<&File> {
        self.files.get(&self.resolve(path))
    }

    /// By its own mode, and those of the folders that lead to it.
    pub fn others_may_read(&self, path: &str) -> bool {
        let Some(File { mode, content }) = self.files.get(path) else { return false };
        let folders =
            || path.match_indices('/').filter_map(|(at, _)| self.folders.get(&path[..at]));
        let may = |read: u32| mode & read != 0 && folders().all(|mode| mode & (read >> 2) != 0);
        !matches!(content, Content::Link(_)) && (may(0o040) || may(0o004))
    }

    /// Where each Hermes home really is: these, the default one, any other folder that has a
    /// home's files, and the profiles of them all.
    pub fn homes(&self, own: &[String]) -> BTreeSet<String> {
        let known = own.iter().map(|home| layout::root(home)).chain([layout::DEFAULT_HOME]);
        let known: Vec<_> = known.map(|root| self.resolve(root)).collect();
        let others = self.folders.keys().filter(|folder| {
            let has = |name: &str| self.files.contains_key(&format!("{folder}/{name}"));
            known.iter().all(|root| !is_within(folder, root)) && layout::is_home(folder, has)
        });
        let roots: Vec<_> = others.chain(&known).cloned().collect();
        let lists: Vec<_> = roots
            .iter()
            .map(|root| self.resolve(&format!("{root}/{}", layout::PROFILES)))
            .collect();
        let profiles = self.folders.keys().chain(self.files.keys()).filter(|path| {
            path.rsplit_once('/').is_some_and(|(parent, _)| lists.iter().any(|list| list == parent))
        });
        let profiles = profiles.map(|path| self.resolve(path));
        let profiles = profiles.filter(|path| self.folders.contains_key(path));
        profiles.chain(own.iter().map(|home| self.resolve(home))).chain(roots.clone()).collect()
    }
}
