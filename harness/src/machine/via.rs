//! The ways by which a prompt can reach Hermes. Each but `cli` is a module of `bridge/sim_ways`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// Fixed, since a config must name it before anything listens. Each world has ports of its own.
const FIRST_PORT: u16 = 28_640;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    #[default]
    Cli,
    Telegram,
    Cron,
    Api,
    Serve,
}

impl Via {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cli => "cli",
            Self::Telegram => "telegram",
            Self::Cron => "cron",
            Self::Api => "api",
            Self::Serve => "serve",
        }
    }

    /// The optional SDK without which Hermes cannot be reached this way.
    pub fn extra(self) -> Option<&'static str> {
        match self {
            Self::Telegram => Some("telegram"),
            Self::Api => Some("aiohttp"),
            Self::Cli | Self::Cron | Self::Serve => None,
        }
    }

    pub(super) fn starts_gateway(self) -> bool {
        matches!(self, Self::Telegram | Self::Cron | Self::Api)
    }

    fn port(self) -> u16 {
        FIRST_PORT + self as u16
    }

    /// The section that a config is lent for this way, with its name.
    pub(super) fn lent_section(self) -> Option<(&'static str, Value)> {
        let url = format!("http://127.0.0.1:{}/bot", self.port());
        (self == Self::Telegram)
            .then(|| ("platforms", json!({ "telegram": { "extra": { "base_url": url } } })))
    }

    /// What the bridge is asked. `hermes` is the command, and `session` the one to continue.
    pub(super) fn request(self, hermes: &[String], prompt: &str, session: Option<&str>) -> Value {
        let args = json!({ "via": self.name(), "hermes": hermes, "prompt": prompt, "session": session, "port": self.port() });
        json!({ "module": "sim_ways", "probe": "chat", "args": args })
    }
}
