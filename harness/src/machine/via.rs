//! The ways by which a prompt can reach Hermes. Each but `cli` is a module of `bridge/sim_ways`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// Fixed, since a config must name it before anything listens. Each world has ports of its own.
const FIRST_PORT: u16 = 28_640;
/// Hermes refuses a key that is short, or looks like a placeholder.
const API_KEY: &str = "sim-5d1c7e09b3a84f62a7c0e94d18b6f352";
const DEFAULT_SENDER: u64 = 7;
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
    Acp,
}

/// How a chat that does not come by the command line is taken.
#[derive(Clone, Debug, Default)]
pub struct Passage {
    pub part: Part,
    pub sender: Option<u64>,
    /// How long the user waits for the answer, once Hermes is ready. A background chat has no limit.
    pub patience: Option<Duration>,
}

/// What one process does of it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Part {
    /// It starts the gateway or server, takes the turn, and stops it.
    #[default]
    Whole,
    /// It holds one that is kept.
    Holder,
    /// It takes the first turn with that one.
    First,
    Later,
}

impl Passage {
    fn sender(&self) -> u64 {
        self.sender.unwrap_or(DEFAULT_SENDER)
    }

    /// Whether another process holds the gateway, and has lent what it needs.
    pub fn is_client(&self) -> bool {
        matches!(self.part, Part::First | Part::Later)
    }
}

impl Via {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cli => "cli",
            Self::Telegram => "telegram",
            Self::Cron => "cron",
            Self::Api => "api",
            Self::Serve => "serve",
            Self::Acp => "acp",
        }
    }

    /// The optional SDK without which Hermes cannot be reached this way.
    pub fn extra(self) -> Option<&'static str> {
        match self {
            Self::Telegram => Some("telegram"),
            Self::Api => Some("aiohttp"),
            Self::Acp => Some("acp"),
            Self::Cli | Self::Cron | Self::Serve => None,
        }
    }

    pub fn starts_gateway(self) -> bool {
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
    pub(super) fn variables(
        self,
        guest: Option<usize>,
        passage: &Passage,
    ) -> Vec<(&'static str, String)> {
        let sender = passage.sender().to_string();
        let allowed = if passage.part == Part::Whole { sender.clone() } else { "*".into() };
        let key = ("API_SERVER_KEY", API_KEY.into());
        match (self, guest) {
            (Self::Telegram, _) => vec![
                (BOT_TOKEN, format!("{}:token", FIRST_BOT + guest.map_or(0, |number| number + 1))),
                ("TELEGRAM_ALLOWED_USERS", allowed),
                ("TELEGRAM_HOME_CHANNEL", sender),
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

    /// What the bridge is asked. `turn` has the keys of the bridge's `Turn` that are not ours.
    pub(super) fn request(self, passage: &Passage, mut turn: Value) -> Value {
        let (module, function) = match passage.part {
            Part::Whole => ("sim_ways", "chat"),
            Part::Holder => ("sim_ways.kept", "hold"),
            Part::First | Part::Later => ("sim_ways.kept", "send"),
        };
        turn["via"] = self.name().into();
        turn["port"] = self.port().into();
        turn["sender"] = passage.sender().into();
        turn["patience"] = passage.patience.map(|time| time.as_secs_f64()).into();
        turn["is_kept"] = (passage.part != Part::Whole).into();
        if passage.is_client() {
            turn["is_first"] = (passage.part == Part::First).into();
        }
        json!({ "module": module, "probe": function, "args": turn })
    }
}
