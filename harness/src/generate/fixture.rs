//! The worlds that a property's cases are tried in.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};

use super::KnownFault;
use crate::hermes::bridge::{self, ProbeAnswer};
use crate::machine::{Machine, Session};
use crate::outcome::Halt;
use crate::release::Release;
use crate::world::{FileOp, Trace};

pub struct Worker<'s> {
    pub machine: &'s Machine,
    pub session: Session<'s>,
    log: Option<&'s File>,
}

pub struct Fixture<'s> {
    /// One for each of the property's hosts.
    pub workers: Vec<Worker<'s>>,
    pub release: Release,
    strict: bool,
}

/// A probe's value, or the last line of its crash.
pub type ProbeResult = Result<Value, String>;

impl<'s> Fixture<'s> {
    pub fn new(
        machines: &'s [Machine],
        trace: Trace,
        strict: bool,
        log: Option<&'s File>,
    ) -> Result<Self, Halt> {
        let worker = |machine: &'s Machine| {
            Ok(Worker { machine, session: machine.start_session_with(trace)?, log })
        };
        let workers = machines.iter().map(worker).collect::<Result<_, Halt>>()?;
        Ok(Self { workers, release: machines[0].hermes().release.clone(), strict })
    }

    /// The finding, if it is recorded for this release.
    pub fn recorded(&self, finding: &'static KnownFault) -> Option<&'static KnownFault> {
        (!self.strict && finding.applies_to(&self.release)).then_some(finding)
    }
}

impl Worker<'_> {
    pub fn home(&self) -> &Path {
        &self.machine.world.layout.home
    }

    /// Empties the home, and builds this in it.
    pub fn build(&self, tree: &[FileOp]) -> Result<(), Halt> {
        self.note(|| json!({ "tree": tree }))?;
        self.machine.world.clear()?;
        Ok(self.machine.world.change(tree.into())?)
    }

    /// Calls a probe with each set of arguments. `setting` may have `env`, `cwd` and `fork_after`.
    pub fn call_each(
        &self,
        probe: &str,
        each: Vec<Value>,
        setting: &Value,
    ) -> Result<Vec<ProbeResult>, Halt> {
        let mut request = request(probe, &Value::Null, setting);
        request["each"] = each.into();
        self.note(|| request.clone())?;
        let answers: Vec<ProbeAnswer> =
            serde_json::from_value(self.session.ask(&request)?).map_err(std::io::Error::other)?;
        answers.into_iter().map(seen).collect()
    }

    pub fn call(&self, probe: &str, args: &Value, setting: &Value) -> Result<ProbeResult, Halt> {
        seen(self.session.answer(&request(probe, args, setting))?)
    }

    fn note(&self, entry: impl FnOnce() -> Value) -> Result<(), Halt> {
        Ok(self.log.map_or(Ok(()), |mut log| log.write_all(format!("{}\n", entry()).as_bytes()))?)
    }
}

pub fn request(probe: &str, args: &Value, setting: &Value) -> Value {
    let mut request = bridge::call(probe, args);
    for (key, value) in setting.as_object().into_iter().flatten() {
        request[key] = value.clone();
    }
    request
}

/// A crash in Hermes is an answer to compare. A missing feature, or a dead bridge, is not.
pub fn seen(answer: ProbeAnswer) -> Result<ProbeResult, Halt> {
    match answer {
        ProbeAnswer::Crash(trace) => Ok(Err(trace.lines().last().unwrap_or_default().into())),
        other => other.into_value().map(Ok),
    }
}

pub fn show(seen: &ProbeResult) -> String {
    seen.as_ref().map_or_else(|crash| format!("a crash ({crash})"), Value::to_string)
}
