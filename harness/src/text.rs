//! Text as people save it, and as it is safe to show.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use encoding_rs::UTF_8;
use indicatif::MultiProgress;
use regex::Regex;

use crate::error::{Error, Result};

pub const MAX_FILE_BYTES: usize = 1 << 20;

/// With LF for each CRLF, so that how a file was checked out never changes a result.
pub fn unix_bytes(bytes: &[u8]) -> Vec<u8> {
    if !bytes.contains(&b'\r') {
        return bytes.into();
    }
    let is_crlf = |index: usize| matches!(bytes[index..], [b'\r'] | [b'\r', b'\n', ..]);
    (0..bytes.len()).filter(|&index| !is_crlf(index)).map(|index| bytes[index]).collect()
}

/// UTF-8, or what a byte order mark names. Lines end in LF.
pub fn decode(path: &str, bytes: &[u8]) -> Result<String> {
    let refuse = |line: usize, cause: &str| Error::input(format!("{path}:{line}: {cause}"));
    let (text, encoding, is_damaged) = UTF_8.decode(bytes);
    if is_damaged {
        let line = line_at(&text, text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default());
        let cause = format!("this line is not {}; save the file as UTF-8", encoding.name());
        return Err(refuse(line, &cause));
    }
    let text = text.strip_suffix('\r').unwrap_or(&text).replace("\r\n", "\n");
    match text.find('\r') {
        Some(at) => {
            Err(refuse(line_at(&text, at), "a lone carriage return; end lines with LF or CRLF"))
        }
        None => Ok(text),
    }
}

pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Spells out the characters that would steer a terminal, reorder text or break XML.
pub fn printable(text: &str) -> String {
    let steers = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

pub fn shorten(line: &str, width: usize) -> String {
    match line.char_indices().nth(width) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.into(),
    }
}

/// The first and last `width` characters. What a screen or a log is asked about is often at its end.
pub fn both_ends(text: &str, width: usize) -> String {
    let mut starts = text.char_indices().map(|(at, _)| at);
    match (starts.nth(width), starts.nth_back(width)) {
        (Some(head), Some(tail)) => format!("{}\n...\n{}", &text[..head], &text[tail..]),
        _ => text.into(),
    }
}

/// At most `limit` lines, then one that counts the rest.
pub fn cut(lines: impl IntoIterator<Item = String>, limit: usize) -> Vec<String> {
    let mut lines = lines.into_iter();
    let mut kept: Vec<_> = lines.by_ref().take(limit).collect();
    match lines.count() {
        0 => {}
        rest => kept.push(format!("({rest} more)")),
    }
    kept
}

/// The end of what a program printed, which is where it says why it failed.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

pub fn indent(text: &str, spaces: usize) -> String {
    let line = |line: &str| format!("{}\n", format!("{:spaces$}{line}", "").trim_end());
    text.lines().map(line).collect()
}

/// One word for a shell, quoted only if it must be.
pub fn shell_word(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./:=@,+%".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| shell_word(word.as_ref())).collect::<Vec<_>>().join(" ")
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The progress bars, which make way for a notice.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// One line on stderr. A reader that has left is no reason to stop.
pub fn notice(text: impl std::fmt::Display) {
    use std::io::Write;
    let _ = BARS.suspend(|| writeln!(std::io::stderr(), "{}", printable(&text.to_string())));
}

/// A notice that long work goes on. The waits between two of them double, so that a log stays short.
pub fn sign_of_life(text: impl std::fmt::Display) {
    const LONGEST_WAIT: Duration = Duration::from_secs(300);
    static NEXT: LazyLock<Mutex<(Instant, Duration)>> =
        LazyLock::new(|| Mutex::new((Instant::now(), Duration::from_secs(5))));
    let mut next = NEXT.lock().unwrap_or_else(PoisonError::into_inner);
    let (last, wait) = *next;
    if last.elapsed() > wait {
        *next = (Instant::now(), LONGEST_WAIT.min(2 * wait));
        notice(text);
    }
}

/// A unified diff.
pub fn diff(old: &str, new: &str, [old_name, new_name]: [&str; 2]) -> String {
    // Without a limit, two long texts with little in common take minutes.
    let diff = similar::TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(old, new);
    diff.unified_diff().context_radius(2).header(old_name, new_name).to_string()
}

/// `*` in the pattern stands for any text.
pub fn fits(pattern: &str, text: &str) -> bool {
    wildmatch::WildMatchPattern::<'*', '\0'>::new(pattern).matches(text)
}

/// For a regular expression of our own, which cannot be wrong at run time.
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}
