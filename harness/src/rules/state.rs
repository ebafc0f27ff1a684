//! The home folder at one moment, with the contents of its files.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use serde_json::json;

use crate::machine::Machine;
use crate::outcome::Halt;
use crate::text::{cut, shorten};
use crate::tree::Listing;
use crate::world::{Entry, Kind};

const MAX_READ_BYTES: u64 = 16 << 20;
const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";
const SQLITE_SIDES: [&str; 3] = ["-wal", "-journal", "-shm"];

type Digest = [u8; 16];

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Bytes(Rc<[u8]>),
    /// A database as SQLite recovers it, with a line for each row. Its bytes say little.
    Rows(Rc<str>),
    Link(String),
    /// Too large to keep.
    Digest(Digest),
}

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    pub content: Content,
    pub mode: u32,
}

impl File {
    pub fn bytes(&self) -> &[u8] {
        match &self.content {
            Content::Bytes(bytes) => bytes,
            Content::Rows(rows) => rows.as_bytes(),
            Content::Link(target) => target.as_bytes(),
            Content::Digest(digest) => digest,
        }
    }

    /// `None` for a binary file.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        let is_text = !matches!(self.content, Content::Digest(_)) && !self.bytes().contains(&0);
        is_text.then(|| String::from_utf8_lossy(self.bytes()))
    }

    pub fn is_database(&self) -> bool {
        matches!(self.content, Content::Rows(_))
    }
}

/// Paths begin with `~/`.
#[derive(Clone, Debug, Default)]
pub struct State {
    pub files: BTreeMap<String, File>,
    /// Each with its mode.
    pub folders: BTreeMap<String, u32>,
}

impl State {
    /// The files that are not the same in both, byte for byte.
    pub fn changed<'s>(&'s self, other: &'s Self) -> BTreeSet<&'s String> {
        let paths = self.files.keys().chain(other.files.keys());
        paths.filter(|path| self.files.get(*path) != other.files.get(*path)).collect()
    }
}

pub fn is_named_as_log(path: &str) -> bool {
    path.contains("/logs/") || path.ends_with(".log")
}

pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Words and not lines, since a file may be written back in another layout.
pub fn words(file: Option<&File>) -> BTreeSet<String> {
    words_of(&file.map(|file| String::from_utf8_lossy(file.bytes())).unwrap_or_default())
}

pub fn words_of(text: &str) -> BTreeSet<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

/// The lines that differ, for a reader.
pub fn difference(old: Option<&File>, new: Option<&File>) -> String {
    if let Some((old, new)) = old.zip(new).filter(|(old, new)| old.content == new.content) {
        return format!("mode {:o}, then {:o}", old.mode, new.mode);
    }
    let [old_text, new_text] = [old, new].map(|file| file.map_or(Some("".into()), File::text));
    let (Some(old_text), Some(new_text)) = (old_text, new_text) else {
        let [old, new] = [old, new].map(|file| file.map_or(0, |file| file.bytes().len()));
        return format!("{old} bytes, then {new}");
    };
    let diff = similar::TextDiff::from_lines(&*old_text, &*new_text);
    let changes =
        diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    cut(
        changes
            .map(|change| shorten(&format!("{}{}", change.tag(), change.value().trim_end()), 200)),
        12,
    )
    .join("\n")
}

/// Reads each content once, however many states hold it.
#[derive(Default)]
pub struct Store {
    bytes: RefCell<HashMap<Digest, Rc<[u8]>>>,
    /// By the digests of a database and of its side files.
    databases: RefCell<HashMap<Vec<Digest>, Content>>,
}

impl Store {
    pub fn capture(&self, machine: &Machine) -> Result<State, Halt> {
        let (listing, mut state) = (Listing::of(&machine.world)?, State::default());
        for entry in &listing.0 {
            let path = format!("~/{}", entry.path);
            let is_side_file = SQLITE_SIDES
                .iter()
                .filter_map(|side| path.strip_suffix(side))
                .any(|main| state.files.get(main).is_some_and(File::is_database));
            let content = match &entry.kind {
                Kind::Dir => {
                    state.folders.insert(path, entry.mode);
                    continue;
                }
                Kind::Special => continue,
                _ if is_side_file => continue,
                Kind::Link(target) => Content::Link(target.clone()),
                Kind::File { size, digest } => match self.read(machine, entry, *size, digest) {
                    Some(bytes) if bytes.starts_with(SQLITE_HEADER) => {
                        self.database(machine, &listing, entry, bytes)?
                    }
                    bytes => bytes.map_or(Content::Digest(*digest), Content::Bytes),
                },
            };
            state.files.insert(path, File { content, mode: entry.mode });
        }
        Ok(state)
    }

    fn read(
        &self,
        machine: &Machine,
        entry: &Entry,
        size: u64,
        digest: &Digest,
    ) -> Option<Rc<[u8]>> {
        let mut known = self.bytes.borrow_mut();
        if !known.contains_key(digest) && size <= MAX_READ_BYTES {
            let bytes = machine.world.read(&machine.world.layout.home.join(&entry.path)).ok()?;
            known.insert(*digest, bytes.into());
        }
        known.get(digest).cloned()
    }

    /// One that is corrupt stays as its bytes.
    fn database(
        &self,
        machine: &Machine,
        listing: &Listing,
        entry: &Entry,
        bytes: Rc<[u8]>,
    ) -> Result<Content, Halt> {
        let digest = |side: &str| match listing.get(&format!("{}{side}", entry.path))?.kind {
            Kind::File { digest, .. } => Some(digest),
            _ => None,
        };
        let key: Vec<_> = ["", "-wal", "-journal"].into_iter().filter_map(digest).collect();
        if let Some(content) = self.databases.borrow().get(&key) {
            return Ok(content.clone());
        }
        let args = json!({ "path": machine.world.layout.home.join(&entry.path) });
        let request = json!({ "module": "sim_probes.databases", "probe": "dump", "args": args });
        let rows = machine.start_session()?.ask(&request)?;
        let content =
            rows.as_str().map_or(Content::Bytes(bytes), |rows| Content::Rows(rows.into()));
        self.databases.borrow_mut().insert(key, content.clone());
        Ok(content)
    }
}
