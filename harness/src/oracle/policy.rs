//! The one policy for exits and crashes. It is the same for a plain step, a background step, an
//! action of a race and the clean run of a sweep: what nobody expected makes the run an error.

use std::sync::LazyLock;

use regex::Regex;

use super::Checks;
use super::check::{Leaf, Segment, Test};
use crate::machine::{Interference, Observation};

const CRASH_SIGNALS: [&str; 5] = ["SEGV", "BUS", "ILL", "FPE", "ABRT"];
/// A shell's exits for a command that it could not run, and could not find.
const NOT_RUN: [i32; 2] = [126, 127];
/// A shell's exit for a command that was killed outright, as for want of memory.
const KILLED: i32 = 128 + libc::SIGKILL;

/// How a process ended that no check speaks of.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Surprise {
    /// The field on which a check would make it expected.
    pub field: &'static str,
    pub cause: String,
}

/// What a scenario says about how one process may end.
pub struct Policy<'c> {
    /// Those of `require` and `expect`.
    wanted: Vec<Leaf<'c>>,
    /// Those of `absent_if` too.
    all: Vec<Leaf<'c>>,
    any_exit: bool,
    interference: Interference,
}

impl<'c> Policy<'c> {
    /// A background process is spoken of by several steps.
    pub fn new(sets: &[&'c Checks], interference: Interference) -> Self {
        Self {
            wanted: Leaf::all(sets.iter().flat_map(|set| set.require.iter().chain(&set.expect))),
            all: Leaf::all(sets.iter().flat_map(|set| set.all())),
            any_exit: sets.iter().any(|set| set.any_exit),
            interference,
        }
    }

    /// A crash or a traceback. No other check is judged after one, so that it cannot pass for a
    /// refusal, a missing feature or the known fault.
    pub fn crash(&self, observation: &Observation) -> Option<Surprise> {
        let printed = if observation.screen.is_some() { "screen" } else { "stderr" };
        (self.for_each_process(observation, "signal", Self::own_crash))
            .or_else(|| self.for_each_process(observation, "crashes", Self::child_crash))
            .or_else(|| self.for_each_process(observation, printed, Self::traceback))
    }

    /// An exit that no check speaks of.
    pub fn exit(&self, observation: &Observation) -> Option<Surprise> {
        self.for_each_process(observation, "exit", Self::own_exit)
    }

    /// Whether a check on `offered` names this tool, and so takes over the question.
    pub fn asks_for_tool(&self, tool: &str) -> bool {
        on(&self.all, "offered").flat_map(Leaf::needles).any(|needle| needle == tool)
    }

    pub fn is_after_fault(&self) -> bool {
        self.interference == Interference::Fault
    }

    fn for_each_process(
        &self,
        observation: &Observation,
        field: &'static str,
        judge: impl Fn(&Self, &Observation) -> Option<String>,
    ) -> Option<Surprise> {
        if observation.actors.is_empty() {
            return judge(self, observation)
                .map(|cause| Surprise { field, cause: format!("it {cause}") });
        }
        observation.actors.iter().find_map(|(name, actor)| {
            let own = |leaves: &[Leaf<'c>]| {
                let of_actor = leaves.iter().filter_map(|leaf| leaf.below("actors")?.below(name));
                of_actor.chain(on(leaves, "exit").cloned()).collect()
            };
            let policy = Self { wanted: own(&self.wanted), all: own(&self.all), ..*self };
            judge(&policy, actor).map(|cause| Surprise {
                field: "actors",
                cause: format!("the action `{name}` {cause}"),
            })
        })
    }

    /// `signal = "TERM"` does not speak of a SEGV, but `signal.exists = false` does.
    fn names_signal(&self, signal: &str) -> bool {
        on(&self.all, "signal").any(|leaf| match leaf.test {
            Test::Is(named) => named == signal,
            _ => true,
        })
    }

    /// Whether a check compares an exit, such as a hook's, with exactly this.
    fn names_exit(&self, code: i32) -> bool {
        self.all.iter().any(|leaf| {
            matches!(leaf.path.last(), Some(Segment::Key(key)) if key == "exit")
                && matches!(leaf.test, Test::Is(named) | Test::Not(named) if *named == code)
        })
    }

    fn own_crash(&self, process: &Observation) -> Option<String> {
        let signal = process.signal.as_deref().filter(|signal| CRASH_SIGNALS.contains(signal))?;
        (!self.names_signal(signal))
            .then(|| format!("crashed with SIG{signal}, and no check names that `signal`"))
    }

    fn child_crash(&self, process: &Observation) -> Option<String> {
        let crash = process.crashes.iter().find(|crash| !self.names_exit(128 + crash.signal))?;
        on(&self.all, "crashes").next().is_none().then(|| {
            format!("started a process that crashed ({crash}), and no check names `crashes`")
        })
    }

    fn traceback(&self, process: &Observation) -> Option<String> {
        let shown = process.stderr.as_deref().or(process.screen.as_deref())?;
        let (text, start) = [Some(shown), process.scrollback.as_deref()]
            .into_iter()
            .flatten()
            .find_map(|text| Some((text, uncaught_exception(text)?)))?;
        let traceback = &text[start..];
        let is_named = |leaf: &Leaf| match leaf.test {
            Test::Matches(pattern) => pattern.is_match(text) && !pattern.is_match(""),
            Test::Is(whole) => whole == text,
            _ => leaf.needles().any(|needle| traceback.contains(needle)),
        };
        let is_expected = match self.interference {
            Interference::Fault => true,
            Interference::Interrupted | Interference::Stopped => {
                traceback.contains("KeyboardInterrupt")
            }
            Interference::None => false,
        };
        let mut leaves =
            ["stderr", "screen", "screens"].into_iter().flat_map(|field| on(&self.all, field));
        (!is_expected && !leaves.any(is_named)).then(|| {
            if text != shown {
                let mut lines = traceback.lines().skip(1);
                let exception = lines.find(|line| !line.starts_with(' ')).unwrap_or_default();
                return format!(
                    "printed a traceback that no check names, and that has left the screen \
                     ({exception}); if that is meant, `wait` for the exception and name it in \
                     `screens.contains`"
                );
            }
            let field = if process.stderr.is_some() { "stderr" } else { "screen" };
            format!(
                "printed a traceback that no check names; if that is meant, name the exception \
                 in `{field}.contains`, or in `{field}.lacks` if it is the fault"
            )
        })
    }

    fn own_exit(&self, process: &Observation) -> Option<String> {
        let exit = process.exit.filter(|exit| *exit != 0)?;
        let is_ours = matches!(self.interference, Interference::Stopped | Interference::Fault);
        if self.any_exit
            || is_ours
            || process.signal.as_ref().is_some_and(|name| self.names_signal(name))
        {
            return None;
        }
        let tests: Vec<_> = on(&self.wanted, "exit").map(|leaf| leaf.test).collect();
        if tests.is_empty() {
            return Some(format!("exited with {exit}, and no `require` or `expect` names `exit`"));
        } else if self.names_exit(exit) {
            return None;
        }
        match &process.signal {
            Some(signal) if self.interference == Interference::None => {
                Some(format!("was killed by SIG{signal}, and no check names that `signal`"))
            }
            None if tests.iter().any(|test| matches!(test, Test::Not(_))) => {
                let command = match exit {
                    KILLED => "was killed",
                    _ if NOT_RUN.contains(&exit) => "it cannot run",
                    _ => return None,
                };
                Some(format!(
                    "exited with {exit}, as a shell does for a command that {command}, and \
                     that is no refusal; if it is meant, write `exit = {exit}`"
                ))
            }
            _ => None,
        }
    }
}

fn on<'l, 'c>(leaves: &'l [Leaf<'c>], field: &'l str) -> impl Iterator<Item = &'l Leaf<'c>> {
    leaves.iter().filter(move |leaf| leaf.is_on(field))
}

/// Where the first traceback begins that no logger printed. One that was logged was handled.
fn uncaught_exception(text: &str) -> Option<usize> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?m)^(?:[ +]*Exception Group )?Traceback \(most recent call last\):|^  File ".*", line \d+\n(?: .*\n)*(?:Syntax|Indentation)Error: "#;
        Regex::new(pattern).expect("a fixed pattern")
    });
    static LOG_LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[\d\-:,. ]*(?:[\w.]+ - )?(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)\b")
            .expect("a fixed pattern")
    });
    let mut is_logged = false;
    START.find_iter(text).map(|found| found.start()).find(|&start| {
        let above = text[..start].trim_end().rsplit('\n').next().unwrap_or_default();
        let is_chained = above.starts_with(' ')
            || above.ends_with("exception occurred:")
            || above.ends_with("following exception:");
        is_logged = LOG_LINE.is_match(above) || (is_logged && is_chained);
        !is_logged
    })
}

#[cfg(test)]
mod tests {
    const TRACEBACK: &str =
        "Traceback (most recent call last):\n  File \"x\", line 1\nOSError: no\n";

    #[rstest::rstest]
    #[case(TRACEBACK.into(), true)]
    #[case(format!("Exception in thread Thread-1:\n{TRACEBACK}"), true)]
    #[case("  File \"x.py\", line 1\n    a b\n      ^\nSyntaxError: invalid syntax\n".into(), true)]
    #[case(format!("WARNING gateway.run: retrying\n{TRACEBACK}"), false)]
    #[case(format!("ERROR a: b\n{TRACEBACK}\nDuring handling of the above exception, another exception occurred:\n\n{TRACEBACK}"), false)]
    #[case(format!("ERROR a: b\n{TRACEBACK}{TRACEBACK}"), true)]
    #[case("error: no such profile\n".into(), false)]
    fn a_logged_exception_was_handled(#[case] text: String, #[case] is_uncaught: bool) {
        assert_eq!(super::uncaught_exception(&text).is_some(), is_uncaught);
    }
}
