//! The types of probes' arguments, read from the annotations in their source.

use std::fmt;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::text::pattern;

#[derive(Clone, Debug, PartialEq)]
pub enum Annotation {
    Any,
    Flag,
    Integer,
    Number,
    Text,
    /// One word of a `Literal`.
    Word(String),
    List(Box<Self>),
    Table(Box<Self>),
    /// A `TypedDict`.
    Record(Vec<Parameter>),
    Either(Vec<Self>),
}

impl Annotation {
    /// Those of each record that it is or holds.
    pub fn keys(&self) -> Vec<&Parameter> {
        match self {
            Self::Record(keys) => keys.iter().collect(),
            Self::List(inner) | Self::Table(inner) => inner.keys(),
            Self::Either(options) => options.iter().flat_map(Self::keys).collect(),
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub annotation: Annotation,
    pub is_required: bool,
}

/// Python sources, in the order in which a name is looked up in them.
pub struct Scope<'s>(pub Vec<&'s str>);

impl Scope<'_> {
    /// Each is written as `name: type`, with or without a default.
    pub fn parameters<'t>(&self, written: impl IntoIterator<Item = &'t str>) -> Vec<Parameter> {
        let parameter = |text: &str| {
            let (name, rest) = text.split_once(':')?;
            let parts = split(rest, '=');
            let (name, annotation) = (name.trim().into(), self.read(parts[0]));
            Some(Parameter { name, annotation, is_required: parts.len() == 1 })
        };
        written.into_iter().filter_map(parameter).collect()
    }

    fn read(&self, text: &str) -> Annotation {
        // TOML has no null, so `None` can only be a default.
        let options = split(text, '|').into_iter().filter(|option| *option != "None");
        let options = options.flat_map(|option| match self.read_one(option) {
            Annotation::Either(inner) => inner,
            one => vec![one],
        });
        options.exactly_one().unwrap_or_else(|all| Annotation::Either(all.collect()))
    }

    fn read_one(&self, text: &str) -> Annotation {
        let (name, inner) = text.strip_suffix(']').and_then(|rest| rest.split_once('[')).unzip();
        match (name.unwrap_or(text), &split(inner.unwrap_or_default(), ',')[..]) {
            ("Any" | "object", _) => Annotation::Any,
            ("bool", _) => Annotation::Flag,
            ("int", _) => Annotation::Integer,
            ("float", _) => Annotation::Number,
            ("str", _) => Annotation::Text,
            ("list", [item]) => Annotation::List(self.read(item).into()),
            ("dict", [_, item]) => Annotation::Table(self.read(item).into()),
            ("Literal", words) => Annotation::Either(
                words.iter().map(|word| Annotation::Word(word.trim_matches('"').into())).collect(),
            ),
            _ => {
                self.look_up(text).unwrap_or_else(|| panic!("a probe has the unknown type {text}"))
            }
        }
    }

    /// An alias, or a `TypedDict` whose keys are all optional.
    fn look_up(&self, name: &str) -> Option<Annotation> {
        static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^    \w+: [^#\n]+"));
        let [alias, class] =
            [format!("\n{name} = "), format!("\nclass {name}(TypedDict, total=False):")];
        self.0.iter().find_map(|source| {
            if let Some((_, rest)) = source.split_once(&alias) {
                return Some(self.read(split(rest, '\n')[0]));
            }

            let body = source.split_once(&class)?.1.split("\n\n\n").next()?;
            let keys = self.parameters(KEY.find_iter(body).map(|key| key.as_str()));
            let optional = |key| Parameter { is_required: false, ..key };
            Some(Annotation::Record(keys.into_iter().map(optional).collect()))
        })
    }
}

/// At each separator outside brackets. Empty parts are left out.
pub fn split(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let parts = text.split(|c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        depth == 0 && c == separator
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

impl fmt::Display for Annotation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Any => write!(f, "any value"),
            Self::Flag => write!(f, "true or false"),
            Self::Integer => write!(f, "a whole number"),
            Self::Number => write!(f, "a number"),
            Self::Text => write!(f, "a string"),
            Self::Word(word) => write!(f, "\"{word}\""),
            Self::List(item) => write!(f, "a list, with each item {item}"),
            Self::Table(item) => write!(f, "a table, with each value {item}"),
            Self::Record(keys) => {
                write!(f, "a table of {}", keys.iter().map(|key| &key.name).join(", "))
            }
            Self::Either(options) => {
                write!(f, "{}", options.iter().map(Self::to_string).unique().join(" or "))
            }
        }
    }
}
