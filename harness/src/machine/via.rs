//! The ways by which a prompt can reach Hermes. Each but `cli` is a module of `bridge/sim_ways`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// Fixed, since a config must name it before anything listens. Each world has ports of its own.
const FIRST_PORT: u16 = 28_640;
/// Hermes refuses a key that is short, or looks like a placeholder.
const API_KEY: &str = "sim-5d1c7e09b3a84f62a7c0e94d18b6f352";
const FIRST_BOT: usize = 1234;
pub(super) const BOT_TOKEN: &str = "TELEGRAM_BOT_TOKEN";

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

    /// The section that a config is lent for this way, with its name. `guest` names a profile that
    /// the default one's gateway serves.
    pub(super) fn lent_section(self, guest: Option<&str>) -> Option<(&'static str, Value)> {
        let prefix = guest.map(|name| format!("/p/{name}")).unwrap_or_default();
        let url = format!("http://127.0.0.1:{}{prefix}/bot", self.port());
        (self == Self::Telegram)
            .then(|| ("platforms", json!({ "telegram": { "extra": { "base_url": url } } })))
    }

    /// What a gateway needs for this way. `guest` is the number of such a profile, which has a bot
    /// of its own and shares the API server.
    pub(super) fn variables(self, guest: Option<usize>) -> Vec<(&'static str, String)> {
        let key = ("API_SERVER_KEY", API_KEY.into());
        match (self, guest) {
            (Self::Telegram, _) => vec![
                (BOT_TOKEN, format!("{}:token", FIRST_BOT + guest.map_or(0, |number| number + 1))),
                ("TELEGRAM_ALLOWED_USERS", "7".into()),
                ("TELEGRAM_HOME_CHANNEL", "7".into()),
                ("TELEGRAM_REACTIONS", "true".into()),
            ],
            (Self::Api, Some(_)) => vec![key],
            (Self::Api, None) => vec![
                key,
                ("API_SERVER_ENABLED", "true".into()),
                ("API_SERVER_HOST", "127.0.0.1".into()),
                ("API_SERVER_PORT", self.port().to_string()),
            ],
            _ => Vec::new(),
        }
    }

    /// What the bridge is asked. `hermes` is the command, `session` the one to continue, and
    /// `served` the profiles that the default one's gateway serves.
    pub(super) fn request(
        self,
        hermes: &[String],
        prompt: &str,
        session: Option<&str>,
        served: &[String],
    ) -> Value {
        let args = json!({ "via": self.name(), "hermes": hermes, "prompt": prompt, "session": session, "port": self.port(), "served": served });
        json!({ "module": "sim_ways", "probe": "chat", "args": args })
    }
}
