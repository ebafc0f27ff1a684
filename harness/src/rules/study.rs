//! Holds one command against its rules.

use std::cell::Cell;
use std::collections::BTreeSet;

use super::lab::{Lab, Trial};
use super::state::{File, words_of};
use super::{BranchId, Crew, Exceptions, Experiment, Finding, Plan, Report, Rule, Subject, homes};
use crate::machine::{Command, Observation, Program};
use crate::outcome::Halt;

const MAX_BRANCHES: usize = 400;

pub struct Study<'s> {
    pub(super) lab: &'s Lab<'s>,
    pub(super) command: &'s Command,
    /// The Hermes home that the command is meant for.
    pub(super) home: String,
    pub(super) clean: Trial,
    knows_noise: Cell<bool>,
    crew: &'s Crew,
    /// The number of the command's step.
    step: usize,
}

impl<'s> Study<'s> {
    /// Makes the clean run.
    pub fn new(
        lab: &'s Lab<'s>,
        command: &'s Command,
        crew: &'s Crew,
        step: usize,
    ) -> Result<Self, Halt> {
        let home = homes::own(lab, command)?;
        Ok(Self {
            lab,
            command,
            home,
            clean: lab.run(command)?,
            knows_noise: false.into(),
            crew,
            step,
        })
    }

    pub fn clean_run(&self) -> &Observation {
        &self.clean.observation
    }

    /// From the checkpoint, with nothing in its way.
    pub(super) fn run_again(&self) -> Result<Trial, Halt> {
        self.lab.restore()?;
        self.lab.run(self.command)
    }

    /// What the clean run carries over from the old text to the new. A part of a time or an id is
    /// in both only by chance.
    pub(super) fn kept_words(&self, path: &str) -> BTreeSet<String> {
        let [old, new] = [&self.lab.before, &self.clean.state]
            .map(|state| state.files.get(path).and_then(File::text).unwrap_or_default());
        &words_of(&old) & &words_of(&self.lab.noise().mask_text(path, &new))
    }

    /// The arguments of a `hermes` command, which say what it means to change.
    pub(super) fn arguments(&self) -> &[String] {
        if let Program::Hermes(arguments) = &self.command.program { arguments } else { &[] }
    }

    fn learn_noise(&self) -> Result<(), Halt> {
        self.lab.let_time_pass();
        self.lab.learn(&self.clean, &self.run_again()?);
        Ok(())
    }

    /// With `only`, just the branch of that number.
    pub fn judge(
        &self,
        rule: &'static Rule,
        exceptions: &Exceptions,
        only: Option<usize>,
    ) -> Report {
        let mut report = Report::new(rule.name);
        let result = self.try_branches(rule, exceptions, only, &mut report);
        self.crew.finish(self.step, rule.name);
        report.ended_by(result)
    }

    /// Clears branches for the machine that judges this rule.
    pub fn help(&self, rule: &'static Rule, exceptions: &Exceptions) -> Result<(), Halt> {
        let is_needed = || self.crew.needs_help(self.step, rule.name);
        if !is_needed() {
            return Ok(());
        }
        let experiments = self.plan(rule)?.experiments;
        for (index, experiment) in experiments.iter().enumerate().take(MAX_BRANCHES).rev() {
            let branch = BranchId { step: self.step, rule: rule.name, number: index + 1 };
            if is_needed() && self.crew.claim(branch, experiments.len()) {
                let findings = experiment.judge(self, &experiment.run(self)?)?;
                if findings.iter().all(|finding| exceptions.cover(&finding.subject)) {
                    self.crew.clear(branch, experiments.len());
                }
            }
        }
        Ok(())
    }

    fn plan(&self, rule: &Rule) -> Result<Plan, Halt> {
        if matches!(rule.subject, Subject::Comparison(_)) && !self.knows_noise.replace(true) {
            self.learn_noise()?;
        }
        match rule.subject {
            Subject::Run(plan) | Subject::Comparison(plan) => plan(self),
            Subject::Race => Ok(Plan::default()),
        }
    }

    fn try_branches(
        &self,
        rule: &Rule,
        exceptions: &Exceptions,
        only: Option<usize>,
        report: &mut Report,
    ) -> Result<(), Halt> {
        let (plan, compares) = (self.plan(rule)?, matches!(rule.subject, Subject::Comparison(_)));
        if only.is_some_and(|only| !(1..=plan.experiments.len()).contains(&only)) {
            return Err(Halt::Error("there is no such branch; run it without --branch".into()));
        }
        report.branches = if only.is_some() { 0 } else { plan.settled };
        report.nothing_to_try =
            (plan.settled + plan.experiments.len() == 0).then(|| plan.idle.into());
        for (number, experiment) in (1..)
            .zip(&plan.experiments)
            .filter(|(number, _)| only.is_none_or(|only| only == *number))
        {
            if number > MAX_BRANCHES && only.is_none() {
                let count = plan.experiments.len();
                return Err(Halt::Error(format!(
                    "it has {count} branches, and a rule takes {MAX_BRANCHES}; split the step"
                )));
            }
            let branch = BranchId { step: self.step, rule: rule.name, number };
            if self.crew.has_cleared(branch, plan.experiments.len()) {
                report.branches += 1;
                continue;
            }
            let halted = |halt: Halt| Halt::Error(format!("in branch {number}, {}", halt.reason()));
            let trial = experiment.run(self).map_err(halted)?;
            report.branches += 1;
            let mut findings = report.fresh(experiment.judge(self, &trial)?, exceptions);
            if compares && !findings.is_empty() {
                findings =
                    report.fresh(self.confirm(&**experiment, &trial).map_err(halted)?, exceptions);
            }
            report.add(number, trial.condition, findings);
        }
        Ok(())
    }

    /// A clean run on each side of the branch shows every time stamp that changed between them, and
    /// a second run of the branch shows the noise that only it makes.
    fn confirm(&self, experiment: &dyn Experiment, trial: &Trial) -> Result<Vec<Finding>, Halt> {
        self.learn_noise()?;
        let again = experiment.run(self)?;
        self.lab.learn(trial, &again);
        let (mut findings, others) =
            (experiment.judge(self, trial)?, experiment.judge(self, &again)?);
        findings.retain(|finding| others.iter().any(|other| other.subject == finding.subject));
        Ok(findings)
    }
}
