//! The error that stops a command, and how a mistake in a file is shown.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::credentials::without_credentials;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const NOT_TOML: &str = "this file must be valid TOML (https://toml.io)";

/// Why nothing could be run: bad input, or a machine that cannot make a world or install Hermes.
#[derive(Clone)]
pub struct Error {
    message: String,
    exit_code: u8,
}

impl Error {
    pub(crate) fn input(message: impl fmt::Display) -> Self {
        Self { message: without_credentials(&message.to_string()), exit_code: 2 }
    }

    pub(crate) fn machine(message: impl fmt::Display) -> Self {
        Self { exit_code: 3, ..Self::input(message) }
    }

    pub(crate) fn is_of_machine(&self) -> bool {
        self.exit_code == 3
    }

    pub(crate) fn exit_code(&self) -> u8 {
        self.exit_code
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// A test that returns this error prints it with `Debug`, and the message is what helps.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Something wrong at one place in a file.
#[derive(Clone, Debug)]
pub struct Mistake {
    pub span: Range<usize>,
    pub message: String,
    pub help: String,
    /// The kind of name that is not known, such as `key`, and that name.
    pub unknown: Option<Box<(String, String)>>,
}

impl Mistake {
    pub fn new(span: Range<usize>, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: help.into(), unknown: None }
    }

    pub fn unknown<S: AsRef<str>>(
        span: Range<usize>,
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        let mistake = Self::new(span, format!("unknown {kind} `{name}`"), suggest(name, known));
        Self { unknown: Some(Box::new((kind.into(), name.into()))), ..mistake }
    }

    pub fn in_file(&self, path: &str, text: &str) -> Error {
        // A long line is cut to fit, which could part a token from what shows it to be one.
        let shown = without_credentials(text);
        if shown != text {
            let shift =
                |at: usize| text.get(..at).map_or(at, |head| without_credentials(head).len());
            let span = shift(self.span.start)..shift(self.span.end);
            return Self { span, ..self.clone() }.in_file(path, &shown);
        }
        let boundary = |offset: usize| (0..=offset).rfind(|&at| text.is_char_boundary(at));
        let start = boundary(self.span.start.min(text.len())).unwrap_or(0);
        let line_end = text[start..].find('\n').map_or(text.len(), |length| start + length);
        let end = boundary(self.span.end.clamp(start, line_end)).unwrap_or(start);
        let line = text[..line_end].rsplit('\n').next().unwrap_or_default();
        let help = pasted_in(line).filter(|_| self.help == NOT_TOML).unwrap_or(&self.help);
        let snippet =
            Snippet::source(text).path(path).annotation(AnnotationKind::Primary.span(start..end));
        let report = Level::ERROR
            .primary_title(&self.message)
            .element(snippet)
            .element(Level::HELP.message(help));
        let rendered = Renderer::plain().render(&[report]);
        Error::input(rendered.strip_prefix("error: ").unwrap_or(&rendered))
    }
}

/// What a line copied from a web page brings with it, and a reader can hardly see.
fn pasted_in(line: &str) -> Option<&'static str> {
    let causes = [
        ("\u{a0}", "this line has a no-break space; type a plain one"),
        ("\u{201c}", "this line has curly quotes; type straight ones"),
        ("```", "remove the Markdown fence around the file"),
    ];
    causes.into_iter().find(|(sign, _)| line.contains(sign)).map(|(_, help)| help)
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        let (span, message) = (error.span().unwrap_or_default(), error.message().trim());
        // serde puts the names in backquotes: the one that it met, then those that it expected.
        let mut quoted = message.split('`').skip(1).step_by(2);
        match (message.split(" `").next(), quoted.next()) {
            (Some("unknown field"), Some(name)) => Self::unknown(span, "key", name, quoted),
            (Some("unknown variant"), Some(name)) => Self::unknown(span, "value", name, quoted),
            (Some("missing field"), Some(name)) => {
                Self::new(span, format!("`{name}` is missing"), format!("add `{name} = ...`"))
            }
            _ if message.starts_with("invalid type") || message.starts_with("invalid value") => {
                Self::new(span, message, "write a value of the expected kind")
            }
            _ => Self::new(span, message, NOT_TOML),
        }
    }
}

/// The one of `known` that `name` could be a slip for.
pub fn nearest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    let name: String = name.chars().take(200).collect();
    let likeness = |other: &S| (strsim::jaro_winkler(&name, other.as_ref()) * 1000.0) as u32;
    let nearest = known.into_iter().max_by_key(likeness).filter(|other| likeness(other) > 780);
    nearest.map(|other| other.as_ref().into())
}

/// The nearest of `known`, or else all of them.
pub fn suggest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<String> = known.into_iter().map(|known| known.as_ref().to_owned()).collect();
    match nearest(name, &known) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "there are none here; remove it".into(),
        None if known.len() > 40 => "`hermes-sim list` shows what there is".into(),
        None => format!("use one of: {}", known.join(", ")),
    }
}
