//! The one policy for exits and crashes. It is the same for every kind of step and branch, for
//! pytest and for Rust: what nobody expected makes the run an error.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::Checks;
use super::check::{Leaf, Segment, Test};
use crate::machine::{Fate, Interference, Observation, Traceback};
use crate::text::shorten;

const CRASH_SIGNALS: [&str; 5] = ["SEGV", "BUS", "ILL", "FPE", "ABRT"];
/// The exits for a command that `timeout` ended, and that a shell could not run, find, or saw killed.
const SHELL_EXITS: [i32; 4] = [124, 126, 127, 128 + libc::SIGKILL];
const PRINTED: [&str; 4] = ["stdout", "stderr", "screen", "screens"];

/// How a process ended that no check speaks of.
#[derive(Clone, Debug, Serialize)]
pub struct Surprise {
    pub excuse: Excuse,
    pub cause: String,
}

/// What would show that a surprise is meant, where a test asserts after the step.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Excuse {
    /// Any look at this field.
    Look(&'static str),
    /// Naming this exception or signal.
    Name(String),
    /// Finding any text in its output, or naming this exit.
    Reason(Option<i32>),
    /// Finding several words of this line. One alone may be the name of the missing file.
    Words(String),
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

    /// Each crash and traceback. No other check is judged after one, so that it cannot pass for a
    /// refusal, a missing feature or the known fault.
    pub fn crashes(&self, observation: &Observation) -> Vec<Surprise> {
        self.for_each_process(observation, |policy, process| {
            let signals = policy.own_crash(process).into_iter().chain(policy.child_crash(process));
            signals.chain(policy.tracebacks(process)).collect()
        })
    }

    /// Each exit that no check speaks of, and each failure that a check would take for a refusal.
    pub fn exits(&self, observation: &Observation) -> Vec<Surprise> {
        self.for_each_process(observation, |policy, process| {
            let own = policy.own_exit(process).into_iter().chain(policy.false_refusal(process));
            own.chain(policy.passed_over(process)).chain(policy.failed_hook(process)).collect()
        })
    }

    /// The first of either kind.
    pub fn surprise(&self, observation: &Observation) -> Option<Surprise> {
        self.crashes(observation).into_iter().chain(self.exits(observation)).next()
    }

    /// Whether a check on `offered` names this tool, and so takes over the question.
    pub fn asks_for_tool(&self, tool: &str) -> bool {
        on(&self.all, "offered").flat_map(Leaf::needles).any(|needle| needle == tool)
    }

    pub fn reads_results(&self) -> bool {
        on(&self.all, "tools").next().is_some()
    }

    pub fn is_after_fault(&self) -> bool {
        self.interference == Interference::Fault
    }

    fn for_each_process(
        &self,
        observation: &Observation,
        judge: impl Fn(&Self, &Observation) -> Vec<Surprise>,
    ) -> Vec<Surprise> {
        let told = |who: &str, all: Vec<Surprise>| -> Vec<_> {
            all.into_iter()
                .map(|one| Surprise { cause: format!("{who} {}", one.cause), ..one })
                .collect()
        };
        if observation.actors.is_empty() {
            return told("it", judge(self, observation));
        }
        let of_actor = |(name, actor): (&String, &Observation)| {
            let own = |leaves: &[Leaf<'c>]| {
                let of_actor = leaves.iter().filter_map(|leaf| leaf.below("actors")?.below(name));
                of_actor.chain(on(leaves, "exit").cloned()).collect()
            };
            let policy = Self { wanted: own(&self.wanted), all: own(&self.all), ..*self };
            told(&format!("the action `{name}`"), judge(&policy, actor))
        };
        observation.actors.iter().flat_map(of_actor).collect()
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
        self.all
            .iter()
            .filter(|leaf| is_of_an_exit(leaf))
            .any(|leaf| matches!(leaf.test, Test::Is(named) | Test::Not(named) if *named == code))
    }

    fn own_crash(&self, process: &Observation) -> Option<Surprise> {
        let signal = process.signal.as_deref().filter(|signal| CRASH_SIGNALS.contains(signal))?;
        let cause = format!("crashed with SIG{signal}, and no check names that `signal`");
        (!self.names_signal(signal))
            .then(|| Surprise { excuse: Excuse::Name(signal.into()), cause })
    }

    fn child_crash(&self, process: &Observation) -> Option<Surprise> {
        let crash = process.crashes.iter().find(|crash| !self.names_exit(128 + crash.signal))?;
        let cause =
            format!("started a process that crashed ({crash}), and no check names `crashes`");
        let excuse = Excuse::Look("crashes");
        on(&self.all, "crashes").next().is_none().then_some(Surprise { excuse, cause })
    }

    fn tracebacks(&self, process: &Observation) -> Vec<Surprise> {
        let is_meant = |field: &str, traceback: &Traceback| {
            let is_named = |leaf: &Leaf| match leaf.test {
                Test::Matches(pattern) => pattern.as_str().contains(traceback.name()),
                // Then the check misses, and the crash is the fault under test.
                Test::Lacks(..) => leaf.needles().any(|needle| traceback.text.contains(needle)),
                _ => leaf.needles().any(|needle| needle.contains(traceback.name())),
            };
            let is_ours = match self.interference {
                Interference::Fault => true,
                Interference::Interrupted | Interference::Stopped => {
                    traceback.text.contains("KeyboardInterrupt")
                }
                Interference::None => false,
            };
            // A `lacks` on another stream would hold, and so hide the crash.
            let mut fields = [field].into_iter().chain((field == "screen").then_some("screens"));
            is_ours || fields.any(|field| on(&self.all, field).any(is_named))
        };
        let uncaught = process
            .tracebacks()
            .filter(|(field, one)| one.fate == Fate::Uncaught && !is_meant(field, one));
        let surprise = |(field, traceback): (&str, Traceback)| {
            let (exception, name) = (shorten(traceback.exception, 200), traceback.name());
            let has_left = process.screen.as_ref().is_some_and(|screen| !screen.contains(name));
            let fix = match has_left {
                true => {
                    "it has left the screen, so `wait` for it and name it in `screens.contains`"
                        .into()
                }
                false => format!(
                    "name `{name}` in `{field}.contains`, or in `{field}.lacks` if it is the fault"
                ),
            };
            let cause = format!(
                "printed a traceback that no check names ({exception}); if that is meant, {fix}"
            );
            Surprise { excuse: Excuse::Name(name.into()), cause }
        };
        uncaught.map(surprise).collect()
    }

    /// The exit of a process that failed by itself, unless the scenario takes any.
    fn failure(&self, process: &Observation) -> Option<i32> {
        let is_ours = matches!(self.interference, Interference::Stopped | Interference::Fault);
        let is_named = process.signal.as_ref().is_some_and(|name| self.names_signal(name));
        process.exit.filter(|exit| *exit != 0 && !self.any_exit && !is_ours && !is_named)
    }

    fn own_exit(&self, process: &Observation) -> Option<Surprise> {
        let is_signal = process.signal.is_some() && self.interference == Interference::None;
        let exit = self
            .failure(process)
            .filter(|_| !is_signal && on(&self.wanted, "exit").next().is_none())?;
        let cause = format!("exited with {exit}, and no `require` or `expect` names `exit`");
        Some(Surprise { excuse: Excuse::Look("exit"), cause })
    }

    /// A refusal is the program's decision. A check that only wants a failure must see no other.
    fn false_refusal(&self, process: &Observation) -> Option<Surprise> {
        let exit = self.failure(process)?;
        if let Some(signal) =
            process.signal.as_ref().filter(|_| self.interference == Interference::None)
        {
            let cause = format!("was killed by SIG{signal}, and no check names that `signal`");
            return (!self.names_exit(exit))
                .then(|| Surprise { excuse: Excuse::Name(signal.clone()), cause });
        }
        // Where there is no check, an assertion may follow.
        let mut tests = on(&self.wanted, "exit").peekable();
        let would_pass = tests.peek().is_none() || tests.any(|leaf| accepts(leaf, exit));
        let printed = [&process.stdout, &process.stderr, &process.screen];
        let is_of_shell = SHELL_EXITS.contains(&exit);
        if !would_pass || process.signal.is_some() || (is_of_shell && self.names_exit(exit)) {
            return None;
        }
        let has_reason = self.finds(&PRINTED, printed.into_iter().flatten());
        let last_line = printed.into_iter().flatten().find_map(|text| complaint(text));
        let (why, excuse) = match (last_line, &process.killed) {
            _ if is_of_shell => {
                let command =
                    if matches!(exit, 126 | 127) { "it cannot run" } else { "was killed" };
                (
                    format!("as a shell does for a command that {command}"),
                    Excuse::Reason(Some(exit)),
                )
            }
            (Some(line), _) if !self.quotes(line) => {
                (format!("as something could not be run ({line})"), Excuse::Words(line.into()))
            }
            _ if has_reason => return None,
            (_, Some(child)) => {
                (format!("after a process of its own was killed ({child})"), Excuse::Reason(None))
            }
            _ if process.has_lone_heading && process.tracebacks().next().is_none() => {
                ("after a traceback that it did not show".into(), Excuse::Reason(None))
            }
            _ => return None,
        };
        let fix = if is_of_shell { format!("write `exit = {exit}`") } else { CHECK_IT.into() };
        let cause =
            format!("exited with {exit}, {why}, and that is no refusal; if it is meant, {fix}");
        Some(Surprise { excuse, cause })
    }

    /// Bash goes on past a command that is not there, and then "it left no file" holds.
    fn passed_over(&self, process: &Observation) -> Option<Surprise> {
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?m)^(/bin/)?bash: (line \d+: )?(\S+: command not found|\S+\.(sh|py|js): No such file.*)$|^\S*python[\d.]*: can't open file .*";
            Regex::new(pattern).expect("a fixed pattern")
        });
        let stderr = process
            .stderr
            .as_deref()
            .filter(|_| process.exit == Some(0) && !self.is_after_fault())?;
        let line =
            MISSING.find_iter(stderr).map(|line| line.as_str()).find(|line| !self.quotes(line))?;
        let cause = format!(
            "went on past something that could not be run ({line}); if that is meant, {CHECK_IT}"
        );
        Some(Surprise { excuse: Excuse::Words(line.into()), cause })
    }

    fn quotes(&self, line: &str) -> bool {
        PRINTED.iter().flat_map(|field| on(&self.all, field)).any(|leaf| match leaf.test {
            Test::Matches(pattern) => {
                pattern.find(line).is_some_and(|found| found.as_str().contains(' '))
            }
            _ => leaf.needles().any(|needle| {
                needle.contains(line) || (needle.contains(' ') && line.contains(needle))
            }),
        })
    }

    /// Hermes keeps what a hook prints, so only a check on the hook's exit could be misled.
    fn failed_hook(&self, process: &Observation) -> Option<Surprise> {
        process.hooks.iter().flatten().find_map(|hook| {
            let exit = hook.exit.filter(|exit| *exit != 0)?;
            let mut tests = on(&self.wanted, "hooks").filter(|leaf| is_of_an_exit(leaf));
            let is_named = (exit > 125 && self.names_exit(exit))
                || self.finds(&["warnings"], process.warnings.iter().flatten());
            let tracebacks = Traceback::all_in(&hook.stderr, process.provenance(true));
            let crash = tracebacks.into_iter().find(|one| one.fate == Fate::Uncaught);
            let why = crash.map(|one| one.exception).or(complaint(&hook.stderr));
            let why = why.or((exit > 125).then_some("it was killed, or could not be run"))?;
            let cause = format!(
                "started a hook that failed with {exit} ({}), and that is no refusal; if it is meant, \
                 name what Hermes logs of it in `warnings.contains`",
                shorten(why, 200)
            );
            (!is_named && tests.any(|leaf| accepts(leaf, exit)))
                .then_some(Surprise { excuse: Excuse::Look("warnings"), cause })
        })
    }

    /// Whether a check on one of these fields looks for something that one of these texts has.
    fn finds<'t>(&self, fields: &[&str], mut texts: impl Iterator<Item = &'t String>) -> bool {
        texts.any(|text| {
            fields.iter().flat_map(|field| on(&self.all, field)).any(|leaf| match leaf.test {
                Test::Matches(pattern) => pattern.is_match(text),
                _ => leaf.needles().any(|needle| !needle.is_empty() && text.contains(needle)),
            })
        })
    }
}

const CHECK_IT: &str = "check for the words that it printed";

fn on<'l, 'c>(leaves: &'l [Leaf<'c>], field: &'l str) -> impl Iterator<Item = &'l Leaf<'c>> {
    leaves.iter().filter(move |leaf| leaf.is_on(field))
}

fn is_of_an_exit(leaf: &Leaf) -> bool {
    matches!(leaf.path.last(), Some(Segment::Key(key)) if key == "exit")
}

fn accepts(leaf: &Leaf, exit: i32) -> bool {
    match leaf.test {
        Test::Is(named) => *named == exit,
        Test::Not(named) => *named != exit,
        _ => false,
    }
}

/// The last line, if it is an interpreter's and says that the program never ran.
fn complaint(printed: &str) -> Option<&str> {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x)
            ^\S*python[\d.]*:\ (can't\ open\ file|No\ module\ named|Error\ while\ finding\ module|can't\ find)
            | ^Can't\ open\ perl\ script
            | ^\S+:\ (-c:\ )?(line\ )?\d+:\ (
                .*(command\ not\ found|:\ not\ found|bad\ interpreter|unbound\ variable|:\ invalid\ option)
                | syntax\ error:\ unexpected | Syntax\ error: | `.*'$ | cannot\ open | cd:\ .*No\ such
                | \ *\d+\ (Killed|Terminated)
            )
            | ^(\S*sh|\S+:\ line\ \d+):\ \S+\.(sh|py|js):\ (No\ such\ file|Permission\ denied)";
        Regex::new(pattern).expect("a fixed pattern")
    });
    printed.trim_end().rsplit('\n').next().filter(|line| COMPLAINT.is_match(line))
}
