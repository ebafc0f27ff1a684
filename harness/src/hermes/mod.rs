//! Finds or installs a real Hermes, and tells a world how to run it.

pub mod bridge;
mod dependencies;
mod install;
mod locate;
pub mod packages;
pub mod tools;

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::error::{Error, Result, suggest};
use crate::outcome::Release;
use crate::text::shell_words;
pub use install::{cache_folder, is_installed};

/// What `--hermes` named. Nothing is installed until it is opened.
#[derive(Clone, Debug, PartialEq)]
pub enum Reference {
    Release(Release),
    /// A virtualenv or a checkout, and the version to judge it as.
    Path(PathBuf, Option<Release>),
}

impl Default for Reference {
    fn default() -> Self {
        Self::Release(Release::newest())
    }
}

impl Reference {
    /// A release may be given without its last number.
    pub fn parse(text: &str) -> Result<Self> {
        let official = Release::official();
        let number = text.strip_prefix('v').unwrap_or(text);
        match official
            .iter()
            .find(|release| release.to_string() == number || release.short() == number)
        {
            Some(release) => Ok(Self::Release(release.clone())),
            None if Path::new(text).is_dir() => Ok(Self::Path(text.into(), None)),
            None if text.contains('/') => Err(Error::input(format!(
                "{text} is not a folder; give a virtualenv or a checkout of Hermes"
            ))),
            None => {
                let names = official.iter().map(Release::to_string).collect::<Vec<_>>();
                let (nearest, all) = (suggest(text, &names), names.join(", "));
                let nearest =
                    if nearest.ends_with('?') { format!(" {nearest}") } else { String::new() };
                Err(Error::input(format!(
                    "unknown Hermes `{text}`;{nearest} give one of {all}, or the path of a virtualenv or checkout"
                )))
            }
        }
    }

    /// The same, where `all` stands for every release.
    pub fn parse_many(texts: &[String]) -> Result<Vec<Self>> {
        let mut choices = Vec::new();
        for text in texts {
            let named = match text.as_str() {
                "all" => Release::official().map(Self::Release).into(),
                _ => vec![Self::parse(text)?],
            };
            for choice in named {
                if !choices.contains(&choice) {
                    choices.push(choice);
                }
            }
        }
        Ok(choices)
    }

    pub fn open(&self) -> Result<Hermes> {
        match self {
            Self::Release(release) => {
                let venv = install::ensure(release)?;
                Ok(Hermes { choice: self.clone(), ..locate::in_venv(&venv, release.clone())? })
            }
            Self::Path(path, judged_as) => {
                Ok(Hermes { choice: self.clone(), ..locate::at(path, judged_as.as_ref())? })
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Hermes {
    pub choice: Reference,
    /// The version that `known` is read for.
    pub release: Release,
    /// For an install given by path: what was found there, and what it is judged as.
    pub note: Option<String>,
    /// The one that a world runs.
    venv: PathBuf,
    /// The one that has the dependencies. It differs for a checkout, if that one has a Hermes too.
    source_venv: PathBuf,
    /// Sources that come before the virtualenv's own packages.
    checkout: Option<PathBuf>,
    pub shared: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
}

impl Hermes {
    pub fn path(&self) -> Option<&Path> {
        match &self.choice {
            Reference::Release(_) => None,
            Reference::Path(path, _) => Some(path),
        }
    }

    pub fn label(&self) -> String {
        self.path().map_or_else(|| self.release.to_string(), |path| path.display().to_string())
    }

    /// The arguments that choose this Hermes again.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = vec!["--hermes".into(), self.label()];
        if let Reference::Path(_, Some(release)) = &self.choice {
            arguments.extend(["--as".into(), release.to_string()]);
        }
        arguments
    }

    pub fn python(&self) -> PathBuf {
        self.venv.join("bin/python")
    }

    /// The paths of this install that can show in output, and what stands for each in snapshots.
    pub fn places(&self) -> Vec<(PathBuf, &'static str)> {
        let sources = self.checkout.clone().into_iter().chain(locate::site_packages(&self.venv));
        sources.map(|path| (path, "[hermes]")).chain([(self.venv.clone(), "[venv]")]).collect()
    }

    /// The files that put `hermes` and `python` on a world's PATH, by name.
    ///
    /// They name the interpreter, because the first line of the real `hermes` script does too:
    /// in a copied virtualenv it would run the original.
    pub fn launchers(&self, bin: &Path, packages: Option<&Path>) -> Vec<(&'static str, String)> {
        let search: Vec<_> = self
            .checkout
            .as_deref()
            .into_iter()
            .chain(packages)
            .map(Path::to_string_lossy)
            .collect();
        let export = match search.is_empty() {
            true => String::new(),
            false => format!(
                "export PYTHONPATH={}${{PYTHONPATH:+:$PYTHONPATH}}\n",
                shell_words([search.join(":")])
            ),
        };
        let script = |words: &[&Path]| {
            let words = words.iter().map(|word| word.to_string_lossy());
            format!("#!/bin/sh\n{export}exec {} \"$@\"\n", shell_words(words))
        };
        let (python, own) = (self.python(), self.venv.join("bin/hermes"));
        let mut files = vec![("python", script(&[&python])), ("python3", script(&[&python]))];
        if own.is_file() && self.checkout.is_none() {
            files.push(("hermes", script(&[&python, &own])));
        } else {
            files.push(("hermes", script(&[&python, &bin.join("entry/hermes")])));
            files.push((
                "entry/hermes",
                "from hermes_cli.main import main\nraise SystemExit(main())\n".into(),
            ));
        }
        files
    }

    /// The `_config_version` that this Hermes takes for current.
    pub fn config_version(&self) -> Option<i64> {
        let files = ["config_defaults.py", "config.py"];
        self.find_in_sources(&files, r#""_config_version":\s*(\d+)"#)?.parse().ok()
    }

    /// The version as Hermes itself spells it, whatever it is judged as.
    pub fn own_version(&self) -> String {
        self.find_in_sources(&["__init__.py"], r#"(?m)^__version__\s*=\s*["']([^"']+)"#)
            .unwrap_or_else(|| self.release.to_string())
    }

    /// The pattern's group, from the first of these files of `hermes_cli` that has it.
    fn find_in_sources(&self, files: &[&str], pattern: &str) -> Option<String> {
        let sources = self.checkout.clone().or_else(|| locate::site_packages(&self.venv))?;
        let pattern = Regex::new(pattern).ok()?;
        files.iter().find_map(|name| {
            let text = std::fs::read_to_string(sources.join("hermes_cli").join(name)).ok()?;
            Some(pattern.captures(&text)?[1].into())
        })
    }
}
