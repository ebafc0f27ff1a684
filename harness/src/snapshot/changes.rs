//! The lines of format 2 for the files that a step created (`+`), changed (`*`) and removed (`-`).

use std::collections::BTreeMap;

use serde_json::Value;

use super::Normaliser;
use super::format2::digest;
use super::noise::Noise;
use crate::hermes::layout::{DOT_HERMES, PROFILES};
use crate::text::plural;
use crate::transcript::TreeChanges;
use crate::tree::Change;
use crate::world::{Entry, FileKind};

/// A folder with more changes than this is summed up in one line.
pub const MAX_CHANGES_IN_FOLDER: usize = 20;
const MAX_QUOTED_CHARACTERS: usize = 60;
/// How files begin whose bytes hold the time, or the history of their writes.
const PACKED: [(&[u8], &str); 3] = [
    (b"SQLite format 3\0", "a database"),
    (b"\x1f\x8b", "an archive"),
    (b"PK\x03\x04", "an archive"),
];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Line {
    /// A folder's ends in a slash.
    path: String,
    mark: char,
    note: String,
}

impl Line {
    fn text(&self) -> String {
        let note = if self.note.is_empty() { String::new() } else { format!(" ({})", self.note) };
        format!("{} ~/{}{note}", self.mark, self.path)
    }
}

pub fn lines(
    tree: &TreeChanges,
    noise: &Noise,
    wanted: impl Fn(&str) -> bool,
    normaliser: &Normaliser,
) -> Vec<String> {
    let line = |change: &Change| {
        let is_folder = change
            .after
            .as_ref()
            .or(change.before.as_ref())
            .is_some_and(|entry| entry.kind == FileKind::Dir);
        let path = format!("{}{}", change.path, if is_folder { "/" } else { "" });
        // A folder of noise is no longer noise once it is gone.
        if !wanted(&path) || noise.hides(if change.after.is_none() { &change.path } else { &path })
        {
            return None;
        }
        let notes = change
            .after
            .as_ref()
            .map_or(Some(Vec::new()), |after| notes(change, after, tree, noise, normaliser))?;
        let path = normaliser.apply(&format!("/{path}"))[1..].replace('\n', "\\n");
        Some(Line { path, mark: change.mark(), note: notes.join(", ") })
    };
    let mut lines: Vec<_> = tree.changes.iter().filter_map(line).collect();
    lines.sort();
    // An ordinary new folder goes without saying if something in it is shown.
    let is_implied = |pair: &[Line]| {
        pair[0].mark == '+'
            && pair[0].note.is_empty()
            && pair[0].path.ends_with('/')
            && pair[1].path.starts_with(&pair[0].path)
    };
    let mut implied = lines.windows(2).map(is_implied).collect::<Vec<_>>().into_iter();
    lines.retain(|_| !implied.next().unwrap_or(false));
    join_folders(fold_crowded(lines)).iter().map(Line::text).collect()
}

/// `None` if nothing but noise changed.
fn notes(
    change: &Change,
    after: &Entry,
    tree: &TreeChanges,
    noise: &Noise,
    normaliser: &Normaliser,
) -> Option<Vec<String>> {
    let usual = if after.kind == FileKind::Dir { 0o755 } else { 0o644 };
    let has_new_mode = !matches!(after.kind, FileKind::Link(_))
        && after.mode != change.before.as_ref().map_or(usual, |before| before.mode);
    let bytes = tree.contents.get(&change.path);
    let packed =
        PACKED.iter().find(|(start, _)| bytes.is_some_and(|bytes| bytes.starts_with(start)));
    let is_database =
        noise.is_hermes_database(&change.path) && (packed.is_some() || bytes.is_none());
    let contents = match &after.kind {
        _ if change.is_of_mode() => None,
        FileKind::Dir => None,
        FileKind::Link(target) => {
            Some(format!("-> {}", normaliser.apply(target).replace('\n', "\\n")))
        }
        FileKind::Special => Some("not a regular file".into()),
        FileKind::File { size: 0, .. } => Some("empty".into()),
        FileKind::File { .. } if is_database && change.before.is_some() && !has_new_mode => {
            return None;
        }
        FileKind::File { .. } if is_database || noise.hides_contents(&change.path) => None,
        FileKind::File { size, digest: whole } => {
            Some(match (&change.original, packed, bytes.map(|bytes| str::from_utf8(bytes))) {
                (Some(original), ..) => normaliser.apply(&format!("same as ~/{original}")),
                (_, Some((_, name)), _) => name.to_string(),
                // A tar holds times, and is told by a mark in its first header.
                (.., Some(Ok(text))) if text.get(257..262) == Some("ustar") => "an archive".into(),
                (.., Some(Ok(text))) => describe_text(&normaliser.apply_to_file(text)),
                _ => format!("{}, {}", plural(*size as usize, "byte"), digest(whole)),
            })
        }
    };
    Some(
        has_new_mode
            .then(|| format!("mode {:o}", after.mode))
            .into_iter()
            .chain(contents)
            .collect(),
    )
}

fn describe_text(text: &str) -> String {
    match text.chars().count() {
        ..=MAX_QUOTED_CHARACTERS => Value::from(text).to_string(),
        _ => format!("{}, {}", plural(text.lines().count(), "line"), digest(text)),
    }
}

pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..=at])
}

/// The files of a profile itself always show: only the folders inside one are summed up.
pub fn is_profile_or_above(folder: &str) -> bool {
    folder.strip_suffix('/') == Some(DOT_HERMES)
        || folder.rsplit('/').skip(1).take(2).any(|name| name == PROFILES)
}

fn fold_crowded(lines: Vec<Line>) -> Vec<Line> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for folder in lines.iter().flat_map(|line| folders_above(&line.path)) {
        *counts.entry(folder).or_default() += 1;
    }
    let crowded = |line: &Line| {
        let mut folders = folders_above(&line.path);
        folders
            .find(|folder| counts[folder] > MAX_CHANGES_IN_FOLDER && !is_profile_or_above(folder))
            .map(String::from)
    };
    let fold = |same: &[Line]| {
        let Some(path) = crowded(&same[0]) else {
            return Line { path: same[0].path.clone(), note: same[0].note.clone(), ..same[0] };
        };
        let counts = [('+', "created"), ('*', "changed"), ('-', "removed")].into_iter().filter_map(
            |(mark, word)| {
                let count = same.iter().filter(|line| line.mark == mark).count();
                (count > 0).then(|| format!("{count} {word}, "))
            },
        );
        let whole: Vec<_> = same.iter().map(Line::text).collect();
        Line { path, mark: '*', note: counts.collect::<String>() + &digest(whole.join("\n")) }
    };
    lines
        .chunk_by(|a, b| crowded(a).is_some_and(|folder| b.path.starts_with(&folder)))
        .map(fold)
        .collect()
}

/// Folders that share a parent and a fate go on one line, as `~/a/{b,c}/`.
fn join_folders(lines: Vec<Line>) -> Vec<Line> {
    let (folders, mut joined): (Vec<_>, Vec<_>) =
        lines.into_iter().partition(|line| line.path.ends_with('/') && !line.path.contains(','));
    let mut groups = BTreeMap::<_, Vec<String>>::new();
    for Line { path, mark, note } in folders {
        let name = path[..path.len() - 1].rfind('/').map_or(0, |slash| slash + 1);
        groups
            .entry((path[..name].to_owned(), mark, note))
            .or_default()
            .push(path[name..path.len() - 1].into());
    }
    for ((parent, mark, note), names) in groups {
        let names =
            if let [one] = &names[..] { one.clone() } else { format!("{{{}}}", names.join(",")) };
        joined.push(Line { path: format!("{parent}{names}/"), mark, note });
    }
    joined.sort_by_cached_key(|line| line.path.replace('{', ""));
    joined
}
