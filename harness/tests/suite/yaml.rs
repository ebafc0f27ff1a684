//! A step with a scripted model is lent keys, and the user's config.yaml stays the user's.

use serde_json::json;

use crate::support::Scratch;

const CONFIG: &str = "\u{feff}# Mine.\r\nodd: [0750, 1:30, y, 2e5, 2030-05-06, {7: a, no: b}]\r\n\
    twice: 1\r\ntwice: 2\r\nagent: &shared\r\n    max_turns: 3\r\nalso: *shared\r\nmodel: ''";

/// Runs `step` with a model, and expects the config to end as `left`.
fn lend_during(step: &str, mode: &str, left: &str) {
    let scenario = format!(
        r#"
        files.'~/.hermes/config.yaml' = {{ text = {config}, mode = '{mode}' }}
        files.'~/original' = {config}
        files.'~/left' = {left}
        [[step]]
        model = [{{ say = 'unused' }}]
        {step}
        [[step]]
        sh = 'cmp left .hermes/config.yaml && stat -c %a .hermes/config.yaml'
        expect.stdout = "{mode}\n"
        "#,
        config = json!(CONFIG),
        left = json!(left),
    );
    Scratch::new().run(&scenario).success();
}

#[test]
fn lent_keys_change_nothing_else_that_hermes_reads_even_in_a_read_only_file() {
    let step = r#"python = '''
import yaml
before, now = (yaml.safe_load(open(name)) for name in ("original", ".hermes/config.yaml"))
changed = [key for key in before if repr(before[key]) != repr(now[key])]
result = [changed, now["model"]["provider"], now["agent"]]
'''
expect.value = [['agent', 'model'], 'custom', { max_turns = 3, verify_on_stop = false, environment_probe = false }]"#;
    lend_during(step, "444", CONFIG);
}

#[test]
fn a_section_that_the_step_appends_stays_as_it_was_written() {
    let step = r#"sh = 'printf "\nsecurity:\n  tirith_enabled: false\n" >>.hermes/config.yaml'
expect.exit = 0"#;
    lend_during(step, "600", &format!("{CONFIG}\nsecurity:\n  tirith_enabled: false\n"));
}

#[test]
fn an_edit_in_the_middle_stays_and_the_lent_keys_go() {
    let step = "sh = 'sed -i s/0750/0700/ .hermes/config.yaml'\nexpect.exit = 0";
    lend_during(step, "644", &CONFIG.replace("0750", "0700"));
}

#[test]
fn a_turn_runs_on_such_a_config() {
    let scenario = format!(
        "files.'~/.hermes/config.yaml' = {}\n[[step]]\nchat = 'hi'\nmodel = [{{ say = 'heard' }}]\nexpect.stdout.contains = 'heard'",
        json!(CONFIG)
    );
    Scratch::new().run(&scenario).success();
}
