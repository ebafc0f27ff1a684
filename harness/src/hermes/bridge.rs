//! The Python side of probes. The list of probes is read from its source, so a new probe is
//! one Python function.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use serde_json::{Value, json};

use super::annotation::{Parameter, Scope, split};
use crate::outcome::Halt;
use crate::text::{pattern, unix_bytes};

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/harness/bridge");

pub const MOVED: &str = include_str!("moved.toml");
/// What a chat says on its channel once a busy agent has taken its message. It is no answer.
pub const QUEUED: &[u8] = b"\"queued\"";
pub const MAIN: &str = "bridge.py";

#[derive(Debug)]
pub struct Probe {
    pub name: String,
    module: String,
    /// Its docstring, whose first line is a summary.
    pub about: String,
    pub parameters: Vec<Parameter>,
    /// The fields of its value, each with its type as Python spells it.
    pub fields: Vec<(String, String)>,
}

/// The bridge's files, by path.
pub fn files() -> impl Iterator<Item = (String, Vec<u8>)> {
    let all = SOURCES.files().chain(SOURCES.dirs().flat_map(Dir::files));
    let python =
        all.filter(|file| file.path().extension().is_some_and(|extension| extension == "py"));
    let moved = ("sim_probes/moved.toml".into(), MOVED.into());
    let sources =
        python.map(|file| (file.path().display().to_string(), unix_bytes(file.contents())));
    sources.chain([moved])
}

pub fn probes() -> &'static [Probe] {
    static PROBES: LazyLock<Vec<Probe>> = LazyLock::new(|| {
        let definition =
            pattern(r#"@probe\(([^)]*)\)\ndef ([a-z_0-9]+)\(([^)]*)\)[^\n]*\n *"""((?s).*?)""""#);
        let sources = files().map(|(path, bytes)| (path, String::from_utf8_lossy(&bytes).into()));
        let sources: Vec<(String, String)> = sources.collect();
        let mut probes = Vec::new();
        for (path, source) in &sources {
            let others = sources.iter().map(|(_, other)| other.as_str());
            let scope = Scope([source.as_str()].into_iter().chain(others).collect());
            for found in definition.captures_iter(source) {
                probes.push(Probe {
                    name: found[2].into(),
                    module: path.trim_end_matches(".py").replace('/', "."),
                    about: found[4].trim_end().replace("\n    ", "\n"),
                    fields: split(&found[1], ',')
                        .into_iter()
                        .filter_map(|field| field.split_once('='))
                        .map(|(name, annotation)| (name.into(), annotation.into()))
                        .collect(),
                    parameters: scope.parameters(split(&found[3], ',')),
                });
            }
        }
        probes.sort_by(|a, b| a.name.cmp(&b.name));
        probes
    });
    &PROBES
}

pub fn find(name: &str) -> Option<&'static Probe> {
    probes().iter().find(|probe| probe.name == name)
}

/// The request that calls a probe.
pub fn call(name: &str, args: &Value) -> Value {
    let module = find(name).map_or("sim_probes", |probe| &probe.module);
    json!({ "module": module, "probe": name, "args": args })
}

/// The request that runs a scenario's own Python.
pub fn script(code: &str) -> Value {
    json!({ "script": code })
}

/// The answer to one request.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProbeAnswer {
    Value(Value),
    Absent(String),
    Misuse(String),
    Crash(String),
}

impl ProbeAnswer {
    pub fn parse_lines(lines: &[u8]) -> impl Iterator<Item = Self> {
        lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty() && *line != QUEUED).map(
            |line| {
                serde_json::from_slice(line)
                    .unwrap_or_else(|error| Self::Crash(format!("its result is not JSON: {error}")))
            },
        )
    }

    pub fn into_value(self) -> Result<Value, Halt> {
        match self {
            Self::Value(value) => Ok(value),
            Self::Absent(entry) => Err(Halt::Absent(format!("this Hermes has no {entry}"))),
            Self::Misuse(cause) => {
                Err(Halt::Error(format!("the probe's `args` are wrong: {cause}")))
            }
            Self::Crash(trace) => Err(Halt::Error(format!("the probe crashed:\n{trace}"))),
        }
    }
}
