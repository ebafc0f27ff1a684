//! A command, as plain data, and the process that carries it out.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::PoisonError;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{Install, Machine, Part, Passage, Via};
use crate::hermes::bridge;
use crate::hermes::layout::profile_folder;
use crate::install::Reference;
use crate::mock::script::Script;
use crate::outcome::Halt;
use crate::text::{shell_word, shell_words};
use crate::world::{FileOp, Launch};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const BASH: &str = "/bin/bash";
/// Linux takes no single argument above 128 KiB.
const MAX_INLINE_SCRIPT_BYTES: usize = 100_000;

/// Variables to set, or with `None` to unset.
pub type Env = Vec<(String, Option<String>)>;

#[derive(Clone, Debug)]
pub enum Program {
    Hermes(Vec<String>),
    Sh(String),
    Python(String),
    Probe(String, Value),
    Chat {
        prompt: String,
        args: Vec<String>,
        /// Whether it continues the session of the last chat.
        resume: bool,
        via: Via,
        passage: Passage,
    },
}

#[derive(Clone, Debug)]
pub struct Command {
    pub program: Program,
    pub env: Env,
    pub cwd: String,
    pub stdin: String,
    pub profile: Option<String>,
    /// Another Hermes to run it on. The machine's spec must name it.
    pub release: Option<Reference>,
    /// What the model answers while it runs.
    pub script: Option<Script>,
}

impl Command {
    pub fn new(program: Program) -> Self {
        let (env, cwd, stdin) = (Env::new(), "~".into(), String::new());
        Self { program, env, cwd, stdin, profile: None, release: None, script: None }
    }

    /// One line for a reader.
    pub fn describe(&self) -> String {
        let first_line = |text: &str| {
            let mut lines = text.trim().lines();
            let first = lines.next().unwrap_or_default();
            format!("{first}{}", if lines.next().is_some() { " ..." } else { "" })
        };
        let words = match &self.program {
            Program::Hermes(arguments) => format!("hermes {}", shell_words(arguments)),
            Program::Sh(script) => format!("sh: {}", first_line(script)),
            Program::Python(code) => format!("python: {}", first_line(code)),
            Program::Probe(name, args) if *args == Value::Object(Map::new()) => {
                format!("probe {name}")
            }
            Program::Probe(name, args) => format!("probe {name} {args}"),
            Program::Chat { prompt, args, resume, via, passage } => {
                let mut chat = String::from(if *resume { "resumed chat" } else { "chat" });
                if *via != Via::Cli {
                    chat += &format!(" via {}", via.name());
                }
                if let Some(sender) = passage.sender {
                    chat += &format!(" from {sender}");
                }
                format!("{chat} {} {}", shell_word(&first_line(prompt)), shell_words(args))
            }
        };
        let profile = self.profile.as_ref().map_or(String::new(), |name| format!("[{name}] "));
        let release = self
            .release
            .as_ref()
            .map_or(String::new(), |release| format!(" (on Hermes {release})"));
        profile + words.trim_end() + &release
    }

    /// Roughly its seconds of processor time, so that long runs can start first.
    pub fn cost(&self) -> f64 {
        match self.program {
            _ if self.passage().part == Part::Later => 1.0,
            _ if self.via() != Via::Cli => 8.0,
            _ if self.script.is_some() => 3.0,
            Program::Hermes(_) | Program::Sh(_) => 0.5,
            _ => 0.2,
        }
    }

    /// Any command but a chat is taken to come by the command line.
    pub fn via(&self) -> Via {
        if let Program::Chat { via, .. } = self.program { via } else { Via::Cli }
    }

    pub fn passage(&self) -> Passage {
        if let Program::Chat { passage, .. } = &self.program {
            passage.clone()
        } else {
            Passage::default()
        }
    }

    /// The command that holds the gateway or server of this chat.
    pub fn holder(&self) -> Self {
        let mut holder = Self { script: Some(Script::default()), ..self.clone() };
        if let Program::Chat { passage, .. } = &mut holder.program {
            passage.part = Part::Holder;
        }
        holder
    }

    /// The words that start Hermes in its profile.
    fn hermes(&self, install: &Install) -> Vec<String> {
        let profile = self.profile.iter().flat_map(|name| ["-p".into(), name.clone()]);
        [install.bin.join("hermes").display().to_string()].into_iter().chain(profile).collect()
    }
}

impl Machine {
    /// What the bridge is asked, for the programs that run in it.
    pub(super) fn bridge_request(
        &self,
        command: &Command,
        served: &[String],
    ) -> Result<Option<Value>, Halt> {
        Ok(match &command.program {
            Program::Python(code) => Some(bridge::script(code)),
            Program::Probe(name, args) => Some(bridge::call(name, args)),
            Program::Chat { prompt, resume, via, passage, .. } if *via != Via::Cli => {
                // A kept one knows its last session, though that chat may not have ended.
                let session = match passage.part {
                    Part::Whole | Part::First if *resume => Some(self.last_session()?),
                    _ => self.session().clone(),
                };
                let hermes = command.hermes(self.install_for(command)?);
                let turn = json!({ "hermes": hermes, "prompt": prompt, "resume": resume, "session": session, "served": served });
                Some(via.request(passage, turn))
            }
            _ => None,
        })
    }

    fn last_session(&self) -> Result<String, Halt> {
        let none = || Halt::Error("the last chat left no session to resume".into());
        self.session().clone().ok_or_else(none)
    }

    /// Writes the bridge's files on first use, since many worlds never need them.
    pub(super) fn bridge_argv(&self, install: &Install) -> io::Result<Vec<String>> {
        let tools = &self.world.layout.tools;
        let mut has_bridge = self.has_bridge.lock().unwrap_or_else(PoisonError::into_inner);
        if !*has_bridge {
            let file = |(name, source)| FileOp::File(tools.join(name), source);
            self.world.change(bridge::files().map(file).collect())?;
            *has_bridge = true;
        }
        let argv = [install.bin.join("python"), tools.join(bridge::MAIN)];
        Ok(argv.map(|path| path.display().to_string()).into())
    }

    pub(super) fn install_for(&self, command: &Command) -> Result<&Install, Halt> {
        let Some(release) = &command.release else { return Ok(&self.installs[0]) };
        let found = self.installs.iter().find(|install| install.hermes.choice == *release);
        found.ok_or_else(|| Halt::Error(format!("this machine was made without Hermes {release}")))
    }

    pub(super) fn launch_of(&self, command: &Command, on_terminal: bool) -> Result<Launch, Halt> {
        let (layout, mut env) = (&self.world.layout, self.env.clone());
        let is_hermes = matches!(command.program, Program::Hermes(_) | Program::Chat { .. });
        // A probe stands for code inside `hermes`, which has turned a sticky profile into this variable.
        let is_probe = matches!(command.program, Program::Probe(..));
        let sticky = self.home_kind.sticky_profile().filter(|_| is_probe);
        if let Some(name) = command.profile.as_deref().or(sticky).filter(|_| !is_hermes) {
            let home = profile_folder(&layout.expand(self.home_kind.root()), name);
            env.insert("HERMES_HOME".into(), home.display().to_string());
        }
        let install = self.install_for(command)?;
        if let Some(path) = env.get_mut("PATH").filter(|_| command.release.is_some()) {
            *path = format!("{}:{path}", install.bin.display());
        }
        if on_terminal {
            env.insert("TERM".into(), "xterm-256color".into());
            env.remove("COLUMNS");
        }
        for (name, value) in command.via().variables(None, &command.passage()) {
            env.entry(name.into()).or_insert(value);
        }
        apply(&mut env, &command.env);
        Ok(Launch::new(self.argv(command, install)?, env, layout.expand(&command.cwd)))
    }

    fn argv(&self, command: &Command, install: &Install) -> Result<Vec<String>, Halt> {
        let layout = &self.world.layout;
        let mut hermes = command.hermes(install);
        Ok(match &command.program {
            Program::Hermes(arguments) => [&hermes[..], arguments].concat(),
            Program::Chat { prompt, args, resume, via: Via::Cli, .. } => {
                hermes.extend(["chat".into(), "-Q".into(), format!("--query={prompt}")]);
                if *resume {
                    hermes.extend(["--resume".into(), self.last_session()?]);
                }
                [&hermes[..], args].concat()
            }
            Program::Sh(script) if script.len() > MAX_INLINE_SCRIPT_BYTES => {
                let mut name = DefaultHasher::new();
                script.hash(&mut name);
                let path = layout.tools.join(format!("script-{}.sh", name.finish()));
                self.world.change(vec![FileOp::File(path.clone(), script.clone().into())])?;
                vec![BASH.into(), path.display().to_string()]
            }
            Program::Sh(script) => [BASH, "-c", script, "bash"].map(String::from).into(),
            Program::Python(_) | Program::Probe(..) | Program::Chat { .. } => {
                self.bridge_argv(install)?
            }
        })
    }
}

pub(super) fn apply(env: &mut BTreeMap<String, String>, changes: &Env) {
    for (name, value) in changes {
        match value {
            Some(value) => env.insert(name.clone(), value.clone()),
            None => env.remove(name),
        };
    }
}
