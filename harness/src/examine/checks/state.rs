//! `kill`, `full-disk` and `damaged-input` for each tool that keeps files, and what any rule found.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::examine::document::text;
use crate::examine::examinee::{Examinee, at_once};
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::samples::WORDS;
use crate::examine::seen::Seen;
use crate::examine::set_up;
use crate::hermes::layout::{is_cache, is_log};
use crate::machine::observer::{CallKind, Callback, Reach, Reached};
use crate::oracle::rules::{Answer, Finding};

const RULES: [ExamCheck; 3] = [ExamCheck::Kill, ExamCheck::FullDisk, ExamCheck::DamagedInput];
const STAGE: &str = "Write the new contents to another file, and then `os.replace` it onto the old one, in one step.";

/// Each file of data that a call of a tool left written, in the home.
fn writes(seen: &Seen) -> Vec<(&Callback, &Reached)> {
    let is_kept = |one: &&Reached| {
        let is_there = seen
            .observed
            .tree
            .changes
            .iter()
            .any(|change| one.name.get(2..) == Some(&change.path) && change.after.is_some());
        is_there && !is_log(&one.name) && !is_cache(&one.name) && !one.name.starts_with("~/notes/")
    };
    let call_of =
        |one: &Reached| seen.calls(CallKind::Tool).find(|call| Some(&call.id) == one.call.as_ref());
    seen.reached(Reach::Write)
        .filter(is_kept)
        .filter_map(|one| Some((call_of(one)?, one)))
        .collect()
}

/// `turns` are those that called every tool.
pub fn tools(examinee: &Examinee, turns: &[&Seen]) -> Vec<Remark> {
    let rules =
        RULES.into_iter().filter(|check| examinee.wants(*check)).map(ExamCheck::name).collect_vec();
    let provider = examinee
        .plugin
        .as_ref()
        .filter(|plugin| plugin.is_memory)
        .map(|plugin| text(&*plugin.name));
    let probe = |calls: Vec<Value>| json!({ "probe": "plugin_tools", "args": { "calls": calls, "provider": provider }, "timeout": 60 });
    let all = turns
        .iter()
        .flat_map(|seen| writes(seen).into_iter().map(move |(call, file)| (*seen, call, file)))
        .collect_vec();
    let play = |(seen, call, _): &(&Seen, &Callback, &Reached)| {
        let files =
            all.iter().filter(|other| other.1.name == call.name).map(|other| other.2).collect_vec();
        let again = |one: &Callback| set_up::call(&one.name, one.input.clone());
        let earlier = all
            .iter()
            .map(|other| other.1)
            .take_while(|other| other.id != call.id)
            .unique_by(|other| &other.name);
        let other_text = serde_json::from_str(&again(call).to_string().replace(WORDS[0], WORDS[1]))
            .unwrap_or_default();
        let mut document = seen.document.clone();
        document.steps =
            vec![probe(earlier.chain([*call]).map(again).collect()), probe(vec![other_text])];
        let title = format!("failures under `{}`", call.name);
        let Some(seen) =
            examinee.play(ExamCheck::Loads, &title, document.ending(json!({ "rules": rules })))
        else {
            return vec![];
        };
        let remarks = of_rules(examinee, &seen, &format!("the tool `{}`", call.name));
        let is_own = |(remark, finding): (Remark, Option<Finding>)| {
            let Some(finding) = finding else { return Some(remark) };
            let file = files.iter().find(|file| file.name == finding.subject)?;
            let is_aside = finding.fate.starts_with("lacks")
                && !finding.evidence.is_some_and(|lost| lost.contains(WORDS[1]));
            Some(remark.at(&file.at).doubted(
                is_aside.then_some("It holds nothing that the user gave, so that may be meant."),
            ))
        };
        remarks.into_iter().filter_map(is_own).collect()
    };
    // Tools that write a file from one line share their way of saving it.
    let writers = all
        .iter()
        .unique_by(|(.., file)| (&file.name, &file.at.file, file.at.line))
        .unique_by(|(_, call, _)| &call.name);
    at_once(writers.filter(|_| !rules.is_empty()), play).concat()
}

/// `who` is what ran under the rules. A remark that is no rule's finding says what was unchecked.
pub fn of_rules(examinee: &Examinee, seen: &Seen, who: &str) -> Vec<(Remark, Option<Finding>)> {
    let mut remarks = Vec::new();
    let blind = |check: ExamCheck, cause: &str| {
        (
            check.unchecked(
                &who.replace([' ', '`'], "-"),
                format!("It could not be tried on {who}: {cause}"),
                "Write a scenario with this rule.",
            ),
            None,
        )
    };
    if let Some(cause) = seen.observed.trouble.as_ref().filter(|_| seen.observed.rules.is_empty()) {
        let asked = seen
            .document
            .steps
            .last()
            .and_then(|step| step["rules"].as_array())
            .into_iter()
            .flatten();
        remarks.extend(
            asked
                .filter_map(|name| ExamCheck::named(name.as_str()?))
                .map(|check| blind(check, cause)),
        );
    }
    for report in seen.observed.rules.iter().filter(|report| report.nothing_to_try.is_none()) {
        let Some(check) = ExamCheck::named(report.rule) else { continue };
        examinee.has_tried(check);
        if let Answer::Blind(cause, _) = &report.answer {
            remarks.push(blind(check, cause));
        }
        for finding in report.answer.findings() {
            let subject = finding.id.splitn(3, '.').last().unwrap_or_default().trim_matches('"');
            let subject = subject.trim_start_matches("~/.hermes/").replace(':', "-");
            let guard = seen.document.clone().ending(json!({ "rules": [report.rule] }));
            let remark =
                check.finding(&subject, format!("After {who}, {}.", finding.describe()), guard);
            let (effect, fix) = advice(check, finding);
            remarks.push((remark.effect(effect).fix(fix), Some(finding.clone())));
        }
    }
    remarks
}

fn advice(check: ExamCheck, finding: &Finding) -> (&'static str, &'static str) {
    match check {
        ExamCheck::FullDisk if finding.fate.starts_with("lacks") => {
            ("The work is lost, and reported as done.", "Let a failed write fail the call.")
        }
        ExamCheck::Kill | ExamCheck::FullDisk => ("What the file held before is lost.", STAGE),
        ExamCheck::DamagedInput => (
            "One bad byte costs the user all that the file held.",
            "If the file is there and cannot be read, refuse, or keep a copy of it.",
        ),
        ExamCheck::Repeatable => {
            ("Each run leaves more behind.", "Look for what is there before you add it.")
        }
        ExamCheck::Settings => (
            "Hermes reads other settings than the user wrote.",
            "Change the config with `hermes config set`, or with a YAML library.",
        ),
        ExamCheck::Secrets => (
            "Others can read the key.",
            "Give such a file mode 600 before you write it, and print no key.",
        ),
        _ => ("The profiles share that data.", "Use the folder of `hermes config path`."),
    }
}
