//! Fails or kills a command at one of its calls.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::recorder::Recorder;
use super::state::SCRATCH;
use super::{Played, Playthrough, Stage, is_within};
use crate::machine::{Command, Interference};
use crate::outcome::Halt;
use crate::world::{Decision, Operation, SystemCall};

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

impl std::fmt::Display for FaultKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Which calls are counted together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Among {
    Watched,
    /// Those on one file that was there before.
    File(String),
    /// Their names may differ from run to run.
    NewFiles,
    /// The writes to the nth of them.
    NewFile(usize),
}

/// Names one call, so that another run can find it again.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    /// `None` for any change.
    operation: Option<Operation>,
    among: Among,
    /// From 1.
    pub(super) nth: usize,
}

impl Point {
    /// How many calls a program makes on its new files may depend on timing. Git, for one, writes
    /// its index again if a file is as young as it.
    pub(super) fn may_be_missed(&self) -> bool {
        matches!(self.among, Among::NewFiles | Among::NewFile(_))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub(super) at: Point,
    /// Whether the disk stays full, so that no later call gets room either.
    pub(super) fills_disk: bool,
}

impl Fault {
    /// At the `nth` call of this kind on the watched files, or with `None` at their `nth` change.
    pub fn watched(kind: FaultKind, operation: Option<Operation>, nth: usize) -> Self {
        Self { kind, at: Point { operation, among: Among::Watched, nth }, fills_disk: false }
    }

    fn decision(&self, call: &SystemCall) -> Decision {
        match self.kind {
            _ if self.fills_disk && call.operation == Operation::Write => Decision::Shorten,
            FaultKind::Kill => Decision::Kill,
            FaultKind::NoSpace => Decision::Fail(libc::ENOSPC),
            FaultKind::Denied => Decision::Fail(libc::EACCES),
            FaultKind::Io => Decision::Fail(libc::EIO),
        }
    }
}

pub(super) fn takes_room(operation: Operation) -> bool {
    matches!(operation, Operation::Create | Operation::Write | Operation::MakeDir | Operation::Link)
}

/// The temporary folders are often disks of their own, and fill while the home has room.
pub(super) fn disk(path: &str) -> &'static str {
    SCRATCH.into_iter().find(|top| is_within(path, top)).unwrap_or("~")
}

impl Stage<'_> {
    /// Runs one command. A rule's recorder says how calls are counted, and sees each point.
    pub(super) fn play_one(
        &self,
        command: &Command,
        fault: Option<&Fault>,
        mut recorder: Option<&mut Recorder>,
    ) -> Result<Played, Halt> {
        let (watcher, world) = (self.watcher(), &self.machine.world);
        let mut held = self.machine.spawn_held(command, &watcher, &self.options)?;
        let (mut counts, mut log) = (HashMap::new(), Playthrough::default());
        let wanted = fault.and_then(|fault| fault.at.operation);
        let mut full = None;
        while let Some(call) = held.pending().cloned() {
            let disk = disk(&world.layout.abbreviate(&call.path));
            let class = match &mut recorder {
                Some(recorder) => recorder.among(&call).map(|among| (Some(call.operation), among)),
                None => (wanted.map_or(call.operation.is_change(), |one| one == call.operation))
                    .then_some((wanted, Among::Watched)),
            };
            let point = class.map(|(operation, among)| {
                let count = counts.entry((operation, among.clone())).or_insert(0);
                *count += 1;
                Point { operation, among, nth: *count }
            });
            // To make what is there already fails for that reason, even on a full disk.
            let is_there = || world.inspect(call.path.as_ref()).is_ok_and(|info| info.is_some());
            let decision = match fault {
                Some(fault) if point.as_ref() == Some(&fault.at) => {
                    log.hit = Some((call.operation, self.name(&call)));
                    full = fault.fills_disk.then_some(disk);
                    fault.decision(&call)
                }
                Some(_)
                    if full == Some(disk)
                        && takes_room(call.operation)
                        && (call.operation == Operation::Write || !is_there()) =>
                {
                    Decision::Fail(libc::ENOSPC)
                }
                _ => Decision::Proceed,
            };
            if let Some(recorder) = &mut recorder {
                recorder.before(&call, point.as_ref(), || self.name(&call))?;
            }
            let has_succeeded = held.go(decision)?.is_none();
            log.counted += usize::from(point.is_some());
            match (&mut recorder, point) {
                (Some(recorder), point) if has_succeeded => recorder.after(&call, point),
                (None, Some(_)) if has_succeeded => {
                    log.changes.push((log.counted, call.operation, self.name(&call)))
                }
                _ => {}
            }
        }
        let (calls, has_waited) = (vec![std::mem::take(&mut held.done)], held.has_waited);
        let interference = if log.hit.is_some() { Interference::Fault } else { Interference::None };
        let conclusion = held.conclude(log.hit.is_some());
        let log = Playthrough { calls, has_waited, unused: watcher.unused(), ..log };
        Ok(Played { conclusion, interference, log })
    }

    /// Such as `rename ~/.hermes/config.yaml`.
    fn name(&self, call: &SystemCall) -> String {
        format!("{} {}", call.operation.name(), self.machine.world.layout.abbreviate(&call.path))
    }
}
