//! Random sequences of operations on profiles, against a model of which files each one holds.

use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::{BoxedStrategy, Just, Strategy, any, prop_oneof};
use proptest::sample::select;
use serde_json::{Map, Value, json};

use super::findings::{CLONE_KEEPS_CRON, CLONE_KEEPS_HISTORY, DEFAULT_EXPORT_DROPS};
use super::fixture::{Fixture, Worker};
use super::replay::{Replay, tilde};
use super::{CaseResult, Counterexample, KnownFault, Property};
use crate::hermes::layout::{DOT_HERMES, profile_folder};
use crate::machine::{Command, Program, SpawnOptions};
use crate::oracle::documented::clones::{
    CloneSource, Copying, FILES, Holdings, ProfileOperation, ProfileSet,
};
use crate::outcome::Halt;
use crate::tree::{Listing, TreeBuilder};
use crate::world::FileOp;

const NAMES: [&str; 5] = ["work", "work2", "default", "skills", "wor"];
const FIRST_PROFILES: [&str; 2] = ["default", "work"];
/// Hermes makes these where they are missing. They count as copied only if they have our mark.
const SEEDED: [&str; 3] = ["SOUL.md", ".env", "config.yaml"];
const MARK: &str = "# first in ";
const CLASSES: [&str; 9] =
    ["create", "clone", "clone all", "rename", "use", "delete", "export", "import", "refused"];
const BY_COMMAND_LINE: &str = "through the command line";

pub struct Clones;

impl Property for Clones {
    type Setting = ();
    type Query = Vec<ProfileOperation>;

    const NAME: &str = "clones";
    const RULE: &str =
        "Each profile holds what the operations so far gave it, and none changes another";
    const FULL_SIZE: usize = 80;
    const QUERIES_PER_SETTING: usize = 1;

    fn classes(_: &Fixture) -> Vec<&'static str> {
        [&CLASSES[..], &[BY_COMMAND_LINE]].concat()
    }

    fn settings() -> BoxedStrategy<()> {
        Just(()).boxed()
    }

    fn queries() -> BoxedStrategy<Vec<ProfileOperation>> {
        let name = || select(&NAMES[..]);
        let likely = || prop_oneof![2 => select(&FIRST_PROFILES[..]), 1 => name()];
        let operation = prop_oneof![
            1 => name().prop_map(ProfileOperation::Create),
            3 => (name(), proptest::option::of(likely()), any::<bool>()).prop_map(|(name, source, all)| ProfileOperation::Clone { name, source, all }),
            2 => (likely(), name()).prop_map(|(old, new)| ProfileOperation::Rename(old, new)),
            2 => likely().prop_map(ProfileOperation::Use),
            1 => likely().prop_map(ProfileOperation::Delete),
            2 => likely().prop_map(ProfileOperation::Export),
            3 => name().prop_map(ProfileOperation::Import),
        ];
        vec(operation, 1..10).boxed()
    }

    fn try_cases(
        fixture: &Fixture,
        (): &(),
        sequences: &[Vec<ProfileOperation>],
        in_depth: bool,
    ) -> Result<Vec<CaseResult>, Halt> {
        sequences.iter().map(|operations| try_sequence(fixture, operations, in_depth)).collect()
    }
}

fn first_state(worker: &Worker) -> (ProfileSet, Vec<FileOp>) {
    let version = worker.machine.hermes().config_version().unwrap_or_default();
    let (mut tree, root) = (TreeBuilder::default(), worker.home().join(DOT_HERMES));
    let holdings = FIRST_PROFILES.map(|name| {
        // A config that is not current would be migrated, and so rewritten.
        let text = |file| {
            format!(
                "{MARK}{name}\n{}",
                if file == "config.yaml" {
                    format!("_config_version: {version}\n")
                } else {
                    String::new()
                }
            )
        };
        let files = Holdings::from(FILES.map(|file| (file, text(file))));
        files.iter().for_each(|(file, text)| {
            tree.file(profile_folder(&root, name).join(file), text.as_str())
        });
        (name, files)
    });
    (ProfileSet { holdings: holdings.into(), active: "default", exported: None }, tree.finish())
}

fn try_sequence(
    fixture: &Fixture,
    operations: &[ProfileOperation],
    by_command_line: bool,
) -> Result<CaseResult, Halt> {
    let worker = &fixture.workers[0];
    let (world, home) = (&worker.machine.world, worker.home());
    let (mut model, tree) = first_state(worker);
    worker.build(&tree)?;
    let mut result = CaseResult {
        classes: by_command_line.then_some(BY_COMMAND_LINE).into_iter().collect(),
        ..CaseResult::default()
    };
    let mut steps = Vec::new();
    for operation in operations {
        let (class, words) = describe(operation, home);
        let (before, listing, is_allowed) =
            (model.clone(), Listing::of(world)?, model.allows(operation));
        let (mut step, succeeded) = perform(worker, &model, words, by_command_line)?;
        result.classes.push(if is_allowed { class } else { "refused" });
        if let Some(origin) = is_allowed.then(|| model.apply(operation)).flatten() {
            result.findings.extend(follow_findings(fixture, &mut model, &origin));
        }
        let mut expect = json!({ "files": unmet(worker, &before, &model, &listing)? });
        if succeeded != is_allowed && by_command_line {
            expect["exit"] = if is_allowed { json!(0) } else { json!({ "not": 0 }) };
        } else if succeeded != is_allowed {
            expect["value"] = json!({ "done": is_allowed });
        } else if expect["files"] == json!({}) {
            steps.push(step);
            continue;
        }
        let message = format!(
            "after {operation:?}, operation {} of {operations:?}, this was not so: {expect}",
            steps.len() + 1
        );
        step["expect"] = expect;
        steps.push(step);
        let scenario =
            Replay { title: Clones::RULE, home, tree: &tree, keys: Value::Null, steps }.to_toml();
        result.failure = Some(Counterexample { message, scenario, overlaps_known: false });
        break;
    }
    Ok(result)
}

/// The class, and the words after `hermes profile`.
fn describe(operation: &ProfileOperation, home: &Path) -> (&'static str, Vec<String>) {
    let archive = home.join("export.tar.gz").display().to_string();
    let (class, words) = match *operation {
        ProfileOperation::Create(name) => ("create", vec!["create", name]),
        ProfileOperation::Clone { name, source, all } => {
            let from = source.map_or(Vec::new(), |source| vec!["--clone-from", source]);
            (
                if all { "clone all" } else { "clone" },
                [vec!["create", name, if all { "--clone-all" } else { "--clone" }], from].concat(),
            )
        }
        ProfileOperation::Rename(old, new) => ("rename", vec!["rename", old, new]),
        ProfileOperation::Use(name) => ("use", vec!["use", name]),
        ProfileOperation::Delete(name) => ("delete", vec!["delete", name, "--yes"]),
        ProfileOperation::Export(name) => ("export", vec!["export", name, "-o", &archive]),
        ProfileOperation::Import(name) => ("import", vec!["import", &archive, "--name", name]),
    };
    (class, words.into_iter().map(String::from).collect())
}

/// Gives the step that repeats it, and whether it succeeded.
fn perform(
    worker: &Worker,
    model: &ProfileSet,
    words: Vec<String>,
    by_command_line: bool,
) -> Result<(Value, bool), Halt> {
    if by_command_line {
        let arguments = [vec!["profile".into()], words].concat();
        let command = Command::new(Program::Hermes(arguments.clone()));
        let exit = worker.machine.spawn(&command, SpawnOptions::default())?.wait()?;
        return Ok((
            json!({ "hermes": arguments, "require": { "exit": "any" } }),
            exit.code() == 0,
        ));
    }
    // The command line would set this from the sticky file.
    let env =
        json!({ "HERMES_HOME": profile_folder(&worker.home().join(DOT_HERMES), model.active) });
    let args = json!({ "words": words });
    let setting = json!({ "env": env, "fork_after": ["hermes_cli.profiles", "hermes_cli.config", "sim_probes.profile_operations"] });
    let answer = worker.call("profile_operation", &args, &setting)?.map_err(Halt::Error)?;
    Ok((json!({ "probe": "profile_operation", "args": args, "env": env }), answer["done"] == true))
}

/// Where a recorded finding says that a copy has a file more or less, the model follows what is on disk.
fn follow_findings(
    fixture: &Fixture,
    model: &mut ProfileSet,
    origin: &CloneSource,
) -> Vec<&'static KnownFault> {
    let worker = &fixture.workers[0];
    let folder = profile_folder(&worker.home().join(DOT_HERMES), origin.name);
    let holdings = model.holdings.entry(origin.name).or_default();
    let mut met = Vec::new();
    for (file, text) in &origin.files {
        let finding = match (origin.copying, *file) {
            (Copying::CloneAll, "cron/jobs.json") => &CLONE_KEEPS_CRON,
            (Copying::CloneAll, "sessions/old.json") => &CLONE_KEEPS_HISTORY,
            (Copying::Export, "notes.md") if origin.source == "default" => &DEFAULT_EXPORT_DROPS,
            _ => continue,
        };
        let is_there = worker.machine.world.read(&folder.join(file)).is_ok();
        if let Some(finding) =
            fixture.recorded(finding).filter(|_| is_there != holdings.contains_key(file))
        {
            if holdings.remove(file).is_none() {
                holdings.insert(file, text.clone());
            }
            met.push(finding);
        }
    }
    met
}

/// The file checks that the model implies and the disk misses.
fn unmet(
    worker: &Worker,
    before: &ProfileSet,
    model: &ProfileSet,
    listing: &Listing,
) -> Result<Map<String, Value>, Halt> {
    let (world, home) = (&worker.machine.world, worker.home());
    let root = home.join(DOT_HERMES);
    let read = |path: &Path| {
        world.read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    let mut unmet = Map::new();
    for (name, holdings) in &model.holdings {
        for file in FILES {
            let path = profile_folder(&root, name).join(file);
            let check = match (holdings.get(file), read(&path)) {
                (Some(text), seen) if seen.as_ref() != Some(text) => json!(text),
                (None, Some(_)) if !SEEDED.contains(&file) => json!({ "exists": false }),
                (None, Some(seen)) if seen.contains(MARK) => {
                    json!({ "any": [{ "exists": false }, { "lacks": MARK }] })
                }
                _ => continue,
            };
            unmet.insert(tilde(home, &path), check);
        }
    }
    let named: Vec<_> = model
        .holdings
        .keys()
        .filter(|name| **name != "default")
        .map(|name| name.to_string())
        .collect();
    let folders =
        world.inspect(&root.join("profiles"))?.and_then(|info| info.children).unwrap_or_default();
    if folders.iter().filter(|folder| !folder.starts_with('.')).ne(&named) {
        unmet.insert("~/.hermes/profiles".into(), json!({ "only": named }));
    }
    if read(&root.join("active_profile")).as_deref().map_or("default", str::trim) != model.active {
        let check = json!({ "any": [{ "exists": false }, { "contains": "default" }] });
        unmet.insert(
            "~/.hermes/active_profile".into(),
            if model.active == "default" { check } else { json!(format!("{}\n", model.active)) },
        );
    }
    // Hermes may add its own files to the profile that it runs under, but to no other.
    let bystanders = named
        .iter()
        .filter(|name| before.holdings.contains_key(name.as_str()) && *name != before.active);
    let changes = listing.changes_to(&Listing::of(world)?);
    for folder in bystanders.map(|name| format!(".hermes/profiles/{name}/")) {
        if changes.iter().any(|change| change.path.starts_with(&folder)) {
            unmet.insert(format!("~/{folder}"), json!({ "unchanged": true }));
        }
    }
    Ok(unmet)
}
