//! File trees: building one in a world, and telling what changed in it.

mod build;
mod diff;

pub use build::{Builder, profile_folder};
pub use diff::{Listing, is_noise};

use std::io;

use serde_json::Value;

use crate::world::FileInfo;

/// What file checks may ask about the tree after a step. Paths begin with `~`.
pub trait Files {
    fn inspect(&self, path: &str) -> io::Result<Option<FileInfo>>;
    fn read(&self, path: &str) -> io::Result<Vec<u8>>;
    fn query(&self, database: &str, sql: &str) -> io::Result<Value>;
    /// Whether a file, or all in a folder, is as it was before the step.
    fn is_unchanged(&self, path: &str) -> io::Result<bool>;
    /// Whether two files, or all in two folders, have the same contents.
    fn are_same(&self, path: &str, other: &str) -> io::Result<bool>;
}
