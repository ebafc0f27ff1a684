//! Makes output the same on every machine and in every run. Each rule has a name and a reason.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::SystemTime;

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use regex::{Captures, Regex};

use super::{Format, Renderer};
use crate::text::printable;

/// When format 2 replaces a match. Format 1 always does.
#[derive(Clone, Copy, PartialEq)]
enum When {
    Always,
    /// In output only: in a file it is part of the outcome.
    Printed,
    /// Unless the scenario itself has this text.
    Drawn,
    /// The same, and only if it is a time near that of the run.
    Recent,
    /// The same as `Drawn`, unless it is a checksum.
    Id,
}

struct NoiseFilter {
    pattern: Regex,
    replacement: &'static str,
    when: When,
    /// `None` for both.
    format: Option<Format>,
}

#[rustfmt::skip]
static RULES: LazyLock<Vec<NoiseFilter>> = LazyLock::new(|| {
    use When::*;
    let (both, one, two) = (None, Some(Format::One), Some(Format::Two));
    let rules = [
        // Colours and padding depend on what Hermes takes the terminal for.
        ("colour", both, Printed, r"\x1b\[[0-9;?]*[A-Za-z]", ""),
        ("line end", both, Printed, r"(?m)[ \t\r]+$", ""),
        // The frames differ with the Python version; the exception's own line stays.
        ("traceback", both, Always, r"(?m)^Traceback \(most recent call last\):\n(?:[ \t].*\n)+", "Traceback: "),
        ("python version", one, Always, r"(?i)(python:? ?)3\.\d+(?:\.\d+)?", "${1}[version]"),
        ("python version", two, Drawn, r"(?i)(python:? ?)3\.\d+(?:\.\d+)?", "${1}[version]"),
        // From Python 3.12 argparse quotes its choices differently, and wraps its usage differently.
        ("argparse choices", one, Always, r"\(choose from [^)]*\)", "(choose from ...)"),
        ("argparse choices", two, Always, r"(invalid choice: .*) \(choose from [^)]*\)", "$1 (choose from ...)"),
        ("argparse usage", one, Always, r"(?m)^usage: (\S+) .*(?:\n {7,}.*)*", "usage: $1 ..."),
        ("argparse usage", two, Always, r"(?m)^usage: ([\w. -]+?)\s+\[-h\].*(?:\n {7,}.*)*", "usage: $1 ..."),
        // Distributions keep it in either place.
        ("bash", both, Always, r"(?:/usr)?/bin/bash: ", "bash: "),
        ("session id", both, Recent, r"\d{8}_\d{6}(?:_[0-9a-f]{6,8})?", "[session]"),
        ("uuid", both, Drawn, r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "[uuid]"),
        ("time", both, Recent, r"\d{4}-\d\d-\d\d[T _]\d\d[:-]\d\d(?:[:-]\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d| UTC)?", "[time]"),
        ("file stamp", both, Recent, r"\b20\d{6}[-T]\d{6}Z?\b", "[time]"),
        ("date", two, Recent, r"\b(?:19|2[0-2])\d\d-\d\d-\d\d\b", "[date]"),
        ("epoch", one, Always, r"\b1[7-9]\d{8}(?:\d{3}|\.\d+)?\b", "[time]"),
        ("epoch", two, Recent, r"\b[12]\d{9}(?:(?:\d{3}){1,3}|\.\d+)?\b", "[time]"),
        // Cron jobs, checkpoints and locks are named by hashes of the time or of a path.
        ("id", both, Id, r"\b(?:[0-9a-f]{12}|[0-9a-f]{16}|[0-9a-f]{32}|[0-9a-f]{40})\b", "[id]"),
        ("pid", both, Always, r#"(?i)\b(pid"?[ :=]+)\d+"#, "${1}[pid]"),
        // A lock tells its holder from a later process with that pid by the ticks since boot.
        ("process start", two, Drawn, r#"("start_time": ?)\d+\b"#, "${1}[ticks]"),
        // Python's tempfile draws eight characters.
        ("temp file", both, Drawn, r"(/\.[A-Za-z._-]*?[_.-])[a-z0-9_]{8}\.tmp\b", "${1}[temp].tmp"),
        ("temp name", both, Drawn, r"(/tmp|/tmp/hermes_[a-z_]+_)[a-z0-9_]{8}\b", "${1}[temp]"),
        ("shell temp file", both, Always, r"(/\.hermes-tmp\.)\w+", "${1}[temp]"),
        ("duration", both, Drawn, r"\b(in|after|took) \d+\.\d+ ?(?:s|ms|seconds)\b", "$1 [duration]"),
    ];
    let rule = |(name, format, when, pattern, replacement): (&str, _, _, _, _)| NoiseFilter { pattern: Regex::new(pattern).expect(name), replacement, when, format };
    rules.into_iter().map(rule).collect()
});

/// How far from the run a time may be, and still be taken from its clock: a time zone back, and a
/// monthly schedule ahead.
const DAYS_BACK: i64 = 2;
const DAYS_AHEAD: i64 = 32;

pub struct Normaliser<'a> {
    aliases: Vec<(String, String)>,
    /// `None` if only the aliases apply.
    format: Option<Format>,
    scenario: &'a str,
    masks: &'a [Regex],
    /// The days on which the run took place, by its world's clock.
    days: Vec<NaiveDate>,
}

impl<'a> Normaliser<'a> {
    pub(super) fn new(format: Format, renderer: &Renderer<'a>) -> Self {
        let Renderer { transcript, scenario, masks } = *renderer;
        let day = |time: &SystemTime| DateTime::<Utc>::from(*time).date_naive();
        let days = match &transcript.clock_times[..] {
            [] => vec![day(&SystemTime::now())],
            times => times.iter().map(day).collect(),
        };
        Self { format: Some(format), scenario, masks, days, ..Self::of_places(&transcript.aliases) }
    }

    /// For reports, which shorten a machine's paths and addresses and hide nothing.
    pub fn of_places(aliases: &[(String, String)]) -> Self {
        let mut aliases = aliases.to_vec();
        aliases.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        Self { aliases, format: None, scenario: "", masks: &[], days: Vec::new() }
    }

    pub fn apply(&self, text: &str) -> String {
        printable(&self.replace(text, |_| true))
    }

    pub(super) fn apply_to_file(&self, text: &str) -> String {
        printable(&self.replace(text, |rule| rule.when != When::Printed))
    }

    fn replace(&self, text: &str, wanted: impl Fn(&NoiseFilter) -> bool) -> String {
        let mut text =
            self.aliases.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to));
        let Some(format) = self.format else { return text };
        for mask in self.masks {
            text = mask.replace_all(&text, "[masked]").into_owned();
        }
        for rule in
            RULES.iter().filter(|rule| rule.format.is_none_or(|own| own == format) && wanted(rule))
        {
            let replacement = |found: &Captures| {
                let (mut new, after) = (String::new(), &text[found.get_match().end()..]);
                let is_noise = format == Format::One || self.is_noise(rule.when, &found[0], after);
                found.expand(if is_noise { rule.replacement } else { "$0" }, &mut new);
                new
            };
            if let Cow::Owned(replaced) = rule.pattern.replace_all(&text, replacement) {
                text = replaced;
            }
        }
        text
    }

    fn is_noise(&self, when: When, found: &str, after: &str) -> bool {
        match when {
            When::Always | When::Printed => true,
            _ if self.scenario.contains(found) => false,
            When::Drawn => true,
            When::Recent => day_of(found).is_some_and(|day| {
                let near = TimeDelta::days(-DAYS_BACK)..=TimeDelta::days(DAYS_AHEAD);
                self.days.iter().any(|today| near.contains(&(day - *today)))
            }),
            // As md5sum and sha1sum print one.
            When::Id => found.len() < 32 || !after.starts_with("  "),
        }
    }
}

fn day_of(time: &str) -> Option<NaiveDate> {
    if time.get(..10)?.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(DateTime::from_timestamp(time[..10].parse().ok()?, 0)?.date_naive());
    }
    NaiveDate::parse_and_remainder(&time.replace('-', ""), "%Y%m%d").ok().map(|(day, _)| day)
}
