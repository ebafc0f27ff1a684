//! Runs one property: generates cases, counts them, and shrinks a failure.

use std::fs::File;
use std::time::Instant;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use proptest::tuple::TupleValueTree;
use sha2::{Digest, Sha256};

use super::bench::Bench;
use super::{FINDINGS, Failure, Options, Property, Summary};
use crate::error::{Error, Result};
use crate::folder::write_whole;
use crate::hermes::Hermes;
use crate::host::Hosts;
use crate::outcome::{Halt, Release, Verdict};
use crate::step::Sandbox;
use crate::text::shell_words;

/// The settings, by number, that get the slow comparison.
const IN_DEPTH: [usize; 4] = [0, 32, 64, 4096];
const MAX_SHRINKS: usize = 2000;
const MAX_SHRINKS_IN_DEPTH: usize = 30;

type CaseTree<P> = TupleValueTree<(
    Box<dyn ValueTree<Value = <P as Property>::Setting>>,
    Box<dyn ValueTree<Value = <P as Property>::Query>>,
)>;

pub fn check<P: Property>(hermes: &Hermes, options: &Options) -> Result<Summary> {
    let hosts = Hosts::new(None);
    let sandboxes: Vec<_> = P::HOSTS
        .iter()
        .map(|name| Sandbox::start(hermes, &hosts.load(name)?, None))
        .collect::<Result<_>>()?;
    let log = options.log.as_ref().map(File::create).transpose().map_err(Error::input)?;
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
    match Bench::new(&sandboxes, options.strict, log.as_ref())
        .and_then(|bench| search::<P>(&bench, options, &mut summary))
    {
        Ok(None) => summary.ok = summary.unreached.is_empty(),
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
            summary.ok = !hermes.release.is_from(P::SINCE) || hermes.release > Release::newest();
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
    bench: &Bench,
    options: &Options,
    summary: &mut Summary,
) -> Result<Option<Failure>, Halt> {
    let seed = Sha256::digest(format!("{} {}", P::NAME, options.seed));
    let config = Config { failure_persistence: None, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &seed));
    let rejected = |reason: proptest::test_runner::Reason| {
        Halt::Error(format!("cannot generate a case: {reason}"))
    };
    let (settings, queries, wanted) =
        (P::settings(), P::queries(), options.cases.unwrap_or(P::FULL_SIZE));
    summary.classes = P::classes(bench).into_iter().map(|class| (class, 0)).collect();
    let started = Instant::now();
    let mut found: Option<(CaseTree<P>, Failure, bool)> = None;
    for number in 0.. {
        // A failure that a recorded finding muddies is kept only until a clear one turns up.
        if summary.cases == wanted
            || found.as_ref().is_some_and(|(_, failure, _)| !failure.is_muddied)
        {
            break;
        }
        let setting = settings.new_tree(&mut runner).map_err(rejected)?;
        let count = P::QUERIES_PER_SETTING.min(wanted - summary.cases);
        let mut trees: Vec<_> = (0..count)
            .map(|_| queries.new_tree(&mut runner))
            .collect::<Result<_, _>>()
            .map_err(rejected)?;
        let values: Vec<_> = trees.iter().map(ValueTree::current).collect();
        let in_depth = IN_DEPTH.contains(&number);
        let mut failures = Vec::new();
        for (index, trial) in
            P::try_cases(bench, &setting.current(), &values, in_depth)?.into_iter().enumerate()
        {
            trial.classes.iter().for_each(|class| *summary.classes.entry(class).or_default() += 1);
            trial
                .findings
                .iter()
                .for_each(|finding| *summary.findings.entry(finding.name).or_default() += 1);
            failures.extend(trial.failure.map(|failure| (index, failure)));
        }
        summary.cases += count;
        let clearest = failures.into_iter().min_by_key(|(_, failure)| failure.is_muddied);
        if let Some((index, failure)) =
            clearest.filter(|(_, failure)| found.is_none() || !failure.is_muddied)
        {
            found =
                Some((TupleValueTree::new((setting, trees.swap_remove(index))), failure, in_depth));
        }
    }
    summary.cases_per_second = (summary.cases as f64 / started.elapsed().as_secs_f64()).round();
    if found.is_none() && wanted >= P::FULL_SIZE {
        summary.unreached = summary
            .classes
            .iter()
            .filter(|(_, count)| **count == 0)
            .map(|(class, _)| *class)
            .collect();
    }
    found.map(|(tree, failure, in_depth)| shrink::<P>(bench, tree, failure, in_depth)).transpose()
}

fn shrink<P: Property>(
    bench: &Bench,
    mut tree: CaseTree<P>,
    mut smallest: Failure,
    in_depth: bool,
) -> Result<Failure, Halt> {
    let attempt = |tree: &CaseTree<P>, in_depth| -> Result<Option<Failure>, Halt> {
        let (setting, query) = tree.current();
        Ok(P::try_cases(bench, &setting, &[query], in_depth)?.pop().and_then(|trial| trial.failure))
    };
    let in_depth = in_depth && attempt(&tree, false)?.is_none();
    let mut has_moved = tree.simplify();
    for _ in 0..if in_depth { MAX_SHRINKS_IN_DEPTH } else { MAX_SHRINKS } {
        if !has_moved {
            break;
        }
        has_moved = match attempt(&tree, in_depth)?
            .filter(|failure| smallest.is_muddied || !failure.is_muddied)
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
