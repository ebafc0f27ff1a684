//! A command on a real terminal, seen as a person would see it.

use std::collections::VecDeque;
use std::num::NonZeroU16;
use std::sync::LazyLock;
use std::time::Duration;

use nix::sys::signal::Signal;
use regex::Regex;

use super::{Command, Conclusion, Handle, Machine, SpawnOptions};
use crate::outcome::Halt;
use crate::world::Exit;

/// Tall and wide, so that a dialogue neither scrolls away nor wraps.
const ROWS: NonZeroU16 = NonZeroU16::new(300).unwrap();
const COLUMNS: NonZeroU16 = NonZeroU16::new(200).unwrap();
/// Later versions of Hermes take an Enter within 50 ms of the last key for part of a paste.
const TYPING_PAUSE: Duration = Duration::from_millis(150);
const WHERE_IS_THE_CURSOR: &[u8] = b"\x1b[6n";

pub struct Dialogue<'s> {
    pub handle: Handle<'s>,
    parser: vt100::Parser,
    parsed: usize,
    /// What was typed, and the terminal has yet to echo. That is no output of the program's.
    echoes: VecDeque<String>,
    /// The screen at the last look.
    drawn: String,
    /// The screen that met each `wait` and `until`.
    screens: Vec<String>,
}

impl Machine {
    pub fn start_dialogue(
        &self,
        command: &Command,
        options: SpawnOptions,
    ) -> Result<Dialogue<'_>, Halt> {
        let terminal = Some((ROWS.get(), COLUMNS.get()));
        Ok(Dialogue {
            handle: self.spawn(command, SpawnOptions { terminal, ..options })?,
            parser: vt100::Parser::new(ROWS, COLUMNS, 0),
            parsed: 0,
            echoes: VecDeque::new(),
            drawn: String::new(),
            screens: Vec::new(),
        })
    }
}

impl Dialogue<'_> {
    /// What comes after the program's end reaches nobody.
    fn refuse_after_end(&self, what: &str) -> Result<(), Halt> {
        let cause =
            |exit: Exit| format!("it had ended with {} before {what} was sent", exit.code());
        self.handle.exit().map_or(Ok(()), |exit| Err(Halt::Error(cause(exit))))
    }

    pub fn signal(&self, signal: Signal) -> Result<(), Halt> {
        self.refuse_after_end(signal.as_str()).and_then(|()| self.handle.signal(signal))
    }

    pub fn send(&mut self, text: &str) -> Result<(), Halt> {
        self.refuse_after_end(&format!("{text:?}"))?;
        self.screen();
        if self.handle.process.terminal_echoes()? {
            let shown = text.split(char::is_control).filter(|part| !part.is_empty());
            self.echoes.extend(shown.map(String::from));
        }
        self.write(text)
    }

    fn write(&self, text: &str) -> Result<(), Halt> {
        match self.handle.process.send_to_terminal(text.as_bytes(), self.handle.deadline)? {
            true => Ok(()),
            false if self.handle.exit().is_some() => {
                Err(Halt::Error("it ended before it read what was sent".into()))
            }
            false => Err(self.handle.timed_out(", as it did not read what was sent")),
        }
    }

    /// Draws what has been printed since the last look, and gives the screen.
    pub fn screen(&mut self) -> String {
        if self.handle.process.output().stdout.len() > self.parsed {
            self.draw();
        }
        self.drawn.clone()
    }

    fn draw(&mut self) {
        let printed = self.handle.process.output().stdout.clone();
        let mut from = self.parsed;
        for end in self.parsed + 1..=printed.len() {
            if printed[..end].ends_with(WHERE_IS_THE_CURSOR) {
                self.parser.process(&printed[std::mem::replace(&mut from, end)..end]);
                let (row, column) = self.parser.screen().cursor_position();
                let _ = self.write(&format!("\x1b[{};{}R", row + 1, column + 1));
            } else if self
                .echoes
                .front()
                .is_some_and(|echo| printed[from..end].ends_with(echo.as_bytes()))
                && let Some(echo) = self.echoes.pop_front()
            {
                self.parser.process(&printed[std::mem::replace(&mut from, end)..end - echo.len()]);
            }
        }
        // The start of an echo waits for its rest.
        let is_start = |at: &usize| {
            self.echoes.front().is_some_and(|echo| echo.as_bytes().starts_with(&printed[*at..]))
        };
        self.parsed = (from..printed.len()).find(is_start).unwrap_or(printed.len());
        self.parser.process(&printed[from..self.parsed]);
        self.drawn = self.parser.screen().contents();
    }

    /// Keeps the screen as it was at the last look. A new look could catch it half redrawn.
    pub fn keep_screen(&mut self) {
        self.screens.push(self.drawn.clone());
    }

    fn wait_until(&mut self, awaited: &str, ready: impl Fn(&Self) -> bool) -> Result<(), Halt> {
        loop {
            let had_ended = self.handle.exit().is_some();
            self.screen();
            if ready(self) {
                return Ok(());
            }
            self.handle.pause(had_ended, awaited)?;
        }
    }

    pub fn wait_for(&mut self, text: &str) -> Result<(), Halt> {
        self.wait_until(&format!("{text:?} on the screen"), |seen| seen.drawn.contains(text))?;
        self.keep_screen();
        Ok(())
    }

    /// Enter comes only after the echo, or a line editor would take the whole for a paste.
    pub fn type_line(&mut self, text: &str) -> Result<(), Halt> {
        let before = self.screen().matches(text).count();
        let mut has_editor = self.handle.process.terminal_is_raw()?;
        self.send(text)?;
        let awaited = format!("the echo of {text:?} (where input is hidden, use `send` and `key`)");
        let is_echoed = !self.echoes.is_empty();
        self.wait_until(&awaited, |seen| {
            text.is_empty()
                || (is_echoed && seen.echoes.is_empty())
                || seen.drawn.matches(text).count() > before
        })?;
        has_editor |= self.handle.process.terminal_is_raw()?;
        std::thread::sleep(TYPING_PAUSE);
        // An editor leaves raw mode to print, and the terminal would then turn Enter into Ctrl-J.
        while has_editor && !text.is_empty() && !self.handle.process.terminal_is_raw()? {
            let had_ended = self.handle.exit().is_some();
            self.screen();
            self.handle.pause(had_ended, "its line editor to take keys again")?;
        }
        self.send("\r")
    }

    pub fn wait_for_exit(&mut self) -> Result<Exit, Halt> {
        while self.handle.exit().is_none() {
            self.screen();
            self.handle.pause(false, "its exit")?;
        }
        self.handle.wait()
    }

    /// The whole observation, once the process has ended.
    pub fn conclude(&mut self) -> Conclusion {
        let mut conclusion = self.handle.conclude(false);
        let observation = &mut conclusion.observation;
        observation.scrollback = observation.stdout.as_deref().map(plain_lines);
        self.with_screens(conclusion)
    }

    /// Puts the screens in place of the raw output.
    pub fn with_screens(&mut self, mut conclusion: Conclusion) -> Conclusion {
        let observation = &mut conclusion.observation;
        (observation.stdout, observation.stderr) = (None, None);
        (observation.screen, observation.screens) =
            (Some(self.screen()), Some(self.screens.clone()));
        conclusion
    }
}

/// Without escape sequences. What follows a return, a jump or an erasure begins a line.
fn plain_lines(printed: &str) -> String {
    static NEW_LINE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\r+\n?|\x1b\[[0-9;]*[HJ]").expect("a fixed pattern"));
    anstream::adapter::strip_str(&NEW_LINE.replace_all(printed, "\n")).to_string()
}
