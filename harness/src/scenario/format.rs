//! A scenario file as it is written. The comments here become the JSON Schema's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::context::{self, Context, file_name};
use super::known::BrokenKind;
use super::shapes::{At, Node, PlainOr, Strings, Table};
use super::step_table::StepTable;
use super::{clock, mounts, setup};
use crate::error::Mistake;
use crate::host::mounts::MountTable;
use crate::install::packages::Package;
use crate::machine::Spec;
use crate::mock::command::StubCommand;
use crate::mock::stub::StubReply;
use crate::world::{LOOPBACK_NAMES, NamedHost};

pub type FilesTable = Table<At<PlainOr<FileTable>>>;

/// A hermes-sim scenario.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "hermes-sim scenario")]
pub struct ScenarioFile {
    /// The version of the file format. The default, and the only one, is 1.
    #[schemars(with = "Option<u32>")]
    pub format: Option<toml::Spanned<u32>>,
    /// The right behaviour, in one line.
    pub title: String,
    /// Notes for a reader.
    #[serde(default, rename = "about")]
    _about: String,
    /// The reports that this reproduces.
    pub source: Option<Strings>,
    /// Words that select this scenario on the command line.
    #[serde(default)]
    pub tags: Vec<String>,
    /// Names of fake hosts, or "all". The default is linux.
    pub hosts: Option<Strings>,
    /// Runs once for each kind of Hermes home: "all", or some of default, profile, sticky, custom and space.
    pub homes: Option<Strings>,
    /// Skips the scenario where worlds cannot give these, or Hermes lacks these SDKs.
    #[serde(default)]
    pub needs: Vec<Need>,
    /// Programs on this machine's PATH to put on the world's.
    #[serde(default)]
    pub programs: Vec<At<String>>,
    /// Python packages to install beside Hermes: requirements, or paths that begin with a dot.
    #[serde(default)]
    pub packages: Vec<At<String>>,
    /// The profile that active_profile names.
    pub sticky: Option<String>,
    /// Defaults for placeholders.
    #[serde(default, rename = "vars")]
    _vars: Table<Node>,
    /// Variables for every step. `false` unsets one.
    #[serde(default)]
    pub env: Table<At<Node>>,
    /// The profiles that the home starts with, by name.
    #[serde(default)]
    pub profiles: Table<ProfileTable>,
    /// Files, by their path under ~.
    #[serde(default)]
    pub files: FilesTable,
    /// Files of the fake host to add or replace, by their path on it.
    #[serde(default)]
    pub host_files: Table<At<PlainOr<Latin1>>>,
    /// Where the world's wall clock starts, such as "2027-03-28T01:30:00+01:00". It then runs.
    pub clock: Option<At<String>>,
    /// Folders and files that are file systems of their own, by their path under ~.
    #[serde(default)]
    pub mounts: Table<MountTable>,
    /// HTTP stubs, each at {{stubs.NAME.url}}.
    #[serde(default)]
    pub stubs: Table<StubTable>,
    /// Stub commands on the PATH, each also at {{commands.NAME.path}}.
    #[serde(default)]
    pub commands: Table<StubCommand>,
    /// Where the verdict is known not to be `holds`.
    pub known: Option<KnownTable>,
    /// `false` turns this scenario's snapshots off.
    pub snapshot: Option<At<PlainOr<SnapshotTable>>>,
    /// The steps, in the order in which they run.
    #[serde(default, rename = "step")]
    #[schemars(with = "Vec<StepTable>")]
    _step: Vec<IgnoredAny>,
    /// Variants of the scenario, each run on a machine of its own.
    #[serde(default, rename = "case")]
    _case: Vec<CaseTable>,
}

/// The project file's `[examine]`. It is laid over each scenario that `examine` writes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "this checks the keys, which each of those scenarios then reads")]
pub struct ExamineTable {
    known: Option<Vec<String>>,
    hosts: Option<Strings>,
    host_files: Option<Table<At<PlainOr<Latin1>>>>,
    needs: Option<Vec<Need>>,
    programs: Option<Vec<String>>,
    packages: Option<Vec<String>>,
    vars: Option<Table<Node>>,
    env: Option<Table<Node>>,
    profiles: Option<Table<ProfileTable>>,
    files: Option<FilesTable>,
    clock: Option<String>,
    mounts: Option<Table<MountTable>>,
    stubs: Option<Table<StubTable>>,
    commands: Option<Table<StubCommand>>,
}

/// What those keys ask of a machine.
pub fn read_spec(file: &ScenarioFile, context: &Context) -> Result<Spec, Mistake> {
    let package = |name: &At<String>| match name.starts_with(['.', '/']) {
        true => context.project_path(name).map(Package::Local),
        false if name.starts_with('-') => Err(name
            .mistake("this is no package", "give a requirement, or a path that begins with a dot")),
        false => Ok(Package::Requirement(name.value.clone())),
    };
    let commands =
        file.commands.0.iter().map(|(name, command)| Ok((program_name(name)?, command.clone())));
    let profiles = setup::profiles(file, context)?;
    let files = setup::read_files(file, context)?;
    Ok(Spec {
        home_kind: context.home_kind.unwrap_or_default(),
        profiles,
        releases: Vec::new(),
        clock: file.clock.as_ref().map(clock::read_start).transpose()?,
        mounts: mounts::read(&file.mounts, &files, context)?,
        files,
        host_files: setup::read_host_files(file)?,
        env: context::read_env(&file.env)?,
        stubs: file
            .stubs
            .0
            .iter()
            .map(|(name, stub)| (name.value.clone(), stub.replies.clone()))
            .collect(),
        named_hosts: named_hosts(&file.stubs)?,
        commands: commands.collect::<Result<_, Mistake>>()?,
        programs: file.programs.iter().map(program_name).collect::<Result<_, _>>()?,
        packages: file.packages.iter().map(package).collect::<Result<_, _>>()?,
    })
}

fn named_hosts(stubs: &Table<StubTable>) -> Result<BTreeMap<String, String>, Mistake> {
    let mut hosts = BTreeMap::new();
    for (stub, host) in stubs.0.iter().filter_map(|(name, stub)| Some((name, stub.host.as_ref()?)))
    {
        let name = host.to_lowercase();
        let is_name = rustls::pki_types::DnsName::try_from(&*name).is_ok() && !name.ends_with('.');
        if !is_name && NamedHost::fixed_port(&name).is_none() {
            let help = "give a name with no scheme or path, such as \"api.shop.test\", or a port of loopback, such as \"localhost:8080\"";
            return Err(host.mistake("this is not the name of a host", help));
        } else if LOOPBACK_NAMES.split(' ').any(|own| own == name) {
            let help = format!("choose another, or use {{{{stubs.{}.url}}}}", stub.value);
            return Err(host.mistake("this name is the world's own", help));
        } else if let Some(other) = hosts.insert(name, stub.value.clone()) {
            let help = "give one stub the replies of both";
            return Err(
                host.mistake(format!("this name leads to the stub `{other}` already"), help)
            );
        }
    }
    Ok(hosts)
}

fn program_name(name: &At<String>) -> Result<String, Mistake> {
    if ["hermes", "python", "python3", "entry"].contains(&name.as_str()) {
        return Err(name.mistake("this name is taken by the real Hermes", "choose another"));
    }
    file_name(name, "program")
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Need {
    Namespaces,
    Mcp,
    Honcho,
    Telegram,
}

impl Need {
    /// The extra of Hermes that gives this SDK.
    pub fn extra(self) -> Option<&'static str> {
        match self {
            Self::Namespaces => None,
            Self::Mcp => Some("mcp"),
            Self::Honcho => Some("honcho"),
            Self::Telegram => Some("telegram"),
        }
    }
}

/// A variant of the scenario. Its keys are laid over the top level's.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "the overlay is made before decoding; this checks the keys")]
pub struct CaseTable {
    /// What reports and `--case` call it.
    pub name: At<String>,
    source: Option<Node>,
    hosts: Option<Node>,
    homes: Option<Node>,
    needs: Option<Node>,
    sticky: Option<String>,
    vars: Option<Table<Node>>,
    env: Option<Table<Node>>,
    #[schemars(with = "Option<Table<ProfileTable>>")]
    profiles: Option<Node>,
    #[schemars(with = "Option<FilesTable>")]
    files: Option<Node>,
    host_files: Option<Table<Node>>,
    clock: Option<String>,
    mounts: Option<Table<Node>>,
    #[schemars(with = "Option<Table<StubTable>>")]
    stubs: Option<Node>,
    #[schemars(with = "Option<Table<StubCommand>>")]
    commands: Option<Node>,
    #[schemars(with = "Option<KnownTable>")]
    known: Option<Node>,
    #[schemars(with = "Option<PlainOr<SnapshotTable>>")]
    snapshot: Option<Node>,
    /// Steps of its own, after the common ones.
    #[schemars(with = "Option<Vec<StepTable>>")]
    step: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SnapshotTable {
    /// Regular expressions for text that differs from run to run.
    pub mask: Strings,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProfileTable {
    /// Becomes the profile's config.yaml.
    #[schemars(with = "Option<Table<Node>>")]
    pub config: Option<At<toml::Table>>,
    /// Files, by their path from the profile.
    #[serde(default)]
    pub files: FilesTable,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileTable {
    /// The contents of the file.
    pub text: Option<String>,
    /// Makes a symbolic link to this target.
    pub link: Option<String>,
    /// Makes an empty folder.
    pub dir: Option<bool>,
    /// A file or folder of the project, from the scenario's folder.
    pub copy: Option<At<String>>,
    /// In octal, such as "755".
    pub mode: Option<At<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StubTable {
    /// A name, such as "api.shop.test", or a port, such as "localhost:8080", that leads to the stub by HTTP and HTTPS.
    pub host: Option<At<String>>,
    /// The first reply that fits a request is sent. If none does, the answer is 404.
    #[serde(default)]
    pub replies: Vec<StubReply>,
}

/// Where the verdict is not `holds`: "*", a version specifier, or a list of entries.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KnownTable {
    /// Where an expectation misses: "*", a version specifier, or a list of entries.
    pub broken: Option<At<PlainOr<Vec<At<KnownEntry>>>>>,
    /// Where Hermes lacks the feature, written in the same way.
    pub absent: Option<At<PlainOr<Vec<At<KnownEntry>>>>>,
    /// What it is, where it is broken.
    pub kind: Option<BrokenKind>,
    /// The cause, in one line. Cases with the same line count as one cause.
    pub why: Option<At<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KnownEntry {
    /// The releases, as a version specifier such as ">=0.17".
    pub hermes: Option<At<String>>,
    /// The names of the fake hosts.
    pub hosts: Option<At<Vec<At<String>>>>,
    /// The kinds of home, of those in `homes`.
    pub homes: Option<At<Vec<At<String>>>>,
    /// The checks that miss, so that a new fault cannot hide behind this one.
    pub checks: Option<At<Vec<At<String>>>>,
    /// In place of `known.kind`.
    pub kind: Option<BrokenKind>,
    /// In place of `known.why`.
    pub why: Option<At<String>>,
}

/// Bytes that are not UTF-8: one for each character.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Latin1 {
    /// Bytes that are not UTF-8, one for each character.
    pub latin1: String,
}
