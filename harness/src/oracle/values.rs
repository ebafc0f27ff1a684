//! Compares two values, and looks for one in another.

use predicates::prelude::{Predicate, predicate};
use serde_json::Value;

use super::fields::Text;
use super::operand::Mismatch;
use crate::text::shorten;

/// 1 and 1.0 are one number.
pub fn are_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_equal(a, b))
        }
        _ => predicate::eq(a).eval(b),
    }
}

/// Whether they differ only in being quoted, or the literal is a list or table and the value is not.
pub fn is_other_type(literal: &Value, value: &Value) -> bool {
    (literal.is_array() && !value.is_array())
        || (literal.is_object() && !value.is_object())
        || differ_in_quotes(literal, value)
}

fn differ_in_quotes(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(_), Value::String(_)) => false,
        (Value::String(text), plain) | (plain, Value::String(text)) => {
            let is_flag =
                plain.is_boolean() && crate::yaml::parse(text).is_ok_and(|read| read == *plain);
            is_flag || serde_json::from_str::<Value>(text).is_ok_and(|read| read == *plain)
        }
        _ => false,
    }
}

/// Whether an item of a list counts as this needle.
fn is_match(item: &Value, needle: &Value, kind: Text) -> bool {
    let (Some(item), Some(needle)) = (item.as_str(), needle.as_str()) else {
        return are_equal(item, needle);
    };
    let continues_with = |separator| {
        item.strip_prefix(needle).is_some_and(|rest| rest.is_empty() || rest.starts_with(separator))
    };
    match kind {
        Text::Prose => predicate::str::contains(needle).eval(item),
        Text::Arguments => format!(" {item} ").contains(&format!(" {needle} ")),
        Text::Path => continues_with('/'),
        Text::Address => continues_with(':'),
        Text::Name | Text::Member | Text::Signal | Text::Mode => item == needle,
    }
}

/// Whether a text, a list or the keys of a table hold this.
pub fn holds(value: &Value, needle: &Value, kind: Text) -> Result<bool, Mismatch> {
    let cannot_hold = || Mismatch::undecided(format!("{value}, which cannot hold {needle}"));
    match (value, needle) {
        (Value::String(text), Value::String(part)) => Ok(predicate::str::contains(part).eval(text)),
        (Value::Array(items), _) => {
            let is_alien =
                |item: &Value| is_other_type(needle, item) || is_other_type(item, needle);
            let is_in = items.iter().any(|item| is_match(item, needle, kind));
            let has_twin = items.iter().any(|item| differ_in_quotes(item, needle));
            if !is_in && (has_twin || (!items.is_empty() && items.iter().all(is_alien))) {
                return Err(cannot_hold());
            }
            Ok(is_in)
        }
        (Value::Object(table), Value::String(key)) if kind == Text::Member => {
            let folder = format!("{}/", member_name(key));
            Ok(table.keys().any(|name| format!("{}/", member_name(name)).starts_with(&folder)))
        }
        (Value::Object(table), Value::String(key)) => Ok(table.contains_key(key)),
        _ => Err(cannot_hold()),
    }
}

fn member_name(name: &str) -> &str {
    name.trim_start_matches("./").trim_end_matches('/')
}

/// The lines of a text, or the texts of a list, that hold a needle, each cut to the part around it.
pub fn lines_with(needles: &[&Value], value: &Value) -> Vec<String> {
    let items = value.as_array().into_iter().flatten().filter_map(Value::as_str);
    let around = |line: &str| {
        let at = needles.iter().find_map(|needle| line.find(needle.as_str()?))?;
        let start = line[..at].char_indices().nth_back(100).map_or(0, |(start, _)| start);
        Some(format!("{}{}", if start > 0 { "..." } else { "" }, shorten(&line[start..], 600)))
    };
    items.chain(value.as_str().into_iter().flat_map(str::lines)).filter_map(around).collect()
}
