//! A scenario file as it is written. The comments here become the JSON Schema's descriptions.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::shapes::{At, Node, PlainOr, Strings, Table};
use crate::mock::command::StubCommand;
use crate::mock::model::{Reply, SideReply};
use crate::mock::stub::StubReply;

pub type Checks = Option<Table<At<Node>>>;
pub type FilesTable = Table<At<PlainOr<FileTable>>>;

/// A hermes-sim scenario.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "hermes-sim scenario")]
pub struct ScenarioFile {
    #[schemars(with = "Option<u32>")]
    pub format: Option<toml::Spanned<u32>>,
    /// The right behaviour, in one line.
    pub title: String,
    #[serde(default, rename = "about")]
    _about: String,
    /// The reports that this reproduces.
    pub source: Option<Strings>,
    #[serde(default)]
    pub tags: Vec<String>,
    /// Names of fake hosts, or "all". The default is linux.
    pub hosts: Option<Strings>,
    /// Skips the scenario where worlds cannot give these.
    #[serde(default)]
    pub needs: Vec<Need>,
    /// Programs on this machine's PATH to put on the world's.
    #[serde(default)]
    pub programs: Vec<At<String>>,
    /// Python packages to install beside Hermes: requirements, or paths that begin with a dot.
    #[serde(default)]
    pub packages: Vec<At<String>>,
    /// The profile that active_profile names.
    pub sticky: Option<String>,
    /// Defaults for placeholders.
    #[serde(default, rename = "vars")]
    _vars: Table<Node>,
    /// Variables for every step. `false` unsets one.
    #[serde(default)]
    pub env: Table<At<Node>>,
    #[serde(default)]
    pub profiles: Table<ProfileTable>,
    /// Files, by their path under ~.
    #[serde(default)]
    pub files: FilesTable,
    /// Files of the fake host to add or replace, by their path on it.
    #[serde(default)]
    pub host_files: Table<At<PlainOr<Latin1>>>,
    /// HTTP stubs, each at {{stubs.NAME.url}}.
    #[serde(default)]
    pub stubs: Table<StubTable>,
    /// Stub commands on the PATH, each also at {{commands.NAME.path}}.
    #[serde(default)]
    pub commands: Table<StubCommand>,
    pub known: Option<KnownTable>,
    #[serde(default)]
    pub step: Vec<At<StepTable>>,
    #[serde(default, rename = "case")]
    _case: Vec<CaseTable>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Need {
    Namespaces,
}

/// A variant of the scenario. Its keys are laid over the top level's.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "the overlay is made before decoding; this checks the keys")]
pub struct CaseTable {
    pub name: At<String>,
    source: Option<Node>,
    hosts: Option<Node>,
    needs: Option<Node>,
    sticky: Option<String>,
    vars: Option<Table<Node>>,
    env: Option<Table<Node>>,
    #[schemars(with = "Option<Table<ProfileTable>>")]
    profiles: Option<Node>,
    #[schemars(with = "Option<FilesTable>")]
    files: Option<Node>,
    host_files: Option<Table<Node>>,
    #[schemars(with = "Option<Table<StubTable>>")]
    stubs: Option<Node>,
    #[schemars(with = "Option<Table<StubCommand>>")]
    commands: Option<Node>,
    #[schemars(with = "Option<KnownTable>")]
    known: Option<Node>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProfileTable {
    /// Becomes the profile's config.yaml.
    pub config: Option<At<Map<String, Value>>>,
    /// Files, by their path from the profile.
    #[serde(default)]
    pub files: FilesTable,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileTable {
    pub text: Option<String>,
    /// Makes a symbolic link to this target.
    pub link: Option<String>,
    pub dir: Option<bool>,
    /// A file or folder of the project, from the scenario's folder.
    pub copy: Option<At<String>>,
    /// In octal, such as "755".
    pub mode: Option<At<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StubTable {
    #[serde(default)]
    pub replies: Vec<StubReply>,
}

/// Where the verdict is not `holds`: "*", a version specifier, or a list of entries.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KnownTable {
    pub broken: Option<At<PlainOr<Vec<KnownEntry>>>>,
    pub absent: Option<At<PlainOr<Vec<KnownEntry>>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KnownEntry {
    pub hermes: Option<At<String>>,
    pub hosts: Option<Vec<At<String>>>,
    /// The checks that miss, so that a new fault cannot hide behind this one.
    pub checks: Option<Vec<At<String>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StepTable {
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
    pub race: Option<At<Vec<At<StepTable>>>>,
    /// Waits for the background step of this name to end, or for `until`.
    pub wait: Option<At<String>>,
    /// Stops the background step of this name.
    pub stop: Option<At<String>>,
    /// A probe's arguments, or more arguments for `hermes chat`.
    pub args: Option<At<Node>>,
    /// The model's replies, in order.
    pub model: Option<At<Vec<At<Reply>>>>,
    /// The model's answers to side calls.
    pub side: Option<At<Vec<SideReply>>>,
    pub env: Option<At<Table<At<Node>>>>,
    pub cwd: Option<At<String>>,
    pub stdin: Option<At<String>>,
    pub profile: Option<At<String>>,
    /// In seconds. The default is 120.
    pub timeout: Option<At<f64>>,
    /// Leaves the step running while later ones go on.
    pub background: Option<At<bool>>,
    /// Checks to wait for.
    pub until: Option<At<Table<At<Node>>>>,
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
    pub fault: Option<At<FaultTable>>,
    /// Tries this fault at each change to the watched files.
    pub sweep: Option<At<Effect>>,
    /// If all of these match, this Hermes lacks the feature.
    pub absent_if: Checks,
    /// Shows that the set-up worked. A miss is an error.
    pub require: Checks,
    /// The right behaviour, never the bug.
    pub expect: Checks,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TurnTable {
    /// Waits for this text on the screen.
    Wait(String),
    /// Waits for these checks.
    Until(Table<At<Node>>),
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
    pub name: At<String>,
    pub source: Option<Strings>,
    pub args: Option<At<Node>>,
    pub absent_if: Checks,
    pub require: Checks,
    pub expect: Checks,
    pub known: Option<KnownTable>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FaultTable {
    pub with: Effect,
    /// The kind of call, such as "rename". The default is any change.
    pub call: Option<At<String>>,
    /// Which of those calls, from 1.
    pub nth: Option<std::num::NonZeroUsize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum Effect {
    #[serde(rename = "kill")]
    Kill,
    #[serde(rename = "ENOSPC")]
    NoSpace,
    #[serde(rename = "EACCES")]
    Denied,
    #[serde(rename = "EIO")]
    Io,
}

/// Bytes that are not UTF-8: one for each character.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Latin1 {
    pub latin1: String,
}
