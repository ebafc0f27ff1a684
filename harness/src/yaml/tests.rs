use rstest::rstest;
use serde_json::{Value, json};

use super::*;

fn keys() -> Value {
    json!({ "model": { "provider": "custom", "size": 2 }, "extra": { "inner": { "on": false } } })
}

#[rstest]
#[case::empty("")]
#[case::comments("# one\n\n# two")]
#[case::markers("---\n# nothing\n...\n")]
#[case::marker_alone("---")]
#[case::null("null\n")]
#[case::null_after_marker("--- ~\n")]
#[case::directive("%YAML 1.1\n---\na: 1\n...\n")]
#[case::no_final_newline("a: |\n  text")]
#[case::byte_order_mark("\u{feff}a: caf\u{e9}\r\nmodel:\r\n    name: x\r\n")]
#[case::mark_alone("\u{feff}")]
#[case::indented("   a: 0640\n   model:\n    # why\n    name: off\n")]
#[case::left_out("model: # none yet\nextra:\n  inner:\nz:\n- \n- 1\n")]
#[case::left_out_at_the_end("model:")]
#[case::nulls("model: ''\nextra: ~\n")]
#[case::null_leaf("model:\n  provider:\n  size: !!null\n")]
#[case::flow("model: {name: x, }\nextra: { }\n")]
#[case::flow_left_out("{model, extra: }")]
#[case::json("{\n  \"a\": 1e3,\n  \"model\": {\"name\": null}\n}\n")]
#[case::empty_json("{}")]
#[case::repeated("model: {provider: custom}\nmodel:\n  name: x\n")]
#[case::alias("base: &b {name: 12:30, 1: [~, 'no'], inner: {a: !!str 1}}\nmodel: *b\nextra: *b\n")]
#[case::anchor("model: &m\n  name: |+\n    x\n\nother: *m\n")]
#[case::anchor_in_flow("{model: &m {name: x}, other: *m}")]
#[case::anchor_inside("extra:\n  inner: &m\n    a: >\n      x\n  other: *m")]
#[case::unused_anchor("&root\nmodel: &m\n  &k name: x\nextra: &e\n")]
#[case::merged_section("base: &b\n  model: {name: x}\n<<: *b\n")]
#[case::merged_keys("base: &b {provider: mine, size: ~}\nmodel:\n  <<: *b\n")]
#[case::explicit_key("? a\n: 1\n")]
#[case::tagged("--- !!map\n!!str a: 1\n")]
fn keys_are_lent_and_taken_back_in_any_layout(#[case] original: &str) {
    let loan = lend(original, &keys()).unwrap().unwrap();
    let lent = parse(&loan.text).unwrap();
    assert_eq!((&lent["model"]["size"], &lent["extra"]["inner"]["on"]), (&json!(2), &json!(false)));
    for (key, value) in loan.before.as_object().into_iter().flatten() {
        assert!(keys().get(key).is_some() || lent[key] == *value, "{}", loan.text);
    }
    for appended in ["", "\nmodel:\n  provider: custom\n", "  more: 1\n"] {
        assert_eq!(
            loan.take_back(&(loan.text.clone() + appended)),
            format!("{original}{appended}")
        );
    }
    let edited = |text: &str| format!("# edited\n{}", text.trim_start_matches('\u{feff}'));
    assert_eq!(loan.take_back(&edited(&loan.text)), edited(original));
}

#[test]
fn json_stays_json() {
    let loan = lend(r#"{"model": {"name": "x"}, "extra": null}"#, &keys()).unwrap().unwrap();
    assert_eq!(serde_json::from_str::<Value>(&loan.text).unwrap(), parse(&loan.text).unwrap());
}

#[rstest]
#[case::block(
    "a: 1\n",
    "a: 010 # mine\nmodel:\n  provider: custom\n  size: 2\nz: on\n",
    "a: 010 # mine\nz: on\n"
)]
#[case::new_key("", "model:\n  name: x\n  provider: custom\n  size: 2", "model:\n  name: x\n")]
#[case::changed_value("", "model: {provider: other, size: 2}\n", "model: {provider: other}\n")]
#[case::flow("", "{model: {provider: custom, size: 2}, a: 1, extra: {inner: {on: no}}}", "{a: 1}")]
#[case::only_lent("", "model:\n  provider: custom\n  size: 2\n", "{}\n")]
#[case::was_empty(
    "model: ''\n",
    "a: 1\nmodel:\n  provider: custom\n  size: 2\n",
    "a: 1\nmodel: ''\n"
)]
#[case::was_braces("model: {}\n", "a: 1\nmodel:\n  provider: custom\n", "a: 1\nmodel: {}\n")]
#[case::repeated("", "model: {size: 2}\na: 1\nmodel: {size: 2}\n", "a: 1\nmodel: {size: 2}\n")]
#[case::replaced_whole("a: 1\n", "- x\n", "- x\n")]
fn a_file_written_anew_loses_only_what_was_lent(
    #[case] original: &str,
    #[case] now: &str,
    #[case] left: &str,
) {
    assert_eq!(lend(original, &keys()).unwrap().unwrap().take_back(now), left);
}

#[test]
fn a_file_that_the_step_broke_loses_what_was_lent_too() {
    let loan = lend("a: 1\nmodel: ''\n", &keys()).unwrap().unwrap();
    assert_eq!(loan.take_back(&loan.text.replace("a: 1", "a: [")), "a: [\nmodel: ''\n");
}

#[test]
fn a_line_that_the_step_replaced_stays_replaced() {
    let loan = lend("model: ''\n", &keys()).unwrap().unwrap();
    let others = &loan.text[..loan.text.find("model:").unwrap()];
    assert_eq!(loan.take_back(&format!("{others}model: mine\n")), "model: mine\n");
}

#[test]
fn an_error_names_its_line_and_column() {
    let error = parse("a: 1\nb: c: d\n").unwrap_err();
    assert!(
        matches!(&error, YamlError::Invalid(text) if text.ends_with("line 2, column 5")),
        "{error}"
    );
}

#[test]
fn a_long_list_is_read() {
    assert_eq!(parse(&"- a\n".repeat(300_000)).unwrap().as_array().unwrap().len(), 300_000);
}

fn doubling(first: &str, next: &str) -> String {
    let line = |n: usize| format!("a{n}: &a{n} {}\n", next.replace('@', &format!("*a{}", n - 1)));
    format!("a0: &a0 {first}\n{}", (1..40).map(line).collect::<String>())
}

#[rstest]
#[case::aliases(doubling("x", "[@, @]"), "1000000 values")]
#[case::merges(doubling("{}", "{<<: [@, @]}"), "1000000 values")]
#[case::long_aliases(doubling(&"x".repeat(10_000), "[@, @]"), "64 MiB")]
#[case::flow("[".repeat(100_000), "200 levels")]
#[case::block("- ".repeat(100_000), "200 levels")]
#[case::circle("&a [*a]".into(), "200 levels")]
fn a_limit_is_named(#[case] text: String, #[case] limit: &str) {
    let error = parse(&text).unwrap_err();
    assert!(matches!(&error, YamlError::TooLarge(text) if text.contains(limit)), "{error}");
}

#[test]
fn what_was_written_rightly_keeps_its_layout() {
    let table = "z = [1, 1.0, 0.5, [], { a = 'x' }]\nb = { c = \"it's\", on = true, d = {} }";
    let table: toml::Table = table.parse().unwrap();
    let options = serde_saphyr::ser_options! { quote_all: true, prefer_block_scalars: false };
    let plain = serde_saphyr::to_string_with_options(&json!(table), options).unwrap();
    assert_eq!(write_toml(&table).unwrap(), plain);
}

#[rstest]
#[case("1e-7", "1.0e-7")]
#[case("1e30", "1.0e+30")]
#[case("-inf", "-.inf")]
#[case("nan", ".nan")]
#[case("-9223372036854775808", "-9223372036854775808")]
#[case("2026-01-02", "2026-01-02")]
#[case("2026-01-02 03:04Z", "2026-01-02T03:04:00Z")]
#[case("12:30:00", "\"12:30:00\"")]
fn numbers_and_dates_are_spelt_for_yaml_1_1(#[case] toml: &str, #[case] yaml: &str) {
    assert_eq!(
        write_toml(&format!("a = {toml}").parse().unwrap()).unwrap(),
        format!("a: {yaml}\n")
    );
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_is_written_so_that_it_reads_back(text in "(?s).{0,6}|[-0-9.:_<=~ \t]{0,5}|[k\u{2028}]{1020,1030}") {
        let value = json!({ &text: [&text, { &text: { "a": 1 } }] });
        proptest::prop_assert_eq!(parse(&write(&value).unwrap()).unwrap(), value);
    }

    #[test]
    fn no_text_makes_lending_panic(text in "(model|extra|[-:?,] |[\\[\\]{}#'|:\u{e9}\u{feff}]|\r?\n| |&a |\\*a|<<|---){0,12}") {
        if let Ok(Some(loan)) = lend(&text, &keys()) {
            proptest::prop_assert_eq!(loan.take_back(&loan.text), text.clone());
            loan.take_back(&format!("\n{}", loan.text));
            loan.take_back(&text);
        }
    }
}
