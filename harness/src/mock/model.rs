//! The scripted model: an OpenAI-style endpoint that answers from a scenario's script.

use std::io;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use super::completion::{self, Completion};
use super::conversation::{self, Conversation, Turn};
use super::http::{HttpRequest, Response, Server};
use super::playback::Due;
use super::strict;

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
        let server = Server::start(listener, move |request| respond(&shared, request))?;
        Ok(Self { server, conversations })
    }

    pub fn address(&self) -> &str {
        &self.server.address
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address())
    }

    /// Gives its number.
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

fn respond(shared: &Arc<Mutex<Conversations>>, request: &HttpRequest) -> Response {
    if request.path == "/v1/models" {
        let models = json!({ "object": "list", "data": [{ "id": MODEL_NAME, "object": "model" }] });
        return Response::json(200, &models);
    }
    // As vLLM answers. Hermes asks a server that does not name itself four times in a turn.
    if request.path == "/version" {
        return Response::json(200, &json!({ "version": "0" }));
    }
    let (body, mut conversations) = (strict::check(&request.body), lock(shared));
    let asked = conversation::ModelRequest::new(body.as_ref().unwrap_or(&Value::Null));
    let number =
        in_force(&conversations, &asked).filter(|_| request.path == "/v1/chat/completions");
    let mut answer = None;
    for (index, conversation) in conversations.iter_mut().enumerate().filter(|_| number.is_some()) {
        let is_own = number == Some(index);
        let Some(conversation) = conversation.as_mut().filter(|one| is_own || one.is_witness)
        else {
            continue;
        };
        if request.is_cut {
            conversation.mark_cut();
        }
        match &body {
            Err(cause) if is_own => answer = Some(conversation.refuse(cause)),
            Err(_) => {}
            Ok(_) => answer = Some(conversation.reply(&asked)).filter(|_| is_own).or(answer),
        }
    }
    let (Some(number), Some(due)) = (number, answer) else { return Response::not_found() };
    let shared = Arc::clone(shared);
    let is_due = Box::new(move || lock(&shared)[number].is_none());
    Response { is_due: Some(is_due), ..response(&due, request, asked.is_streamed) }
}

/// That of the latest prompt that the request holds, or else the newest that has not ended.
fn in_force(conversations: &Conversations, asked: &conversation::ModelRequest) -> Option<usize> {
    let open = || {
        conversations.iter().enumerate().filter_map(|(number, one)| Some((number, one.as_ref()?)))
    };
    let of_message = |text: &String| {
        let queries =
            open().filter_map(|(number, one)| Some((number, one.query.as_deref()?.trim())));
        let held: Vec<_> = queries.filter(|(_, query)| text.contains(query)).collect();
        let is_part =
            |query: &str| held.iter().any(|(_, other)| *other != query && other.contains(query));
        held.iter().rfind(|(_, query)| !is_part(query)).map(|(number, _)| *number)
    };
    let by_prompt = asked.texts(&["user"]).iter().rev().find_map(of_message);
    by_prompt.or_else(|| Some(open().next_back()?.0))
}

fn response(
    Due { reply, message, .. }: &Due,
    request: &HttpRequest,
    is_streamed: bool,
) -> Response {
    let [prompt, answer] = [request.body.len(), message.to_string().len()]
        .map(|bytes| bytes.div_ceil(BYTES_PER_TOKEN));
    let usage = json!({ "prompt_tokens": prompt, "completion_tokens": answer, "total_tokens": prompt + answer });
    let completion = Completion { message, finish: reply.finish.as_deref(), usage };
    let response = if reply.is_error() {
        let status = reply.status.map_or(500, |status| status.0);
        let usual = format!("The scripted model fails with {status}.");
        completion::error(status, reply.error.as_ref().unwrap_or(&usual), is_streamed)
    } else if is_streamed {
        completion.streamed(reply.cut)
    } else {
        completion.whole()
    };
    response.delivered(&reply.headers, reply.delay, reply.cut)
}
