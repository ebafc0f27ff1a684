//! Reads `expect`, `require`, `absent_if` and `until` into a flat list of checks.

use regex::Regex;
use serde_json::Value;

use super::context::Context;
use super::setup::parse_mode;
use super::shapes::{At, Node, Table};
use crate::error::Mistake;

const OPERATORS: [&str; 13] = [
    "is", "not", "contains", "lacks", "matches", "exists", "any", "each", "some", "none", "length",
    "json", "yaml",
];
const FILE_OPERATORS: [&str; 7] =
    ["link", "same_as", "unchanged", "mode", "only", "archive", "sql"];

#[derive(Clone, Debug)]
pub struct Check {
    /// As it is written, such as `files."~/x".exists`.
    pub name: String,
    pub line: usize,
    /// The way from the observation to what is tested.
    pub path: Vec<Segment>,
    pub test: Test,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    Key(String),
    File(String),
    Length,
    Json,
    Yaml,
    Link,
    Mode,
    Archive,
    Sql(String),
}

#[derive(Clone, Debug)]
pub enum Test {
    Is(Value),
    Not(Value),
    Contains(Vec<Value>),
    Lacks(Vec<Value>),
    Matches(Regex),
    Exists(bool),
    SameAs(String),
    Unchanged(bool),
    Only(Vec<String>),
    /// All the checks of one alternative hold.
    Any(Vec<Vec<Check>>),
    /// For how many items of a list all the checks hold.
    Items(Quantity, Vec<Check>),
}

#[derive(Clone, Copy, Debug)]
pub enum Quantity {
    Each,
    Some,
    None,
}

impl Check {
    /// Whether it needs a listing of the whole home.
    pub fn compares_trees(&self) -> bool {
        match &self.test {
            Test::Any(alternatives) => alternatives.iter().flatten().any(Self::compares_trees),
            test => matches!(test, Test::SameAs(_) | Test::Unchanged(_)),
        }
    }

    /// The checks on one field of the observation, those inside `any` included.
    pub fn on_field<'c>(checks: impl IntoIterator<Item = &'c Self>, field: &str) -> Vec<&'c Self> {
        let relevant = |check: &'c Self| match (check.path.first(), &check.test) {
            (Some(Segment::Key(key)), _) if key == field => vec![check],
            (None, Test::Any(alternatives)) => {
                Self::on_field(alternatives.iter().flatten().collect::<Vec<_>>(), field)
            }
            _ => Vec::new(),
        };
        checks.into_iter().flat_map(relevant).collect()
    }
}

/// What the keys of a table of checks can be.
#[derive(Clone, Copy, PartialEq)]
enum Place<'f> {
    /// The fields of an observation.
    Top(&'f [&'f str]),
    /// Operators, and these fields only.
    Record(&'f [&'f str]),
    /// Operators only.
    Text,
    File,
    /// Operators, or fields of any name.
    Open,
}

#[derive(Clone)]
struct Cursor<'a> {
    context: &'a Context<'a>,
    place: Place<'a>,
    name: String,
    path: Vec<Segment>,
}

pub fn read(
    table: Option<&Table<At<Node>>>,
    fields: &[&str],
    context: &Context,
) -> Result<Vec<Check>, Mistake> {
    let top = Cursor { context, place: Place::Top(fields), name: String::new(), path: Vec::new() };
    table.map_or(Ok(Vec::new()), |table| top.table(table))
}

/// Whether a table says `exit = "any"`, which lifts the need for exit 0 and checks nothing.
pub fn allows_any_exit(table: Option<&Table<At<Node>>>) -> bool {
    table.is_some_and(|table| table.0.iter().any(|(key, value)| is_any_exit(key, value)))
}

fn is_any_exit(key: &str, value: &Node) -> bool {
    key == "exit" && matches!(value, Node::Plain(text) if text == "any")
}

impl<'a> Cursor<'a> {
    fn below(&self, key: &str, segment: Option<Segment>, place: Place<'a>) -> Self {
        let is_bare =
            !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let key = if is_bare { key.into() } else { Value::from(key).to_string() };
        let name = if self.name.is_empty() { key } else { format!("{}.{key}", self.name) };
        Self {
            context: self.context,
            place,
            name,
            path: self.path.iter().cloned().chain(segment).collect(),
        }
    }

    fn check(&self, at: &At<Node>, test: Test) -> Vec<Check> {
        vec![Check {
            name: self.name.clone(),
            line: self.context.line(&at.span),
            path: self.path.clone(),
            test,
        }]
    }

    fn node(&self, node: &At<Node>) -> Result<Vec<Check>, Mistake> {
        match &node.value {
            Node::Table(table) if table.0.is_empty() => Err(cannot_fail(node)),
            Node::Table(table) => self.table(table),
            literal => Ok(self.check(node, Test::Is(self.literal(node, literal)?))),
        }
    }

    fn literal(&self, at: &At<Node>, literal: &Node) -> Result<Value, Mistake> {
        match (self.path.last(), literal.to_json()) {
            (Some(Segment::Mode), mode) => {
                let mode = At {
                    value: mode.as_str().unwrap_or_default().to_owned(),
                    span: at.span.clone(),
                };
                Ok(format!("{:03o}", parse_mode(&mode)?).into())
            }
            (_, value) => Ok(value),
        }
    }

    fn table(&self, table: &Table<At<Node>>) -> Result<Vec<Check>, Mistake> {
        let mut checks = Vec::new();
        for (key, value) in &table.0 {
            checks.extend(match self.place {
                Place::Top(_) if is_any_exit(key, value) => Vec::new(),
                Place::Top(fields) if key.value != "any" => self.field(key, value, fields)?,
                Place::File if FILE_OPERATORS.contains(&key.as_str()) => {
                    self.file_operator(key, value)?
                }
                _ if OPERATORS.contains(&key.as_str()) => self.operator(key, value)?,
                Place::File => {
                    return Err(key.unknown("check", OPERATORS.iter().chain(&FILE_OPERATORS)));
                }
                Place::Text => return Err(key.unknown("check", OPERATORS)),
                Place::Record(fields) if !fields.contains(&key.as_str()) => {
                    return Err(key.unknown("field", fields.iter().chain(&OPERATORS)));
                }
                _ => self
                    .below(key, Some(Segment::Key(key.value.clone())), Place::Open)
                    .node(value)?,
            });
        }
        Ok(checks)
    }

    fn field(
        &self,
        key: &At<String>,
        value: &At<Node>,
        fields: &[&str],
    ) -> Result<Vec<Check>, Mistake> {
        if !fields.contains(&key.as_str()) {
            return Err(key.unknown("field of this step", fields));
        }
        let segment = Some(Segment::Key(key.value.clone()));
        let (names, members): (_, &[&str]) = match key.as_str() {
            "files" => {
                return self.members(key, value, |path| {
                    let path = self.context.home_path(path)?;
                    Ok(self.below(key, None, Place::Open).below(
                        &path,
                        Some(Segment::File(path.clone())),
                        Place::File,
                    ))
                });
            }
            "stubs" => (&self.context.stubs, &["requests"]),
            "commands" => (&self.context.commands, &["calls"]),
            "access" => {
                return self
                    .below(key, segment, Place::Record(&["read", "written", "connections"]))
                    .node(value);
            }
            "exit" | "signal" | "stdout" | "stderr" | "prompt" | "screen" => {
                return self.below(key, segment, Place::Text).node(value);
            }
            _ => return self.below(key, segment, Place::Open).node(value),
        };
        self.members(key, value, |name| match names.contains(name) {
            true => Ok(self.below(key, segment.clone(), Place::Open).below(
                name,
                Some(Segment::Key(name.value.clone())),
                Place::Record(members),
            )),
            false => Err(name.unknown(key.trim_end_matches('s'), names)),
        })
    }

    /// For a table whose keys are paths, names or queries, and never operators.
    fn members(
        &self,
        key: &At<String>,
        value: &At<Node>,
        cursor: impl Fn(&At<String>) -> Result<Self, Mistake>,
    ) -> Result<Vec<Check>, Mistake> {
        let Node::Table(table) = &value.value else {
            return Err(value.mistake(
                format!("`{}` takes a table", key.value),
                format!("write {}.\"...\" = ...", key.value),
            ));
        };
        let checks: Result<Vec<_>, _> =
            table.0.iter().map(|(name, value)| cursor(name)?.node(value)).collect();
        Ok(checks?.concat())
    }

    fn operator(&self, key: &At<String>, value: &At<Node>) -> Result<Vec<Check>, Mistake> {
        // The checks inside `any` and `each` start from what those are applied to.
        let inner = |place| Self { place, name: String::new(), path: Vec::new(), ..self.clone() };
        let items =
            |quantity| Ok::<_, Mistake>(Test::Items(quantity, inner(Place::Open).node(value)?));
        let test = match key.as_str() {
            "length" => return self.below(key, Some(Segment::Length), Place::Text).node(value),
            "json" => return self.below(key, Some(Segment::Json), Place::Open).node(value),
            "yaml" => return self.below(key, Some(Segment::Yaml), Place::Open).node(value),
            "is" => Test::Is(self.literal(value, value)?),
            "not" => Test::Not(self.literal(value, value)?),
            "contains" => Test::Contains(needles(value)?),
            "lacks" => Test::Lacks(needles(value)?),
            "matches" => Test::Matches(Regex::new(&text(value)?).map_err(|error| {
                let cause =
                    error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
                value.mistake(
                    format!("this is not a regular expression: {cause}"),
                    "escape it with \\ in a '...' string",
                )
            })?),
            "exists" => Test::Exists(flag(value)?),
            "each" => items(Quantity::Each)?,
            "some" => items(Quantity::Some)?,
            "none" => items(Quantity::None)?,
            _ => {
                let Node::List(alternatives) = &value.value else {
                    return Err(
                        value.mistake("`any` takes a list", "write any = [{ ... }, { ... }]")
                    );
                };
                let read: Vec<_> = alternatives
                    .iter()
                    .map(|one| inner(self.place).node(one))
                    .collect::<Result<_, _>>()?;
                if read.is_empty() || read.iter().any(Vec::is_empty) {
                    return Err(cannot_fail(value));
                }
                Test::Any(read)
            }
        };
        Ok(self.below(key, None, self.place).check(value, test))
    }

    fn file_operator(&self, key: &At<String>, value: &At<Node>) -> Result<Vec<Check>, Mistake> {
        let named = self.below(key, None, Place::Open);
        let test = match key.as_str() {
            "link" => return self.below(key, Some(Segment::Link), Place::Text).node(value),
            "mode" => return self.below(key, Some(Segment::Mode), Place::Text).node(value),
            "archive" => return self.below(key, Some(Segment::Archive), Place::Open).node(value),
            "sql" => {
                return self.members(key, value, |query| {
                    Ok(named.below(query, Some(Segment::Sql(query.value.clone())), Place::Open))
                });
            }
            "same_as" => Test::SameAs(
                self.context.home_path(&At { value: text(value)?, span: value.span.clone() })?,
            ),
            "unchanged" => Test::Unchanged(flag(value)?),
            _ => match &value.value {
                Node::List(names) => Test::Only(names.iter().map(text).collect::<Result<_, _>>()?),
                _ => Test::Only(vec![text(value)?]),
            },
        };
        Ok(named.check(value, test))
    }
}

fn cannot_fail(node: &At<Node>) -> Mistake {
    node.mistake(
        "this check is empty, so it tests nothing",
        "give it something to look for, or remove it",
    )
}

fn needles(node: &At<Node>) -> Result<Vec<Value>, Mistake> {
    let needles = match node.to_json() {
        Value::Array(many) => many,
        one => vec![one],
    };
    if needles.is_empty() || needles.contains(&"".into()) {
        Err(cannot_fail(node))
    } else {
        Ok(needles)
    }
}

fn text(node: &At<Node>) -> Result<String, Mistake> {
    node.to_json()
        .as_str()
        .map(String::from)
        .ok_or_else(|| node.mistake("this must be a string", "put it in quotes"))
}

fn flag(node: &At<Node>) -> Result<bool, Mistake> {
    node.to_json()
        .as_bool()
        .ok_or_else(|| node.mistake("this must be true or false", "write it without quotes"))
}
