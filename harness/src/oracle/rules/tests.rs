//! Each rule on trials that are written out here, so that no world starts.

use rstest::rstest;

use super::*;
use crate::trial::{File, Perturbation, Rewrite, State};

type Files<'f> = &'f [(&'f str, &'f str)];

fn state(files: Files) -> std::sync::Arc<State> {
    let files = files.iter().map(|(path, text)| (path.to_string(), File::new(text, 0o600)));
    State { files: files.collect(), ..State::default() }.into()
}

fn trial(before: Files, after: Files) -> Trial {
    let mut trial = Trial { before: state(before), after: state(after), ..Trial::default() };
    trial.observation.exit = Some(0);
    trial
}

fn answer(rule: &str, clean: Trial, branch: &Trial) -> Answer {
    let mut study = Study::default();
    study.homes = ["~/.hermes", "~/.hermes/profiles/work"].map(String::from).into();
    (study.clean, study.own_homes) = (clean, vec!["~/.hermes".into()]);
    let rule = RULES.iter().find(|known| known.name == rule).unwrap();
    rule.answer(&study, &[(1, branch)], &Checks::default(), &Exceptions::default())
}

fn ids(answer: &Answer) -> Vec<&str> {
    answer.findings().iter().map(|finding| finding.id.as_str()).collect()
}

#[rstest]
#[case::old("kill", "~/a", "1\n", false)]
#[case::new("kill", "~/a", "2\n", false)]
#[case::emptied("kill", "~/a", "", true)]
#[case::log("kill", "~/a.log", "", false)]
#[case::done("full-disk", "~/a", "2\n", false)]
#[case::lost_in_silence("full-disk", "~/a", "1\n", true)]
#[case::own("own-profile", "~/.hermes/a", "2\n", false)]
#[case::anothers("own-profile", "~/.hermes/profiles/work/a", "2\n", true)]
#[case::same("repeatable", "~/a", "1\n", false)]
#[case::grown("repeatable", "~/a", "1\n1\n", true)]
fn a_file_is_judged_by_what_is_left(
    #[case] rule: &str,
    #[case] path: &str,
    #[case] left: &str,
    #[case] is_broken: bool,
) {
    let until = |text| trial(&[(path, "1\n")], &[(path, text)]);
    let id = is_broken.then(|| format!("rules.{rule}.\"{path}\""));
    assert_eq!(ids(&answer(rule, until("2\n"), &until(left))), id.as_slice());
}

#[test]
fn a_damaged_file_is_kept_or_copied() {
    let (clean, damaged) = (trial(&[("~/a", "x")], &[("~/a", "x y")]), [("~/a", "x ]")]);
    let rewrite =
        Rewrite { files: vec![("~/a".into(), File::new("x ]", 0o600))], ..Rewrite::default() };
    let judged = |after| {
        let perturbation = Perturbation::Rewrite(rewrite.clone());
        answer("damaged-input", clean.clone(), &Trial { perturbation, ..trial(&damaged, after) })
    };
    assert_eq!(ids(&judged(&[("~/a", "y")])), ["rules.damaged-input.\"~/a\""]);
    assert!(matches!(judged(&[("~/a", "y"), ("~/a.bad", "x ]")]), Answer::Holds));
}

#[test]
fn each_outlet_of_a_secret_and_each_crash_has_its_id() {
    let env = ("~/.hermes/.env", "A_KEY=correct-horse");
    let mut leak = trial(&[env], &[env, ("~/a.log", "correct-horse")]);
    (leak.observation.stdout, leak.observation.exit) = (Some("correct-horse".into()), None);
    leak.observation.signal = Some("SEGV".into());
    let expected = ["rules.secrets.stdout", "rules.secrets.\"~/a.log\"", "rules.secrets.crash"];
    assert_eq!(ids(&answer("secrets", leak.clone(), &leak)), expected);
}

#[test]
fn a_file_that_cannot_be_seen_makes_every_rule_blind() {
    let mut after = State::default();
    after.files.insert("~/big".into(), File { content: trial::Content::TooLarge(1), mode: 0o600 });
    let run = Trial { after: after.into(), ..trial(&[], &[]) };
    for rule in &RULES {
        assert!(matches!(answer(rule.name, run.clone(), &run), Answer::Blind(..)), "{}", rule.name);
    }
}
