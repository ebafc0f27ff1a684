//! Writes YAML that both dialects read back as the same value.
//!
//! Stored snapshots show the library's layout and quoting, so those stay. The library follows
//! YAML 1.2, and each scalar that Hermes would read otherwise is then spelt anew.

use serde_json::Value;

use super::Dialect;
use super::document::{NodeKind, YamlDocument};
use super::scalar::{self, ScalarType};
use super::splice::{self, Splice};

/// What one scalar of the output must mean.
enum Intended<'v> {
    Text(&'v str),
    Float(f64),
    Date(&'v toml::value::Datetime),
    /// Null, a boolean or an integer, which all versions of YAML spell alike.
    Other,
}

pub fn write(value: &Value) -> Result<String, String> {
    write_as(value, meanings(value))
}

pub fn write_toml(table: &toml::Table) -> Result<String, String> {
    let value = toml::Value::Table(table.clone());
    write_as(&shape(&value), toml_meanings(&value))
}

fn meanings(value: &Value) -> Vec<Intended<'_>> {
    match value {
        Value::Object(table) => (table.iter())
            .flat_map(|(key, value)| [Intended::Text(key)].into_iter().chain(meanings(value)))
            .collect(),
        Value::Array(items) => items.iter().flat_map(meanings).collect(),
        Value::String(text) => vec![Intended::Text(text)],
        _ => {
            vec![value.as_f64().filter(|_| value.is_f64()).map_or(Intended::Other, Intended::Float)]
        }
    }
}

fn toml_meanings(value: &toml::Value) -> Vec<Intended<'_>> {
    match value {
        toml::Value::Table(table) => (table.iter())
            .flat_map(|(key, value)| [Intended::Text(key)].into_iter().chain(toml_meanings(value)))
            .collect(),
        toml::Value::Array(items) => items.iter().flat_map(toml_meanings).collect(),
        toml::Value::String(text) => vec![Intended::Text(text)],
        toml::Value::Float(number) => vec![Intended::Float(*number)],
        toml::Value::Datetime(date) => vec![Intended::Date(date)],
        _ => vec![Intended::Other],
    }
}

/// Null holds the place of what JSON lacks: dates, inf and nan.
fn shape(value: &toml::Value) -> Value {
    match value {
        toml::Value::Table(table) => table.iter().map(|(key, value)| (key, shape(value))).collect(),
        toml::Value::Array(items) => items.iter().map(shape).collect(),
        toml::Value::String(text) => text.as_str().into(),
        toml::Value::Integer(number) => (*number).into(),
        toml::Value::Float(number) => (*number).into(),
        toml::Value::Boolean(flag) => (*flag).into(),
        toml::Value::Datetime(_) => Value::Null,
    }
}

fn write_as(shape: &Value, meanings: Vec<Intended>) -> Result<String, String> {
    let options = serde_saphyr::ser_options! { quote_all: true, prefer_block_scalars: false };
    let draft =
        serde_saphyr::to_string_with_options(shape, options).map_err(|error| error.to_string())?;
    let document = YamlDocument::parse(&draft).map_err(|error| error.to_string())?;
    let scalars = document.nodes.iter().filter_map(|node| match &node.kind {
        NodeKind::Scalar { text, is_plain } => {
            let [old, new] = [Dialect::PyYaml, Dialect::Ruamel]
                .map(|dialect| ScalarType::of(text, *is_plain, None, dialect));
            Some((node.range.clone(), text, old.filter(|_| old == new)))
        }
        _ => None,
    });
    let splices = scalars.zip(meanings).filter_map(|((range, written, kind), meaning)| {
        let is_legible = !draft[range.clone()].contains(|c| c == '\t' || scalar::needs_escape(c));
        let text = match meaning {
            Intended::Text(text)
                if kind != Some(ScalarType::Text) || written != text || !is_legible =>
            {
                scalar::quote(text)
            }
            Intended::Float(number) if kind != Some(ScalarType::Float) => float(number),
            Intended::Date(date) => timestamp(*date),
            _ => return None,
        };
        Some(Splice { range, text })
    });
    Ok(splice::apply(&draft, splices.collect()))
}

/// YAML 1.1 needs a point, and a sign on the exponent.
fn float(number: f64) -> String {
    let text = format!("{number:?}").to_lowercase();
    match text.split_once('e') {
        Some((digits, exponent)) => {
            let point = if digits.contains('.') { "" } else { ".0" };
            let sign = if exponent.starts_with('-') { "" } else { "+" };
            format!("{digits}{point}e{sign}{exponent}")
        }
        None => text.replace("inf", ".inf").replace("nan", ".nan"),
    }
}

fn timestamp(mut date: toml::value::Datetime) -> String {
    if let Some(time) = &mut date.time {
        time.second.get_or_insert(0);
    }
    // YAML has no type for a time of day, and would take it for a number in base 60.
    if date.date.is_some() { date.to_string() } else { scalar::quote(&date.to_string()) }
}
