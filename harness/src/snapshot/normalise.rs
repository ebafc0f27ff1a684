//! Makes output the same on every machine and in every run. Each rule has a name and a reason.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::printable;

/// A name, a pattern and its replacement.
const RULES: &[(&str, &str, &str)] = &[
    // Colours depend on what Hermes takes the terminal for.
    ("colour", r"\x1b\[[0-9;?]*[A-Za-z]", ""),
    ("line end", r"(?m)[ \t\r]+$", ""),
    // The frames differ with the Python version; the exception's own line stays.
    ("traceback", r"(?m)^Traceback \(most recent call last\):\n(?:[ \t].*\n)+", "Traceback: "),
    ("python version", r"(?i)(python:? ?)3\.\d+(?:\.\d+)?", "${1}[version]"),
    // The list of choices is quoted differently from Python 3.12, and the usage is wrapped differently.
    ("argparse choices", r"\(choose from [^)]*\)", "(choose from ...)"),
    ("argparse usage", r"(?m)^usage: (\S+) .*(?:\n {7,}.*)*", "usage: $1 ..."),
    // Distributions keep it in either place.
    ("bash", r"(?:/usr)?/bin/bash: ", "bash: "),
    ("session id", r"\d{8}_\d{6}(?:_[0-9a-f]{6,8})?", "[session]"),
    ("uuid", r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "[uuid]"),
    (
        "time",
        r"\d{4}-\d\d-\d\d[T _]\d\d[:-]\d\d(?:[:-]\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d| UTC)?",
        "[time]",
    ),
    ("file stamp", r"\b20\d{6}[-T]\d{6}Z?\b", "[time]"),
    ("epoch", r"\b1[7-9]\d{8}(?:\d{3}|\.\d+)?\b", "[time]"),
    // Cron jobs, checkpoints and locks are named by hashes of the time or of a path.
    ("id", r"\b(?:[0-9a-f]{12}|[0-9a-f]{16}|[0-9a-f]{32}|[0-9a-f]{40})\b", "[id]"),
    ("pid", r#"(?i)\b(pid"?[ :=]+)\d+"#, "${1}[pid]"),
    // Python's tempfile draws eight characters.
    ("temp file", r"(/\.[A-Za-z._-]*?[_.-])[a-z0-9_]{8}\.tmp\b", "${1}[temp].tmp"),
    ("temp name", r"(/tmp|/tmp/hermes_[a-z_]+_)[a-z0-9_]{8}\b", "${1}[temp]"),
    ("shell temp file", r"(/\.hermes-tmp\.)\w+", "${1}[temp]"),
    ("duration", r"\b(in|after|took) \d+\.\d+ ?(?:s|ms|seconds)\b", "$1 [duration]"),
];

static COMPILED: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    RULES
        .iter()
        .map(|(name, pattern, replacement)| (Regex::new(pattern).expect(name), *replacement))
        .collect()
});

pub struct Normaliser {
    aliases: Vec<(String, String)>,
}

impl Normaliser {
    pub fn new(aliases: &[(String, String)]) -> Self {
        let mut aliases = aliases.to_vec();
        aliases.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        Self { aliases }
    }

    pub fn apply(&self, text: &str) -> String {
        let mut text =
            self.aliases.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to));
        for (pattern, replacement) in COMPILED.iter() {
            if let Cow::Owned(replaced) = pattern.replace_all(&text, *replacement) {
                text = replaced;
            }
        }
        printable(&text)
    }
}
