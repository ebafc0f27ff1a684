//! YAML as Hermes's loader sees it. That is PyYAML's `safe_load`, which follows YAML 1.1.

mod document;
mod lend;
mod read;
mod scalar;
mod splice;
mod take_back;
mod write;

use std::fmt;

pub use lend::{Loan, lend};
pub use read::parse;
pub use write::{write, write_toml};

#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// What is wrong, with its line and column.
    Invalid(String),
    /// The text may be good YAML, but it is past the limit named here.
    TooLarge(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Invalid(message) | Self::TooLarge(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod against_pyyaml;
#[cfg(test)]
mod tests;
