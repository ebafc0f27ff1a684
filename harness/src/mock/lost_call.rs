//! Scripted tool calls that do not reach their tool.

use serde_json::{Map, Value};

/// A scripted tool call that did not reach its tool, which would look as if it had been blocked.
#[derive(Clone, Debug)]
pub enum LostCall {
    /// A call, or a failure.
    NeverSent {
        what: String,
        place: String,
    },
    NotOffered {
        tool: String,
        offered: Vec<String>,
    },
    /// `tool_call` turned it down, in these words.
    Refused {
        tool: String,
        words: String,
    },
    /// An argument has a value that the schema does not allow.
    Invalid {
        tool: String,
        argument: String,
    },
    /// With the argument that seems meant for the one that it lacks.
    Incomplete {
        tool: String,
        lacks: String,
        has: Option<String>,
    },
}

impl LostCall {
    /// `offered` has the name and the schema of each tool. Arguments that are a text are not read.
    pub(super) fn of(
        tool: &str,
        args: Option<&Map<String, Value>>,
        offered: &[&Value],
    ) -> Option<Self> {
        let Some(function) = offered.iter().find(|function| function["name"] == tool) else {
            let names = offered.iter().filter_map(|function| function["name"].as_str());
            return Some(Self::NotOffered {
                tool: tool.into(),
                offered: names.map(String::from).collect(),
            });
        };
        let (args, schema) = (args?, &function["parameters"]);
        let declared = schema["properties"].as_object().into_iter().flat_map(Map::keys);
        let unknown: Vec<_> =
            args.keys().filter(|name| schema["properties"].get(name).is_none()).collect();
        let slip = |lacks: &str| {
            unknown.iter().find(|name| strsim::damerau_levenshtein(name, lacks) <= lacks.len() / 4)
        };
        let required =
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let required = required.filter(|name| schema["properties"][name].get("default").is_none());
        let misspelt = declared.map(String::as_str).filter(|name| slip(name).is_some());
        let Some(lacks) = required.chain(misspelt).find(|name| !args.contains_key(*name)) else {
            let (argument, _) = args.iter().find(|(name, value)| {
                let wanted = &schema["properties"][name];
                wanted["enum"].as_array().is_some_and(|choices| !choices.contains(value))
                    || (wanted["type"] == "string" && !value.is_string())
            })?;
            return Some(Self::Invalid { tool: tool.into(), argument: argument.clone() });
        };
        let has = slip(lacks).or(unknown.first()).map(|name| name.to_string());
        Some(Self::Incomplete { tool: tool.into(), lacks: lacks.into(), has })
    }
}
