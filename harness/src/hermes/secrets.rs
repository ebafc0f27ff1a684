//! Which values of a file or of the environment are secrets.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::text::pattern;
use crate::yaml;

/// A shorter value would turn up by chance.
const MIN_LENGTH: usize = 8;
/// The source of a secret that is in no file.
pub const ENVIRONMENT: &str = "the environment";

#[derive(Clone, Debug, PartialEq)]
pub struct Secret {
    pub source: String,
    pub name: String,
    pub value: String,
}

impl Secret {
    /// The value if its name says that it is one, or else the password of the URL that it is.
    pub fn of(source: &str, name: &str, value: &str) -> Option<Self> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"((?i:(^|[_.-]|api)key|token|secret|password|passwd)|[a-z]Key)$")
        });
        static PASSWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/:@\s]*:([^/\s]+)@"));
        // What only points at a secret, a key of the keyboard, and what stands in for a secret.
        static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?ix) ^(\$\{|op://|~/|/(home|tmp|etc)/) | ^(ctrl|alt|shift|cmd|meta|super|option)[+-]
                | ^<.*>$ | (^|[_-])(your|changeme|placeholder|x{4,}|here$|(change|replace)[_-]?me)([_-]|$)",
            )
        });
        let is_named = NAME.is_match(name) && !name.to_lowercase().contains("public");
        let password = PASSWORD.captures(value).and_then(|url| Some(url.get(1)?.as_str()));
        let value = password.or(is_named.then_some(value))?;
        (value.len() >= MIN_LENGTH && !HARMLESS.is_match(value)).then(|| Self {
            source: source.into(),
            name: name.into(),
            value: value.into(),
        })
    }

    /// Of JSON, YAML, or lines as `.env` has them.
    pub fn all_in(source: &str, text: &str) -> Vec<Self> {
        let mut named = Vec::new();
        match serde_json::from_str(text).ok().or_else(|| yaml::parse(text).ok()) {
            Some(value @ (Value::Object(_) | Value::Array(_))) if !source.ends_with(".env") => {
                named_texts(&value, "", &mut named)
            }
            _ => named.extend(text.lines().filter_map(variable)),
        }
        named.iter().filter_map(|(name, value)| Self::of(source, name, value)).collect()
    }
}

fn named_texts(value: &Value, name: &str, found: &mut Vec<(String, String)>) {
    match value {
        Value::Object(table) => table.iter().for_each(|(key, one)| named_texts(one, key, found)),
        Value::Array(items) => items.iter().for_each(|item| named_texts(item, name, found)),
        Value::String(text) => found.push((name.into(), text.clone())),
        _ => {}
    }
}

/// The name and value on a line of `.env`, without quotes or a comment.
fn variable(line: &str) -> Option<(String, String)> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"^\W*?(?:export\s+)?(\w+)\s*=\s*(?:"(.*?)"|'(.*?)'|(.*?))\s*(?:\s#.*)?$"#)
    });
    let (_, [name, value]) = LINE.captures(line)?.extract();
    (!line.trim_start().starts_with('#')).then(|| (name.into(), value.into()))
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("A_KEY=abcd efgh", Some("abcd efgh"))]
    #[case("A_KEY=abcd#efgh # shop", Some("abcd#efgh"))]
    #[case("\u{feff}export A_KEY = 'abc # def' # shop ", Some("abc # def"))]
    #[case(r#"{"shop": {"token": "abcd=efgh"}}"#, Some("abcd=efgh"))]
    #[case("URL=postgres://me:abcdefgh@db/x", Some("abcdefgh"))]
    #[case("PGPASSWORD=abcdefgh", Some("abcdefgh"))]
    #[case(r#"{"accessKey": "abcdefgh", "monkey": "ijklmnop"}"#, Some("abcdefgh"))]
    #[case(" # A_KEY=abcdefgh", None)]
    #[case("A_KEY=op://Private/Mail/key", None)]
    #[case("A_KEY=your-key-here", None)]
    #[case("voice: {record_key: ctrl+space}", None)]
    fn a_secret_is_known_by_its_name_or_place(#[case] text: &str, #[case] value: Option<&str>) {
        let found = super::Secret::all_in("file", text).pop();
        assert_eq!(found.map(|secret| secret.value).as_deref(), value);
    }
}
