//! Every operator, with a check that holds and one that misses.

use crate::support::Scratch;

const SCENARIO: &str = r#"
title = "t"
[files]
"~/same" = "a: [1, two]\n"
"~/was" = "old"
"~/d/x" = { text = "a: [1, two]\n", mode = "600" }
"~/dangling".link = "nowhere"
[[step]]
cases = ["sql", "sql-misses"]
python = "import sqlite3; sqlite3.connect('db').executescript('create table t(a, b); insert into t values (1, 2)')"
[[step]]
sh = '''echo '{"n": 1, "l": ["x", "y"], "o": [{"k": 1}, {"k": 2}], "null": null}'; echo new >was; tar czf t.tgz d'''
expect = "{{check}}"
"#;

const PAIRS: &[(&str, &str, &str)] = &[
    ("literal", "stdout.json.n = 1", "stdout.json.n = '1'"),
    ("is", "stdout.json.l.is = ['x', 'y']", "stdout.json.l.is = ['y', 'x']"),
    ("not", "exit.not = 1", "exit.not = 0"),
    ("contains", "stdout.contains = ['\"n\"', 'null']", "stdout.contains = ['\"n\"', 'absent']"),
    ("membership", "stdout.json.o.0.contains = 'k'", "stdout.json.l.contains = 'xy'"),
    ("lacks", "stdout.lacks = ['p', 'q']", "stdout.lacks = ['p', 'null']"),
    ("lacks-in-missing", "files.'~/was'.lacks = 'old'", "files.'~/none'.lacks = 'old'"),
    ("not-in-missing", "stdout.json.l.-1.not = 'x'", "stdout.json.l.2.not = 'x'"),
    ("matches", r"stdout.matches = 'n.: \d'", "stdout.matches = '^n'"),
    (
        "combined",
        "stdout = { contains = 'x', lacks = 'q' }",
        "stdout = { contains = 'x', lacks = 'y' }",
    ),
    ("exists", "files.'~/dangling'.exists = true", "files.'~/none'.exists = true"),
    ("null", "stdout.json.null.exists = false", "stdout.json.n.exists = false"),
    (
        "any",
        "any = [{ exit = 1 }, { exit = 0, stderr = '' }]",
        "any = [{ exit = 1 }, { exit = 0, stdout = '' }]",
    ),
    ("each", "stdout.json.o.each.k.exists = true", "stdout.json.o.each.k = 1"),
    ("some", "stdout.json.o.some.k = 2", "stdout.json.o.some.k = 3"),
    ("none", "stdout.json.l.none.matches = 'z'", "stdout.json.l.none.matches = 'y'"),
    ("length", "stdout.json.l.length = 2", "stdout.json.l.length = 3"),
    ("yaml", "files.'~/same'.yaml.a = [1, 'two']", "files.'~/same'.json.a.exists = false"),
    ("link", "files.'~/dangling'.link = 'nowhere'", "files.'~/same'.link = 'nowhere'"),
    ("mode", "files.'~/d/x'.mode = '0600'", "files.'~/d/x'.mode = '644'"),
    ("same-as", "files.'~/d/x'.same_as = '~/same'", "files.'~/was'.same_as = '~/same'"),
    ("same-as-missing", "files.'~/same'.same_as = '~/d/x'", "files.'~/none'.same_as = '~/gone'"),
    ("unchanged", "files.'~/d'.unchanged = true", "files.'~/was'.unchanged = true"),
    ("unchanged-missing", "files.'~/t.tgz'.unchanged = false", "files.'~/none'.unchanged = true"),
    ("only", "files.'~/d'.only = ['x']", "files.'~/d'.only = []"),
    (
        "archive",
        "files.'~/t.tgz'.archive.'d/x'.contains = 'two'",
        "files.'~/t.tgz'.archive.lacks = 'd/x'",
    ),
    (
        "sql",
        "files.'~/db'.sql.'select * from t' = [[1, 2]]",
        "files.'~/db'.sql.'select a from t' = [2]",
    ),
];

#[test]
fn each_operator_can_hold_and_can_miss() {
    let case = |name: &str, check: &str| format!("[[case]]\nname = '{name}'\nvars.check.{check}\n");
    let cases: String = PAIRS
        .iter()
        .map(|(name, holds, misses)| case(name, holds) + &case(&format!("{name}-misses"), misses))
        .collect();
    let scratch = Scratch::new();
    let results = scratch.write("s.toml", format!("{SCENARIO}{cases}")).results(&["run", "s.toml"]);
    assert_eq!(results.len(), 2 * PAIRS.len());
    for result in results {
        let expected =
            if result["case"].as_str().unwrap().ends_with("-misses") { "broken" } else { "holds" };
        assert_eq!(result["verdict"], expected, "{result:#}");
    }
}

#[rstest::rstest]
#[case("expect.'<0.19'.stdout = 'old'\nexpect.'>=0.19'.stdout = 'new'", "holds", "")]
#[case("expect.stdout = 'old'\nexpect.'>=0.19'.stdout = 'new'", "holds", "")]
#[case("expect.stdout = 'new'\nexpect.'>=0.22'.stdout = 'newer'", "holds", "")]
#[case("expect.stdout = 'new'\nexpect.'==0.19.*'.stdout = 'other'", "broken", "other")]
#[case("expect.'>=0.22'.stdout = 'newer'", "error", "expects nothing of Hermes 0.19.0")]
fn the_release_decides_which_checks_apply(
    #[case] checks: &str,
    #[case] verdict: &str,
    #[case] says: &str,
) {
    crate::verdicts::assert_verdict(
        &format!("[[step]]\nsh = 'printf new'\n{checks}"),
        verdict,
        says,
    );
}

#[rstest::rstest]
#[case("expect.'>=0.22'.stdot = 'x'", "stdot", "stdout")]
#[case("expect.'>=0.22' = 'x'", "takes a table of checks", "stdout.contains")]
#[case(
    "expect = { '>=0.22'.stdout = 'x', '>=0.20'.stdout = 'y' }",
    "on every release of",
    "wider range first"
)]
#[case("expect.'=0.22'.stdout = 'x'", "not a version specifier", "==0.19.0")]
fn a_mistake_in_another_releases_checks_is_refused(
    #[case] checks: &str,
    #[case] says: &str,
    #[case] fix: &str,
) {
    crate::verdicts::assert_refused(&format!("[[step]]\nsh = 'true'\n{checks}"), 4, says, fix);
}
