//! Writes a scenario file.

use serde_json::Value;

use super::placeholder;

/// Text stays text: `{{` is escaped, and only `home` becomes a placeholder.
pub fn to_toml(scenario: &Value, home: &str) -> String {
    let mut scenario = portable(scenario, home);
    let mut take = |key: &str| scenario.as_object_mut().and_then(|table| table.remove_entry(key));
    // In reading order, which the serialiser does not know.
    let (head, steps) = ([take("title"), take("about")], take("step"));
    let alone = |entry: Option<(String, Value)>| Value::Object(entry.into_iter().collect());
    let parts = head.map(alone).into_iter().chain([scenario]);
    let text = |part: &Value| {
        toml::to_string(part).unwrap_or_else(|error| format!("# cannot be written: {error}\n"))
    };
    parts.map(|part| text(&part)).collect::<String>() + "\n" + &text(&alone(steps))
}

fn portable(value: &Value, home: &str) -> Value {
    let text = |text: &str| placeholder::escape(text).replace(home, "{{home}}");
    match value {
        Value::String(string) => text(string).into(),
        Value::Array(items) => items.iter().map(|item| portable(item, home)).collect(),
        Value::Object(table) => {
            let given = table.iter().filter(|(_, item)| !item.is_null());
            given.map(|(key, item)| (text(key), portable(item, home))).collect()
        }
        other => other.clone(),
    }
}
