//! Which reply of a script a request is due, and the message that it makes.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::completion::first_half;
use super::deferred::Deferred;
use super::delivery::Status;
use super::lost_call::LostCall;
use super::script::{Arguments, Call, MishapKind, Reply};

/// A list of replies, as it is being played.
#[derive(Default)]
pub struct Playback {
    replies: Vec<Reply>,
    /// The model's messages in the first request, which are those of earlier turns.
    earlier: Option<usize>,
    /// The reply that each history got, so that a repeated request gets the same one.
    answered: HashMap<u64, usize>,
    sent: BTreeSet<usize>,
    /// After a flawed reply: the one that is due, whatever the client made of that.
    next: Option<usize>,
    /// The reply that made each tool call, by the call's id.
    calls: HashMap<String, usize>,
    lost: Vec<LostCall>,
}

/// What one request gets.
pub struct Due {
    /// Its place in the script.
    pub index: usize,
    pub reply: Reply,
    pub message: Value,
}

impl Due {
    pub fn of(reply: Reply) -> Self {
        Self { index: 0, message: json!({ "role": "assistant", "content": reply.say }), reply }
    }
}

pub fn call_ids(message: &Value) -> impl Iterator<Item = &str> {
    message["tool_calls"].as_array().into_iter().flatten().filter_map(|call| call["id"].as_str())
}

impl Playback {
    pub fn new(replies: Vec<Reply>) -> Self {
        Self { replies, ..Self::default() }
    }

    /// Which reply made the calls of this message.
    pub fn reply_of(&self, message: &Value) -> Option<usize> {
        call_ids(message).find_map(|id| self.calls.get(id).copied())
    }

    pub fn is_continued_by(&self, messages: &[Value]) -> bool {
        messages.iter().any(|message| self.reply_of(message).is_some())
    }

    /// Read from the history, so that a new session starts the script anew. A resumed history is
    /// longer than the script and a compressed one shorter, so it counts from our own last reply.
    fn position(&mut self, said: &[&Value]) -> usize {
        let earlier = *self.earlier.get_or_insert(said.len());
        let after_call = said
            .iter()
            .rev()
            .enumerate()
            .find_map(|(later, message)| Some(self.reply_of(message)? + 1 + later));
        let counted = after_call.unwrap_or(said.len().saturating_sub(earlier));
        let last = said.last().and_then(|message| message["content"].as_str());
        let said_last = |index: &usize| {
            last.is_some()
                && self.replies.get(*index).is_some_and(|reply| reply.say.as_deref() == last)
        };
        match self.sent.iter().copied().filter(said_last).max() {
            Some(index) if !counted.checked_sub(1).is_some_and(|index| said_last(&index)) => {
                index + 1
            }
            _ => counted,
        }
    }

    /// Past the end of the script it says `otherwise`. After a mishap, the same reply is due again.
    pub fn reply(
        &mut self,
        messages: &[Value],
        offered: &[&Value],
        otherwise: &str,
        mishap: Option<MishapKind>,
    ) -> Due {
        let said: Vec<_> =
            messages.iter().filter(|message| message["role"] == "assistant").collect();
        self.note_refusals(messages);
        let mut history = DefaultHasher::new();
        messages.hash(&mut history);
        // Who asks again after a slow reply has given up on it.
        let is_slow = |index: &usize| {
            self.replies.get(*index + 1).is_some() && self.replies[*index].delay.is_some()
        };
        let again =
            self.answered.get(&history.finish()).map(|index| index + usize::from(is_slow(index)));
        let known = self.next.take().or(again);
        let index = known.unwrap_or_else(|| self.position(&said));
        self.answered.insert(history.finish(), index);
        let is_new = self.sent.insert(index);
        let mut due = Due::of(self.replies.get(index).cloned().unwrap_or(Reply::saying(otherwise)));
        let numbers = messages.iter().flat_map(call_ids);
        let numbers = numbers.filter_map(|id| id.strip_prefix("call_")?.parse::<usize>().ok());
        let first = numbers.map(|number| number + 1).fold(said.len(), usize::max);
        let calls = (first..).zip(due.reply.all_calls()).map(|(number, call)| {
            let id = call.id.clone().unwrap_or(format!("call_{number}"));
            self.calls.insert(id.clone(), index);
            let (name, arguments) = self.spell(&call, offered, is_new && !due.reply.optional);
            let is_cut = mishap == Some(MishapKind::CutArguments);
            let arguments = if is_cut { first_half(&arguments) } else { arguments };
            json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } })
        });
        if let Some(calls) = Some(Vec::from_iter(calls)).filter(|calls| !calls.is_empty()) {
            due.message["tool_calls"] = calls.into();
        }
        let repeats = mishap.is_some() || (due.reply.fails() && index + 1 == self.replies.len());
        self.next = if repeats { Some(index) } else { due.reply.is_flawed().then_some(index + 1) };
        match mishap {
            Some(MishapKind::Status(status)) => due.reply.status = Some(Status(status)),
            Some(MishapKind::CutStream) => due.reply.cut = true,
            Some(MishapKind::CutArguments) => due.reply.finish = Some("length".into()),
            None => {}
        }
        Due { index, ..due }
    }

    /// The name and the arguments that are sent.
    fn spell(&mut self, call: &Call, offered: &[&Value], must_arrive: bool) -> (String, String) {
        let (args, text) = match &call.args {
            Arguments::Table(args) => (Some(args), json!(args).to_string()),
            Arguments::Text(text) => (None, text.clone()),
        };
        let is_offered = offered.iter().any(|tool| tool["name"] == call.tool);
        match Deferred::among(offered).call(&call.tool, &text).filter(|_| !is_offered) {
            Some((name, text)) => (name.into(), text),
            None => {
                self.lost.extend(LostCall::of(&call.tool, args, offered).filter(|_| must_arrive));
                (call.tool.clone(), text)
            }
        }
    }

    fn note_refusals(&mut self, messages: &[Value]) -> Option<()> {
        let last = messages.iter().rposition(|message| message["role"] != "tool")?;
        let reply = &self.replies[self.reply_of(&messages[last])?];
        for (call, result) in reply.all_calls().into_iter().zip(&messages[last + 1..]) {
            let words = result["content"].as_str().unwrap_or_default();
            if !reply.optional && !reply.is_flawed() && Deferred::is_refusal(words) {
                self.lost.push(LostCall::Refused { tool: call.tool, words: words.into() });
            }
        }
        Some(())
    }

    /// `key` is what the scenario calls this list. A call behind a failure may well go unsent.
    pub fn lost_calls(&self, key: &str) -> Vec<LostCall> {
        let has_given_up = self.next.is_some();
        let is_lost = |(index, reply): &(usize, &Reply)| {
            !reply.optional && !has_given_up && !self.sent.contains(index)
        };
        let unsent =
            self.replies.iter().enumerate().filter(is_lost).filter_map(|(index, reply)| {
                let place = format!("reply {} of `{key}`", index + 1);
                let call =
                    reply.all_calls().first().map(|call| format!("the call of `{}`", call.tool));
                let what = call.or(reply.fails().then(|| "the failure".into()))?;
                Some(LostCall::NeverSent { what, place })
            });
        self.lost.iter().cloned().chain(unsent).collect()
    }
}
