//! Tools that Hermes keeps behind `tool_search` and `tool_call`. From 0.20 that is every tool of a
//! plugin or an MCP server, and a real model calls them through those two.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::text::pattern;

const SEARCH: &str = "tool_search";
const CALL: &str = "tool_call";
/// What Hermes answers in place of a tool that it did not run.
const REFUSALS: [&str; 4] = [
    "The tool was NOT invoked",
    "is not a deferrable tool",
    "is not a known tool name",
    "Use tool_search to find tools you can call",
];

#[derive(Default)]
pub struct Deferred {
    /// Those that the description of `tool_search` names.
    pub names: Vec<String>,
    /// Whether there are more, for which it had no room.
    has_more: bool,
    /// Whether `tool_call` takes a list of calls.
    takes_a_list: bool,
}

impl Deferred {
    /// `offered` has the name and the schema of each tool.
    pub fn among(offered: &[&Value]) -> Self {
        static COUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^Search (\d+) additional"));
        static LINE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)^- (.+?)(?:: .*)?$|tools \(\d+\):\n([^-\n].*)$"));
        let named = |name| offered.iter().find(|tool| tool["name"] == name);
        let (Some(search), Some(call)) = (named(SEARCH), named(CALL)) else {
            return Self::default();
        };
        let listing = search["description"].as_str().unwrap_or_default();
        let lines = LINE.captures_iter(listing).map(|line| line.extract::<1>().1[0]);
        let names: Vec<_> = lines.flat_map(|line| line.split(", ")).map(String::from).collect();
        let count = COUNT.captures(listing).and_then(|count| count[1].parse::<usize>().ok());
        Self {
            has_more: count.is_some_and(|count| count > names.len()),
            takes_a_list: call["parameters"]["properties"].get("calls").is_some(),
            names,
        }
    }

    /// The tool and the arguments by which `tool` is reached, if it may be among them.
    pub fn call(&self, tool: &str, args: &str) -> Option<(&'static str, String)> {
        let call = format!(r#"{{"name":{},"arguments":{args}}}"#, json!(tool));
        let args = if self.takes_a_list { format!(r#"{{"calls":[{call}]}}"#) } else { call };
        (self.has_more || self.names.iter().any(|name| name == tool)).then_some((CALL, args))
    }

    pub fn is_refusal(result: &str) -> bool {
        REFUSALS.iter().any(|sign| result.contains(sign))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case("Search 3 additional\nmine tools (3):\n- a: b, c: d\n- e\n- f: g", &["a", "e", "f"], false)]
    #[case("Search 2 additional\nmine tools (2):\na, e", &["a", "e"], false)]
    #[case("Search 900 additional tools.", &[], true)]
    fn the_listing_names_them(#[case] text: &str, #[case] names: &[&str], #[case] more: bool) {
        let tools = [json!({ "name": SEARCH, "description": text }), json!({ "name": CALL })];
        let deferred = Deferred::among(&Vec::from_iter(&tools));
        assert_eq!(deferred.names, names);
        assert_eq!(deferred.call("other", "{}").is_some(), more);
    }
}
