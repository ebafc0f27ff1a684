//! File trees: building one in a world, and telling what changed in it.

pub mod archive;
mod build;
pub mod checkout;
mod diff;

pub use build::TreeBuilder;
pub use diff::{Change, Listing};

use serde_json::Value;

use crate::world::FileInfo;

/// Why a question about a file has no answer.
pub enum Unreadable {
    Missing(String),
    /// The file is not what it should be, which is a finding.
    Damaged(String),
    /// The harness may not or cannot look, which says nothing of the file.
    Refused(String),
}

impl From<std::io::Error> for Unreadable {
    fn from(error: std::io::Error) -> Self {
        Self::Refused(error.to_string())
    }
}

/// What file checks may ask about the tree after a step. Paths begin with `~`.
pub trait Files {
    fn inspect(&self, path: &str) -> Result<Option<FileInfo>, Unreadable>;
    /// Where a path leads, as `access` spells it. Its end need not exist.
    fn real_name(&self, path: &str) -> String;
    fn read(&self, path: &str) -> Result<Vec<u8>, Unreadable>;
    fn query(&self, database: &str, sql: &str) -> Result<Value, Unreadable>;
    /// A line for each change that the step made to a file, or in a folder.
    fn changes(&self, path: &str) -> Result<Vec<String>, Unreadable>;
    /// How the contents of two files or two folders differ, if they do.
    fn difference(&self, path: &str, other: &str) -> Result<Option<String>, Unreadable>;
}
