//! `serial`: however the actions of a race overlap, it ends as if they had run one after another.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::lab::{Lab, Trial};
use super::state::{State, difference};
use super::{Exceptions, Finding, Report};
use crate::explore::{Exploration, Orders, Race, Search};
use crate::machine::{Observation, Watch, Watcher};
use crate::outcome::Halt;
use crate::world::Operation;

/// Each of their orders is run twice.
pub const MAX_ACTIONS: usize = 4;

/// The orders without overlap, by the actions that they run. Each has a trial for each action.
struct References<'r> {
    lab: &'r Lab<'r>,
    race: &'r Race,
    orders: BTreeMap<Vec<usize>, Vec<Trial>>,
}

impl References<'_> {
    fn run(&self, order: &[usize]) -> Result<Vec<Trial>, Halt> {
        self.lab.restore()?;
        order.iter().map(|actor| self.lab.run(&self.race.actors[*actor].1)).collect()
    }

    /// Runs the order once more, and learns what differs.
    fn learn_noise(&self, order: &[usize]) -> Result<(), Halt> {
        let whole = |trials: &[Trial]| Trial {
            calls: trials.iter().flat_map(|trial| trial.calls.clone()).collect(),
            ..trials.last().cloned().unwrap_or_default()
        };
        self.lab.learn(&whole(&self.orders[order]), &whole(&self.run(order)?));
        Ok(())
    }

    /// Adds the orders of these actions, and learns the noise of all anew.
    fn add(&mut self, actors: &[usize]) -> Result<(), Halt> {
        for order in actors.iter().copied().permutations(actors.len()) {
            if !self.orders.contains_key(&order) {
                self.orders.insert(order.clone(), self.run(&order)?);
            }
        }
        self.lab.let_time_pass();
        self.orders.keys().try_for_each(|order| self.learn_noise(order))
    }

    fn trials_of(&self, actor: usize) -> impl Iterator<Item = &Trial> {
        self.orders.iter().filter_map(move |(order, trials)| {
            Some(&trials[order.iter().position(|own| *own == actor)?])
        })
    }

    /// The files that one action changes or locks, and another uses.
    fn shared_files(&self, exceptions: &Exceptions) -> Watch {
        let mut users = BTreeMap::<&String, (BTreeSet<usize>, bool)>::new();
        for actor in 0..self.race.actors.len() {
            let calls = self.trials_of(actor).flat_map(|trial| &trial.calls);
            for call in calls.filter(|call| {
                !matches!(call.operation, Operation::MakeDir | Operation::List | Operation::Chmod)
            }) {
                for path in call.from.iter().chain([&call.path]) {
                    let (actors, is_contested) = users.entry(path).or_default();
                    actors.insert(actor);
                    *is_contested |= call.operation.is_change()
                        || matches!(call.operation, Operation::Lock | Operation::TryLock);
                }
            }
        }
        let shared = users.into_iter().filter(|(path, (actors, is_contested))| {
            actors.len() > 1
                && *is_contested
                && !self.lab.noise().is_log(path)
                && !exceptions.cover(path)
        });
        Watch(shared.map(|(path, _)| path.clone()).collect())
    }

    /// The actions that reported their work as done. One that refused need not have done it.
    fn finishers(&self, race: &Observation) -> Vec<usize> {
        let has_finished = |actor: &usize| {
            let seen = race.actors.get(&self.race.actors[*actor].0);
            seen.is_some_and(|seen| {
                seen.exit == Some(0)
                    && self.trials_of(*actor).any(|trial| trial.observation.value == seen.value)
            })
        };
        (0..self.race.actors.len()).filter(has_finished).collect()
    }

    /// How it differs from the nearest order in which its finishers finish too.
    fn departures(
        &self,
        state: &State,
        finishers: &[usize],
        exceptions: &Exceptions,
    ) -> Vec<Finding> {
        let noise = self.lab.noise();
        let of_order = |(order, trials): (&Vec<usize>, &Vec<Trial>)| {
            let name = order.iter().map(|actor| &self.race.actors[*actor].0).join(" then ");
            let ending = trials.last().map_or(&self.lab.before, |trial| &trial.state);
            let paths: BTreeSet<_> = noise
                .unmatched(ending, state)
                .into_iter()
                .chain(noise.unmatched(state, ending))
                .collect();
            // What a refusal leaves that holds nothing, such as its lock, is no work.
            let matters = |path: &&String| {
                self.lab.before.files.contains_key(*path)
                    || [ending, state].iter().any(|state| {
                        state.files.get(*path).is_some_and(|file| !file.bytes().is_empty())
                    })
            };
            // A file with a random name is one action's own, and may tell how long it was held up.
            let is_private = |path: &String| {
                let count = |state: &State| {
                    state.files.keys().filter(|other| noise.mask(other) == noise.mask(path)).count()
                };
                !self.lab.before.files.contains_key(path)
                    && noise.has_random_name(path)
                    && count(ending) == count(state)
            };
            let paths = paths.into_iter().filter(matters).filter(|path| !is_private(path));
            let mut findings: Vec<_> = paths
                .map(|path| {
                    Finding::new(noise.mask(path), "ends as in no order without overlap").with(
                        format!(
                            "against {name}:\n{}",
                            difference(ending.files.get(path), state.files.get(path))
                        ),
                    )
                })
                .filter(|finding| !exceptions.cover(&finding.subject))
                .collect();
            let refused = order
                .iter()
                .zip(trials)
                .filter(|(actor, trial)| finishers.contains(actor) && !trial.has_succeeded());
            findings.extend(refused.map(|(actor, _)| {
                Finding::new(
                    format!("actors.{}", self.race.actors[*actor].0),
                    format!("succeeds, and is refused in the order {name}"),
                )
            }));
            findings
        };
        let candidates = self
            .orders
            .iter()
            .filter(|(order, _)| finishers.iter().all(|actor| order.contains(actor)));
        candidates.map(of_order).min_by_key(Vec::len).unwrap_or_default()
    }
}

/// Gives the files that it watched too: `watch`, or if that is empty, those that the actions share.
pub fn judge(
    lab: &Lab,
    race: &Race,
    watch: &Watch,
    exceptions: &Exceptions,
    only: Option<usize>,
) -> (Report, Watch) {
    let (mut report, mut watch) = (Report::new("serial"), watch.clone());
    let mut references = References { lab, race, orders: BTreeMap::new() };
    let result = references.add(&Vec::from_iter(0..race.actors.len())).and_then(|()| {
        if watch.0.is_empty() {
            watch = references.shared_files(exceptions);
        }
        if watch.0.is_empty() {
            report.nothing_to_try = Some("no action changes a file that another uses".into());
            return Ok(());
        }
        search(&mut references, &watch, exceptions, only, &mut report)
    });
    (report.ended_by(result), watch)
}

fn search(
    references: &mut References,
    watch: &Watch,
    exceptions: &Exceptions,
    only: Option<usize>,
    report: &mut Report,
) -> Result<(), Halt> {
    let lab = references.lab;
    let watcher = Watcher::new(watch, lab.machine, &lab.listing);
    let mut orders =
        Orders::new(lab.machine, references.race, &watcher, lab.options.clone()).reduced();
    while !orders.is_done() && only.is_none_or(|only| report.branches < only) {
        lab.restore()?;
        let branch = orders.run_branch()?;
        report.branches += 1;
        let findings = match branch.conclusion.halt {
            Some(halt) => {
                return Err(Halt::Error(format!("{}, {}", orders.branch_name(), halt.reason())));
            }
            None if only.is_some_and(|only| report.branches < only) => Vec::new(),
            None if branch.is_deadlocked => {
                vec![Finding::new("the race", "never ends, since each action waits for a lock")]
            }
            None => judge_order(references, &branch.conclusion.observation, exceptions)?,
        };
        if let (Some(first), Exploration::Orders { failing: Some(timeline), .. }) =
            (findings.first(), orders.exploration())
        {
            let moves = timeline.moves.iter().map(|(actor, call)| {
                format!("{}: {}", timeline.actors[*actor], call.replace(".../", ""))
            });
            let evidence = first.evidence.iter().cloned().chain(moves.dedup()).join("\n");
            let findings = [first.clone().with(evidence)]
                .into_iter()
                .chain(findings.into_iter().skip(1))
                .collect();
            report.add(report.branches, orders.branch_name(), findings);
            return Ok(());
        }
        orders.learn(&[])?;
    }
    if only.is_some() { Ok(()) } else { orders.check_complete() }
}

fn judge_order(
    references: &mut References,
    race: &Observation,
    exceptions: &Exceptions,
) -> Result<Vec<Finding>, Halt> {
    let (state, finishers) = (references.lab.capture()?, references.finishers(race));
    if references.departures(&state, &finishers, exceptions).is_empty() {
        return Ok(Vec::new());
    }
    references.add(&finishers)?;
    Ok(references.departures(&state, &finishers, exceptions))
}
