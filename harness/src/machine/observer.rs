//! The field `plugins`: what an observer in Hermes's Python saw plugins do. See `harness/observer`.

use std::io;
use std::path::PathBuf;

use include_dir::{Dir, include_dir};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::unix_bytes;
use crate::world::{FileOp, Launch, Layout, World};

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/harness/observer");

#[derive(Clone, Debug, Default, Serialize)]
pub struct Plugins {
    pub registered: Vec<Registered>,
    pub calls: Vec<Callback>,
    pub reached: Vec<Reached>,
}

/// A line of a plugin. The path begins with `~`, or with the name of a package.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct SourceLine {
    pub file: Option<String>,
    pub line: Option<usize>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Registered {
    /// What follows `register_` in the method's name, or `subcommand`.
    pub kind: String,
    pub name: String,
    #[serde(default)]
    pub schema: Value,
    #[serde(flatten)]
    pub at: SourceLine,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallKind {
    Import,
    Hook,
    Middleware,
    Tool,
    /// A slash command.
    Command,
    /// Any other function that Hermes calls, such as `register` or a provider's `prefetch`.
    Method,
    ShellHook,
    /// One that Python waited for at its exit.
    Thread,
    /// What a thread or an event loop runs.
    Task,
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Callback {
    #[serde(skip_serializing)]
    pub id: String,
    pub kind: CallKind,
    pub name: String,
    /// A tool's arguments, a hook's `tool_name` and `args`, or a shell hook's output.
    pub input: Value,
    pub finished: bool,
    /// The exception's class and message.
    pub raised: Option<String>,
    #[serde(default)]
    pub returned: Value,
    /// Python's name for the type of `returned`, or else `signature` or `never-awaited`.
    #[serde(default, rename = "type")]
    pub type_name: Option<String>,
    /// Where it raised or returned, or else where it begins.
    #[serde(flatten)]
    pub at: SourceLine,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    Read,
    Write,
    Host,
    Program,
    MissingProgram,
    /// A variable of the process that has a key's name.
    Key,
    KeyThroughHermes,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Reached {
    pub kind: Reach,
    pub name: String,
    /// The Hermes home that was in use.
    pub home: String,
    /// The id of the call that it happened in.
    #[serde(skip_serializing)]
    pub call: Option<String>,
    #[serde(flatten)]
    pub at: SourceLine,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum LogLine {
    Registered(Registered),
    Call(Callback),
    Reached(Reached),
}

pub(super) fn folder(layout: &Layout) -> PathBuf {
    layout.tools.join("observer")
}

fn log(world: &World) -> io::Result<Vec<u8>> {
    world.read(&folder(&world.layout).join("records.jsonl"))
}

/// The observer of one command. All share one log, so a chat sees what its kept gateway does.
pub(super) struct Observer {
    earlier_bytes: usize,
}

impl Observer {
    pub fn begin(world: &World, launch: &mut Launch) -> io::Result<Self> {
        let folder = folder(&world.layout);
        if world.inspect(&folder)?.is_none() {
            let sources = SOURCES
                .files()
                .map(|file| FileOp::File(folder.join(file.path()), unix_bytes(file.contents())));
            let empty_log = FileOp::File(folder.join("records.jsonl"), Vec::new());
            world.change(sources.chain([empty_log]).collect())?;
        }
        let others = launch.env.extract_if(.., |(name, _)| name == "PYTHONPATH");
        let path =
            [folder.display().to_string()].into_iter().chain(others.map(|one| one.1)).join(":");
        launch.env.push(("PYTHONPATH".into(), path));
        Ok(Self { earlier_bytes: log(world)?.len() })
    }

    pub fn read(&self, world: &World) -> io::Result<Plugins> {
        let (log, mut seen) = (log(world)?, Plugins::default());
        let lines = log.get(self.earlier_bytes..).unwrap_or_default().split(|byte| *byte == b'\n');
        // A process that is killed may leave half a line.
        for record in lines.filter_map(|line| serde_json::from_slice(line).ok()) {
            match record {
                LogLine::Registered(one) => seen.registered.push(one),
                LogLine::Reached(one) => seen.reached.push(one),
                // A call is told when it begins, and again when it ends.
                LogLine::Call(one) => match seen.calls.iter_mut().rfind(|old| old.id == one.id) {
                    Some(begun) => *begun = one,
                    None => seen.calls.push(one),
                },
            }
        }
        Ok(seen)
    }
}
