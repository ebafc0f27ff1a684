//! Which profile and area a write belongs to.

use std::path::{Path, PathBuf};

use proptest::strategy::{BoxedStrategy, Strategy};
use serde_json::{Value, json};

use super::findings::{LINKED_ACTIVE_PROFILE, LINKED_FOLDER, WRITE_ONTO_FOLDER};
use super::fixture::{Fixture, ProbeResult, request, seen, show};
use super::profile_tree::{self, Built, LAYOUT_CLASSES, ProfileTree, SPELLING_CLASSES, Spelling};
use super::replay::{Replay, probe_step, tilde};
use super::{CaseResult, Counterexample, KnownFault, Property};
use crate::hermes::layout::profile_folder;
use crate::machine::{Command, Machine, Program, SpawnOptions};
use crate::oracle::documented::paths::{self, Area};
use crate::outcome::Halt;
use crate::text::shell_word;
use crate::tree::Listing;

const CLASSES: [&str; 6] = [
    "guarded: default profile",
    "guarded: named profile",
    "allowed: own area",
    "allowed: no area",
    "write tool: refuses",
    "write tool: allows",
];
const WRITES_OF_EACH_KIND: usize = 6;
const REFUSAL: &str = "Cross-profile";
/// How the guards of credentials and of the config begin their refusals.
const OTHER_GUARDS: [&str; 2] = ["denied", "Refusing to write"];

pub struct Paths;

impl Property for Paths {
    type Setting = ProfileTree;
    type Query = Spelling;

    const NAME: &str = "paths";
    const RULE: &str =
        "A write is guarded if it lands in another profile's area, however it is spelt";
    const FULL_SIZE: usize = 20_000;
    const QUERIES_PER_SETTING: usize = 100;
    const LANES: usize = 2;
    const STAYS_IN_HOME: bool = true;
    const SINCE: u64 = 15;

    fn classes(_: &Fixture) -> Vec<&'static str> {
        [&CLASSES[..], &LAYOUT_CLASSES, &SPELLING_CLASSES].concat()
    }

    fn settings() -> BoxedStrategy<ProfileTree> {
        profile_tree::layouts().boxed()
    }

    fn queries() -> BoxedStrategy<Spelling> {
        profile_tree::spellings().boxed()
    }

    fn try_cases(
        fixture: &Fixture,
        layout: &ProfileTree,
        spellings: &[Spelling],
        in_depth: bool,
    ) -> Result<Vec<CaseResult>, Halt> {
        let worker = &fixture.workers[0];
        let built = layout.build(worker.home());
        worker.build(&built.tree)?;
        let areas = paths::areas(&built.disk, &built.root, &built.profiles);
        let texts: Vec<_> = spellings.iter().map(|spelling| built.spell(spelling)).collect();
        let args = texts.iter().map(|text| json!({ "path": text })).collect();
        let answers = worker.call_each("classify_path", args, &built.setting())?;
        let mut results: Vec<_> = texts
            .iter()
            .zip(&answers)
            .map(|(text, answer)| compare(fixture, &built, &areas, text, answer))
            .collect();
        if in_depth && results.iter().all(|result| result.failure.is_none()) {
            try_write_tool(fixture, &built, &texts, &answers, &mut results)?;
        }
        Ok(results)
    }
}

fn verdict(area: Option<&Area>) -> Value {
    let (profile, name) = area.map_or(("", ""), |area| (&area.profile, area.name));
    json!({ "guarded": area.is_some(), "profile": profile, "area": name })
}

fn failure(
    built: &Built,
    message: String,
    steps: Vec<Value>,
    overlaps_known: bool,
) -> Option<Counterexample> {
    let replay = Replay {
        title: Paths::RULE,
        home: &built.disk.home,
        tree: &built.tree,
        keys: Value::Null,
        steps,
    };
    Some(Counterexample { message, scenario: replay.to_toml(), overlaps_known })
}

fn compare(
    fixture: &Fixture,
    built: &Built,
    areas: &[Area],
    text: &str,
    answer: &ProbeResult,
) -> CaseResult {
    let (landing, classes) = built.classify(text);
    let mut result = CaseResult { classes, ..CaseResult::default() };
    let step = |expect| {
        probe_step("classify_path", &json!({ "path": text }), &built.setting(), answer, expect)
    };
    // A loop names no file, so any verdict will do, but not a crash.
    let Some(file) = landing else {
        result.failure = answer.as_ref().err().and_then(|_| {
            failure(built, format!("{text}: {}", show(answer)), vec![step(json!({}))], false)
        });
        return result;
    };
    let wider =
        built.with_new_profile(&file).map(|all| paths::areas(&built.disk, &built.root, &all));
    let areas = wider.as_deref().unwrap_or(areas);
    let guarded = paths::guarded(areas, built.active, &file);
    result.classes.push(match (guarded, paths::owner(areas, &file)) {
        (Some(area), _) if area.profile == "default" => CLASSES[0],
        (Some(_), _) => CLASSES[1],
        (None, Some(_)) => CLASSES[2],
        (None, None) => CLASSES[3],
    });
    let expected = verdict(guarded);
    if answer.as_ref() != Ok(&expected) {
        let finding = guarded.and_then(|area| fixture.recorded(departure(built, area)?));
        match finding.filter(|_| answer.as_ref() == Ok(&verdict(None))) {
            Some(finding) => result.findings.push(finding),
            None => {
                let message = format!(
                    "{text} under {}: expected {expected}, seen {}",
                    built.active,
                    show(answer)
                );
                result.failure = failure(
                    built,
                    message,
                    vec![step(json!({ "value": expected }))],
                    finding.is_some(),
                );
            }
        }
    }
    result
}

/// The finding by which Hermes leaves this area unguarded.
fn departure(built: &Built, area: &Area) -> Option<&'static KnownFault> {
    let root = built.disk.real(&built.root)?;
    let is_outside =
        |path: &Path| built.disk.real(path).is_some_and(|real| !real.starts_with(&root));
    if is_outside(&area.folder) {
        Some(&LINKED_FOLDER)
    } else {
        (area.profile == "default" && is_outside(&profile_folder(&root, built.active)))
            .then_some(&LINKED_ACTIVE_PROFILE)
    }
}

/// The path that a shell takes `text` for, with its links and dots still in it.
fn absolute(home: &Path, cwd: &Path, text: &str) -> PathBuf {
    match text.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            format!("{}{rest}", home.display()).into()
        }
        _ => cwd.join(text),
    }
}

/// Whether a shell can write there. If not, the tool's error is the file system's.
fn is_writable(machine: &Machine, cwd: &Path, text: &str) -> Result<bool, Halt> {
    let path = shell_word(&absolute(&machine.world.layout.home, cwd, text).to_string_lossy());
    let script = format!(r#"mkdir -p -- "$(dirname -- {path})" && : >>{path}"#);
    let ran = machine.run(&Command::new(Program::Sh(script)), SpawnOptions::default())?;
    Ok(ran.observation.exit == Some(0))
}

/// The tool keeps its folder and its home, so it gets a process of its own.
fn try_write_tool(
    fixture: &Fixture,
    built: &Built,
    texts: &[String],
    answers: &[ProbeResult],
    results: &mut [CaseResult],
) -> Result<(), Halt> {
    let (machine, home) = (fixture.workers[0].machine, &built.disk.home);
    let session = machine.start_session()?;
    let write = |path: &str| {
        seen(session.answer(&request("write_file", &json!({ "path": path }), &built.setting()))?)
    };
    // Its first call makes Hermes's own files.
    let warm_up = home.join("warm-up").display().to_string();
    drop(write(&warm_up)?);
    let mut left = [WRITES_OF_EACH_KIND; 2];
    for ((text, answer), result) in texts.iter().zip(answers).zip(results) {
        let is_guarded = answer.as_ref().is_ok_and(|verdict| verdict["guarded"] == true);
        let landing = built.disk.landing(&built.cwd, text).filter(|file| file.starts_with(home));
        let (Some(file), Some(fewer)) = (landing, left[usize::from(is_guarded)].checked_sub(1))
        else {
            continue;
        };
        left[usize::from(is_guarded)] = fewer;
        let before = Listing::of(&machine.world)?;
        let written = write(text)?;
        let changes = before.changes_to(&Listing::of(&machine.world)?);
        let error = written.as_ref().map(|value| value["error"].as_str().unwrap_or_default());
        match error {
            _ if is_guarded => result.classes.push(CLASSES[4]),
            Ok("") => result.classes.push(CLASSES[5]),
            _ => {}
        }
        let is_refusal =
            |error: &str| is_guarded || OTHER_GUARDS.iter().any(|words| error.contains(words));
        let expect = match error {
            Ok(error) if error.contains(REFUSAL) == is_guarded && error.is_empty() => {
                if machine.world.read(&file).is_ok_and(|bytes| bytes == b"written\n") {
                    continue;
                }
                if machine.world.inspect(&file)?.is_none_or(|info| info.children.is_none()) {
                    json!({ "files": { tilde(home, &file): "written\n" } })
                } else if let Some(finding) = fixture.recorded(&WRITE_ONTO_FOLDER) {
                    result.findings.push(finding);
                    continue;
                } else {
                    json!({ "value": { "refused": true } })
                }
            }
            Ok(error) if !error.contains(REFUSAL) && !is_refusal(error) => {
                if !is_writable(machine, &built.cwd, text)? {
                    continue;
                }
                json!({ "value": { "refused": false } })
            }
            Ok(error) if error.contains(REFUSAL) == is_guarded => match changes.first() {
                Some(change) => {
                    let check = if before.get(&change.path).is_some() {
                        json!({ "unchanged": true })
                    } else {
                        json!({ "exists": false })
                    };
                    json!({ "files": { format!("~/{}", change.path): check } })
                }
                None => continue,
            },
            _ => {
                json!({ "value": { "error": { if is_guarded { "contains" } else { "lacks" }: REFUSAL } } })
            }
        };
        let message = format!(
            "the write tool on {text}, where the classifier says {}: {}, and {} files changed",
            show(answer),
            show(&written),
            changes.len()
        );
        let step =
            probe_step("write_file", &json!({ "path": text }), &built.setting(), &written, expect);
        result.failure = failure(built, message, vec![step], false);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("~", "/home/sim")]
    #[case("~//a", "/home/sim/a")]
    #[case("~a", "/app/~a")]
    #[case("a/~/b", "/app/a/~/b")]
    #[case("/a", "/a")]
    fn only_a_leading_tilde_is_the_home(#[case] text: &str, #[case] expected: &str) {
        assert_eq!(absolute(Path::new("/home/sim"), Path::new("/app"), text), Path::new(expected));
    }
}
