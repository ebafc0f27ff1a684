//! A step that misbehaves ends as an error, or does no harm, and the other runs go on.

use rstest::rstest;

use crate::support::{Scratch, isolations, results};

#[rstest]
#[case::endless_output("yes", Some("printed more than 8 MiB"))]
#[case::full_disk(
    "fallocate -l 600M a; fallocate -l 600M b; cat /dev/zero >c",
    Some("filled the world's disk")
)]
#[case::too_many_processes(
    "for i in {1..1100}; do (read <>fifo) & done; wait",
    Some("more than 1024 processes")
)]
#[case::daemon_holds_the_pipes("setsid sleep 300 &", None)]
#[case::link_loop("ln -s x x; ln -s . again", None)]
#[case::unreadable_folder("mkdir -p d/e; touch d/e/f; chmod 0 d/e d", None)]
#[case::huge_sparse_file("truncate -s 900M x", None)]
#[case::name_that_is_not_utf8("touch $'\\\\xff'", None)]
#[case::very_deep_tree(
    "python -c 'import os\\nfor _ in range(500): os.mkdir(9*chr(97)); os.chdir(9*chr(97))'",
    None
)]
#[ignore = "slow"]
fn a_bad_step_spoils_only_its_own_run(#[case] script: &str, #[case] error: Option<&str>) {
    let scratch = Scratch::new();
    let step = "[[step]]\nsh = 'mkfifo fifo; {{script}}'\nexpect.exit = 'any'\nexpect.files.'~/fifo'.exists = true";
    let cases = format!(
        "[[case]]\nname = 'bad'\nvars.script = \"{script}\"\n[[case]]\nname = 'good'\nvars.script = ''"
    );
    scratch.write("s.toml", format!("title = 't'\n{step}\n{cases}")).write("tmp/.keep", "");
    for isolation in isolations() {
        let mut command = scratch.sim(&["run", "s.toml"]);
        command.env("HERMES_SIM_ISOLATION", isolation).env("TMPDIR", scratch.path("tmp"));
        let results = results(command);
        assert_eq!(
            results[0]["verdict"],
            if error.is_some() { "error" } else { "holds" },
            "{isolation}: {:#}",
            results[0]
        );
        assert!(
            error.is_none_or(|error| results[0]["reason"].as_str().unwrap().contains(error)),
            "{isolation}: {:#}",
            results[0]
        );
        assert_eq!(results[1]["verdict"], "holds");
        assert_eq!(
            std::fs::read_dir(scratch.path("tmp")).unwrap().count(),
            1,
            "the world's folder is removed"
        );
    }
}

#[test]
fn a_link_never_leads_the_harness_outside() {
    let scratch = Scratch::new();
    scratch.write("outside/config.yaml", "secret: 1\n").write("project/link/.keep", "");
    let outside = scratch.text("outside");
    std::os::unix::fs::symlink(&outside, scratch.path("project/link/out")).unwrap();
    let scenario = format!(
        "title = 't'\nfiles.'~/copied'.copy = 'link'\n[[step]]\nsh = 'ln -s {outside} .hermes; mkfifo fifo'\n[[step]]\nsh = 'true'\nmodel = []\n\
        expect.files.'~/.hermes/config.yaml'.contains = 'secret'\nexpect.files.'~/copied/out/config.yaml'.contains = 'secret'\nexpect.files.'~/fifo' = ''"
    );
    scratch.write("project/s.toml", scenario);
    for isolation in isolations() {
        let mut command = scratch.sim(&["run", "project/s.toml"]);
        command.env("HERMES_SIM_ISOLATION", isolation);
        assert_eq!(results(command)[0]["misses"].as_array().unwrap().len(), 3);
        assert_eq!(scratch.read("outside/config.yaml"), "secret: 1\n");
    }
}
