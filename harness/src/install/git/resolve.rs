//! From a name to a commit. What cannot move, a tag or a hash, is remembered for use offline.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::remote::{Remote, RemoteRef, is_full_hash, is_hash};
use crate::error::{Error, Result, suggest};
use crate::folder::write_whole;
use crate::install::cache::hex_digest;
use crate::install::locate::{children, name_of};
use crate::release::Release;

/// A commit, and what the remote's tags said of it when it was last asked.
#[derive(Serialize, Deserialize)]
pub struct Resolved {
    pub commit: String,
    object: String,
    /// The tags that stand at it.
    pub tags: Vec<String>,
    /// The remote's newest release.
    pub newest: Option<Release>,
}

impl Resolved {
    fn new(commit: &str, object: &str, refs: &[RemoteRef]) -> Self {
        let here = refs.iter().filter(|listed| listed.commit == commit);
        let releases = refs.iter().filter_map(|listed| Release::of_tag(listed.tag()?));
        Self {
            commit: commit.into(),
            object: object.into(),
            tags: here.filter_map(RemoteRef::tag).map(String::from).collect(),
            newest: releases.filter(|release| !release.0.any_prerelease()).max(),
        }
    }
}

/// The commit of a release's tag, and its files.
pub fn release(remote: &Remote, release: &Release) -> Result<(Resolved, PathBuf)> {
    let tags = release.tags();
    if let Some(found) = tags.iter().find_map(|tag| remembered(remote, tag)) {
        return Ok(found);
    }
    let refs = remote.list(false)?;
    let tagged = |tag: &String| refs.iter().find(|listed| listed.tag() == Some(tag));
    let Some(listed) = tags.iter().find_map(tagged) else {
        let releases: BTreeSet<_> =
            refs.iter().filter_map(|listed| Release::of_tag(listed.tag()?)).collect();
        let newest = releases.last().map(|newest| format!(" (its newest is {newest})"));
        return Err(Error::input(format!(
            "{} has no tag {} for Hermes {release}\n  fix: name a release that it has{}, or give \
             the tag as git:TAG",
            remote.shown(),
            tags.join(" or "),
            newest.unwrap_or_default()
        )));
    };
    fetch(remote, Resolved::new(&listed.commit, &listed.object, &refs), listed.tag())
}

/// The commit of a branch, tag or hash, and its files. The processes of one run of pytest share a
/// folder of pins, so that they test one commit though the branch moves.
pub fn revision(remote: &Remote, name: &str) -> Result<(Resolved, PathBuf)> {
    let Some(pins) = std::env::var_os("HERMES_SIM_PINS") else { return look_up(remote, name) };
    let key = hex_digest(note_path(remote, name).as_os_str().as_encoded_bytes(), 32);
    let read = || {
        fs::create_dir_all(&pins)?;
        let pin = fs::File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(Path::new(&pins).join(key))?;
        pin.lock()?;
        Ok((io::read_to_string(&pin)?, pin))
    };
    let (commit, mut pin) = read().map_err(|error: io::Error| Error::machine(error))?;
    if !commit.is_empty() {
        return look_up(remote, &commit);
    }
    let found = look_up(remote, name)?;
    pin.write_all(found.0.commit.as_bytes()).map_err(Error::machine).map(|()| found)
}

fn look_up(remote: &Remote, name: &str) -> Result<(Resolved, PathBuf)> {
    let hash = Some(name.to_lowercase()).filter(|name| is_hash(name));
    let known = match &hash {
        Some(hash) if is_full_hash(hash) => remembered(remote, hash),
        _ => remembered(remote, name.strip_prefix("refs/tags/").unwrap_or(name)),
    };
    if let Some(found) = known {
        return Ok(found);
    }
    let is_elsewhere = name == "HEAD" || name.starts_with("refs/") || name.starts_with("pull/");
    let refs = match remote.list(is_elsewhere) {
        Ok(refs) => refs,
        // A short hash could be a branch's name too, so the remote is asked first.
        Err(error) => {
            let cached = hash.and_then(|hash| complete(remote, &hash, &[]).ok());
            return cached.and_then(|commit| remembered(remote, &commit)).ok_or(error);
        }
    };
    // In git's own order.
    let named = ["", "refs/", "refs/tags/", "refs/heads/"]
        .iter()
        .find_map(|prefix| refs.iter().find(|listed| listed.name == format!("{prefix}{name}")));
    match (named, hash) {
        (Some(listed), _) => {
            fetch(remote, Resolved::new(&listed.commit, &listed.object, &refs), listed.tag())
        }
        (None, Some(hash)) => {
            let hash = if is_full_hash(&hash) { hash } else { complete(remote, &hash, &refs)? };
            let resolved = match refs.iter().find(|one| one.commit == hash || one.object == hash) {
                Some(listed) => Resolved::new(&listed.commit, &listed.object, &refs),
                None => Resolved::new(&hash, &hash, &refs),
            };
            fetch(remote, resolved, None)
        }
        (None, None) => Err(missing(remote, name, &refs)),
    }
}

fn missing(remote: &Remote, name: &str, refs: &[RemoteRef]) -> Error {
    let names = refs.iter().filter_map(|one| one.tag().or(one.name.strip_prefix("refs/heads/")));
    let nearest = Some(suggest(name, names)).filter(|hint| hint.ends_with('?'));
    Error::input(format!(
        "{0} has no branch or tag `{name}`\n  fix: {1}",
        remote.shown(),
        nearest.unwrap_or_else(|| format!("`git ls-remote {}` lists them", remote.shown()))
    ))
}

/// Servers take only whole hashes, so a short one must be of a ref or of a commit in the cache.
fn complete(remote: &Remote, short: &str, refs: &[RemoteRef]) -> Result<String> {
    let cached = children(&remote.folder.join("commits"));
    let cached = cached.iter().map(|path| name_of(path)).filter(|name| is_full_hash(name));
    let known = cached.chain(refs.iter().map(|listed| listed.commit.clone()));
    let mut matches: BTreeSet<_> = known.filter(|commit| commit.starts_with(short)).collect();
    matches.pop_first().filter(|_| matches.is_empty()).ok_or_else(|| {
        Error::input(format!(
            "`{short}` is no branch or tag of {}, and does not single out a commit at one or in \
             the cache\n  fix: give all 40 digits of the commit",
            remote.shown()
        ))
    })
}

fn note_path(remote: &Remote, name: &str) -> PathBuf {
    remote.folder.join("names").join(format!("{}.json", hex_digest(name.as_bytes(), 32)))
}

/// By a tag or a full hash.
fn remembered(remote: &Remote, name: &str) -> Option<(Resolved, PathBuf)> {
    let resolved: Resolved =
        serde_json::from_slice(&fs::read(note_path(remote, name)).ok()?).ok()?;
    let sources = remote.fetched(&resolved.commit)?;
    Some((resolved, sources))
}

/// `tag` is the one that it was asked for by.
fn fetch(remote: &Remote, resolved: Resolved, tag: Option<&str>) -> Result<(Resolved, PathBuf)> {
    let sources = remote.fetch(&resolved.object, &resolved.commit)?;
    let note = serde_json::to_vec(&resolved).map_err(Error::machine)?;
    for path in tag.into_iter().chain([&*resolved.commit]).map(|name| note_path(remote, name)) {
        // A cache that has it all may be read-only.
        if !fs::read(&path).is_ok_and(|old| old == note) {
            write_whole(&path, &note).map_err(Error::machine)?;
        }
    }
    Ok((resolved, sources))
}
