//! The optional SDKs that scenarios can need.

use super::{Hermes, locate};
use crate::text::shell_words;

pub struct Sdk {
    /// As a scenario's `needs` spells it, if it can.
    pub name: &'static str,
    pub package: &'static str,
}

pub const SDKS: [Sdk; 5] = [
    Sdk { name: "acp", package: "agent-client-protocol" },
    Sdk { name: "mcp", package: "mcp" },
    Sdk { name: "honcho", package: "honcho-ai" },
    Sdk { name: "telegram", package: "python-telegram-bot" },
    // For the API server, which has no extra of its own.
    Sdk { name: "aiohttp", package: "aiohttp" },
];

/// Python's packaging takes `Honcho_AI` and `honcho-ai` for one name.
pub fn normalised(package: &str) -> String {
    package.to_lowercase().replace(['_', '.'], "-")
}

impl Hermes {
    /// `None` if that SDK is installed, and else a sentence with the fix.
    pub fn lacks_extra(&self, name: &str) -> Option<String> {
        let package = SDKS.iter().find(|sdk| sdk.name == name).map_or(name, |sdk| sdk.package);
        let installed = locate::distributions(&self.source_venv);
        if installed.iter().any(|(name, _)| normalised(name) == package) {
            return None;
        } else if self.path().is_none() {
            return Some(format!(
                "{} defines no extra that installs {package}; run this on a Hermes that does",
                self.label()
            ));
        }
        let python = self.source_venv.join("bin/python");
        let python = python.to_string_lossy();
        // A virtualenv that uv made has no pip.
        let command = match installed.iter().any(|(name, _)| name == "pip") {
            true => shell_words([&python, "-m", "pip", "install", package]),
            false => shell_words(["uv", "pip", "install", "--python", &python, package]),
        };
        Some(format!("{} has no {package}; install it with `{command}`", self.label()))
    }
}
