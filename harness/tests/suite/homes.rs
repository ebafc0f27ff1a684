//! `homes`, and a step's `release`.

use predicates::str::contains;
use rstest::rstest;

use crate::support::Scratch;

#[rstest]
#[case::hard_coded("~/.hermes", &["profile", "sticky", "custom"])]
#[case::forgets_the_sticky_profile(r#""${HERMES_HOME:-$HOME/.hermes}""#, &["sticky"])]
#[case::unquoted("$(dirname $(hermes config path))", &["space"])]
#[case::correct(r#""$(dirname "$(hermes config path)")""#, &[])]
fn an_installer_is_caught_in_just_the_homes_where_it_is_wrong(
    #[case] home: &str,
    #[case] wrong: &[&str],
) {
    let scenario = format!(
        r#"title = "t"
        homes = "all"
        profiles.default.files."SOUL.md" = "mine"
        [[step]]
        sh = '''mkdir -p {home}/plugins/toy; true'''
        require.files."{{{{hermes_home}}}}/SOUL.md".contains = "mine"
        expect.files."{{{{hermes_home}}}}/plugins/toy".exists = true"#
    );
    let results = Scratch::new().write("s.toml", scenario).results(&["run", "s.toml"]);
    let verdicts: Vec<_> = results
        .iter()
        .map(|result| (result["case"].as_str().unwrap(), result["verdict"].as_str().unwrap()))
        .collect();
    let kinds = ["default", "profile", "sticky", "custom", "space"];
    assert_eq!(
        verdicts,
        kinds.map(|kind| (kind, if wrong.contains(&kind) { "broken" } else { "holds" }))
    );
}

#[rstest]
#[case("homes = ['stiky']", "did you mean `sticky`")]
#[case("homes = 'all'\nsticky = 'x'", "`homes` chooses the home itself")]
#[case("homes = 'default'\nknown.broken = [{ homes = ['space'] }]", "never runs on")]
fn a_mistake_is_refused(#[case] keys: &str, #[case] message: &str) {
    Scratch::new()
        .run(&format!("{keys}\n[[step]]\nsh = 'true'\nexpect.exit = 0"))
        .code(2)
        .stderr(contains(message));
}

#[test]
fn a_step_runs_on_its_own_release_over_the_same_home() {
    let steps = r#"
        [[step]]
        release = "0.16.0"
        sh = "hermes config set display.skin mono && hermes --version"
        expect.stdout.contains = "v0.16.0"
        [[step]]
        python = "import hermes_cli.config as c; result = [c.load_config()['display']['skin'], __import__('hermes_cli').__version__]"
        expect.value = ["mono", "{{hermes.version}}"]"#;
    Scratch::new().run(steps).success();
}
