//! A model's script, and which of its replies a request is due.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::deferred::Deferred;

/// One reply of the model: it says something, calls a tool, or both.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    /// What the model says.
    pub say: Option<String>,
    /// The tool that the model calls.
    pub tool: Option<String>,
    /// The tool's arguments.
    #[serde(default)]
    pub args: Map<String, Value>,
    /// It is no error if this call is never sent, if Hermes does not offer the tool, or if it lacks an argument.
    #[serde(default)]
    pub optional: bool,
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
}

/// A scripted tool call that did not reach its tool, which would look as if it had been blocked.
#[derive(Clone, Debug)]
pub enum LostCall {
    NeverSent {
        tool: String,
        place: String,
    },
    NotOffered {
        tool: String,
        offered: Vec<String>,
    },
    /// `tool_call` turned it down, in these words.
    Refused {
        tool: String,
        words: String,
    },
    /// An argument has a value that the schema does not allow.
    Invalid {
        tool: String,
        argument: String,
    },
    /// With the argument that seems meant for the one that it lacks.
    Incomplete {
        tool: String,
        lacks: String,
        has: Option<String>,
    },
}

impl LostCall {
    /// `offered` has the name and the schema of each tool.
    fn of(tool: &str, args: &Map<String, Value>, offered: &[&Value]) -> Option<Self> {
        let Some(function) = offered.iter().find(|function| function["name"] == tool) else {
            let names = offered.iter().filter_map(|function| function["name"].as_str());
            return Some(Self::NotOffered {
                tool: tool.into(),
                offered: names.map(String::from).collect(),
            });
        };
        let schema = &function["parameters"];
        let declared = schema["properties"].as_object().into_iter().flat_map(Map::keys);
        let unknown: Vec<_> =
            args.keys().filter(|name| schema["properties"].get(name).is_none()).collect();
        let slip = |lacks: &str| {
            unknown.iter().find(|name| strsim::damerau_levenshtein(name, lacks) <= lacks.len() / 4)
        };
        let required =
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let required = required.filter(|name| schema["properties"][name].get("default").is_none());
        let misspelt = declared.map(String::as_str).filter(|name| slip(name).is_some());
        let Some(lacks) = required.chain(misspelt).find(|name| !args.contains_key(*name)) else {
            let (argument, _) = args.iter().find(|(name, value)| {
                let wanted = &schema["properties"][name];
                wanted["enum"].as_array().is_some_and(|choices| !choices.contains(value))
                    || (wanted["type"] == "string" && !value.is_string())
            })?;
            return Some(Self::Invalid { tool: tool.into(), argument: argument.clone() });
        };
        let has = slip(lacks).or(unknown.first()).map(|name| name.to_string());
        Some(Self::Incomplete { tool: tool.into(), lacks: lacks.into(), has })
    }
}

/// A list of replies, as it is being played.
#[derive(Default)]
pub struct Playback {
    replies: Vec<Reply>,
    /// The model's messages in the first request, which are those of earlier turns.
    earlier: Option<usize>,
    /// The reply that each history got, so that a repeated request gets the same one.
    answered: HashMap<u64, usize>,
    /// The reply that made each tool call, by the call's id.
    calls: HashMap<String, usize>,
    lost: Vec<LostCall>,
}

fn of_model(messages: &[Value]) -> Vec<&Value> {
    messages.iter().filter(|message| message["role"] == "assistant").collect()
}

fn call_ids(message: &Value) -> impl Iterator<Item = &str> {
    message["tool_calls"].as_array().into_iter().flatten().filter_map(|call| call["id"].as_str())
}

impl Playback {
    pub fn new(replies: Vec<Reply>) -> Self {
        Self { replies, ..Self::default() }
    }

    /// Which reply made the call that this id names.
    pub fn reply_of(&self, id: &str) -> Option<usize> {
        self.calls.get(id).copied()
    }

    pub fn is_continued_by(&self, messages: &[Value]) -> bool {
        messages.iter().flat_map(call_ids).any(|id| self.calls.contains_key(id))
    }

    /// Read from the history, so that a new session starts the script anew. A resumed history is
    /// longer than the script and a compressed one shorter, so it counts from our own last reply.
    fn position(&mut self, said: &[&Value]) -> usize {
        let earlier = *self.earlier.get_or_insert(said.len());
        let after_call = said.iter().rev().enumerate().find_map(|(later, message)| {
            Some(call_ids(message).find_map(|id| self.reply_of(id))? + 1 + later)
        });
        let counted = after_call.unwrap_or(said.len().saturating_sub(earlier));
        let last = said.last().and_then(|message| message["content"].as_str());
        let said_last = |index: &usize| {
            last.is_some()
                && self.replies.get(*index).is_some_and(|reply| reply.say.as_deref() == last)
        };
        match self.answered.values().copied().filter(said_last).max() {
            Some(index) if !counted.checked_sub(1).is_some_and(|index| said_last(&index)) => {
                index + 1
            }
            _ => counted,
        }
    }

    /// Gives the reply's place in the script, and the message. Past the end it says `otherwise`.
    pub fn reply(
        &mut self,
        messages: &[Value],
        offered: &[&Value],
        otherwise: &str,
    ) -> (usize, Value) {
        self.note_refusal(messages);
        let said = of_model(messages);
        let mut history = DefaultHasher::new();
        messages.hash(&mut history);
        let known = self.answered.get(&history.finish()).copied();
        let index = known.unwrap_or_else(|| self.position(&said));
        self.answered.insert(history.finish(), index);
        let Some(reply) = self.replies.get(index) else {
            return (index, json!({ "role": "assistant", "content": otherwise }));
        };
        let mut message = json!({ "role": "assistant", "content": reply.say });
        if let Some(tool) = &reply.tool {
            let numbers = messages.iter().flat_map(call_ids);
            let numbers = numbers.filter_map(|id| id.strip_prefix("call_")?.parse::<usize>().ok());
            let id =
                format!("call_{}", numbers.map(|number| number + 1).fold(said.len(), usize::max));
            let (args, is_offered) =
                (json!(reply.args), offered.iter().any(|one| one["name"] == *tool));
            let deferred = Deferred::among(offered).call(tool, &args).filter(|_| !is_offered);
            let (name, args) = deferred.clone().unwrap_or((tool, args));
            let function = json!({ "name": name, "arguments": args.to_string() });
            message["tool_calls"] =
                json!([{ "index": 0, "id": id, "type": "function", "function": function }]);
            self.calls.insert(id, index);
            if !reply.optional && known.is_none() && deferred.is_none() {
                self.lost.extend(LostCall::of(tool, &reply.args, offered));
            }
        }
        (index, message)
    }

    fn note_refusal(&mut self, messages: &[Value]) -> Option<()> {
        let result = messages.last()?;
        let reply = &self.replies[self.reply_of(result["tool_call_id"].as_str()?)?];
        let words = result["content"]
            .as_str()
            .filter(|text| !reply.optional && Deferred::is_refusal(text))?;
        self.lost.push(LostCall::Refused { tool: reply.tool.clone()?, words: words.into() });
        Some(())
    }

    /// `key` is what the scenario calls this list.
    pub fn lost_calls(&self, key: &str) -> Vec<LostCall> {
        let unsent = self.replies.iter().enumerate().filter(|(index, reply)| {
            !reply.optional && !self.answered.values().any(|sent| sent == index)
        });
        let unsent = unsent.filter_map(|(index, reply)| {
            let place = format!("reply {} of `{key}`", index + 1);
            Some(LostCall::NeverSent { tool: reply.tool.clone()?, place })
        });
        self.lost.iter().cloned().chain(unsent).collect()
    }
}
