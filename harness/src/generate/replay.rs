//! Writes a failed case as a scenario file.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::fixture::ProbeResult;
use crate::hermes::bridge;
use crate::scenario::write::to_toml;
use crate::world::FileOp;

pub struct Replay<'a> {
    pub title: &'a str,
    pub home: &'a Path,
    pub tree: &'a [FileOp],
    /// More top-level keys, such as `hosts`.
    pub keys: Value,
    pub steps: Vec<Value>,
}

impl Replay<'_> {
    pub fn to_toml(&self) -> String {
        let mut scenario = json!({ "title": self.title, "about": "Found and shrunk by `hermes-sim check`.", "step": self.steps });
        for (key, value) in self.keys.as_object().into_iter().flatten() {
            scenario[key] = value.clone();
        }
        let mut files = Map::new();
        for operation in self.tree {
            let (path, key, value) = match operation {
                FileOp::Dir(path) if self.is_implied(path) => continue,
                FileOp::Dir(path) => (path, "dir", json!(true)),
                FileOp::File(path, bytes) => (path, "text", json!(String::from_utf8_lossy(bytes))),
                FileOp::Link { path, target } => (path, "link", json!(target)),
                FileOp::Mode(path, mode) => (path, "mode", json!(format!("{mode:o}"))),
                FileOp::Remove(_) => continue,
            };
            files.entry(tilde(self.home, path)).or_insert(json!({}))[key] = value;
        }
        if !files.is_empty() {
            scenario["files"] = files.into();
        }
        to_toml(&scenario, &self.home.to_string_lossy())
    }

    /// A folder needs no entry if something in it has one.
    fn is_implied(&self, folder: &Path) -> bool {
        self.tree
            .iter()
            .any(|operation| operation.path() != folder && operation.path().starts_with(folder))
    }
}

pub fn tilde(home: &Path, path: &Path) -> String {
    path.strip_prefix(home)
        .map_or(path.display().to_string(), |rest| format!("~/{}", rest.display()))
}

/// A step that calls a probe in a `setting` with `env` and `cwd`. A crashed probe is an error, so
/// where Hermes crashed the call is a `python` step, which is broken by that.
pub fn probe_step(
    probe: &str,
    args: &Value,
    setting: &Value,
    seen: &ProbeResult,
    mut expect: Value,
) -> Value {
    let mut step = match seen {
        Ok(_) => json!({ "probe": probe, "args": args }),
        Err(_) => {
            expect["exit"] = 0.into();
            expect["stderr"] = json!({ "lacks": "Traceback" });
            let module = &bridge::call(probe, args)["module"];
            let import =
                format!("import json\nfrom {} import {probe}", module.as_str().unwrap_or_default());
            json!({ "python": format!("{import}\nresult = {probe}(**json.loads(input()))\n"), "stdin": args.to_string() })
        }
    };
    step["expect"] = expect;
    for (name, value) in
        setting["env"].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
    {
        step["env"][name] = value.clone();
    }
    if let Some(cwd) = setting.get("cwd") {
        step["cwd"] = cwd.clone();
    }
    step
}
