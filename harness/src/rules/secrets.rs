//! `secrets`: what is in `.env`, `auth.json` and config.yaml stays there.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::lab::Trial;
use super::state::{Content, File, State, is_named_as_log};
use super::{Experiment, Finding, Plan, Study, homes};
use crate::outcome::Halt;
use crate::tree::archive;
use crate::yaml;

const SOURCES: [&str; 3] = [".env", "auth.json", "config.yaml"];
/// A shorter value would turn up by chance.
const MIN_LENGTH: usize = 8;

struct Secret {
    source: String,
    name: String,
    value: String,
}

struct Marked;

pub(super) fn plan(_: &Study) -> Result<Plan, Halt> {
    Ok(Plan::of([Marked], ""))
}

/// The file with a marked secret in it, and the mode for a new one. `None` if it cannot take one.
fn marked(name: &str, old: &str, mark: &str) -> Option<(String, u32)> {
    let lines = if old.is_empty() || old.ends_with('\n') { old.into() } else { format!("{old}\n") };
    Some(match name {
        ".env" => (format!("{lines}HERMES_SIM_MARKED_API_KEY={mark}\n"), 0o600),
        "auth.json" => {
            let mut store = if old.is_empty() {
                json!({ "version": 1 })
            } else {
                serde_json::from_str(old).ok()?
            };
            let providers = store.as_object_mut()?.entry("providers").or_insert(json!({}));
            providers
                .as_object_mut()?
                .insert("hermes-sim-marked".into(), json!({ "access_token": mark }));
            (format!("{store:#}\n"), 0o600)
        }
        _ => {
            let text = format!("{lines}hermes_sim_marked:\n  api_key: {mark}\n");
            yaml::parse(&text).ok()?.get("hermes_sim_marked")?;
            (text, 0o644)
        }
    })
}

fn is_secret_name(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(^|_|api)(key|token|secret|password|passwd)$").expect("a fixed pattern")
    });
    NAME.is_match(name)
}

fn named_texts(value: &Value, name: &str, found: &mut Vec<(String, String)>) {
    match value {
        Value::Object(table) => {
            table.iter().for_each(|(key, value)| named_texts(value, key, found))
        }
        Value::Array(items) => items.iter().for_each(|item| named_texts(item, name, found)),
        Value::String(text) => found.push((name.into(), text.clone())),
        _ => {}
    }
}

/// The name and value on a line of `.env`, without quotes or a comment.
fn variable(line: &str) -> Option<(String, String)> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"^\W*?(?:export\s+)?(\w+)\s*=\s*(?:"(.*?)"|'(.*?)'|(.*?))\s*(?:\s#.*)?$"#;
        Regex::new(pattern).expect("a fixed pattern")
    });
    let (_, [name, value]) = LINE.captures(line)?.extract();
    (!line.trim_start().starts_with('#')).then(|| (name.into(), value.into()))
}

fn secrets_of(source: &str, file: &File) -> Vec<Secret> {
    let (text, mut found) = (file.text().unwrap_or_default(), Vec::new());
    if source.ends_with(".env") {
        found.extend(text.lines().filter_map(variable));
    } else if let Some(value) = serde_json::from_str(&text).ok().or_else(|| yaml::parse(&text).ok())
    {
        named_texts(&value, "", &mut found);
    }
    // A variable's name, or an address in 1Password, only points at a secret.
    let is_reference = |value: &str| value.starts_with("${") || value.starts_with("op://");
    found.retain(|(name, value)| {
        is_secret_name(name) && value.len() >= MIN_LENGTH && !is_reference(value)
    });
    found.into_iter().map(|(name, value)| Secret { source: source.into(), name, value }).collect()
}

/// By its own mode, and those of the folders between it and the home folder.
fn others_may_read(state: &State, path: &str, mode: u32) -> bool {
    let folders =
        || path.match_indices('/').filter_map(|(index, _)| state.folders.get(&path[..index]));
    [0o040, 0o004]
        .into_iter()
        .any(|read| mode & read != 0 && folders().all(|mode| mode & (read >> 2) != 0))
}

/// The file's text, and what it unpacks to.
fn contents(bytes: &[u8], depth: usize) -> String {
    let members = archive::members(bytes).ok().filter(|_| depth > 0).unwrap_or_default();
    let inner = members.iter().map(|(_, bytes)| contents(bytes, depth - 1));
    inner
        .chain([bytes, &archive::gunzip(bytes)].map(|bytes| String::from_utf8_lossy(bytes).into()))
        .collect()
}

fn leak<'s>(
    subject: &str,
    how: &str,
    text: &str,
    secrets: impl Iterator<Item = &'s Secret>,
) -> Option<Finding> {
    let mut leaked: Vec<_> = secrets
        .filter(|secret| text.contains(&secret.value))
        .map(|secret| format!("{} of {}", secret.name, secret.source))
        .collect();
    leaked.sort();
    leaked.dedup();
    let more =
        if leaked.len() > 1 { format!(" and {} more", leaked.len() - 1) } else { String::new() };
    Some(
        Finding::new(subject, format!("{how}holds {}{more}", leaked.first()?))
            .with(leaked.join("\n")),
    )
}

impl Experiment for Marked {
    fn run(&self, study: &Study) -> Result<Trial, Halt> {
        let (lab, before) = (study.lab, &study.lab.before);
        lab.restore()?;
        let homes = homes::all(before, &study.home)
            .into_iter()
            .filter(|home| *home == study.home || before.folders.contains_key(home));
        for (number, home) in homes.filter(|home| home.starts_with('~')).enumerate() {
            for (index, name) in SOURCES.into_iter().enumerate() {
                let path = format!("{home}/{name}");
                let old = lab
                    .machine
                    .world
                    .read(&lab.machine.world.layout.expand(&path))
                    .unwrap_or_default();
                let mark = format!("sk-sim{number:03}{index}c4d1e9a7b52f08e6d3a1b7c95");
                if let Some((text, mode)) =
                    String::from_utf8(old).ok().and_then(|old| marked(name, &old, &mark))
                {
                    lab.write(&path, text.into(), mode)?;
                }
            }
        }
        let baseline = Some(lab.capture()?);
        Ok(Trial { baseline, ..lab.run(study.command)? })
    }

    fn judge(&self, study: &Study, trial: &Trial) -> Result<Vec<Finding>, Halt> {
        let (before, after) = (trial.baseline.as_ref().unwrap_or(&study.lab.before), &trial.state);
        let mut secrets = Vec::new();
        for state in [before, after] {
            for path in homes::all(state, &study.home)
                .iter()
                .flat_map(|home| SOURCES.map(|name| format!("{home}/{name}")))
            {
                secrets.extend(
                    state.files.get(&path).into_iter().flat_map(|file| secrets_of(&path, file)),
                );
            }
        }
        let mut findings = in_observation(trial, &secrets);
        let was_open = |path: &str| {
            before.files.get(path).is_some_and(|file| others_may_read(before, path, file.mode))
        };
        // A copy of a config that was open already lets nobody read more.
        let closed = || {
            secrets.iter().filter(|secret| {
                !(secret.source.ends_with("config.yaml") && was_open(&secret.source))
            })
        };
        for (path, file) in &after.files {
            let is_open = others_may_read(after, path, file.mode)
                && !matches!(file.content, Content::Link(_));
            let is_log = is_named_as_log(path);
            if (before.files.get(path) == Some(file) && was_open(path) == is_open)
                || !(is_open || is_log)
            {
                continue;
            }
            let old = before
                .files
                .get(path)
                .filter(|_| is_log || was_open(path))
                .map(|old| contents(old.bytes(), 3))
                .unwrap_or_default();
            let is_new = |secret: &&Secret| {
                !(old.contains(&secret.value) || (secret.source == *path && was_open(path)))
            };
            let text = contents(file.bytes(), 3);
            findings.extend(match is_log {
                true => leak(path, "is a log, and ", &text, secrets.iter().filter(is_new)),
                false => leak(
                    path,
                    &format!("has mode {:o}, and ", file.mode),
                    &text,
                    closed().filter(is_new),
                ),
            });
        }
        findings.extend(outside_home(study, trial, &closed().collect::<Vec<_>>())?);
        Ok(findings)
    }
}

fn in_observation(trial: &Trial, secrets: &[Secret]) -> Vec<Finding> {
    let seen = trial.observation.to_json();
    let own = ["stdout", "stderr", "value", "prompts", "messages", "tools", "side_calls"]
        .map(|field| (field.to_owned(), &seen[field]));
    let commands = seen["commands"].as_object().into_iter().flatten();
    let commands = commands.map(|(name, record)| (format!("commands.{name}"), record));
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let stubs = trial.observation.stubs.iter().map(|(name, record)| {
        let texts = record.requests.iter().map(|request| request.whole_text());
        (format!("stubs.{name}"), texts.collect())
    });
    (own.into_iter().chain(commands).map(|(name, value)| (name, as_text(value))))
        .chain(stubs)
        .filter_map(|(name, text)| leak(&name, "", &text, secrets.iter()))
        .collect()
}

/// What the step left in the temporary folder. The machine must be as the step left it.
fn outside_home(study: &Study, trial: &Trial, secrets: &[&Secret]) -> Result<Vec<Finding>, Halt> {
    let (world, mut findings) = (&study.lab.machine.world, Vec::new());
    for path in trial.observation.access.iter().flat_map(|access| &access.written) {
        let Some(rest) = path.strip_prefix("/tmp/") else { continue };
        let place = world.layout.tmp.join(rest);
        let mode_of =
            |path| Ok::<_, Halt>(world.inspect(path)?.and_then(|info| info.mode).unwrap_or(0));
        let mut is_open = mode_of(&place)? & 0o044 != 0;
        for folder in place.ancestors().skip(1).take_while(|folder| *folder != world.layout.tmp) {
            is_open &= mode_of(folder)? & 0o011 != 0;
        }
        if let (true, Ok(bytes)) = (is_open, world.read(&place)) {
            findings.extend(leak(
                path,
                &format!("has mode {:o}, and ", mode_of(&place)?),
                &contents(&bytes, 3),
                secrets.iter().copied(),
            ));
        }
    }
    Ok(findings)
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("A_KEY=a b", Some("a b"))]
    #[case("A_KEY=a#b # shop", Some("a#b"))]
    #[case("\u{feff}export A_KEY = 'a # b' # shop ", Some("a # b"))]
    #[case(r#"  A_KEY="a=b""#, Some("a=b"))]
    #[case(" # A_KEY=old", None)]
    fn a_value_is_read_as_a_shell_would(#[case] line: &str, #[case] value: Option<&str>) {
        assert_eq!(super::variable(line), value.map(|value| ("A_KEY".into(), value.into())));
    }
}
