//! Writes a scenario file.

use itertools::Itertools;
use serde_json::{Map, Value};

use super::{is_action, placeholder};

const LINE_WIDTH: usize = 100;

/// Text stays text: `{{` is escaped, and only `home` becomes a placeholder.
pub fn to_toml(scenario: &Value, home: &str) -> String {
    with_placeholders(&portable(scenario, home))
}

/// For a scenario whose texts are as a file would have them. It has a dotted key on each line.
pub fn with_placeholders(scenario: &Value) -> String {
    let mut top = scenario.as_object().cloned().unwrap_or_default();
    let steps = top.remove("step").unwrap_or_default();
    let steps = steps.as_array().into_iter().flatten().filter_map(Value::as_object);
    table(&top) + &steps.map(|step| format!("\n[[step]]\n{}", table(step))).join("")
}

/// In reading order.
fn table(keys: &Map<String, Value>) -> String {
    let rank = |key: &str| match key {
        "title" | "name" => 0,
        _ if key == "about" || is_action(key) => 1,
        "require" => 3,
        "expect" => 4,
        _ => 2,
    };
    let keys = keys.iter().sorted_by_key(|(key, _)| rank(key));
    keys.map(|(name, value)| lines(&key(name), value)).collect()
}

fn lines(path: &str, value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Object(table) if !table.is_empty() => {
            table.iter().map(|(name, one)| lines(&format!("{path}.{}", key(name)), one)).collect()
        }
        Value::Array(items) if path.len() + inline(value).len() > LINE_WIDTH => {
            let items = items.iter().map(|item| format!("  {},\n", inline(item)));
            format!("{path} = [\n{}]\n", items.collect::<String>())
        }
        Value::String(text) => format!("{path} = {}\n", toml::Value::from(text.as_str())),
        _ => format!("{path} = {}\n", inline(value)),
    }
}

fn key(name: &str) -> String {
    let table = toml::Table::from_iter([(name.into(), 0.into())]).to_string();
    table.trim_end().trim_end_matches(" = 0").into()
}

/// TOML has no null, so a key that holds one is left out.
fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().filter(|item| !item.is_null()).map(inline).join(", "))
        }
        Value::Object(table) if table.values().all(Value::is_null) => "{}".into(),
        Value::Object(table) => {
            let given = table
                .iter()
                .filter(|(_, one)| !one.is_null())
                .sorted_by_key(|(name, _)| *name != "tool");
            let mut pairs = given.map(|(name, one)| format!("{} = {}", key(name), inline(one)));
            format!("{{ {} }}", pairs.join(", "))
        }
        // JSON's escapes are TOML's too, and keep a text on one line.
        Value::String(_) => value.to_string().replace('\u{7f}', "\\u007F"),
        other => other.to_string(),
    }
}

/// The value as a scenario must spell it.
pub fn portable(value: &Value, home: &str) -> Value {
    let text = |text: &str| placeholder::escape(text).replace(home, "{{home}}");
    match value {
        Value::String(string) => text(string).into(),
        Value::Array(items) => items.iter().map(|item| portable(item, home)).collect(),
        Value::Object(table) => {
            table.iter().map(|(key, item)| (text(key), portable(item, home))).collect()
        }
        other => other.clone(),
    }
}
