//! One component while it is examined: what has been learnt of it, and what has been said.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use itertools::Itertools;
use serde_json::{Value, json};

use super::discover::{Component, Kind, Plugin};
use super::document::Document;
use super::examiner::Examiner;
use super::remark::{ExamCheck, Remark};
use super::samples::{self, Tool};
use super::seen::{Seen, is_error};
use super::set_up;
use crate::machine::observer::{CallKind, Registered};

/// A variable of another service, which the component has no business with.
pub const BYSTANDER: &str = "OTHER_SERVICE_API_KEY";

pub struct Examinee<'e> {
    pub examiner: &'e Examiner<'e>,
    pub component: &'e Component,
    /// The plugin that should be at work. An installer's is the one that it installs.
    pub plugin: Option<Plugin>,
    /// All that makes it active, but for `.env` and `[examine]`.
    pub base: Document,
    /// Those in `.env`.
    pub variables: Vec<String>,

    pub registered: Vec<Registered>,
    pub tools: Vec<Tool>,
    /// Calls of Hermes's own tools that lead to a provider of the component.
    pub indirect_calls: Vec<Value>,
    pub hosts: Vec<String>,
    record: Mutex<Notebook>,
}

#[derive(Default)]
pub struct Notebook {
    pub remarks: Vec<Remark>,
    pub tried: BTreeSet<ExamCheck>,
    /// Each hook, tool and command that was entered, in any scenario.
    pub called: Vec<(CallKind, String)>,
    /// The tools that gave something other than an error.
    pub answered: BTreeSet<String>,
}

impl<'e> Examinee<'e> {
    pub fn new(examiner: &'e Examiner<'e>, component: &'e Component) -> Self {
        let variables = match &component.kind {
            Kind::Plugin(plugin) => plugin.manifest.requires_env.clone(),
            Kind::Server(server) => {
                let open = server
                    .env
                    .iter()
                    .filter(|(name, fixed)| fixed.is_none() || samples::is_key(name));
                open.map(|(name, _)| name.clone()).chain(component.keys.clone()).collect()
            }
            _ => Vec::new(),
        };
        let (registered, tools, indirect_calls, hosts, record) = Default::default();
        let mut base = set_up::of(component, examiner.sources);
        // The plugins that it says it needs, as far as the project has them.
        if let Some(plugin) = component.plugin() {
            let others = examiner.components.iter().filter_map(Component::plugin);
            let needed: Vec<_> = others
                .filter(|other| plugin.manifest.requires_plugins.contains(&other.name))
                .collect();
            for other in &needed {
                base = base.with(set_up::plugin_files(other, examiner.sources));
            }
            let names = needed.into_iter().chain([plugin]).map(|one| &one.name).collect_vec();
            base =
                base.with_config(super::document::text(json!({ "plugins": { "enabled": names } })));
        }
        let plugin = component.plugin().cloned();
        Self {
            examiner,
            component,
            plugin,
            base,
            variables,

            registered,
            tools,
            indirect_calls,
            hosts,
            record,
        }
    }

    pub fn record(&self) -> MutexGuard<'_, Notebook> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn say(&self, remarks: impl IntoIterator<Item = Remark>) {
        let remarks: Vec<_> = remarks.into_iter().collect();
        self.record().remarks.extend(remarks);
    }

    pub fn wants(&self, check: ExamCheck) -> bool {
        self.examiner.selection.has(&[&self.component.name, check.name()])
    }

    pub fn has_tried(&self, check: ExamCheck) {
        self.record().tried.insert(check);
    }

    pub fn is_memory(&self) -> bool {
        self.plugin.as_ref().is_some_and(|plugin| plugin.is_memory)
    }

    pub fn has_engine(&self) -> bool {
        self.registered.iter().any(|one| one.kind == "context_engine")
    }

    pub fn has_hook(&self, is_meant: impl Fn(&str) -> bool) -> bool {
        let of_plugin =
            self.registered.iter().filter(|one| ["hook", "middleware"].contains(&&*one.kind));
        let of_config = self.base.profile()["config"]["hooks"].as_object().into_iter().flatten();
        of_plugin.map(|one| &one.name).chain(of_config.map(|one| one.0)).any(|name| is_meant(name))
    }

    /// The variables of a profile's `.env`, without those that `[examine]` sets.
    pub fn dot_env(&self, profile: &str) -> Option<Value> {
        let is_ours = |name: &&String| self.examiner.settings.set_up["env"].get(name).is_none();
        let is_name = |name: &&String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let names =
            self.variables.iter().filter(is_ours).filter(is_name).unique().cloned().collect_vec();
        (!names.is_empty()).then(|| set_up::dot_env(&names, profile))
    }

    /// The set-up in which it is active, with these keys. Each host that it is known to reach
    /// for answers, and `[examine]` has the last word.
    pub fn document_with(&self, keys: Value) -> Document {
        let in_profile = |file| json!({ "profiles": { "default": { "files": { ".env": file } } } });
        let dot_env = self.dot_env("default").map(in_profile).into();
        let own = self.base.clone().with(dot_env).with(self.stubs(&json!({ "json": {} })));
        own.with(keys).with(self.examiner.settings.set_up.clone())
    }

    pub fn document(&self) -> Document {
        self.document_with(Value::Null)
    }

    /// One that gives this reply, for each host that `[examine]` has none for.
    pub fn stubs(&self, reply: &Value) -> Value {
        let own = self.examiner.settings.set_up["stubs"].as_object().into_iter().flatten();
        let spelt = |host: &Value| host.as_str().map(|host| host.replace("127.0.0.1", "localhost"));
        let is_ours = |host: &&String| {
            own.clone().all(|(_, stub)| spelt(&stub["host"]).as_ref() != Some(host))
        };
        set_up::stubs(&self.hosts.iter().filter(is_ours).cloned().collect_vec(), reply)
    }

    /// Of its tools and its providers.
    pub fn tool_calls(&self, word: &str) -> Vec<Value> {
        let calls = self.tools.iter().flat_map(|tool| {
            tool.arguments(word).into_iter().map(|args| set_up::call(&tool.name, args))
        });
        calls.chain(self.indirect_calls.clone()).collect()
    }

    /// One for each tool. Where no server answers, each may take long over its retries.
    pub fn first_calls(&self) -> Vec<Value> {
        self.tool_calls(samples::WORDS[0])
            .into_iter()
            .unique_by(|call| call["tool"].to_string())
            .collect()
    }

    /// A turn that calls each tool, and fires the hooks around a tool.
    pub fn turn(&self, word: &str) -> Value {
        let mut calls = self.tool_calls(word);
        calls.extend(self.has_hook(|_| true).then(set_up::harmless_call));
        set_up::chat(&format!("Remember the {word}."), &calls)
    }

    /// Every step. If it cannot be played, `check` is said to be unchecked.
    pub fn play_all(&self, check: ExamCheck, title: &str, document: Document) -> Vec<Seen> {
        self.has_tried(check);
        match self.examiner.play(&format!("{}: {title}", self.component.name), document) {
            Ok(steps) => {
                let calls = steps.iter().flat_map(|seen| &seen.plugins().calls);
                self.record()
                    .called
                    .extend(calls.map(|call| (call.kind, call.name.clone())).dedup());
                let results =
                    steps.iter().flat_map(Seen::results).filter(|(_, result)| !is_error(result));
                self.record()
                    .answered
                    .extend(results.filter_map(|(call, _)| Some(call["tool"].as_str()?.into())));
                steps
            }
            Err(error) => {
                let message = format!("The world for {title} could not be made: {error}");
                self.say([check.unchecked(
                    "set-up",
                    message,
                    "Mend what that names, or give what is missing in `[examine]`.",
                )]);
                Vec::new()
            }
        }
    }

    /// The last step.
    pub fn play(&self, check: ExamCheck, title: &str, document: Document) -> Option<Seen> {
        self.play_all(check, title, document).pop()
    }
}

/// Each on a thread of its own. Their worlds take turns at the jobs that there are.
pub fn at_once<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads
            .into_iter()
            .map(|one| one.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause)))
            .collect()
    })
}
