//! Hook paths of any characters, through config.yaml.

use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::{BoxedStrategy, Just, Strategy, any, prop_oneof};
use proptest::sample::select;
use serde_json::{Value, json};

use super::findings::{ESCAPE_IN_DOUBLE_QUOTES, LAST_BLANK_STRIPPED, VARIABLE_IN_QUOTES};
use super::fixture::{Fixture, show};
use super::replay::{Replay, probe_step};
use super::{CaseResult, Counterexample, KnownFault, Property};
use crate::oracle::documented::hooks::{Quoting, quote};
use crate::outcome::Halt;
use crate::tree::TreeBuilder;
use crate::world::FileOp;
use crate::yaml;

const AWKWARD: [&str; 20] = [
    "a", " ", "'", "\"", "\\", "$", "`", "~", "#", "*", ";", "&", "\t", "\n", "{{", ": ", "%s",
    "$HOME", "${HOME}", "\u{e9}",
];
const CLASSES: [&str; 8] = [
    "quoted: single",
    "quoted: double",
    "quoted: backslash",
    "has: a space",
    "has: a quote",
    "has: a dollar",
    "has: a control character",
    "has: Unicode",
];

#[derive(Clone, Debug)]
pub struct HookPath {
    name: String,
    quoting: Quoting,
}

pub struct Hooks;

impl Property for Hooks {
    type Setting = ();
    type Query = HookPath;

    const NAME: &str = "hooks";
    const RULE: &str = "A correctly quoted hook path runs that very script";
    const FULL_SIZE: usize = 400;
    const QUERIES_PER_SETTING: usize = 20;

    fn classes(_: &Fixture) -> Vec<&'static str> {
        CLASSES.into()
    }

    fn settings() -> BoxedStrategy<()> {
        Just(()).boxed()
    }

    fn queries() -> BoxedStrategy<HookPath> {
        let piece = prop_oneof![
            select(&AWKWARD[..]).prop_map(String::from),
            any::<char>().prop_map(String::from)
        ];
        // No file's name has these, or is a dot.
        let name = vec(piece, 0..6)
            .prop_map(|pieces| format!("h{}", pieces.concat().replace(['/', '\0'], "_")));
        (name, select(&[Quoting::Single, Quoting::Double, Quoting::Backslash][..]))
            .prop_map(|(name, quoting)| HookPath { name, quoting })
            .boxed()
    }

    fn try_cases(
        fixture: &Fixture,
        (): &(),
        hooks: &[HookPath],
        _: bool,
    ) -> Result<Vec<CaseResult>, Halt> {
        let worker = &fixture.workers[0];
        worker.build(&tree(worker.home(), hooks)?.0)?;
        // Hermes keeps the config that it has read.
        let setting = json!({ "fork_after": ["hermes_cli.config", "agent.shell_hooks", "sim_probes.configured_hooks"] });
        let answer = worker.call("run_configured_hooks", &json!({}), &setting)?;
        let try_one = |(number, hook): (usize, &HookPath)| {
            let name = &hook.name;
            let has = [
                name.contains(' '),
                name.contains(['\'', '"']),
                name.contains('$'),
                name.contains(char::is_control),
                !name.is_ascii(),
            ];
            let own = CLASSES[3..].iter().zip(has).filter(|(_, has)| *has).map(|(class, _)| *class);
            let mut result = CaseResult {
                classes: own.chain([CLASSES[hook.quoting as usize]]).collect(),
                ..CaseResult::default()
            };
            let output = answer.clone().map(|value| value["outputs"][number].clone());
            if output == Ok(json!(format!("{number}\n"))) {
                return Ok(result);
            }
            let finding = departures(hook).find_map(|finding| fixture.recorded(finding));
            match finding.filter(|_| output == Ok(json!(""))) {
                Some(finding) => result.findings.push(finding),
                None => {
                    let (tree, commands) = tree(worker.home(), std::slice::from_ref(hook))?;
                    let steps = vec![probe_step(
                        "run_configured_hooks",
                        &json!({}),
                        &Value::Null,
                        &output,
                        json!({ "value": { "outputs": ["0\n"] } }),
                    )];
                    let scenario = Replay {
                        title: Self::RULE,
                        home: worker.home(),
                        tree: &tree,
                        keys: Value::Null,
                        steps,
                    }
                    .to_toml();
                    let message = format!(
                        "the command {} did not run its script: it gave {}",
                        json!(commands[0]),
                        show(&output)
                    );
                    result.failure = Some(Counterexample {
                        message,
                        scenario,
                        overlaps_known: finding.is_some(),
                    });
                }
            }
            Ok(result)
        };
        hooks.iter().enumerate().map(try_one).collect()
    }
}

/// Each script prints its number. Gives their commands too.
fn tree(home: &Path, hooks: &[HookPath]) -> Result<(Vec<FileOp>, Vec<String>), Halt> {
    let (mut tree, mut commands) = (TreeBuilder::default(), Vec::new());
    for (number, hook) in hooks.iter().enumerate() {
        let path = home.join(format!("hooks/{number}/{}", hook.name));
        commands.push(quote(&path.to_string_lossy(), hook.quoting));
        tree.program(path, format!("#!/bin/sh\necho {number}\n"));
    }
    let entries: Vec<_> = commands.iter().map(|command| json!({ "command": command })).collect();
    let config =
        yaml::write(&json!({ "hooks": { "pre_tool_call": entries } })).map_err(Halt::Error)?;
    tree.file(home.join(".hermes/config.yaml"), config);
    Ok((tree.finish(), commands))
}

fn departures(hook: &HookPath) -> impl Iterator<Item = &'static KnownFault> {
    // Python counts the four separator controls as white space too.
    let is_blank = |c: char| c != '\n' && (c.is_whitespace() || ('\x1c'..='\x1f').contains(&c));
    let bearing = [
        (
            &ESCAPE_IN_DOUBLE_QUOTES,
            hook.quoting == Quoting::Double && hook.name.contains(['$', '`']),
        ),
        (&VARIABLE_IN_QUOTES, hook.quoting == Quoting::Single && hook.name.contains("${HOME}")),
        (&LAST_BLANK_STRIPPED, hook.quoting == Quoting::Backslash && hook.name.ends_with(is_blank)),
    ];
    bearing.into_iter().filter(|(_, bears)| *bears).map(|(finding, _)| finding)
}
