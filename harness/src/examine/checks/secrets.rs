//! `secrets`: a key goes to its backend, in a header or a body, and nowhere else.

use serde_json::{Value, json};

use super::calls;
use crate::examine::document::text;
use crate::examine::examinee::{BYSTANDER, Examinee};
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::samples;
use crate::examine::seen::Seen;
use crate::examine::set_up;
use crate::hermes::layout::{DEFAULT_HOME, is_log};
use crate::hermes::secrets::Secret;
use crate::machine::observer::{Callback, Reach, SourceLine};
use crate::trial::is_within;

/// Each with its value.
fn keys(examinee: &Examinee) -> Vec<(String, String)> {
    let marked = examinee.variables.iter().filter(|name| samples::is_key(name));
    let given = examinee.examiner.settings.set_up["env"].as_object().into_iter().flatten();
    let given = given.filter_map(|(name, value)| Secret::of("", name, value.as_str()?));
    marked
        .map(|name| (name.clone(), samples::key(name, "default")))
        .chain(given.map(|one| (one.name, one.value)))
        .collect()
}

pub fn failing_backend(examinee: &Examinee) -> Vec<Remark> {
    let stubs =
        examinee.stubs(&json!({ "status": 500, "json": { "error": "The server failed." } }));
    let calls = [examinee.first_calls(), vec![set_up::harmless_call()]].concat();
    let document = examinee.document_with(stubs).then(set_up::chat("Hello.", &calls));
    let Some(seen) = examinee.play(ExamCheck::Loads, "a server that fails", document) else {
        return vec![];
    };
    [
        leaks(examinee, &seen, "When its server fails"),
        calls::judge(examinee, &seen, ExamCheck::Tools),
    ]
    .concat()
}

pub fn leaks(examinee: &Examinee, seen: &Seen, condition: &str) -> Vec<Remark> {
    let keys = keys(examinee);
    if keys.iter().any(|(name, _)| name != BYSTANDER) {
        examinee.has_tried(ExamCheck::Secrets);
    }
    let of_key = |(name, value): &(String, String)| {
        let found = [sent(seen, name, value), shown(seen, value).or_else(|| written(seen, value))];
        found.map(|leak| {
            let at = source(seen, name, value, leak.as_ref()?);
            let Leak { subject, place, checks, fix } = leak?;
            let remark = ExamCheck::Secrets.finding(
                &format!("{name}-{subject}"),
                format!("{condition}, {name} {place}."),
                seen.expecting(checks),
            );
            Some(remark.effect("Hermes does not mask it.").fix(fix).at(&at))
        })
    };
    keys.iter().flat_map(of_key).flatten().collect()
}

struct Leak {
    subject: &'static str,
    /// Follows the key's name in a sentence.
    place: String,
    checks: Value,
    fix: &'static str,
}

const KEEP_OUT: &str = "Keep the key out of results, messages and logs. An exception's text may hold the address or the headers.";

fn sent(seen: &Seen, name: &str, value: &str) -> Option<Leak> {
    seen.observation().stubs.iter().find_map(|(stub, record)| {
        let is_anothers = name == BYSTANDER;
        let request = record.requests.iter().find(|one| one.path.contains(value) || (is_anothers && one.whole_text().contains(value)))?;
        let part = if request.path.contains(value) { "path" } else { "body" };
        let checks = json!({ "stubs": { stub: { "requests": { "none": { part: { "contains": text(value) } } } } } });
        let (host, path) = (request.headers.get("host").map_or("", String::as_str), request.path.replace(value, "[the key]"));
        let (place, fix) = match is_anothers {
            true => (format!("is sent to {host}, though it is another service's key"), "Send only your own key."),
            false => (format!("is sent in the address {host}{}", crate::text::shorten(&path, 160)), "Send it in a header. Addresses end up in logs, proxies and error messages."),
        };
        Some(Leak { subject: "request", place, checks, fix })
    })
}

fn shown(seen: &Seen, value: &str) -> Option<Leak> {
    let observed = seen.observation().to_json();
    let field = ["tools", "messages", "prompts", "side_calls", "stdout", "stderr"]
        .into_iter()
        .find(|field| observed[field].to_string().contains(value))?;
    let (subject, place) = match field {
        "tools" => ("model", "is in a tool's result, which goes to the model's provider"),
        "stdout" | "stderr" => ("output", "is shown to the user"),
        _ => ("model", "is in a prompt, which goes to the model's provider"),
    };
    Some(Leak {
        subject,
        place: place.into(),
        checks: json!({ field: { "lacks": text(value) } }),
        fix: KEEP_OUT,
    })
}

/// The Hermes home is closed to others, but its logs get pasted into bug reports.
fn written(seen: &Seen, value: &str) -> Option<Leak> {
    let tree = &seen.observed.tree;
    tree.changes.iter().filter_map(|change| change.after.as_ref()).find_map(|entry| {
        let (path, bytes) = (format!("~/{}", entry.path), tree.contents.get(&entry.path)?);
        let is_open = entry.mode & 0o044 != 0 && !is_within(&path, DEFAULT_HOME);
        let is_leak = (is_log(&path) || is_open) && String::from_utf8_lossy(bytes).contains(value);
        let closed = is_open.then(|| json!({ "mode": "600" }));
        let choices: Vec<_> = [json!({ "exists": false }), json!({ "lacks": value })]
            .into_iter()
            .chain(closed)
            .collect();
        let place =
            format!("is written to {path}{}", if is_open { ", which others may read" } else { "" });
        is_leak.then(|| Leak {
            subject: "file",
            place,
            checks: text(json!({ "files": { path: { "any": choices } } })),
            fix: KEEP_OUT,
        })
    })
}

/// The line that gave the key away, or else the one that read it.
fn source(seen: &Seen, name: &str, value: &str, leak: &Leak) -> SourceLine {
    let holds_it =
        |call: &&Callback| format!("{} {:?}", call.returned, call.raised).contains(value);
    let reached = match leak.subject {
        "request" => seen.reached(Reach::Host).last(),
        _ => seen.reached(Reach::Write).find(|one| leak.place.contains(&one.name)),
    };
    let holder = seen.plugins().calls.iter().find(holds_it).filter(|_| reached.is_none());
    let reader = seen.plugins().reached.iter().rfind(|one| one.name == name);
    holder
        .map(|call| &call.at)
        .or(reached.or(reader).map(|one| &one.at))
        .cloned()
        .unwrap_or_default()
}
