//! Reads `expect`, `require`, `absent_if` and `until`, and holds each check against its field's type.

use std::sync::LazyLock;

use pep440_rs::VersionSpecifiers;
use regex::Regex;
use serde_json::Value;

use super::context::Context;
use super::shapes::{At, CheckTable, Node, Table};
use super::{known, literal};
use crate::error::{Mistake, suggest};
use crate::oracle::fields::{COUNT, FIELDS, PROSE, Text, Type};
use crate::oracle::{Check, OPERATORS, Operator, OperatorEntry, Segment, Test, vacuity};

/// A place in an observation.
#[derive(Clone)]
struct Cursor<'a> {
    context: &'a Context<'a>,
    kind: &'a Type,
    can_be_missing: bool,
    /// Whether its keys are the fields of the whole observation.
    is_top: bool,
    name: String,
    path: Vec<Segment>,
}

/// `fields` is the type of the step's observation.
pub fn read(
    table: Option<&CheckTable>,
    fields: &Type,
    context: &Context,
) -> Result<Vec<Check>, Mistake> {
    let (name, path) = Default::default();
    let top = Cursor { context, kind: fields, can_be_missing: false, is_top: true, name, path };
    let Some(table) = table else { return Ok(Vec::new()) };
    let for_all = table.0.0.iter().filter(|(key, _)| !is_range(key)).cloned().collect();
    let mut checks = top.table(&Table(for_all))?;
    let mut earlier: Vec<(VersionSpecifiers, String)> = Vec::new();
    for Range { key, releases, own } in ranges(&table.0)? {
        // Another release's are read too, so that a mistake in them shows.
        let own = top.table(own)?;
        let is_hidden = |(range, name): &&(VersionSpecifiers, String)| {
            own.iter().any(|check| check.name == *name)
                && !known::is_reachable(range, Some(&releases))
        };
        if let Some((range, name)) = earlier.iter().find(is_hidden) {
            let message = format!("this replaces `{name}` on every release of \"{range}\" above");
            return Err(key.mistake(message, "put the wider range first"));
        }
        earlier.extend(own.iter().map(|check| (releases.clone(), check.name.clone())));
        match &context.release {
            None => checks.extend(own),
            Some(release) if releases.contains(&release.0) => {
                checks.retain(|check| own.iter().all(|own| own.name != check.name));
                checks.extend(own);
            }
            Some(_) => {}
        }
    }
    Ok(checks)
}

/// A key such as `">=0.22"`, whose checks are for those releases alone.
fn is_range(key: &str) -> bool {
    key.starts_with(['<', '>', '=', '!', '~']) && key.contains(|c: char| c.is_ascii_digit())
}

struct Range<'t> {
    key: &'t At<String>,
    releases: VersionSpecifiers,
    own: &'t Table<At<Node>>,
}

fn ranges(table: &Table<At<Node>>) -> Result<Vec<Range<'_>>, Mistake> {
    let mut ranges = Vec::new();
    for (key, value) in table.0.iter().filter(|(key, _)| is_range(key)) {
        match &value.value {
            Node::Table(own) if own.0.is_empty() => return Err(empty(value)),
            Node::Table(own) => ranges.push(Range { key, releases: known::specifiers(key)?, own }),
            _ => {
                let help = format!("write \"{}\".stdout.contains = ..., or the like", key.value);
                return Err(key.mistake("a range of releases takes a table of checks", help));
            }
        }
    }
    Ok(ranges)
}

pub fn read_until(
    table: &At<CheckTable>,
    fields: &Type,
    context: &Context,
) -> Result<Vec<Check>, Mistake> {
    Some(read(Some(table), fields, context)?)
        .filter(|checks| !checks.is_empty())
        .ok_or_else(|| empty(table))
}

/// Whether a table says `exit = "any"`, which lifts the need for exit 0 and checks nothing.
pub fn allows_any_exit(table: Option<&CheckTable>, context: &Context) -> bool {
    let Some(table) = table else { return false };
    let applies = |releases: &VersionSpecifiers| {
        context.release.as_ref().is_some_and(|release| releases.contains(&release.0))
    };
    let ranges = ranges(&table.0).unwrap_or_default().into_iter();
    let own = ranges.filter(|range| applies(&range.releases)).map(|range| range.own);
    own.chain([&table.0]).flat_map(|table| &table.0).any(|(key, value)| is_any_exit(key, value))
}

fn is_any_exit(key: &str, value: &Node) -> bool {
    key == "exit" && matches!(value, Node::Plain(text) if text == "any")
}

impl<'a> Cursor<'a> {
    fn named(&self, key: &str) -> Self {
        let is_bare =
            !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let key = if is_bare { key.into() } else { Value::from(key).to_string() };
        let name = if self.name.is_empty() { key } else { format!("{}.{key}", self.name) };
        Self { name, ..self.clone() }
    }

    fn below(&self, key: &str, segment: Segment, kind: &'a Type, can_be_missing: bool) -> Self {
        let mut below = self.named(key);
        below.path.push(segment);
        Self { kind, can_be_missing: self.can_be_missing || can_be_missing, is_top: false, ..below }
    }

    fn check(&self, at: &At<Node>, test: Test) -> Vec<Check> {
        let (name, line) = (self.name.clone(), self.context.line(&at.span));
        vec![Check { name, line, path: self.path.clone(), test }]
    }

    fn subject(&self) -> String {
        if self.name.is_empty() { "this".into() } else { format!("`{}`", self.name) }
    }

    fn literal(&self, node: &At<Node>) -> Result<Value, Mistake> {
        literal::read(node, self.kind, &self.subject(), self.context)
    }

    fn node(&self, node: &At<Node>) -> Result<Vec<Check>, Mistake> {
        match &node.value {
            Node::Table(table) if table.0.is_empty() && *self.kind != Type::Files => {
                Err(empty(node))
            }
            Node::Table(table) => self.table(table),
            _ => Ok(self.check(node, Test::Is(self.literal(node)?))),
        }
    }

    fn table(&self, table: &Table<At<Node>>) -> Result<Vec<Check>, Mistake> {
        let mut checks = Vec::new();
        for (key, value) in
            table.0.iter().filter(|(key, value)| !(self.is_top && is_any_exit(key, value)))
        {
            checks.extend(self.key(key, value)?);
            if let Some([a, b]) = vacuity::contradiction(&checks) {
                let message = format!("`{}` and `{}` can never both hold", a.name, b.name);
                return Err(key.mistake(message, "remove one, or put them in `any`"));
            }
        }
        Ok(checks)
    }

    fn key(&self, key: &At<String>, value: &At<Node>) -> Result<Vec<Check>, Mistake> {
        let member = |kind, can_be_missing| {
            self.below(key, Segment::Key(key.value.clone()), kind, can_be_missing).node(value)
        };
        let fields = if let Type::Record(fields) = self.kind { &fields[..] } else { &[] };
        let is_open = matches!(self.kind, Type::Any | Type::Table(_));
        let operator = OperatorEntry::find(key).filter(|entry| !(is_open && entry.is_for_files()));
        match (fields.iter().find(|field| field.name == key.value), operator, self.kind) {
            (Some(field), ..) if field.kind == Type::Files => {
                Self { kind: &field.kind, is_top: false, ..self.named(key) }.node(value)
            }
            (Some(field), ..) => member(&field.kind, field.is_optional),
            (_, _, Type::Files) => self.file(key, value),
            (_, Some(entry), _)
                if entry.fits(self.kind) && (!self.is_top || entry.operator == Operator::Any) =>
            {
                self.operator(entry.operator, key, value)
            }
            (_, None, Type::Any) => member(self.kind, true),
            (_, None, Type::Table(item)) => member(item, true),
            (_, None, Type::List(item)) if key.parse::<isize>().is_ok() => member(item, true),
            _ => Err(self.misfit(key)),
        }
    }

    fn misfit(&self, key: &At<String>) -> Mistake {
        let fields = if let Type::Record(fields) = self.kind { &fields[..] } else { &[] };
        let fields = fields.iter().map(|field| field.name.as_str());
        let operators =
            OPERATORS.iter().filter(|entry| entry.fits(self.kind)).map(|entry| entry.name);
        let (subject, kind) = (self.subject(), self.kind.describe());
        match (FIELDS.iter().find(|entry| entry.name == key.value), self.kind) {
            (Some(entry), _) if self.is_top => key.mistake(
                format!("this step does not observe `{}`", entry.name),
                format!("only {} has it", entry.source.holder()),
            ),
            _ if self.is_top => key.unknown("field of this step", fields),
            _ if OperatorEntry::find(key).is_some() => key.mistake(
                format!("`{}` does not fit {subject}, which is {kind}", key.value),
                format!("use one of: {}", fields.chain(operators).collect::<Vec<_>>().join(", ")),
            ),
            (_, Type::List(item)) if matches!(**item, Type::Record(_)) => key.mistake(
                format!("{subject} is a list, and has no `{}`", key.value),
                format!(
                    "put an index, `each`, `some` or `none` before it, or {}",
                    suggest(key, operators)
                ),
            ),
            (_, Type::Record(_)) => key.unknown("field", fields.chain(operators)),
            _ => key.unknown("check", operators),
        }
    }

    fn file(&self, written: &At<String>, value: &At<Node>) -> Result<Vec<Check>, Mistake> {
        let path = self.context.checked_path(written)?;
        let checks =
            self.below(&path, Segment::File(path.clone()), &Type::File, path != "~").node(value)?;
        let wants_none = checks.iter().any(|check| matches!(check.test, Test::Exists(false)));
        // Under the home, a folder called `$HOME` is the classic sign of a variable left unexpanded.
        let glob = vacuity::unexpanded(written).filter(|_| !written.starts_with("~/$HOME"));
        match glob.filter(|_| wants_none && !self.context.set_up.contains(&path)) {
            Some(part) => Err(written.mistake(
                format!("`{part}` is not expanded in a path, so this file is never there"),
                format!(
                    "begin the path with ~, and check many names with files.\"~/FOLDER\".none.matches; \
                     for a name that really has it, write '\\{part}'"
                ),
            )),
            None => Ok(checks),
        }
    }

    fn operator(
        &self,
        operator: Operator,
        key: &At<String>,
        value: &At<Node>,
    ) -> Result<Vec<Check>, Mistake> {
        static ARCHIVE: LazyLock<Type> = LazyLock::new(|| Type::Table(PROSE.into()));
        let view = |segment, kind, can_be_missing| {
            self.below(key, segment, kind, can_be_missing).node(value)
        };
        let needles = || literal::needles(value, self.kind, &self.subject(), self.context);
        let searched = match self.kind {
            Type::List(item) => {
                if let Type::Text(kind) = **item {
                    kind
                } else {
                    Text::Name
                }
            }
            Type::Table(_) if self.path.last() == Some(&Segment::Archive) => Text::Member,
            _ => Text::Name,
        };
        let test = match operator {
            Operator::Length => return view(Segment::Length, &COUNT, false),
            Operator::Json => return view(Segment::Json, &Type::Any, true),
            Operator::Yaml => return view(Segment::Yaml(self.context.yaml), &Type::Any, true),
            Operator::Link => return view(Segment::Link, &PROSE, true),
            Operator::Mode => return view(Segment::Mode, &Type::Text(Text::Mode), false),
            Operator::Archive => return view(Segment::Archive, &ARCHIVE, false),
            Operator::Sql => return self.named(key).queries(value),
            Operator::Is => Test::Is(self.literal(value)?),
            Operator::Not => Test::Not(self.unwanted(value)?),
            Operator::Contains => Test::Contains(needles()?, searched),
            Operator::Lacks => Test::Lacks(needles()?, searched),
            Operator::Matches => Test::Matches(self.pattern(value)?),
            Operator::Exists if !self.can_be_missing => {
                let message =
                    format!("{} is always there, so this check tests nothing", self.subject());
                return Err(key.mistake(message, "check what it holds"));
            }
            Operator::Exists => Test::Exists(literal::flag(value)?),
            Operator::Any => Test::Any(self.alternatives(value)?),
            Operator::Items(quantity) => {
                let item = match self.kind {
                    Type::List(item) => item,
                    Type::File => &Type::Text(Text::Name),
                    any => any,
                };
                Test::Items(
                    quantity,
                    Self { kind: item, can_be_missing: true, ..self.inside() }.node(value)?,
                )
            }
            Operator::SameAs => Test::SameAs(self.other_file(value)?),
            Operator::Unchanged => Test::Unchanged(literal::flag(value)?),
            Operator::Only => Test::Only(literal::file_names(value)?),
        };
        Ok(self.named(key).check(value, test))
    }

    /// The checks inside `any` and `each` start from what those are applied to.
    fn inside(&self) -> Self {
        Self { name: String::new(), path: Vec::new(), ..self.clone() }
    }

    fn unwanted(&self, node: &At<Node>) -> Result<Value, Mistake> {
        let help = "use `lacks` for texts and items, or `none` for a list; `not` takes one value";
        match &node.value {
            Node::Table(table)
                if table.0.iter().any(|(key, _)| OperatorEntry::find(key).is_some()) =>
            {
                Err(node.mistake("`not` takes no other check, so this could never miss", help))
            }
            Node::List(_)
                if matches!(self.kind, Type::Integer(..) | Type::Text(_) | Type::Flag) =>
            {
                Err(node.mistake(
                    format!("{} is never a list, so this could never miss", self.subject()),
                    help,
                ))
            }
            _ => self.literal(node),
        }
    }

    fn pattern(&self, node: &At<Node>) -> Result<Regex, Mistake> {
        let pattern = literal::pattern(&literal::text(node)?)?;
        if *self.kind == Type::Text(Text::Path) && pattern.as_str().contains(self.context.home) {
            return Err(node.mistake(
                "these paths are spelt with ~, so this could never match",
                "write ~ in place of the home",
            ));
        }
        Ok(pattern)
    }

    fn alternatives(&self, node: &At<Node>) -> Result<Vec<Vec<Check>>, Mistake> {
        let Node::List(written) = &node.value else {
            return Err(node.mistake("`any` takes a list", "write any = [{ ... }, { ... }]"));
        };
        let read: Vec<_> =
            written.iter().map(|one| self.inside().node(one)).collect::<Result<_, _>>()?;
        if read.is_empty() || read.iter().any(Vec::is_empty) {
            return Err(empty(node));
        } else if let Some([a, b]) = vacuity::tautology(&read) {
            let message = format!(
                "one of `{}` and `{}` always holds, so this could never miss",
                a.name, b.name
            );
            return Err(node.mistake(message, "add to each what else must be so in that case"));
        }
        Ok(read)
    }

    fn other_file(&self, node: &At<Node>) -> Result<String, Mistake> {
        let other = self.context.checked_path(&literal::text(node)?)?;
        if self.path.last() == Some(&Segment::File(other.clone())) {
            let help = "name another file, or use `unchanged = true`";
            return Err(node.mistake("a file is always the same as itself", help));
        }
        Ok(other)
    }

    fn queries(&self, node: &At<Node>) -> Result<Vec<Check>, Mistake> {
        static ROWS: LazyLock<Type> = LazyLock::new(|| Type::List(Type::Any.into()));
        let Node::Table(table) = &node.value else {
            return Err(node.mistake("`sql` takes a table", "write sql.\"SELECT ...\" = [...]"));
        };
        let query = |(sql, rows): &(At<String>, At<Node>)| {
            self.below(sql, Segment::Sql(sql.value.clone()), &ROWS, false).node(rows)
        };
        let checks = table.0.iter().map(query).collect::<Result<Vec<_>, _>>()?.concat();
        if checks.is_empty() { Err(empty(node)) } else { Ok(checks) }
    }
}

pub(super) fn empty<T>(node: &At<T>) -> Mistake {
    node.mistake(
        "this check is empty, so it tests nothing",
        "give it something to look for, or remove it",
    )
}
