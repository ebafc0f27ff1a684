//! The facts of one run, as placeholders name them.

use super::context::Context;
use super::placeholder::{Fact, Facts};
use crate::host;

/// What placeholders stand for in one run.
pub struct Setting<'a> {
    pub home: String,
    pub bin: String,
    pub truth: host::Truth,
    pub version: String,
    pub config_version: Option<i64>,
    pub model_url: String,
    pub stub_url: &'a dyn Fn(&str) -> String,
}

impl Setting<'_> {
    pub(super) fn stand_in() -> Self {
        Self {
            home: "/home/sim".into(),
            bin: "/.sim/bin".into(),
            truth: host::Truth::default(),
            version: "0".into(),
            config_version: Some(0),
            model_url: "http://127.0.0.1:1/v1".into(),
            stub_url: &|_| "http://127.0.0.1:1".into(),
        }
    }

    pub(super) fn facts(&self, context: &Context) -> Facts {
        let mut facts = Facts::from([
            ("home".into(), Fact::Text(self.home.clone())),
            ("host.container".into(), Fact::Flag(self.truth.container)),
            ("host.wsl".into(), Fact::Flag(self.truth.wsl)),
            ("hermes.version".into(), Fact::Text(self.version.clone())),
            ("model.url".into(), Fact::Text(self.model_url.clone())),
        ]);
        facts.extend(
            self.config_version
                .map(|version| ("hermes.config_version".into(), Fact::Number(version))),
        );
        facts.extend(
            context
                .stubs
                .iter()
                .map(|name| (format!("stubs.{name}.url"), Fact::Text((self.stub_url)(name)))),
        );
        let path = |name: &String| {
            (format!("commands.{name}.path"), Fact::Text(format!("{}/{name}", self.bin)))
        };
        facts.extend(context.commands.iter().map(path));
        facts
    }
}
