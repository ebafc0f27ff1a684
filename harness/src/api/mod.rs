//! The public Rust interface. It is small, because all of it must keep working.

mod scenario_tests;
mod world;

pub use scenario_tests::{test_sample, test_scenarios};
pub use world::{Output, World, WorldBuilder};
