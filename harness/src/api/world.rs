//! A world for a test that is written in Rust.

use std::path::Path;

use serde_json::Value;

use crate::error::{Error, Result, suggest};
use crate::hermes::bridge;
use crate::host::{self, Hosts};
use crate::install::Reference;
use crate::machine::{
    Command, Env, FileContent, FileSpec, Machine, Observation, Program, Site, SpawnOptions, Spec,
};
use crate::oracle::policy::{Excuse, Policy, Surprise};
use crate::outcome::Halt;

/// A throwaway machine with real Hermes in it. Dropping it ends its processes and removes its files.
///
/// ```
/// use hermes_sim::{World, json};
///
/// let world = World::builder()
///     .host("wsl2")
///     .profile("work")
///     .file("~/.hermes/active_profile", "work")
///     .build()?;
///
/// assert!(world.hermes(["config", "path"])?.stdout.contains("/profiles/work/"));
/// assert_eq!(world.probe("host", json!({}))?["wsl"], true);
/// # Ok::<(), hermes_sim::Error>(())
/// ```
pub struct World {
    machine: Machine,
    allowed: Vec<String>,
}

/// Describes a [`World`].
#[must_use]
#[derive(Clone, Debug, Default)]
pub struct WorldBuilder {
    hermes: Option<String>,
    host: Option<String>,
    profiles: Vec<String>,
    files: Vec<(String, Vec<u8>, u32)>,
    env: Env,
    allowed: Vec<String>,
}

/// What a command did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// As a shell reports it: 128 plus the signal, if one killed it.
    pub exit: i32,
    /// With U+FFFD for bytes that are not UTF-8.
    pub stdout: String,
    /// The same.
    pub stderr: String,
}

impl WorldBuilder {
    /// A release, `git:REF`, `git+URL@REF`, or the path of a virtualenv or checkout. The default is
    /// the newest wheel, so name one if an upgrade of hermes-sim must not change the test.
    pub fn hermes(self, release_or_path: impl Into<String>) -> Self {
        Self { hermes: Some(release_or_path.into()), ..self }
    }

    /// A fake host, by name or folder. The default is `linux`.
    pub fn host(self, name_or_folder: impl Into<String>) -> Self {
        Self { host: Some(name_or_folder.into()), ..self }
    }

    /// Makes a profile's empty folders. `default` is `~/.hermes`.
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.profiles.push(name.into());
        self
    }

    /// Makes a file under `~`, and its parents.
    pub fn file(mut self, path: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        self.files.push((path.into(), contents.into(), 0o644));
        self
    }

    /// The same, with the run bit set.
    pub fn executable(mut self, path: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        self.files.push((path.into(), contents.into(), 0o755));
        self
    }

    /// Sets a variable for every command. `{{home}}` in the value is the world's home.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), Some(value.into())));
        self
    }

    /// A command that crashes, or that fails without having run, gives an error and no [`Output`].
    /// This names what is meant: an exception such as `ValueError`, a signal such as `SEGV`, or
    /// a text that the failure prints, such as `command not found`.
    pub fn allow(mut self, name: impl Into<String>) -> Self {
        self.allowed.push(name.into());
        self
    }

    /// Starts the world, and first installs the release if this is its first use.
    pub fn build(self) -> Result<World, Error> {
        let host = Hosts::new(None).load(self.host.as_deref().unwrap_or(host::DEFAULT))?;
        let hermes =
            self.hermes.as_deref().map_or(Ok(Reference::default()), Reference::parse)?.open()?;
        let site = Site::open(Default::default(), [])?;
        let home = site.layout().home.to_string_lossy().into_owned();
        let file = |(path, bytes, mode)| FileSpec {
            path,
            content: FileContent::Bytes(bytes),
            mode: Some(mode),
        };
        let variable = |(name, value): (String, Option<String>)| {
            (name, value.map(|value| value.replace("{{home}}", &home)))
        };
        let spec = Spec {
            profiles: self.profiles,
            files: self.files.into_iter().map(file).collect(),
            env: self.env.into_iter().map(variable).collect(),
            ..Spec::default()
        };
        Ok(World { machine: site.build(&hermes, &host, &spec)?, allowed: self.allowed })
    }
}

impl World {
    /// Begins with an empty home on `linux`.
    pub fn builder() -> WorldBuilder {
        WorldBuilder::default()
    }

    /// The home, as the world's processes see it. Use [`World::read`] to look into it.
    pub fn home(&self) -> &Path {
        &self.machine.world.layout.home
    }

    /// Runs the real `hermes` command. Like the next two, it gets 120 seconds.
    pub fn hermes(
        &self,
        arguments: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Output, Error> {
        self.observe(Program::Hermes(arguments.into_iter().map(Into::into).collect())).map(output)
    }

    /// Runs a bash script, with this Hermes's `hermes` and `python` on the PATH.
    pub fn sh(&self, script: &str) -> Result<Output, Error> {
        self.observe(Program::Sh(script.into())).map(output)
    }

    /// Calls one of `hermes-sim list probes`. It is an error if this Hermes lacks the feature.
    pub fn probe(&self, name: &str, args: Value) -> Result<Value, Error> {
        if bridge::find(name).is_none() {
            let hint = suggest(name, bridge::probes().iter().map(|probe| &probe.name));
            return Err(Error::input(format!("unknown probe `{name}`; {hint}")));
        }
        Ok(self.observe(Program::Probe(name.into(), args))?.value.unwrap_or_default())
    }

    /// The text of a file under `~`, or `None` if there is none.
    pub fn read(&self, path: &str) -> Result<Option<String>, Error> {
        crate::run::lookup::read(&self.machine.world, path)
    }

    /// The caller judges a plain exit.
    fn surprise(&self, seen: &Observation) -> Option<String> {
        let printed = [&seen.stdout, &seen.stderr].into_iter().flatten().cloned();
        let printed: String = printed
            .chain(seen.crashes.iter().chain(&seen.killed).map(ToString::to_string))
            .collect();
        let is_allowed = |surprise: &Surprise| match &surprise.excuse {
            Excuse::Look("exit") => true,
            Excuse::Name(name) => self.allowed.iter().any(|text| text.contains(name)),
            Excuse::Words(line) => self.allowed.iter().any(|text| line.contains(text)),
            _ => self.allowed.iter().any(|text| printed.contains(text)),
        };
        let policy = Policy::new(&[], Default::default());
        let mut all = policy.crashes(seen).into_iter().chain(policy.exits(seen));
        all.find(|surprise| !is_allowed(surprise)).map(|surprise| surprise.cause)
    }

    fn observe(&self, program: Program) -> Result<Observation> {
        let command = Command::new(program);
        let observed = self.machine.run(&command, SpawnOptions::default());
        let observed = observed.and_then(|ran| ran.halt.map_or(Ok(ran.observation), Err));
        let observed = observed.and_then(|seen| match self.surprise(&seen) {
            Some(cause) => Err(Halt::Error(format!(
                "{cause} (from Rust, with `WorldBuilder::allow`)\n{}",
                seen.stderr.unwrap_or_default()
            ))),
            None => Ok(seen),
        });
        observed.map_err(|halt| Error::input(format!("{}: {}", command.describe(), halt.reason())))
    }
}

fn output(Observation { exit, stdout, stderr, .. }: Observation) -> Output {
    Output {
        exit: exit.unwrap_or_default(),
        stdout: stdout.unwrap_or_default(),
        stderr: stderr.unwrap_or_default(),
    }
}
