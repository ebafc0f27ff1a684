//! Follows a check's path from the observation to the thing that it tests.

use std::borrow::Cow;

use serde_json::Value;

use super::check::{OPERATORS, Segment};
use super::near_miss::other_spelling;
use crate::error::nearest;
use crate::text::shorten;
use crate::tree::{Files, Unreadable, archive};
use crate::yaml;

#[derive(Clone)]
pub enum Operand<'a> {
    Value(Cow<'a, Value>),
    File(String),
    Missing(Absence),
}

/// Why a path led to nothing.
#[derive(Clone, Default)]
pub enum Absence {
    #[default]
    Plain,
    /// What stands where a table or a list would have to be.
    Below(String),
    /// It is there under another spelling, or all that it could be in is missing. With the fix.
    NearMiss(String),
}

/// Why a check does not hold.
pub struct Mismatch {
    /// What was seen in place of the expected.
    pub seen: String,
    pub evidence: Option<String>,
    /// The line in which something unwanted was found.
    pub matched: Option<String>,
    /// The check could not be evaluated, so it says nothing of Hermes.
    pub is_undecided: bool,
}

impl Mismatch {
    pub fn seen(seen: impl ToString) -> Self {
        Self { seen: seen.to_string(), evidence: None, matched: None, is_undecided: false }
    }

    pub fn undecided(seen: impl ToString) -> Self {
        Self { is_undecided: true, ..Self::seen(seen) }
    }

    pub fn wrong_type(value: &Value, wanted: &str) -> Self {
        Self::undecided(format!("{}, which is not {wanted}", shorten(&value.to_string(), 200)))
    }

    pub fn with(self, evidence: String) -> Self {
        Self { evidence: Some(evidence), ..self }
    }

    /// The failures of all the alternatives of an `any`, as one.
    pub fn join(all: Vec<Self>) -> Self {
        let evidence: Vec<_> = all.iter().filter_map(|one| one.evidence.as_deref()).collect();
        Self {
            seen: all.iter().map(|one| one.seen.as_str()).collect::<Vec<_>>().join("; "),
            evidence: (!evidence.is_empty()).then(|| evidence.join("\n")),
            matched: all.iter().find_map(|one| one.matched.clone()),
            is_undecided: all.iter().any(|one| one.is_undecided),
        }
    }
}

impl From<Unreadable> for Mismatch {
    fn from(cause: Unreadable) -> Self {
        match cause {
            Unreadable::Missing(cause) => Self::seen(cause),
            Unreadable::Damaged(cause) => Self::seen(format!("nothing readable ({cause})")),
            Unreadable::Refused(cause) => Self::undecided(format!("nothing readable ({cause})")),
        }
    }
}

impl<'a> Operand<'a> {
    const NOTHING: Self = Self::Missing(Absence::Plain);

    /// TOML cannot say null, so null counts as missing.
    pub fn of(value: &'a Value) -> Self {
        if value.is_null() { Self::NOTHING } else { Self::Value(Cow::Borrowed(value)) }
    }

    fn owned(value: impl Into<Value>) -> Self {
        Some(value.into())
            .filter(|value| !value.is_null())
            .map_or(Self::NOTHING, |value| Self::Value(Cow::Owned(value)))
    }

    pub fn follow(self, segment: &Segment, files: &dyn Files) -> Result<Self, Mismatch> {
        Ok(match (segment, &self) {
            (Segment::File(path), _) => Self::File(path.clone()),
            (_, Self::Missing(_)) => self,
            (Segment::Key(key), Self::Value(value))
                if member(value, key)?.is_none_or(Value::is_null) =>
            {
                Self::Missing(absence(value, key))
            }
            (Segment::Key(key), Self::Value(Cow::Borrowed(value))) => {
                member(value, key)?.map_or(Self::NOTHING, Self::of)
            }
            (Segment::Key(key), Self::Value(value)) => Self::owned(member(value, key)?.cloned()),
            (Segment::Link, Self::File(path)) => {
                Self::owned(files.inspect(path)?.and_then(|info| info.link))
            }
            (Segment::Mode, Self::File(path)) => Self::owned(
                files.inspect(path)?.and_then(|info| info.mode).map(|mode| format!("{mode:03o}")),
            ),
            (_, Self::File(path)) if files.inspect(path)?.is_none() => Self::NOTHING,
            (Segment::Sql(sql), Self::File(path)) => Self::owned(files.query(path, sql)?),
            (Segment::Archive, Self::File(path)) => {
                let text = |(name, bytes): (String, Vec<u8>)| {
                    (name, String::from_utf8_lossy(&bytes).into_owned())
                };
                Self::owned(Value::from_iter(
                    archive::members(&files.read(path)?)?.into_iter().map(text),
                ))
            }
            (segment, _) => Self::owned(convert(segment, &*self.value(files)?)?),
        })
    }

    pub fn exists(&self, files: &dyn Files) -> Result<bool, Mismatch> {
        match self {
            Self::File(path) => Ok(files.inspect(path)?.is_some()),
            other => Ok(!matches!(other, Self::Missing(_))),
        }
    }

    /// A file stands for its text, and a folder for the list of its names.
    pub fn value(&self, files: &dyn Files) -> Result<Cow<'_, Value>, Mismatch> {
        match self {
            Self::Value(value) => Ok(Cow::Borrowed(value)),
            Self::File(path) => {
                let info = files.inspect(path)?.ok_or_else(|| Mismatch::seen("no such file"))?;
                Ok(Cow::Owned(match info.children {
                    Some(names) => names.into(),
                    None => String::from_utf8_lossy(&files.read(path)?).into(),
                }))
            }
            Self::Missing(Absence::Plain) => Err(Mismatch::seen("nothing")),
            Self::Missing(Absence::Below(why) | Absence::NearMiss(why)) => {
                Err(Mismatch::seen("nothing").with(why.clone()))
            }
        }
    }
}

fn absence(parent: &Value, key: &str) -> Absence {
    match parent {
        Value::Object(_) => other_spelling(parent, key).map_or(Absence::Plain, Absence::NearMiss),
        Value::Array(_) if key.parse::<isize>().is_ok() => Absence::Plain,
        _ => Absence::Below(format!(
            "there is no `{key}` in {}, which is no table",
            shorten(&parent.to_string(), 200)
        )),
    }
}

/// A negative index counts from the end.
pub fn member<'v>(value: &'v Value, key: &str) -> Result<Option<&'v Value>, Mismatch> {
    match (value, key.parse::<isize>()) {
        (Value::Array(items), Ok(index)) if index < 0 => {
            Ok(items.len().checked_add_signed(index).and_then(|index| items.get(index)))
        }
        (Value::Array(items), Ok(index)) => Ok(items.get(index.unsigned_abs())),
        (Value::Object(table), _) => Ok(table.get(key)),
        // Only a table has keys, so here one that looks like an operator was meant for one.
        _ => match nearest(key, OPERATORS.iter().map(|entry| entry.name))
            .filter(|meant| strsim::damerau_levenshtein(meant, key) <= 2)
        {
            Some(meant) => Err(Mismatch::undecided(format!(
                "{}, which has no key `{key}`; did you mean `{meant}`?",
                shorten(&value.to_string(), 200)
            ))),
            None => Ok(None),
        },
    }
}

fn convert(segment: &Segment, value: &Value) -> Result<Value, Mismatch> {
    match (segment, value) {
        (Segment::Length, Value::Array(items)) => Ok(items.len().into()),
        (Segment::Length, Value::Object(table)) => Ok(table.len().into()),
        (Segment::Length, Value::String(text)) => Ok(text.chars().count().into()),
        (Segment::Length, _) => Err(Mismatch::wrong_type(value, "a text, list or table")),
        (Segment::Json, Value::String(text)) => serde_json::from_str(text).map_err(|error| {
            Mismatch::seen("text that is not JSON").with(format!("{error}:\n{text}"))
        }),
        (Segment::Yaml(dialect), Value::String(text)) => {
            dialect.parse(text).map_err(|error| match error {
                yaml::YamlError::TooLarge(limit) => Mismatch::undecided(limit),
                yaml::YamlError::Invalid(error) => {
                    Mismatch::seen("text that is not YAML").with(format!("{error}:\n{text}"))
                }
            })
        }
        _ => Err(Mismatch::wrong_type(value, "a text")),
    }
}
