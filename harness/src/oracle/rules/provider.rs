//! `provider`: one failed request neither repeats the agent's work nor passes for an answer.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::Finding;
use super::report::printed;
use crate::hermes::layout::is_history;
use crate::mock::conversation::Exchange;
use crate::mock::script::{Mishap, MishapKind};
use crate::text::shorten;
use crate::trial::{Branches, Exceptions, File, Perturbation, Study, Trial};

pub const NAME: &str = "provider";
/// The exit of a chat whose user gave up waiting.
const NEVER_ANSWERED: i32 = 124;

pub fn branches(study: &Study, _: &Exceptions) -> Branches {
    let of_request = |(request, exchange): (usize, &Exchange)| {
        let has_calls = !exchange.reply.all_calls().is_empty();
        let kinds =
            [429, 500, 402].map(MishapKind::Status).into_iter().chain([MishapKind::CutStream]);
        let kinds = kinds.chain(has_calls.then_some(MishapKind::CutArguments));
        kinds.map(move |kind| Perturbation::Mishap(Mishap { request, kind }))
    };
    let all = exchanges(&study.clean).iter().enumerate().flat_map(of_request);
    Branches::of(all, "it does not ask the scripted model")
}

pub fn judge(study: &Study, trial: &Trial) -> Vec<Finding> {
    let Perturbation::Mishap(mishap) = trial.perturbation else { return Vec::new() };
    let exits = [trial, &study.clean].map(|one| one.observation.exit == Some(NEVER_ANSWERED));
    if trial.has_timed_out || exits == [true, false] {
        return vec![Finding::new("exit", "never comes: the turn does not end")];
    } else if exchanges(trial).len() <= mishap.request {
        return vec![Finding::blind("tools", "it made fewer requests than its clean run")];
    }
    let findings = results(study, trial).into_iter().chain(repeats(study, trial));
    findings.chain(false_success(study, trial, mishap)).collect()
}

fn exchanges(trial: &Trial) -> &[Exchange] {
    trial.observation.turn.as_ref().map_or(&[], |turn| &turn.exchanges)
}

fn tools_of(exchange: &Exchange) -> String {
    exchange.reply.all_calls().iter().map(|call| format!("`{}`", call.tool)).join(" and ")
}

/// Each request that follows sound calls, until the model has answered again, with those calls.
fn follow_ups(trial: &Trial) -> Vec<(&Exchange, &Exchange)> {
    let (mut pairs, mut last) = (Vec::new(), None::<&Exchange>);
    for exchange in exchanges(trial) {
        pairs.extend(last.map(|calls| (calls, exchange)));
        if !exchange.reply.is_flawed() {
            last = Some(exchange).filter(|one| !one.reply.all_calls().is_empty());
        }
    }
    pairs
}

fn results(study: &Study, trial: &Trial) -> Option<Finding> {
    let count =
        |calls: &Exchange, next: &Exchange| next.results.get(&calls.index).copied().unwrap_or(0);
    let refusals = |trial: &Trial| trial.observation.turn.clone().unwrap_or_default().refusals;
    if let Some(cause) =
        refusals(trial).into_iter().find(|one| !refusals(&study.clean).contains(one))
    {
        return Some(Finding::new(
            "tools",
            format!("leave a request that providers refuse: {cause}"),
        ));
    }
    let clean = follow_ups(&study.clean).into_iter();
    let clean: HashMap<_, _> =
        clean.map(|(calls, next)| (calls.index, count(calls, next))).collect();
    follow_ups(trial).into_iter().find_map(|(calls, next)| {
        let (sent, due) = (count(calls, next), *clean.get(&calls.index)?);
        let problem =
            format!("has {sent} results of {} in a later request, and not {due}", tools_of(calls));
        (sent != due).then(|| Finding::new("tools", problem))
    })
}

/// What a run did that shows each time a tool runs, and how often, by subject and deed.
fn deeds(study: &Study, trial: &Trial) -> BTreeMap<(String, String), usize> {
    let seen = &trial.observation;
    let sound = exchanges(trial)
        .iter()
        .filter(|one| !one.reply.is_flawed() && !one.reply.all_calls().is_empty());
    let mut all: Vec<_> = sound
        .map(|one| ("tools".into(), format!("{}, of reply {},", tools_of(one), one.index + 1)))
        .collect();
    for (name, stub) in &seen.stubs {
        let sent = stub.requests.iter().filter(|one| one.method != "GET");
        all.extend(sent.map(|one| {
            (format!("stubs.{name}"), format!("{} {} {}", one.method, one.path, one.body))
        }));
    }
    for (name, command) in &seen.commands {
        all.extend(
            command
                .calls
                .iter()
                .map(|call| (format!("commands.{name}"), format!("`{name} {call}`"))),
        );
    }
    let mut deeds: BTreeMap<_, _> = all.into_iter().counts().into_iter().collect();
    // Numbers are left out, since the second time has another id or time.
    let plain = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    for path in study.changed_data(trial).into_iter().filter(|path| !is_history(path)) {
        let [old, new] = [&trial.before, &trial.after].map(|state| {
            let text = state.files.get(path).and_then(File::text).unwrap_or_default();
            text.lines().map(plain).filter(|line| line.contains(char::is_alphabetic)).counts()
        });
        for (line, count) in new {
            let added = count.saturating_sub(old.get(&line).copied().unwrap_or(0));
            deeds.insert((path.clone(), format!("the line {:?}", shorten(&line, 80))), added);
        }
    }
    deeds
}

fn repeats(study: &Study, trial: &Trial) -> Vec<Finding> {
    let clean = deeds(study, &study.clean);
    let repeat = |(key, count): ((String, String), usize)| {
        let due = *clean.get(&key).filter(|due| (1..count).contains(due))?;
        let problem = format!(
            "shows a tool run again: {} comes {count} times, and not {due}",
            shorten(&key.1, 200)
        );
        Some(Finding::new(key.0, problem))
    };
    deeds(study, trial)
        .into_iter()
        .filter_map(repeat)
        .unique_by(|one| one.subject.clone())
        .collect()
}

fn false_success(study: &Study, trial: &Trial, mishap: Mishap) -> Option<Finding> {
    let (clean, last) = (exchanges(&study.clean).last()?, exchanges(trial).last()?);
    let shown = |trial: &Trial| {
        let seen = &trial.observation;
        format!(
            "{} {}",
            seen.stdout.clone().unwrap_or_default(),
            seen.value.clone().unwrap_or_default()
        )
    };
    let answer = clean.reply.say.as_deref().filter(|answer| shown(&study.clean).contains(answer));
    let is_answered = last.index >= clean.index
        && (!last.reply.is_flawed() || clean.reply.is_flawed())
        && answer.is_none_or(|answer| shown(trial).contains(answer));
    let words = shown(trial).to_lowercase();
    let is_told = study.is_conversation
        && (["error", "fail", "truncat", "interrupt"].iter().any(|sign| words.contains(sign))
            || matches!(mishap.kind, MishapKind::Status(status) if words.contains(&status.to_string())));
    (trial.has_succeeded() && !is_answered && !is_told).then(|| {
        Finding::new("exit", "reports success, without the answer of the clean run")
            .with(printed(trial))
    })
}
