//! The shape of the user's profiles: names, layout, links, modes and a few settings.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::hooks;
use super::scrub::{HOME, Scrubber};
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::hermes::layout::{CONFIG, PROFILES, STICKY};
use crate::host::Truth;
use crate::oracle::documented::homes::{self, Mode};
use crate::yaml;

/// Only these are recorded of a profile, and only config.yaml with any contents.
const ENTRIES: [&str; 21] = [
    "memories",
    "sessions",
    "skills",
    "skins",
    "logs",
    "plans",
    "workspace",
    "cron",
    "home",
    "plugins",
    "hooks",
    "mcp-tokens",
    "pairing",
    "checkpoints",
    ".env",
    "auth.json",
    "SOUL.md",
    "config.yaml",
    ".no-bundled-skills",
    "memories/MEMORY.md",
    "memories/USER.md",
];
const SETTINGS: [&str; 11] = [
    "/hooks_auto_accept",
    "/approvals/mode",
    "/approvals/timeout",
    "/approvals/cron_mode",
    "/approvals/single_query_mode",
    "/approvals/deny",
    "/terminal/backend",
    "/terminal/home_mode",
    "/terminal/cwd",
    "/terminal/timeout",
    "/terminal/persistent_shell",
];
const EVENT_PREFIXES: [&str; 5] = ["pre_", "post_", "on_", "transform_", "subagent_"];

struct ProfileRecorder<'s> {
    scrubber: &'s mut Scrubber,
    files: Map<String, Value>,
}

/// Adds the tree to a scenario, and a step that asks for the tools' HOME.
pub fn record(scenario: &mut Value, scrubber: &mut Scrubber, truth: Truth) -> Result<()> {
    let user_home = scrubber.home.clone();
    let variable = homes::variable(&user_home, std::env::var("HERMES_HOME").ok().as_deref());
    let root = homes::root(&user_home, variable.as_deref());
    if !root.is_dir() {
        return Err(Error::input(format!(
            "there are no profiles at {}; set HERMES_HOME, or leave out --profiles",
            root.display()
        )));
    }
    let mut recorder = ProfileRecorder { scrubber, files: Map::new() };
    let named =
        fs::read_dir(root.join(PROFILES)).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut profiles: Vec<_> =
        named.filter(|path| path.is_dir()).chain([root.clone()]).chain(variable.clone()).collect();
    profiles.sort();
    for profile in &profiles {
        for path in [profile.clone()].into_iter().chain(ENTRIES.map(|name| profile.join(name))) {
            recorder.entry(&path, "")?;
        }
    }
    let sticky = fs::read_to_string(root.join(STICKY)).ok().map(|name| name.trim().to_owned());
    let sticky = sticky.filter(|name| root.join(PROFILES).join(name).is_dir() && !name.is_empty());
    if let Some(name) = &sticky {
        recorder.entry(&root.join(STICKY), &format!("{}\n", recorder.scrubber.names(name)))?;
    }

    // The command line would turn the sticky profile into this variable.
    let active = homes::chosen(&user_home, None, variable.as_deref(), sticky.as_deref());
    let config = active.as_ref().unwrap_or(&root).join(CONFIG);
    let configured = read_config(&config)?
        .pointer("/terminal/home_mode")
        .and_then(Value::as_str)
        .map(String::from);
    let (mode, name) = match configured.or(std::env::var("TERMINAL_HOME_MODE").ok()).as_deref() {
        Some("real") => (Mode::Real, Some("real")),
        Some("profile") => (Mode::Profile, Some("profile")),
        _ => (Mode::Auto, None),
    };
    let has_own = active.as_ref().is_some_and(|home| home.join("home").is_dir());
    let active = active.map(|home| recorder.scrubber.place(&home));
    let own = active.as_ref().filter(|_| has_own).map(|home| Path::new(home).join("home"));
    let expected = homes::tools_home(Path::new(HOME), own.as_deref(), mode, truth.container);
    let step = json!({ "probe": "homes", "args": { "mode": name }, "expect": { "value": { "tools_home": expected } } });
    scenario["step"] = json!([scenario["step"][0], step]);
    scenario["env"] = json!({ "HERMES_HOME": active });
    scenario["files"] = recorder.files.into();
    Ok(())
}

fn read_config(path: &Path) -> Result<Value> {
    let (Some(folder), true) = (path.parent(), path.is_file()) else { return Ok(Value::Null) };
    let text = Folder::Disk(folder.into())
        .read_text(&path.file_name().unwrap_or_default().to_string_lossy())?;
    // The parser's message could quote a secret.
    Ok(yaml::parse(&text).unwrap_or_else(|_| {
        crate::text::notice(format!(
            "warning: {} is not valid YAML, so its settings are left out",
            path.display()
        ));
        Value::Null
    }))
}

impl ProfileRecorder<'_> {
    /// Records what is at a path where it really is, and each link on the way there.
    fn entry(&mut self, path: &Path, text: &str) -> Result<()> {
        let (Ok(real), Ok(metadata)) = (path.canonicalize(), path.metadata()) else {
            if let Ok(target) = fs::read_link(path) {
                let link = self.real_place(path);
                self.files.insert(
                    link,
                    json!({ "link": self.scrubber.words(&target.to_string_lossy()) }),
                );
            }
            return Ok(());
        };
        let home = self.scrubber.home.clone();
        for link in
            path.ancestors().take_while(|above| *above != home).filter(|above| above.is_symlink())
        {
            let target = link.canonicalize().map(|target| self.place(&target)).unwrap_or_default();
            let link = self.real_place(link);
            self.files.insert(link, json!({ "link": target }));
        }
        let mut entry = match metadata.is_dir() {
            true => json!({ "dir": true }),
            false if path.ends_with("config.yaml") => json!({ "text": self.config(path)? }),
            false => json!({ "text": text }),
        };
        entry["mode"] = format!("{:o}", metadata.permissions().mode() & 0o777).into();
        let place = self.place(&real);
        self.files.insert(place, entry);
        Ok(())
    }

    /// The home itself may be behind a link.
    fn place(&mut self, real: &Path) -> String {
        let home = self.scrubber.home.clone();
        let inside = home
            .canonicalize()
            .ok()
            .and_then(|real_home| Some(home.join(real.strip_prefix(real_home).ok()?)));
        self.scrubber.place(inside.as_deref().unwrap_or(real))
    }

    fn real_place(&mut self, link: &Path) -> String {
        let folder = link
            .parent()
            .and_then(|parent| parent.canonicalize().ok())
            .unwrap_or_else(|| PathBuf::from("/"));
        self.place(&folder.join(link.file_name().unwrap_or_default()))
    }

    fn config(&mut self, path: &Path) -> Result<String> {
        let (config, mut kept) = (read_config(path)?, json!({}));
        for (pointer, value) in
            SETTINGS.iter().filter_map(|pointer| Some((pointer, config.pointer(pointer)?)))
        {
            *pointer[1..].split('/').fold(&mut kept, |table, key| &mut table[key]) =
                self.setting(pointer, value);
        }
        for (event, listed) in config["hooks"].as_object().into_iter().flatten() {
            let is_a_name = event.chars().all(|c| c.is_ascii_lowercase() || c == '_');
            if is_a_name && EVENT_PREFIXES.iter().any(|prefix| event.starts_with(prefix)) {
                kept["hooks"][event] = listed
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|hook| self.hook(hook))
                    .collect::<Result<_>>()?;
            }
        }
        yaml::write(&kept).map_err(Error::machine)
    }

    fn hook(&mut self, hook: &Value) -> Result<Value> {
        let (command, script) =
            hooks::scrub(hook["command"].as_str().unwrap_or_default(), self.scrubber);
        if let Some(script) = script {
            self.entry(&script, "#!/bin/sh\n# The script's own text is left out.\n")?;
        }
        let mut kept = json!({ "command": command });
        for key in
            ["matcher", "timeout", "fail_closed"].into_iter().filter(|key| hook.get(key).is_some())
        {
            kept[key] = self.setting(key, &hook[key]);
        }
        Ok(kept)
    }

    fn setting(&mut self, key: &str, value: &Value) -> Value {
        let is_seconds = |text: &str| {
            key.ends_with("timeout") && text.parse().is_ok_and(|seconds: f64| seconds.abs() < 1e6)
        };
        match value {
            Value::String(text) if !is_seconds(text) => self.scrubber.setting(text).into(),
            // 0 and 1 may stand for booleans.
            Value::Number(number)
                if !is_seconds(&number.to_string()) && !matches!(number.as_u64(), Some(0 | 1)) =>
            {
                self.scrubber.setting(&number.to_string()).into()
            }
            Value::Array(items) => items.iter().map(|item| self.setting("", item)).collect(),
            Value::Object(_) => Value::Null,
            plain => plain.clone(),
        }
    }
}
