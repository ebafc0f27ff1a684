//! A command, from its start to its observation.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::Value;

use super::config_patch::{self, ConfigPatch};
use super::observation::signal_name;
use super::observer::Observer;
use super::profiles::Profiles;
use super::recording::Recording;
use super::warnings::Logs;
use super::{Command, DEFAULT_TIMEOUT, Fate, Machine, Observation, Part, Program, Tail};
use crate::hermes::bridge::{self, ProbeAnswer};
use crate::hermes::layout::{DOT_HERMES, root_above};
use crate::mock::conversation::Conversation;
use crate::outcome::Halt;
use crate::world::{Event, Exit, Hold, Launch, Process, Seeded, Streams, Trace};

/// All that a command gave. It is kept even if it cannot be judged, since it explains why.
#[derive(Default)]
pub struct Conclusion {
    pub observation: Observation,
    pub halt: Option<Halt>,
}

impl Conclusion {
    /// An earlier cause goes before what came of it.
    pub fn after<T>(self, earlier: Result<T, Halt>) -> Self {
        Self { halt: earlier.err().or(self.halt), ..self }
    }
}

#[derive(Clone)]
pub struct SpawnOptions {
    pub timeout: Duration,
    pub recording: Recording,
    pub hold: Hold,
    pub seeded: Option<Seeded>,
    /// Stop at `stat` too, to know a command that waits for a file to go.
    pub looks: bool,
    /// The rows and columns of a terminal to run on.
    pub terminal: Option<(u16, u16)>,
    /// A probe's arguments, once for each call, in place of its own.
    pub rows: Option<Vec<Value>>,
    /// The kept gateway that does the work of this chat.
    pub gateway: Option<Tail>,
}

impl Default for SpawnOptions {
    fn default() -> Self {
        let (recording, hold, seeded, looks, terminal, rows, gateway) = Default::default();
        Self { timeout: DEFAULT_TIMEOUT, recording, hold, seeded, looks, terminal, rows, gateway }
    }
}

pub struct Handle<'m> {
    pub(super) machine: &'m Machine,
    pub(super) process: Process<'m>,
    pub(super) deadline: Instant,
    timeout: Duration,
    program: Program,
    own: Tail,
    gateway: Option<Tail>,
    /// If a model must be asked: how often a stub had been asked in its place before.
    stub_requests: Option<usize>,
    logs: Option<Logs>,
    observer: Option<Observer>,
    conversation: Option<usize>,
    patches: Vec<ConfigPatch>,
    /// Each way in which a config could lead Hermes past the scripted model.
    bypasses: Vec<String>,
}

impl Machine {
    pub fn spawn(&self, command: &Command, options: SpawnOptions) -> Result<Handle<'_>, Halt> {
        let SpawnOptions { timeout, recording, hold, seeded, looks, terminal, rows, gateway } =
            options;
        let passage = command.passage();
        let mut launch = self.launch_of(command, terminal.is_some())?;
        let (calls, programs) = (recording.access || hold != Hold::Nothing, recording.hooks);
        launch.trace = Trace { calls, hold, seeded, looks, programs, ..Trace::default() };
        let (homes, hermes) = (self.homes(&launch), &self.install_for(command)?.hermes);
        let find_profiles = |_| Profiles::of(&self.world, hermes, &homes, &launch, command.via());
        let profiles = command.script.as_ref().map(find_profiles).unwrap_or_default();
        let request = self.bridge_request(command, &profiles.served)?;
        let logs = recording.warnings.then(|| Logs::begin(self, &homes)).transpose()?;
        let observer =
            recording.plugins.then(|| Observer::begin(&self.world, &mut launch)).transpose()?;
        let (mut conversation, mut patches, mut bypasses) = (None, Vec::new(), Vec::new());
        if let Some(script) = &command.script {
            let is_holder = passage.part == Part::Holder;
            let query = match &command.program {
                Program::Chat { prompt, .. } if !is_holder => Some(prompt.clone()),
                _ => None,
            };
            let mut own = Conversation::new(script.clone(), query);
            own.is_witness = is_holder;
            conversation = Some(self.model.begin(own));
            if !passage.is_client() {
                let lent =
                    config_patch::lend(&self.world, hermes, &profiles, &self.model.url(), command);
                (patches, bypasses) = (lent.patches, lent.bypasses);
            }
        }
        let must_ask = command.script.as_ref().is_some_and(|script| !script.must_not_be_asked);
        let stub_requests =
            (must_ask && passage.part != Part::Holder).then(|| self.stub_requests());
        // The user's patience begins once Hermes is ready.
        let timeout = timeout + passage.patience.map_or(Duration::ZERO, |_| DEFAULT_TIMEOUT);
        let mut requests = match (&command.program, rows) {
            (Program::Probe(name, _), Some(rows)) => {
                rows.iter().map(|args| bridge::call(name, args)).collect()
            }
            _ => Vec::from_iter(request),
        };
        if let (Some(first), Some(logs)) = (requests.first_mut(), &logs) {
            first["log"] = logs.of_bridge.display().to_string().into();
        }
        let stdin = command.stdin.clone().into_bytes();
        let streams = match terminal {
            Some((rows, columns)) => Streams::Terminal { rows, columns },
            None if requests.is_empty() => Streams::Pipes(stdin),
            None => Streams::Channel(stdin),
        };
        let process = self.world.spawn(launch, streams)?;
        if !requests.is_empty() {
            let lines: String = requests.iter().map(|request| format!("{request}\n")).collect();
            process.send_and_end(lines.into())?;
        }
        Ok(Handle {
            machine: self,
            own: Tail::whole(process.share(), recording),
            gateway,
            stub_requests,
            process,
            deadline: Instant::now() + timeout,
            timeout,
            program: command.program.clone(),
            logs,
            observer,
            conversation,
            patches,
            bypasses,
        })
    }

    /// Runs a command to its end.
    pub fn run(&self, command: &Command, options: SpawnOptions) -> Result<Conclusion, Halt> {
        let mut handle = self.spawn(command, options)?;
        let waited = handle.wait();
        Ok(handle.conclude(false).after(waited))
    }

    /// How many requests for a completion the stubs have had.
    fn stub_requests(&self) -> usize {
        let requests =
            self.stubs.values().flat_map(|stub| stub.record().unwrap_or_default().requests);
        requests.filter(|one| one.method == "POST" && one.body.contains("\"model\"")).count()
    }

    /// The variables that the command starts with.
    pub fn environment_of(&self, command: &Command) -> Result<Vec<(String, String)>, Halt> {
        Ok(self.launch_of(command, false)?.env)
    }

    /// The folder that HERMES_HOME names for this command.
    pub fn hermes_home_variable(&self, command: &Command) -> Result<Option<PathBuf>, Halt> {
        let path = path_variable(&self.launch_of(command, false)?, "HERMES_HOME");
        Ok(path.map(|path| path.components().collect()))
    }

    /// The folders in which a process with this environment could look for profiles.
    fn homes(&self, launch: &Launch) -> Vec<PathBuf> {
        let variable = |name| path_variable(launch, name);
        let Some(home) = variable("HERMES_HOME") else {
            let user = variable("HOME").unwrap_or(self.world.layout.home.clone());
            return vec![user.join(DOT_HERMES)];
        };
        root_above(&home).map(PathBuf::from).into_iter().chain([home.clone()]).collect()
    }
}

fn path_variable(launch: &Launch, wanted: &str) -> Option<PathBuf> {
    let value = launch.env.iter().find(|(name, _)| name == wanted)?.1.trim();
    (!value.is_empty()).then(|| launch.cwd.join(value))
}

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

    pub fn is_overdue(&self) -> bool {
        Instant::now() > self.deadline
    }

    pub(super) fn timed_out(&self, doing: &str) -> Halt {
        let _ = self.process.signal(Signal::SIGKILL);
        Halt::timeout(self.timeout, doing)
    }

    pub fn wait(&self) -> Result<Exit, Halt> {
        self.process.wait(self.deadline)?.ok_or_else(|| self.timed_out(""))
    }

    /// Between two looks at a condition that nothing announces, such as a file's contents.
    /// Fails if the condition can no longer come about.
    pub fn pause(&self, had_ended: bool, awaited: &str) -> Result<(), Halt> {
        if had_ended {
            let exit = self.wait()?.code();
            return Err(Halt::Error(format!("it exited with {exit} while waiting for {awaited}")));
        } else if self.is_overdue() {
            return Err(self.timed_out(&format!(", waiting for {awaited}")));
        }
        Ok(self.process.wait(Instant::now() + Duration::from_millis(25)).map(drop)?)
    }

    pub(super) fn note(&mut self, event: &Event) {
        self.own.recorded().note(event, &self.machine.world.layout);
    }

    /// What it does from now on.
    pub fn tail(&self) -> Tail {
        self.own.since_now(&self.machine.world.layout)
    }

    /// Of a chat with a kept gateway: waits until the agent is busy with it, or has queued it.
    pub fn wait_until_taken(&self) -> Result<(), Halt> {
        let is_asked = || {
            let turn = self.conversation.and_then(|number| self.machine.model.turn(number));
            turn.is_some_and(|turn| turn.prompt.is_some()) || self.has_asked_a_stub()
        };
        while self.exit().is_none() && self.process.output().channel.is_empty() && !is_asked() {
            self.pause(false, "Hermes to take the message")?;
        }
        Ok(())
    }

    fn has_asked_a_stub(&self) -> bool {
        self.stub_requests.is_some_and(|before| self.machine.stub_requests() > before)
    }

    /// All that is known so far, but for `value`.
    pub fn observe(&mut self) -> Conclusion {
        let output = self.process.output();
        let mut observation = Observation {
            exit: output.exit.map(Exit::code),
            signal: match output.exit {
                Some(Exit::Signal(number)) => Some(signal_name(number)),
                _ => None,
            },
            has_lone_heading: output.has_begun_a_traceback,
            stdout: Some(String::from_utf8_lossy(&output.stdout).into_owned()),
            turn: self.conversation.and_then(|number| self.machine.model.turn(number)),
            ..Observation::default()
        };
        let not_started =
            output.not_started.as_ref().map(|cause| format!("it could not be started: {cause}"));
        let mut halt = output.trouble.clone().or(not_started).map(Halt::Error);
        drop(output);
        for tail in [&self.own].into_iter().chain(&self.gateway) {
            tail.add_to(&mut observation, &self.machine.world.layout);
        }
        match self.logs.as_ref().map(|logs| logs.new_warnings(self.machine)).transpose() {
            Ok(warnings) => observation.warnings = warnings,
            Err(error) => halt = halt.or(Some(error.into())),
        }
        match self.observer.as_ref().map(|one| one.read(&self.machine.world)).transpose() {
            Ok(plugins) => observation.plugins = plugins,
            Err(error) => halt = halt.or(Some(error.into())),
        }
        if self.logs.is_some() {
            let ignored = observation.tracebacks().filter(|(_, one)| one.fate == Fate::Ignored);
            let ignored: Vec<_> = ignored
                .map(|(_, one)| format!("Exception ignored: {}", one.exception.trim()))
                .collect();
            observation.warnings.get_or_insert_default().extend(ignored);
        }
        if observation.turn.as_ref().is_some_and(|turn| turn.is_cut) {
            let cause = "it sent the model more than the limit of 16 MiB at once, or 64 MiB in all";
            halt = halt.or(Some(Halt::Error(cause.into())));
        }
        self.add_notes(&mut observation);
        Conclusion { observation, halt }
    }

    fn add_notes(&self, observation: &mut Observation) {
        let added = self.patches.iter().rev().find_map(|patch| patch.added.as_ref());
        observation.notes.extend(added.map(|added| ("config_added", format!("{added:#}"))));
        // A client may crash on the refusal, and the crash is reported first.
        let refusals = observation.turn.iter().flat_map(|turn| &turn.refusals);
        observation.notes.extend(refusals.map(|cause| ("refused by the model", cause.clone())));
        if observation.turn.as_ref().is_some_and(|turn| turn.prompt.is_none()) {
            let hint =
                |bypass| format!("the scripted model was never asked, perhaps because {bypass}");
            observation.notes.extend(self.bypasses.iter().map(|bypass| ("hint", hint(bypass))));
        }
    }

    /// The bridge's answers. A probe that gave none has crashed; a script that gave none has failed.
    pub fn values(&self) -> Vec<Result<Value, Halt>> {
        ProbeAnswer::parse_lines(&self.process.output().channel)
            .map(ProbeAnswer::into_value)
            .collect()
    }

    pub fn no_answer(&self) -> Halt {
        let exit = self.exit().map_or(0, Exit::code);
        Halt::Error(format!("the probe's process ended with {exit} and no answer"))
    }

    /// The whole observation, once the process has ended. Having been `interrupted` by the harness
    /// excuses a missing answer.
    pub fn conclude(&mut self, interrupted: bool) -> Conclusion {
        let Conclusion { mut observation, mut halt } = self.observe();
        let given_back = self.give_back();
        match (self.values().pop(), &self.program) {
            (Some(Ok(value)), _) => observation.value = Some(value),
            (Some(Err(Halt::Error(crash))), _) if interrupted => {
                observation.notes.push(("crash", crash))
            }
            (Some(Err(cause)), _) => halt = halt.or(Some(cause)),
            (None, Program::Probe(..)) if !interrupted => halt = halt.or(Some(self.no_answer())),
            (None, Program::Chat { passage, .. }) if passage.part != Part::Holder => {
                let mut lines = observation.stderr.iter().flat_map(|text| text.lines());
                let session = lines.rfind(|line| line.starts_with("session_id: "));
                *self.machine.session() =
                    session.and_then(|line| line.split(' ').nth(1)).map(String::from);
                // Else "the tool did not run" would hold for a turn that never began.
                let was_asked = observation
                    .turn
                    .as_ref()
                    .is_some_and(|turn| turn.prompt.is_some() || !turn.refusals.is_empty());
                // A busy agent may put a message into the turn that is running.
                let was_queued = self.process.output().channel.starts_with(bridge::QUEUED);
                let is_excused =
                    self.stub_requests.is_none() || was_queued || self.has_asked_a_stub();
                if !was_asked && !is_excused && observation.exit == Some(0) {
                    let cause = "the turn ended without asking the scripted model; if that is meant, as for a slash command, write `model = []`";
                    halt = halt.or(Some(Halt::Error(cause.into())));
                }
            }
            _ => {}
        }
        Conclusion { observation, halt: halt.or(given_back.err()) }
    }

    /// Ends the model's script and takes back what the profiles were lent.
    pub fn give_back(&mut self) -> Result<(), Halt> {
        if let Some(number) = self.conversation.take() {
            self.machine.model.end(number);
        }
        Ok(self
            .patches
            .drain(..)
            .rev()
            .try_for_each(|patch| patch.take_back(&self.machine.world))?)
    }
}
