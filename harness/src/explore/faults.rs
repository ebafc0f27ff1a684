//! Fails or kills a command at one call, or at each of its changes in turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Branch, Exploration, Search, check_watch, name_call};
use crate::judge::policy::Interference;
use crate::machine::{Command, Machine, SpawnOptions, Watcher};
use crate::outcome::{Halt, Miss};
use crate::text::plural;
use crate::world::{Call, Decision, Operation};

const MAX_POINTS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum FaultKind {
    #[serde(rename = "kill")]
    Kill,
    #[serde(rename = "ENOSPC")]
    NoSpace,
    #[serde(rename = "EACCES")]
    Denied,
    #[serde(rename = "EIO")]
    Io,
}

impl FaultKind {
    fn decision(self) -> Decision {
        match self {
            Self::Kill => Decision::Kill,
            Self::NoSpace => Decision::Fail(libc::ENOSPC),
            Self::Denied => Decision::Fail(libc::EACCES),
            Self::Io => Decision::Fail(libc::EIO),
        }
    }
}

impl std::fmt::Display for FaultKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    /// `None` for any change.
    pub operation: Option<Operation>,
    /// Which of those calls it hits, from 1.
    pub nth: usize,
}

impl Fault {
    fn counts(&self, call: &Call) -> bool {
        self.operation.map_or(call.operation.is_change(), |operation| operation == call.operation)
    }
}

/// Runs a command, and gives the calls that the fault counted, each with whether it succeeded.
fn attempt(
    machine: &Machine,
    command: &Command,
    watcher: &Watcher,
    options: &SpawnOptions,
    fault: &Fault,
) -> Result<(Vec<(Call, bool)>, Branch), Halt> {
    let mut held = machine.spawn_held(command, watcher, options)?;
    let mut counted = Vec::new();
    while let Some(call) = held.pending().cloned() {
        let fires = fault.counts(&call) && counted.len() + 1 == fault.nth;
        let errno = held.go(if fires { fault.kind.decision() } else { Decision::Proceed })?;
        if fault.counts(&call) {
            counted.push((call, errno.is_none()));
        }
    }
    let fired = counted.len() >= fault.nth;
    let interference = if fired { Interference::Fault } else { Interference::None };
    Ok((counted, Branch { conclusion: held.conclude(fired), interference, is_deadlocked: false }))
}

/// Runs a command with one fault. Gives what was tried, or why the fault shows nothing.
pub fn inject(
    machine: &Machine,
    command: &Command,
    watcher: &Watcher,
    options: &SpawnOptions,
    fault: &Fault,
) -> Result<(Branch, Result<Exploration, Halt>), Halt> {
    let (counted, branch) = attempt(machine, command, watcher, options, fault)?;
    let hit = counted.get(fault.nth - 1).ok_or_else(|| never_fired(counted.len()));
    let tried = hit.and_then(|(call, _)| {
        // A command that the fault stopped never got to its later files.
        if branch.conclusion.observation.exit == Some(0) {
            check_watch(watcher)?;
        }
        Ok(Exploration::Fault(fault.kind, name_call(call, &machine.world.layout)))
    });
    Ok((branch, tried))
}

fn never_fired(counted: usize) -> Halt {
    let calls = plural(counted, "such call");
    Halt::Error(format!("the fault never fired: the step made {calls} on the watched files"))
}

/// A change that the clean run made, and what missed with a fault there.
#[derive(Clone, Debug)]
pub struct Point {
    nth: usize,
    operation: Operation,
    pub call: String,
    pub misses: Vec<Miss>,
}

/// A sweep. Its first branch has no fault: that finds the points, and is the control.
pub struct FaultPoints<'a> {
    machine: &'a Machine,
    command: &'a Command,
    watcher: &'a Watcher<'a>,
    options: SpawnOptions,
    kind: FaultKind,
    points: Vec<Point>,
    /// How many branches have been judged, the control included.
    judged: usize,
}

impl<'a> FaultPoints<'a> {
    pub fn new(
        machine: &'a Machine,
        command: &'a Command,
        watcher: &'a Watcher<'a>,
        options: SpawnOptions,
        kind: FaultKind,
    ) -> Self {
        Self { machine, command, watcher, options, kind, points: Vec::new(), judged: 0 }
    }

    fn current(&self) -> Option<&Point> {
        self.points.get(self.judged.checked_sub(1)?)
    }

    fn check_control(&self, misses: &[Miss]) -> Result<(), Halt> {
        let cause = match self.points.len() {
            _ if !misses.is_empty() => "the checks miss even without a fault".into(),
            0 => "it changed no watched file, so the sweep is empty; check `watch`".into(),
            1..=MAX_POINTS => return check_watch(self.watcher),
            many => {
                format!("it made {many} changes, and a sweep takes {MAX_POINTS}; watch fewer files")
            }
        };
        Err(Halt::Error(cause))
    }
}

impl Search for FaultPoints<'_> {
    fn is_done(&self) -> bool {
        self.judged > self.points.len()
    }

    fn run_branch(&mut self) -> Result<Branch, Halt> {
        let nth = self.current().map_or(usize::MAX, |point| point.nth);
        let fault = Fault { kind: self.kind, operation: None, nth };
        let (counted, branch) =
            attempt(self.machine, self.command, self.watcher, &self.options, &fault)?;
        if let Some(point) = self.current() {
            let is_met =
                counted.get(nth - 1).is_some_and(|(call, _)| call.operation == point.operation);
            return if is_met { Ok(branch) } else { Err(never_fired(counted.len())) };
        }
        let succeeded = (1..).zip(counted).filter(|(_, (_, succeeded))| *succeeded);
        let point = |(nth, (call, _)): (usize, (Call, bool))| Point {
            nth,
            operation: call.operation,
            call: name_call(&call, &self.machine.world.layout),
            misses: Vec::new(),
        };
        self.points = succeeded.map(point).collect();
        Ok(branch)
    }

    fn branch_name(&self) -> String {
        let at =
            |point: &Point| format!("with {} at point {}, {}", self.kind, self.judged, point.call);
        self.current().map_or("in the run without a fault".into(), at)
    }

    fn learn(&mut self, misses: &[Miss]) -> Result<bool, Halt> {
        match self.judged.checked_sub(1) {
            Some(index) => self.points[index].misses = misses.into(),
            None => self.check_control(misses)?,
        }
        self.judged += 1;
        Ok(self.judged == 1)
    }

    fn check_complete(&self) -> Result<(), Halt> {
        self.check_control(&[])
    }

    fn exploration(&self) -> Exploration {
        let points = self.points[..self.judged.saturating_sub(1)].into();
        Exploration::Points { kind: self.kind, points, is_complete: self.is_done() }
    }
}
