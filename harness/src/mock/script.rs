//! A model's script, as a scenario writes it.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::delivery::{Delay, Headers, Status};

/// One reply of the model: it says something, calls tools, or fails.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    /// What the model says.
    pub say: Option<String>,
    /// The tool that the model calls.
    pub tool: Option<String>,
    /// The tool's arguments. A text is sent as it is, valid or not.
    pub args: Option<Arguments>,
    /// Several tool calls in one reply.
    #[serde(default)]
    pub calls: Vec<Call>,
    /// It is no error if a call is never sent, if Hermes does not offer the tool, or if it lacks an argument.
    #[serde(default)]
    pub optional: bool,
    /// The finish reason, such as "length".
    pub finish: Option<String>,
    /// The HTTP status. With `error`, the default is 500.
    pub status: Option<Status>,
    /// The message of an error, which is sent in OpenAI's form.
    pub error: Option<String>,
    /// Headers of the answer, such as retry-after.
    #[serde(default)]
    pub headers: Headers,
    /// Seconds to wait before answering. The end of the step ends the wait.
    #[serde(default)]
    pub delay: Delay,
    /// The connection closes part of the way through the answer.
    #[serde(default)]
    pub cut: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The tool that the model calls.
    pub tool: String,
    /// The tool's arguments. A text is sent as it is, valid or not.
    #[serde(default)]
    pub args: Arguments,
    /// The call's id. The default is one that no other call has.
    pub id: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a table of arguments, or a text")]
#[schemars(inline)]
pub enum Arguments {
    Table(Map<String, Value>),
    Text(String),
}

impl Default for Arguments {
    fn default() -> Self {
        Self::Table(Map::new())
    }
}

impl Reply {
    pub fn saying(text: &str) -> Self {
        Self { say: Some(text.into()), ..Self::default() }
    }

    pub fn refusing(cause: &str) -> Self {
        Self { status: Some(Status(400)), error: Some(cause.into()), ..Self::default() }
    }

    pub fn all_calls(&self) -> Vec<Call> {
        let own = |tool: &String| Call {
            tool: tool.clone(),
            args: self.args.clone().unwrap_or_default(),
            id: None,
        };
        self.tool.iter().map(own).chain(self.calls.clone()).collect()
    }

    /// Whether an error is sent in place of an answer.
    pub fn is_error(&self) -> bool {
        self.error.is_some() || self.status.is_some_and(|status| status != Status(200))
    }

    pub fn fails(&self) -> bool {
        self.is_error() || self.cut
    }

    /// Whether a client may throw it away and ask again.
    pub fn is_flawed(&self) -> bool {
        let is_garbled = |call: &Call| matches!(&call.args, Arguments::Text(text) if serde_json::from_str::<Map<_, _>>(text).is_err());
        let is_odd =
            self.finish.as_deref().is_some_and(|why| !["stop", "tool_calls"].contains(&why));
        let calls = self.all_calls();
        let is_empty =
            calls.is_empty() && self.say.as_ref().is_none_or(|text| text.trim().is_empty());
        self.fails() || is_odd || is_empty || calls.iter().any(is_garbled)
    }
}

/// The answer to a call outside the conversation, such as the approval reviewer's.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SideReply {
    /// Text that the request must contain.
    #[serde(default)]
    pub when: String,
    /// What the model answers.
    pub say: String,
}

#[derive(Clone, Debug, Default)]
pub struct Script {
    pub main: Vec<Reply>,
    /// Each subagent plays this from its start.
    pub subagent: Vec<Reply>,
    pub review: Vec<Reply>,
    pub side: Vec<SideReply>,
    /// For `model = []`.
    pub must_not_be_asked: bool,
    /// What befalls one request of the main conversation, whatever the script says.
    pub mishap: Option<Mishap>,
}

/// A provider's failure that the rule `provider` tries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mishap {
    /// From 0.
    pub request: usize,
    pub kind: MishapKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MishapKind {
    Status(u16),
    CutStream,
    CutArguments,
}

impl std::fmt::Display for Mishap {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "with {} at request {}", self.kind, self.request + 1)
    }
}

impl std::fmt::Display for MishapKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Status(status) => write!(f, "a {status}"),
            Self::CutStream => f.write_str("a cut stream"),
            Self::CutArguments => f.write_str("cut arguments"),
        }
    }
}
