//! An answer in the form of OpenAI's chat completions, whole or as a stream of events.

use serde_json::{Value, json};

use super::http::Response;
use super::model::MODEL_NAME;

pub struct Completion<'m> {
    pub message: &'m Value,
    /// The default depends on whether it calls a tool.
    pub finish: Option<&'m str>,
    pub usage: Value,
}

impl Completion<'_> {
    pub fn whole(&self) -> Response {
        let choice = json!({ "index": 0, "message": self.message, "finish_reason": self.finish() });
        Response::json(200, &envelope("chat.completion", &choice, &self.usage))
    }

    /// One that is to be cut has only the first half of its text, or of its last call's arguments.
    pub fn streamed(&self, is_cut: bool) -> Response {
        let mut delta = self.message.clone();
        let calls = delta.get_mut("tool_calls").and_then(Value::as_array_mut);
        for (index, call) in
            calls.into_iter().flatten().filter_map(Value::as_object_mut).enumerate()
        {
            call.insert("index".into(), index.into());
        }
        let last = delta["tool_calls"].as_array().and_then(|calls| calls.len().checked_sub(1));
        let end =
            last.map_or("/content".into(), |last| format!("/tool_calls/{last}/function/arguments"));
        if let Some(Value::String(text)) = delta.pointer_mut(&end).filter(|_| is_cut) {
            *text = first_half(text);
        }
        let event = |choice: Value, usage: &Value| {
            format!("data: {}\n\n", envelope("chat.completion.chunk", &choice, usage))
        };
        let first = event(json!({ "index": 0, "delta": delta }), &Value::Null);
        let last =
            event(json!({ "index": 0, "delta": {}, "finish_reason": self.finish() }), &self.usage);
        let body = format!("{first}{last}data: [DONE]\n\n");
        Response { cut_at: is_cut.then_some(first.len()), ..Response::new(200, EVENTS, body) }
    }

    fn finish(&self) -> &str {
        self.finish.unwrap_or(if self.message["tool_calls"].is_null() {
            "stop"
        } else {
            "tool_calls"
        })
    }
}

const EVENTS: &str = "text/event-stream";

pub fn first_half(text: &str) -> String {
    text.chars().take(text.chars().count() / 2).collect()
}

fn envelope(object: &str, choice: &Value, usage: &Value) -> Value {
    json!({ "id": "scripted", "object": object, "created": 0, "model": MODEL_NAME, "choices": [choice], "usage": usage })
}

/// With the status 200, it is an event of a stream that has begun.
pub fn error(status: u16, message: &str, is_streamed: bool) -> Response {
    let kind = match status {
        401 | 403 => "authentication_error",
        402 => "insufficient_quota",
        429 => "rate_limit_error",
        400..500 => "invalid_request_error",
        _ => "server_error",
    };
    let body =
        json!({ "error": { "message": message, "type": kind, "param": null, "code": null } });
    if status == 200 && is_streamed {
        Response::new(200, EVENTS, format!("data: {body}\n\n"))
    } else {
        Response::json(status, &body)
    }
}
