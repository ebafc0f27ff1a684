//! The five actions that start a process, and how it is started.

use serde_json::{Map, Value};

use super::context::{Context, Env, file_name, read_env};
use super::format::StepTable;
use super::shapes::{At, Node};
use crate::error::Mistake;
use crate::hermes::bridge;
use crate::mock::model::{Reply, SideReply};
use crate::text::{shell_word, shell_words};

#[derive(Clone, Debug)]
pub enum Program {
    Hermes(Vec<String>),
    Sh(String),
    Python(String),
    Probe(String, Value),
    /// The prompt, and more arguments.
    Chat(String, Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Command {
    pub program: Program,
    pub env: Env,
    pub cwd: String,
    pub stdin: String,
    pub profile: Option<String>,
    pub model: Option<(Vec<Reply>, Vec<SideReply>)>,
}

impl Command {
    pub fn new(program: Program) -> Self {
        Self {
            program,
            env: Env::new(),
            cwd: "~".into(),
            stdin: String::new(),
            profile: None,
            model: None,
        }
    }

    /// `None` if the step has none of the five actions.
    pub(super) fn read(step: &StepTable, context: &Context) -> Result<Option<Self>, Mistake> {
        let program = if let Some(arguments) = &step.hermes {
            Program::Hermes(arguments.value.clone())
        } else if let Some(script) = &step.sh {
            Program::Sh(script.value.clone())
        } else if let Some(code) = &step.python {
            Program::Python(code.value.clone())
        } else if let Some(name) = &step.probe {
            let args = probe_args(name, &[step.args.as_ref()], step.row.is_none().then_some(name))?;
            Program::Probe(name.value.clone(), args)
        } else if let Some(prompt) = &step.chat {
            let more = step.args.as_ref().map(|args| {
                serde_json::from_value(args.to_json()).map_err(|_| {
                    args.mistake(
                        "a chat's `args` are a list of strings",
                        "write args = [\"--yolo\"]",
                    )
                })
            });
            Program::Chat(prompt.value.clone(), more.transpose()?.unwrap_or_default())
        } else {
            return Ok(None);
        };
        let replies = step.model.iter().flat_map(|replies| replies.iter());
        if let Some(empty) =
            replies.clone().find(|reply| reply.say.is_none() && reply.tool.is_none())
        {
            return Err(empty.mistake("this reply does nothing", "give it `say` or `tool`"));
        }
        let mut replies: Vec<_> = replies.map(|reply| reply.value.clone()).collect();
        if replies.is_empty() {
            replies.push(Reply { say: Some("done".into()), tool: None, args: Map::new() });
        }
        let uses_model = step.chat.is_some() || step.model.is_some() || step.side.is_some();
        Ok(Some(Self {
            program,
            env: step.env.as_ref().map_or(Ok(Env::new()), |env| read_env(env))?,
            cwd: step.cwd.as_ref().map_or(Ok("~".into()), |cwd| context.home_path(cwd))?,
            stdin: step.stdin.as_ref().map(|text| text.value.clone()).unwrap_or_default(),
            profile: step.profile.as_ref().map(|name| file_name(name, "profile")).transpose()?,
            model: uses_model.then(|| {
                (replies, step.side.as_ref().map(|side| side.value.clone()).unwrap_or_default())
            }),
        }))
    }

    /// The fields that its observation has, besides those that every step has.
    pub(super) fn fields(&self) -> Vec<&'static str> {
        let mut fields = vec!["exit", "signal", "stdout", "stderr", "hooks", "access"];
        if matches!(self.program, Program::Python(_) | Program::Probe(..)) {
            fields.push("value");
        }
        if self.model.is_some() {
            fields.extend(["prompt", "prompts", "tools", "messages", "side_calls"]);
        }
        fields
    }

    /// One line for a reader.
    pub fn describe(&self) -> String {
        let first_line = |text: &str| {
            let mut lines = text.trim().lines();
            format!(
                "{}{}",
                lines.next().unwrap_or_default(),
                if lines.next().is_some() { " ..." } else { "" }
            )
        };
        let mut words = match &self.program {
            Program::Hermes(arguments) => format!("hermes {}", shell_words(arguments)),
            Program::Sh(script) => format!("sh: {}", first_line(script)),
            Program::Python(code) => format!("python: {}", first_line(code)),
            Program::Probe(name, args) if *args == Value::Object(Map::new()) => {
                format!("probe {name}")
            }
            Program::Probe(name, args) => format!("probe {name} {args}"),
            Program::Chat(prompt, more) => {
                format!("chat {} {}", shell_word(&first_line(prompt)), shell_words(more))
            }
        };
        words.truncate(words.trim_end().len());
        self.profile.as_ref().map_or(words.clone(), |profile| format!("[{profile}] {words}"))
    }

    /// Roughly its seconds of processor time, so that long runs can start first.
    pub(super) fn cost(&self) -> f64 {
        match self.program {
            _ if self.model.is_some() => 3.0,
            Program::Hermes(_) | Program::Sh(_) => 0.5,
            _ => 0.2,
        }
    }
}

/// Lays each table of arguments over the one before. If they must be `complete`, a missing one is
/// reported there.
pub(super) fn probe_args(
    name: &At<String>,
    layers: &[Option<&At<Node>>],
    complete: Option<&At<String>>,
) -> Result<Value, Mistake> {
    let probe = bridge::find(name)
        .ok_or_else(|| name.unknown("probe", bridge::probes().iter().map(|probe| &probe.name)))?;
    let parameters = || probe.parameters.iter().map(|(parameter, _)| parameter);
    let mut args = Map::new();
    for layer in layers.iter().flatten() {
        let Node::Table(table) = &layer.value else {
            return Err(layer.mistake("a probe's `args` are a table", "write args.NAME = ..."));
        };
        for (key, value) in &table.0 {
            if !parameters().any(|parameter| *parameter == key.value) {
                return Err(key.unknown("argument", parameters()));
            }
            args.insert(key.value.clone(), value.to_json());
        }
    }
    let missing = probe
        .parameters
        .iter()
        .find(|(parameter, required)| *required && !args.contains_key(parameter));
    match (missing, complete) {
        (Some((missing, _)), Some(place)) => Err(place.mistake(
            format!("the probe `{}` needs `{missing}`", probe.name),
            format!("add args.{missing} = ..."),
        )),
        _ => Ok(args.into()),
    }
}
