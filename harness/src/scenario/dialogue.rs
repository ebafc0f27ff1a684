//! The turns of a terminal dialogue, and the names of keys and signals.

use nix::sys::signal::Signal;

use super::check::{self, Check};
use super::context::Context;
use super::format::TurnTable;
use super::shapes::At;
use crate::error::Mistake;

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
pub enum Turn {
    Wait(String),
    Until(Vec<Check>),
    Send(String),
    Line(String),
    Signal(Signal),
}

impl Turn {
    pub(super) fn read(
        turn: &TurnTable,
        fields: &[&str],
        context: &Context,
    ) -> Result<Self, Mistake> {
        Ok(match turn {
            TurnTable::Wait(text) => Self::Wait(text.clone()),
            TurnTable::Until(checks) => Self::Until(check::read(Some(checks), fields, context)?),
            TurnTable::Send(text) => Self::Send(text.clone()),
            TurnTable::Line(text) => Self::Line(text.clone()),
            TurnTable::Key(name) => Self::Send(key(name)?),
            TurnTable::Signal(name) => Self::Signal(signal(name)?),
        })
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
