//! Chooses the version of each package. uv would build a package that has no wheel outside a
//! world, so it may build nothing: what it asks for is built here, and then it tries again.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::unpacker::{HERMES, Unpacker, WHEELS_ONLY};
use super::{build, fetch};
use crate::error::{Error, Result};
use crate::install::Hermes;
use crate::install::extras::normalised;
use crate::install::job::CacheJob;
use crate::install::locate::name_of;
use crate::install::uv::Uv;
use crate::text::indent;

#[derive(Clone, Serialize, Deserialize)]
pub struct Resolution {
    /// The project's own, and those that had to be built.
    pub wheels: Vec<PathBuf>,
    /// What else must be added, as exact requirements.
    pub dependencies: Vec<String>,
}

/// Hermes's own packages keep their versions, and a dependency on Hermes is met by the one under test.
pub fn resolve(
    hermes: &Hermes,
    unpacker: &Unpacker,
    job: &CacheJob,
    wheels: &[PathBuf],
    asked: &[String],
) -> Result<Resolution> {
    let scratch = tempfile::tempdir().map_err(Error::machine)?;
    let mut resolver = Resolver {
        hermes,
        unpacker,
        job,
        folder: scratch.path(),
        wheels: Vec::new(),
        wanted: Vec::new(),
        overrides: vec![format!("{HERMES}; sys_platform == 'never'")],
    };
    wheels.iter().try_for_each(|wheel| resolver.add(wheel.clone(), ""))?;
    for requirement in asked {
        // One with a name and a marker is left to uv, which asks for it only if the marker is true.
        match SourceUrl::parse_any(requirement)
            .filter(|source| !source.is_wheel() || fetch::option(source.url, "sha256").is_none())
            .filter(|url| url.name.is_none() || url.marker.is_empty())
        {
            Some(source) => {
                resolver.build(&source)?;
                let name = source.name.map(String::from).or(fetch::option(source.url, "egg"));
                resolver.wanted.extend(name.map(|name| format!("{name} {}", source.marker)));
            }
            None => resolver.wanted.push(requirement.clone()),
        }
    }
    let all = resolver.compile_with_builds()?;
    let mut wheels = resolver.wheels;
    wheels.retain(|wheel| all.lines().any(|line| line.ends_with(&name_of(wheel))));
    let is_new = |line: &&str| match line.split_once("==") {
        Some((name, _)) => !unpacker.present.contains_key(name),
        None => !wheels.iter().any(|wheel| line.ends_with(&name_of(wheel))),
    };
    let dependencies = all.lines().filter(is_new).map(String::from).collect();
    Ok(Resolution { wheels, dependencies })
}

/// A requirement such as `name[extra] @ git+https://...`.
#[derive(Default)]
struct SourceUrl<'r> {
    /// With its extras.
    name: Option<&'r str>,
    url: &'r str,
    /// From its semicolon on, or empty.
    marker: &'r str,
}

impl<'r> SourceUrl<'r> {
    fn parse(requirement: &'r str) -> Option<Self> {
        Self::parse_any(requirement).filter(|source| !source.is_wheel())
    }

    fn is_wheel(&self) -> bool {
        self.url.split(['#', '?']).next().is_some_and(|path| path.ends_with(".whl"))
    }

    fn parse_any(requirement: &'r str) -> Option<Self> {
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:([\w.\-]+ *(?:\[.*?\])?) *@ *)?([a-z+]+://.+?)( +;.*|; .*|)$")
                .expect("a fixed pattern")
        });
        let found = PATTERN.captures(requirement.trim())?;
        let [name, url, marker] = [1, 2, 3].map(|group| found.get(group).map(|part| part.as_str()));
        Some(Self { name, url: url?, marker: marker? })
    }

    /// Else the name would be looked up on the index, where it may be a stranger's.
    fn check_name(&self, wheel: &str) -> Result<()> {
        let Some(name) = self.name.map(String::from).or(fetch::option(self.url, "egg")) else {
            return Ok(());
        };
        let [written, own] = [name.split('[').next(), wheel.split('-').next()]
            .map(|name| normalised(name.unwrap_or_default().trim()));
        if written == own {
            return Ok(());
        }
        Err(Error::input(format!(
            "the URL that is given for `{written}` holds `{own}`\n  fix: correct the name or the URL"
        )))
    }
}

/// The part of a pylock.toml that says where source archives are.
#[derive(Deserialize)]
struct Lock {
    packages: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    sdist: Option<Archive>,
}

#[derive(Deserialize)]
struct Archive {
    url: Option<String>,
    #[serde(default)]
    path: PathBuf,
    #[serde(default)]
    hashes: Hashes,
}

#[derive(Default, Deserialize)]
struct Hashes {
    sha256: Option<String>,
}

struct Resolver<'a> {
    hermes: &'a Hermes,
    unpacker: &'a Unpacker,
    job: &'a CacheJob,
    /// Where uv runs.
    folder: &'a Path,
    wheels: Vec<PathBuf>,
    wanted: Vec<String>,
    overrides: Vec<String>,
}

impl Resolver<'_> {
    /// Every package, one on a line, once each has a wheel.
    fn compile_with_builds(&mut self) -> Result<String> {
        loop {
            let compiled = self.compile("all.txt", &[])?;
            let source = match &compiled {
                Ok(all) => all.lines().find_map(SourceUrl::parse),
                Err(cause) => (quoted_after("build", cause).chain(quoted_after("adding", cause)))
                    .find_map(SourceUrl::parse),
            };
            if let Some(source @ SourceUrl { name: Some(name), .. }) = source {
                let line = format!("{name} @ ./{}", self.build(&source)?);
                if !self.overrides.contains(&line) {
                    self.overrides.push(line);
                    continue;
                }
            }
            match compiled {
                Ok(all) => return Ok(all),
                Err(cause) => self.build_archives(cause)?,
            }
        }
    }

    /// Builds the packages that `cause` says have no wheel on the index.
    fn build_archives(&mut self, mut cause: String) -> Result<()> {
        let mut names: Vec<String> = Vec::new();
        let lock: Lock = loop {
            let is_new = |name: &&str| !names.iter().any(|known| known == name);
            let name = quoted_after("Wheels are required for", &cause).find(is_new);
            names.push(name.ok_or_else(|| unresolved(&cause))?.into());
            match self.compile("pylock.toml", &names)? {
                Ok(text) => break toml::from_str(&text).map_err(Error::machine)?,
                Err(next) => cause = next,
            }
        };
        let packages = lock.packages.into_iter().filter(|package| names.contains(&package.name));
        let before = self.wheels.len();
        for Archive { url, path, hashes } in packages.filter_map(|package| package.sdist) {
            let url = url.unwrap_or_else(|| format!("file://{}", self.folder.join(path).display()));
            let check = hashes.sha256.map(|digest| format!("#sha256={digest}"));
            self.build(&SourceUrl {
                url: &(url + &check.unwrap_or_default()),
                ..SourceUrl::default()
            })?;
        }
        if self.wheels.len() == before { Err(unresolved(&cause)) } else { Ok(()) }
    }

    /// Gives the name of the wheel.
    fn build(&mut self, source: &SourceUrl) -> Result<String> {
        let python = &self.unpacker.python;
        let wheel = if source.is_wheel() {
            fetch::wheel(self.job, python, source.url)?
        } else {
            build::wheel(
                self.hermes,
                self.unpacker,
                &fetch::sources(self.job, python, source.url)?,
            )?
        };
        let name = name_of(&wheel);
        source.check_name(&name)?;
        self.add(wheel, source.marker)?;
        Ok(name)
    }

    fn add(&mut self, wheel: PathBuf, marker: &str) -> Result<()> {
        if self.wheels.contains(&wheel) {
            return Ok(());
        }
        // A requirements file cannot spell every path, but it can spell a wheel's name.
        let name = name_of(&wheel);
        fs::copy(&wheel, self.folder.join(&name)).map_err(Error::machine)?;
        self.wanted.push(format!("./{name} {marker}"));
        self.wheels.push(wheel);
        Ok(())
    }

    /// The text of `output`, or what uv said. The packages in `unbuilt` are taken as source
    /// archives with no dependencies, since learning the real ones would run their code.
    fn compile(&self, output: &str, unbuilt: &[String]) -> Result<Result<String, String>> {
        let pins = self.unpacker.present.iter().map(|(name, pin)| format!("{name}=={pin}\n"));
        let metadata = unbuilt.iter().map(|name| format!("{{ name = {name:?} }}")).join(", ");
        for (name, text) in [
            ("wanted.txt", self.wanted.join("\n")),
            ("pins.txt", pins.collect()),
            ("overrides.txt", self.overrides.join("\n")),
            ("uv.toml", format!("dependency-metadata = [{metadata}]")),
        ] {
            fs::write(self.folder.join(name), text).map_err(Error::machine)?;
        }
        let mut compile = Uv::ensure()?.command(self.folder);
        compile.args(["pip", "compile", "--quiet", "--no-header", "--no-annotate", "wanted.txt"]);
        compile.args(["--constraint", "pins.txt", "--override", "overrides.txt", "-o", output]);
        compile.args(WHEELS_ONLY).args(unbuilt.iter().flat_map(|name| ["--no-binary", name]));
        if !unbuilt.is_empty() {
            // With either of these, uv would miss the metadata and build the archives itself.
            compile.env_remove("UV_NO_CONFIG").env_remove("UV_CONFIG_FILE");
        }
        // Its messages are read.
        compile.env("UV_NO_WRAP", "1").env("NO_COLOR", "1");
        Ok(
            match self.job.attempt("resolving", compile.arg("--python").arg(&self.unpacker.python))
            {
                Ok(()) => Ok(fs::read_to_string(self.folder.join(output)).map_err(Error::machine)?),
                Err(cause) => Err(cause),
            },
        )
    }
}

/// Each text in backticks that follows these words.
fn quoted_after<'m>(words: &'m str, message: &'m str) -> impl Iterator<Item = &'m str> {
    let pairs = message.split('`').tuples();
    pairs.filter(move |(before, _)| before.trim_end().ends_with(words)).map(|(_, quoted)| quoted)
}

fn unresolved(cause: &str) -> Error {
    let fix = if cause.contains("Python version") {
        "set HERMES_SIM_PYTHON to a Python that both Hermes and the packages allow"
    } else {
        "each requirement must be on an index that uv can reach, and must allow the versions \
         that Hermes has"
    };
    Error::machine(format!(
        "cannot resolve the project's packages:\n{}  fix: {fix}",
        indent(cause, 4)
    ))
}
