//! Turns the tap's events into the `access` and `hooks` fields.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::text::shell_words;
use crate::world::{Event, Layout, Operation};

#[derive(Default)]
struct Program {
    argv: Vec<String>,
    input: Vec<u8>,
    exit: Option<i32>,
}

#[derive(Default)]
pub struct Recorded {
    read: BTreeSet<String>,
    written: BTreeSet<String>,
    connections: BTreeSet<String>,
    programs: BTreeMap<i32, Program>,
    started: Vec<i32>,
}

impl Recorded {
    pub fn note(&mut self, event: &Event, layout: &Layout) {
        match event {
            Event::Done { call, .. } if call.operation == Operation::Connect => {
                self.connections.insert(layout.abbreviate(&call.path));
            }
            Event::Done { call, errno: None, .. } => {
                if call.reads {
                    self.read.insert(layout.abbreviate(&call.path));
                }
                if call.operation.is_change() {
                    self.written.extend(
                        call.from.iter().chain([&call.path]).map(|path| layout.abbreviate(path)),
                    );
                }
            }
            Event::Started { pid, argv } => {
                self.programs.entry(*pid).or_default().argv = argv.clone();
                self.started.push(*pid);
            }
            Event::Input { pid, bytes } => {
                let input = &mut self.programs.entry(*pid).or_default().input;
                input.extend(bytes.iter().take((1usize << 20).saturating_sub(input.len())));
            }
            Event::Ended { pid, exit } => {
                self.programs.entry(*pid).or_default().exit = Some(exit.code())
            }
            _ => {}
        }
    }

    pub fn access(&self) -> Value {
        json!({ "read": self.read, "written": self.written, "connections": self.connections })
    }

    /// A hook is a program that Hermes started and fed an event.
    pub fn hooks(&self) -> Value {
        let hook = |program: &Program| {
            let text = String::from_utf8_lossy(&program.input);
            let event = text.strip_prefix(r#"{"hook_event_name": ""#)?.split('"').next()?;
            // A hook that exits without reading may leave a long input half written.
            let input: Value = serde_json::from_str(&text).unwrap_or_default();
            Some(
                json!({ "command": shell_words(&program.argv), "event": event, "input": input, "exit": program.exit }),
            )
        };
        self.started.iter().filter_map(|pid| hook(self.programs.get(pid)?)).collect()
    }
}
