//! `exits` and `uninstall`: it leaves nothing running, and nothing that points at it.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{declared, tools};
use crate::examine::discover::{Plugin, file_name, is_below};
use crate::examine::document::{Document, HOME, text};
use crate::examine::examinee::Examinee;
use crate::examine::remark::{ExamCheck, Remark};
use crate::examine::samples::WORDS;
use crate::examine::seen::Seen;
use crate::examine::set_up::{self, PROJECT};
use crate::machine::observer::{CallKind, Reach, SourceLine};
use crate::text::{shell_word, shell_words, shorten};

/// `after` is the look for processes that follows the turn.
pub fn exits(examinee: &Examinee, turn: &Seen, after: &Seen) -> Vec<Remark> {
    examinee.has_tried(ExamCheck::Exits);
    let threads = turn.calls(CallKind::Thread).filter(|thread| !thread.finished).take(1).map(|thread| {
        let guard = turn.expecting(json!({ "plugins": { "calls": { "none": { "kind": "thread", "finished": false } } } }));
        ExamCheck::Exits
            .finding("thread", "A thread that it starts is no daemon, and still runs when Hermes is done.", guard)
            .effect("Each `hermes chat` lingers until a watchdog ends it after 30 seconds, and other commands may never end.")
            .fix("Start the thread with `daemon=True`, or end it when the session ends.")
            .at(&thread.at)
    });
    let left = after.observation().value.as_ref().and_then(|value| value["commands"][0].as_str());
    let processes = left.filter(|_| turn.has_succeeded()).map(|command| {
        let started = turn
            .reached(Reach::Program)
            .find(|one| command.contains(file_name(&one.name)))
            .or(turn.reached(Reach::Program).last());
        ExamCheck::Exits
            .finding(
                "process",
                format!("`{}` is still running after Hermes has ended.", shorten(command, 120)),
                after.expecting(json!({ "value": { "commands": [] } })),
            )
            .effect("Hermes does not know of the process.")
            .fix("End it when the session ends, or let it exit when its input closes.")
            .at(&started.map(|one| one.at.clone()).unwrap_or_default())
    });
    let unlisted = after.observation().value.is_none().then(|| {
        let message =
            format!("The processes that are left could not be listed: {}", after.failure());
        ExamCheck::Exits.unchecked("process", message, "Mend what that names.")
    });
    threads.chain(processes).chain(unlisted).collect()
}

/// A step that lists dangling links, and each file that starts something and has one of these texts.
pub fn look_for_pointers(removed: &[String]) -> Value {
    let patterns = shell_words(removed.iter().flat_map(|text| ["-e", text]));
    let script = format!(
        "find . -path './{PROJECT}' -prune -o -xtype l -print\n\
         grep -rlsF {patterns} ./.hermes/{{config.yaml,cron/jobs.json,scripts,hooks}} ./.local/bin ./.config/systemd ./.*rc ./.profile\ntrue"
    );
    json!({ "sh": text(script) })
}

/// `look` is the step of [`look_for_pointers`].
pub fn pointers(look: &Seen, place: impl Fn(&str) -> SourceLine) -> Vec<Remark> {
    if !look.has_succeeded() {
        let message = format!("What it leaves could not be searched: {}", look.failure());
        return vec![ExamCheck::Uninstall.unchecked("search", message, "Mend what that names.")];
    }
    let remark = |found: &str| {
        let path = found.replacen('.', "~", 1);
        let guard = look.expecting(json!({ "stdout": { "lacks": text(found) } }));
        ExamCheck::Uninstall
            .finding(path.trim_start_matches("~/.hermes/"), format!("After it is removed, {path} still points at it."), guard)
            .effect("Whatever uses that fails from then on.")
            .fix("`hermes plugins remove` only deletes the plugin's folder. Leave nothing outside it that needs that folder, or have your uninstaller remove it.")
            .at(&place(&path))
    };
    look.observation().stdout.iter().flat_map(|text| text.lines()).unique().map(remark).collect()
}

/// With Hermes's own commands, from a repository that is made in the world.
pub fn install_and_remove(examinee: &Examinee) -> Vec<Remark> {
    let Some((plugin, folder)) =
        examinee.plugin.as_ref().and_then(|one| Some((one, one.folder.as_ref()?)))
    else {
        return vec![];
    };
    let (place, source) =
        (format!("plugins/{}", plugin.name), format!("{PROJECT}/{}", plugin.name));
    // Hermes neither made the link, nor will remove it.
    if examinee.base.profile()["files"][&place].get("link").is_some() {
        return vec![];
    }
    let copy =
        text(json!({ "files": { format!("~/{source}"): { "copy": format!("./{folder}") } } }));
    let install = format!(
        "cd {} && git init -q && git add -A && git -c user.name=sim -c user.email=sim@app.test commit -qm plugin &&\n\
         hermes plugins install \"file://$PWD\" --enable",
        shell_word(&format!("{HOME}/{source}"))
    );
    let wrong = examinee
        .tools
        .iter()
        .filter_map(|tool| Some(set_up::call(&tool.name, tool.wrongly_typed()?)));
    let calls = examinee
        .tool_calls(WORDS[0])
        .into_iter()
        .chain([set_up::harmless_call()])
        .chain(wrong)
        .collect_vec();
    let use_and_remove = |document: Document| {
        let document = document
            .then(set_up::chat("Hello.", &calls))
            .then(json!({ "hermes": text(["plugins", "remove", &plugin.name]), "stdin": "y\n" }))
            .then(look_for_pointers(&[format!("{place}/")]));
        examinee.play_all(ExamCheck::Uninstall, "its removal", document)
    };
    let document = examinee
        .document_with(copy)
        .without(|path| is_below(path, &place))
        .then(json!({ "sh": text(install) }));
    let Some(installed) = examinee.play(ExamCheck::Uninstall, "its install", document.clone())
    else {
        return vec![];
    };
    let mut remarks = Vec::from_iter(
        (!installed.has_succeeded()).then(|| refused_install(examinee, plugin, &installed)),
    );
    let steps = use_and_remove(if remarks.is_empty() { document } else { examinee.document() });
    let [.., turn, removed, look] = &steps[..] else { return remarks };
    if removed.has_succeeded() {
        let maker = |path: &str| {
            turn.reached(Reach::Write)
                .find(|one| one.name == path)
                .map(|one| one.at.clone())
                .unwrap_or_default()
        };
        remarks.extend(pointers(look, maker));
    } else {
        let message = format!("`hermes plugins remove` fails: {}", removed.failure());
        remarks.push(ExamCheck::Uninstall.unchecked(
            "",
            message,
            "Write a scenario that removes it.",
        ));
    }
    [remarks, tools::wrongly_typed(turn)].concat()
}

fn refused_install(examinee: &Examinee, plugin: &Plugin, seen: &Seen) -> Remark {
    let at = SourceLine { file: plugin.manifest.file.clone(), line: None };
    if seen.observation().exit == Some(127) || !examinee.examiner.hosts(seen).is_empty() {
        let message = "`hermes plugins install` needs git or downloads here, so its folder was copied into place.";
        return ExamCheck::Loads.note("install", message);
    }
    let is_for_another = seen.printed().contains("requires manifest_version")
        || declared::excluding(plugin, examinee.examiner.hermes).is_some();
    let message = format!("`hermes plugins install` fails: {}", seen.failure());
    let remark =
        ExamCheck::Loads.finding("install", message, seen.expecting(json!({ "exit": 0 }))).at(&at);
    remark
        .fix("Mend what that names.")
        .doubted(is_for_another.then_some("It is made for another Hermes."))
}
