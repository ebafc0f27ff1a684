//! Follows a check's path from the observation to the thing that it tests.

use std::borrow::Cow;
use std::io::{self, Read};

use serde_json::{Map, Value};

use crate::outcome::Observation;
use crate::scenario::check::Segment;
use crate::tree::Files;
use crate::yaml;

const MAX_ARCHIVE_BYTES: u64 = 64 << 20;

#[derive(Clone)]
pub enum Subject<'a> {
    Fields(&'a Observation),
    Value(Cow<'a, Value>),
    File(String),
    Missing,
}

/// An `Err` in here says what was seen, and misses every check.
impl<'a> Subject<'a> {
    /// TOML cannot say null, so null counts as missing.
    pub fn of(value: &'a Value) -> Self {
        if value.is_null() { Self::Missing } else { Self::Value(Cow::Borrowed(value)) }
    }

    fn owned(value: impl Into<Value>) -> Self {
        Some(value.into())
            .filter(|value| !value.is_null())
            .map_or(Self::Missing, |value| Self::Value(Cow::Owned(value)))
    }

    pub fn follow(self, segment: &Segment, files: &dyn Files) -> Result<Self, String> {
        let info = |path: &str| files.inspect(path).map_err(unreadable);
        Ok(match (segment, &self) {
            (Segment::File(path), _) => Self::File(path.clone()),
            (_, Self::Missing) => Self::Missing,
            (Segment::Key(key), Self::Fields(fields)) => {
                fields.get(key).map_or(Self::Missing, Self::of)
            }
            (Segment::Key(key), Self::Value(Cow::Borrowed(value))) => {
                member(value, key).map_or(Self::Missing, Self::of)
            }
            (Segment::Key(key), Self::Value(value)) => Self::owned(member(value, key).cloned()),
            (Segment::Link, Self::File(path)) => {
                Self::owned(info(path)?.and_then(|info| info.link))
            }
            (Segment::Mode, Self::File(path)) => Self::owned(
                info(path)?.and_then(|info| info.mode).map(|mode| format!("{mode:03o}")),
            ),
            (_, Self::File(path)) if info(path)?.is_none() => Self::Missing,
            (Segment::Sql(sql), Self::File(path)) => {
                Self::owned(files.query(path, sql).map_err(unreadable)?)
            }
            (Segment::Archive, Self::File(path)) => {
                Self::owned(files.read(path).and_then(|bytes| archive(&bytes)).map_err(unreadable)?)
            }
            (segment, _) => Self::owned(convert(segment, &*self.value(files)?)?),
        })
    }

    pub fn exists(&self, files: &dyn Files) -> Result<bool, String> {
        match self {
            Self::File(path) => Ok(files.inspect(path).map_err(unreadable)?.is_some()),
            other => Ok(!matches!(other, Self::Missing)),
        }
    }

    /// A file stands for its text, and a folder for the list of its names.
    pub fn value(&self, files: &dyn Files) -> Result<Cow<'_, Value>, String> {
        match self {
            Self::Value(value) => Ok(Cow::Borrowed(value)),
            Self::File(path) => {
                match files.inspect(path).map_err(unreadable)?.ok_or("no such file")?.children {
                    Some(names) => Ok(Cow::Owned(names.into())),
                    None => Ok(Cow::Owned(
                        String::from_utf8_lossy(&files.read(path).map_err(unreadable)?).into(),
                    )),
                }
            }
            Self::Fields(_) | Self::Missing => Err("nothing".into()),
        }
    }
}

fn unreadable(error: io::Error) -> String {
    format!("nothing readable ({error})")
}

/// A negative index counts from the end.
fn member<'v>(value: &'v Value, key: &str) -> Option<&'v Value> {
    match (value, key.parse::<isize>()) {
        (Value::Array(items), Ok(index)) if index < 0 => {
            items.get(items.len().checked_add_signed(index)?)
        }
        (Value::Array(items), Ok(index)) => items.get(index.unsigned_abs()),
        _ => value.get(key),
    }
}

fn convert(segment: &Segment, value: &Value) -> Result<Value, String> {
    match (segment, value) {
        (Segment::Length, Value::Array(items)) => Ok(items.len().into()),
        (Segment::Length, Value::Object(table)) => Ok(table.len().into()),
        (Segment::Length, Value::String(text)) => Ok(text.chars().count().into()),
        (Segment::Json, Value::String(text)) => {
            serde_json::from_str(text).map_err(|_| "text that is not JSON".into())
        }
        (Segment::Yaml, Value::String(text)) => {
            yaml::parse(text).map_err(|_| "text that is not YAML".into())
        }
        _ => Err(value.to_string()),
    }
}

/// The members of a tar archive, gzipped or not: each name with its text.
fn archive(bytes: &[u8]) -> io::Result<Value> {
    let plain: Box<dyn Read> = if bytes.starts_with(b"\x1f\x8b") {
        Box::new(flate2::read::GzDecoder::new(bytes))
    } else {
        Box::new(bytes)
    };
    let mut members = Map::new();
    let mut archive = tar::Archive::new(plain.take(MAX_ARCHIVE_BYTES));
    for member in archive.entries()? {
        let (mut member, mut contents) = (member?, Vec::new());
        member.by_ref().take(MAX_ARCHIVE_BYTES).read_to_end(&mut contents)?;
        let name = String::from_utf8_lossy(&member.path_bytes()).trim_end_matches('/').to_owned();
        members.insert(name, String::from_utf8_lossy(&contents).into());
    }
    if archive.into_inner().limit() == 0 {
        return Err(io::Error::other(format!(
            "it unpacks to more than {} MiB",
            MAX_ARCHIVE_BYTES >> 20
        )));
    }
    Ok(members.into())
}
