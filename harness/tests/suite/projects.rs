//! `init`, and what a project's scenarios can bring into a world.

use predicates::str::contains;

use crate::support::{Scratch, isolations};

#[test]
fn init_finds_a_hook_and_proves_that_it_fired() {
    let scratch = Scratch::new();
    scratch.write("hooks/my \"guard\".sh", "#!/bin/sh\necho '{}'\n");
    scratch
        .sim(&["init"])
        .assert()
        .success()
        .stdout(contains("wrote .github/workflows/hermes-sim.yml"));
    assert!(scratch.read("hermes-sim.toml").contains("hermes = \"0.19.0\""));
    scratch.sim(&["run", "--bless"]).assert().success();
    assert!(
        scratch
            .read("snapshots/hook-fires/linux@0.19.0.snap")
            .contains("hook: '/home/sim/my hooks/hook.sh' on pre_tool_call, exit 0")
    );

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
fn init_tests_an_installer() {
    let scratch = Scratch::new();
    let hook = "printf '#!/bin/sh\\necho {}' >~/hook; chmod +x ~/hook";
    scratch.write("install.sh", format!("#!/bin/sh\n{hook}\necho \"hooks: {{pre_tool_call: [{{command: $HOME/hook}}]}}\" >>~/.hermes/config.yaml\n"));
    scratch.sim(&["init"]).assert().stdout(contains("scenarios/installer-works.toml"));
    scratch.sim(&["run", "--no-snapshots"]).assert().success();
}

#[test]
fn init_tests_a_plugin_folder() {
    let scratch = Scratch::new();
    scratch
        .write("mine/plugin.yaml", "name: mine\n")
        .write("mine/__init__.py", "def register(context):\n    raise ValueError('typo')\n");
    scratch.sim(&["init"]).assert().stdout(contains("scenarios/plugin-loads.toml"));
    scratch.sim(&["run", "--no-snapshots"]).assert().code(1).stdout(contains("seen:     \"typo\""));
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
