//! `known`: where a verdict other than `holds` is the expected one.

use std::ops::Range;
use std::str::FromStr;

use pep440_rs::{Version, VersionSpecifiers};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::format::{KnownEntry, KnownTable};
use super::shapes::{At, PlainOr};
use crate::error::Mistake;
use crate::machine::HomeKind;
use crate::oracle::rules::UNDOES;
use crate::outcome::{Miss, Verdict};
use crate::release::Release;

/// What a broken case is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum BrokenKind {
    /// It contradicts Hermes's documentation, is described in a public report, or loses work.
    Defect,
    /// Hermes documents it.
    ByDesign,
    /// The rule came in a later release.
    NotYet,
    /// The mistake is in what was given to Hermes.
    Caller,
    /// It is broken on purpose, to show that the checks can miss.
    Control,
}

impl std::fmt::Display for BrokenKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Cause {
    pub kind: Option<BrokenKind>,
    pub why: Option<String>,
}

impl Cause {
    fn read(kind: Option<BrokenKind>, why: Option<&At<String>>) -> Result<Self, Mistake> {
        if let Some(why) = why.filter(|why| why.trim().lines().count() != 1) {
            return Err(why.mistake("`why` is one line", "move the rest to `about`"));
        }
        Ok(Self { kind, why: why.map(|why| why.trim().into()) })
    }

    fn or(&self, base: &Self) -> Self {
        Self { kind: self.kind.or(base.kind), why: self.why.clone().or(base.why.clone()) }
    }

    /// Such as `defect: the key is lost`.
    pub fn describe(&self) -> Option<String> {
        let parts: Vec<_> =
            self.kind.iter().map(BrokenKind::to_string).chain(self.why.clone()).collect();
        (!parts.is_empty()).then(|| parts.join(": "))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Known {
    cause: Cause,
    broken: Vec<OnRecord>,
    absent: Vec<OnRecord>,
    /// That of the run, if its scenario has `homes`.
    home_kind: Option<HomeKind>,
}

#[derive(Clone, Debug)]
struct OnRecord {
    releases: VersionSpecifiers,
    hosts: Option<Vec<At<String>>>,
    homes: Option<Vec<At<String>>>,
    checks: Option<Vec<At<String>>>,
    cause: Cause,
    span: Range<usize>,
    /// Where the whole of its `broken` or `absent` stands.
    origin: Range<usize>,
}

impl OnRecord {
    fn applies(&self, release: &Release, host: &str, home: Option<HomeKind>) -> bool {
        self.releases.contains(&release.0)
            && self.homes.as_ref().is_none_or(|homes| homes.iter().any(|name| is_home(name, home)))
            && self.hosts.as_ref().is_none_or(|hosts| hosts.iter().any(|name| name.value == host))
    }
}

fn is_home(name: &str, kind: Option<HomeKind>) -> bool {
    kind.is_some_and(|kind| kind.name() == name)
}

impl Known {
    pub(super) fn read(
        table: Option<&KnownTable>,
        home_kind: Option<HomeKind>,
    ) -> Result<Self, Mistake> {
        let Some(table) = table else {
            return Ok(Self { home_kind, ..Self::default() });
        };
        let absent = read_entries(table.absent.as_ref())?;
        if let Some(entry) =
            absent.iter().find(|entry| entry.checks.is_some() || entry.cause != Cause::default())
        {
            let help = "remove it, or move the entry to `known.broken`";
            return Err(Mistake::new(
                entry.span.clone(),
                if entry.checks.is_some() {
                    "`checks` has no effect in `known.absent`"
                } else {
                    "`kind` and `why` have no effect in `known.absent`"
                },
                help,
            ));
        }
        let cause = Cause::read(table.kind, table.why.as_ref())?;
        Ok(Self { cause, broken: read_entries(table.broken.as_ref())?, absent, home_kind })
    }

    /// A row's `broken` and `absent` each replace its case's.
    pub(super) fn over(self, base: &Self) -> Self {
        let or = |own: Vec<OnRecord>, base: &Vec<OnRecord>| {
            if own.is_empty() { base.clone() } else { own }
        };
        Self {
            cause: self.cause.or(&base.cause),
            broken: or(self.broken, &base.broken),
            absent: or(self.absent, &base.absent),
            ..self
        }
    }

    pub fn verdict(&self, release: &Release, host: &str) -> Verdict {
        let any = |entries: &[OnRecord]| {
            entries.iter().any(|entry| entry.applies(release, host, self.home_kind))
        };
        match () {
            () if any(&self.absent) => Verdict::Absent,
            () if any(&self.broken) => Verdict::Broken,
            () => Verdict::Holds,
        }
    }

    /// One for each entry that makes it broken there.
    pub fn causes(&self, release: &Release, host: &str) -> Vec<Cause> {
        let is_broken = self.verdict(release, host) == Verdict::Broken;
        let entries = self
            .broken
            .iter()
            .filter(|entry| is_broken && entry.applies(release, host, self.home_kind));
        entries.map(|entry| entry.cause.or(&self.cause)).collect()
    }

    /// The misses that `checks` does not name, and the names that did not miss.
    pub fn surprises(
        &self,
        release: &Release,
        host: &str,
        misses: &[Miss],
    ) -> (Vec<String>, Vec<String>) {
        let entries =
            self.broken.iter().filter(|entry| entry.applies(release, host, self.home_kind));
        let Some(named) = entries.map(|entry| entry.checks.clone()).collect::<Option<Vec<_>>>()
        else {
            return Default::default();
        };
        let named = named.concat();
        let is = |name: &At<String>, miss: &Miss| {
            names_check(name, &miss.step, &miss.check)
                || miss.id.as_ref().is_some_and(|id| names_finding(name, &miss.step, id))
        };
        let new = misses.iter().filter(|miss| !named.iter().any(|name| is(name, miss)));
        let fixed = named.iter().filter(|name| !misses.iter().any(|miss| is(name, miss)));
        (
            new.map(|miss| format!("{}: {}", miss.step, miss.name())).collect(),
            fixed.map(|name| name.value.clone()).collect(),
        )
    }

    /// Where each entry stands, and each host and home that it names, with whether this run has it.
    pub(super) fn places(&self, hosts: &[String]) -> Vec<(Range<usize>, bool)> {
        let places = |entry: &OnRecord| {
            let named = entry.hosts.iter().flatten();
            let named = named.map(|host| (host.span.clone(), hosts.contains(host)));
            let homes = entry
                .homes
                .iter()
                .flatten()
                .map(|home| (home.span.clone(), is_home(home, self.home_kind)));
            named.chain(homes).chain([(entry.origin.clone(), true)]).collect::<Vec<_>>()
        };
        self.broken.iter().chain(&self.absent).flat_map(places).collect()
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = &At<String>> {
        self.broken.iter().chain(&self.absent).flat_map(|entry| entry.hosts.iter().flatten())
    }

    /// `expected` has the step's label and the name of each `expect` check.
    pub(super) fn check_names(&self, expected: &[(String, String)]) -> Result<(), Mistake> {
        for name in self.broken.iter().flat_map(|entry| entry.checks.iter().flatten()) {
            // Which findings a rule will have is not known before it runs.
            let is_below = |step: &str, check: &str| {
                let is_rule = check == UNDOES || check.starts_with("rules.");
                is_rule && without_step(name, step).starts_with(&format!("{check}."))
            };
            let mut meant = expected
                .iter()
                .filter(|(step, check)| names_check(name, step, check) || is_below(step, check));
            let Some((first, _)) = meant.next() else {
                return Err(name.unknown("check", expected.iter().map(|(_, check)| check)));
            };
            if meant.any(|(step, _)| step != first) {
                let help =
                    format!("put its step's name or number first: \"{first}: {}\"", name.value);
                return Err(name.mistake("more than one step has this check", help));
            }
        }
        Ok(())
    }
}

/// A name is `check` or `step: check`, and its quotes are optional.
fn without_step(name: &str, step: &str) -> String {
    let name = name.replace('"', "");
    name.strip_prefix(&format!("{step}: ")).unwrap_or(&name).into()
}

/// Its last keys may be left out.
fn names_check(name: &str, step: &str, check: &str) -> bool {
    let check = check.replace('"', "");
    check
        .strip_prefix(&without_step(name, step))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// In full, since `~/data` must not stand for `~/data.json`. Its `*` is only that of the id.
fn names_finding(name: &str, step: &str, id: &str) -> bool {
    without_step(name, step) == id.replace('"', "")
}

fn read_entries(
    written: Option<&At<PlainOr<Vec<At<KnownEntry>>>>>,
) -> Result<Vec<OnRecord>, Mistake> {
    let Some(written) = written else {
        return Ok(Vec::new());
    };
    match &written.value {
        PlainOr::Plain(Value::String(text)) => {
            let releases = specifiers(&At { value: text.clone(), span: written.span.clone() })?;
            Ok(vec![OnRecord {
                releases,
                hosts: None,
                homes: None,
                checks: None,
                cause: Cause::default(),
                span: written.span.clone(),
                origin: written.span.clone(),
            }])
        }
        PlainOr::Plain(_) => {
            Err(written.mistake("this must name releases", "write \"*\" for all of them"))
        }
        PlainOr::Other(entries) => {
            let read = |entry: &At<KnownEntry>| {
                let releases =
                    entry.hermes.as_ref().map_or(Ok(VersionSpecifiers::empty()), specifiers)?;
                let (hosts, checks) = (names(entry.hosts.as_ref())?, names(entry.checks.as_ref())?);
                Ok(OnRecord {
                    releases,
                    hosts,
                    homes: names(entry.homes.as_ref())?,
                    checks,
                    cause: Cause::read(entry.kind, entry.why.as_ref())?,
                    span: entry.span.clone(),
                    origin: written.span.clone(),
                })
            };
            entries.iter().map(read).collect()
        }
    }
}

fn names(written: Option<&At<Vec<At<String>>>>) -> Result<Option<Vec<At<String>>>, Mistake> {
    match written {
        Some(names) if names.is_empty() => Err(names.mistake(
            "this names nothing, so its entry could never apply",
            "name one, or remove the key",
        )),
        names => Ok(names.map(|names| names.value.clone())),
    }
}

/// Whether any Hermes that can be run is in `releases`, and not in `others`. If one is, so is one of
/// their bounds, or a version just above one.
pub(super) fn is_reachable(
    releases: &VersionSpecifiers,
    others: Option<&VersionSpecifiers>,
) -> bool {
    let oldest = Release::oldest().0;
    let specifiers = releases.iter().chain(others.into_iter().flat_map(|others| others.iter()));
    let bounds =
        specifiers.map(|one| one.version().clone()).chain([oldest.clone(), Version::new([999])]);
    let above = |bound: &Version| Version::new(bound.release().iter().chain(&[0, 0, 0, 1]));
    bounds.flat_map(|bound| [above(&bound), bound]).any(|version| {
        version >= oldest
            && releases.contains(&version)
            && others.is_none_or(|others| !others.contains(&version))
    })
}

pub(super) fn specifiers(text: &At<String>) -> Result<VersionSpecifiers, Mistake> {
    match VersionSpecifiers::from_str(text) {
        _ if text.trim() == "*" => Ok(VersionSpecifiers::empty()),
        Ok(specifiers) if !is_reachable(&specifiers, None) => Err(text.mistake(
            "no Hermes that can be run is in this range",
            format!("name releases from {} on, or remove the entry", Release::oldest()),
        )),
        Ok(specifiers) if !specifiers.is_empty() => Ok(specifiers),
        _ => Err(text.mistake(
            "this is not a version specifier",
            "write \"*\", \"==0.19.0\" or \">=0.17,<0.19\"",
        )),
    }
}
