#![deny(unsafe_code)]

mod cli;
mod error;
mod folder;
mod hermes;
mod host;
mod judge;
mod mock;
mod outcome;
mod project;
mod report;
mod run;
mod scenario;
mod schedule;
mod snapshot;
mod step;
mod text;
mod tree;
mod world;
mod yaml;

#[doc(hidden)]
pub use cli::main as cli_main;
pub use error::Error;
