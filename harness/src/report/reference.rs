//! docs/reference.md, made from the tables that the loader and the judge read.

use itertools::Itertools;
use serde_json::Value;

use crate::oracle::OPERATORS;
use crate::oracle::fields::FIELDS;
use crate::oracle::rules::RULES;
use crate::scenario;

const HEAD: &str = include_str!("../../templates/reference-head.md");

/// Each table of a scenario file: what its keys are called here, its name in the schema, and
/// what a path to one of its keys begins with.
const TABLES: [(&str, &str, &str); 16] = [
    ("Profile key", "ProfileTable", "profiles.NAME."),
    ("File key", "FileTable", "files.PATH."),
    ("File key", "Latin1", "host_files.PATH."),
    ("Mount key", "MountTable", "mounts.PATH."),
    ("Stub key", "StubTable", "stubs.NAME."),
    ("Stub key", "StubReply", "stubs.NAME.replies[]."),
    ("Stub key", "StubCommand", "commands.NAME."),
    ("Known key", "KnownTable", "known."),
    ("Known key", "KnownEntry", "known.broken[]."),
    ("Snapshot key", "SnapshotTable", "snapshot."),
    ("Reply key", "Reply", "model[]."),
    ("Reply key", "Call", "model[].calls[]."),
    ("Reply key", "SideReply", "side[]."),
    ("Dialogue key", "TurnTable", "terminal[]."),
    ("Row key", "RowTable", "row[]."),
    ("Fault key", "FaultTable", "fault."),
];

struct ReferenceRow {
    kind: &'static str,
    name: String,
    meaning: String,
}

/// The keys of an object, or of any of its alternatives, with their descriptions.
fn keys(kind: &'static str, schema: &Value, prefix: &str) -> Vec<ReferenceRow> {
    let alternatives = schema["oneOf"].as_array().into_iter().flatten();
    let of_object = |object: &Value| {
        let row = |(name, key): (&String, &Value)| {
            let shared =
                if schema["oneOf"].is_array() { &object["description"] } else { &Value::Null };
            let meaning = key["description"].as_str().or(shared.as_str()).unwrap_or_default();
            ReferenceRow { kind, name: format!("{prefix}{name}"), meaning: meaning.into() }
        };
        object["properties"].as_object().into_iter().flatten().map(row).collect_vec()
    };
    alternatives.chain([schema]).flat_map(of_object).collect()
}

fn rows() -> Vec<ReferenceRow> {
    let schema = scenario::schema();
    let definitions = &schema["definitions"];
    let (actions, others): (Vec<_>, _) = keys("Step key", &definitions["StepTable"], "")
        .into_iter()
        .partition(|row| scenario::is_action(&row.name));
    let mut rows = keys("Scenario key", &schema, "");
    let overlaid = keys("Case key", &definitions["CaseTable"], "case.").into_iter();
    rows.extend(overlaid.map(|row| match row.meaning.is_empty() {
        true => ReferenceRow {
            meaning: "It is laid over the scenario's key of this name.".into(),
            ..row
        },
        false => row,
    }));
    rows.extend(
        actions.into_iter().map(|row| ReferenceRow { kind: "Action", ..row }).chain(others),
    );
    for (kind, definition, prefix) in TABLES {
        rows.extend(keys(kind, &definitions[definition], prefix));
    }
    let row = |kind, name: &str, meaning| ReferenceRow { kind, name: name.into(), meaning };
    rows.extend(FIELDS.iter().map(|field| {
        let holder = field.source.holder().trim_end_matches(',');
        row("Field", field.name, format!("{} It is observed by {holder}.", field.about))
    }));
    rows.extend(OPERATORS.iter().map(|one| row("Operator", one.name, one.about.into())));
    rows.extend(
        RULES.iter().map(|rule| row("Rule", rule.name, format!("It holds if {}.", rule.promise))),
    );
    rows
}

pub fn render() -> String {
    let line = |ReferenceRow { kind, name, meaning }| {
        format!("| {kind} | `{name}` | {} |\n", meaning.replace('\n', " ").replace('|', r"\|"))
    };
    HEAD.lines().map(|line| format!("{line}\n")).chain(rows().into_iter().map(line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_is_explained() {
        let bare = rows().into_iter().filter(|row| row.meaning.is_empty()).map(|row| row.name);
        assert_eq!(bare.collect_vec(), Vec::<String>::new());
    }

    #[test]
    fn no_table_of_the_schema_is_left_out() {
        let schema = scenario::schema();
        for (name, definition) in schema["definitions"].as_object().unwrap() {
            let is_listed = TABLES.iter().any(|table| table.1 == name)
                || ["StepTable", "CaseTable", "Checks"].contains(&name.as_str());
            assert!(is_listed || keys("", definition, "").is_empty(), "{name}");
        }
    }
}
