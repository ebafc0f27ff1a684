//! One step of a scenario that has been played.

use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::{Value, json};

use super::document::Document;
use crate::machine::Observation;
use crate::machine::observer::{CallKind, Callback, Plugins, Reach, Reached, Registered};
use crate::run::Observed;

pub struct Seen {
    pub observed: Observed,
    /// The scenario as far as this step.
    pub document: Document,
}

impl Seen {
    /// The scenario that ends with this step, and expects this of it.
    pub fn expecting(&self, checks: Value) -> Document {
        self.document.clone().ending(json!({ "expect": checks }))
    }

    /// It expects that Hermes makes this call, and that none of its like is `unwanted`.
    pub fn expecting_no(&self, call: &Callback, mut unwanted: Value) -> Document {
        let named = super::document::text(json!({ "kind": call.kind, "name": call.name }));
        super::document::merge(&mut unwanted, named.clone());
        // Once it is mended, a call that never fitted may have another name.
        let some = (call.type_name.as_deref() != Some("signature")
            || call.kind != CallKind::Method)
            .then_some(named);
        self.expecting(json!({ "plugins": { "calls": { "some": some, "none": unwanted } } }))
    }

    pub fn observation(&self) -> &Observation {
        &self.observed.observation
    }

    pub fn plugins(&self) -> &Plugins {
        static NONE: LazyLock<Plugins> = LazyLock::new(Plugins::default);
        self.observation().plugins.as_ref().unwrap_or(&NONE)
    }

    pub fn calls(&self, kind: CallKind) -> impl Iterator<Item = &Callback> + Clone {
        self.plugins().calls.iter().filter(move |call| call.kind == kind)
    }

    pub fn registered<'s>(&'s self, kind: &'s str) -> impl Iterator<Item = &'s Registered> {
        self.plugins().registered.iter().filter(move |one| one.kind == kind)
    }

    pub fn reached(&self, kind: Reach) -> impl Iterator<Item = &Reached> + Clone {
        self.plugins().reached.iter().filter(move |one| one.kind == kind)
    }

    pub fn reached_in(&self, call: &Callback) -> impl Iterator<Item = &Reached> {
        self.plugins().reached.iter().filter(move |one| one.call.as_ref() == Some(&call.id))
    }

    /// The first that has this text.
    pub fn warning(&self, text: &str) -> Option<&String> {
        self.observation().warnings.iter().flatten().find(|warning| warning.contains(text))
    }

    /// Each scripted call, with what the model was told of it.
    pub fn results(&self) -> Vec<(&Value, &String)> {
        let replies = self.document.steps.last().and_then(|step| step["model"].as_array());
        let calls = replies.into_iter().flatten().flat_map(|reply| {
            reply["calls"].as_array().map_or(std::slice::from_ref(reply), Vec::as_slice)
        });
        calls.zip(self.observation().turn.iter().flat_map(|turn| &turn.tools)).collect()
    }

    pub fn is_offered(&self, tool: &str) -> bool {
        self.observation()
            .turn
            .as_ref()
            .is_some_and(|turn| turn.offered.iter().any(|one| one == tool))
    }

    pub fn has_succeeded(&self) -> bool {
        self.observation().exit == Some(0) && self.observed.trouble.is_none()
    }

    pub fn has_timed_out(&self) -> bool {
        let is_cut_off =
            self.observed.trouble.as_ref().is_some_and(|cause| cause.contains("timed out"));
        is_cut_off || self.observation().exit == Some(124)
    }

    pub fn printed(&self) -> String {
        [&self.observation().stdout, &self.observation().stderr].into_iter().flatten().join("\n")
    }

    /// How it ended, with its last words.
    pub fn failure(&self) -> String {
        let printed = self.printed();
        let lines = printed
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with("session_id"));
        let last = crate::text::last_lines(
            &lines.map(|line| crate::text::shorten(line, 160)).join("\n"),
            4,
        );
        let exit = || format!("it exited with {}", self.observation().exit.unwrap_or_default());
        let cause = self.observed.trouble.clone().unwrap_or_else(exit);
        if last.is_empty() { cause } else { format!("{cause}, after printing:\n{last}") }
    }
}

/// Whether a tool's result is one, in Hermes's own form.
pub fn is_error(result: &str) -> bool {
    let value: Value = serde_json::from_str(result).unwrap_or_default();
    value["error"].as_str().is_some_and(|error| !error.is_empty())
        || result.contains(r#"{"error": ""#)
}
