//! The profiles that a command could use, and which of them share one gateway.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::Via;
use crate::hermes::layout::{CONFIG, PROFILES, root_above};
use crate::install::Hermes;
use crate::world::{Launch, World};

#[derive(Default)]
pub struct Profiles {
    /// Which one Hermes picks is Hermes's business.
    pub folders: Vec<PathBuf>,
    /// The names of those that the default profile's gateway serves, if this way in starts one.
    pub served: Vec<String>,
    pub root: PathBuf,
    /// The command's variables.
    pub env: BTreeMap<String, String>,
}

impl Profiles {
    /// The first of `homes` is the root.
    pub fn of(
        world: &World,
        hermes: &Hermes,
        homes: &[PathBuf],
        launch: &Launch,
        via: Via,
    ) -> Self {
        let children = |folder: &Path| world.inspect(folder).ok()??.children;
        let mut folders = Vec::new();
        for home in homes {
            let profiles = home.join(PROFILES);
            let named = children(&profiles).into_iter().flatten().map(|name| profiles.join(name));
            folders.extend(named.filter(|folder| children(folder).is_some()).chain([home.clone()]));
        }
        let is_on = |folder: &Path, key: &str| {
            let bytes = world.read(&folder.join(CONFIG)).unwrap_or_default();
            let config = hermes.yaml_dialect().parse(&String::from_utf8_lossy(&bytes));
            config.is_ok_and(|config| config["gateway"][key] == true || config[key] == true)
        };
        let env = BTreeMap::from_iter(launch.env.iter().cloned());
        let is_asked_for = env
            .get("GATEWAY_MULTIPLEX_PROFILES")
            .is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()));
        let multiplexes = via.starts_gateway()
            && (is_asked_for
                || is_on(&homes[0], "multiplex_profiles")
                || hermes.multiplexes_by_default());
        let served = folders.iter().filter(|folder| multiplexes && !is_on(folder, "standalone"));
        let served = served.filter_map(|folder| name_of(folder)).map(String::from);
        Self { served: served.unique().collect(), root: homes[0].clone(), env, folders }
    }

    /// The place in `served` of the profile in this folder.
    pub fn guest(&self, folder: &Path) -> Option<usize> {
        self.served.iter().position(|name| Some(name.as_str()) == name_of(folder))
    }
}

/// `None` for the default profile.
fn name_of(folder: &Path) -> Option<&str> {
    root_above(folder).and(folder.file_name())?.to_str()
}
