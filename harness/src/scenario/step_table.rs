//! A step as it is written, and which of its keys go together.

use std::ops::{Deref, Range};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;
use toml::de::{DeValue, ValueDeserializer};

use super::format::KnownTable;
use super::shapes::{At, CheckTable, Node, Strings, Table};
use crate::error::Mistake;
use crate::machine::Via;
use crate::mock::script::{Reply, SideReply};
use crate::trial::FaultKind;

/// The actions that start a process.
const COMMANDS: [&str; 5] = ["hermes", "sh", "python", "probe", "chat"];
const OTHER_ACTIONS: [&str; 3] = ["race", "wait", "stop"];
/// Each changes how a command is run, so they don't combine.
const MODES: [&str; 5] = ["background", "terminal", "row", "fault", "sweep"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StepTable {
    /// What reports and later steps call it.
    pub name: Option<At<String>>,
    /// Runs only in these cases.
    #[serde(rename = "cases")]
    _cases: Option<Vec<String>>,
    /// Runs the real command with these arguments.
    pub hermes: Option<At<Vec<String>>>,
    /// Runs a bash script.
    pub sh: Option<At<String>>,
    /// Runs code in Hermes's interpreter. Its variable `result` becomes `value`.
    pub python: Option<At<String>>,
    /// Calls into Hermes. See `hermes-sim list probes`.
    pub probe: Option<At<String>>,
    /// Runs a whole agent turn with this prompt.
    pub chat: Option<At<String>>,
    /// Explores the orders in which these actions can touch the watched files.
    #[serde(rename = "race")]
    #[schemars(with = "Option<Vec<StepTable>>")]
    _race: Option<Vec<IgnoredAny>>,
    /// Waits for the background step of this name to end, or for `until`.
    pub wait: Option<At<String>>,
    /// Stops the background step of this name.
    pub stop: Option<At<String>>,
    /// A probe's arguments, or more arguments for `hermes chat`.
    pub args: Option<At<Node>>,
    /// This chat continues the session of the last one.
    pub resume: Option<At<bool>>,
    /// How a chat's prompt reaches Hermes. The default is cli.
    pub via: Option<At<Via>>,
    /// The gateway or server of this chat keeps running, for later chats by the same way.
    pub keep: Option<At<bool>>,
    /// The number of the Telegram user who sends the message. The default is 7.
    pub sender: Option<At<std::num::NonZeroU64>>,
    /// The model's replies, in order. With `[]`, the model must not be asked.
    pub model: Option<At<Vec<At<Reply>>>>,
    /// The model's replies to each subagent.
    pub subagent: Option<At<Vec<At<Reply>>>>,
    /// The model's replies to a background review.
    pub review: Option<At<Vec<At<Reply>>>>,
    /// The model's answers to side calls.
    pub side: Option<At<Vec<SideReply>>>,
    /// Variables for this step. `false` unsets one.
    pub env: Option<At<Table<At<Node>>>>,
    /// The folder that it starts in. The default is ~.
    pub cwd: Option<At<String>>,
    /// The text on its standard input.
    pub stdin: Option<At<String>>,
    /// The profile that it runs under.
    pub profile: Option<At<String>>,
    /// Runs this step on another Hermes, named as `--hermes` names one.
    pub release: Option<At<String>>,
    /// Moves the clock forward before the action, such as by "15d" or "1h30m".
    pub advance: Option<At<String>>,
    /// In seconds. The default is 120.
    pub timeout: Option<At<f64>>,
    /// Leaves the step running while later ones go on.
    pub background: Option<At<bool>>,
    /// Checks to wait for.
    pub until: Option<At<CheckTable>>,
    /// What `stop` sends. The default is TERM.
    pub signal: Option<At<String>>,
    /// A dialogue on a real terminal.
    pub terminal: Option<At<Vec<TurnTable>>>,
    /// Many inputs for one probe, each reported as a case.
    pub row: Option<At<Vec<RowTable>>>,
    /// The files and folders that a race, fault or sweep is about.
    pub watch: Option<Strings>,
    /// The most pre-emptions in an order. The default is 2.
    pub preemptions: Option<At<u8>>,
    /// Runs only this order, such as "a:3 b:5".
    pub order: Option<At<String>>,
    /// Fails one call on the watched files, or kills the process there.
    pub fault: Option<At<FaultTable>>,
    /// Tries this fault at each change to the watched files.
    pub sweep: Option<At<FaultKind>>,
    /// Expectations that need no writing: "all", or some of own-profile, secrets, kill, full-disk,
    /// damaged-input, repeatable, settings, provider and serial.
    pub rules: Option<Strings>,
    /// Files and settings are back as they were before the step of this name.
    pub undoes: Option<At<String>>,
    /// By rule, the paths and fields that it leaves out.
    pub except: Option<Table<Strings>>,
    /// If all of these match, this Hermes lacks the feature.
    pub absent_if: Option<CheckTable>,
    /// Shows that the set-up worked. A miss is an error.
    pub require: Option<CheckTable>,
    /// The right behaviour, never the bug.
    pub expect: Option<CheckTable>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TurnTable {
    /// Waits for this text on the screen.
    Wait(At<String>),
    /// Waits for these checks.
    Until(At<CheckTable>),
    /// Sends text as it is.
    Send(String),
    /// Types text, waits to see it, and presses Enter.
    Line(String),
    /// Presses a key: enter, tab, escape, up, down, left, right, backspace, ctrl-a to ctrl-z.
    Key(At<String>),
    /// Sends a signal, such as KILL.
    Signal(At<String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RowTable {
    /// What reports and `--case` call the row.
    pub name: At<String>,
    /// The reports that this row reproduces.
    pub source: Option<Strings>,
    /// The probe's arguments for this row.
    pub args: Option<At<Node>>,
    /// As a step's `absent_if`, for this row.
    pub absent_if: Option<CheckTable>,
    /// As a step's `require`, for this row.
    pub require: Option<CheckTable>,
    /// As a step's `expect`, for this row.
    pub expect: Option<CheckTable>,
    /// As a scenario's `known`, for this row.
    pub known: Option<KnownTable>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FaultTable {
    /// What happens at the call: kill, ENOSPC, EACCES or EIO.
    pub with: FaultKind,
    /// The kind of call, such as "rename". The default is any change.
    pub call: Option<At<String>>,
    /// Which of those calls, from 1.
    pub nth: Option<std::num::NonZeroUsize>,
}

/// Whether a key has a place in a step with this action and mode.
fn has_place(key: &str, action: &str, mode: Option<&str>) -> bool {
    match key {
        "name" | "cases" | "timeout" | "absent_if" | "require" | "expect" => true,
        "advance" => true,
        "row" => mode == Some(key) && action == "probe",
        "terminal" => mode == Some(key) && matches!(action, "hermes" | "sh"),
        "stdin" if mode == Some("terminal") => false,
        "until" => action == "wait" || mode == Some("background"),
        "signal" => action == "stop",
        "watch" => action == "race" || matches!(mode, Some("fault" | "sweep")),
        "preemptions" | "order" => action == "race",
        "rules" | "except" => action == "race" || (COMMANDS.contains(&action) && mode.is_none()),
        "undoes" => COMMANDS.contains(&action) && mode.is_none(),
        "resume" | "via" | "sender" => action == "chat",
        "keep" => action == "chat" && matches!(mode, None | Some("background")),
        "model" | "subagent" | "review" | "side" => COMMANDS.contains(&action),
        _ => mode == Some(key) || has_place_in_command(key, action),
    }
}

/// The keys that an action of a race can have too.
fn has_place_in_command(key: &str, action: &str) -> bool {
    match key {
        "args" => matches!(action, "probe" | "chat"),
        "env" | "cwd" | "stdin" | "profile" | "release" => COMMANDS.contains(&action),
        _ => key == action || key == "name",
    }
}

pub fn is_action(key: &str) -> bool {
    COMMANDS.contains(&key) || OTHER_ACTIONS.contains(&key)
}

/// A step whose keys go together.
pub struct WrittenStep {
    table: StepTable,
    /// The key of its action.
    pub action: At<String>,
    pub span: Range<usize>,
    /// Those of a race.
    pub actors: Vec<WrittenStep>,
}

impl Deref for WrittenStep {
    type Target = StepTable;

    fn deref(&self) -> &StepTable {
        &self.table
    }
}

impl WrittenStep {
    pub fn read(step: &Spanned<DeValue>) -> Result<Self, Mistake> {
        let (mut read, keys) = Self::with_keys(step)?;
        let action = read.action.as_str();
        let mode = keys.iter().map(|key| key.as_str()).find(|key| MODES.contains(key));
        let mode = mode.filter(|_| COMMANDS.contains(&action));
        let kind = mode.map_or(format!("a `{action}` step"), |mode| {
            format!("a `{action}` step with `{mode}`")
        });
        refuse(keys.iter().find(|key| !has_place(key, action, mode)), &kind)?;
        let actors = step.get_ref().get("race").and_then(|race| race.get_ref().as_array());
        for actor in actors.into_iter().flatten() {
            let (actor, keys) = Self::with_keys(actor)?;
            let can_race =
                |key: &str| !is_action(key) || (COMMANDS.contains(&key) && key != "chat");
            let stray =
                keys.iter().find(|key| !can_race(key) || !has_place_in_command(key, &actor.action));
            refuse(stray, "an action of a race")?;
            read.actors.push(actor);
        }
        Ok(read)
    }

    /// Gives its keys too, in the file's order.
    fn with_keys(step: &Spanned<DeValue>) -> Result<(Self, Vec<At<String>>), Mistake> {
        let table = StepTable::deserialize(ValueDeserializer::from(step.clone()))?;
        let written = step.get_ref().as_table().into_iter().flatten();
        // A switch that is off is as good as none.
        let given = written.filter(|(_, value)| value.get_ref().as_bool() != Some(false));
        let mut keys: Vec<_> = given
            .map(|(key, _)| At { value: key.get_ref().to_string(), span: key.span() })
            .collect();
        keys.sort_by_key(|key| key.span.start);
        let mut actions = keys.iter().filter(|key| is_action(key));
        let Some(action) = actions.next().cloned() else {
            let help =
                format!("give it one of: {}", [&COMMANDS[..], &OTHER_ACTIONS].concat().join(", "));
            return Err(Mistake::new(step.span(), "this step has no action", help));
        };
        if let Some(second) = actions.next() {
            return Err(second.mistake(
                "a step has exactly one action",
                format!("put [[step]] above `{}`", second.value),
            ));
        }
        Ok((Self { table, action, span: step.span(), actors: Vec::new() }, keys))
    }
}

fn refuse(key: Option<&At<String>>, kind: &str) -> Result<(), Mistake> {
    key.map_or(Ok(()), |key| {
        Err(key.mistake(
            format!("`{}` has no place in {kind}", key.value),
            "remove it, or move it to a step of its own",
        ))
    })
}
