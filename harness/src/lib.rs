//! Runs real, unmodified [Hermes Agent](https://github.com/NousResearch/hermes-agent) on a
//! throwaway machine, from `cargo test`.
//!
//! [`test_scenarios`] turns a folder of scenario files into tests, and [`World`] makes a machine
//! inside a `#[test]`. A dev-dependency is all that either needs.
#![deny(unsafe_code)]
#![warn(missing_docs)]

// From the lowest layer to the highest. A module uses only those of the groups above it.

mod credentials;
mod programs;
mod release;

mod error;
mod outcome;

mod git;
mod text;

mod folder;
mod world;

mod host;
mod mock;
mod yaml;

mod hermes;

mod tree;

mod install;

mod machine;

mod trial;

mod oracle;

mod scenario;
mod transcript;

mod capture;
mod generate;
mod project;
mod snapshot;

mod run;

mod examine;

mod report;

mod api;
mod cli;

#[doc(hidden)]
pub use api::test_sample;
pub use api::{Output, World, WorldBuilder, test_scenarios};
#[doc(hidden)]
pub use cli::main as cli_main;
pub use error::Error;
pub use serde_json::{Value, json};

/// Property tests of our own code are seeded, so that a run never differs from the last.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
