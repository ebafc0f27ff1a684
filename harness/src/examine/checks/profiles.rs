//! `homes` and `own-profile`: it works in each kind of home, and keeps to the one in use.

use itertools::Itertools;
use serde_json::json;

use crate::examine::document::text;
use crate::examine::examinee::{Examinee, at_once};
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::samples::{self, WORDS};
use crate::examine::seen::Seen;
use crate::hermes::layout::{DEFAULT_HOME, PRIVATE, is_cache};
use crate::machine::HomeKind;
use crate::machine::observer::{CallKind, Callback, Reach, Reached};
use crate::trial::is_within;
use crate::world::FileKind;

const ASK_HERMES: &str = "Call `hermes_constants.get_hermes_home()` each time that you need the path. Do not keep its value, or read HERMES_HOME.";

pub fn describe(kind: HomeKind) -> &'static str {
    match kind {
        HomeKind::Default => "In the default home",
        HomeKind::Profile => "In a named profile",
        HomeKind::Sticky => "In a profile chosen with `hermes profile use`",
        HomeKind::Custom => "With HERMES_HOME set to a folder of its own",
        HomeKind::Space => "With a space in the path of the user's home",
    }
}

/// `known` are the remarks on the default home.
pub fn homes(examinee: &Examinee, known: &[Remark]) -> Vec<Remark> {
    let is_wanted =
        |kind: &HomeKind| examinee.wants(ExamCheck::Homes) || *kind == HomeKind::Profile;
    let play = |kind: HomeKind| {
        let document =
            examinee.document_with(json!({ "homes": [kind.name()] })).then(examinee.turn(WORDS[0]));
        let check =
            if examinee.wants(ExamCheck::Homes) { ExamCheck::Homes } else { ExamCheck::OwnProfile };
        let Some(seen) = examinee.play(check, &format!("the home `{}`", kind.name()), document)
        else {
            return vec![];
        };
        let mut remarks =
            super::new_faults(examinee, &seen, known, ExamCheck::Homes, describe(kind));
        match kind {
            HomeKind::Profile if examinee.plugin.is_none() => {
                remarks.extend(changed_by_child(examinee, &seen))
            }
            HomeKind::Profile => {
                remarks.extend(strays(&seen, ExamCheck::OwnProfile, describe(kind)))
            }
            HomeKind::Custom => remarks.extend(strays(&seen, ExamCheck::Homes, describe(kind))),
            _ => {}
        }
        remarks
    };
    examinee.has_tried(ExamCheck::OwnProfile);
    let mut remarks = at_once(HomeKind::ALL.into_iter().skip(1).filter(is_wanted), play).concat();
    // A fixed path is one cause, though it shows in a custom home too.
    if examinee.wants(ExamCheck::OwnProfile)
        && let Some(first) = remarks.iter().find(|one| one.check == ExamCheck::OwnProfile).cloned()
    {
        remarks
            .iter_mut()
            .filter(|one| one.check == ExamCheck::Homes && one.fix == first.fix)
            .for_each(|one| one.at = first.at.clone());
    }
    remarks
}

/// The first part of a path below the default home.
fn entry(path: &str) -> &str {
    path.strip_prefix(DEFAULT_HOME).unwrap_or(path).split('/').nth(1).unwrap_or(path)
}

/// The files of the default profile that a plugin's code used while another home was in force.
pub fn strays(seen: &Seen, check: ExamCheck, condition: &str) -> Vec<Remark> {
    let is_anothers = |one: &&Reached| {
        let is_private =
            || PRIVATE.iter().any(|name| is_within(&one.name, &format!("{DEFAULT_HOME}/{name}")));
        let is_data =
            one.kind == Reach::Write && !is_cache(&one.name) && !one.name.ends_with(".lock");
        one.home != DEFAULT_HOME
            && is_within(&one.name, DEFAULT_HOME)
            && !is_within(&one.name, &one.home)
            && (is_data || (one.kind == Reach::Read && is_private()))
    };
    // A file is staged under a name that differs from run to run, and gets its own name last.
    let last_of_each_call = seen
        .plugins()
        .reached
        .iter()
        .filter(is_anothers)
        .rev()
        .unique_by(|one| (&one.call, one.kind == Reach::Read));
    let remark = |one: &Reached| {
        let verb = if one.kind == Reach::Read { "reads" } else { "writes" };
        let unwanted = text(json!({ "kind": one.kind, "name": one.name, "home": one.home }));
        let guard = seen.expecting(json!({ "plugins": { "reached": { "none": unwanted } } }));
        let message =
            format!("{condition}, it {verb} {}, though the Hermes home is {}.", one.name, one.home);
        let remark = check.finding(entry(&one.name), message, guard).at(&one.at);
        remark.effect("The profiles share that data, and Hermes does not notice.").fix(ASK_HERMES)
    };
    last_of_each_call.collect_vec().into_iter().rev().map(remark).collect()
}

/// No observer sees into a hook or a server, so the tree is compared with that of Hermes alone.
fn changed_by_child(examinee: &Examinee, seen: &Seen) -> Option<Remark> {
    let files = |seen: &Seen| -> Vec<String> {
        let made = seen.observed.tree.changes.iter().filter_map(|change| change.after.as_ref());
        made.filter(|entry| entry.kind != FileKind::Dir)
            .map(|entry| format!("~/{}", entry.path))
            .collect()
    };
    let (of_hermes, own) =
        (files(examinee.examiner.control().ok()?), HomeKind::Profile.hermes_home());
    let is_stray = |path: &String| {
        is_within(path, DEFAULT_HOME)
            && !is_within(path, &own)
            && !is_cache(path)
            && !of_hermes.contains(path)
    };
    let path = files(seen).into_iter().find(is_stray)?;
    let guard = seen.expecting(text(json!({ "access": { "written": { "lacks": path } } })));
    let message = format!(
        "{}, it writes {path}, though the Hermes home is {own}.",
        describe(HomeKind::Profile)
    );
    let remark = ExamCheck::OwnProfile.finding(entry(&path), message, guard);
    Some(
        remark
            .effect("The profiles share that data.")
            .fix("Take the home from HERMES_HOME, and have the config pass it on."),
    )
}

/// Three turns under one gateway: of the default profile, of `work`, and of the default again.
pub fn multiplexed(examinee: &Examinee, turns: &[Seen]) -> Vec<Remark> {
    const CONDITION: &str = "Under a gateway that serves two profiles";
    let mut remarks: Vec<_> =
        turns.iter().flat_map(|seen| strays(seen, ExamCheck::OwnProfile, CONDITION)).collect();
    let shared = turns.get(1).and_then(|work| {
        // A file elsewhere, or a program, would explain it, and those are told of by themselves.
        let has_source = |call: &Callback| {
            work.reached_in(call).any(|one| {
                matches!(one.kind, Reach::Read | Reach::Write | Reach::Program)
                    && !is_within(&one.name, &one.home)
            })
        };
        let call = work.calls(CallKind::Tool).find(|call| {
            call.returned.to_string().contains(WORDS[0])
                && !call.input.to_string().contains(WORDS[0])
                && !has_source(call)
        })?;
        let guard = work.expecting(json!({ "tools": { "lacks": WORDS[0] } }));
        let message = format!(
            "{CONDITION}, `{}` gives one profile what it was told in the other.",
            call.name
        );
        let remark = ExamCheck::OwnProfile.finding(&call.name, message, guard).at(&call.at);
        Some(
            remark
                .effect("Hermes runs one copy of the plugin for every profile.")
                .fix("Keep state by the value of `get_hermes_home()`."),
        )
    });
    remarks.extend(shared);
    for ((before, seen), [own, other]) in
        turns.iter().tuple_windows().zip([["work", "default"], ["default", "work"]])
    {
        for (stub, record) in &seen.observation().stubs {
            let earlier =
                before.observation().stubs.get(stub).map_or(0, |record| record.requests.len());
            let is_sent = |name: &String, profile| {
                record
                    .requests
                    .iter()
                    .skip(earlier)
                    .any(|one| one.whole_text().contains(&samples::key(name, profile)))
            };
            let Some(name) =
                examinee.variables.iter().find(|name| is_sent(name, other) && !is_sent(name, own))
            else {
                continue;
            };
            let (index, request) = record
                .requests
                .iter()
                .enumerate()
                .rfind(|(_, one)| one.whole_text().contains(&samples::key(name, other)))
                .unzip();
            let key = samples::key(name, other);
            let header =
                request.and_then(|one| one.headers.iter().find(|(_, value)| value.contains(&key)));
            let lacks = json!({ "lacks": key });
            let checks = header.map_or(
                json!({ "path": lacks, "body": lacks }),
                |(header, _)| json!({ "headers": { header: lacks } }),
            );
            let guard = seen.expecting(json!({ "stubs": { stub: { "requests": { index.unwrap_or_default().to_string(): checks } } } }));
            let message = format!(
                "{CONDITION}, a request of the profile `{own}` carries the {name} of `{other}`."
            );
            let read = turns
                .iter()
                .flat_map(|seen| seen.reached(Reach::Key))
                .find(|one| one.name == *name);
            let is_of_hermes = read.is_none()
                && seen.reached(Reach::KeyThroughHermes).any(|one| one.name == *name);
            let at = read
                .or(seen.reached(Reach::Host).next())
                .map(|one| one.at.clone())
                .unwrap_or_default();
            let remark = ExamCheck::OwnProfile
                .finding(name, message, guard)
                .at(&at)
                .effect("One profile acts on the other's account.");
            let remark = remark.fix("Call `agent.secret_scope.get_secret(NAME)` for each request. `os.environ` is shared by all profiles.");
            remarks.push(
                remark.doubted(
                    is_of_hermes
                        .then_some("It asked Hermes for the key, and Hermes gave the wrong one."),
                ),
            );
        }
    }
    remarks
}
