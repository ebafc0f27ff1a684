//! A check, and the operators that one is written with.

use regex::Regex;
use serde_json::Value;

use super::fields::{Text, Type};
use crate::yaml::Dialect;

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
    Yaml(Dialect),
    Link,
    Mode,
    Archive,
    Sql(String),
}

#[derive(Clone, Debug)]
pub enum Test {
    Is(Value),
    Not(Value),
    /// With the kind of text that the list holds, which says when an item counts as a needle.
    Contains(Vec<Value>, Text),
    Lacks(Vec<Value>, Text),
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    Each,
    Some,
    None,
}

/// The types that an operator can be applied to.
#[derive(Clone, Copy)]
enum Takes {
    Anything,
    /// What can be written down as a literal.
    Value,
    /// What has parts.
    Collection,
    Text,
    List,
    File,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Is,
    Not,
    Contains,
    Lacks,
    Matches,
    Exists,
    Any,
    Items(Quantity),
    Length,
    Json,
    Yaml,
    Link,
    Mode,
    SameAs,
    Unchanged,
    Only,
    Archive,
    Sql,
}

pub struct OperatorEntry {
    pub name: &'static str,
    pub operator: Operator,
    takes: Takes,
    pub about: &'static str,
}

#[rustfmt::skip]
pub const OPERATORS: &[OperatorEntry] = {
    const fn entry(name: &'static str, operator: Operator, takes: Takes, about: &'static str) -> OperatorEntry {
        OperatorEntry { name, operator, takes, about }
    }
    use Operator::*;
    &[
        entry("is", Is, Takes::Value, "It equals this."),
        entry("not", Not, Takes::Value, "It is there, and does not equal this."),
        entry("contains", Contains, Takes::Collection, "It has all of these: parts of a text, items of a list, keys of a table, names in a folder."),
        entry("lacks", Lacks, Takes::Collection, "It has none of these."),
        entry("matches", Matches, Takes::Text, "This regular expression matches somewhere in it."),
        entry("exists", Exists, Takes::Anything, "It is there. Null counts as missing, and a link is not followed."),
        entry("any", Any, Takes::Anything, "All the checks of one of these alternatives hold."),
        entry("each", Items(Quantity::Each), Takes::List, "It has an item, and these checks hold for every item."),
        entry("some", Items(Quantity::Some), Takes::List, "These checks hold for at least one item."),
        entry("none", Items(Quantity::None), Takes::List, "These checks hold for no item."),
        entry("length", Length, Takes::Collection, "These checks hold for its number of characters or items."),
        entry("json", Json, Takes::Text, "These checks hold for the text, read as JSON."),
        entry("yaml", Yaml, Takes::Text, "These checks hold for the text, read as the Hermes under test reads YAML."),
        entry("link", Link, Takes::File, "These checks hold for the target of the link."),
        entry("mode", Mode, Takes::File, "These checks hold for the mode, in octal."),
        entry("same_as", SameAs, Takes::File, "It has the same contents as this path."),
        entry("unchanged", Unchanged, Takes::File, "It is as it was before the step, with all below it."),
        entry("only", Only, Takes::File, "The folder holds exactly these names."),
        entry("archive", Archive, Takes::File, "These checks hold for the members of the tar archive, as a table of name and text."),
        entry("sql", Sql, Takes::File, "These checks hold for the rows of each query. A single column is a plain list."),
    ]
};

impl OperatorEntry {
    pub fn find(name: &str) -> Option<&'static Self> {
        OPERATORS.iter().find(|entry| entry.name == name)
    }

    pub fn is_for_files(&self) -> bool {
        matches!(self.takes, Takes::File)
    }

    pub fn fits(&self, kind: &Type) -> bool {
        match (self.takes, kind) {
            (_, Type::Files) => false,
            (_, Type::File) | (Takes::Anything | Takes::Value, _) => true,
            (Takes::File, _) => false,
            (_, Type::Any) => true,
            (Takes::Collection, _) => {
                matches!(kind, Type::Text(_) | Type::List(_) | Type::Table(_))
            }
            (Takes::Text, _) => matches!(kind, Type::Text(_)),
            (Takes::List, _) => matches!(kind, Type::List(_)),
        }
    }
}

impl Check {
    /// Whether it needs a listing of the whole home.
    pub fn compares_trees(&self) -> bool {
        Leaf::all([self])
            .iter()
            .any(|leaf| matches!(leaf.test, Test::SameAs(_) | Test::Unchanged(_)))
    }
}

/// A test with its whole path from the observation, wherever among `any` and `each` it stands.
#[derive(Clone)]
pub struct Leaf<'c> {
    pub path: Vec<&'c Segment>,
    pub test: &'c Test,
}

impl<'c> Leaf<'c> {
    pub fn all(checks: impl IntoIterator<Item = &'c Check>) -> Vec<Self> {
        fn collect<'c>(check: &'c Check, above: &[&'c Segment], leaves: &mut Vec<Leaf<'c>>) {
            let path: Vec<_> = above.iter().copied().chain(&check.path).collect();
            match &check.test {
                Test::Any(all) => all.iter().flatten().for_each(|one| collect(one, &path, leaves)),
                Test::Items(_, checks) => checks.iter().for_each(|one| collect(one, &path, leaves)),
                test => leaves.push(Leaf { path, test }),
            }
        }
        let mut leaves = Vec::new();
        checks.into_iter().for_each(|check| collect(check, &[], &mut leaves));
        leaves
    }

    pub fn is_on(&self, field: &str) -> bool {
        matches!(self.path.first(), Some(Segment::Key(key)) if key == field)
    }

    /// The same test, as one of the observation that is at `field`.
    pub fn below(&self, field: &str) -> Option<Self> {
        self.is_on(field).then(|| Self { path: self.path[1..].into(), test: self.test })
    }

    /// The texts that it looks for.
    pub fn needles(&self) -> impl Iterator<Item = &'c str> + use<'c> {
        let needles = match self.test {
            Test::Contains(needles, _) | Test::Lacks(needles, _) => &needles[..],
            Test::Is(one) => std::slice::from_ref(one),
            _ => &[],
        };
        needles.iter().filter_map(Value::as_str)
    }
}

pub(super) fn list<'v>(values: impl IntoIterator<Item = &'v Value>) -> String {
    values.into_iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}

impl Test {
    /// What follows "expected" in a miss.
    pub fn expectation(&self) -> String {
        let group = |checks: &[Check]| {
            let one = |check: &Check| {
                format!("{} {}", check.name, check.test.expectation()).trim().to_owned()
            };
            format!("{{ {} }}", checks.iter().map(one).collect::<Vec<_>>().join(", "))
        };
        match self {
            Self::Is(value) => value.to_string(),
            Self::Not(value) => format!("not {value}"),
            Self::Contains(needles, _) => list(needles),
            Self::Lacks(needles, _) => format!("no {}", list(needles)),
            Self::Matches(pattern) => format!("/{pattern}/"),
            Self::Exists(flag) | Self::Unchanged(flag) => flag.to_string(),
            Self::SameAs(path) => format!("the contents of {path}"),
            Self::Only(names) => Value::from(names.clone()).to_string(),
            Self::Any(alternatives) => {
                alternatives.iter().map(|checks| group(checks)).collect::<Vec<_>>().join(" or ")
            }
            Self::Items(Quantity::Each, checks) => format!("only items like {}", group(checks)),
            Self::Items(Quantity::Some, checks) => format!("an item like {}", group(checks)),
            Self::Items(Quantity::None, checks) => format!("no item like {}", group(checks)),
        }
    }
}
