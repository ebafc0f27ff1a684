//! Made-up values: the arguments that a schema asks for, and the variables that a manifest does.

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::{Map, Value, json};

use super::document::HOME;
use crate::hermes::secrets::Secret;
use crate::install::cache::hex_digest;

/// The word in each text that a profile is sent, by which it is known wherever it turns up.
pub const WORDS: [&str; 2] = ["quokka", "wombat"];
/// In the home, for an argument that names a file.
pub const NOTE: &str = "notes/note.txt";
const MAX_DEPTH: usize = 6;
const MAX_CHOICES: usize = 8;

/// A tool, as it was registered.
#[derive(Clone)]
pub struct Tool {
    pub name: String,
    pub schema: Value,
}

impl Tool {
    /// The key that holds its arguments, if that is not where Hermes looks for them.
    pub fn misplaced(&self) -> Option<(&'static str, &Value)> {
        let has_some =
            |schema: &Value| schema["properties"].as_object().is_some_and(|all| !all.is_empty());
        let (own, wrapped) = (&self.schema, &self.schema["function"]["parameters"]);
        let places = [
            ("properties", own),
            ("input_schema", &own["input_schema"]),
            ("inputSchema", &own["inputSchema"]),
            ("function", wrapped),
        ];
        places.into_iter().find(|(_, schema)| has_some(schema) && !has_some(&own["parameters"]))
    }

    fn parameters(&self) -> &Value {
        self.misplaced().map_or(&self.schema["parameters"], |(_, schema)| schema)
    }

    /// First only what is required. Then everything, once for each choice of what the tool is to do.
    pub fn arguments(&self, word: &str) -> Vec<Value> {
        let root = self.parameters();
        let make = |is_full| Sampler { root, word, is_full }.object(root, 0);
        let mut all = vec![make(false), make(true)];
        let properties = root["properties"].as_object().into_iter().flatten();
        let choices = properties.filter_map(|(name, one)| Some((name, one["enum"].as_array()?)));
        if let Some((name, choices)) = choices.min_by_key(|(name, _)| !is_required(root, name)) {
            for choice in choices.iter().take(MAX_CHOICES).skip(1) {
                all.push(make(true));
                all.last_mut().into_iter().for_each(|last| last[name] = choice.clone());
            }
        }
        all.dedup();
        all
    }

    /// A table where each text or number should be, which Hermes passes on as it is.
    pub fn wrongly_typed(&self) -> Option<Value> {
        let names = self.parameters()["properties"].as_object()?.iter();
        let wrong = names
            .filter(|(_, one)| one["type"] != "object")
            .map(|(name, _)| (name.clone(), json!({ "a": 1 })));
        Some(Map::from_iter(wrong)).filter(|wrong| !wrong.is_empty()).map(Value::from)
    }
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|one| one == name))
}

/// One value, for a schema that refers to no other.
pub fn sample(name: &str, schema: &Value) -> Value {
    Sampler { root: schema, word: WORDS[0], is_full: false }.value(name, schema, 0)
}

struct Sampler<'s> {
    root: &'s Value,
    word: &'s str,
    /// Whether what is optional is given too.
    is_full: bool,
}

impl Sampler<'_> {
    fn object(&self, schema: &Value, depth: usize) -> Value {
        let properties = schema["properties"].as_object().into_iter().flatten();
        let wanted =
            properties.filter(|(name, _)| (self.is_full && depth < 2) || is_required(schema, name));
        wanted.map(|(name, one)| (name.clone(), self.value(name, one, depth + 1))).collect()
    }

    fn value(&self, name: &str, schema: &Value, depth: usize) -> Value {
        let target =
            schema["$ref"].as_str().and_then(|path| self.root.pointer(path.strip_prefix('#')?));
        let choices = ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array());
        let choice = choices.flatten().find(|one| one["type"] != "null");
        let given = [&schema["const"], &schema["enum"][0], &schema["examples"][0]];
        let kinds = schema["type"].as_array().into_iter().flatten().chain([&schema["type"]]);
        let kind = kinds.filter_map(Value::as_str).find(|kind| *kind != "null");
        match (given.into_iter().find(|one| !one.is_null()), target.or(choice), kind) {
            _ if depth > MAX_DEPTH => json!({}),
            (Some(given), ..) => given.clone(),
            (_, Some(other), None) => self.value(name, other, depth + 1),
            (.., Some("boolean")) => schema["default"].as_bool().unwrap_or_default().into(),
            (.., Some("integer" | "number")) => number(schema),
            (.., Some("object")) => self.object(schema, depth),
            (.., Some("array")) => {
                let count = schema["minItems"].as_u64().unwrap_or(1).clamp(1, 20) as usize;
                vec![self.value(name, &schema["items"], depth + 1); count].into()
            }
            _ => self.text(name, schema).into(),
        }
    }

    fn text(&self, name: &str, schema: &Value) -> String {
        let fitting = |pattern: &str| {
            let texts = proptest::string::string_regex(
                pattern.trim_start_matches('^').trim_end_matches('$'),
            )
            .ok()?;
            Some(texts.new_tree(&mut TestRunner::deterministic()).ok()?.current())
        };
        let default = schema["default"].as_str().filter(|text| !text.is_empty()).map(String::from);
        if let Some(text) = default.or_else(|| fitting(schema["pattern"].as_str()?)) {
            return text;
        }
        let hint =
            format!("{name}_{}", schema["format"].as_str().unwrap_or_default()).to_lowercase();
        let has = |words: &[&str]| {
            hint.split(['_', '-']).any(|part| words.contains(&part.trim_end_matches('s')))
        };
        let word = self.word;
        let text = match () {
            () if has(&["url", "uri", "link"]) => format!("http://app.test/{word}"),
            () if has(&["email"]) => format!("{word}@app.test"),
            () if has(&["time", "datetime", "timestamp"]) => "2026-01-15T09:30:00Z".into(),
            () if has(&["date", "since", "until"]) => "2026-01-15".into(),
            () if has(&["uuid"]) => "00000000-0000-4000-8000-000000000001".into(),
            () if has(&["dir", "directory", "folder", "cwd", "workdir"]) => format!("{HOME}/notes"),
            () if has(&["path", "file"]) => format!("{HOME}/{NOTE}"),
            () if has(&["command", "cmd"]) => format!("echo {word}"),
            () => word.into(),
        };
        let bound = |key: &str| schema[key].as_u64().map(|length| length.min(1000) as usize);
        let length = text
            .len()
            .max(bound("minLength").unwrap_or(0))
            .min(bound("maxLength").unwrap_or(usize::MAX));
        text.chars().cycle().take(length).collect()
    }
}

/// As near to 1 as is allowed, since many are a count or a time to wait.
fn number(schema: &Value) -> Value {
    let bound = |key: &str| schema[key].as_f64();
    let least = bound("minimum").or(bound("exclusiveMinimum").map(|least| least + 1.0));
    let most = bound("maximum").or(bound("exclusiveMaximum").map(|most| most - 0.5));
    match 1f64.max(least.unwrap_or(1.0)).min(most.unwrap_or(f64::MAX)) {
        value if value.fract() == 0.0 || schema["type"] == "integer" => json!(value as i64),
        value => json!(value),
    }
}

/// A key that only this variable of this profile has. It looks like no provider's, so that
/// Hermes's own masking does not hide a leak.
pub fn key(name: &str, profile: &str) -> String {
    format!("marked{}", hex_digest(format!("{name} {profile}").as_bytes(), 26))
}

pub fn is_key(name: &str) -> bool {
    Secret::of("", name, &key(name, "")).is_some()
}

/// `None` if its name does not tell what it holds.
pub fn variable(name: &str, profile: &str) -> Option<String> {
    Some(match name.rsplit('_').next().unwrap_or(name) {
        _ if is_key(name) => key(name, profile),
        "URL" | "URI" | "ENDPOINT" | "SERVER" => "https://backend.test".into(),
        "HOST" | "DOMAIN" => "backend.test".into(),
        "PORT" => "8765".into(),
        "EMAIL" => "sim@app.test".into(),
        "DIR" | "PATH" | "HOME" | "ROOT" => format!("{HOME}/notes"),
        "SOCKET" => format!("{HOME}/backend.sock"),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case(json!({ "type": "integer", "minimum": 5 }), json!(5))]
    #[case(json!({ "type": "number", "maximum": 0.5 }), json!(0.5))]
    #[case(json!({ "type": ["null", "string"], "minLength": 8 }), json!("quokkaqu"))]
    #[case(json!({ "type": "string", "pattern": "^ab{2}$" }), json!("abb"))]
    #[case(json!({ "anyOf": [{ "type": "null" }, { "enum": ["x"] }] }), json!("x"))]
    #[case(json!({ "type": "array", "items": { "$ref": "#/$defs/a" }, "$defs": { "a": { "type": "boolean" } } }), json!([false]))]
    #[case(json!({ "$ref": "#" }), json!({}))]
    fn a_value_fits_its_schema(#[case] schema: Value, #[case] value: Value) {
        assert_eq!(sample("a", &schema), value);
    }

    #[test]
    fn each_action_of_a_tool_is_tried() {
        let properties = json!({ "do": { "enum": ["add", "list"] }, "text": { "type": "string" } });
        let schema = json!({ "parameters": { "properties": properties, "required": ["do"] } });
        let all = Tool { name: "a".into(), schema }.arguments("x");
        assert_eq!(
            Value::from(all),
            json!([{ "do": "add" }, { "do": "add", "text": "x" }, { "do": "list", "text": "x" }])
        );
    }
}
