//! YAML as Hermes's loader sees it: the safe subset of YAML 1.1, in one of two dialects.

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

/// The library that a Hermes reads YAML with.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dialect {
    #[default]
    PyYaml,
    /// It refuses a repeated key, and takes `n` for false and `1e3` for a number.
    Ruamel,
}

#[derive(Clone, Debug, PartialEq)]
pub enum YamlError {
    /// What is wrong, with its line and column.
    Invalid(String),
    /// The text may be good YAML, but it is past the limit named here.
    TooLarge(String),
}

impl fmt::Display for YamlError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Invalid(message) | Self::TooLarge(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for YamlError {}

#[cfg(test)]
mod against_python;
#[cfg(test)]
mod tests;
