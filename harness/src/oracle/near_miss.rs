//! The slips by which a negative check would hold, whatever Hermes does.

use serde_json::Value;

use super::check::{Check, OPERATORS, Segment, Test};
use super::fields::Text;
use super::operand::{Mismatch, member};
use crate::error::{nearest, suggest};
use crate::text::{fits, shorten};

/// How to write a key that a table lacks only by its spelling.
pub fn other_spelling(table: &Value, key: &str) -> Option<String> {
    let mut keys = table.as_object().filter(|table| !table.contains_key(key))?.keys();
    if key.split('.').try_fold(table, |value, key| member(value, key).ok()?).is_some() {
        return Some(format!(
            "no key {key:?}, since a key in quotes is one name; write {key} without them"
        ));
    }
    let plain = key.trim_start_matches("~/").trim_start_matches("./").trim_matches('/');
    // Of an archive, whose members have their folders in their names.
    let meant = keys.find(|other| {
        other.trim_start_matches("./") == plain
            || (!key.starts_with("./") && other.ends_with(&format!("/{plain}")))
    })?;
    Some(format!(
        "no {key:?}, but {meant:?}; write that, or \"./{plain}\" for the top folder alone"
    ))
}

/// A glob for a name, a path for the same with a query, and a method in small letters.
pub fn is_meant_for(written: &str, seen: &str) -> bool {
    (written.contains('*') && written.contains(char::is_alphanumeric) && fits(written, seen))
        || (written.starts_with('/')
            && seen.split_once('?').is_some_and(|(path, _)| path == written))
        || (["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"].contains(&seen)
            && written.eq_ignore_ascii_case(seen))
}

/// Whether it is there but for a colour, or for punctuation around a word of a command.
pub fn holds_loosely(value: &Value, needle: &str, kind: Text) -> bool {
    let is_of_word = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let has_word = |call: &str| {
        let mut found = call.match_indices(needle);
        found.any(|(at, _)| {
            !call[..at].ends_with(is_of_word) && !call[at + needle.len()..].starts_with(is_of_word)
        })
    };
    match value {
        Value::String(text) => anstream::adapter::strip_str(text).to_string().contains(needle),
        Value::Array(calls) => {
            kind == Text::Arguments && calls.iter().filter_map(Value::as_str).any(has_word)
        }
        _ => false,
    }
}

/// A folder holds names, so it lacks every path and every glob.
pub fn refuse_unfit_name(test: &Test, names: &[Value]) -> Result<(), Mismatch> {
    let (Test::Contains(needles, _) | Test::Lacks(needles, _)) = test else { return Ok(()) };
    let sought = needles.iter().filter(|needle| !names.contains(needle)).filter_map(Value::as_str);
    match sought.into_iter().find(|name| name.contains(['/', '*'])) {
        Some(name) => Err(Mismatch::undecided(format!(
            "a folder, in which {name:?} cannot be a name; use `some.matches` or `none.matches`"
        ))),
        None => Ok(()),
    }
}

/// Under `none`, a key that no item has passes for ever. An optional key is fair, and a slip is not.
pub fn refuse_misspelt_key(check: &Check, items: &[&Value]) -> Result<(), Mismatch> {
    let mut values = items.to_vec();
    for segment in &check.path {
        let Segment::Key(key) = segment else { return Ok(()) };
        let tables = || values.iter().filter_map(|value| value.as_object());
        let found: Vec<_> = tables().filter_map(|table| table.get(key)).collect();
        if let Some(first) = values.first().filter(|_| {
            values.iter().all(|one| !one.is_object() && !one.is_array() && !one.is_null())
        }) {
            let first = shorten(&first.to_string(), 200);
            return Err(Mismatch::undecided(format!(
                "{first}, which has no key `{key}`; {}",
                suggest(key, OPERATORS.iter().map(|entry| entry.name))
            )));
        } else if found.is_empty() {
            let distance = |other: &str| strsim::damerau_levenshtein(other, key);
            let own = nearest(key, tables().flat_map(|table| table.keys()));
            // Short operators, such as `is` and `mode`, are near too many fair keys.
            let mut operators =
                OPERATORS.iter().map(|entry| entry.name).filter(|name| name.len() > 4);
            let operator = operators.find(|name| distance(name) == 1).map(String::from);
            return own.filter(|own| distance(own) <= 2).or(operator).map_or(Ok(()), |meant| {
                Err(Mismatch::undecided(format!(
                    "no item with the key `{key}`; did you mean `{meant}`?"
                )))
            });
        }
        values = found;
    }
    match &check.test {
        Test::Any(alternatives) => {
            alternatives.iter().flatten().try_for_each(|check| refuse_misspelt_key(check, &values))
        }
        Test::Items(_, checks) => {
            let items: Vec<_> =
                values.iter().filter_map(|value| value.as_array()).flatten().collect();
            checks.iter().try_for_each(|check| refuse_misspelt_key(check, &items))
        }
        _ => Ok(()),
    }
}
