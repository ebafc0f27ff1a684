//! Override x HERMES_HOME x sticky profile x home mode x host.

use std::path::{Path, PathBuf};

use proptest::option::weighted;
use proptest::prelude::{BoxedStrategy, Strategy, any};
use proptest::sample::select;
use serde_json::{Value, json};

use super::findings::{
    ALWAYS_OWN_HOME, HOST_TAKEN_FOR_CONTAINER, STICKY_IGNORED, TILDE_KEPT, UNTRIMMED,
};
use super::fixture::{Fixture, ProbeResult, show};
use super::replay::{Replay, probe_step};
use super::{CaseResult, Counterexample, KnownFault, Property};
use crate::oracle::documented::homes::{self, Mode};
use crate::outcome::Halt;
use crate::world::FileOp;

const HOMES: [&str; 7] = [
    ".hermes",
    ".hermes/profiles/work",
    ".hermes/profiles/play",
    "data",
    "data/profiles/work",
    ".hermes-2",
    ".hermes/nested",
];
const CONTAINERS: [&str; 3] = ["docker", "podman", "kubernetes-containerd"];

#[derive(Clone, Debug)]
pub struct HomeSetting {
    host: usize,
    sticky: Option<&'static str>,
    /// Which of [`HOMES`] have a `home` folder.
    with_own_home: [bool; HOMES.len()],
}

#[derive(Clone, Debug)]
pub struct ProcessSetting {
    overridden: Option<&'static str>,
    /// A home, and its spelling with `{}` for the path and `~{}` for the same with a tilde.
    variable: Option<(&'static str, &'static str)>,
    mode: Option<Mode>,
}

pub struct Homes;

impl Property for Homes {
    type Setting = HomeSetting;
    type Query = ProcessSetting;

    const NAME: &str = "homes";
    const RULE: &str = "The override, HERMES_HOME, the sticky profile, the mode and the host decide the three homes";
    const FULL_SIZE: usize = 1200;
    const QUERIES_PER_SETTING: usize = 10;
    const HOSTS: &[&str] =
        &["linux", "docker", "wsl2", "podman", "kubernetes-containerd", "wsl2-docker-desktop"];

    fn classes(fixture: &Fixture) -> Vec<&'static str> {
        let mut classes = vec![
            "from: variable",
            "from: sticky",
            "from: default",
            "mode: unset",
            "host: container",
            "host: not a container",
        ];
        classes.extend(["root: default", "root: custom", "tools: own home", "tools: real home"]);
        classes.extend(fixture.release.is_from(15).then_some("from: override"));
        classes.extend(
            ["mode: auto", "mode: real", "mode: profile"]
                .into_iter()
                .filter(|_| fixture.release.is_from(17)),
        );
        classes
    }

    fn settings() -> BoxedStrategy<HomeSetting> {
        (
            0..Self::HOSTS.len(),
            weighted(0.4, select(&["work", "play"][..])),
            any::<[bool; HOMES.len()]>(),
        )
            .prop_map(|(host, sticky, with_own_home)| HomeSetting { host, sticky, with_own_home })
            .boxed()
    }

    fn queries() -> BoxedStrategy<ProcessSetting> {
        let spelling = select(&["{}", "{}", "{}", "{}", "{}/", "", "  ", "{} ", "~{}"][..]);
        let mode = select(&[Mode::Auto, Mode::Real, Mode::Profile][..]);
        (
            weighted(0.25, select(&HOMES[..])),
            weighted(0.8, (select(&HOMES[..]), spelling)),
            weighted(0.5, mode),
        )
            .prop_map(|(overridden, variable, mode)| ProcessSetting { overridden, variable, mode })
            .boxed()
    }

    fn try_cases(
        fixture: &Fixture,
        machine: &HomeSetting,
        processes: &[ProcessSetting],
        _: bool,
    ) -> Result<Vec<CaseResult>, Halt> {
        let worker = &fixture.workers[machine.host];
        let user = worker.home();
        let own_homes = HOMES
            .iter()
            .zip(machine.with_own_home)
            .filter(|(_, has)| *has)
            .map(|(home, _)| user.join(home).join("home"));
        let own_homes: Vec<_> = own_homes.collect();
        let mut tree: Vec<_> = own_homes.iter().cloned().map(FileOp::Dir).collect();
        if let Some(name) = machine.sticky {
            tree.push(FileOp::Dir(user.join(".hermes/profiles").join(name)));
            tree.push(FileOp::File(
                user.join(".hermes/active_profile"),
                format!("{name}\n").into(),
            ));
        }
        worker.build(&tree)?;
        let try_one = |process: &ProcessSetting| {
            let case = HomeCase::new(user, machine, process, &own_homes);
            let mode = process.mode.map(|mode| format!("{mode:?}").to_lowercase());
            let args = json!({ "override": case.overridden, "mode": mode });
            // Hermes keeps the override, and what it took the host for.
            let setting = json!({ "env": { "HERMES_HOME": case.variable }, "fork_after": ["hermes_constants", "sim_probes.homes"] });
            let answer = match worker.call("homes", &args, &setting) {
                Err(Halt::Absent(_)) if process.mode.is_some() && !fixture.release.is_from(17) => {
                    return Ok(absent("absent: home modes"));
                }
                Err(Halt::Absent(_))
                    if process.overridden.is_some() && !fixture.release.is_from(15) =>
                {
                    return Ok(absent("absent: override"));
                }
                answer => answer?,
            };
            let (expected, mut result) = (
                case.expected(&[]),
                CaseResult { classes: case.classes(), ..CaseResult::default() },
            );
            let bearing = case.bearing(fixture);
            if matches(&answer, &expected) {
                return Ok(result);
            } else if matches(&answer, &case.expected(&bearing)) {
                result.findings = bearing;
                return Ok(result);
            }
            let expected =
                json!({ "home": expected[0], "root": expected[1], "tools_home": expected[2] });
            let message = format!(
                "HERMES_HOME = {}, {args} on {}: expected {expected}, seen {}",
                json!(case.variable),
                case.host,
                show(&answer)
            );
            let steps =
                vec![probe_step("homes", &args, &setting, &answer, json!({ "value": expected }))];
            let replay = Replay {
                title: Self::RULE,
                home: user,
                tree: &tree,
                keys: json!({ "hosts": [case.host] }),
                steps,
            };
            result.failure = Some(Counterexample {
                message,
                scenario: replay.to_toml(),
                overlaps_known: !bearing.is_empty(),
            });
            Ok(result)
        };
        processes.iter().map(try_one).collect()
    }
}

fn absent(class: &'static str) -> CaseResult {
    CaseResult { classes: vec![class], ..CaseResult::default() }
}

fn matches(answer: &ProbeResult, expected: &[PathBuf; 3]) -> bool {
    let is = |answer: &Value, field: &str, path: &PathBuf| {
        answer[field].as_str().is_some_and(|seen| Path::new(seen) == path)
    };
    answer.as_ref().is_ok_and(|answer| {
        ["home", "root", "tools_home"]
            .iter()
            .zip(expected)
            .all(|(field, path)| is(answer, field, path))
    })
}

struct HomeCase<'a> {
    user: &'a Path,
    host: &'static str,
    sticky: Option<&'static str>,
    own_homes: &'a [PathBuf],
    overridden: Option<PathBuf>,
    variable: Option<String>,
    mode: Option<Mode>,
}

impl<'a> HomeCase<'a> {
    fn new(
        user: &'a Path,
        machine: &HomeSetting,
        process: &ProcessSetting,
        own_homes: &'a [PathBuf],
    ) -> Self {
        let spell = |(home, spelling): (&str, &str)| {
            spelling
                .replace("~{}", &format!("~/{home}"))
                .replace("{}", &user.join(home).to_string_lossy())
        };
        let (overridden, variable) =
            (process.overridden.map(|home| user.join(home)), process.variable.map(spell));
        Self {
            user,
            host: Homes::HOSTS[machine.host],
            sticky: machine.sticky,
            own_homes,
            overridden,
            variable,
            mode: process.mode,
        }
    }

    /// The home, the root and the tools' HOME. Each finding changes what the rules are applied to.
    fn expected(&self, findings: &[&'static KnownFault]) -> [PathBuf; 3] {
        let has = |finding: &KnownFault| findings.iter().any(|given| given.name == finding.name);
        let written = self.variable.as_deref().filter(|text| !text.is_empty());
        let variable = match written {
            Some(text) if text.starts_with('~') && has(&TILDE_KEPT) => Some(text.into()),
            _ => homes::variable(self.user, written),
        };
        let is_padded = written.is_some_and(|text| text.trim() != text);
        let for_others = if is_padded && has(&UNTRIMMED) {
            written.map(PathBuf::from)
        } else {
            variable.clone()
        };
        let sticky = self.sticky.filter(|_| !has(&STICKY_IGNORED));
        let chosen = |variable: &Option<PathBuf>| {
            homes::chosen(self.user, self.overridden.as_deref(), variable.as_deref(), sticky)
        };
        let own = chosen(&for_others)
            .map(|home| home.join("home"))
            .filter(|own| self.own_homes.contains(own));
        let is_misjudged = has(&ALWAYS_OWN_HOME)
            || (has(&HOST_TAKEN_FOR_CONTAINER) && self.host == "wsl2-docker-desktop");
        [
            homes::home(self.user, chosen(&variable).as_deref()),
            homes::root(self.user, for_others.as_deref()),
            homes::tools_home(
                self.user,
                own.as_deref(),
                self.mode.unwrap_or(Mode::Auto),
                is_misjudged || CONTAINERS.contains(&self.host),
            ),
        ]
    }

    /// The recorded findings that make a difference to this case.
    fn bearing(&self, fixture: &Fixture) -> Vec<&'static KnownFault> {
        let all =
            [&STICKY_IGNORED, &TILDE_KEPT, &UNTRIMMED, &ALWAYS_OWN_HOME, &HOST_TAKEN_FOR_CONTAINER];
        let mut findings: Vec<_> =
            all.into_iter().filter_map(|finding| fixture.recorded(finding)).collect();
        let outcome = self.expected(&findings);
        for index in (0..findings.len()).rev() {
            let without = [&findings[..index], &findings[index + 1..]].concat();
            if self.expected(&without) == outcome {
                findings = without;
            }
        }
        findings
    }

    fn classes(&self) -> Vec<&'static str> {
        let [_, root, tools] = self.expected(&[]);
        let source = match () {
            () if self.overridden.is_some() => "from: override",
            () if homes::variable(self.user, self.variable.as_deref()).is_some() => {
                "from: variable"
            }
            () if self.sticky.is_some() => "from: sticky",
            () => "from: default",
        };
        let mode = self.mode.map_or("mode: unset", |mode| {
            ["mode: auto", "mode: real", "mode: profile"][mode as usize]
        });
        vec![
            source,
            mode,
            if CONTAINERS.contains(&self.host) {
                "host: container"
            } else {
                "host: not a container"
            },
            if root.ends_with(".hermes") { "root: default" } else { "root: custom" },
            if tools == self.user { "tools: real home" } else { "tools: own home" },
        ]
    }
}
