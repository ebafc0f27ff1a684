//! An installer: it works in every home, keeps the rules, and what it installs is then at work.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{calls, endings, loads, profiles, state};
use crate::examine::discover::{Component, Installer, Plugin, file_name};
use crate::examine::document::{Document, text};
use crate::examine::examinee::{Examinee, at_once};
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::seen::Seen;
use crate::examine::set_up::{self, PROJECT};
use crate::hermes::layout::{CONFIG, is_cache, is_log};
use crate::machine::HomeKind;
use crate::text::pattern;
use crate::world::FileKind;

const RULES: [ExamCheck; 6] = [
    ExamCheck::Secrets,
    ExamCheck::Kill,
    ExamCheck::FullDisk,
    ExamCheck::DamagedInput,
    ExamCheck::Repeatable,
    ExamCheck::Settings,
];

/// Each question gets its default answer.
pub fn step(line: &str) -> Value {
    json!({ "sh": text(line), "cwd": format!("~/{PROJECT}"), "stdin": "\n".repeat(10), "timeout": 60 })
}

/// What Hermes's own set-up and some months of use leave in a home.
fn in_use(document: Document) -> Document {
    let config = json!({
        "display": { "skin": "mono" },
        "memory": { "memory_enabled": true, "provider": "" },
        "plugins": { "enabled": ["disk-cleanup"] },
        "hooks": { "on_session_end": [{ "command": "true" }] },
        "mcp_servers": { "other": { "command": "true", "enabled": false } },
    });
    let files = json!({ ".env": set_up::dot_env(&[crate::examine::examinee::BYSTANDER.into()], "default"), "SOUL.md": "Be brief.\n" });
    document.with(json!({ "profiles": { "default": { "config": config, "files": files } } }))
}

/// The files and links that it made or changed in a Hermes home, by their path from there.
pub fn installed(seen: &Seen, kind: HomeKind) -> Vec<String> {
    // Hermes makes the first of these whenever it starts, and the others differ from run to run.
    let is_passing = pattern(r"^(\.[^e]|SOUL\.md|state\.db)|\.lock$|\.bak|backup|\d{6}");
    let home = format!("{}/", kind.hermes_home().trim_start_matches("~/"));
    let entries = seen.observed.tree.changes.iter().filter_map(|change| change.after.as_ref());
    let paths = entries.filter(|entry| entry.kind != FileKind::Dir).map(|entry| &entry.path);
    let paths = paths
        .filter(|path| !is_log(path) && !is_cache(path))
        .filter_map(|path| path.strip_prefix(&home));
    paths.filter(|path| !is_passing.is_match(path)).map(String::from).collect()
}

/// Gives its run in a new default home, if that installed something.
pub fn first_run(examinee: &Examinee, installer: &Installer) -> Option<Seen> {
    let seen = examinee.play(
        ExamCheck::Loads,
        "a new home",
        examinee.document().then(step(&installer.install)),
    )?;
    let (printed, message) =
        (seen.printed(), format!("It fails in a new home: {}", seen.failure()));
    let is_slip = ["syntax error", "SyntaxError", "NameError", "unbound variable"]
        .iter()
        .any(|words| printed.contains(words));
    examinee.say([match seen.has_succeeded() {
        true if !installed(&seen, HomeKind::Default).is_empty() => return Some(seen),
        true => ExamCheck::Loads.unchecked(
            "",
            "Run with no arguments, it changes nothing in the Hermes home.",
            "Write a scenario that runs it as its users do.",
        ),
        false if is_slip => ExamCheck::Loads
            .finding("", message, seen.expecting(json!({ "exit": 0 })))
            .fix("Mend what that names."),
        false => ExamCheck::Loads.unchecked("", message, calls::GIVE_SET_UP),
    }]);
    None
}

/// Has the plugin that it installed be turned on, as its users would.
pub fn adopt_plugin(examinee: &mut Examinee, first: &Seen) {
    let files = installed(first, HomeKind::Default);
    let folders = files.iter().filter_map(|file| {
        let is_link = file.matches('/').count() == 1
            && !first.observed.tree.contents.contains_key(&format!(".hermes/{file}"));
        file.strip_suffix("/__init__.py")
            .or(is_link.then_some(file))
            .filter(|folder| folder.starts_with("plugins/"))
    });
    let Some(folder) = folders.min_by_key(|folder| folder.len()) else { return };
    let name = file_name(folder);
    let is_same = |one: &&Plugin| {
        one.name == name
            || one
                .folder
                .as_ref()
                .is_some_and(|own| examinee.examiner.sources.folder_name(own) == name)
    };
    let Some(own) = examinee.examiner.components.iter().filter_map(Component::plugin).find(is_same)
    else {
        return;
    };
    let plugin =
        Plugin { name: if own.is_memory { name.into() } else { own.name.clone() }, ..own.clone() };
    let packages = examinee
        .examiner
        .components
        .iter()
        .filter(|one| one.plugin().is_some_and(|one| one.name == own.name))
        .flat_map(|one| one.packages.clone());
    examinee.base = examinee
        .base
        .clone()
        .with_config(set_up::enabling(&plugin))
        .with(text(json!({ "packages": packages.collect_vec() })));
    examinee.variables = plugin.manifest.requires_env.clone();
    examinee.plugin = Some(plugin);
}

/// Whether it ran.
pub fn examine(examinee: &mut Examinee, installer: &Installer) -> bool {
    let Some(first) = first_run(examinee, installer) else { return false };
    let own = &*examinee;
    let checks: [&(dyn Fn() -> Vec<Remark> + Sync); 3] =
        [&|| under_rules(own, installer), &|| homes(own, installer, &first), &|| {
            uninstall(own, installer)
        }];
    examinee.say(at_once(checks, |check| check()).concat());
    adopt_plugin(examinee, &first);
    examinee.base = examinee.base.clone().then(step(&installer.install));
    if let Some(seen) = loads::activate(examinee) {
        examinee.say(super::shell_hooks::judge(examinee, &seen));
    }
    true
}

fn under_rules(examinee: &Examinee, installer: &Installer) -> Vec<Remark> {
    let document = in_use(examinee.document()).then(step(&installer.install));
    let Some(plain) = examinee.play(ExamCheck::Loads, "a home in use", document.clone()) else {
        return vec![];
    };
    if !plain.has_succeeded() {
        let message = format!(
            "It fails in a home that is in use, though not in a new one: {}",
            plain.failure()
        );
        let remark =
            ExamCheck::Loads.finding("home-in-use", message, plain.expecting(json!({ "exit": 0 })));
        return vec![
            remark.fix(
                "Allow for the sections and the empty values that Hermes's own set-up writes.",
            ),
        ];
    }
    let rules =
        RULES.into_iter().filter(|check| examinee.wants(*check)).map(ExamCheck::name).collect_vec();
    let keys = json!({ "rules": rules, "except": { "repeatable": ["~/*.bak*", "~/*backup*"] } });
    let seen = (!rules.is_empty())
        .then(|| examinee.play(ExamCheck::Loads, "failures", document.ending(keys)))
        .flatten();
    let remarks =
        seen.map(|seen| state::of_rules(examinee, &seen, "the installer")).unwrap_or_default();
    // Each file that it copies is lost in the same way.
    remarks
        .into_iter()
        .map(|(remark, _)| remark)
        .unique_by(|remark| (remark.check, remark.level, remark.fix.clone()))
        .collect()
}

/// The kinds of home in which it fails, or leaves out a file, each with how.
pub fn missed_homes(
    examinee: &Examinee,
    installer: &Installer,
    first: &Seen,
) -> Vec<(HomeKind, String)> {
    let wanted = installed(first, HomeKind::Default);
    let play = |kind: HomeKind| {
        let document = examinee
            .document_with(json!({ "homes": [kind.name()] }))
            .then(step(&installer.install));
        let seen =
            examinee.play(ExamCheck::Homes, &format!("the home `{}`", kind.name()), document)?;
        let made = installed(&seen, kind);
        match wanted.iter().find(|file| !made.contains(file)) {
            _ if !seen.has_succeeded() => Some((kind, seen.failure())),
            missing => Some((
                kind,
                format!(
                    "it exits with 0, and leaves {}/{} as it was",
                    kind.hermes_home(),
                    missing?
                ),
            )),
        }
    };
    at_once(HomeKind::ALL.into_iter().skip(1), play).into_iter().flatten().collect()
}

/// That it succeeds, and changes the home in use as it did the default one.
pub fn works(first: &Seen) -> Value {
    let made = installed(first, HomeKind::Default);
    // The config may have had the setting before.
    let is_enough = made.iter().any(|file| file != CONFIG);
    let made = made.into_iter().filter(|file| file != CONFIG || !is_enough).take(5);
    let name = |file: String| {
        format!("{{{{hermes_home}}}}/{}", crate::scenario::placeholder::escape(&file))
    };
    let files: Value = made.map(|file| (name(file), json!({ "unchanged": false }))).collect();
    json!({ "exit": 0, "files": files })
}

fn homes(examinee: &Examinee, installer: &Installer, first: &Seen) -> Vec<Remark> {
    let missed = if examinee.wants(ExamCheck::Homes) {
        missed_homes(examinee, installer, first)
    } else {
        vec![]
    };
    let is_quoting = |one: &&(HomeKind, String)| one.0 == HomeKind::Space;
    let groups = [
        missed.iter().filter(|one| !is_quoting(one)).collect_vec(),
        missed.iter().filter(is_quoting).collect(),
    ];
    let fixes = [
        "Ask Hermes for the home: it is the folder of `hermes config path`.",
        "Put each path in quotes.",
    ];
    let remark = |(group, fix): (Vec<&(HomeKind, String)>, &str)| {
        let (kind, how) = group.first()?;
        let names = group.iter().map(|one| one.0.name()).collect_vec();
        let guard = first.expecting(works(first)).with(json!({ "homes": names }));
        let others = if names.len() > 1 {
            format!(" It misses these kinds of home too: {}.", names[1..].join(", "))
        } else {
            String::new()
        };
        let remark = ExamCheck::Homes.finding(
            kind.name(),
            format!("{}, {how}.{others}", profiles::describe(*kind)),
            guard,
        );
        Some(remark.effect("Hermes does not find what was installed.").fix(fix))
    };
    groups.into_iter().zip(fixes).filter_map(remark).collect()
}

fn uninstall(examinee: &Examinee, installer: &Installer) -> Vec<Remark> {
    let Some(line) = installer.uninstall.as_ref().filter(|_| examinee.wants(ExamCheck::Uninstall))
    else {
        return vec![];
    };
    let both = examinee
        .document()
        .then(step(&installer.install))
        .then(step(line))
        .ending(json!({ "stdin": "y\n".repeat(10) }));
    let Some(seen) = examinee.play(ExamCheck::Uninstall, "its uninstaller", both.clone()) else {
        return vec![];
    };
    let gone = seen
        .observed
        .tree
        .changes
        .iter()
        .filter(|change| change.after.is_none() && change.path.matches('/').count() > 1);
    let gone =
        gone.map(|change| change.path.trim_start_matches(".hermes/").to_owned()).collect_vec();
    if !seen.has_succeeded() || gone.is_empty() {
        let message = format!("Its uninstaller removed nothing: {}", seen.failure());
        return vec![ExamCheck::Uninstall.unchecked(
            "",
            message,
            "Write a scenario with `undoes`.",
        )];
    }
    let providers = gone
        .iter()
        .filter_map(|path| Some(format!("provider: {}", path.strip_prefix("plugins/")?)));
    let texts = gone.iter().cloned().chain(providers).take(100).collect_vec();
    let look = examinee.play(
        ExamCheck::Uninstall,
        "what is left",
        both.then(endings::look_for_pointers(&texts)),
    );
    let remarks =
        look.map(|look| endings::pointers(&look, |_| Default::default())).unwrap_or_default();
    remarks
        .into_iter()
        .map(|remark| remark.fix("Have the uninstaller take that out too."))
        .collect()
}
