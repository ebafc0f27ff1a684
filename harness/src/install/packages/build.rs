//! Builds a source folder's wheel. A build runs the package's code, so it gets a world.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::sources::{BuildInputs, History};
use super::unpacker::Unpacker;
use crate::error::{Error, Result};
use crate::install::cache::{self, build_once, cache_error, cache_folder, hex_digest};
use crate::install::{Hermes, locate};
use crate::text::{indent, last_lines};
use crate::tree::TreeBuilder;
use crate::world::{Launch, Plan, Streams, World};

const CALL_HOOK: &str = include_str!("backend.py");
const TIMEOUT: Duration = Duration::from_secs(900);
const LINES_SHOWN: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct BuildFile {
    build_system: BuildSystem,
    project: VersionTable,
}

#[derive(Default, Deserialize)]
struct VersionTable {
    version: Option<String>,
}

#[derive(Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct BuildSystem {
    requires: Vec<String>,
    build_backend: String,
    backend_path: Vec<String>,
}

/// What pip assumes.
impl Default for BuildSystem {
    fn default() -> Self {
        Self {
            requires: vec!["setuptools>=40.8.0".into()],
            build_backend: "setuptools.build_meta:__legacy__".into(),
            backend_path: Vec::new(),
        }
    }
}

/// The wheel in the cache. A changed source gives a new one.
pub fn wheel(hermes: &Hermes, unpacker: &Unpacker, package: &Path) -> Result<PathBuf> {
    let failed = |cause: io::Error| {
        Error::machine(format!(
            "cannot build the package in {}:\n{}  fix: make `pip wheel` work there; \
             the build has no network, and sees only the system's programs",
            package.display(),
            indent(&cause.to_string(), 4)
        ))
    };
    let BuildFile { build_system: system, project } = read_pyproject(package).map_err(failed)?;
    let sources = BuildInputs::of(package, project.version.is_some()).map_err(failed)?;
    let digest = sources.digest().map_err(failed)?;
    let identity = format!("{:?} {package:?} {digest}", unpacker.python);
    let folder = cache_folder()?.join("wheels").join(hex_digest(identity.as_bytes(), 16));
    build_once(&folder, "the project's packages", cache::is_complete, |_| {
        let start = |requires: &[String]| {
            let tools = unpacker.shared_venv("the build's requirements", requires, &[])?;
            Build::start(hermes, &sources, package, &system, tools)
        };
        let mut build = start(&system.requires)?;
        let more: Vec<String> = build.call("get_requires_for_build_wheel").map_err(failed)?;
        if !more.is_empty() {
            build = start(&[system.requires.clone(), more].concat())?;
        }
        let name: PathBuf = build.call("build_wheel").map_err(failed)?;
        let bytes = build.world.read(&build.world.layout.tmp.join(&name)).map_err(failed)?;
        fs::create_dir(&folder)
            .and_then(|()| fs::write(folder.join(locate::name_of(&name)), bytes))
            .map_err(|error| cache_error(&folder, &error))
    })?;
    let is_wheel = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "whl");
    let found = locate::children(&folder).into_iter().find(is_wheel);
    found.ok_or_else(|| failed(io::Error::other("the build made no wheel")))
}

fn read_pyproject(package: &Path) -> io::Result<BuildFile> {
    let unreadable = |cause: String| io::Error::other(format!("pyproject.toml: {cause}"));
    match fs::read_to_string(package.join("pyproject.toml")) {
        Ok(text) => toml::from_str(&text).map_err(|error| unreadable(error.to_string())),
        Err(_) if package.join("setup.py").is_file() => Ok(BuildFile::default()),
        Err(error) => Err(unreadable(error.to_string())),
    }
}

struct Build<'s> {
    world: World,
    system: &'s BuildSystem,
    /// The virtualenv with the build's requirements.
    tools: PathBuf,
    /// The package's copy.
    folder: PathBuf,
}

impl<'s> Build<'s> {
    fn start(
        hermes: &Hermes,
        sources: &BuildInputs,
        package: &Path,
        system: &'s BuildSystem,
        tools: PathBuf,
    ) -> Result<Self> {
        let mut shared = [hermes.shared.clone(), vec![tools.clone()]].concat();
        shared.extend(sources.history.iter().flat_map(History::folders));
        let plan = Plan { shared, hidden: hermes.hidden.clone(), ..Plan::default() };
        let world = World::start(&plan).map_err(Error::machine)?;
        let (copy, mut tree) = (world.layout.home.join("source"), TreeBuilder::default());
        sources.copy(&mut tree, &copy).and_then(|()| world.change(tree.finish())).map_err(
            |error| Error::machine(format!("cannot copy {}: {error}", package.display())),
        )?;
        Ok(Self { world, system, tools, folder: sources.moved(package, &copy) })
    }

    fn call<T: DeserializeOwned>(&self, hook: &str) -> io::Result<T> {
        let (layout, text) = (&self.world.layout, |path: &Path| path.display().to_string());
        let answer = layout.tmp.join(format!("{hook}.json"));
        let mut argv = vec![text(&self.tools.join("bin/python")), "-I".into(), "-c".into()];
        argv.extend([CALL_HOOK.into(), text(&answer), hook.into(), text(&layout.tmp)]);
        argv.push(self.system.build_backend.clone());
        argv.extend(self.system.backend_path.clone());
        let env = [
            ("HOME", text(&layout.home)),
            ("TMPDIR", text(&layout.tmp)),
            ("PATH", format!("{}/bin:/usr/local/bin:/usr/bin:/bin", self.tools.display())),
            ("LANG", "C.UTF-8".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            // The same sources then give the same bytes, which are installed already.
            ("SOURCE_DATE_EPOCH", "1580601600".into()),
        ];
        let launch = Launch::new(argv, env.map(|(name, value)| (name.into(), value)), &self.folder);
        let process = self.world.spawn(launch, Streams::Pipes(Vec::new()))?;
        let exit = process.wait_for(Instant::now() + TIMEOUT, |output| output.exit)?;
        if exit.ok_or(io::ErrorKind::TimedOut)?.code() == 0 {
            return Ok(serde_json::from_slice(&self.world.read(&answer)?)?);
        }
        let output = process.output();
        let printed = [&output.stdout[..], &output.stderr].concat();
        let printed = String::from_utf8_lossy(&printed);
        let said = printed.lines().chain(output.not_started.as_deref()).join("\n");
        Err(io::Error::other(last_lines(&said, LINES_SHOWN)))
    }
}
