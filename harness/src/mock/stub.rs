//! An HTTP stub: canned replies, and a record of what it received.

use std::io;
use std::net::TcpListener;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::{Request, Response, Server};

const LONG_POLL: Duration = Duration::from_secs(1);
const MAX_RECORDED_BYTES: usize = 16 << 20;

/// The first reply that fits a request is sent. If none does, the answer is 404.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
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
    pub status: Option<u16>,
    pub json: Option<Value>,
    #[serde(default)]
    pub text: String,
}

#[derive(Default)]
struct State {
    replies: Vec<StubReply>,
    /// The method, path and body of each.
    requests: Vec<[String; 3]>,
    recorded_bytes: usize,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

pub struct Stub {
    server: Server,
    shared: Arc<Shared>,
}

impl Stub {
    pub fn start(listener: TcpListener) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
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

    pub fn observation(&self) -> io::Result<Value> {
        let state = self.shared.lock();
        if state.recorded_bytes > MAX_RECORDED_BYTES {
            return Err(io::Error::other(format!(
                "it sent a stub more than {} MiB",
                MAX_RECORDED_BYTES >> 20
            )));
        }
        let requests = state
            .requests
            .iter()
            .map(|[method, path, body]| json!({ "method": method, "path": path, "body": body }));
        Ok(json!({ "requests": requests.collect::<Vec<_>>() }))
    }
}

impl State {
    fn fitting(&self, line: &str) -> Option<usize> {
        let was_sent =
            |text: &String| self.requests.iter().flatten().any(|part| part.contains(text));
        self.replies.iter().position(|reply| {
            line.contains(&reply.when) && reply.after.as_ref().is_none_or(was_sent)
        })
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn respond(&self, request: &Request) -> Response {
        let line = format!("{} {}", request.method, request.path);
        let mut state = self.lock();
        state.recorded_bytes += line.len() + request.body.len() + 100;
        if state.recorded_bytes <= MAX_RECORDED_BYTES {
            state.requests.push([request.method.clone(), request.path.clone(), body_text(request)]);
        }
        self.changed.notify_all();
        let polling = |state: &mut State| {
            state.fitting(&line).is_some_and(|index| state.replies[index].long_poll)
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
        let status = reply.status.unwrap_or(200);
        match reply.json {
            Some(value) => Response::json(status, &value),
            None => {
                Response { status, content_type: "text/plain; charset=utf-8", body: reply.text }
            }
        }
    }
}

/// A form is decoded into JSON, so that checks can read its text.
fn body_text(request: &Request) -> String {
    if !request.content_type.starts_with("application/x-www-form-urlencoded") {
        return String::from_utf8_lossy(&request.body).into_owned();
    }
    let fields = form_urlencoded::parse(&request.body)
        .map(|(name, value)| (name.into_owned(), json!(value)));
    Value::Object(fields.collect()).to_string()
}
