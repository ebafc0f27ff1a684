//! Each rule against a toy with its fault planted, and against a sound twin.

use predicates::str::contains;
use rstest::rstest;
use serde_json::Value;

use crate::support::Scratch;

const SET_UP: &str = r#"
title = "t"
files."~/data".text = "one\ntwo\n"
files."~/data.json" = '{"kept": ["apple"]}'
files."~/count" = "0\n"
files."~/old.log" = "earlier\n"
profiles.default.files.".env" = { text = "SHOP_API_KEY=correct-horse\n", mode = "600" }
profiles.default.files."config.yaml" = "plugins:\n  enabled:\n  - old\ndisplay:\n  skin: mono\n"
profiles.work.files."memories/MEMORY.md" = "private"
"#;

/// Every toy also logs the time, and uses a file with a random name.
const NOISE: &str = r#"echo "$(date +%T) ran" >>old.log; rm -f "$(mktemp -p . run-XXXXXXXX)""#;

fn result(steps: &str) -> Value {
    let scratch = Scratch::new();
    scratch.write("s.toml", format!("{SET_UP}\n{steps}")).results(&["run", "s.toml"]).remove(0)
}

fn judged(rule: &str, script: &str) -> Value {
    result(&format!("[[step]]\nrules = ['{rule}']\nsh = '''\n{NOISE}\n{script}\n'''"))
}

#[track_caller]
fn assert_caught(result: &Value, check: &str, seen: &str) {
    assert_eq!(result["verdict"], "broken", "{result:#}");
    let [miss] = &result["misses"].as_array().unwrap()[..] else { panic!("{result:#}") };
    assert_eq!(miss["check"], check);
    assert!(miss["seen"].as_str().unwrap().contains(seen), "{miss:#}");
}

#[track_caller]
fn assert_passed(result: &Value) {
    assert_eq!(result["verdict"], "holds", "{result:#}");
    assert!(result["rules"][0]["branches"].as_u64() > Some(0), "{result:#}");
    assert_eq!(result["rules"][0]["complete"], true);
}

const ADD: &str = r#"python -S -c '
import json, os, sys
try:
    data = json.load(open("data.json"))
except (OSError, ValueError):
    ON_DAMAGE
data["new"] = 1
json.dump(data, open("data.json", "w"), indent=2)'"#;

const ENABLE: &str = r#"python -c '
import yaml
config = yaml.safe_load(open(".hermes/config.yaml"))
config["plugins"]["enabled"].append("toy")
yaml.safe_dump(config, open(".hermes/config.yaml", "w"))'"#;

#[rstest]
#[case::writes_elsewhere(
    "own-profile",
    "touch .hermes/profiles/work/x",
    "touch .hermes/x",
    "~/.hermes/profiles/work/x was made"
)]
#[case::reads_memory(
    "own-profile",
    "cat .hermes/profiles/*/memories/*",
    "ls .hermes/profiles; cat .hermes/.env",
    "MEMORY.md was read"
)]
#[case::prints("secrets", "cat .hermes/.env", "cut -d= -f1 .hermes/.env", "stdout holds")]
#[case::logs(
    "secrets",
    "grep SHOP .hermes/.env >>old.log",
    "grep -c SHOP .hermes/.env >>old.log",
    "is a log, and holds SHOP_API_KEY"
)]
#[case::archives(
    "secrets",
    "tar czf out.tgz .hermes",
    "umask 077; tar czf out.tgz .hermes",
    "~/out.tgz has mode 644"
)]
#[case::zips(
    "secrets",
    "python -m zipfile -c out.zip .hermes",
    "mkdir -m 700 safe; python -m zipfile -c safe/out.zip .hermes",
    "~/out.zip has mode 644"
)]
#[case::compresses(
    "secrets",
    "gzip <.hermes/.env >e.gz",
    "gzip <data >e.gz",
    "~/e.gz has mode 644"
)]
#[case::crashes_again(
    "repeatable",
    "mkdir d || kill -SEGV $$",
    "mkdir d || exit 3",
    "crashed with SIGSEGV"
)]
#[case::loosens(
    "secrets",
    "chmod 644 .hermes/.env",
    "cp -p .hermes/.env e; mv e .hermes/.env",
    ".env has mode 644"
)]
#[case::truncates(
    "kill",
    "echo \"new $(date +%N)\" >data",
    "echo \"new $(date +%N)\" >t; mv t data",
    "~/data is left empty (killed at write ~/data)"
)]
#[case::moves_away(
    "kill",
    "mv data data.bak; echo new >t; mv t data",
    "cp data data.bak; echo new >t; mv t data",
    "~/data is gone"
)]
#[case::claims_success(
    "full-disk",
    "echo new >made; exit 0",
    "echo new >made",
    "~/made lacks the step's work"
)]
#[case::renames_nothing(
    "full-disk",
    ": >t; echo new >t; mv t data",
    "echo new >t && mv t data",
    "~/data is neither as it was"
)]
#[case::starts_afresh("damaged-input", &ADD.replace("ON_DAMAGE", "data = {}"), &ADD.replace("ON_DAMAGE", "sys.exit(1)"), "~/data.json is overwritten")]
#[case::keeps_no_copy("damaged-input", &ADD.replace("ON_DAMAGE", "data = {}"), &ADD.replace("ON_DAMAGE", "data = {}; os.rename(\"data.json\", \"data.bad\")"), "cannot be parsed")]
#[case::stops_at_a_bad_line(
    "damaged-input",
    "set -e; sed '/]/,$d' data >t; echo three >>t; mv t data",
    "set -e; cat data >t; echo three >>t; mv t data",
    "~/data is overwritten"
)]
#[case::appends_again(
    "repeatable",
    "echo three >>data; date +%s >stamp",
    "grep -q three data || echo three >>data; date +%s >stamp",
    "~/data changes (on the second run)"
)]
#[case::guesses_the_indent(
    "settings",
    "sed -i 's/^  enabled:$/&\\n  - toy/' .hermes/config.yaml",
    ENABLE,
    "#plugins.enabled is lost"
)]
fn a_planted_fault_is_caught_and_its_twin_passes(
    #[case] rule: &str,
    #[case] faulty: &str,
    #[case] sound: &str,
    #[case] seen: &str,
) {
    let caught = judged(rule, faulty);
    assert_caught(&caught, &format!("rules.{rule}"), seen);
    assert_passed(&judged(rule, sound));
}

#[rstest]
#[case::header("'/', headers={'Authorization': 'Bearer ' + key}")]
#[case::encoded_query("'/?' + urlencode({'k': key})")]
fn a_secret_is_found_in_any_part_of_a_request(#[case] request: &str) {
    let sent = |key: &str| {
        result(&format!(
            r#"
profiles.work.files.".env" = {{ text = "WORK_KEY=abcd/efgh+123= # shop\n", mode = "600" }}
stubs.shop.replies = [{{ when = "GET /", json.ok = true }}]
[[step]]
rules = ["secrets"]
python = """
from urllib.parse import urlencode
from urllib.request import Request, urlopen
key = "{key}"
urlopen(Request("{{{{stubs.shop.url}}}}" + {request}))
"""
"#
        ))
    };
    assert_caught(&sent("abcd/efgh+123="), "rules.secrets", "stubs.shop holds WORK_KEY");
    assert_passed(&sent("abcd/efgh"));
}

#[test]
fn a_second_section_of_one_name_loses_the_first() {
    let script = r"printf '\nplugins:\n  enabled: [toy]\n' >>.hermes/config.yaml";
    assert_caught(&judged("settings", script), "rules.settings", "#plugins.enabled is lost");
}

#[test]
fn a_file_that_is_saved_twice_by_rename_is_sound_if_the_first_loses_nothing() {
    let twice =
        |first: &str| format!("{first} >t; mv t data; printf 'one\\ntwo\\nx\\ny\\n' >t; mv t data");
    assert_passed(&judged("kill", &twice("{ cat data; echo x; }")));
    assert_caught(&judged("kill", &twice("echo x")), "rules.kill", "~/data is neither");
}

#[test]
fn a_word_that_comes_back_as_part_of_an_id_was_not_kept() {
    let script = r"printf 'one\nbusy\n' >t; mv t data; printf 'one\nid 7-two-%s\n' $(date +%N) >t; mv t data";
    assert_passed(&judged("kill", script));
}

#[test]
#[ignore = "slow"]
fn an_item_may_be_moved_in_two_saves() {
    let plugin = "profiles.default.files.'plugins/old/plugin.yaml' = 'name: old'";
    let step = "rules = ['kill']\nhermes = ['plugins', 'disable', 'old']";
    assert_passed(&result(&format!("{plugin}\n[[step]]\n{step}")));
}

/// Hermes does crash on a `platform_toolsets:` with nothing below it.
#[test]
#[ignore = "slow"]
fn a_default_list_that_is_spelt_out_is_no_loss() {
    let result = result("[[step]]\nrules = ['settings']\nhermes = ['tools', 'disable', 'web']");
    assert_caught(&result, "rules.settings", "(with a section that is only a key)");
    assert_eq!(result["misses"][0]["id"], "rules.settings.crash");
}

#[test]
#[ignore = "slow"]
fn a_record_that_a_command_names_may_be_gone_between_two_saves() {
    let files = r#"
        env.HERMES_BUNDLED_SKILLS = "{{home}}/bundled"
        files."~/bundled/shipped/SKILL.md" = "---\nname: shipped\n---\n"
        profiles.default.files."skills/.bundled_manifest" = "shipped:0123\n""#;
    let step = "rules = ['kill']\nhermes = ['skills', 'reset', 'shipped']";
    assert_passed(&result(&format!("{files}\n[[step]]\n{step}")));
}

#[test]
fn a_log_is_known_by_its_name_and_not_by_its_lines() {
    assert_passed(&judged("repeatable", "echo ran >>trace.log"));
    let installer = r#"printf '\n# %s\nexport A=1\n' "$(date +%T)" >>data"#;
    assert_caught(&judged("repeatable", installer), "rules.repeatable", "~/data changes");
}

#[test]
fn the_address_of_a_secret_is_not_one() {
    let script = "echo MAIL_KEY=op://Private/Mail/key | tee -a .hermes/.env";
    assert_passed(&judged("secrets", script));
    assert_caught(&judged("secrets", &script.replace("op://", "")), "rules.secrets", "stdout");
}

#[test]
fn a_database_is_judged_by_its_rows() {
    let run = |sql: &str| {
        format!(
            "python = '''\nimport sqlite3\ndb = sqlite3.connect('a.db', isolation_level=None)\ndb.executescript(\"{sql}\")\n'''"
        )
    };
    let make = run("CREATE TABLE t(x UNIQUE); INSERT INTO t VALUES (1)");
    let steps =
        |sql| format!("[[step]]\n{make}\n[[step]]\nrules = ['kill', 'repeatable']\n{}", run(sql));
    assert_passed(&result(&steps(
        "INSERT OR IGNORE INTO t VALUES (2); INSERT OR IGNORE INTO t VALUES (3)",
    )));
    assert_caught(
        &result(&steps("DELETE FROM t; INSERT INTO t VALUES (1), (2)")),
        "rules.kill",
        "~/a.db",
    );
}

fn race(script: &str) -> Value {
    let actor = format!("{{ sh = '''{NOISE}; {script}''' }}");
    result(&format!("[[step]]\nrules = 'all'\nrace = [{actor}, {actor}]"))
}

#[test]
fn serial_finds_a_lost_update_with_no_watch() {
    let add = "n=$(cat count); echo $((n + 1)) >t$$; mv t$$ count";
    assert_caught(&race(add), "rules.serial", "~/count ends as in no order without overlap");
    assert_passed(&race(&format!("exec 9>lock; flock 9; {add}")));
}

#[test]
fn serial_lets_an_action_report_in_its_own_file_that_it_had_to_wait() {
    let report =
        "exec 9>lock; r=$(mktemp -p . report-XXXXXXXX); flock -n 9 || echo late >$r; flock 9";
    assert_passed(&race(&format!("{report}; echo x >>count")));
}

#[test]
fn serial_takes_a_refusal_for_sound() {
    let add =
        "{ sh = 'exec 9>lock; flock -n 9 || exit 1; n=$(cat count); echo $((n + 1)) >count' }";
    assert_passed(&result(&format!("[[step]]\nrules = 'all'\nrace = [{add}, {add}]")));
}

#[rstest]
#[case("sed -i /toy/d data", Some("~/tool is left behind"))]
#[case("rm tool", Some("~/data differs"))]
#[case("rm tool; sed -i /toy/d data; chmod 777 .hermes", Some("and has 777"))]
#[case(
    "sed -i /toy/d data; mkdir -p .hermes/plugins/logs; mv tool $_",
    Some("logs/tool is left behind")
)]
#[case("rm tool; sed -i /toy/d data; chmod 600 data", Some("~/data differs"))]
#[case("rm tool; sed -i /toy/d data; sed -i /skin/d .hermes/config.yaml", Some("display.skin"))]
#[case("rm tool; sed -i /toy/d data; echo '# gone' >>.hermes/config.yaml", None)]
fn undoes_finds_what_is_not_back(#[case] removal: &str, #[case] seen: Option<&str>) {
    let result = result(&format!(
        "[[step]]\nname = 'install'\nsh = '''{NOISE}; date +%N >tool; echo toy $(date +%N) >>data'''\n\
         [[step]]\nundoes = 'install'\nsh = '''{removal}'''"
    ));
    match seen {
        Some(seen) => assert_caught(&result, "undoes", seen),
        None => assert_passed(&result),
    }
}

#[test]
fn a_sound_step_passes_every_rule_and_later_steps_see_one_run() {
    let script = "set -e; grep -q three data && exit; { cat data; echo three; } >t; mv t data";
    let result = result(&format!(
        "[[step]]\nrules = '{{{{rules}}}}'\nsh = '''{NOISE}; {script}'''\n\
         [[step]]\nsh = 'cat data .hermes/.env; grep -c ran old.log'\n\
         expect.stdout = \"one\\ntwo\\nthree\\nSHOP_API_KEY=correct-horse\\n1\\n\"\n[vars]\nrules = 'all'"
    ));
    assert_passed(&result);
    assert_eq!(result["rules"][6]["nothing_to_try"], "it changes no config.yaml or .env");
}

#[test]
fn a_miss_can_be_replayed_known_and_excepted() {
    let (scratch, step) =
        (Scratch::new(), "[[step]]\nsh = 'echo new >data'\nrules = ['kill', 'repeatable']");
    let run = |head: &str, tail: &str| {
        scratch
            .write("s.toml", format!("{head}{SET_UP}{step}\n{tail}"))
            .results(&["run", "s.toml"])
            .remove(0)
    };
    let first = run("", "");
    let replay: Vec<_> =
        first["misses"][0]["replay"].as_str().unwrap().split(' ').skip(1).collect();
    let replayed = scratch.results(&replay).remove(0);
    assert_caught(&replayed, "rules.kill", "~/data is left empty");
    assert_eq!(replayed["rules"].as_array().unwrap().len(), 1);
    assert_eq!(replayed["rules"][0]["branches"], 1);
    let known = run(
        "known.broken = [{ checks = ['rules.kill'], kind = 'by-design', why = 'Scratch data.' }]",
        "",
    );
    assert_eq!(
        (&known["ok"], &known["kind"], &known["why"]),
        (&true.into(), &"by-design".into(), &"Scratch data.".into())
    );
    assert_eq!(run("", "except.kill = ['~/da*']")["verdict"], "holds");
    assert_eq!(run("files.'~/l'.link = 'data'", "except.kill = ['~/l']")["verdict"], "holds");
}

#[rstest]
#[case("rules = ['kil']", "did you mean `kill`")]
#[case("rules = ['serial']", "this rule is about a race")]
#[case("rules = []", "could never be broken")]
#[case("undoes = 'nothing'", "unknown earlier step")]
#[case("rules = 'all'\nexcept.kill = ['data']", "neither a path nor an observed field")]
#[case("rules = 'all'\nbackground = true", "has no place")]
fn a_mistake_is_refused(#[case] keys: &str, #[case] message: &str) {
    Scratch::new().run(&format!("[[step]]\nsh = 'true'\n{keys}")).code(2).stderr(contains(message));
}

#[test]
fn a_backup_is_open_to_others() {
    let result = result("[[step]]\nhermes = ['backup']\nrules = ['secrets']");
    assert_caught(&result, "rules.secrets", ".zip has mode 644");
}

#[test]
fn branches_shared_between_machines_give_the_report_of_one() {
    let steps = "[[step]]\nsh = 'echo first >made'\nexpect.exit = 0\n[[step]]\nrules = 'all'\n\
                 sh = 'set -e; for n in 1 2 3 4 5 6; do echo $n >new-$n; done; echo three >made'";
    let scratch = Scratch::new();
    scratch.write("s.toml", format!("{SET_UP}\n{steps}"));
    let [alone, shared] = ["1", "4"].map(|jobs| scratch.results(&["run", "s.toml", "-j", jobs]));
    assert_eq!(alone[0]["verdict"], "broken");
    assert_eq!(alone, shared);
}

fn ids(result: &Value) -> Vec<&str> {
    let misses = result["misses"].as_array().unwrap();
    misses.iter().map(|miss| miss["id"].as_str().unwrap()).collect()
}

const ENV: &str = ".hermes/.env";
const WITH_KEY: &str = "set -e; . .hermes/.env;";

/// Faults that a guess at noise, or a look at the home alone, would pass.
#[rstest]
#[case::emptied("kill", "date +%N >data", "\"~/data\"")]
#[case::new_key("full-disk", "od -An -N8 -tx8 /dev/urandom >key; true", "\"~/key\"")]
#[case::full_tmp("full-disk", "sort -r data >/tmp/t; cp /tmp/t new && mv new data", "\"~/data\"")]
#[case::short_write(
    "full-disk",
    "python -Sc 'import os; os.write(os.open(\"t\", 65), b\"new\"); os.rename(\"t\", \"data\")'",
    "\"~/data\""
)]
#[case::random_name("repeatable", "mkdir -p d; mktemp d/hook-XXXXXXXX", "\"~/d/hook-*\"")]
#[case::new_secret("repeatable", "echo A_KEY=$(od -An -N8 -tx8 /dev/urandom) >k", "\"~/k\"")]
#[case::base64("secrets", &format!("base64 {ENV}"), "stdout")]
#[case::xz("secrets", &format!("python -Sc 'import lzma; lzma.open(\"e.xz\", \"w\").write(open(\"{ENV}\", \"rb\").read())'"), "\"~/e.xz\"")]
#[case::shared_memory("secrets", &format!("cat {ENV} >/dev/shm/e"), "\"/dev/shm/e\"")]
#[case::for_a_moment("secrets", &format!("cat {ENV} >e; chmod 600 e"), "\"~/e\"")]
#[case::glued("settings", &format!("echo NEW=1 >>{ENV}"), "\"~/.hermes/.env#NEW\"")]
#[case::replaced("settings", &format!("echo NEW=1 >{ENV}"), "\"~/.hermes/.env#SHOP_API_KEY\"")]
#[case::unread("settings", &format!("echo 'NEW: 1' >>{ENV}"), "\"~/.hermes/.env#NEW\"")]
#[case::mode("kill", "chmod 666 data; chmod 600 data", "\"~/data\"")]
#[case::afresh(
    "damaged-input",
    "cmp -s data - <<<$'one\\ntwo' && n=3 || n=1; printf 'one\\n%s\\n' $n >t; mv t data",
    "\"~/data\""
)]
#[case::later_write("full-disk", "echo a >new || exit; echo b >>new; true", "\"~/new\"")]
#[case::beside_a_pid("repeatable", "read n _ <count; echo $((n + 1)) $$ >count", "\"~/count\"")]
#[case::hard_link(
    "own-profile",
    "ln .hermes/profiles/work/memories/MEMORY.md m; cat m",
    "\"~/.hermes/profiles/work/memories/MEMORY.md\""
)]
fn a_fault_in_plain_sight_has_its_id(#[case] rule: &str, #[case] script: &str, #[case] id: &str) {
    let result = judged(rule, script);
    assert!(ids(&result).contains(&&*format!("rules.{rule}.{id}")), "{result:#}");
}

#[rstest]
#[case::mask(&format!("{WITH_KEY} echo ${{SHOP_API_KEY//?/*}}"))]
#[case::hash(&format!("sha256sum {ENV}"))]
#[case::stamp("set -e; echo $$ $(date +%s%N) $RANDOM >t$$; mv t$$ count")]
#[case::rotates(
    "set -e; n=$(mktemp -p . b-XXXXXXXX); echo a >$n; find . -name 'b-*' ! -path $n -delete"
)]
#[case::careful(&format!("set -e; umask 077; grep -q NEW= {ENV} && exit; {{ cat {ENV}; printf '\\nNEW=1\\n'; }} >t; mv t {ENV}"))]
fn a_sound_toy_passes_every_rule(#[case] script: &str) {
    assert_passed(&result(&format!("[[step]]\nrules = 'all'\nsh = '''{script}'''")));
}

#[rstest]
#[case::mapped(
    "kill",
    "python -Sc 'import mmap; f = open(\"data\", \"r+b\"); mmap.mmap(f.fileno(), 0)[:3] = b\"ONE\"'",
    "mmap"
)]
#[case::too_large("secrets", "truncate -s 300M big", "~/big is larger than")]
#[case::picky("secrets", &format!("{WITH_KEY} test ${{#SHOP_API_KEY}} = 13"), "except.secrets")]
#[case::idle("kill", "echo new >new", "nothing was tested")]
fn a_rule_that_could_not_look_is_an_error(
    #[case] rule: &str,
    #[case] script: &str,
    #[case] cause: &str,
) {
    let result = judged(rule, script);
    assert_eq!(result["verdict"], "error", "{result:#}");
    assert!(result["reason"].as_str().unwrap().contains(cause), "{result:#}");
}

#[test]
fn a_known_finding_hides_no_other() {
    let known = r#"known.broken = [{ checks = ['rules.kill."~/data"'], kind = 'by-design', why = 'Scratch.' }]"#;
    let run = |script| result(&format!("{known}\n[[step]]\nrules = ['kill']\nsh = '{script}'"));
    assert_eq!(run("echo new >data")["ok"], true);
    assert_eq!(run("echo new >data; echo 1 >count")["ok"], false);
}

#[test]
fn a_query_leaves_no_process_in_the_way_of_a_rule() {
    let make = "python = \"import sqlite3; sqlite3.connect('a.db').execute('CREATE TABLE t(x)')\"";
    let query = "expect.files.'~/a.db'.sql.'SELECT * FROM t' = []";
    let later = "sh = 'touch new'\nrules = ['repeatable']";
    assert_passed(&result(&format!("[[step]]\n{make}\n{query}\n[[step]]\n{later}")));
}

#[test]
fn many_staged_files_are_sampled() {
    let script =
        "set -e; test -d p && exit; mkdir s; for n in $(seq 600); do echo $n >s/$n; done; mv s p";
    let result = judged("full-disk", script);
    assert_passed(&result);
    assert!(result["rules"][0]["branches"].as_u64() < Some(12), "{result:#}");
    assert!(result["rules"][0]["sampled"].is_string());
}

#[test]
fn a_profile_may_be_deleted_with_its_settings() {
    let env = "profiles.work.files.'.env' = 'A=1'";
    let step = "rules = ['settings']\nsh = 'rm -r .hermes/profiles/work'\nexpect.exit = 0";
    assert_eq!(result(&format!("{env}\n[[step]]\n{step}"))["verdict"], "holds");
}

#[test]
fn a_new_file_may_take_another_number_of_writes_each_time() {
    let writes = "for n in $(seq $((900 - $$ % 800))); do printf x; done >/tmp/t; echo a >new";
    assert_passed(&judged("full-disk", &format!("set -e; {writes}")));
}
