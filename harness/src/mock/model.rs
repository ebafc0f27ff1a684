//! The scripted model: an OpenAI-style endpoint that answers from a scenario's script.

use std::io;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use super::conversation::{self, Conversation, Turn};
use super::http::{Request, Response, Server};

pub const MODEL_NAME: &str = "mock";
/// The usual rule of thumb, which Hermes's own estimates use too.
const BYTES_PER_TOKEN: usize = 4;

/// By number. One that has ended is `None`.
type Conversations = Vec<Option<Conversation>>;

pub struct Model {
    server: Server,
    conversations: Arc<Mutex<Conversations>>,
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

    /// The newest conversation that has not ended is the one in force. Gives its number.
    pub fn begin(&self, conversation: Conversation) -> usize {
        let mut conversations = lock(&self.conversations);
        conversations.push(Some(conversation));
        conversations.len() - 1
    }

    pub fn end(&self, number: usize) {
        lock(&self.conversations)[number] = None;
    }

    /// Call it once the processes that could ask are gone.
    pub fn end_all(&self) {
        self.server.wait_until_idle();
        lock(&self.conversations).iter_mut().for_each(|conversation| *conversation = None);
    }

    pub fn turn(&self, number: usize) -> Option<Turn> {
        lock(&self.conversations)[number].as_ref().map(Conversation::turn)
    }
}

fn lock(conversations: &Mutex<Conversations>) -> MutexGuard<'_, Conversations> {
    conversations.lock().unwrap_or_else(PoisonError::into_inner)
}

fn respond(conversations: &mut Conversations, request: &Request) -> Response {
    if request.path == "/v1/models" {
        let models = json!({ "object": "list", "data": [{ "id": MODEL_NAME, "object": "model" }] });
        return Response::json(200, &models);
    }
    // As vLLM answers. Hermes asks a server that does not name itself four times in a turn.
    if request.path == "/version" {
        return Response::json(200, &json!({ "version": "0" }));
    }
    let conversation = conversations.iter_mut().flatten().next_back();
    let (Some(conversation), "/v1/chat/completions") = (conversation, request.path.as_str()) else {
        return Response::not_found();
    };
    if request.is_cut {
        conversation.mark_cut();
    }
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let asked = conversation::Request::new(&body);
    let message = conversation.reply(&asked);
    let [prompt, reply] = [request.body.len(), message.to_string().len()]
        .map(|bytes| bytes.div_ceil(BYTES_PER_TOKEN));
    let usage = json!({ "prompt_tokens": prompt, "completion_tokens": reply, "total_tokens": prompt + reply });
    completion(&message, &usage, asked.is_streamed)
}

fn completion(message: &Value, usage: &Value, is_streamed: bool) -> Response {
    let finish = if message["tool_calls"].is_null() { "stop" } else { "tool_calls" };
    let envelope = |object: &str, choice: Value, usage: &Value| json!({ "id": "scripted", "object": object, "created": 0, "model": MODEL_NAME, "choices": [choice], "usage": usage });
    if !is_streamed {
        let choice = json!({ "index": 0, "message": message, "finish_reason": finish });
        return Response::json(200, &envelope("chat.completion", choice, usage));
    }
    let chunks = [
        (json!({ "index": 0, "delta": message }), &Value::Null),
        (json!({ "index": 0, "delta": {}, "finish_reason": finish }), usage),
    ];
    let events = chunks.map(|(choice, usage)| {
        format!("data: {}\n\n", envelope("chat.completion.chunk", choice, usage))
    });
    Response {
        status: 200,
        content_type: "text/event-stream",
        body: events.concat() + "data: [DONE]\n\n",
    }
}
