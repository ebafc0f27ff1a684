//! Lends a profile what a turn with the scripted model needs, and takes it back.

use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde_json::{Map, Value, json};

use crate::hermes::Hermes;
use crate::mock::model::MODEL_NAME;
use crate::world::{FileOp, World};
use crate::yaml;

fn keys(model_url: &str) -> Value {
    json!({
        "model": { "provider": "custom", "default": MODEL_NAME, "base_url": model_url, "context_length": 200_000 },
        // The rest stop downloads, and calls that the script would have to answer.
        "security": { "allow_lazy_installs": false, "tirith_enabled": false },
        "auxiliary": { "title_generation": { "enabled": false } },
        "model_catalog": { "enabled": false },
        // Later versions ask about this before a dialogue can begin.
        "telemetry": { "shared_metrics": { "enabled": false, "send": false, "offer_version": 2 } },
        "agent": { "verify_on_stop": false },
    })
}

pub struct ConfigPatch {
    path: PathBuf,
    original: Option<Vec<u8>>,
    lent: Vec<u8>,
    /// The keys that a config gained.
    pub added: Option<Value>,
}

/// Lends to every profile of these homes. Which one Hermes picks is Hermes's business.
pub fn lend(
    world: &World,
    hermes: &Hermes,
    homes: &[PathBuf],
    model_url: &str,
) -> Vec<ConfigPatch> {
    let mut folders = Vec::new();
    for home in homes {
        let profiles = home.join("profiles");
        let names = world
            .inspect(&profiles)
            .ok()
            .flatten()
            .and_then(|info| info.children)
            .unwrap_or_default();
        folders.extend(names.iter().map(|name| profiles.join(name)).chain([home.clone()]));
    }
    let version = hermes.own_version();
    let loans = folders.iter().flat_map(|folder| {
        [
            lend_keys(world, &folder.join("config.yaml"), model_url),
            lend_update_check(world, folder.join(".update_check"), &version),
        ]
    });
    // A file that cannot be read, parsed or written is the scenario's to show.
    loans.flatten().collect()
}

/// The record of a check that has just found no network. Without one, Hermes checks in a thread,
/// where OpenSSL reads the environment while the main thread adds to it. That can crash glibc.
fn lend_update_check(world: &World, path: PathBuf, version: &str) -> Option<ConfigPatch> {
    if world.inspect(&path).ok()?.is_some() {
        return None;
    }
    let now = UNIX_EPOCH.elapsed().ok()?.as_secs();
    let record = json!({ "ts": now, "behind": null, "rev": null, "ver": version });
    let lent = record.to_string().into_bytes();
    world.change(vec![FileOp::File(path.clone(), lent.clone())]).ok()?;
    Some(ConfigPatch { path, original: None, lent, added: None })
}

fn lend_keys(world: &World, path: &Path, model_url: &str) -> Option<ConfigPatch> {
    let original = match world.inspect(path).ok()? {
        Some(_) => Some(world.read(path).ok()?),
        None => None,
    };
    let mut config = parse(original.as_deref().unwrap_or_default())?;
    let added = add_missing(&mut config, &keys(model_url))?;
    let lent = yaml::write(&config).ok()?.into_bytes();
    world.change(vec![FileOp::File(path.into(), lent.clone())]).ok()?;
    Some(ConfigPatch { path: path.into(), original, lent, added: Some(added) })
}

fn parse(bytes: &[u8]) -> Option<Value> {
    let text = str::from_utf8(bytes).ok()?;
    if text.trim().is_empty() { Some(Value::Null) } else { yaml::parse(text).ok() }
}

/// Gives what it added, if anything.
fn add_missing(config: &mut Value, keys: &Value) -> Option<Value> {
    // Hermes writes `model: ''` for no model.
    if config.is_null() || (*config == "" && keys.is_object()) {
        *config = keys.clone();
        return Some(keys.clone());
    }
    let (config, keys) = (config.as_object_mut()?, keys.as_object()?);
    let added = keys.iter().filter_map(|(key, value)| {
        Some((key.clone(), add_missing(config.entry(key).or_insert(Value::Null), value)?))
    });
    Some(added.collect::<Map<_, _>>()).filter(|added| !added.is_empty()).map(Value::Object)
}

fn remove_added(config: &mut Value, added: &Value) {
    let (Some(config), Some(added)) = (config.as_object_mut(), added.as_object()) else { return };
    for (key, value) in added {
        let Some(own) = config.get_mut(key) else { continue };
        remove_added(own, value);
        if own == value || own.as_object().is_some_and(Map::is_empty) {
            config.remove(key);
        }
    }
}

impl ConfigPatch {
    /// Restores the file byte for byte, unless the step changed it. Then its changes stay.
    pub fn take_back(self, world: &World) -> io::Result<()> {
        let Ok(now) = world.read(&self.path) else { return Ok(()) };
        let restored = if now == self.lent {
            self.original
        } else {
            let (Some(mut config), Some(added)) = (parse(&now), &self.added) else { return Ok(()) };
            let before = config.clone();
            remove_added(&mut config, added);
            if config == before {
                return Ok(());
            }
            Some(yaml::write(&config).map_err(io::Error::other)?.into_bytes())
        };
        world.change(vec![
            restored
                .map_or(FileOp::Remove(self.path.clone()), |bytes| FileOp::File(self.path, bytes)),
        ])
    }
}
