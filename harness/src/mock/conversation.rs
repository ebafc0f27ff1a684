//! Tells the main conversation from subagents, reviews and side calls, and records it.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::deferred::Deferred;
use super::lost_call::LostCall;
use super::playback::{Due, Playback};
use super::script::{Mishap, Reply, Script, SideReply};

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
    /// The offered tools whose schemas name an argument.
    #[serde(skip)]
    pub with_arguments: Vec<String>,
    #[serde(skip)]
    pub lost_calls: Vec<LostCall>,
    /// Why the model refused a request, each time that it did.
    #[serde(skip)]
    pub refusals: Vec<String>,
    /// The requests of the main conversation.
    #[serde(skip)]
    pub exchanges: Vec<Exchange>,
    /// Whether more was sent than is kept.
    #[serde(skip)]
    pub is_cut: bool,
}

/// One request, and what it got.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// How many results it has for the calls of each reply, by that reply's place in the script.
    pub results: BTreeMap<usize, usize>,
    pub index: usize,
    pub reply: Reply,
}

/// A request for a completion.
pub struct ModelRequest<'r> {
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

impl<'r> ModelRequest<'r> {
    pub fn new(body: &'r Value) -> Self {
        let tools = body["tools"].as_array().into_iter().flatten();
        Self {
            messages: body["messages"].as_array().map_or(&[][..], Vec::as_slice),
            offered: tools.map(|tool| &tool["function"]).collect(),
            is_streamed: body["stream"] == true,
        }
    }

    pub fn texts(&self, roles: &[&str]) -> Vec<String> {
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
    pub query: Option<String>,
    main: Playback,
    subagent: Playback,
    review: Playback,
    side: Vec<SideReply>,
    turn: Turn,
    /// As first sent, by reply: compression shortens them later.
    results: BTreeMap<usize, Vec<String>>,
    must_not_be_asked: bool,
    mishap: Option<Mishap>,
    /// Whether it records the requests that others answer too, as that of a kept gateway does.
    pub is_witness: bool,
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
            must_not_be_asked: script.must_not_be_asked,
            mishap: script.mishap,
            is_witness: false,
            recorded_bytes: 0,
        }
    }

    pub fn turn(&self) -> Turn {
        let lists = [(&self.main, "model"), (&self.subagent, "subagent"), (&self.review, "review")];
        Turn {
            tools: self.results.values().flatten().cloned().collect(),
            lost_calls: lists.into_iter().flat_map(|(list, key)| list.lost_calls(key)).collect(),
            ..self.turn.clone()
        }
    }

    pub fn mark_cut(&mut self) {
        self.turn.is_cut = true;
    }

    pub fn refuse(&mut self, cause: &str) -> Due {
        if !self.turn.refusals.iter().any(|known| known == cause) {
            self.turn.refusals.push(cause.into());
        }
        Due::of(Reply::refusing(cause))
    }

    pub fn reply(&mut self, request: &ModelRequest) -> Due {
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
            Asker::Subagent => self.subagent.reply(messages, offered, "done", None),
            Asker::Review => self.review.reply(messages, offered, "Nothing to save.", None),
            Asker::Side => {
                let asked = request.whole_text();
                let say = self
                    .side_reply(&asked)
                    .map_or("(no side reply is scripted)", |reply| &reply.say);
                let due = Due::of(Reply::saying(say));
                if self.has_room_for(&asked) {
                    self.turn.side_calls.push(asked);
                }
                due
            }
        }
    }

    fn asker(&self, request: &ModelRequest) -> Asker {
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

    fn main_reply(&mut self, request: &ModelRequest) -> Due {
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
        let has_arguments = |tool: &&&Value| {
            tool["parameters"]["properties"].as_object().is_some_and(|all| !all.is_empty())
        };
        let named =
            request.offered.iter().filter(has_arguments).filter_map(|one| one["name"].as_str());
        self.turn.with_arguments = named.map(String::from).collect();
        self.turn.offered.sort();
        self.turn.offered.dedup();
        if self.must_not_be_asked {
            return self.refuse("the step has `model = []`, and the model was asked");
        }
        let mut counts = BTreeMap::new();
        // From the end, since an earlier call may have had the same id.
        for group in request.messages.chunk_by(|_, next| next["role"] == "tool").rev() {
            if let Some(index) = self.main.reply_of(&group[0]).filter(|_| group.len() > 1) {
                counts.entry(index).or_insert(group.len() - 1);
                self.results
                    .entry(index)
                    .or_insert_with(|| group[1..].iter().map(text_of).collect());
            }
        }
        let mishap = self.mishap.filter(|mishap| mishap.request == self.turn.exchanges.len());
        let (messages, offered) = (request.messages, &request.offered);
        let due = self.main.reply(
            messages,
            offered,
            "(the script has ended)",
            mishap.map(|one| one.kind),
        );
        // A new session plays the script again, and gives its own results.
        self.results.split_off(&due.index);
        if !self.turn.is_cut {
            self.turn.exchanges.push(Exchange {
                results: counts,
                index: due.index,
                reply: due.reply.clone(),
            });
        }
        due
    }
}
