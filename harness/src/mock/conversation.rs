//! Tells the main conversation from subagents, reviews and side calls, and records it.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::deferred::Deferred;
use super::script::{LostCall, Playback, Script, SideReply};

const MAX_RECORDED_BYTES: usize = 64 << 20;
/// How Hermes briefs the agents that it starts itself.
const SUBAGENT_MARK: &str = "You are a focused subagent";
const REVIEW_MARK: &str = "Review the conversation above";

/// What the model saw of one step.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Turn {
    pub prompt: Option<String>,
    pub prompts: Vec<String>,
    pub messages: Vec<String>,
    pub tools: Vec<String>,
    pub offered: Vec<String>,
    pub side_calls: Vec<String>,
    /// The text of each request of a subagent or a review.
    #[serde(skip)]
    pub of_other_agents: Vec<String>,
    #[serde(skip)]
    pub lost_calls: Vec<LostCall>,
    /// Whether more was sent than is kept.
    #[serde(skip)]
    pub is_cut: bool,
}

/// A request for a completion.
pub struct Request<'r> {
    messages: &'r [Value],
    offered: Vec<&'r Value>,
    pub is_streamed: bool,
}

fn text_of(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().into(),
    }
}

impl<'r> Request<'r> {
    pub fn new(body: &'r Value) -> Self {
        let tools = body["tools"].as_array().into_iter().flatten();
        Self {
            messages: body["messages"].as_array().map_or(&[][..], Vec::as_slice),
            offered: tools.map(|tool| &tool["function"]).collect(),
            is_streamed: body["stream"] == true,
        }
    }

    fn texts(&self, roles: &[&str]) -> Vec<String> {
        let has_role = |message: &&Value| roles.iter().any(|role| message["role"] == *role);
        self.messages.iter().filter(has_role).map(text_of).collect()
    }

    fn system_prompt(&self) -> String {
        self.texts(&["system", "developer"]).join("\n")
    }

    fn whole_text(&self) -> String {
        self.messages.iter().map(text_of).collect::<Vec<_>>().join("\n")
    }
}

enum Asker {
    Main,
    Subagent,
    Review,
    Side,
}

/// A step's script, and what was sent while it was in force.
pub struct Conversation {
    /// What the user said, if the step is one `chat` and so has no other conversation.
    query: Option<String>,
    main: Playback,
    subagent: Playback,
    review: Playback,
    side: Vec<SideReply>,
    turn: Turn,
    /// As first sent, by reply: compression shortens them later.
    results: BTreeMap<usize, String>,
    recorded_bytes: usize,
}

impl Conversation {
    pub fn new(script: Script, query: Option<String>) -> Self {
        Self {
            query,
            main: Playback::new(script.main),
            subagent: Playback::new(script.subagent),
            review: Playback::new(script.review),
            side: script.side,
            turn: Turn::default(),
            results: BTreeMap::new(),
            recorded_bytes: 0,
        }
    }

    pub fn turn(&self) -> Turn {
        let lists = [(&self.main, "model"), (&self.subagent, "subagent"), (&self.review, "review")];
        Turn {
            tools: self.results.values().cloned().collect(),
            lost_calls: lists.into_iter().flat_map(|(list, key)| list.lost_calls(key)).collect(),
            ..self.turn.clone()
        }
    }

    pub fn mark_cut(&mut self) {
        self.turn.is_cut = true;
    }

    pub fn reply(&mut self, request: &Request) -> Value {
        let (messages, offered) = (request.messages, &request.offered);
        let asker = self.asker(request);
        if matches!(asker, Asker::Subagent | Asker::Review) {
            let asked = request.whole_text();
            if self.has_room_for(&asked) {
                self.turn.of_other_agents.push(asked);
            }
        }
        match asker {
            Asker::Main => self.main_reply(request),
            Asker::Subagent => self.subagent.reply(messages, offered, "done").1,
            Asker::Review => self.review.reply(messages, offered, "Nothing to save.").1,
            Asker::Side => {
                let asked = request.whole_text();
                let say = self
                    .side_reply(&asked)
                    .map_or("(no side reply is scripted)", |reply| &reply.say);
                let message = json!({ "role": "assistant", "content": say });
                if self.has_room_for(&asked) {
                    self.turn.side_calls.push(asked);
                }
                message
            }
        }
    }

    fn asker(&self, request: &Request) -> Asker {
        let (system, said) = (request.system_prompt(), request.texts(&["user"]));
        let query = self.query.as_deref().map(str::trim);
        let has_query = query.is_none_or(|query| said.iter().any(|text| text.contains(query)));
        // An agent with no tools still streams, so a streamed call can be either.
        let is_side = request.offered.is_empty()
            && (!request.is_streamed
                || !self.turn.offered.is_empty()
                || !has_query
                || (self.side_reply(&request.whole_text()))
                    .is_some_and(|reply| !reply.when.is_empty() || system.is_empty()));
        let is_review = said.last().is_some_and(|text| text.contains(REVIEW_MARK))
            && !query.is_some_and(|query| query.contains(REVIEW_MARK));
        let is_another_agent = query.is_some()
            && self.turn.prompt.is_some()
            && said.first() != self.turn.messages.first()
            && !has_query
            && !self.main.is_continued_by(request.messages);
        match () {
            () if is_side => Asker::Side,
            () if is_review => Asker::Review,
            () if system.contains(SUBAGENT_MARK) || is_another_agent => Asker::Subagent,
            () => Asker::Main,
        }
    }

    fn side_reply(&self, asked: &str) -> Option<&SideReply> {
        self.side.iter().find(|reply| asked.contains(&reply.when))
    }

    fn has_room_for(&mut self, text: &str) -> bool {
        self.recorded_bytes += text.len() + 100;
        self.turn.is_cut |= self.recorded_bytes > MAX_RECORDED_BYTES;
        !self.turn.is_cut
    }

    fn main_reply(&mut self, request: &Request) -> Value {
        let prompt = request.system_prompt();
        self.turn.prompt.get_or_insert_with(|| prompt.clone());
        if self.has_room_for(&prompt) {
            self.turn.prompts.push(prompt);
        }
        self.turn.messages = request.texts(&["user"]);
        self.turn
            .offered
            .extend(request.offered.iter().filter_map(|tool| Some(tool["name"].as_str()?.into())));
        self.turn.offered.extend(Deferred::among(&request.offered).names);
        self.turn.offered.sort();
        self.turn.offered.dedup();
        for message in request.messages {
            let reply = message["tool_call_id"].as_str().and_then(|id| self.main.reply_of(id));
            reply.inspect(|&index| {
                _ = self.results.entry(index).or_insert_with(|| text_of(message))
            });
        }
        let (index, message) =
            self.main.reply(request.messages, &request.offered, "(the script has ended)");
        // A new session plays the script again, and gives its own results.
        self.results.split_off(&index);
        message
    }
}
