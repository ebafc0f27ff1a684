//! What a command did. `oracle::fields` gives each field its type and its description.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use nix::sys::signal::Signal;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::observer::Plugins;
use super::{Provenance, Traceback};
use crate::mock::command::CommandRecord;
use crate::mock::conversation::Turn;
use crate::mock::stub::StubRecord;

/// A field is `None` if this kind of command does not have it, or if it was not recorded.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Observation {
    pub exit: Option<i32>,
    pub signal: Option<String>,
    pub crashes: Vec<Crash>,
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    pub screen: Option<String>,
    pub screens: Option<Vec<String>>,
    pub value: Option<Value>,
    pub warnings: Option<Vec<String>>,
    pub hooks: Option<Vec<Hook>>,
    pub access: Option<Access>,
    pub plugins: Option<Plugins>,
    #[serde(flatten)]
    pub turn: Option<Turn>,
    pub actors: BTreeMap<String, Observation>,
    pub stubs: BTreeMap<String, StubRecord>,
    pub commands: BTreeMap<String, CommandRecord>,
    pub steps: BTreeMap<String, BackgroundState>,
    /// All the text that a terminal was sent, with what has since left its screen.
    #[serde(skip)]
    pub scrollback: Option<String>,
    /// A child that was killed outright, as for want of memory.
    #[serde(skip)]
    pub killed: Option<Crash>,
    #[serde(skip)]
    pub has_lone_heading: bool,
    /// What no check can look at, and a reader may need, each under a heading.
    #[serde(skip)]
    pub notes: Vec<(&'static str, String)>,
}

/// What the harness did to a process, and so must take the consequences of.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Interference {
    #[default]
    None,
    /// A dialogue pressed Ctrl-C or sent a signal.
    Interrupted,
    /// `stop` reached it while it ran.
    Stopped,
    /// One of its calls was failed, or it was killed at one.
    Fault,
}

#[derive(Clone, Debug, Serialize)]
pub struct BackgroundState {
    pub running: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Hook {
    pub command: String,
    pub event: String,
    pub input: Value,
    pub exit: Option<i32>,
    #[serde(skip)]
    pub stderr: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Access {
    pub read: BTreeSet<String>,
    pub written: BTreeSet<String>,
    pub connections: BTreeSet<String>,
}

/// A child process that died of a signal.
#[derive(Clone, Debug)]
pub struct Crash {
    pub signal: i32,
    pub command: String,
}

impl fmt::Display for Crash {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} in {}", signal_name(self.signal), self.command)
    }
}

impl Serialize for Crash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Observation {
    pub fn to_json(&self) -> Value {
        serde_json::json!(self)
    }

    pub fn provenance(&self, is_stderr: bool) -> Provenance {
        Provenance { is_stderr, has_lone_heading: self.has_lone_heading }
    }

    /// Each with the field that it was printed to.
    pub fn tracebacks(&self) -> impl Iterator<Item = (&'static str, Traceback<'_>)> {
        let texts =
            [("stderr", &self.stderr), ("stdout", &self.stdout), ("screen", &self.scrollback)];
        texts.into_iter().flat_map(|(field, text)| {
            let all = Traceback::all_in(
                text.as_deref().unwrap_or_default(),
                self.provenance(field == "stderr"),
            );
            all.into_iter().map(move |one| (field, one))
        })
    }

    /// A race's `exit` is the first of its actions' that is not 0.
    pub fn add_actor(&mut self, name: &str, actor: Self) {
        self.exit = self.exit.filter(|exit| *exit != 0).or(actor.exit);
        self.actors.insert(name.into(), actor);
    }

    /// Leaves only what the stubs and the stub commands have received since `earlier`.
    pub fn forget_mocks(&mut self, earlier: &Self) {
        for (own, old) in self.stubs.values_mut().zip(earlier.stubs.values()) {
            own.requests.drain(..old.requests.len().min(own.requests.len()));
        }
        for (own, old) in self.commands.values_mut().zip(earlier.commands.values()) {
            own.calls.drain(..old.calls.len().min(own.calls.len()));
        }
    }
}

/// Such as `TERM`.
pub fn signal_name(number: i32) -> String {
    Signal::try_from(number).map_or(number.to_string(), |signal| signal.as_str()[3..].into())
}
