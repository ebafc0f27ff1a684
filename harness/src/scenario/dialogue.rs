//! The turns of a terminal dialogue, and the names of keys and signals.

use nix::sys::signal::Signal;

use super::checks;
use super::context::Context;
use super::shapes::At;
use super::step_table::TurnTable;
use crate::error::Mistake;
use crate::oracle::Check;
use crate::oracle::fields::Type;

const KEYS: [(&str, &str); 8] = [
    ("enter", "\r"),
    ("tab", "\t"),
    ("escape", "\x1b"),
    ("backspace", "\x7f"),
    ("up", "\x1b[A"),
    ("down", "\x1b[B"),
    ("right", "\x1b[C"),
    ("left", "\x1b[D"),
];

#[derive(Clone, Debug)]
pub enum DialogueTurn {
    Wait(String),
    Until(Vec<Check>),
    Send(String),
    Line(String),
    Signal(Signal),
}

impl DialogueTurn {
    pub(super) fn read(
        turn: &TurnTable,
        fields: &Type,
        context: &Context,
    ) -> Result<Self, Mistake> {
        Ok(match turn {
            TurnTable::Wait(text) if text.is_empty() => return Err(checks::empty(text)),
            TurnTable::Wait(text) => Self::Wait(text.value.clone()),
            TurnTable::Until(table) => Self::Until(checks::read_until(table, fields, context)?),
            TurnTable::Send(text) => Self::Send(text.clone()),
            TurnTable::Line(text) => Self::Line(text.clone()),
            TurnTable::Key(name) => Self::Send(key(name)?),
            TurnTable::Signal(name) => Self::Signal(signal(name)?),
        })
    }

    /// Whether it signals the process, as Ctrl-C does too.
    pub fn interrupts(&self) -> bool {
        matches!(self, Self::Signal(_)) || matches!(self, Self::Send(text) if text.contains('\x03'))
    }
}

fn key(name: &At<String>) -> Result<String, Mistake> {
    if let Some(&[letter @ b'a'..=b'z']) = name.strip_prefix("ctrl-").map(str::as_bytes) {
        return Ok(char::from(letter - b'a' + 1).into());
    }
    let found = KEYS.iter().find(|key| key.0 == name.value).map(|key| key.1.into());
    found.ok_or_else(|| name.unknown("key", KEYS.iter().map(|key| key.0).chain(["ctrl-c"])))
}

pub(super) fn signal(name: &At<String>) -> Result<Signal, Mistake> {
    let full = format!("SIG{}", name.trim_start_matches("SIG"));
    full.parse().map_err(|_| name.unknown("signal", ["TERM", "INT", "HUP", "KILL", "USR1"]))
}
