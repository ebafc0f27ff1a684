//! Holds a step against its `undoes`.

use std::sync::Arc;

use super::runner::{Runner, options};
use crate::machine::{Command, SpawnOptions};
use crate::oracle::rules::undoes::{PROMISE, Undoing};
use crate::oracle::rules::{Answer, Report, UNDOES};
use crate::outcome::Halt;
use crate::scenario::{Action, Step};
use crate::tree::Listing;
use crate::trial::{Lab, State, Trial};

/// The machine before a step that a later one may undo, and the steps since.
pub struct Mark<'m> {
    lab: Lab<'m>,
    /// What that step left.
    done: Option<Arc<State>>,
    steps: Vec<Step>,
}

impl<'m> Runner<'m> {
    /// Before each step.
    pub(super) fn mark(&mut self, step: &Step, may_be_undone: bool) {
        for mark in self.marks.iter_mut().filter(|mark| mark.done.is_none()) {
            mark.done = mark.lab.capture().ok();
        }
        // Where there is no checkpoint, only a step that needs it complains.
        let lab = may_be_undone.then(|| self.lab(step).ok()).flatten();
        self.marks.extend(lab.map(|lab| Mark { lab, done: None, steps: Vec::new() }));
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
        let exceptions = step.rules.exceptions(UNDOES);
        let (answer, is_idle) = (self.judge_undoing(mark, step, command), exceptions.cover("~"));
        let answer = answer.unwrap_or_else(|halt| Answer::Blind(halt.reason().into(), vec![]));
        let answer = if is_idle {
            Answer::Blind("`except` covers the whole home".into(), vec![])
        } else {
            answer
        };
        self.keep(
            step,
            UNDOES,
            PROMISE,
            Report { rule: UNDOES, branches: 1, answer, ..Report::default() },
        )
    }

    /// Leaves the machine as it found it.
    fn judge_undoing(&self, mark: &Mark, step: &Step, command: &Command) -> Result<Answer, Halt> {
        let (lab, exceptions) =
            (&mark.lab, step.rules.exceptions(UNDOES).through(&mark.lab.before));
        let until_now = || {
            Ok::<_, Halt>(Trial {
                before: Arc::clone(&lab.before),
                after: lab.capture()?,
                ..Trial::default()
            })
        };
        let mut study = lab.outline(command)?;
        study.clean = until_now()?;
        let mut folders = lab.before.folders.iter();
        if study.changed_data(&study.clean).iter().all(|path| exceptions.cover(path))
            && folders
                .all(|(path, old)| study.clean.after.folders.get(path).is_none_or(|new| new == old))
        {
            return Ok(Answer::Holds);
        }
        let now = self.lab(step)?;
        // What goes wrong without the thing under test is no concern of ours.
        let replay = |leaves_out_ends: bool| {
            lab.restore()?;
            let mut runner = Self::new(self.machine, Listing::of(&self.machine.world)?);
            for (index, step) in mark.steps.iter().enumerate() {
                if !leaves_out_ends || (index > 0 && index + 1 < mark.steps.len()) {
                    let _ = runner.step(step, options(step, &[]));
                } else if let Some(command) =
                    step.command().filter(|command| index == 0 || command.script.is_some())
                {
                    self.machine.run(&lab.bare(command)?, SpawnOptions::default())?;
                }
            }
            self.machine.world.end_processes()?;
            until_now()
        };
        let answer = replay(true).and_then(|control| {
            let done = mark.done.clone().unwrap_or_default();
            let installed = Trial { after: Arc::clone(&done), ..Trial::default() };
            lab.read_databases([&study.clean, &control, &installed].into_iter())?;
            lab.read_settings(&mut study, &[Arc::clone(&control.after)])?;
            let answer =
                Undoing { study: &study, done: &done, control: &control }.answer(&exceptions);
            if answer.findings().is_empty() {
                return Ok(answer);
            }
            // It shows which parts of the names differ from run to run.
            study.variant = Some(replay(false)?);
            Ok(Undoing { study: &study, done: &done, control: &control }.answer(&exceptions))
        });
        now.restore().and(answer)
    }
}
