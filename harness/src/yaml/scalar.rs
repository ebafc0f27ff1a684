//! What a scalar means in YAML 1.1 (https://yaml.org/type/), where Hermes's loader agrees with it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Dialect;
use crate::text::pattern;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScalarType {
    Null,
    Boolean,
    Integer,
    Float,
    Timestamp,
    /// `<<`, which only a key may be.
    Merge,
    /// `=`, likewise.
    DefaultValue,
    Text,
}

static NUMERIC: LazyLock<[(ScalarType, Regex); 3]> = LazyLock::new(|| {
    let integer = "[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(:[0-5]?[0-9])*)";
    let float = r"([-+]?[0-9][0-9_]*\.[0-9_]* | \.[0-9][0-9_]*) ([eE][-+][0-9]+)?
        | [-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*
        | [-+]?\.(inf|Inf|INF) | \.(nan|NaN|NAN)";
    let timestamp = r"\d{4}-\d\d-\d\d
        | \d{4}-\d\d?-\d\d? ([Tt]|[\ \t]+) \d\d?:\d\d:\d\d(\.\d*)? ([\ \t]*(Z|[-+]\d\d?(:\d\d)?))?";
    [(ScalarType::Integer, integer), (ScalarType::Float, float), (ScalarType::Timestamp, timestamp)]
        .map(|(kind, pattern)| {
            (kind, Regex::new(&format!("(?x-u)^({pattern})$")).expect("a fixed pattern"))
        })
});

/// What ruamel takes for a number, and PyYAML for a text.
static LOOSELY_NUMERIC: LazyLock<[(ScalarType, Regex); 2]> = LazyLock::new(|| {
    let float = r"^([-+]?[0-9][0-9_]*(\.[0-9_]*)?[eE][-+]?[0-9]+|\._[0-9_]*([eE][-+][0-9]+)?)$";
    [(ScalarType::Float, pattern(float)), (ScalarType::Integer, pattern("^[-+]_[0-7_]*$"))]
});

impl ScalarType {
    /// Of a scalar with no quotes and no tag.
    pub fn of_plain(text: &str, dialect: Dialect) -> Self {
        let is_ruamel = dialect == Dialect::Ruamel;
        match text {
            "y" | "Y" | "n" | "N" if is_ruamel => Self::Boolean,
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" | "no" | "No"
            | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Self::Boolean,
            "<<" => Self::Merge,
            "=" => Self::DefaultValue,
            _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
                let more = if is_ruamel { &LOOSELY_NUMERIC[..] } else { &[] };
                let found = NUMERIC.iter().chain(more).find(|(_, pattern)| pattern.is_match(text));
                found.map_or(Self::Text, |(kind, _)| *kind)
            }
            _ => Self::Text,
        }
    }

    /// `None` for a tag that a safe loader refuses.
    pub fn of(text: &str, is_plain: bool, tag: Option<&str>, dialect: Dialect) -> Option<Self> {
        Some(match tag {
            None if !is_plain => Self::Text,
            None | Some("!") => Self::of_plain(text, dialect),
            Some("!!str" | "!!binary") => Self::Text,
            Some("!!null") => Self::Null,
            Some("!!bool") => Self::Boolean,
            Some("!!int") => Self::Integer,
            Some("!!float") => Self::Float,
            Some("!!timestamp") => Self::Timestamp,
            Some("!!merge") => Self::Merge,
            Some(_) => return None,
        })
    }

    /// What JSON cannot hold stays as its text: a date, `.inf`, `.nan`, an integer past 64 bits.
    pub fn value(self, text: &str) -> Option<Value> {
        match self {
            Self::Null => Some(Value::Null),
            Self::Boolean => match text.to_lowercase().as_str() {
                "y" | "yes" | "true" | "on" => Some(true.into()),
                "n" | "no" | "false" | "off" => Some(false.into()),
                _ => None,
            },
            Self::Integer => integer(text),
            Self::Float => float(text)
                .map(|number| if number.is_finite() { number.into() } else { text.into() }),
            Self::Timestamp => is_on_the_calendar(text).then(|| text.into()),
            Self::Merge | Self::DefaultValue => None,
            Self::Text => Some(text.into()),
        }
    }
}

/// The sign, and the rest in lower case with no `_`.
fn split_sign(text: &str) -> (i8, String) {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text).replace('_', "").to_lowercase();
    (if text.starts_with('-') { -1 } else { 1 }, digits)
}

fn integer(text: &str) -> Option<Value> {
    let (sign, digits) = split_sign(text);
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0b", rest)) => (2, rest),
        Some(("0o", rest)) => (8, rest),
        Some(("0x", rest)) => (16, rest),
        _ if digits.starts_with('0') => (8, digits.as_str()),
        _ => (10, digits.as_str()),
    };
    if digits.split(':').any(|part| part.is_empty() || !part.chars().all(|c| c.is_digit(radix))) {
        return None;
    }
    let size = digits.split(':').try_fold(0_i128, |sum, part| {
        sum.checked_mul(60)?.checked_add(i128::from_str_radix(part, radix).ok()?)
    });
    let number = size.and_then(|size| serde_json::Number::from_i128(size * i128::from(sign)));
    Some(number.map_or_else(|| text.into(), Value::Number))
}

fn float(text: &str) -> Option<f64> {
    let (sign, digits) = split_sign(text);
    let size = match digits.as_str() {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        _ => (0..).zip(digits.rsplit(':')).try_fold(0.0, |sum, (place, part)| {
            Some(sum + part.parse::<f64>().ok()? * 60_f64.powi(place))
        })?,
    };
    Some(size * f64::from(sign))
}

fn is_on_the_calendar(text: &str) -> bool {
    let mut fields = text.split(|c: char| !c.is_ascii_digit()).filter(|field| !field.is_empty());
    let [year, month, day, hour, minute, second] = [(); 6].map(|()| fields.next().unwrap_or("0"));
    let stamp = format!("{year}-{month:0>2}-{day:0>2}T{hour:0>2}:{minute:0>2}:{second:0>2}");
    // Python has neither a year 0 nor leap seconds.
    stamp.parse::<toml::value::Datetime>().is_ok() && year != "0000" && second != "60"
}

/// PyYAML refuses a file that has one of these anywhere.
pub fn is_forbidden(c: char) -> bool {
    (c.is_control() && !"\t\n\r\u{85}".contains(c)) || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// YAML 1.1 has more line breaks than later versions.
pub fn needs_escape(c: char) -> bool {
    is_forbidden(c) || matches!(c, '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// On one line, and valid as JSON too.
pub fn quote(text: &str) -> String {
    let mut quoted = String::new();
    for c in Value::from(text).to_string().chars() {
        match needs_escape(c) {
            true => quoted += &format!("\\u{:04x}", u32::from(c)),
            false => quoted.push(c),
        }
    }
    quoted
}
