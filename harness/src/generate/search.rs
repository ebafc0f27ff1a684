//! Runs one property: generates cases, counts them, and shrinks a failure.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::Instant;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use proptest::tuple::TupleValueTree;
use sha2::{Digest, Sha256};

use super::fixture::Fixture;
use super::{Counterexample, FINDINGS, Property, PropertyOptions, Summary};
use crate::error::{Error, Result};
use crate::folder::write_whole;
use crate::host::Hosts;
use crate::install::Hermes;
use crate::machine::{Machine, Spec};
use crate::outcome::{Halt, Verdict};
use crate::release::Release;
use crate::text::shell_words;
use crate::trial::pool::in_parallel;
use crate::world::Trace;

/// The settings, by number, that get the slow comparison.
const IN_DEPTH: [usize; 3] = [0, 32, 4096];
const MAX_SHRINKS: usize = 2000;
const MAX_SHRINKS_IN_DEPTH: usize = 30;

type CaseTree<P> = TupleValueTree<(
    Box<dyn ValueTree<Value = <P as Property>::Setting>>,
    Box<dyn ValueTree<Value = <P as Property>::Query>>,
)>;

/// One share of a property's cases, tried in worlds of its own.
struct Lane<'a> {
    number: usize,
    cases: usize,
    log: Option<&'a File>,
}

#[derive(Default)]
struct Tally {
    cases: usize,
    classes: BTreeMap<&'static str, usize>,
    findings: BTreeMap<&'static str, usize>,
}

type Searched = (Tally, Result<Option<Counterexample>, Halt>);

/// The number of lanes is fixed, so that a seed gives the same cases on any number of cores.
fn search_lanes<P: Property>(
    hermes: &Hermes,
    options: &PropertyOptions,
    wanted: usize,
) -> Result<Vec<Searched>> {
    let log = options.log.as_ref().map(File::create).transpose().map_err(Error::input)?;
    let lane = |number| Lane { number, cases: (wanted + number) / P::LANES, log: log.as_ref() };
    let lanes: Vec<_> = (0..P::LANES).map(lane).filter(|lane| lane.cases > 0).collect();
    let search_lane = |lane: &Lane| {
        let hosts = Hosts::new(None);
        let start = |name: &&str| Machine::start(hermes, &hosts.load(name)?, &Spec::default());
        let machines: Vec<_> = P::HOSTS.iter().map(start).collect::<Result<_>>()?;
        let mut tally = Tally::default();
        let trace = Trace { spares_links: P::STAYS_IN_HOME, ..Trace::default() };
        let fixture = Fixture::new(&machines, trace, options.strict, lane.log);
        let found =
            fixture.and_then(|fixture| search::<P>(&fixture, options.seed, lane, &mut tally));
        for machine in &machines {
            machine.save_coverage(&format!("hermes-sim check {}", P::NAME))?;
        }
        Ok((tally, found))
    };
    // A log must have each tree beside its requests.
    let jobs = if log.is_some() { 1 } else { P::LANES };
    in_parallel(&lanes, jobs, |_| 0.0, search_lane, |_| ()).into_iter().collect()
}

pub fn check<P: Property>(hermes: &Hermes, options: &PropertyOptions) -> Result<Summary> {
    let (started, wanted) = (Instant::now(), options.cases.unwrap_or(P::FULL_SIZE));
    let searched = search_lanes::<P>(hermes, options, wanted)?;
    let recorded = FINDINGS.iter().filter(|finding| {
        finding.property == P::NAME && finding.applies_to(&hermes.release) && !options.strict
    });
    let mut summary = Summary {
        property: P::NAME,
        hermes: hermes.label(),
        verdict: Verdict::Holds,
        ok: true,
        seed: options.seed,
        cases: 0,
        cases_per_second: 0.0,
        classes: Default::default(),
        findings: recorded.map(|finding| (finding.name, 0)).collect(),
        unreached: Vec::new(),
        message: None,
        scenario: None,
        replay: None,
    };
    let mut ends = Vec::new();
    for (tally, end) in searched {
        summary.cases += tally.cases;
        for (total, counts) in
            [(&mut summary.classes, tally.classes), (&mut summary.findings, tally.findings)]
        {
            counts.into_iter().for_each(|(name, count)| *total.entry(name).or_default() += count);
        }
        ends.extend(end.transpose());
    }
    summary.cases_per_second = (summary.cases as f64 / started.elapsed().as_secs_f64()).round();
    let clearest = ends
        .into_iter()
        .min_by_key(|end| end.as_ref().map_or(2, |failure| u8::from(failure.overlaps_known)));
    match clearest.transpose() {
        Ok(None) => {
            let unreached =
                summary.classes.iter().filter(|(_, count)| **count == 0 && wanted >= P::FULL_SIZE);
            summary.unreached = unreached.map(|(class, _)| *class).collect();
            summary.ok = summary.unreached.is_empty();
        }
        Ok(Some(failure)) => {
            let path = options.folder.join(format!(
                "{}-{}-{}.toml",
                P::NAME,
                hermes.release,
                options.seed
            ));
            write_whole(&path, failure.scenario)?;
            let words = ["hermes-sim".into(), "run".into(), path.display().to_string()];
            summary.replay = Some(shell_words(words.into_iter().chain(hermes.arguments())));
            (summary.verdict, summary.ok, summary.message, summary.scenario) =
                (Verdict::Broken, false, Some(failure.message), Some(path));
        }
        Err(Halt::Absent(reason)) => {
            // What a later Hermes has is not known, but an official release must keep its features.
            summary.ok =
                !hermes.release.is_from(P::SINCE) || hermes.is_past(&Release::last_measured());
            (summary.verdict, summary.message) = (Verdict::Absent, Some(reason));
            summary.classes.clear();
        }
        Err(Halt::Error(reason)) => {
            (summary.verdict, summary.ok, summary.message) = (Verdict::Error, false, Some(reason))
        }
    }
    Ok(summary)
}

fn search<P: Property>(
    fixture: &Fixture,
    seed: u64,
    lane: &Lane,
    tally: &mut Tally,
) -> Result<Option<Counterexample>, Halt> {
    let seed = Sha256::digest(format!("{} {seed} {}", P::NAME, lane.number));
    let config = Config { failure_persistence: None, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &seed));
    let rejected = |reason: proptest::test_runner::Reason| {
        Halt::Error(format!("cannot generate a case: {reason}"))
    };
    let (settings, queries, wanted) = (P::settings(), P::queries(), lane.cases);
    tally.classes = P::classes(fixture).into_iter().map(|class| (class, 0)).collect();
    let mut found: Option<(CaseTree<P>, Counterexample, bool)> = None;
    for number in 0.. {
        // A failure that a recorded finding overlaps is kept only until a clear one turns up.
        if tally.cases == wanted
            || found.as_ref().is_some_and(|(_, failure, _)| !failure.overlaps_known)
        {
            break;
        }
        let setting = settings.new_tree(&mut runner).map_err(rejected)?;
        let count = P::QUERIES_PER_SETTING.min(wanted - tally.cases);
        let mut trees: Vec<_> = (0..count)
            .map(|_| queries.new_tree(&mut runner))
            .collect::<Result<_, _>>()
            .map_err(rejected)?;
        let values: Vec<_> = trees.iter().map(ValueTree::current).collect();
        let in_depth = IN_DEPTH.contains(&number);
        let mut failures = Vec::new();
        for (index, result) in
            P::try_cases(fixture, &setting.current(), &values, in_depth)?.into_iter().enumerate()
        {
            result.classes.iter().for_each(|class| *tally.classes.entry(class).or_default() += 1);
            result
                .findings
                .iter()
                .for_each(|finding| *tally.findings.entry(finding.name).or_default() += 1);
            failures.extend(result.failure.map(|failure| (index, failure)));
        }
        tally.cases += count;
        let clearest = failures.into_iter().min_by_key(|(_, failure)| failure.overlaps_known);
        if let Some((index, failure)) =
            clearest.filter(|(_, failure)| found.is_none() || !failure.overlaps_known)
        {
            found =
                Some((TupleValueTree::new((setting, trees.swap_remove(index))), failure, in_depth));
        }
    }
    found.map(|(tree, failure, in_depth)| shrink::<P>(fixture, tree, failure, in_depth)).transpose()
}

fn shrink<P: Property>(
    fixture: &Fixture,
    mut tree: CaseTree<P>,
    mut smallest: Counterexample,
    in_depth: bool,
) -> Result<Counterexample, Halt> {
    let attempt = |tree: &CaseTree<P>, in_depth| -> Result<Option<Counterexample>, Halt> {
        let (setting, query) = tree.current();
        Ok(P::try_cases(fixture, &setting, &[query], in_depth)?
            .pop()
            .and_then(|result| result.failure))
    };
    let in_depth = in_depth && attempt(&tree, false)?.is_none();
    let mut has_moved = tree.simplify();
    for _ in 0..if in_depth { MAX_SHRINKS_IN_DEPTH } else { MAX_SHRINKS } {
        if !has_moved {
            break;
        }
        has_moved = match attempt(&tree, in_depth)?
            .filter(|failure| smallest.overlaps_known || !failure.overlaps_known)
        {
            Some(failure) => {
                smallest = failure;
                tree.simplify()
            }
            None => tree.complicate(),
        };
    }
    Ok(smallest)
}
