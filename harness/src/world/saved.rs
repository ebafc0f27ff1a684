//! A copy of a world's files and clock. It is plain data, so any world of the same plan can take it.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::tap::Clock;

#[derive(Debug, Serialize, Deserialize)]
pub struct Saved {
    /// Parents come before their children.
    pub nodes: Vec<SavedFile>,
    pub time: SystemTime,
    pub(super) clock: Option<Clock>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SavedFile {
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    /// With the bits that give its type.
    pub mode: u32,
    /// When it was last read and written, in seconds and nanoseconds.
    pub(super) times: [(i64, i64); 2],
    pub contents: Contents,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Contents {
    Folder,
    /// Its length, and the parts that are not holes.
    File(u64, Vec<Extent>),
    Link(#[serde(with = "path_bytes")] PathBuf),
    /// A hard link to an earlier node.
    SameAs(#[serde(with = "path_bytes")] PathBuf),
    /// A FIFO or a socket's name.
    Special,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Extent {
    pub offset: u64,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// serde's own form of a path must be UTF-8.
mod path_bytes {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    pub fn serialize<S: serde::Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(path.as_os_str().as_bytes())
    }

    pub fn deserialize<'d, D: serde::Deserializer<'d>>(from: D) -> Result<PathBuf, D::Error> {
        Ok(OsString::from_vec(serde_bytes::deserialize(from)?).into())
    }
}
