//! What the harness's own placeholders stand for in one run.

use std::collections::BTreeMap;

use super::placeholder::Fact;
use crate::host::Truth;
use crate::machine::HomeKind;
use crate::release::Release;
use crate::yaml::Dialect;

pub struct Facts {
    pub home: String,
    /// The folder of the stub commands.
    pub bin: String,
    pub truth: Truth,
    /// `None` before any Hermes is chosen.
    pub release: Option<Release>,
    pub yaml: Dialect,
    pub config_version: Option<i64>,
    pub model_url: String,
    pub stub_urls: BTreeMap<String, String>,
}

impl Facts {
    /// For finding mistakes before any machine exists. What is read with these is never run.
    pub(super) fn stand_in(stubs: &[String]) -> Self {
        let url = |(name, port): (&String, u32)| (name.clone(), format!("http://127.0.0.1:{port}"));
        Self {
            home: "/home/sim".into(),
            bin: "/.sim/bin".into(),
            truth: Truth::default(),
            release: None,
            yaml: Dialect::default(),
            config_version: Some(99),
            model_url: "http://127.0.0.1:50000/v1".into(),
            stub_urls: stubs.iter().zip(50_001..).map(url).collect(),
        }
    }

    pub(super) fn by_name(&self, commands: &[String], kind: HomeKind) -> BTreeMap<String, Fact> {
        let version = self.release.as_ref().map_or("99.99.99".into(), Release::to_string);
        let mut facts = BTreeMap::from([
            ("home".into(), Fact::Text(self.home.clone())),
            ("hermes_home".into(), Fact::Text(kind.hermes_home().replacen('~', &self.home, 1))),
            ("host.container".into(), Fact::Flag(self.truth.container)),
            ("host.wsl".into(), Fact::Flag(self.truth.wsl)),
            ("hermes.version".into(), Fact::Text(version)),
            ("model.url".into(), Fact::Text(self.model_url.clone())),
        ]);
        if let Some(version) = self.config_version {
            facts.insert("hermes.config_version".into(), Fact::Number(version));
        }
        for (name, url) in &self.stub_urls {
            facts.insert(format!("stubs.{name}.url"), Fact::Text(url.clone()));
        }
        for name in commands {
            facts.insert(
                format!("commands.{name}.path"),
                Fact::Text(format!("{}/{name}", self.bin)),
            );
        }
        facts
    }
}
