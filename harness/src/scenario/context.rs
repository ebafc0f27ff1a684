//! What every part of reading a scenario needs: line numbers, and the rules for paths.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Facts;
use super::shapes::{At, Node, Table};
use crate::error::Mistake;
use crate::install::Reference;
use crate::machine::{Env, HomeKind};
use crate::release::Release;
use crate::yaml::Dialect;

/// Where `copy` and local packages come from.
#[derive(Clone, Debug)]
pub struct Surroundings {
    pub scenario_folder: PathBuf,
    /// Nothing outside this may be copied in.
    pub project: PathBuf,
}

pub struct Context<'a> {
    line_starts: Vec<usize>,
    pub home: &'a str,
    surroundings: Option<&'a Surroundings>,
    pub stubs: Vec<String>,
    pub commands: Vec<String>,
    /// `None` if the scenario has no `homes`.
    pub home_kind: Option<HomeKind>,
    /// The paths that the set-up makes.
    pub set_up: Vec<String>,
    pub has_clock: bool,
    /// That of the Hermes under test. `None` on loading, when the checks of every release are read.
    pub release: Option<Release>,
    pub yaml: Dialect,
}

impl<'a> Context<'a> {
    pub fn new(text: &str, facts: &'a Facts, surroundings: Option<&'a Surroundings>) -> Self {
        let line_starts =
            [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let (stubs, commands, home_kind, set_up, has_clock) = Default::default();
        Self {
            line_starts,
            home: &facts.home,
            surroundings,
            stubs,
            commands,
            home_kind,
            set_up,
            has_clock,
            release: facts.release.clone(),
            yaml: facts.yaml,
        }
    }

    pub fn line(&self, span: &Range<usize>) -> usize {
        self.line_starts.partition_point(|&start| start <= span.start)
    }

    /// A path under the home, spelt with `~`. A relative one is taken from the home.
    pub fn home_path(&self, path: &At<String>) -> Result<String, Mistake> {
        let after = |prefix: &str| {
            path.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let relative = (!path.starts_with(['/', '~'])).then_some(path.as_str());
        let rest = after("~").or(after(self.home)).or(relative).and_then(tidy);
        match rest {
            Some(rest) if rest.is_empty() => Ok("~".into()),
            Some(rest) => Ok(format!("~/{rest}")),
            None => Err(path.mistake(
                format!("`{}` leaves the world's home", path.value),
                format!(
                    "use a path under ~, such as \"~/{}\"",
                    path.rsplit('/').next().unwrap_or_default().trim_matches('.')
                ),
            )),
        }
    }

    /// The same for a check, where a backslash says that what looks like a glob is a name.
    pub fn checked_path(&self, path: &At<String>) -> Result<String, Mistake> {
        let escaped = ['*', '?', '$', '{', '['].into_iter();
        Ok(escaped
            .fold(self.home_path(path)?, |path, c| path.replace(&format!("\\{c}"), &c.to_string())))
    }

    /// A path that begins with a dot is taken from the scenario's folder.
    pub fn release(&self, name: &At<String>) -> Result<Reference, Mistake> {
        let folder = self
            .surroundings
            .map(|around| &around.scenario_folder)
            .filter(|_| name.starts_with('.'));
        let named = folder
            .map_or(name.value.clone(), |folder| folder.join(&name.value).display().to_string());
        Reference::parse(&named)
            .map_err(|error| name.mistake("this names no Hermes", error.to_string()))
    }

    /// A path of the user's project, given from the scenario's folder.
    pub fn project_path(&self, path: &At<String>) -> Result<PathBuf, Mistake> {
        let Some(Surroundings { scenario_folder, project }) = self.surroundings else {
            return Err(
                path.mistake("a built-in scenario has no folder to copy from", "use `text`")
            );
        };
        let real = scenario_folder.join(&path.value).canonicalize().map_err(|error| {
            let help =
                format!("give a path from the scenario's folder, {}", scenario_folder.display());
            path.mistake(format!("cannot open `{}`: {error}", path.value), help)
        })?;
        if !real.starts_with(project) {
            let help = format!(
                "move it into {}, or run `hermes-sim init` in a folder that holds both",
                project.display()
            );
            return Err(path.mistake(format!("`{}` is outside the project", path.value), help));
        }
        Ok(real)
    }
}

/// Without `.`, `..` and doubled slashes. `None` if it climbs above where it starts.
pub fn tidy(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ if part.contains('\0') => return None,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// A name that becomes one part of a path.
pub fn file_name(name: &At<String>, kind: &str) -> Result<String, Mistake> {
    if Path::new(&name.value).file_name().is_some_and(|last| last == name.as_str())
        && !name.contains('\0')
    {
        return Ok(name.value.clone());
    }
    Err(name.mistake(
        format!("`{}` is a path, not the name of a {kind}", name.value),
        "use a plain name, such as \"work\"",
    ))
}

pub fn read_env(table: &Table<At<Node>>) -> Result<Env, Mistake> {
    let variable = |(name, value): &(At<String>, At<Node>)| match &value.value {
        _ if name.is_empty() || name.contains(['=', '\0']) => {
            Err(name.mistake("this cannot name a variable", "use letters, digits and `_`"))
        }
        Node::Plain(Value::String(text)) => Ok((name.value.clone(), Some(text.clone()))),
        Node::Plain(Value::Number(number)) => Ok((name.value.clone(), Some(number.to_string()))),
        Node::Plain(Value::Bool(false)) => Ok((name.value.clone(), None)),
        _ => Err(name.mistake(
            format!("`{}` must be a string", name.value),
            "put its value in quotes, or write `false` to unset it",
        )),
    };
    table.0.iter().map(variable).collect()
}
