use proptest::prelude::*;
use rstest::rstest;
use serde_json::json;

use super::placeholder::{Piece, escape, split};
use super::*;
use crate::machine::Env;

const STEP: &str = "\n[[step]]\nsh = 'true'\nexpect.exit = 0\n";

fn parse(text: &str) -> Result<Scenario> {
    Scenario::parse("s".into(), "s.toml".into(), text.into(), None, &["linux".into()])
}

fn env_of(text: &str) -> Vec<Env> {
    let env = |case: &Template| case.bind(&Facts::stand_in(&[])).unwrap().spec.env;
    parse(text).unwrap().cases.iter().map(env).collect()
}

#[rstest]
#[case("{{a}}-{{ n }}", "x-7")]
#[case("{{nested}}", "/home/sim/x")]
#[case("{{{{a}}", "{{a}}")]
#[case("}} {a}", "}} {a}")]
#[case("${{{a}}}", "${x}")]
#[case("{{host.wsl}}!", "false!")]
#[case("{{table.key}}", "y")]
fn placeholders_expand(#[case] written: &str, #[case] expected: &str) {
    let text = format!(
        "title = 't'\nenv.V = '{written}'\nabout = '{{{{n}}}} {{{{nested}}}} {{{{table.key}}}}'\nvars = {{ a = 'x', n = 7, nested = '{{{{home}}}}/{{{{a}}}}', table.key = 'y' }}{STEP}"
    );
    assert_eq!(env_of(&text), [[("V".into(), Some(expected.into()))]]);
}

#[test]
fn a_lone_placeholder_keeps_its_type() {
    assert_eq!(
        env_of(&format!("title = 't'\nenv.V = '{{{{host.wsl}}}}'{STEP}")),
        [[("V".into(), None)]]
    );
}

#[test]
fn a_case_overlays_key_by_key() {
    let text = format!(
        "title = 't'\nenv = {{ A = '1', B = '2' }}{STEP}[[case]]\nname = 'x'\n[[case]]\nname = 'y'\nenv.B = false"
    );
    let a = ("A".to_owned(), Some("1".to_owned()));
    assert_eq!(
        env_of(&text),
        [[a.clone(), ("B".into(), Some("2".into()))], [a, ("B".into(), None)]]
    );
}

#[test]
fn vars_cannot_multiply_without_end() {
    let vars: String =
        (1..25).map(|n| format!("v{n} = '{{{{v{0}}}}}{{{{v{0}}}}}'\n", n - 1)).collect();
    let error = parse(&format!("title = 't'\n[vars]\nv0 = '{}'\n{vars}{STEP}", "x".repeat(1000)))
        .unwrap_err();
    assert!(error.to_string().contains("expand to more than 16 MiB"), "{error}");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn escaped_text_stays_text(text in "[{}a ]{0,12}") {
        let escaped = escape(&text);
        let literal = |piece| if let Piece::Text(text) = piece { Some(text) } else { None };
        prop_assert_eq!(split(&escaped).unwrap().into_iter().map(literal).collect::<Option<String>>(), Some(text));
    }

    #[test]
    fn a_written_scenario_reads_back(text in "[^\\x00]{0,12}(\\{\\{a\\}\\})?") {
        let written = json!({ "title": "t", "env": { "V": text }, "step": [{ "sh": "true", "expect": { "exit": 0 } }] });
        prop_assert_eq!(env_of(&write::to_toml(&written, "/home/sim")), [[("V".to_owned(), Some(text))]]);
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_with_its_line(at in any::<proptest::sample::Index>(), cut in 0..12usize, junk in "[\\[\\]{}=.\"'\n a\u{e9}0]{0,4}") {
        let mut text: Vec<char> = include_str!("../../../scenarios/hooks/unquoted-path.toml").chars().collect();
        let at = at.index(text.len() - cut);
        text.splice(at..at + cut, junk.chars());
        if let Err(error) = parse(&String::from_iter(text)) {
            prop_assert!(error.to_string().contains("--> s.toml:"), "{}", error);
        }
    }
}
