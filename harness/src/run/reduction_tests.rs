//! Holds the reduced search of orders against the full one, on the catalogue's races.

use std::collections::BTreeSet;

use regex::Regex;

use super::runner::{Runner, options};
use super::{Run, expand};
use crate::explore::{Branch, Exploration, Orders, Search};
use crate::hermes::Reference;
use crate::machine::{Machine, Watch, Watcher};
use crate::outcome::{Halt, Miss};
use crate::project::Project;
use crate::scenario::{Action, Step};
use crate::tree::Listing;

/// Goes on past a miss, and keeps how each order ended.
struct Exhaustive<'a> {
    orders: Orders<'a>,
    machine: &'a Machine,
    watch: &'a Watch,
    ending: String,
    outcomes: BTreeSet<String>,
}

impl Search for Exhaustive<'_> {
    fn is_done(&self) -> bool {
        self.orders.is_done()
    }

    fn run_branch(&mut self) -> Result<Branch, Halt> {
        let (branch, world) = (self.orders.run_branch()?, &self.machine.world);
        let actors = branch.conclusion.observation.actors.values();
        let ends: Vec<_> = actors.map(|actor| (actor.exit, &actor.value)).collect();
        let read =
            |path: &String| String::from_utf8(world.read(&world.layout.expand(path)).ok()?).ok();
        let files: Vec<_> = self.watch.0.iter().map(read).collect();
        let ids_and_times =
            Regex::new(r"\b[0-9a-f]{12,}\b|\d{4}-\d\d-\d\dT[\d:.+]+|\d{2,}").unwrap();
        self.ending = ids_and_times.replace_all(&format!("{ends:?} {files:?}"), "#").into();
        Ok(branch)
    }

    fn branch_name(&self) -> String {
        self.orders.branch_name()
    }

    fn learn(&mut self, misses: &[Miss]) -> Result<bool, Halt> {
        let missed: Vec<_> = misses.iter().map(|miss| &miss.check).collect();
        self.outcomes.insert(format!("{} {missed:?}", self.ending));
        self.orders.learn(&[])
    }

    fn check_complete(&self) -> Result<(), Halt> {
        self.orders.check_complete()
    }

    fn exploration(&self) -> Exploration {
        self.orders.exploration()
    }
}

/// The number of orders and their outcomes. `None` if the case searches no orders.
fn search(run: &Run, is_reduced: bool) -> Option<(usize, BTreeSet<String>)> {
    let (machine, case) = run.prepare(&Reference::default().open().unwrap()).unwrap();
    let index = case.steps.iter().position(Step::searches)?;
    let (earlier, step, later) =
        (&case.steps[..index], &case.steps[index], &case.steps[index + 1..]);
    let Action::Race(race, watch) = &step.action else { return None };
    if race.order.is_some() {
        return None;
    }
    let mut runner = Runner::new(&machine, Listing::of(&machine.world).unwrap());
    runner.play_plain(earlier, &[]).unwrap();
    let (origin, before) = (runner.origin(&[]).unwrap().unwrap(), runner.listing.clone());
    let watcher = Watcher::new(watch, &machine, &before);
    let orders = Orders::new(&machine, race, &watcher, options(step, &[]));
    let orders = if is_reduced { orders.reduced() } else { orders };
    let (ending, outcomes) = Default::default();
    let mut search = Exhaustive { orders, machine: &machine, watch, ending, outcomes };
    runner.explore(&mut search, &origin, step, later).unwrap();
    Some((search.exploration().extent()?.0, search.outcomes))
}

/// With `--nocapture`, it prints the figures of docs/performance.md.
#[test]
#[ignore = "takes minutes; ci/nightly.sh runs it"]
fn the_reduced_search_reaches_every_outcome_of_the_full_one() {
    let races = Project::built_in().unwrap().select(&["races".into()]).unwrap();
    let (mut all_full, mut all_reduced) = (0, 0);
    for run in expand(&races, &[], &[]).unwrap() {
        let Some((full, outcomes)) = search(&run, false) else { continue };
        let (reduced, reached) = search(&run, true).unwrap();
        let name = format!("{} {}", run.entry.scenario.name, run.case_name().unwrap_or_default());
        println!("{name:34} {reduced:3} of {full:3} orders, {} outcomes", outcomes.len());
        assert_eq!(reached, outcomes, "{name}");
        (all_full, all_reduced) = (all_full + full, all_reduced + reduced);
    }
    println!("in all, {all_reduced} of {all_full} orders");
    assert!(all_reduced < all_full);
}
