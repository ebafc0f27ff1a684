//! The Hermes homes of a machine, and which of them a command is meant for.

use std::collections::BTreeSet;

use super::lab::Lab;
use super::state::State;
use crate::machine::{Command, Program};
use crate::outcome::Halt;

pub const DEFAULT: &str = "~/.hermes";

/// The root of a profile's home, and any other home itself.
pub fn root(home: &str) -> &str {
    let parent = home.rsplit_once('/').map_or("", |(parent, _)| parent);
    parent.strip_suffix("/profiles").unwrap_or(home)
}

/// By Hermes's documented order: `-p`, then a profile in HERMES_HOME, then the sticky profile.
pub fn own(lab: &Lab, command: &Command) -> Result<String, Halt> {
    let variable = lab.machine.hermes_home_variable(command)?;
    let home = variable.map_or(DEFAULT.into(), |path| {
        lab.machine.world.layout.abbreviate(&path.to_string_lossy())
    });
    let flag = match &command.program {
        Program::Hermes(words) | Program::Chat { args: words, .. } => {
            words.iter().enumerate().find_map(|(index, word)| match word.as_str() {
                "-p" | "--profile" => words.get(index + 1).cloned(),
                _ => word.strip_prefix("--profile=").map(String::from),
            })
        }
        _ => None,
    };
    let sticky = lab.before.files.get(&format!("{home}/active_profile"));
    let sticky = sticky
        .and_then(|file| Some(file.text()?.trim().to_owned()))
        .filter(|name| !name.is_empty());
    Ok(match command.profile.clone().or(flag).or(sticky) {
        Some(name) if name == "default" => root(&home).into(),
        Some(name) => format!("{}/profiles/{name}", root(&home)),
        None => home,
    })
}

/// The own home's root and the default one, even if they are not there, with their profiles, and
/// any other folder that has a home's files.
pub fn all(state: &State, own: &str) -> BTreeSet<String> {
    let has = |folder: &str, name: &str| state.files.contains_key(&format!("{folder}/{name}"));
    let is_root = |folder: &&String| {
        let is_apart =
            [DEFAULT, root(own)].iter().all(|known| !super::state::is_within(folder, known));
        is_apart
            && (folder.ends_with("/.hermes")
                || (has(folder, "config.yaml") && (has(folder, ".env") || has(folder, "SOUL.md"))))
    };
    let roots: Vec<_> = state
        .folders
        .keys()
        .filter(is_root)
        .map(String::as_str)
        .chain([DEFAULT, root(own)])
        .collect();
    let profiles =
        state.folders.keys().filter(|folder| roots.contains(&root(folder))).map(String::as_str);
    profiles.chain(roots.iter().copied()).chain([own]).map(String::from).collect()
}
