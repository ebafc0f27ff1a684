//! One of the five actions, from its start to its observation.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::config_patch::{self, ConfigPatch};
use super::recording::Recorded;
use super::{Machine, apply};
use crate::hermes::bridge::{self, Answer};
use crate::outcome::{Halt, Observation};
use crate::scenario::{Command, Program, ROOT};
use crate::tree::profile_folder;
use crate::world::{Event, Exit, FileOp, Launch, Process, Streams, Trace};

/// All that a command gave, and whether that can be judged.
pub type Concluded = (Observation, Result<(), Halt>);

/// What to record besides the output.
#[derive(Clone, Copy, Default)]
pub struct Recording {
    pub access: bool,
    pub hooks: bool,
}

pub struct Handle<'s> {
    pub(super) machine: &'s Machine,
    pub(super) process: Process<'s>,
    pub(super) deadline: Instant,
    timeout: Duration,
    program: Program,
    recording: Recording,
    recorded: Recorded,
    conversation: Option<usize>,
    loans: Vec<ConfigPatch>,
}

/// The ways in which the actions that build on `Handle` start one.
#[derive(Default)]
pub(super) struct SpawnOptions {
    pub hold: bool,
    pub terminal: Option<Streams>,
    /// A probe's arguments, once for each call.
    pub rows: Option<Vec<Value>>,
}

impl Machine {
    pub fn start_command(
        &self,
        command: &Command,
        timeout: Duration,
        recording: Recording,
    ) -> Result<Handle<'_>, Halt> {
        self.start_in_manner(command, timeout, recording, SpawnOptions::default())
    }

    /// Calls a probe once for each set of arguments, in one process.
    pub fn start_table(
        &self,
        command: &Command,
        rows: Vec<Value>,
        timeout: Duration,
        recording: Recording,
    ) -> Result<Handle<'_>, Halt> {
        self.start_in_manner(
            command,
            timeout,
            recording,
            SpawnOptions { rows: Some(rows), ..SpawnOptions::default() },
        )
    }

    pub(super) fn start_in_manner(
        &self,
        command: &Command,
        timeout: Duration,
        recording: Recording,
        manner: SpawnOptions,
    ) -> Result<Handle<'_>, Halt> {
        let mut launch = self.launch_of(command, manner.terminal.is_some())?;
        launch.trace = Trace {
            calls: recording.access || manner.hold,
            hold: manner.hold,
            programs: recording.hooks,
        };
        let (mut conversation, mut loans) = (None, Vec::new());
        if let (Some((replies, side)), Some(model)) = (&command.model, &self.model) {
            conversation = Some(model.begin(replies.clone(), side.clone()));
            loans =
                config_patch::lend(&self.world, &self.hermes, &self.homes(&launch), &model.url())
                    .patches;
        }
        let requests: Vec<Value> = match &command.program {
            Program::Python(code) => vec![bridge::script(code)],
            Program::Probe(name, args) => manner
                .rows
                .unwrap_or(vec![args.clone()])
                .iter()
                .map(|args| bridge::call(name, args))
                .collect(),
            _ => Vec::new(),
        };
        let stdin = command.stdin.clone().into_bytes();
        let streams = manner.terminal.unwrap_or(if requests.is_empty() {
            Streams::Pipes(stdin)
        } else {
            Streams::Channel(stdin)
        });
        let process = self.world.spawn(launch, streams)?;
        if !requests.is_empty() {
            process.send_and_end(
                requests.iter().map(|request| format!("{request}\n")).collect::<String>().into(),
            )?;
        }
        Ok(Handle {
            machine: self,
            process,
            deadline: Instant::now() + timeout,
            timeout,
            program: command.program.clone(),
            recording,
            recorded: Recorded::default(),
            conversation,
            loans,
        })
    }

    pub(super) fn bridge_argv(&self) -> Vec<String> {
        let layout = &self.world.layout;
        [layout.bin().join("python"), layout.tools.join(bridge::MAIN)]
            .map(|path| path.display().to_string())
            .into()
    }

    fn launch_of(&self, command: &Command, on_terminal: bool) -> Result<Launch, Halt> {
        let layout = &self.world.layout;
        let hermes = |arguments: Vec<String>| {
            let profile = command.profile.iter().flat_map(|name| ["-p".into(), name.clone()]);
            [layout.bin().join("hermes").display().to_string()]
                .into_iter()
                .chain(profile)
                .chain(arguments)
                .collect()
        };
        let argv: Vec<String> = match &command.program {
            Program::Hermes(arguments) => hermes(arguments.clone()),
            Program::Chat(prompt, more) => hermes(
                [&["chat".into(), "-Q".into(), format!("--query={prompt}")], &more[..]].concat(),
            ),
            // Linux takes no single argument above 128 KiB.
            Program::Sh(script) if script.len() > 100_000 => {
                let path = layout.tools.join(format!("script-{}.sh", script.len()));
                self.world.change(vec![FileOp::File(path.clone(), script.clone().into())])?;
                vec![BASH.into(), path.display().to_string()]
            }
            Program::Sh(script) => [BASH, "-c", script, "bash"].map(String::from).into(),
            Program::Python(_) | Program::Probe(..) => self.bridge_argv(),
        };
        let mut env = self.env.clone();
        if let Some(name) = command
            .profile
            .as_ref()
            .filter(|_| !matches!(command.program, Program::Hermes(_) | Program::Chat(..)))
        {
            env.insert(
                "HERMES_HOME".into(),
                profile_folder(&layout.expand(ROOT), name).display().to_string(),
            );
        }
        if on_terminal {
            env.insert("TERM".into(), "xterm-256color".into());
            env.remove("COLUMNS");
        }
        apply(&mut env, &command.env);
        Ok(Launch::new(argv, env, layout.expand(&command.cwd)))
    }

    /// The folders in which a process with this environment could look for profiles.
    fn homes(&self, launch: &Launch) -> Vec<PathBuf> {
        let variable = |wanted: &str| {
            let value = launch.env.iter().find(|(name, _)| name == wanted)?.1.trim();
            (!value.is_empty()).then(|| launch.cwd.join(value))
        };
        let Some(home) = variable("HERMES_HOME") else {
            return vec![
                variable("HOME").unwrap_or(self.world.layout.home.clone()).join(".hermes"),
            ];
        };
        let root = home
            .parent()
            .filter(|parent| parent.ends_with("profiles"))
            .and_then(|parent| parent.parent());
        root.map(PathBuf::from).into_iter().chain([home.clone()]).collect()
    }
}

const BASH: &str = "/bin/bash";

impl Handle<'_> {
    pub fn exit(&self) -> Option<Exit> {
        self.process.output().exit
    }

    pub fn signal(&self, signal: Signal) -> Result<(), Halt> {
        Ok(self.process.signal(signal)?)
    }

    /// A later step that waits for this one brings its own timeout.
    pub fn allow(&mut self, timeout: Duration) {
        (self.timeout, self.deadline) = (timeout, Instant::now() + timeout);
    }

    pub(super) fn timed_out(&self, doing: &str) -> Halt {
        let _ = self.process.signal(Signal::SIGKILL);
        Halt::Error(format!("it timed out after {} s{doing}", self.timeout.as_secs_f64()))
    }

    pub fn wait(&self) -> Result<Exit, Halt> {
        self.process.wait(self.deadline)?.ok_or_else(|| self.timed_out(""))
    }

    /// Between two looks at a condition that nothing announces, such as a file's contents.
    /// Fails if the condition can no longer come about.
    pub fn pause(&self, had_ended: bool, awaited: &str) -> Result<(), Halt> {
        if had_ended {
            return Err(Halt::Error(format!(
                "it exited with {} while waiting for {awaited}",
                self.wait()?.code()
            )));
        } else if Instant::now() > self.deadline {
            return Err(self.timed_out(&format!(", waiting for {awaited}")));
        }
        Ok(self.process.wait(Instant::now() + Duration::from_millis(25)).map(drop)?)
    }

    pub(super) fn note(&mut self, event: &Event) {
        self.recorded.note(event, &self.machine.world.layout);
    }

    /// All that is known so far, but for `value`.
    pub fn observe(&mut self) -> Observation {
        let mut seen = self.process.output();
        let text = |bytes: &[u8]| Value::from(String::from_utf8_lossy(bytes));
        let mut fields = Observation::from_iter([
            ("stdout".into(), text(&seen.stdout)),
            ("stderr".into(), text(&seen.stderr)),
        ]);
        fields.extend(seen.exit.map(|exit| ("exit".into(), exit.code().into())));
        if let Some(Exit::Signal(number)) = seen.exit {
            let name = Signal::try_from(number)
                .map_or(number.to_string(), |signal| signal.as_str()[3..].into());
            fields.insert("signal".into(), name.into());
        }
        let events = std::mem::take(&mut seen.events);
        drop(seen);
        events.iter().for_each(|event| self.note(event));
        fields.extend(self.recording.access.then(|| ("access".into(), self.recorded.access())));
        fields.extend(self.recording.hooks.then(|| ("hooks".into(), self.recorded.hooks())));
        if let (Some(number), Some(model)) = (self.conversation, &self.machine.model) {
            model.look(number, |talk| {
                fields.extend(talk.prompts.first().map(|prompt| ("prompt".into(), json!(prompt))));
                let lists = [
                    ("prompts", &talk.prompts),
                    ("tools", &talk.tools),
                    ("messages", &talk.user_messages),
                    ("side_calls", &talk.side_calls),
                ];
                fields.extend(lists.map(|(name, list)| (name.into(), json!(list))));
            });
            let added = self.loans.iter().rev().find_map(|loan| loan.added.clone());
            fields.extend(added.map(|added| ("config_added".into(), added)));
        }
        fields
    }

    /// The bridge's answers. A probe that gave none has crashed; a script that gave none has failed.
    pub fn values(&self) -> Vec<Result<Value, Halt>> {
        Answer::parse_lines(&self.process.output().channel).map(Answer::into_value).collect()
    }

    pub fn no_answer(&self) -> Halt {
        Halt::Error(format!(
            "the probe's process ended with {} and no answer",
            self.exit().map_or(0, Exit::code)
        ))
    }

    /// The whole observation, once the process has ended. `interfered` excuses a missing answer.
    pub fn conclude(&mut self, interfered: bool) -> Concluded {
        let mut fields = self.observe();
        let mut result = self.give_back();
        match (self.values().pop(), &self.program) {
            (Some(Ok(value)), _) => drop(fields.insert("value".into(), value)),
            (Some(Err(Halt::Error(crash))), _) if interfered => {
                drop(fields.insert("crash".into(), crash.into()))
            }
            (Some(Err(halt)), _) => result = Err(halt),
            (None, Program::Probe(..)) if !interfered => result = Err(self.no_answer()),
            // Else "the tool did not run" would hold for a turn that never began.
            (None, Program::Chat(..))
                if !fields.contains_key("prompt") && self.exit() == Some(Exit::Code(0)) =>
            {
                result =
                    Err(Halt::Error("the turn ended without asking the scripted model".into()));
            }
            _ => {}
        }
        (fields, result)
    }

    /// Ends the model's script and takes back what the profiles were lent.
    pub fn give_back(&mut self) -> Result<(), Halt> {
        if let (Some(number), Some(model)) = (self.conversation.take(), &self.machine.model) {
            model.end(number);
        }
        Ok(self.loans.drain(..).rev().try_for_each(|loan| loan.take_back(&self.machine.world))?)
    }
}
