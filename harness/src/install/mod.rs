//! Finds or installs a real Hermes, and tells a world how to run it.

pub mod cache;
pub mod coverage;
mod dependencies;
mod extras;
mod git;
mod job;
mod locate;
mod overlay;
pub mod packages;
pub mod python;
mod reference;
mod uv;
mod venv;
mod wheels;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use regex::Regex;

use crate::error::Result;
use crate::release::Release;
use crate::text::shell_words;
use crate::yaml::Dialect;
pub use reference::Reference;
pub use wheels::is_installed;

const ENTRY: &str = "from hermes_cli.main import main\nraise SystemExit(main())\n";

impl Reference {
    /// Installs it if need be. A process does that once, so all its runs see one commit of a branch.
    pub fn open(&self) -> Result<Hermes> {
        type Slot = Arc<OnceLock<Result<Hermes>>>;
        static OPENED: LazyLock<Mutex<HashMap<Reference, Slot>>> = LazyLock::new(Mutex::default);
        if let Self::Path(..) = self {
            // A test may change the folder between two worlds, and reading it again is cheap.
            return self.open_afresh();
        }
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = Arc::clone(opened.entry(self.clone()).or_default());
        drop(opened);
        slot.get_or_init(|| self.open_afresh()).clone()
    }

    fn open_afresh(&self) -> Result<Hermes> {
        let hermes = match self {
            Self::Release(release) if release.has_wheel() => {
                locate::in_venv(&wheels::ensure(release)?, release.clone())?
            }
            Self::Path(path, judged_as) => locate::at(path, judged_as.as_ref())?,
            Self::Release(release) => git::open_release(release)?,
            Self::Git(revision, judged_as) => git::open(revision, judged_as.as_ref())?,
        };
        Ok(Hermes { choice: self.clone(), ..hermes })
    }
}

/// How an install stands to the release that it is judged as.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Standing {
    /// It is that release: a wheel, or the commit of its tag.
    Pinned,
    /// A commit with no release's tag, so it may hold later work.
    Untagged,
    /// The same, and its version is a guess.
    Unversioned,
    /// A folder of the user's, or a tag that is judged as another release.
    Claimed,
}

#[derive(Clone, Debug)]
pub struct Hermes {
    pub choice: Reference,
    /// The version that `known` is read for.
    pub release: Release,
    /// The full hash, if it was fetched with git.
    pub commit: Option<String>,
    /// For a path or a git reference: what was found there, and what it is judged as.
    pub note: Option<String>,
    standing: Standing,
    /// The one that a world runs.
    venv: PathBuf,
    /// The one that has the dependencies. It differs with `packages`, and for some checkouts.
    source_venv: PathBuf,
    /// Sources that come before the virtualenv's own packages.
    checkout: Option<PathBuf>,
    /// With `packages`: the programs of the virtualenv, which go on the PATH.
    commands: Vec<String>,
    pub shared: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Where its machines leave the lines that they reached, if it is measured.
    pub coverage: Option<Arc<coverage::Coverage>>,
}

impl Hermes {
    pub fn path(&self) -> Option<&Path> {
        match &self.choice {
            Reference::Release(_) | Reference::Git(..) => None,
            Reference::Path(path, _) => Some(path),
        }
    }

    /// Whether this is exactly its release, however that was spelt. Only these have snapshots.
    pub fn is_pinned(&self) -> bool {
        self.standing == Standing::Pinned
    }

    /// Whether this is later than `release`, or may be.
    pub fn is_past(&self, release: &Release) -> bool {
        match self.standing {
            Standing::Pinned | Standing::Claimed => self.release > *release,
            Standing::Untagged => self.release >= *release,
            Standing::Unversioned => true,
        }
    }

    pub fn label(&self) -> String {
        self.choice.to_string()
    }

    /// The arguments that choose this Hermes again.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = vec!["--hermes".into(), self.label()];
        if let Reference::Path(_, Some(release)) | Reference::Git(_, Some(release)) = &self.choice {
            arguments.extend(["--as".into(), release.to_string()]);
        }
        arguments
    }

    /// Makes this run `checkout`, on the packages of its virtualenv but for any Hermes there.
    /// With a version, the checkout also gets the metadata and script of an editable install.
    fn install_editable(&mut self, checkout: &Path, version: Option<&Release>) -> Result<()> {
        let own = dependencies::ensure(&self.source_venv, checkout, version)?;
        self.shared.retain(|path| *path != self.source_venv);
        self.shared.extend(own.targets.into_iter().chain([own.venv.clone(), checkout.into()]));
        (self.venv, self.checkout) = (own.venv, Some(checkout.into()));
        Ok(())
    }

    pub fn python(&self) -> PathBuf {
        self.venv.join("bin/python")
    }

    /// The paths of this install that can show in output, and what stands for each in snapshots.
    pub fn places(&self) -> Vec<(PathBuf, &'static str)> {
        // Python resolves links in some paths, and those lead to the virtualenv that has the files.
        let mut venvs = vec![self.venv.clone(), self.source_venv.clone()];
        venvs.dedup();
        let sites = venvs.iter().filter_map(|venv| locate::site_packages(venv));
        let sources = self.checkout.clone().into_iter().chain(sites).map(|path| (path, "[hermes]"));
        sources.chain(venvs.iter().map(|venv| (venv.clone(), "[venv]"))).collect()
    }

    /// The files that put `hermes`, `python` and the packages' commands on a world's PATH, by name.
    ///
    /// They name the interpreter, because the first line of the real `hermes` script does too:
    /// in a copied virtualenv it would run the original.
    pub fn launchers(&self, bin: &Path) -> Vec<(&str, String)> {
        let export = self.checkout.as_ref().map_or(String::new(), |checkout| {
            let checkout = shell_words([checkout.to_string_lossy()]);
            format!("export PYTHONPATH={checkout}${{PYTHONPATH:+:$PYTHONPATH}}\n")
        });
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
            files.push(("entry/hermes", ENTRY.into()));
        }
        for name in &self.commands {
            if files.iter().all(|(taken, _)| !Path::new(taken).starts_with(name)) {
                files.push((name, script(&[&self.venv.join("bin").join(name)])));
            }
        }
        files
    }

    /// The `_config_version` that this Hermes takes for current.
    pub fn config_version(&self) -> Option<i64> {
        let files = ["config_defaults.py", "config.py"];
        self.find_in_sources(&files, r#""_config_version":\s*(\d+)"#)?.parse().ok()
    }

    /// Whether the default profile's gateway serves every profile, unless a profile opts out.
    pub fn multiplexes_by_default(&self) -> bool {
        self.find_in_sources(&["config_defaults.py"], r#""multiplex_profiles":\s*(True)"#).is_some()
    }

    /// Told by its sources, since a plugin may install either library.
    pub fn yaml_dialect(&self) -> Dialect {
        let has_own_loader = self.sources().is_some_and(|top| top.join("hermes_yaml.py").exists());
        if has_own_loader { Dialect::Ruamel } else { Dialect::PyYaml }
    }

    /// The folder that holds `hermes_cli`.
    fn sources(&self) -> Option<PathBuf> {
        self.checkout.clone().or_else(|| locate::site_packages(&self.venv))
    }

    /// The version as Hermes itself spells it, whatever it is judged as.
    pub fn own_version(&self) -> String {
        self.find_in_sources(&["__init__.py"], r#"(?m)^__version__\s*=\s*["']([^"']+)"#)
            .unwrap_or_else(|| self.release.to_string())
    }

    /// The pattern's group, from the first of these files of `hermes_cli` that has it.
    fn find_in_sources(&self, files: &[&str], pattern: &str) -> Option<String> {
        let sources = self.sources()?;
        let pattern = Regex::new(pattern).ok()?;
        files.iter().find_map(|name| {
            let text = std::fs::read_to_string(sources.join("hermes_cli").join(name)).ok()?;
            Some(pattern.captures(&text)?[1].into())
        })
    }
}
