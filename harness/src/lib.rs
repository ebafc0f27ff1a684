//! Runs real, unmodified [Hermes Agent](https://github.com/NousResearch/hermes-agent) on a
//! throwaway machine, from `cargo test`.
//!
//! [`test_scenarios`] turns a folder of scenario files into tests, and [`World`] makes a machine
//! inside a `#[test]`. A dev-dependency is all that either needs.
#![deny(unsafe_code)]
#![warn(missing_docs)]

mod api;
mod capture;
mod cli;
mod credentials;
mod error;
mod examine;
mod folder;
mod generate;
mod hermes;
mod host;
mod machine;
mod mock;
mod oracle;
mod outcome;
mod project;
mod release;
mod report;
mod run;
mod scenario;
mod snapshot;
mod text;
mod transcript;
mod tree;
mod trial;
mod world;
mod yaml;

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
