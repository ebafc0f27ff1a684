//! Turns the tap's events into the `access` and `hooks` fields.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::observation::{Access, Hook, Observation};
use crate::text::shell_words;
use crate::world::{Event, Layout, Operation};

const MAX_INPUT_BYTES: usize = 16 << 20;

/// What to record besides the output. Each costs time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recording {
    pub access: bool,
    pub hooks: bool,
    pub warnings: bool,
    pub plugins: bool,
}

#[derive(Default)]
struct StartedProgram {
    argv: Vec<String>,
    input: Vec<u8>,
    stderr: Option<PathBuf>,
    exit: Option<i32>,
}

#[derive(Default)]
pub struct Recorded {
    wanted: Recording,
    /// How many events there have been.
    pub count: usize,
    /// Each name, with the number of its last event.
    read: BTreeMap<String, usize>,
    written: BTreeMap<String, usize>,
    connections: BTreeMap<String, usize>,
    programs: BTreeMap<i32, StartedProgram>,
    /// With the number of the event.
    started: Vec<(i32, usize)>,
    /// By pipe.
    printed: BTreeMap<PathBuf, Vec<u8>>,
}

impl Recorded {
    pub fn new(wanted: Recording) -> Self {
        Self { wanted, ..Self::default() }
    }

    pub fn note(&mut self, event: &Event, layout: &Layout) {
        self.count += 1;
        match event {
            Event::Done { call, .. } if call.operation == Operation::Connect => {
                self.connections.insert(layout.abbreviate(&call.path), self.count);
            }
            // Programs keep their semaphores in the first, and the others are our own.
            Event::Done { call, .. }
                if [&layout.shm, &layout.bin(), &super::observer::folder(layout)]
                    .iter()
                    .any(|top| Path::new(&call.path).starts_with(top)) => {}
            Event::Done { call, errno: None, .. } => {
                if call.reads {
                    self.read.insert(layout.abbreviate(&call.path), self.count);
                }
                if call.operation.is_change()
                    || matches!(call.operation, Operation::Attribute | Operation::Map)
                {
                    let paths = call.from.iter().chain([&call.path]);
                    self.written.extend(paths.map(|path| (layout.abbreviate(path), self.count)));
                }
            }
            Event::Started { pid, argv, stderr } => {
                let program = self.programs.entry(*pid).or_default();
                (program.argv, program.stderr) = (argv.clone(), stderr.clone());
                self.started.push((*pid, self.count));
            }
            Event::Printed { pipe, bytes } => {
                add(self.printed.entry(pipe.clone()).or_default(), bytes)
            }
            Event::Input { pid, bytes } => {
                add(&mut self.programs.entry(*pid).or_default().input, bytes)
            }
            Event::Ended { pid, exit } => {
                self.programs.entry(*pid).or_default().exit = Some(exit.code())
            }
            _ => {}
        }
    }

    /// Leaves out the first `past` events.
    pub fn add_to(&self, observation: &mut Observation, past: usize) {
        let with_stderr = |program: &StartedProgram| {
            let printed = program.stderr.as_ref().and_then(|pipe| self.printed.get(pipe));
            let hook = hook(program)?;
            Some(Hook {
                stderr: String::from_utf8_lossy(printed.map_or(&[], Vec::as_slice)).into(),
                ..hook
            })
        };
        let started = self.started.iter().filter(|(_, number)| *number > past);
        let hooks =
            || started.filter_map(|(pid, _)| with_stderr(self.programs.get(pid)?)).collect();
        let names = |all: &BTreeMap<String, usize>| {
            all.iter().filter(|(_, number)| **number > past).map(|(name, _)| name.clone()).collect()
        };
        observation.access = self.wanted.access.then(|| Access {
            read: names(&self.read),
            written: names(&self.written),
            connections: names(&self.connections),
        });
        observation.hooks = self.wanted.hooks.then(hooks);
    }
}

fn add(kept: &mut Vec<u8>, bytes: &[u8]) {
    kept.extend(bytes.iter().take(MAX_INPUT_BYTES.saturating_sub(kept.len())));
}

/// A hook is a program that was fed an event, whatever the order and spacing of its keys.
fn hook(program: &StartedProgram) -> Option<Hook> {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"^\s*\{(?s:.*?"hook_event_name"\s*:\s*"([^"]*)"|.*?"(?:tool_name|tool_input|session_id)"\s*:)"#;
        Regex::new(pattern).expect("a fixed pattern")
    });
    let text = String::from_utf8_lossy(&program.input);
    let (event, input) = match serde_json::from_str::<Value>(&text) {
        Ok(input) => (input["hook_event_name"].as_str()?.into(), input),
        // A hook that exits without reading may leave a long input half written.
        Err(error) if error.is_eof() => {
            (PART.captures(&text)?.get(1).map_or("", |event| event.as_str()).into(), Value::Null)
        }
        Err(_) => return None,
    };
    Some(Hook {
        command: shell_words(&program.argv),
        event,
        input,
        exit: program.exit,
        stderr: String::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case(r#"{"hook_event_name": "pre_tool_call"}"#, Some("pre_tool_call"))]
    #[case(r#"{"cwd":"/","hook_event_name":"pre_tool_call"}"#, Some("pre_tool_call"))]
    #[case(r#"{"cwd": "/", "hook_event_name": "pre_tool_call", "tool_inp"#, Some("pre_tool_call"))]
    #[case(r#"{"tool_name": "write_file", "tool_input": {"content": "lo"#, Some(""))]
    #[case(r#"{"jsonrpc": "2.0", "params": {"hook_event_name": "x"}}"#, None)]
    #[case("plain text", None)]
    fn a_hook_is_known_by_its_event(#[case] input: &str, #[case] event: Option<&str>) {
        let program = StartedProgram { input: input.into(), ..StartedProgram::default() };
        assert_eq!(hook(&program).map(|hook| hook.event).as_deref(), event);
    }
}
