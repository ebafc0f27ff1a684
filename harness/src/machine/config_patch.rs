//! Lends a profile what a turn with the scripted model needs, and takes it back.

use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::Command;
use super::profiles::Profiles;
use super::via::{BOT_TOKEN, Via};
use crate::hermes::layout::{CONFIG, ENV};
use crate::install::Hermes;
use crate::mock::model::MODEL_NAME;
use crate::world::{FileOp, World};
use crate::yaml::{self, Dialect};

fn keys(model_url: &str, via: Via, guest: Option<&str>) -> Value {
    let mut keys = json!({
        "model": { "provider": "custom", "default": MODEL_NAME, "base_url": model_url, "context_length": 200_000 },
        // The rest stop downloads, and calls that the script would have to answer.
        "security": { "allow_lazy_installs": false, "tirith_enabled": false },
        "auxiliary": { "title_generation": { "enabled": false } },
        "model_catalog": { "enabled": false },
        // Later versions ask about this before a dialogue can begin.
        "telemetry": { "shared_metrics": { "enabled": false, "send": false, "offer_version": 2 } },
        // The probe starts Python and pip six times, to describe the machine in the prompt.
        "agent": { "verify_on_stop": false, "environment_probe": false },
    });
    if let Some((name, section)) = via.lent_section(guest) {
        keys[name] = section;
    }
    keys
}

pub struct Lent {
    pub patches: Vec<ConfigPatch>,
    /// Why a turn may not reach the scripted model, each as a clause that names a config.
    pub bypasses: Vec<String>,
}

pub struct ConfigPatch {
    path: PathBuf,
    existed: bool,
    content: Patched,
    /// The keys that a config gained.
    pub added: Option<Value>,
}

enum Patched {
    Keys(yaml::Loan),
    WholeFile(String),
    /// What was added at the end.
    Lines(String),
}

pub fn lend(
    world: &World,
    hermes: &Hermes,
    profiles: &Profiles,
    model_url: &str,
    command: &Command,
) -> Lent {
    let via = command.via();
    let (version, dialect) = (hermes.own_version(), hermes.yaml_dialect());
    let mut lent = Lent { patches: Vec::new(), bypasses: Vec::new() };
    for folder in &profiles.folders {
        let guest = profiles.guest(folder);
        let name = guest.map(|place| profiles.served[place].as_str());
        let (path, keys) = (folder.join(CONFIG), keys(model_url, via, name));
        // A gateway that serves several profiles takes the secrets of each from its own file alone.
        if guest.is_some() || (!profiles.served.is_empty() && *folder == profiles.root) {
            let mut variables = via.variables(guest, &command.passage());
            let shared =
                variables.iter_mut().filter(|(name, _)| guest.is_none() || *name != BOT_TOKEN);
            for (name, value) in shared {
                if let Some(own) = profiles.env.get(*name) {
                    value.clone_from(own);
                }
            }
            lent.patches.extend(lend_variables(world, folder.join(ENV), &variables));
        }
        if let Some(cause) =
            lend_keys(world, &path, &keys, dialect, &mut lent.patches).unwrap_or_else(Some)
        {
            let shown = path.strip_prefix(&world.layout.home).map(|rest| Path::new("~").join(rest));
            let bypass = format!("{} {cause}", shown.as_ref().unwrap_or(&path).display());
            if !lent.bypasses.contains(&bypass) {
                lent.bypasses.push(bypass);
            }
        }
        lent.patches.extend(lend_update_check(world, folder.join(".update_check"), &version));
    }
    lent
}

/// Adds those that the file does not set.
fn lend_variables(
    world: &World,
    path: PathBuf,
    variables: &[(&str, String)],
) -> Option<ConfigPatch> {
    variables.first()?;
    let existed = world.inspect(&path).ok()?.is_some();
    let own =
        if existed { String::from_utf8(world.read(&path).ok()?).ok()? } else { String::new() };
    let sets = |line: &str, name: &str| {
        line.split_once('=')
            .is_some_and(|(left, _)| left.trim().trim_start_matches("export ") == name)
    };
    let missing = variables.iter().filter(|(name, _)| !own.lines().any(|line| sets(line, name)));
    let gap = if own.is_empty() || own.ends_with('\n') { "" } else { "\n" };
    let lines =
        missing.fold(gap.to_owned(), |lines, (name, value)| format!("{lines}{name}={value}\n"));
    write(world, &path, &(own + &lines)).ok()?;
    Some(ConfigPatch { path, existed, content: Patched::Lines(lines), added: None })
}

/// The record of a check that has just found no network. Without one, Hermes checks in a thread,
/// where OpenSSL reads the environment while the main thread adds to it. That can crash glibc.
fn lend_update_check(world: &World, path: PathBuf, version: &str) -> Option<ConfigPatch> {
    if world.inspect(&path).ok()?.is_some() {
        return None;
    }
    let now = world.now().ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs();
    let record = json!({ "ts": now, "behind": null, "rev": null, "ver": version });
    let text = record.to_string();
    write(world, &path, &text).ok()?;
    Some(ConfigPatch { path, existed: false, content: Patched::WholeFile(text), added: None })
}

/// Gives what the config says of a model of its own, or else why it could not be patched.
fn lend_keys(
    world: &World,
    path: &Path,
    keys: &Value,
    dialect: Dialect,
    patches: &mut Vec<ConfigPatch>,
) -> Result<Option<String>, String> {
    let unreadable = |error| format!("cannot be read: {error}");
    let existed = world.inspect(path).map_err(unreadable)?.is_some();
    let bytes = if existed { world.read(path).map_err(unreadable)? } else { Vec::new() };
    let original = String::from_utf8(bytes).map_err(|_| "is not UTF-8")?;
    let loan = dialect.parse(&original).and_then(|_| yaml::lend(&original, keys));
    let loan = loan.map_err(|error| match error {
        yaml::YamlError::Invalid(cause) => format!("is not valid YAML: {cause}"),
        yaml::YamlError::TooLarge(cause) => format!("could not be patched: {cause}"),
    })?;
    let Some(loan) = loan.filter(|loan| dialect.parse(&loan.text).is_ok()) else {
        return Err("has a layout that keys cannot be added to".into());
    };
    let own = own_model(&loan.before, keys).or_else(|| own_bot_api(&loan.before, keys));
    if let Some(added) = loan.added.clone() {
        write(world, path, &loan.text).map_err(|error| format!("cannot be written: {error}"))?;
        let content = Patched::Keys(loan);
        patches.push(ConfigPatch { path: path.into(), existed, content, added: Some(added) });
    }
    Ok(own)
}

fn own_bot_api(config: &Value, keys: &Value) -> Option<String> {
    const URL: &str = "/platforms/telegram/extra/base_url";
    let (own, lent) = (config.pointer(URL)?, keys.pointer(URL)?);
    (own != lent).then(|| format!("sets platforms.telegram.extra.base_url to {own}"))
}

fn own_model(config: &Value, keys: &Value) -> Option<String> {
    let is_section = |value: &Value| value.is_object() || value.is_null() || value == "";
    let sets = |key: &str, value: &Value| match value.as_str() {
        Some(text) if !text.is_empty() => format!("sets {key} to {text}"),
        _ => format!("sets {key} to {value}"),
    };
    let model = &config["model"];
    if !is_section(config) {
        return Some("is not a mapping".into());
    } else if !is_section(model) {
        return Some(sets("model", model));
    }
    // A step that is still running may have been lent these very values.
    let lent = &keys["model"];
    let is_own = |key: &&str| !model[key].is_null() && model[key] != lent[key];
    let key = ["provider", "base_url"].into_iter().find(is_own)?;
    Some(sets(&format!("model.{key}"), &model[key]))
}

/// A read-only file is writable only for the moment that this takes.
fn write(world: &World, path: &Path, text: &str) -> io::Result<()> {
    let contents = FileOp::File(path.into(), text.into());
    let mode = |mode| FileOp::Mode(path.into(), mode);
    world.change(match world.inspect(path)?.and_then(|info| info.mode) {
        Some(own) if own & 0o200 == 0 => vec![mode(own | 0o200), contents, mode(own)],
        _ => vec![contents],
    })
}

impl ConfigPatch {
    /// Restores the file byte for byte, unless the step changed it. Then its changes stay.
    pub fn take_back(self, world: &World) -> io::Result<()> {
        let Ok(Ok(now)) = world.read(&self.path).map(String::from_utf8) else { return Ok(()) };
        let restored = match &self.content {
            Patched::Keys(loan) => loan.take_back(&now),
            Patched::WholeFile(text) if *text == now => String::new(),
            Patched::WholeFile(_) => return Ok(()),
            Patched::Lines(lines) => match now.strip_suffix(lines) {
                Some(own) => own.into(),
                None => now
                    .split_inclusive('\n')
                    .filter(|line| {
                        !lines.split_inclusive('\n').any(|lent| lent == *line && lent != "\n")
                    })
                    .collect(),
            },
        };
        if restored == now {
            Ok(())
        } else if restored.is_empty() && !self.existed {
            world.change(vec![FileOp::Remove(self.path)])
        } else {
            write(world, &self.path, &restored)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case("model: {provider: nous}", Some("sets model.provider to nous"))]
    #[case("model: {provider: custom, base_url: there}", Some("sets model.base_url to there"))]
    #[case("model: big", Some("sets model to big"))]
    #[case("- model", Some("is not a mapping"))]
    #[case("model: {provider: custom, base_url: here, default: big}", None)]
    #[case("model: ''", None)]
    #[case("", None)]
    fn a_model_of_its_own_is_reported(#[case] config: &str, #[case] clause: Option<&str>) {
        assert_eq!(
            own_model(&yaml::parse(config).unwrap(), &keys("here", Via::Cli, None)).as_deref(),
            clause
        );
    }
}
