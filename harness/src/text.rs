//! Text as people save it, and as it is safe to show.

use crate::error::{Error, Result};

pub const MAX_FILE_BYTES: usize = 1 << 20;

/// Without a byte order mark or CRLF, so that how a file was saved never changes a result.
pub fn unix_bytes(bytes: &[u8]) -> Vec<u8> {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    let is_crlf = |index: usize| matches!(bytes[index..], [b'\r'] | [b'\r', b'\n', ..]);
    (0..bytes.len()).filter(|&index| !is_crlf(index)).map(|index| bytes[index]).collect()
}

pub fn is_utf16(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff")
}

pub fn decode(path: &str, bytes: &[u8]) -> Result<String> {
    let refuse = |line: usize, cause: &str| Error::input(format!("{path}:{line}: {cause}"));
    if is_utf16(bytes) || bytes.iter().take(2).any(|&byte| byte == 0) {
        return Err(refuse(1, "this file is UTF-16; save it as UTF-8"));
    }
    let text = String::from_utf8(unix_bytes(bytes)).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = before.split(|&byte| byte == b'\n').count();
        refuse(line, "this line is not UTF-8; save the file as UTF-8")
    })?;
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

/// One line on stderr. A reader that has left is no reason to stop.
pub fn notice(text: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{}", printable(&text.to_string()));
}
