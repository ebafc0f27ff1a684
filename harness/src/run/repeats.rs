//! Tests that a trial repeats itself, on which every rule depends.

use std::time::Duration;

use crate::hermes::layout::is_log;
use crate::host::Hosts;
use crate::install::Reference;
use crate::machine::{Command, Program, Site, Spec};
use crate::mock::script::Script;
use crate::oracle::rules::compare::is_same;
use crate::trial::{Lab, Perturbation};

#[rstest::rstest]
#[case("config set display.skin mono")]
#[case("cron create 1h hello")]
#[case("profile create work --clone")]
#[case("auth add openrouter --type api-key --api-key made-up --label mine")]
#[case("backup")]
#[case("chat")]
#[ignore = "slow"]
fn two_clean_trials_leave_the_same_state(#[case] line: &str) {
    let mut command = Command::new(Program::Hermes(line.split(' ').map(String::from).collect()));
    if line == "chat" {
        let (args, resume, via) = Default::default();
        command.program =
            Program::Chat { prompt: "hi".into(), args, resume, via, passage: Default::default() };
        command.script = Some(Script::default());
    }
    let (hermes, host) = (Reference::default().open(), Hosts::new(None).load("linux"));
    let site = Site::open(Default::default(), []).unwrap();
    let machine = site.build(&hermes.unwrap(), &host.unwrap(), &Spec::default()).unwrap();
    let lab = Lab::new(&machine, Duration::from_secs(120), String::new()).unwrap();
    let clean = [Perturbation::None, Perturbation::None];
    let [a, b] = &lab.controls(&[(String::new(), command)], &clean).unwrap()[..] else { panic!() };
    assert!(a.has_succeeded() && !a.before.changed(&a.after).is_empty(), "{:?}", a.observation);
    let mut differing = a.after.changed(&b.after);
    differing.retain(|path| !is_log(path) && !is_same(a.after.open(path), b.after.open(path)));
    assert_eq!(differing, [].into());
}
