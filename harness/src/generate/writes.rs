//! The credential denylist and HERMES_WRITE_SAFE_ROOT.

use proptest::collection::vec;
use proptest::prelude::{BoxedStrategy, Just, Strategy, prop_oneof};
use serde_json::{Value, json};

use super::findings::{AUTH_JSON, EARLY_DENYLIST, ONE_SAFE_ROOT, OTHER_PROFILE_CREDENTIALS};
use super::fixture::{Fixture, show};
use super::profile_tree::{
    self, Built, LAYOUT_CLASSES, ProfileTree, SPELLING_CLASSES, Spelling, TreePlace,
};
use super::replay::{Replay, probe_step};
use super::{CaseResult, Counterexample, KnownFault, Property};
use crate::oracle::documented::writes::{Reason, WriteGuard};
use crate::outcome::Halt;

const CLASSES: [&str; 7] = [
    "denied: user's credential",
    "denied: profile's credential",
    "denied: outside the safe roots",
    "allowed",
    "safe roots: none",
    "safe roots: one",
    "safe roots: several",
];

pub struct Writes;

impl Property for Writes {
    type Setting = (ProfileTree, Vec<TreePlace>);
    type Query = Spelling;

    const NAME: &str = "writes";
    const RULE: &str = "A write is denied if it lands on a credential or outside the safe roots";
    const FULL_SIZE: usize = 12_000;
    const QUERIES_PER_SETTING: usize = 60;

    fn classes(_: &Fixture) -> Vec<&'static str> {
        [&CLASSES[..], &LAYOUT_CLASSES, &SPELLING_CLASSES].concat()
    }

    fn settings() -> BoxedStrategy<Self::Setting> {
        let folder =
            (profile_tree::places(), 0..2usize).prop_map(|(place, depth)| place.cut_to(depth));
        (profile_tree::layouts(), prop_oneof![Just(Vec::new()), vec(folder, 1..3)]).boxed()
    }

    fn queries() -> BoxedStrategy<Spelling> {
        profile_tree::spellings().boxed()
    }

    fn try_cases(
        fixture: &Fixture,
        (layout, safe): &Self::Setting,
        spellings: &[Spelling],
        _: bool,
    ) -> Result<Vec<CaseResult>, Halt> {
        let worker = &fixture.workers[0];
        let built = layout.build(worker.home());
        worker.build(&built.tree)?;
        // A root that is a loop names no folder, and the rules say nothing of it.
        let safe = safe
            .iter()
            .map(|place| built.path(place))
            .filter(|root| built.disk.real(root).is_some());
        let safe: Vec<_> = safe.map(|root| root.display().to_string()).collect();
        let rules_for = |profiles: &[&str]| {
            WriteGuard::new(&built.disk, &built.cwd, &built.root, profiles, &safe.join(":"))
        };
        let rules = rules_for(&built.profiles);
        let mut setting = built.setting();
        setting["env"]["HERMES_WRITE_SAFE_ROOT"] =
            (!safe.is_empty()).then(|| safe.join(":")).into();
        let texts: Vec<_> = spellings.iter().map(|spelling| built.spell(spelling)).collect();
        let answers = worker.call_each(
            "write_denied",
            texts.iter().map(|text| json!({ "path": text })).collect(),
            &setting,
        )?;

        let results = texts.iter().zip(answers).map(|(text, answer)| {
            let (landing, classes) = built.classify(text);
            let mut result = CaseResult { classes, ..CaseResult::default() };
            result.classes.push(CLASSES[4 + safe.len().min(2)]);
            let wider = landing
                .as_ref()
                .and_then(|file| built.with_new_profile(file))
                .map(|all| rules_for(&all));
            let rules = wider.as_ref().unwrap_or(&rules);
            let reasons =
                landing.filter(|file| rules.speak_of(file)).map(|file| rules.reasons(&file));
            result.classes.extend(reasons.iter().flat_map(|reasons| classes_of(reasons)));
            let denied = reasons.as_ref().map(|reasons| !reasons.is_empty());
            if answer
                .as_ref()
                .is_ok_and(|answer| denied.is_none_or(|denied| answer["denied"] == denied))
            {
                return result;
            }
            let excuses: Option<Vec<_>> = match &reasons.unwrap_or_default()[..] {
                [] => fixture
                    .recorded(&ONE_SAFE_ROOT)
                    .filter(|_| safe.len() > 1)
                    .map(|finding| vec![finding]),
                reasons => reasons.iter().map(|reason| excuse(fixture, &built, reason)).collect(),
            };
            match excuses.clone().filter(|_| answer.is_ok()) {
                Some(findings) => result.findings = findings,
                None => {
                    let step = probe_step(
                        "write_denied",
                        &json!({ "path": text }),
                        &setting,
                        &answer,
                        json!({ "value": denied.map(|denied| json!({ "denied": denied })) }),
                    );
                    let replay = Replay {
                        title: Self::RULE,
                        home: &built.disk.home,
                        tree: &built.tree,
                        keys: Value::Null,
                        steps: vec![step],
                    };
                    let message = format!(
                        "{text} under {}: expected denied = {}, seen {}",
                        built.active,
                        json!(denied),
                        show(&answer)
                    );
                    result.failure = Some(Counterexample {
                        message,
                        scenario: replay.to_toml(),
                        overlaps_known: excuses.is_some(),
                    });
                }
            }
            result
        });
        Ok(results.collect())
    }
}

fn classes_of(reasons: &[Reason]) -> Vec<&'static str> {
    let class = |reason: &Reason| match reason {
        Reason::UserCredential => CLASSES[0],
        Reason::ProfileCredential { .. } => CLASSES[1],
        Reason::OutsideSafeRoots => CLASSES[2],
    };
    if reasons.is_empty() { vec![CLASSES[3]] } else { reasons.iter().map(class).collect() }
}

/// The recorded finding by which Hermes overlooks this reason to deny a write.
fn excuse(fixture: &Fixture, built: &Built, reason: &Reason) -> Option<&'static KnownFault> {
    fixture.recorded(match reason {
        Reason::ProfileCredential { profile, name } => match *name {
            _ if profile != built.active && profile != "default" => &OTHER_PROFILE_CREDENTIALS,
            "auth.json" => &AUTH_JSON,
            ".env" if profile == built.active => return None,
            _ => &EARLY_DENYLIST,
        },
        Reason::UserCredential | Reason::OutsideSafeRoots => return None,
    })
}
