//! The JSON Schema of scenario files, for editors.

use serde_json::{Value, json};

use super::format::ScenarioFile;

pub fn json_schema() -> String {
    format!("{:#}\n", schema())
}

pub fn schema() -> Value {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    let mut schema = generator.into_root_schema_for::<ScenarioFile>().to_value();
    allow_placeholders(&mut schema);
    schema["definitions"]["Placeholder"] = json!({ "type": "string", "pattern": r"\{\{" });
    schema
}

/// A placeholder can stand for any value, and for any key.
fn allow_placeholders(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(members)) => members.values_mut().for_each(or_placeholder),
            ("items" | "additionalProperties", member) => or_placeholder(member),
            ("definitions", Value::Object(others)) => {
                others.values_mut().for_each(allow_placeholders)
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(others)) => {
                others.iter_mut().for_each(allow_placeholders)
            }
            _ => {}
        }
    }
    if schema["additionalProperties"] == false {
        schema["patternProperties"][r"\{\{"] = json!({});
    }
}

fn or_placeholder(schema: &mut Value) {
    allow_placeholders(schema);
    let Some(keywords) = schema.as_object_mut() else { return };
    let takes_text = |kind: &Value| {
        kind == "string" || kind.as_array().is_some_and(|all| all.contains(&json!("string")))
    };
    let is_limited = match keywords.get("type") {
        Some(kind) => !takes_text(kind) || keywords.contains_key("enum"),
        None => keywords.keys().any(|keyword| keyword != "description"),
    };
    if is_limited {
        let description = keywords.remove("description");
        *schema = json!({ "anyOf": [schema.take(), { "$ref": "#/definitions/Placeholder" }] });
        description.inspect(|description| schema["description"] = description.clone());
    }
}
