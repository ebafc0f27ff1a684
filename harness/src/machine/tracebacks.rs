//! Finds the exceptions that Python and Node have printed.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// One traceback, or a chain of them.
#[derive(Clone, Debug)]
pub struct Traceback<'t> {
    pub text: &'t str,
    /// The last exception's line, such as `OSError: no room`.
    pub exception: &'t str,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Uncaught,
    Logged,
    /// Raised where nobody could catch it, as in a destructor, and the program went on.
    Ignored,
}

/// What the tap knows of a text, beyond its words.
#[derive(Clone, Copy, Default)]
pub struct Provenance {
    pub is_stderr: bool,
    /// Python writes the first line of an uncaught traceback by itself, while a logger writes its
    /// whole record at once. This says whether any process of the step did the former.
    pub has_lone_heading: bool,
}

/// How Python and asyncio introduce what ended a thread, a task or a callback.
const NOBODYS: [&str; 3] = ["Exception in ", "future: <", "handle: <"];

impl<'t> Traceback<'t> {
    pub fn all_in(text: &'t str, provenance: Provenance) -> Vec<Self> {
        static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?mx) ^[\ +]*Exception\ Group\ Traceback.*\n (?:\ +\|\ \ .*\n)* \ +\|\ (.*)
                | (?:^|[^\s\\|]\ ?) Traceback\ \(most\ recent\ call\ last\):$ (?:\n(?:\ .*)?)* (.*)
                | ^\ +Traceback\ \(most\ recent\ call\ last\):$ (?:\n.*)*? \n\ +((?:\w+\.)*[A-Z]\w*[a-z](?::\ .*)?)$
                | ^\ \ File\ ".*",\ line\ \d+\n (?:\ .*\n)* ((?:Syntax|Indentation|Tab)Error:\ .*)"#,
            )
        });
        static NODE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)^ *\^+\n+(?:\[)?(.+)\n(?:.*\n)*?Node\.js v\d+"));
        let (mut all, mut start) = (Vec::<Self>::new(), 0);
        for found in PYTHON.captures_iter(text) {
            let (whole, (_, [exception])) = (found.get_match(), found.extract());
            let above = text[..whole.start()].trim_end().rsplit('\n').next().unwrap_or_default();
            let is_chained =
                above.ends_with("exception occurred:") || above.ends_with("following exception:");
            if !is_chained || all.pop().is_none() {
                start = whole.start();
            }
            let fate = fate(&text[..start], whole.as_str(), provenance);
            all.push(Self { text: &text[start..whole.end()], exception, fate });
        }
        all.extend(NODE.captures_iter(text).map(|found| {
            let (text, [exception]) = found.extract();
            Self { text, exception, fate: Fate::Uncaught }
        }));
        all
    }

    /// The exception's class, without its module.
    pub fn name(&self) -> &'t str {
        let class = self.exception.split([':', ' ']).next().unwrap_or_default();
        class.rsplit('.').next().filter(|name| !name.is_empty()).unwrap_or("Traceback")
    }
}

/// `last` is the last traceback of the chain.
fn fate(before: &str, last: &str, provenance: Provenance) -> Fate {
    static LOG_LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^[\d\-:,. T\[\]]*(?:[\w.]+ - )?(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)\b")
    });
    static OUTERMOST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^.*\n.*, in (?:<module>|_run_module_as_main|_bootstrap_inner)\n")
    });
    let above = before.trim_end().rsplit('\n').next().unwrap_or_default();
    let is_logged = match (LOG_LINE.is_match(above), provenance.has_lone_heading) {
        // What nobody catches unwinds to the top of the stack.
        (true, true) => !OUTERMOST.is_match(last),
        (true, false) => true,
        // A logger may have any format, and with no handler it prints the bare message.
        (false, false) => {
            provenance.is_stderr
                && last.starts_with("Traceback")
                && !above.is_empty()
                && !NOBODYS.iter().any(|start| above.starts_with(start))
        }
        (false, true) => false,
    };
    match () {
        () if above.starts_with("Exception ignored ") => Fate::Ignored,
        () if is_logged => Fate::Logged,
        () => Fate::Uncaught,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOP: &str =
        "Traceback (most recent call last):\n  File \"x\", line 1, in <module>\nOSError: no\n";
    const INNER: &str =
        "Traceback (most recent call last):\n  File \"x\", line 1, in f\nm.BadError\n";
    const CHAIN: &str = "\nDuring handling of the above exception, another exception occurred:\n\n";

    #[rstest::rstest]
    #[case(TOP.into(), true, &["OSError"])]
    #[case(format!("working... {TOP}{INNER}"), true, &["OSError", "BadError"])]
    #[case(format!("Exception in thread Thread-1:\n{INNER}"), false, &["BadError"])]
    #[case("  File \"x.py\", line 1\n    a b\n      ^\nSyntaxError: invalid syntax\n".into(), false, &["SyntaxError"])]
    #[case("  + Exception Group Traceback (most recent call last):\n  |   File \"x\", line 1\n  | ExceptionGroup: a\n    | Traceback (most recent call last):\n".into(), false, &["ExceptionGroup"])]
    #[case("x.js:1\nx.y\n  ^\n\nTypeError: no\n    at x.js:1:1\n\nNode.js v20.1.0\n".into(), false, &["TypeError"])]
    #[case(format!("ERROR:root:no config\n{TOP}"), true, &["OSError"])]
    #[case(format!("ERROR:root:no config\n{INNER}{CHAIN}{TOP}"), true, &["OSError"])]
    #[case(crate::text::indent(TOP, 4), false, &["OSError"])]
    #[case(format!("Task exception was never retrieved\nfuture: <Task>\n{INNER}"), false, &["BadError"])]
    #[case(format!("ERROR:root:going on\n{TOP}"), false, &[])]
    #[case(format!("going on\n{TOP}"), false, &[])]
    #[case(format!("WARNING a: b\n{INNER}{CHAIN}{INNER}{TOP}"), true, &["OSError"])]
    #[case(format!("Exception ignored in: <function>\n{INNER}"), true, &[])]
    #[case(r#"{"error": "x\nTraceback (most recent call last):\n  File"}"#.into(), true, &[])]
    fn only_what_nobody_caught_is_a_crash(
        #[case] text: String,
        #[case] has_lone_heading: bool,
        #[case] uncaught: &[&str],
    ) {
        let mut all = Traceback::all_in(&text, Provenance { is_stderr: true, has_lone_heading });
        all.retain(|one| one.fate == Fate::Uncaught);
        assert_eq!(Vec::from_iter(all.iter().map(Traceback::name)), uncaught);
    }
}
