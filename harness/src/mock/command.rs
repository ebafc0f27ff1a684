//! Stub commands: scripts on the world's PATH that record their arguments and give a canned answer.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::{shell_word, shell_words};
use crate::world::{Layout, World};

/// These always are stubs, and fail, so that the real ones are never reached.
pub const ALWAYS: [&str; 4] = ["launchctl", "loginctl", "sudo", "systemctl"];

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StubCommand {
    /// What it prints.
    #[serde(default)]
    pub stdout: String,
    /// What it prints as errors.
    #[serde(default)]
    pub stderr: String,
    /// Its exit code. The default is 0.
    #[serde(default)]
    pub exit: u8,
}

/// Each call so far, as its arguments would be typed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CommandRecord {
    pub calls: Vec<String>,
}

pub fn log(layout: &Layout, name: &str) -> PathBuf {
    layout.tools.join(format!("{name}.calls"))
}

impl StubCommand {
    pub fn failing() -> Self {
        Self { exit: 1, ..Self::default() }
    }

    /// Logs the number of arguments and then each, NUL-terminated, in one write.
    pub fn script(&self, layout: &Layout, name: &str) -> String {
        let log = shell_word(&log(layout, name).to_string_lossy());
        let (stdout, stderr) = (shell_word(&self.stdout), shell_word(&self.stderr));
        let record = format!("printf '%s\\0' $# \"$@\" >>{log}");
        format!(
            "#!/bin/sh\n{record}\nprintf %s {stdout}\nprintf %s {stderr} >&2\nexit {}\n",
            self.exit
        )
    }
}

pub fn record(world: &World, name: &str) -> std::io::Result<CommandRecord> {
    let logged = world.read(&log(&world.layout, name))?;
    let logged = String::from_utf8_lossy(&logged);
    let mut fields = logged.split('\0');
    let mut calls = Vec::new();
    while let Some(count) = fields.next().and_then(|count| count.parse().ok()) {
        calls.push(shell_words(fields.by_ref().take(count)));
    }
    Ok(CommandRecord { calls })
}
