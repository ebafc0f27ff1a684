//! What Hermes's rules say should happen, as pure functions: the oracle of the property checks.
//! These state documented behaviour. Where Hermes departs from it, that is a finding, not a change here.

pub mod clones;
pub mod disk;
pub mod homes;
pub mod hooks;
pub mod mounts;
pub mod paths;
pub mod writes;
