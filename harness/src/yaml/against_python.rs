//! Compares reading and writing with the PyYAML and the ruamel of a real Hermes, in a world.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::Dialect;
use crate::World;

/// Each answer is a list of the value, or an empty one for a text that is refused. What JSON
/// cannot hold is given as `parse` gives it.
const READ: &str = r#"
class Loader(yaml.SafeLoader):
    def construct_mapping(self, node, deep=False):
        self.flatten_mapping(node)
        return {self.construct_scalar(k): self.construct_object(v, True) for k, v in node.value}
    def construct_object(self, node, deep=False):
        value = super().construct_object(node, deep)
        if isinstance(value, set):
            return dict.fromkeys(value)
        try:
            json.dumps(value, allow_nan=False)
            assert not isinstance(value, int) or -2**63 <= value < 2**64
        except Exception:
            return node.value
        return value
def answer(text):
    try:
        return [yaml.load(text, Loader)]
    except (yaml.YAMLError, ValueError):
        return []
"#;

/// The same for ruamel, set up as Hermes sets it up.
const READ_WITH_RUAMEL: &str = r#"
import ruamel.yaml
def answer(text):
    loader = ruamel.yaml.YAML(typ="safe", pure=True)
    loader.version = (1, 1)
    try:
        value = loader.load(text)
    except (ruamel.yaml.YAMLError, ValueError, IndexError):
        return []
    try:
        json.dumps(value, allow_nan=False)
        assert not isinstance(value["a"], int) or -2**63 <= value["a"] < 2**64
    except Exception:
        return [{"a": text[3:]}]
    return [value]
"#;

/// `repr` tells 1 from 1.0 and True, and takes nan for nan.
const COMPARE: &str = r#"
def shown(value):
    if isinstance(value, dict):
        return sorted((repr(k), shown(v)) for k, v in value.items())
    return tuple(map(shown, value)) if isinstance(value, list) else repr(value)
def answer(pair):
    return shown(yaml.safe_load(pair[0])) == shown(tomllib.loads(pair[1]))
"#;

fn ask_python(definitions: &str, questions: Value) -> Vec<Value> {
    let main = "print(json.dumps([answer(q) for q in json.load(open('questions'))]))";
    let world = World::builder()
        .file("~/questions", questions.to_string())
        .file("~/ask.py", format!("import json, tomllib, yaml\n{definitions}\n{main}"));
    let output = world.build().unwrap().sh("cd; python ask.py").unwrap();
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr))
}

fn samples<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let mut runner = TestRunner::new(crate::seeded());
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

const SCALAR: &str = "[-+]?(0[xbo]?|[1-9]|\\.)[0-9_:.a]{0,4}([eE][-+]?[0-9])?|[-+]?\\.(inf|Inf|iNF|nan|NAN)\
    |(?i:yes|no|on|off|y|n|null|true)|[1-9][0-9]{17,22}|~|<<|=\
    |20[0-9]{2}-[01]?[0-9]-[0-3][0-9]([Tt ][0-2]?[0-9]:[0-6]0:[0-6]0(\\.5)?( ?Z|-5|\\+01:30)?)?";

const DOCUMENTS: [&str; 30] = [
    "",
    "# only a comment",
    "---\n...\n",
    "\u{feff}a: 1\r\nb: |\r\n  x\r\n",
    "a: 1\nb: 2\na: {c: 3}",
    "{1: a, on: b, ~: c, 2026-01-02: d, =: e}",
    "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 0, <<: [*a, *b]}\nd: {<<: *a, <<: *b}",
    "'<<': {a: 1}",
    "<<: 1",
    "[a: 1, {b}, [], c: ]",
    "[!!str 1, !!int '0x10', !!float 1, !!bool 'yEs', !!null x, ! '1', !!str ]",
    "a: !!set {b, c}",
    "a: !mine 1",
    "a: !!python/tuple [1]",
    "? [a]\n: 1",
    "a: 1\n---\nb: 2",
    "a: &x 1\nb: &x 2",
    "a: *missing",
    "a:\t1",
    "a: b\tc",
    "a: 'b\tc' # d\te\nf: |\n  g\th",
    "a: \u{1b}",
    "a: >-\n  one\n  two\n\nb: |\n  end",
    "a: [1,\n2]\nb: \"x\ny\"",
    "a:\n- \n-\n- b:\n",
    "a: b: c",
    "a: 'open",
    "url: http://x:1/#y # z",
    "a: \"\\e\\x41\\u00e9\\N\\/\"",
    "a: @b",
];

const REPEATS: [&str; 4] = [
    "a: 1\nb: 2\na: 1",
    "a: {b: 1, 'b': 2}",
    "b: &b {c: 1}\na: {<<: *b, c: 2}",
    "b: &b {c: 1}\na: {<<: *b, <<: *b}",
];

#[rstest::rstest]
#[case(Dialect::PyYaml, READ, &DOCUMENTS)]
#[case(Dialect::Ruamel, READ_WITH_RUAMEL, &REPEATS)]
fn a_text_is_read_as_hermes_reads_it(
    #[case] dialect: Dialect,
    #[case] reader: &str,
    #[case] documents: &[&str],
) {
    let mut texts = samples(SCALAR.prop_map(|scalar| format!("a: {scalar}")), 2000);
    texts.extend(documents.iter().map(|text| text.to_string()));
    let answers = ask_python(reader, json!(texts));
    assert_eq!(answers.len(), texts.len());
    let differences: Vec<_> = (texts.iter().zip(answers))
        .map(|(text, theirs)| (text, Value::from_iter(dialect.parse(text)), theirs))
        .filter(|(_, ours, theirs)| ours != theirs)
        .collect();
    assert!(differences.is_empty(), "{differences:?}");
}

#[test]
fn pyyaml_reads_what_is_written_as_the_same_value() {
    let text = || {
        prop_oneof![
            SCALAR,
            "(?s).{0,6}",
            "[-?:#'\" \t\n\u{85}\u{2028}\u{feff}a]{0,4}",
            "k{1020,1030}"
        ]
    };
    let floats = vec![1e-7, 1e30, 1.0, -0.0, 1e16, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    let dates = vec!["2026-01-02", "2026-01-02T03:04:05.5", "2026-01-02T03:04:05-07:00"];
    let scalar = prop_oneof![
        text().prop_map(toml::Value::from),
        any::<i64>().prop_map(toml::Value::from),
        any::<f64>().prop_map(toml::Value::from),
        any::<bool>().prop_map(toml::Value::from),
        prop::sample::select(floats).prop_map(toml::Value::from),
        prop::sample::select(dates).prop_map(|date| toml::Value::Datetime(date.parse().unwrap())),
    ];
    let value = scalar.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(toml::Value::from),
            btree_map(text(), inner, 0..3).prop_map(toml::Value::from),
        ]
    });
    let tables = samples(btree_map(text(), value, 0..4).prop_map(toml::Table::from_iter), 300);
    let pair = |table: &toml::Table| [super::write_toml(table).unwrap(), table.to_string()];
    let pairs: Vec<_> = tables.iter().map(pair).collect();
    let answers = ask_python(COMPARE, json!(pairs));
    assert_eq!(answers.len(), pairs.len());
    for (pair, is_same) in pairs.iter().zip(answers) {
        assert_eq!(is_same, true, "{pair:?}");
    }
}
