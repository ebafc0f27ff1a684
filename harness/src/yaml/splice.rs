//! Changes parts of a text, and leaves the rest as it is.

use std::ops::Range;

pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

/// Splices at one place keep their order. Where two overlap, the text that both cover goes once.
pub fn apply(text: &str, mut splices: Vec<Splice>) -> String {
    splices.sort_by_key(|splice| splice.range.start);
    let (mut result, mut done) = (String::new(), 0);
    for splice in splices {
        result += &text[done..splice.range.start.max(done)];
        result += &splice.text;
        done = splice.range.end.max(done);
    }
    result + &text[done..]
}

/// A byte order mark is no part of the first line.
pub fn line_start(text: &str, at: usize) -> usize {
    let first = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
    text[..at].rfind(['\n', '\r']).map_or(first, |end| end + 1)
}

/// The start of the line after the one on which something ends at `end`.
pub fn next_line(text: &str, end: usize) -> usize {
    // A block scalar ends in the indent of the line after it.
    let start = line_start(text, end);
    if text[start..end].bytes().all(|byte| byte == b' ') {
        return start;
    }
    text[end..].find('\n').map_or(text.len(), |length| end + length + 1)
}
