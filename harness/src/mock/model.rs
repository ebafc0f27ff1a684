//! The scripted model: an OpenAI-style endpoint that answers from a scenario's script.

use std::io;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::http::{Request, Response, Server};

pub const MODEL_NAME: &str = "mock";
const MAX_RECORDED: usize = 200;

/// One reply of the model: it says something, calls a tool, or both.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    pub say: Option<String>,
    pub tool: Option<String>,
    /// The tool's arguments.
    #[serde(default)]
    pub args: Map<String, Value>,
}

/// The answer to a call outside the main loop, such as the approval reviewer's.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SideReply {
    /// Text that the request must contain.
    #[serde(default)]
    pub when: String,
    pub say: String,
}

/// A step's script, and what was sent while it was in force.
#[derive(Default)]
pub struct Conversation {
    replies: Vec<Reply>,
    side: Vec<SideReply>,
    pub prompts: Vec<String>,
    pub tools: Vec<String>,
    pub side_calls: Vec<String>,
    pub user_messages: Vec<String>,
    open: bool,
}

pub struct Model {
    server: Server,
    conversations: Arc<Mutex<Vec<Conversation>>>,
}

impl Model {
    pub fn start(listener: TcpListener) -> io::Result<Self> {
        let conversations = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&conversations);
        let server = Server::start(listener, move |request| respond(&mut lock(&shared), request))?;
        Ok(Self { server, conversations })
    }

    pub fn address(&self) -> &str {
        &self.server.address
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address())
    }

    /// The newest script that has not ended is the one in force. Gives its number.
    pub fn begin(&self, replies: Vec<Reply>, side: Vec<SideReply>) -> usize {
        let mut conversations = lock(&self.conversations);
        conversations.push(Conversation { replies, side, open: true, ..Conversation::default() });
        conversations.len() - 1
    }

    pub fn end(&self, number: usize) {
        lock(&self.conversations)[number] = Conversation::default();
    }

    pub fn look<T>(&self, number: usize, look: impl FnOnce(&Conversation) -> T) -> T {
        look(&lock(&self.conversations)[number])
    }
}

fn lock(conversations: &Mutex<Vec<Conversation>>) -> MutexGuard<'_, Vec<Conversation>> {
    conversations.lock().unwrap_or_else(PoisonError::into_inner)
}

fn respond(conversations: &mut [Conversation], request: &Request) -> Response {
    if request.path == "/v1/models" {
        return Response::json(
            200,
            &json!({ "object": "list", "data": [{ "id": MODEL_NAME, "object": "model" }] }),
        );
    }
    let conversation = conversations.iter_mut().rfind(|conversation| conversation.open);
    let (Some(conversation), "/v1/chat/completions") = (conversation, request.path.as_str()) else {
        return Response::not_found();
    };
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let messages = body["messages"].as_array().map_or(&[][..], Vec::as_slice);
    let streamed = body["stream"] == true;
    // Side calls have no tools and are not streamed.
    let message = match streamed || body["tools"].as_array().is_some_and(|tools| !tools.is_empty())
    {
        true => conversation.main_reply(messages),
        false => conversation.side_reply(messages),
    };
    completion(message, streamed)
}

fn text_of(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().into(),
    }
}

impl Conversation {
    /// Chosen by the history and not by a counter, so that a repeated request gets the same reply.
    fn main_reply(&mut self, messages: &[Value]) -> Value {
        let of = |roles: &[&str]| -> Vec<String> {
            messages
                .iter()
                .filter(|message| roles.iter().any(|role| message["role"] == *role))
                .map(text_of)
                .collect()
        };
        if self.prompts.len() < MAX_RECORDED {
            self.prompts.push(of(&["system", "developer"]).join("\n"));
        }
        (self.tools, self.user_messages) = (of(&["tool"]), of(&["user"]));
        let turn = of(&["assistant"]).len();
        let Some(reply) = self.replies.get(turn) else {
            return json!({ "role": "assistant", "content": "(the script has ended)" });
        };
        let mut message = json!({ "role": "assistant", "content": reply.say });
        if let Some(tool) = &reply.tool {
            let function = json!({ "name": tool, "arguments": json!(reply.args).to_string() });
            message["tool_calls"] = json!([{ "index": 0, "id": format!("call_{turn}"), "type": "function", "function": function }]);
        }
        message
    }

    fn side_reply(&mut self, messages: &[Value]) -> Value {
        let asked = messages.iter().map(text_of).collect::<Vec<_>>().join("\n");
        let reply = self.side.iter().find(|reply| asked.contains(&reply.when));
        if self.side_calls.len() < MAX_RECORDED {
            self.side_calls.push(asked);
        }
        json!({ "role": "assistant", "content": reply.map_or("(no side reply is scripted)", |reply| &reply.say) })
    }
}

fn completion(message: Value, streamed: bool) -> Response {
    let finish = if message["tool_calls"].is_null() { "stop" } else { "tool_calls" };
    let envelope = |object: &str, choice: Value| {
        let usage = json!({ "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 });
        json!({ "id": "scripted", "object": object, "created": 0, "model": MODEL_NAME, "choices": [choice], "usage": usage })
    };
    if !streamed {
        let choice = json!({ "index": 0, "message": message, "finish_reason": finish });
        return Response::json(200, &envelope("chat.completion", choice));
    }
    let chunks = [
        json!({ "index": 0, "delta": message }),
        json!({ "index": 0, "delta": {}, "finish_reason": finish }),
    ];
    let events =
        chunks.map(|choice| format!("data: {}\n\n", envelope("chat.completion.chunk", choice)));
    Response {
        status: 200,
        content_type: "text/event-stream",
        body: events.concat() + "data: [DONE]\n\n",
    }
}
