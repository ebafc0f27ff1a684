//! The ways in which a POSIX shell word can name a path. A hook's command is split like such words.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quoting {
    Single,
    Double,
    Backslash,
}

pub fn quote(path: &str, quoting: Quoting) -> String {
    let escaping = |is_special: fn(char) -> bool| -> String {
        let one = |c: char| match c {
            // A backslash before a line end joins two lines.
            '\n' if quoting == Quoting::Backslash => "'\n'".into(),
            c if is_special(c) => format!("\\{c}"),
            c => c.to_string(),
        };
        path.chars().map(one).collect()
    };
    match quoting {
        Quoting::Single => format!("'{}'", path.replace('\'', r"'\''")),
        Quoting::Double => format!("\"{}\"", escaping(|c| "\"\\$`".contains(c))),
        Quoting::Backslash => escaping(|c| !c.is_ascii_alphanumeric() && !"/-_.".contains(c)),
    }
}
