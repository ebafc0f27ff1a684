//! The JSON Schema of a table of checks, made from the tables of fields and operators.

use serde_json::{Map, Value, json};

use super::check::{OPERATORS, Operator};
use super::fields::{COUNT, FIELDS, PROSE, StepShape, Type};

/// Every field that some step has. Which step has which is for the loader to say.
pub fn checks() -> Value {
    let mut fields = Map::new();
    for entry in FIELDS {
        let mut schema = match (entry.name, entry.kind(&StepShape::default())) {
            ("exit", kind) => json!({ "anyOf": [of(&kind), { "const": "any" }] }),
            // Their keys are the scenario's own names.
            (_, Type::Record(named)) if named.is_empty() => json!({ "type": "object" }),
            (_, kind) => of(&kind),
        };
        schema["description"] = entry.about.into();
        fields.insert(entry.name.into(), schema);
    }
    fields.insert("any".into(), json!({ "type": "array" }));
    let ranges = json!({ "^[<>=!~]": { "type": "object", "description": "Checks for these releases alone." } });
    json!({ "type": "object", "properties": fields, "patternProperties": ranges, "additionalProperties": false })
}

/// A literal of this type, or a table of the operators that fit it.
fn of(kind: &Type) -> Value {
    let literal = match kind {
        Type::Any => return json!({}),
        Type::Files => return json!({ "type": "object", "additionalProperties": of(&Type::File) }),
        Type::Flag => json!(["boolean"]),
        Type::Integer(..) => json!(["integer"]),
        Type::Text(_) => json!(["string"]),
        Type::List(_) => json!(["array"]),
        Type::File => json!(["string", "array"]),
        Type::Table(_) | Type::Record(_) => json!([]),
    };
    let mut keys = Map::new();
    for entry in OPERATORS.iter().filter(|entry| entry.fits(kind)) {
        let mut schema = match (entry.operator, kind) {
            (Operator::Items(_), Type::List(item)) => of(item),
            (Operator::Length, _) => of(&COUNT),
            (Operator::Link | Operator::Mode, _) => of(&PROSE),
            (Operator::Exists | Operator::Unchanged, _) => json!({ "type": "boolean" }),
            _ => json!({}),
        };
        schema["description"] = entry.about.into();
        keys.insert(entry.name.into(), schema);
    }
    if let Type::Record(fields) = kind {
        keys.extend(fields.iter().map(|field| (field.name.clone(), of(&field.kind))));
    }
    let types: Vec<_> =
        literal.as_array().into_iter().flatten().cloned().chain([json!("object")]).collect();
    let mut schema = json!({ "type": types, "properties": keys, "additionalProperties": matches!(kind, Type::Table(_)) });
    if matches!(kind, Type::List(_)) {
        schema["patternProperties"] = json!({ r"^-?\d+$": {} });
    }
    schema
}
