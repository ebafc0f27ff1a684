//! Holds a step against its rules and `undoes`, around the run that its own checks judge.

use std::sync::Arc;

use super::runner::{Runner, options};
use crate::explore::Race;
use crate::judge::policy::{Interference, Policy};
use crate::machine::{Command, Watch};
use crate::outcome::{Halt, Miss};
use crate::rules::{BranchId, Lab, Report, Rule, Study, UNDOES, serial, undoes};
use crate::scenario::{Action, Step};

/// The machine before a step that a later one may undo, and the steps since.
pub struct Mark<'m> {
    lab: Lab<'m>,
    steps: Vec<Step>,
}

impl<'m> Runner<'m> {
    /// Each rule to try on this step, and the one branch of it if only one is asked for.
    fn chosen<'s>(
        &self,
        step: &'s Step,
    ) -> impl Iterator<Item = (&'static Rule, Option<usize>)> + use<'s> {
        let only = self.only_branch;
        let is_asked = move |rule: &&&Rule| {
            only.is_none_or(|only| (only.step, only.rule) == (step.number, rule.name))
        };
        step.rules
            .chosen
            .iter()
            .filter(is_asked)
            .map(move |rule| (*rule, only.map(|only| only.number)))
    }

    /// Leaves the machine as it found it.
    pub(super) fn try_rules(&mut self, step: &Step, command: &Command) -> Result<(), Halt> {
        if self.chosen(step).next().is_none() {
            return Ok(());
        }
        let (lab, crew) = (Lab::new(self.machine, step.timeout)?, Arc::clone(&self.crew));
        let study = Study::new(&lab, command, &crew, step.number)?;
        // A step that goes wrong by itself is judged for that, and shows nothing under a rule.
        let policy = Policy::new(&[&step.checks], Interference::None);
        let is_usable =
            policy.crash(study.clean_run()).or(policy.exit(study.clean_run())).is_none();
        let judge = |(rule, only): (&'static Rule, _)| {
            (rule, study.judge(rule, &step.rules.exceptions(rule.name), only))
        };
        let reports: Vec<_> =
            self.chosen(step).filter(|_| is_usable || self.deferred.is_some()).map(judge).collect();
        lab.close()?;
        let kept: Vec<_> = reports
            .into_iter()
            .map(|(rule, report)| self.keep(step, &rule.check(), rule.promise, report))
            .collect();
        kept.into_iter().collect()
    }

    /// Plays these steps only to clear their rules' branches for another machine of the crew.
    /// Whatever goes wrong is left for that one to find.
    pub(super) fn help_with_rules(&mut self, steps: &[Step]) -> Option<()> {
        for (index, step) in steps.iter().enumerate() {
            let (chosen, later) = (&step.rules.chosen, &steps[index + 1..]);
            self.advance_clock(step).ok()?;
            if let (Action::Run(command), false) = (&step.action, chosen.is_empty()) {
                let lab = Lab::new(self.machine, step.timeout).ok()?;
                let study = Study::new(&lab, command, &self.crew, step.number).ok()?;
                for rule in chosen.iter().rev() {
                    study.help(rule, &step.rules.exceptions(rule.name)).ok()?;
                }
                lab.close().ok()?;
            }
            let is_needed = |step: &Step| {
                step.rules.chosen.iter().any(|rule| self.crew.needs_help(step.number, rule.name))
            };
            later.iter().any(is_needed).then_some(())?;
            let plain = Step { rules: Default::default(), advance: None, ..step.clone() };
            self.step(&plain, options(step, later)).ok()?;
        }
        Some(())
    }

    /// Gives the files that the race is about, and leaves the machine as it found it.
    pub(super) fn try_serial(
        &mut self,
        step: &Step,
        race: &Race,
        watch: &Watch,
    ) -> Result<Watch, Halt> {
        let Some((rule, only)) = self.chosen(step).next() else { return Ok(watch.clone()) };
        let lab = Lab::new(self.machine, step.timeout)?;
        let (report, watch) =
            serial::judge(&lab, race, watch, &step.rules.exceptions(rule.name), only);
        lab.close()?;
        self.keep(step, &rule.check(), rule.promise, report).map(|()| watch)
    }

    /// Before each step.
    pub(super) fn mark(&mut self, step: &Step, may_be_undone: bool) {
        // Where there is no checkpoint, only a step that needs it complains.
        let lab = may_be_undone.then(|| Lab::new(self.machine, step.timeout).ok()).flatten();
        self.marks.extend(lab.map(|lab| Mark { lab, steps: Vec::new() }));
        for mark in &mut self.marks {
            mark.steps.push(Step { rules: Default::default(), ..step.clone() });
        }
    }

    pub(super) fn check_undone(&mut self, step: &Step) -> Result<(), Halt> {
        let (Some(name), Action::Run(command)) = (&step.rules.undoes, &step.action) else {
            return Ok(());
        };
        let mark = self.marks.iter().find(|mark| mark.steps[0].label() == *name);
        let mark = mark.ok_or_else(|| {
            Halt::Error(format!(
                "a process was running before `{name}`, so there is no checkpoint to compare with"
            ))
        })?;
        let replay = || {
            let mut runner =
                Self::new(self.machine, crate::tree::Listing::of(&self.machine.world)?);
            runner.deferred = Some(Vec::new());
            runner.play_plain(&mark.steps, &[]).map_err(|ending| {
                Halt::Error(format!("when the steps were played again, {}", ending.reason))
            })
        };
        let report = undoes::judge(&mark.lab, command, &step.rules.exceptions(UNDOES), &replay);
        self.keep(step, UNDOES, undoes::PROMISE, report)
    }

    /// Fails if the rule was cut short, since then it cannot say that it holds.
    fn keep(
        &mut self,
        step: &Step,
        check: &str,
        promise: &str,
        report: Report,
    ) -> Result<(), Halt> {
        for cause in &report.causes {
            let branch = BranchId { step: step.number, rule: report.rule, number: cause.branch };
            self.misses.push(Miss {
                step: step.label(),
                check: check.into(),
                line: step.line,
                expected: promise.into(),
                seen: cause.describe(),
                text: cause.findings.iter().find_map(|finding| finding.evidence.clone()),
                replay: (check != UNDOES).then(|| format!("--branch {branch}")),
                is_undecided: false,
            });
        }
        let halt =
            report.halt.as_ref().map(|halt| Halt::Error(format!("{check}: {}", halt.reason())));
        self.rules.push(Report { step: step.label(), ..report });
        halt.map_or(Ok(()), Err)
    }
}
