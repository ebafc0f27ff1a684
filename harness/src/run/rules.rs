//! Holds a step against its rules, before the run that its own checks judge.

use std::sync::Arc;

use itertools::Itertools;

use super::runner::Runner;
use crate::machine::{Command, Interference};
use crate::oracle::policy::Policy;
use crate::oracle::rules::{Answer, BranchId, Report, Rule, UNDOES};
use crate::outcome::{Halt, Miss, step_title};
use crate::scenario::Step;
use crate::trial::{Branches, Lab, Perturbation, Study, Trial};

const MAX_BRANCHES: usize = 400;

/// A rule, and each branch that it is to try, with its number.
struct Task {
    rule: &'static Rule,
    branches: Vec<(usize, Perturbation)>,
    report: Report,
}

impl<'m> Runner<'m> {
    pub(super) fn lab(&self, step: &Step) -> Result<Lab<'m>, Halt> {
        Lab::new(self.machine, step.timeout, self.title(step))
    }

    pub(super) fn title(&self, step: &Step) -> String {
        format!("{} {}", self.name, step_title(&step.label())).trim_start().into()
    }

    pub(super) fn chosen(&self, step: &Step) -> Vec<&'static Rule> {
        let is_asked = |rule: &&Rule| {
            self.only_branch.is_none_or(|only| (only.step, only.rule) == (step.number, rule.name))
        };
        step.rules.chosen.iter().copied().filter(is_asked).collect()
    }

    /// Gives the exit of the clean run, and leaves the machine as it found it.
    pub(super) fn try_rules(&mut self, step: &Step) -> Result<Option<i32>, Halt> {
        if self.chosen(step).is_empty() {
            return Ok(None);
        }
        let lab = self.lab(step)?;
        let tried = self.try_in(&lab, step, &step.actors());
        lab.restore().and(tried)
    }

    fn try_in(
        &mut self,
        lab: &Lab,
        step: &Step,
        actors: &[(String, Command)],
    ) -> Result<Option<i32>, Halt> {
        let blind = |cause: &str| {
            Halt::Error(format!("no rule could be tried, since in their clean run {cause}"))
        };
        let mut study = lab.study(actors).map_err(|halt| blind(halt.reason()))?;
        // A step that goes wrong by itself shows nothing under a rule. A test judges the exit later.
        let (policy, seen) =
            (Policy::new(&[&step.checks], Interference::None), &study.clean.observation);
        if let Some(surprise) =
            if self.deferred.is_some() { policy.crashes(seen).pop() } else { policy.surprise(seen) }
        {
            return Err(blind(&surprise.cause));
        }
        let tasks = self.chosen(step).into_iter().map(|rule| self.plan(rule, step, &study));
        let mut tasks = tasks.collect::<Result<Vec<_>, _>>()?;
        // A replay really kills.
        let is_previewed = |how: &Perturbation| {
            study.preview(how).is_some()
                && (self.only_branch.is_none() || *how == Perturbation::None)
        };
        let queued: Vec<_> = tasks
            .iter()
            .flat_map(|task| &task.branches)
            .map(|(_, how)| how.clone())
            .filter(|how| !is_previewed(how))
            .collect();
        let mut ran = lab.run(actors, &queued).into_iter();
        let mut trials: Vec<Vec<(usize, Trial)>> = Vec::new();
        for task in &mut tasks {
            let mut own = Vec::new();
            for (number, how) in &task.branches {
                let preview = study.preview(how).filter(|_| is_previewed(how)).cloned();
                match preview.map(Ok).or_else(|| Some(ran.next()?.map(|one| one.trial))) {
                    Some(Ok(trial)) => own.push((*number, trial)),
                    Some(Err(halt)) => {
                        task.report.answer =
                            Answer::Blind(format!("in branch {number}, {}", halt.reason()), vec![])
                    }
                    None if matches!(task.report.answer, Answer::Blind(..)) => {}
                    None => {
                        task.report.answer =
                            Answer::Blind("another branch could not be judged".into(), vec![])
                    }
                }
            }
            trials.push(own);
        }
        let mut answers = judge(lab, step, &mut study, &tasks, &trials)?;
        if answers.iter().any(|answer| !answer.findings().is_empty()) {
            let mut own = tasks.iter().zip(&answers);
            let needs_twin =
                own.any(|(task, answer)| task.rule.reads_twin() && !answer.findings().is_empty());
            let wanted = [Perturbation::Variant, Perturbation::None];
            let mut controls =
                lab.controls(actors, &wanted[..1 + usize::from(needs_twin)])?.into_iter();
            (study.variant, study.twin) = (controls.next(), controls.next());
            answers = judge(lab, step, &mut study, &tasks, &trials)?;
        }
        let is_idle = tasks.iter().all(|task| task.branches.is_empty());
        let mut result = Ok(study.clean.observation.exit);
        for ((task, answer), trials) in tasks.into_iter().zip(answers).zip(&trials) {
            let answer = match task.report.answer {
                Answer::Blind(cause, _) => Answer::Blind(cause, answer.findings().into()),
                _ => answer,
            };
            let report = Report { branches: trials.len(), answer, ..task.report };
            let kept = self.keep(step, &task.rule.check(), task.rule.promise, report);
            result = result.and_then(|exit| kept.map(|()| exit));
        }
        self.refuse_idleness(step, is_idle).and(result)
    }

    /// Counts the branches, so that a search which is too long is refused before it begins.
    fn plan(&self, rule: &'static Rule, step: &Step, study: &Study) -> Result<Task, Halt> {
        let list = rule.branches.map(|list| {
            list(study, &step.rules.exceptions(rule.name).through(&study.clean.before))
        });
        let Branches { all, idle, sampled } = list.unwrap_or_default();
        let (check, runs) =
            (rule.check(), all.iter().filter(|how| study.preview(how).is_none()).count());
        let report = Report {
            rule: rule.name,
            nothing_to_try: all.is_empty().then(|| idle.into()),
            sampled,
            ..Report::default()
        };
        let mut branches: Vec<_> = (1..).zip(all).collect();
        branches.retain(|(number, _)| self.only_branch.is_none_or(|only| only.number == *number));
        if self.only_branch.is_some() && branches.is_empty() {
            return Err(Halt::Error(format!(
                "{check}: there is no such branch; run it without --branch"
            )));
        } else if self.only_branch.is_none() && runs > MAX_BRANCHES {
            return Err(Halt::Error(format!(
                "{check}: it has {runs} branches, and a rule takes {MAX_BRANCHES}; split the step, or name \
                 in `except.{}` the files that may be lost",
                rule.name
            )));
        }
        Ok(Task { rule, branches, report })
    }

    pub(super) fn refuse_idleness(&self, step: &Step, is_idle: bool) -> Result<(), Halt> {
        if is_idle && step.checks.all().next().is_none() && step.rules.undoes.is_none() {
            let reasons = self
                .rules
                .iter()
                .filter(|report| report.step == step.label())
                .map(Report::describe)
                .join("; ");
            return Err(Halt::Error(format!(
                "nothing was tested, since its only checks are rules that had nothing to try ({reasons}); \
                 set up what they need, or add an `expect`"
            )));
        }
        Ok(())
    }

    /// Fails if the rule was blind, since then it cannot say that it holds.
    pub(super) fn keep(
        &mut self,
        step: &Step,
        check: &str,
        promise: &str,
        report: Report,
    ) -> Result<(), Halt> {
        for finding in report.answer.findings() {
            let branch = BranchId { step: step.number, rule: report.rule, number: finding.branch };
            self.misses.push(Miss {
                step: step.label(),
                check: check.into(),
                id: Some(finding.id.clone()),
                line: step.line,
                expected: promise.into(),
                seen: finding.describe(),
                text: finding.evidence.clone(),
                matched: None,
                replay: (check != UNDOES).then(|| format!("--branch {branch}")),
                is_undecided: false,
            });
        }
        let blind = if let Answer::Blind(cause, _) = &report.answer {
            Some(format!("{check} is blind: {cause}"))
        } else {
            None
        };
        self.rules.push(Report { step: step.label(), complete: blind.is_none(), ..report });
        blind.map_or(Ok(()), |cause| Err(Halt::Error(cause)))
    }
}

/// Has the files read that the rules need to know of, and asks each rule.
fn judge(
    lab: &Lab,
    step: &Step,
    study: &mut Study,
    tasks: &[Task],
    trials: &[Vec<(usize, Trial)>],
) -> Result<Vec<Answer>, Halt> {
    lab.read_databases(trials.iter().flatten().map(|(_, trial)| trial).chain([&study.clean]))?;
    let answer = |(task, trials): (&Task, &Vec<(usize, Trial)>)| {
        let trials: Vec<_> = trials.iter().map(|(number, trial)| (*number, trial)).collect();
        if task.rule.reads_settings() {
            let ends = trials.iter().map(|(_, trial)| *trial).chain(&study.variant);
            let ends: Vec<_> = ends.map(|trial| Arc::clone(&trial.after)).collect();
            lab.read_settings(study, &ends)?;
        }
        Ok(task.rule.answer(
            study,
            &trials,
            &step.checks,
            &step.rules.exceptions(task.rule.name).through(&lab.before),
        ))
    };
    tasks.iter().zip(trials).map(answer).collect()
}
