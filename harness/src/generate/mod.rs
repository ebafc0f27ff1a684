//! Property checks: generate inputs, build them in a world, and compare real Hermes with its documentation.

mod clones;
mod findings;
mod fixture;
mod homes;
mod hooks;
mod mounts;
mod paths;
mod profile_tree;
mod replay;
mod search;
mod writes;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;

use proptest::strategy::BoxedStrategy;
use serde::Serialize;

use crate::error::Result;
use crate::install::Hermes;
use crate::outcome::{Halt, Verdict};
pub use findings::{FINDINGS, KnownFault};
use fixture::Fixture;

/// A case is a setting and a query. A setting is built once for many queries.
trait Property {
    type Setting: Debug + 'static;
    type Query: Debug + 'static;

    const NAME: &str;
    const RULE: &str;
    const FULL_SIZE: usize;
    const QUERIES_PER_SETTING: usize;
    /// How many worlds share the cases out.
    const LANES: usize = 1;
    const HOSTS: &[&str] = &[crate::host::DEFAULT];
    /// Whether no case names a file of the fake host, so that the tap need not see links resolved.
    const STAYS_IN_HOME: bool = false;
    /// The first release that has what this is about, as the 15 of 0.15.
    const SINCE: u64 = 0;

    /// What a full-size run must reach.
    fn classes(fixture: &Fixture) -> Vec<&'static str>;
    fn settings() -> BoxedStrategy<Self::Setting>;
    fn queries() -> BoxedStrategy<Self::Query>;
    /// One result for each query. `in_depth` asks for the slow comparison that only a sample gets.
    fn try_cases(
        fixture: &Fixture,
        setting: &Self::Setting,
        queries: &[Self::Query],
        in_depth: bool,
    ) -> Result<Vec<CaseResult>, Halt>;
}

/// What came of one case.
#[derive(Default)]
struct CaseResult {
    classes: Vec<&'static str>,
    /// The recorded findings that explain how Hermes departed from the rule.
    findings: Vec<&'static KnownFault>,
    failure: Option<Counterexample>,
}

struct Counterexample {
    message: String,
    scenario: String,
    /// Whether a recorded finding bears on this case too, so that it would fail anyway.
    overlaps_known: bool,
}

#[derive(Clone, Debug)]
pub struct PropertyOptions {
    pub cases: Option<usize>,
    pub seed: u64,
    /// Counts recorded findings as failures.
    pub strict: bool,
    /// Where failures are written.
    pub folder: PathBuf,
    /// Logs each tree and request, for the benchmark's bare loop.
    pub log: Option<PathBuf>,
}

/// Its JSON is part of the interface.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub property: &'static str,
    pub hermes: String,
    pub verdict: Verdict,
    pub ok: bool,
    pub seed: u64,
    pub cases: usize,
    pub cases_per_second: f64,
    pub classes: BTreeMap<&'static str, usize>,
    /// How often each recorded finding of this release was met.
    pub findings: BTreeMap<&'static str, usize>,
    pub unreached: Vec<&'static str>,
    pub message: Option<String>,
    /// The shrunk failure's file, and the command that replays it.
    pub scenario: Option<PathBuf>,
    pub replay: Option<String>,
}

pub struct ListedProperty {
    pub name: &'static str,
    pub rule: &'static str,
    pub full_size: usize,
    pub check: fn(&Hermes, &PropertyOptions) -> Result<Summary>,
}

const fn listed<P: Property>() -> ListedProperty {
    ListedProperty {
        name: P::NAME,
        rule: P::RULE,
        full_size: P::FULL_SIZE,
        check: search::check::<P>,
    }
}

pub static PROPERTIES: [ListedProperty; 6] = [
    listed::<paths::Paths>(),
    listed::<writes::Writes>(),
    listed::<homes::Homes>(),
    listed::<mounts::MountTables>(),
    listed::<hooks::Hooks>(),
    listed::<clones::Clones>(),
];
