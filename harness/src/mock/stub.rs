//! An HTTP stub: canned replies, and a record of what it received.

use std::collections::BTreeMap;
use std::io;
use std::net::TcpListener;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::completion::Completion;
use super::delivery::{Delay, Headers, Status};
use super::http::{HttpRequest, MAX_BODY_BYTES, Response, Server};

const LONG_POLL: Duration = Duration::from_secs(1);
const MAX_RECORDED_BYTES: usize = MAX_BODY_BYTES as usize;

/// The first reply that fits a request is sent. If none does, the answer is 404.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StubReply {
    /// Text that "METHOD /path" must contain.
    #[serde(default)]
    pub when: String,
    /// Fits only once an earlier request's path or body has contained this text.
    pub after: Option<String>,
    /// Fits only the first time.
    #[serde(default)]
    pub once: bool,
    /// Waits up to a second for a reply above it to fit.
    #[serde(default)]
    pub long_poll: bool,
    /// The HTTP status. The default is 200.
    pub status: Option<Status>,
    /// Headers of the answer, such as retry-after.
    #[serde(default)]
    pub headers: Headers,
    /// Seconds to wait before answering, unless the caller leaves.
    #[serde(default)]
    pub delay: Delay,
    /// The connection closes part of the way through the answer.
    #[serde(default)]
    pub cut: bool,
    /// A body that is sent as JSON. A chat completion is sent as a stream, if one is asked for.
    pub json: Option<Value>,
    /// A body that is sent as it is.
    #[serde(default)]
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct StubRequest {
    pub method: String,
    pub path: String,
    pub body: String,
    /// Snapshots leave them out, since they differ with each version of a client.
    pub headers: BTreeMap<String, String>,
    #[serde(skip)]
    head: String,
}

impl StubRequest {
    /// All that was sent, with the address both as it came and decoded.
    pub fn whole_text(&self) -> String {
        let decoded = form_urlencoded::parse(self.path.as_bytes());
        let decoded: Vec<_> = decoded.map(|(name, value)| format!("{name}={value}")).collect();
        [self.head.as_str(), &decoded.join("&"), &self.body].join("\n")
    }
}

/// What a stub has received since the run began.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StubRecord {
    pub requests: Vec<StubRequest>,
}

#[derive(Clone, Default)]
pub struct StubState {
    /// Without those that fitted `once`, and have been sent.
    replies: Vec<StubReply>,
    record: StubRecord,
    recorded_bytes: usize,
    /// Ends the long polls of callers that are gone.
    is_closing: bool,
}

#[derive(Default)]
struct SharedStub {
    state: Mutex<StubState>,
    changed: Condvar,
}

pub struct Stub {
    server: Server,
    shared: Arc<SharedStub>,
}

impl Stub {
    pub fn start(listener: TcpListener) -> io::Result<Self> {
        let shared = Arc::new(SharedStub::default());
        let serving = Arc::clone(&shared);
        Ok(Self {
            server: Server::start(listener, move |request| serving.respond(request))?,
            shared,
        })
    }

    pub fn address(&self) -> &str {
        &self.server.address
    }

    /// Separate from the start, because replies may hold the stub's own address.
    pub fn answer_with(&self, replies: Vec<StubReply>) {
        self.shared.lock().replies = replies;
    }

    pub fn record(&self) -> io::Result<StubRecord> {
        let state = self.shared.lock();
        if state.recorded_bytes > MAX_RECORDED_BYTES {
            let limit = MAX_RECORDED_BYTES >> 20;
            return Err(io::Error::other(format!(
                "it sent a stub more than the limit of {limit} MiB"
            )));
        }
        Ok(state.record.clone())
    }

    pub fn state(&self) -> StubState {
        self.shared.lock().clone()
    }

    /// Call it once the processes that could ask are gone.
    pub fn restore(&self, state: &StubState) {
        self.shared.lock().is_closing = true;
        self.shared.changed.notify_all();
        self.server.wait_until_idle();
        *self.shared.lock() = state.clone();
    }
}

impl StubState {
    fn fitting(&self, line: &str) -> Option<usize> {
        let was_sent = |text: &String| {
            let parts =
                self.record.requests.iter().flat_map(|sent| [&sent.method, &sent.path, &sent.body]);
            parts.into_iter().any(|part| part.contains(text))
        };
        self.replies.iter().position(|reply| {
            line.contains(&reply.when) && reply.after.as_ref().is_none_or(was_sent)
        })
    }
}

impl SharedStub {
    fn lock(&self) -> MutexGuard<'_, StubState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn respond(&self, request: &HttpRequest) -> Response {
        let line = format!("{} {}", request.method, request.path);
        let mut state = self.lock();
        let size = line.len() + request.head.len() + request.body.len();
        state.recorded_bytes += if request.is_cut { MAX_RECORDED_BYTES } else { size } + 100;
        if state.recorded_bytes <= MAX_RECORDED_BYTES {
            let (method, path) = (request.method.clone(), request.path.clone());
            let (head, body) = (request.head.clone(), body_text(request));
            state.record.requests.push(StubRequest {
                method,
                path,
                body,
                headers: request.headers.clone(),
                head,
            });
        }
        self.changed.notify_all();
        let polling = |state: &mut StubState| {
            !state.is_closing
                && state.fitting(&line).is_some_and(|index| state.replies[index].long_poll)
        };
        let (mut state, _) = self
            .changed
            .wait_timeout_while(state, LONG_POLL, polling)
            .unwrap_or_else(PoisonError::into_inner);
        let reply = match state.fitting(&line) {
            Some(index) if state.replies[index].once => state.replies.remove(index),
            Some(index) => state.replies[index].clone(),
            None => return Response::not_found(),
        };
        reply.response(request).delivered(&reply.headers, reply.delay, reply.cut)
    }
}

impl StubReply {
    fn response(&self, request: &HttpRequest) -> Response {
        let status = self.status.map_or(200, |status| status.0);
        let Some(json) = &self.json else {
            return Response::new(status, "text/plain; charset=utf-8", self.text.clone());
        };
        let wants_a_stream = || {
            serde_json::from_slice::<Value>(&request.body).is_ok_and(|body| body["stream"] == true)
        };
        let choice = &json["choices"][0];
        match choice.get("message").filter(|message| status == 200 && message.is_object()) {
            Some(message) if wants_a_stream() => {
                let (finish, usage) = (choice["finish_reason"].as_str(), json["usage"].clone());
                Completion { message, finish, usage }.streamed(self.cut)
            }
            _ => Response::json(status, json),
        }
    }
}

/// A form is decoded into JSON, so that checks can read its text. A repeated name gives a list.
fn body_text(request: &HttpRequest) -> String {
    let kind = request.headers.get("content-type");
    if !kind.is_some_and(|kind| kind.starts_with("application/x-www-form-urlencoded")) {
        return String::from_utf8_lossy(&request.body).into_owned();
    }
    let mut fields = Map::new();
    for (name, value) in form_urlencoded::parse(&request.body) {
        match fields.entry(name).or_insert(Value::Null) {
            Value::Array(values) => values.push(json!(value)),
            first @ Value::Null => *first = json!(value),
            earlier => *earlier = json!([earlier.take(), value]),
        }
    }
    Value::Object(fields).to_string()
}
