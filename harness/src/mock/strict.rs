//! What providers refuse of a request for a chat completion. The rules are those of OpenAI's API
//! reference for that endpoint, and of JSON Schema for a tool's parameters.

use serde_json::Value;

/// The name of the miss that a refused request makes.
pub const MODEL_CHECK: &str = "model";
const ROLES: [&str; 6] = ["system", "developer", "user", "assistant", "tool", "function"];
const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const MAX_NAME_LENGTH: usize = 64;

/// The first thing that is wrong with it.
pub fn check(body: &[u8]) -> Result<Value, String> {
    let body: Value =
        serde_json::from_slice(body).map_err(|error| format!("the body is not JSON: {error}"))?;
    if !body["model"].is_string() {
        return Err("it names no `model`".into());
    }
    let messages = body["messages"].as_array().filter(|messages| !messages.is_empty());
    check_messages(messages.ok_or("it has no `messages`")?)?;
    items(&body["tools"]).try_for_each(|tool| check_tool(&tool["function"]))?;
    Ok(body)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn check_messages(messages: &[Value]) -> Result<(), String> {
    // Of the last message that is no result: its calls, and those that have no result yet.
    let (mut calls, mut open): (Vec<&Value>, Vec<&Value>) = Default::default();
    let unanswered = |open: &[&Value]| {
        open.first()
            .map_or(Ok(()), |id| Err(format!("the tool call {id} is not followed by its result")))
    };
    for (index, message) in messages.iter().enumerate() {
        let (role, id) = (&message["role"], &message["tool_call_id"]);
        if !ROLES.iter().any(|known| role == known) {
            return Err(format!("messages[{index}] has the unknown role {role}"));
        } else if role != "assistant" && role != "function" && message["content"].is_null() {
            return Err(format!("messages[{index}] has no `content`"));
        } else if items(&message["tool_calls"])
            .any(|call| !call["function"]["arguments"].is_string())
        {
            return Err(format!("messages[{index}] has a call whose `arguments` are no text"));
        } else if role != "tool" {
            unanswered(&open)?;
            calls = items(&message["tool_calls"]).map(|call| &call["id"]).collect();
            open.clone_from(&calls);
        } else if calls.contains(&id) {
            open.retain(|other| *other != id);
        } else {
            return Err(format!(
                "messages[{index}] is the result of {id}, and follows no such call"
            ));
        }
    }
    unanswered(&open)
}

fn check_tool(function: &Value) -> Result<(), String> {
    let (name, schema) = (&function["name"], &function["parameters"]);
    let is_name = |name: &str| {
        (1..=MAX_NAME_LENGTH).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    if !name.as_str().is_some_and(is_name) {
        return Err(format!(
            "the tool name {name} must be up to {MAX_NAME_LENGTH} letters, digits, `_` and `-`"
        ));
    }
    let checked = match schema.get("type") {
        _ if schema.is_null() => Ok(()),
        Some(kind) if kind != "object" => {
            Err(format!("parameters has the type {kind}, and not \"object\""))
        }
        _ => check_schema(schema, "parameters"),
    };
    checked.map_err(|cause| format!("the schema of the tool {name} is not valid: {cause}"))
}

fn check_schema(schema: &Value, place: &str) -> Result<(), String> {
    let Some(keys) = schema.as_object() else {
        return if schema.is_boolean() {
            Ok(())
        } else {
            Err(format!("{place} is {schema}, which is no schema"))
        };
    };
    let is_array = items(&schema["type"]).chain([&schema["type"]]).any(|kind| kind == "array");
    if is_array && !keys.contains_key("items") && !keys.contains_key("prefixItems") {
        return Err(format!("{place} is an array with no `items`"));
    }
    let is_type = |kind: &Value| TYPES.iter().any(|known| kind == known);
    for (key, value) in keys {
        let place = format!("{place}.{key}");
        match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named
                    .iter()
                    .try_for_each(|(name, one)| check_schema(one, &format!("{place}.{name}")))?;
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(all)) => {
                all.iter().try_for_each(|one| check_schema(one, &place))?;
            }
            ("items" | "additionalProperties" | "not", _) => check_schema(value, &place)?,
            ("type", _) if is_type(value) || (value.is_array() && items(value).all(is_type)) => {}
            ("required", Value::Array(names)) if names.iter().all(Value::is_string) => {}
            ("enum", Value::Array(_)) => {}
            ("properties" | "anyOf" | "oneOf" | "allOf" | "type" | "required" | "enum", _) => {
                return Err(format!("{place} cannot be {value}"));
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(messages: Value, function: Value) -> String {
        let body =
            json!({ "model": "m", "messages": messages, "tools": [{ "function": function }] });
        check(body.to_string().as_bytes()).err().unwrap_or_default()
    }

    #[rstest::rstest]
    #[case(json!({ "name": "a-b_1" }), "")]
    #[case(json!({ "name": "a", "parameters": { "properties": { "type": { "type": ["string", "null"] } } } }), "")]
    #[case(json!({ "name": "a.b" }), "must be up to 64")]
    #[case(json!({ "name": "a".repeat(65) }), "must be up to 64")]
    #[case(json!({ "name": "a", "parameters": { "type": "string" } }), "and not \"object\"")]
    #[case(json!({ "name": "a", "parameters": { "properties": { "b": { "type": "str" } } } }), "properties.b.type cannot be")]
    #[case(json!({ "name": "a", "parameters": { "properties": { "b": { "required": true } } } }), "b.required cannot be")]
    #[case(json!({ "name": "a", "parameters": { "properties": { "b": "string" } } }), "is no schema")]
    #[case(json!({ "name": "a", "parameters": { "anyOf": [{ "type": "array" }] } }), "no `items`")]
    fn a_tool_needs_a_name_and_a_schema(#[case] function: Value, #[case] says: &str) {
        let refusal = refusal(json!([{ "role": "user", "content": "" }]), function);
        assert!(refusal.contains(says) && refusal.is_empty() == says.is_empty(), "{refusal}");
    }

    #[rstest::rstest]
    #[case("user a,b b a user", "")]
    #[case("user a", "\"a\" is not followed")]
    #[case("user a,b a user b", "\"b\" is not followed")]
    #[case("user a, a user a", "follows no such call")]
    #[case("", "no `messages`")]
    fn each_call_is_followed_by_its_result(#[case] history: &str, #[case] says: &str) {
        let message = |(place, word): (usize, &str)| match word {
            "user" => json!({ "role": "user", "content": "" }),
            _ if place == 1 => {
                let calls = word
                    .split_terminator(',')
                    .map(|id| json!({ "id": id, "function": { "arguments": "" } }));
                json!({ "role": "assistant", "tool_calls": Vec::from_iter(calls) })
            }
            id => json!({ "role": "tool", "tool_call_id": id, "content": "" }),
        };
        let refusal = refusal(
            history.split_whitespace().enumerate().map(message).collect(),
            json!({ "name": "a" }),
        );
        assert!(refusal.contains(says) && refusal.is_empty() == says.is_empty(), "{refusal}");
    }
}
