//! Holds a race against the rule `serial`.

use itertools::Itertools;

use super::runner::Runner;
use crate::machine::Watch;
use crate::oracle::rules::{Answer, Report, serial};
use crate::outcome::Halt;
use crate::scenario::Step;
use crate::trial::{Lab, Orders, Perturbation, Race, Search, Study, Turns};

impl Runner<'_> {
    /// Gives the files that the race is about, and leaves the machine as it found it.
    pub(super) fn try_serial(
        &mut self,
        step: &Step,
        race: &Race,
        watch: &Watch,
        later: &[Step],
    ) -> Result<Watch, Halt> {
        let Some(rule) = self.chosen(step).pop() else { return Ok(watch.clone()) };
        let (mut lab, exceptions) = (self.lab(step)?, step.rules.exceptions(rule.name));
        let mut study = lab.outline(&race.actors[0].1)?;
        study.actors = race.actors.iter().map(|(name, _)| name.clone()).collect();
        let mut report = Report { rule: rule.name, ..Report::default() };
        let searched = add_turns(&lab, race, &mut study, &Vec::from_iter(0..race.actors.len()))
            .and_then(|()| {
                lab.watch = if watch.0.is_empty() {
                    serial::shared_files(&study, &exceptions)
                } else {
                    watch.clone()
                };
                report.nothing_to_try = lab
                    .watch
                    .0
                    .is_empty()
                    .then(|| "no action changes a file that another uses".into());
                if lab.watch.0.is_empty() {
                    Ok(())
                } else {
                    self.try_orders(&lab, step, race, &mut study, &mut report)
                }
            });
        if let Err(halt) = searched {
            report.answer = Answer::Blind(halt.reason().into(), report.answer.findings().into());
        }
        lab.restore()?;
        self.keep(step, &rule.check(), rule.promise, report)?;
        let has_later_checks = later.iter().any(|step| step.checks.all().next().is_some());
        self.refuse_idleness(step, lab.watch.0.is_empty() && !has_later_checks).map(|()| lab.watch)
    }

    /// Goes on past a finding until each file that the actions change has one, so that a known
    /// cause hides no other.
    fn try_orders(
        &self,
        lab: &Lab,
        step: &Step,
        race: &Race,
        study: &mut Study,
        report: &mut Report,
    ) -> Result<(), Halt> {
        let (rule, only) = (step.rules.chosen[0], self.only_branch.map(|only| only.number));
        let (mut orders, mut findings) = (Orders::new(race), Vec::new());
        let exceptions = step.rules.exceptions(rule.name).through(&lab.before);
        let at_stake = study.changed_data(&study.turns[0].trial).into_iter();
        let mut at_stake: Vec<_> =
            at_stake.filter(|path| lab.watch.0.contains(path)).cloned().collect();
        loop {
            let wave = orders.next_wave();
            if wave.is_empty() {
                return if findings.is_empty() { orders.check_complete() } else { Ok(()) };
            }
            for recorded in lab.run(&race.actors, &wave) {
                let (recorded, number) = (recorded?, report.branches + 1);
                report.branches = number;
                orders.note(recorded.log).1?;
                orders.learn(&[])?;
                if only.is_some_and(|only| number != only) {
                    continue;
                }
                lab.read_databases([&recorded.trial].into_iter())?;
                let answer = |study: &Study| {
                    rule.answer(study, &[(number, &recorded.trial)], &step.checks, &exceptions)
                };
                if !matches!(answer(study), Answer::Holds) {
                    add_turns(lab, race, study, &serial::finishers(study, &recorded.trial))?;
                    add_variants(lab, race, study)?;
                }
                let answer = answer(study);
                for mut finding in answer.findings().iter().cloned() {
                    at_stake.retain(|path| *path != finding.subject);
                    let moves = orders.last().moves.iter();
                    let moves = moves.map(|(actor, call)| {
                        format!("{}: {}", study.actors[*actor], call.replace(".../", ""))
                    });
                    finding.evidence =
                        Some(finding.evidence.iter().cloned().chain(moves.dedup()).join("\n"));
                    findings.push(finding);
                    findings = findings.into_iter().unique_by(|one| one.id.clone()).collect();
                    report.answer = Answer::Broken(findings.clone());
                }
                if let Answer::Blind(cause, _) = answer {
                    return Err(Halt::Error(cause));
                } else if only.is_some() || (!findings.is_empty() && at_stake.is_empty()) {
                    return Ok(());
                }
            }
        }
    }
}

/// Adds each order of these actors without overlap.
fn add_turns(lab: &Lab, race: &Race, study: &mut Study, actors: &[usize]) -> Result<(), Halt> {
    let orders = actors.iter().copied().permutations(actors.len());
    let orders: Vec<_> =
        orders.filter(|order| study.turns.iter().all(|turns| turns.order != *order)).collect();
    let branches: Vec<_> = orders
        .iter()
        .map(|order| Perturbation::InTurn { order: order.clone(), is_fresh: false })
        .collect();
    let trials = orders.into_iter().zip(lab.controls(&race.actors, &branches)?);
    study.turns.extend(trials.map(|(order, trial)| Turns { order, trial, variant: None }));
    Ok(())
}

fn add_variants(lab: &Lab, race: &Race, study: &mut Study) -> Result<(), Halt> {
    let lacking: Vec<_> = study.turns.iter_mut().filter(|turns| turns.variant.is_none()).collect();
    let branches: Vec<_> = lacking
        .iter()
        .map(|turns| Perturbation::InTurn { order: turns.order.clone(), is_fresh: true })
        .collect();
    for (turns, variant) in lacking.into_iter().zip(lab.controls(&race.actors, &branches)?) {
        turns.variant = Some(variant);
    }
    study.variant = study.turns[0].variant.clone();
    Ok(())
}
