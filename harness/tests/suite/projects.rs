//! `init`, and what a project's scenarios can bring into a world.

use predicates::str::contains;

use crate::support::{Scratch, isolations};

#[test]
#[ignore = "slow"]
fn init_finds_a_hook_and_proves_that_it_fired() {
    let scratch = Scratch::new();
    scratch.write("hooks/my \"guard\".sh", "#!/bin/sh\necho '{}'\n");
    scratch
        .sim(&["init"])
        .assert()
        .success()
        .stdout(contains("wrote .github/workflows/hermes-sim.yml"));
    assert!(scratch.read("hermes-sim.toml").contains("hermes = \"0.19.0\""));
    assert!(!scratch.read(".github/workflows/hermes-sim.yml").contains("vars."));
    scratch.sim(&["run"]).assert().success();
    scratch.write("hooks/my \"guard\".sh", "#!/bin/sh\nmisspelt\n");
    scratch.sim(&["run"]).assert().failure().stdout(contains("misspelt"));

    scratch
        .write("hermes-sim.toml", "hermes = '0.16.0'")
        .sim(&["init"])
        .assert()
        .stdout(contains("kept  hermes-sim.toml"));
    assert_eq!(
        scratch.results(&["run", "home/resolution-order", "--catalogue"])[0]["hermes"],
        "0.16.0"
    );
    scratch.write(
        "scenarios/mine.toml",
        "title = 't'\nhosts = ['own']\n[[step]]\nprobe = 'host'\nexpect.value.wsl = true",
    );
    scratch.write("fake-hosts/own/host.toml", "description = 'd'\nbase = 'wsl2'");
    let mut from_below = scratch.sim(&["run", "mine", "--no-snapshots"]);
    from_below
        .current_dir(scratch.path("hooks"))
        .assert()
        .success()
        .stdout(contains("on Hermes 0.16.0"));
}

#[test]
fn a_program_from_outside_the_system_folders_can_be_brought_in() {
    let scratch = Scratch::new();
    let (data, secret) = (scratch.text("tools/lib/data"), scratch.text("tools/secret"));
    scratch
        .script("tools/bin/mytool", &format!("#!/bin/sh\ncat {data} {secret}\n"))
        .write("tools/lib/data", "data")
        .write("tools/secret", "secret");
    scratch.write("s.toml", "title = 't'\nprograms = ['mytool']\n[[step]]\nsh = 'mytool'\nexpect = { exit = 1, stdout = 'data' }");
    for isolation in isolations() {
        scratch
            .sim(&["run", "s.toml"])
            .env("PATH", scratch.path("tools/bin"))
            .env("HERMES_SIM_ISOLATION", isolation)
            .assert()
            .success();
    }
    scratch
        .sim(&["run", "s.toml"])
        .assert()
        .code(3)
        .stderr(contains("`mytool`, which is not on PATH"));
}
