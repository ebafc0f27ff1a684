//! Shapes of TOML value that serde has no word for. Each keeps its place in the file.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use toml::Spanned;

use crate::error::Mistake;

/// A value and where it stands.
#[derive(Clone, Debug)]
pub struct At<T> {
    pub value: T,
    pub span: Range<usize>,
}

impl<T> At<T> {
    pub fn mistake(&self, message: impl Into<String>, help: impl Into<String>) -> Mistake {
        Mistake::new(self.span.clone(), message, help)
    }
}

impl At<String> {
    pub fn unknown<S: AsRef<str>>(
        &self,
        kind: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Mistake {
        Mistake::unknown(self.span.clone(), kind, &self.value, known)
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<T>::deserialize(deserializer)?;
        Ok(Self { span: spanned.span(), value: spanned.into_inner() })
    }
}

/// A table, in the file's order.
#[derive(Clone, Debug)]
pub struct Table<T>(pub Vec<(At<String>, T)>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
            type Value = Table<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a table")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Table<T>, A::Error> {
                let mut entries: Vec<(At<String>, T)> = Vec::new();
                while let Some(entry) = map.next_entry()? {
                    entries.push(entry);
                }
                entries.sort_by_key(|(key, _)| key.span.start);
                Ok(Table(entries))
            }
        }

        deserializer.deserialize_map(Entries(PhantomData))
    }
}

/// A string, number or boolean, or else a list or table of the shape `T`.
#[derive(Clone, Debug)]
pub enum PlainOr<T> {
    Plain(Value),
    Other(T),
}

/// Any value.
#[derive(Clone, Debug)]
pub enum Node {
    Plain(Value),
    List(Vec<At<Node>>),
    Table(Table<At<Node>>),
}

/// What a visitor of any value needs to know of the type that it makes.
trait Any<'de>: Sized {
    fn plain(value: Value) -> Self;
    fn list<A: SeqAccess<'de>>(list: A) -> Result<Self, A::Error>;
    fn table<A: MapAccess<'de>>(table: A) -> Result<Self, A::Error>;
}

struct AnyVisitor<T>(PhantomData<T>);

impl<'de, T: Any<'de>> Visitor<'de> for AnyVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<T, E> {
        Ok(T::plain(value.into()))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<T, E> {
        Ok(T::plain(value.into()))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<T, E> {
        // JSON would turn these into null, which counts as missing.
        if !value.is_finite() {
            return Ok(T::plain(value.to_string().into()));
        }
        Ok(T::plain(value.into()))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<T, E> {
        Ok(T::plain(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<T, A::Error> {
        T::list(list)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<T, A::Error> {
        T::table(table)
    }
}

impl<'de, T: Deserialize<'de>> Any<'de> for PlainOr<T> {
    fn plain(value: Value) -> Self {
        Self::Plain(value)
    }

    fn list<A: SeqAccess<'de>>(list: A) -> Result<Self, A::Error> {
        T::deserialize(SeqAccessDeserializer::new(list)).map(Self::Other)
    }

    fn table<A: MapAccess<'de>>(table: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(table)).map(Self::Other)
    }
}

impl<'de> Any<'de> for Node {
    fn plain(value: Value) -> Self {
        Self::Plain(value)
    }

    fn list<A: SeqAccess<'de>>(list: A) -> Result<Self, A::Error> {
        Deserialize::deserialize(SeqAccessDeserializer::new(list)).map(Self::List)
    }

    fn table<A: MapAccess<'de>>(table: A) -> Result<Self, A::Error> {
        Deserialize::deserialize(MapAccessDeserializer::new(table)).map(Self::Table)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for PlainOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyVisitor(PhantomData))
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyVisitor(PhantomData))
    }
}

impl Node {
    pub fn to_json(&self) -> Value {
        match self {
            Self::Plain(value) => value.clone(),
            Self::List(items) => items.iter().map(|item| item.to_json()).collect(),
            Self::Table(table) => {
                table.0.iter().map(|(key, item)| (key.value.clone(), item.to_json())).collect()
            }
        }
    }
}

/// A table of checks.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(transparent)]
pub struct CheckTable(pub Table<At<Node>>);

impl JsonSchema for CheckTable {
    fn schema_name() -> Cow<'static, str> {
        "Checks".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        crate::oracle::schema::checks().try_into().unwrap_or_default()
    }
}

/// One string, or a list of them.
pub type Strings = At<PlainOr<Vec<At<String>>>>;

impl Strings {
    pub fn items(&self) -> Result<Vec<At<String>>, Mistake> {
        match &self.value {
            PlainOr::Plain(Value::String(one)) => {
                Ok(vec![At { value: one.clone(), span: self.span.clone() }])
            }
            PlainOr::Plain(_) => {
                Err(self.mistake("this must be a string or a list of strings", "put it in quotes"))
            }
            PlainOr::Other(many) => Ok(many.clone()),
        }
    }
}

/// The schemas of these wrappers are written in place of their uses.
macro_rules! inline_schema {
    ($type:ty $(where $item:ident)?, |$generator:pat_param| $schema:expr) => {
        impl$(<$item: JsonSchema>)? JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

inline_schema!(At<T> where T, |generator| generator.subschema_for::<T>());
inline_schema!(Node, |_| json_schema!({}));
inline_schema!(Table<T> where T, |generator| {
    json_schema!({ "type": "object", "additionalProperties": generator.subschema_for::<T>() })
});
inline_schema!(PlainOr<T> where T, |generator| {
    json_schema!({ "anyOf": [{ "type": ["string", "boolean"] }, generator.subschema_for::<T>()] })
});
