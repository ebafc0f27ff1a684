//! The ways in which people and Hermes's releases write one config.

use serde_json::{Map, Value};

use super::{Branches, Exceptions, File, Perturbation, Rewrite, Study};
use crate::hermes::layout::ENV;
use crate::yaml;

/// A setting that no step can mean to remove, since none knows of it.
pub const BYSTANDER: &str = "hermes_sim_bystander";

/// The clean run, and each other spelling of each file of settings that it changes.
pub fn respellings(study: &Study, exceptions: &Exceptions) -> Branches {
    let (clean, mut all) = (&study.clean, Vec::new());
    let changed = study.changed_settings(clean);
    for (name, path) in changed.iter().filter(|(_, path)| !exceptions.cover(path)) {
        let (old, new) = (clean.before.open(path), clean.after.open(path));
        let Some(text) = old.map_or(Some(""), File::text) else { continue };
        let mut texts = match (File::mapping(old), File::mapping(new)) {
            _ if *name == ENV && text.trim().is_empty() => Vec::new(),
            _ if *name == ENV => vec![
                ("with no newline at its end", text.trim_end().into()),
                ("with comments", format!("# My keys\n{}\n\n# The end\n", text.trim_end())),
            ],
            (Some(written), Some(mut added)) => {
                if !study.arguments.is_empty() {
                    drop_long_lists(&mut added);
                }
                spellings(&written, &added)
            }
            // What the clean run breaks would only be broken again.
            (Some(_), None) => {
                all.push(Perturbation::None);
                continue;
            }
            (None, _) => continue,
        };
        let beside = with_setting(name, text, BYSTANDER, "kept");
        let beside = beside.map(|new| if texts.is_empty() { new.trim_end().into() } else { new });
        texts.extend(beside.map(|text| ("with a setting of another program's", text)));
        texts.retain(|(_, other)| old.is_none() || other != text);
        all.push(Perturbation::None);
        all.extend(texts.into_iter().map(|(condition, text)| {
            let file = File::new(text, old.map_or(0o600, |old| old.mode));
            let (condition, files) = (condition.into(), vec![(clean.before.resolve(path), file)]);
            Perturbation::Rewrite(Rewrite { condition, files, ..Rewrite::default() })
        }));
    }
    Branches::of(all, "it changes no config.yaml or .env")
}

/// The text of `.env` or config.yaml with one more setting, unless it cannot take one.
pub(super) fn with_setting(name: &str, text: &str, key: &str, value: &str) -> Option<String> {
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    if name == ENV {
        return Some(format!("{text}{end}{}={value}\n", key.to_uppercase()));
    }
    let text = format!("{text}{end}{key}: {value}\n");
    yaml::parse(&text).ok()?.get(key).map(|_| text)
}

/// Hermes may spell out a default list to change one item. An empty list would be another setting.
fn drop_long_lists(table: &mut Map<String, Value>) {
    table.retain(|_, value| value.as_array().is_none_or(|items| items.len() < 2));
    table.values_mut().filter_map(Value::as_object_mut).for_each(drop_long_lists);
}

#[derive(Clone, Copy)]
struct Style {
    indent: usize,
    /// Whether a list's dashes stand in from their key.
    indents_lists: bool,
    has_flow_lists: bool,
    /// For the sections that hold no other.
    has_flow_sections: bool,
    has_comments: bool,
}

const PLAIN: Style = Style {
    indent: 2,
    indents_lists: true,
    has_flow_lists: false,
    has_flow_sections: false,
    has_comments: false,
};

/// Each text with its name. `after` shows which sections the step adds to.
fn spellings(
    before: &Map<String, Value>,
    after: &Map<String, Value>,
) -> Vec<(&'static str, String)> {
    let plain = write(before, PLAIN);
    let mut texts = vec![
        ("with indented lists", plain.clone()),
        (
            "with lists that are not indented",
            write(before, Style { indents_lists: false, ..PLAIN }),
        ),
        ("with an indent of four", write(before, Style { indent: 4, ..PLAIN })),
        ("with flow lists", write(before, Style { has_flow_lists: true, ..PLAIN })),
        ("with flow sections", write(before, Style { has_flow_sections: true, ..PLAIN })),
        (
            "with comments",
            format!(
                "# My settings\n{}# The end\n",
                write(before, Style { has_comments: true, ..PLAIN })
            ),
        ),
        ("with no newline at its end", plain.trim_end().into()),
    ];
    // A value that JSON cannot hold, such as a date, does not come back the same.
    texts.retain(|(_, text)| {
        yaml::parse(text)
            .is_ok_and(|read| read.as_object().map_or(before.is_empty(), |read| read == before))
    });
    let bare = with_sections(before, after, &|_| Value::Null);
    let empty = with_sections(before, after, &emptied);
    texts.extend([
        ("with a section that is only a key", write(&bare, PLAIN)),
        ("with an empty section", write(&empty, PLAIN)),
    ]);
    let mut met = std::collections::HashSet::new();
    texts.retain(|(_, text)| met.insert(text.clone()));
    texts
}

fn emptied(value: &Value) -> Value {
    match value {
        Value::Object(table) => table
            .iter()
            .filter(|(_, value)| value.is_array())
            .map(|(key, value)| (key, emptied(value)))
            .collect(),
        _ => Value::Array(Vec::new()),
    }
}

/// `before`, with a stand-in for each section and list that only `after` has.
fn with_sections(
    before: &Map<String, Value>,
    after: &Map<String, Value>,
    stand_in: &dyn Fn(&Value) -> Value,
) -> Map<String, Value> {
    let mut filled = before.clone();
    for (key, value) in after.iter().filter(|(_, value)| value.is_object() || value.is_array()) {
        match (before.get(key), value) {
            (Some(Value::Object(old)), Value::Object(new)) => {
                filled[key] = with_sections(old, new, stand_in).into()
            }
            (None, _) => drop(filled.insert(key.clone(), stand_in(value))),
            _ => {}
        }
    }
    filled
}

fn scalar(value: &Value, is_in_flow: bool) -> String {
    // People and Hermes quote only what needs it.
    let is_plain = |text: &&str| {
        text.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
            && yaml::parse(text).is_ok_and(|read| read == *value)
    };
    let written = value
        .as_str()
        .filter(is_plain)
        .map_or_else(|| yaml::write(value).unwrap_or_default(), String::from);
    let is_unfit = written.trim_end().contains('\n')
        || (is_in_flow && written.contains([',', '[', ']', '{', '}', ':', '?']));
    if is_unfit { value.to_string() } else { written.trim_end().into() }
}

fn flow(value: &Value) -> String {
    let pair = |(key, value): (&String, &Value)| {
        format!("{}: {}", scalar(&key.as_str().into(), true), flow(value))
    };
    match value {
        Value::Object(table) => {
            format!("{{{}}}", table.iter().map(pair).collect::<Vec<_>>().join(", "))
        }
        Value::Array(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        _ => scalar(value, true),
    }
}

fn write(table: &Map<String, Value>, style: Style) -> String {
    section(table, style).into_iter().map(|line| line + "\n").collect()
}

fn section(table: &Map<String, Value>, style: Style) -> Vec<String> {
    let note = if style.has_comments { "  # a note" } else { "" };
    let mut lines = Vec::new();
    for (key, value) in table {
        let key = scalar(&key.as_str().into(), false);
        let (indent, below) = match value {
            Value::Object(inner)
                if !style.has_flow_sections || inner.values().any(Value::is_object) =>
            {
                (style.indent, section(inner, style))
            }
            Value::Array(items) if !style.has_flow_lists => (
                style.indent * usize::from(style.indents_lists),
                items.iter().flat_map(|value| item(value, style)).collect(),
            ),
            _ => (0, Vec::new()),
        };
        match value {
            _ if !below.is_empty() => lines.push(format!("{key}:{note}")),
            Value::Null => lines.push(format!("{key}:")),
            Value::Object(_) | Value::Array(_) => lines.push(format!("{key}: {}", flow(value))),
            _ => lines.push(format!("{key}: {}", scalar(value, false))),
        }
        let remark = (style.has_comments && !below.is_empty()).then(|| format!("# About {key}"));
        lines.extend(remark.into_iter().chain(below).map(|line| format!("{:indent$}{line}", "")));
    }
    lines
}

fn item(value: &Value, style: Style) -> Vec<String> {
    let lines = match value {
        Value::Object(table) if !table.is_empty() => section(table, style),
        Value::Object(_) | Value::Array(_) => vec![flow(value)],
        _ => vec![scalar(value, false)],
    };
    lines
        .into_iter()
        .enumerate()
        .map(|(index, line)| format!("{} {line}", if index == 0 { '-' } else { ' ' }))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn every_style_can_write_nested_lists_and_awkward_texts() {
        let before = json!({ "hooks": { "pre": [{ "command": "a, b: c", "on": ["yes"] }] }, "n": { "x": "two\nlines" } });
        let after = json!({ "plugins": { "enabled": ["toy"] } });
        let texts = super::spellings(before.as_object().unwrap(), after.as_object().unwrap());
        assert_eq!(texts.len(), 9, "{texts:#?}");
        assert!(
            texts[7].1.ends_with("plugins:\n") && texts[8].1.ends_with("plugins:\n  enabled: []\n")
        );
    }
}
