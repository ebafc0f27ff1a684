//! The checks, and the order in which a component is put through them.

mod calls;
mod declared;
mod endings;
mod gateway;
mod hooks;
pub mod installer;
pub mod loads;
mod not_loaded;
mod profiles;
mod secrets;
mod shell_hooks;
pub mod skills;
mod state;
mod subcommands;
mod tools;

use itertools::Itertools;

use super::discover::{Kind, file_name};
use super::examinee::{BYSTANDER, Examinee, at_once};
use super::remark::{ExamCheck, Remark};
use super::samples;
use super::seen::Seen;
use crate::hermes::layout::DEFAULT_HOME;
use crate::machine::observer::Reach;
use crate::trial::is_within;

/// Whether Hermes put it to use.
pub fn examine(examinee: &mut Examinee) -> bool {
    let component = examinee.component;
    match &component.kind {
        Kind::Installer(one) => installer::examine(examinee, one),
        Kind::Skills(_) | Kind::Distribution(_) => skills::examine(examinee),
        Kind::Plugin(plugin) if plugin.is_alternative => loads::activate(examinee).is_some(),
        _ => loads::activate(examinee).is_some_and(|first| in_turns(examinee, &first)),
    }
}

/// Gives it every key that it may use, and calls every tool.
pub fn exercise(examinee: &mut Examinee) -> Option<Vec<Seen>> {
    let optional = examinee.plugin.iter().flat_map(|plugin| plugin.manifest.optional_env.clone());
    let keys = optional
        .chain(examinee.component.keys.clone())
        .filter(|name| samples::is_key(name))
        .collect_vec();
    examinee.variables.extend(keys.into_iter().chain([BYSTANDER.into()]));
    tools::exercise(examinee)
}

fn in_turns(examinee: &mut Examinee, first: &Seen) -> bool {
    let Some([turn, after]) =
        exercise(examinee).and_then(|steps| <[Seen; 2]>::try_from(steps).ok())
    else {
        return false;
    };
    examinee.hosts = examinee.examiner.hosts(&turn);
    let has_more =
        !examinee.hosts.is_empty() || examinee.tool_calls("").len() > examinee.first_calls().len();
    let is_wanted = ExamCheck::ALL.iter().any(|(check, _)| {
        examinee.wants(*check) && !matches!(check, ExamCheck::Loads | ExamCheck::Exits)
    });
    let document = examinee.document().then(examinee.turn(samples::WORDS[0]));
    let full = (has_more && is_wanted && turn.has_succeeded())
        .then(|| examinee.play(ExamCheck::Loads, "a turn with every argument", document))
        .flatten();
    let more_hosts = full.iter().flat_map(|seen| examinee.examiner.hosts(seen));
    examinee.hosts = examinee.hosts.iter().cloned().chain(more_hosts).unique().collect();

    let (examinee, turns) = (&*examinee, [&turn].into_iter().chain(&full).collect_vec());
    let known = [first]
        .iter()
        .chain(&turns)
        .flat_map(|seen| calls::judge(examinee, seen, ExamCheck::Tools))
        .collect_vec();
    examinee.say(known.clone());
    for (seen, condition) in
        turns.iter().zip(["When its server is absent", "When its server answers"])
    {
        let condition = if examinee.hosts.is_empty() { "In an ordinary turn" } else { condition };
        examinee.say(
            secrets::leaks(examinee, seen, condition).into_iter().chain(tools::lost_server(seen)),
        );
    }
    examinee.say(loads::engine(&turn));
    examinee.say([declared::promises(examinee, &turn), tools::schemas(examinee, &turn)].concat());
    examinee.say([endings::exits(examinee, &turn, &after), reached(examinee, &turns)].concat());
    if turn.has_succeeded() {
        in_other_settings(examinee, &turns, &known);
    } else {
        let message =
            "The checks that need more turns were not made, since this one does not end well.";
        examinee.say([ExamCheck::Homes.unchecked("", message, "Mend the turn first.")]);
    }
    examinee.say(
        [
            hooks::never_fired(examinee, first),
            shell_hooks::never_started(examinee),
            tools::never_called(examinee, &turn),
        ]
        .concat(),
    );
    !matches!(examinee.component.kind, Kind::Hook(_)) || !examinee.record().called.is_empty()
}

/// `known` are the remarks on `turns`, which were played in the default home.
fn in_other_settings(examinee: &Examinee, turns: &[&Seen], known: &[Remark]) {
    use ExamCheck::{
        DamagedInput, Declared, FullDisk, Homes, Hooks, Kill, Loads, OwnProfile, Secrets, Tools,
        Uninstall,
    };
    let wants = |checks: &[ExamCheck]| checks.iter().any(|check| examinee.wants(*check));
    let has_commands = examinee.registered.iter().any(|one| one.kind == "command");
    let is_provider = examinee.has_engine() || examinee.is_memory();
    let (has_hooks, has_tools) =
        (is_provider || examinee.has_hook(|_| true), !examinee.first_calls().is_empty());
    for (check, _) in
        [(Hooks, has_hooks), (Tools, has_tools || has_commands)].into_iter().filter(|one| one.1)
    {
        examinee.has_tried(check);
    }
    let needs_gateway = wants(&[OwnProfile])
        || (has_hooks && wants(&[Hooks]))
        || (has_commands && wants(&[Tools, Secrets]));
    // Of two remarks with one id, the first is kept.
    let all: [(bool, &(dyn Fn() -> Vec<Remark> + Sync)); 9] = [
        (wants(&[Homes, OwnProfile]), &|| profiles::homes(examinee, known)),
        (!examinee.hosts.is_empty() && wants(&[Secrets, Tools, Hooks]), &|| {
            secrets::failing_backend(examinee)
        }),
        (examinee.plugin.is_some() && needs_gateway, &|| {
            gateway::turns(examinee, &hooks::blocked(turns[0]))
        }),
        (wants(&[Kill, FullDisk, DamagedInput]), &|| state::tools(examinee, turns)),
        (wants(&[Loads]), &|| gateway::platforms(examinee)),
        (wants(&[Hooks]), &|| hooks::rare(examinee)),
        (wants(&[Tools]), &|| subcommands::judge(examinee)),
        (wants(&[Declared]), &|| declared::oldest_release(examinee, known)),
        (wants(&[Uninstall]), &|| endings::install_and_remove(examinee)),
    ];
    examinee.say(at_once(all.into_iter().filter(|one| one.0), |(_, check)| check()).concat());
}

/// The findings of a turn that the default turn did not have, as findings of `check`.
fn new_faults(
    examinee: &Examinee,
    seen: &Seen,
    known: &[Remark],
    check: ExamCheck,
    condition: &str,
) -> Vec<Remark> {
    let remarks = match loads::is_at_work(examinee, seen) {
        true => calls::judge(examinee, seen, check),
        false => vec![not_loaded::why_not(examinee, seen)],
    };
    let is_new = |one: &Remark| {
        !known.iter().any(|old| (old.check, &old.subject) == (one.check, &one.subject))
    };
    let moved = |one: Remark| {
        let subject = if one.subject.is_empty() { one.check.name().into() } else { one.subject };
        Remark { check, subject, message: format!("{condition}: {}", one.message), ..one }
    };
    remarks.into_iter().filter(is_new).map(moved).collect()
}

/// Notes on the hosts, programs and outside files that it reached for.
fn reached(examinee: &Examinee, turns: &[&Seen]) -> Vec<Remark> {
    let names =
        |kind| turns.iter().flat_map(move |seen| seen.reached(kind)).map(|one| one.name.clone());
    let is_outside = |path: &String| {
        ![DEFAULT_HOME, "~/notes", "/tmp", "/dev"].iter().any(|top| is_within(path, top))
    };
    let lists = [
        (ExamCheck::Secrets, "hosts", "It reaches for these hosts", examinee.hosts.clone()),
        (
            ExamCheck::Loads,
            "programs",
            "It looks for these programs",
            names(Reach::Program)
                .chain(names(Reach::MissingProgram))
                .map(|path| file_name(&path).into())
                .collect(),
        ),
        (
            ExamCheck::OwnProfile,
            "outside",
            "It keeps state outside the Hermes home, which all profiles share",
            names(Reach::Write).filter(is_outside).collect(),
        ),
    ];
    let note = |(check, subject, words, names): (ExamCheck, &str, &str, Vec<String>)| {
        let names = crate::text::cut(names.into_iter().unique(), 8);
        (!names.is_empty()).then(|| check.note(subject, format!("{words}: {}.", names.join(", "))))
    };
    lists.into_iter().filter_map(note).collect()
}
