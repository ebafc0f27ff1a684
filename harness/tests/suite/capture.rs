use std::path::Path;

use crate::support::{BINARY, REPOSITORY, Scratch, host_names, stdout, venv};

const MACHINE: &str = r#"
title = "t"
programs = ["hermes-sim"]
sticky = "work"
[profiles.default]
[profiles.work]
[[step]]
sh = "true"
expect.exit = 0
"#;

/// Runs `capture` on a fake host, and brings out what it wrote.
fn capture_from(scratch: &Scratch, host: &str, scenario: &str) {
    scratch.write("machine.toml", scenario);
    let bin = Path::new(BINARY).parent().unwrap().display();
    let inside = "hermes-sim capture --profiles >&2 && tar c hermes-sim-capture";
    scratch.sh(&format!("set -o pipefail; PATH='{bin}':$PATH $SIM exec --host {host} --scenario machine.toml -- sh -c '{inside}' | tar x")).success();
}

const ASK: &str = "import hermes_constants as h; print(h.is_container(), h.is_wsl(), (h.get_subprocess_home() or 'real').split('/.hermes')[-1])";

#[test]
#[ignore = "slow"]
fn a_capture_of_each_host_replays_with_the_same_detection_and_tools_home() {
    for host in host_names() {
        let scratch = Scratch::new();
        capture_from(&scratch, &host, MACHINE);
        scratch.write(
            "plain.toml",
            MACHINE.replace(
                "programs = [\"hermes-sim\"]",
                "env.HERMES_HOME = '{{home}}/.hermes/profiles/work'",
            ),
        );
        let ask = |place: &[&str]| {
            stdout(
                &scratch
                    .sim(&[&["exec"], place, &["--", "python", "-c", ASK]].concat())
                    .assert()
                    .success(),
            )
        };
        let truth = |file: &str| file.parse::<toml::Table>().unwrap()["truth"].clone();
        let real = std::fs::read_to_string(format!("{REPOSITORY}/fake-hosts/{host}/host.toml"));
        let guessed = scratch.read("hermes-sim-capture/fake-hosts/captured/host.toml");
        assert_eq!(truth(&guessed), truth(&real.unwrap()), "{host}");
        let original = ask(&["--host", &host, "--scenario", "plain.toml"]);
        assert_eq!(
            ask(&["--scenario", "hermes-sim-capture/scenarios/captured.toml"]),
            original,
            "{host}"
        );
    }
}

#[test]
fn secrets_in_mounts_stay_out() {
    let scratch = Scratch::new();
    let table = "1 0 8:1 / / rw - ext4 /dev/mapper/MARKER1-root rw\\n\
        2 1 0:9 /MARKER2/192.0.2.77 /mnt/MARKER3containerd rw - cifs //ada:424242@MARKER4/share rw,password=424242,MARKER5,lowerdir=/MARKER6\\n";
    let files = format!(
        "host_files.'/proc/self/mountinfo' = \"{table}\"\nhost_files.'/proc/version' = 'Linux version 6.1.0 (ada@MARKER7)'"
    );
    capture_from(&scratch, "linux", &format!("{files}{MACHINE}"));
    scratch.sh("grep -riE 'MARKER[0-9]|424242|192[.]0|\\bada\\b' hermes-sim-capture").code(1);
    assert!(
        scratch
            .read("hermes-sim-capture/fake-hosts/captured/root/proc/self/mountinfo")
            .contains("-containerd rw - cifs remote")
    );
}

#[test]
fn profiles_keep_their_shape_and_lose_their_secrets() {
    let scratch = Scratch::new();
    let (home, hermes) = (scratch.text("lovelace"), "lovelace/.hermes");
    let config = format!(
        "model: {{api_key: MARKER1}}\napprovals: {{mode: smart, deny: ['*MARKER2*'], token: MARKER3}}\n\
        terminal: {{home_mode: profile, docker_env: {{A: MARKER4}}, cwd: /srv/MARKER5}}\nhooks:\n  pre_tool_call:\n\
        \x20 - {{command: '{home}/my hooks/deny.sh --token MARKER6', matcher: terminal}}\n  - {{command: 'KEY=MARKER7 bash -c \"curl MARKER8\"'}}\n"
    );
    for name in [
        ".env",
        "auth.json",
        "SOUL.md",
        "memories/MEMORY.md",
        "sessions/MARKER9.json",
        "skills/MARKER0/SKILL.md",
        "profiles/lovelace-work/home/.netrc",
    ] {
        scratch.write(&format!("{hermes}/{name}"), "MARKER1");
    }
    scratch
        .write(&format!("{hermes}/profiles/lovelace-work/config.yaml"), config)
        .write(&format!("{hermes}/active_profile"), "lovelace-work");
    scratch.script("lovelace/my hooks/deny.sh", "#!/bin/sh\n# MARKER1");
    scratch
        .sh(&format!(
            "cd {hermes}; chmod 600 .env; ln -s ../../skills profiles/lovelace-work/skills"
        ))
        .success();
    let listing = || stdout(&scratch.sh("find lovelace -printf '%p %s %T@ %m\\n'"));
    let before = listing();
    scratch
        .sim(&["capture", "--profiles", "out"])
        .env("HOME", &home)
        .env_remove("HERMES_HOME")
        .assert()
        .success();
    assert_eq!(listing(), before);
    scratch.sh("grep -riE 'MARKER[0-9]|lovelace' out").code(1);

    let look = "cd .hermes; cat active_profile; stat -c %a .env; cd profiles/*; basename $(realpath skills/..); test -x ~/my*/deny.sh && cat config.yaml";
    let mut replay =
        scratch.sim(&["exec", "--scenario", "out/scenarios/captured.toml", "--", "sh", "-c", look]);
    let seen = stdout(
        &replay.env("HERMES_SIM_CACHE", venv().ancestors().nth(2).unwrap()).assert().success(),
    );
    assert!(seen.starts_with("sim-work\n600\n.hermes\n"), "{seen}");
    assert!(
        ["/my hooks/deny.sh REMOVED", "smart", "home_mode", "terminal"]
            .iter()
            .all(|part| seen.contains(part)),
        "{seen}"
    );
    let replayed = scratch.results(&["run", "out", "--strict"]).remove(0);
    assert!(
        replayed["verdict"] != "error" && !replayed["misses"].to_string().contains("tools_home"),
        "{replayed:#}"
    );
}

#[test]
fn no_number_or_argument_of_a_config_is_kept() {
    let scratch = Scratch::new();
    let config = r#"
approvals: {timeout: 45, deny: ["ping 192.168.77.88", "5500 0000 7788", 77889900, "q7-z8"]}
terminal: {cwd: /srv/7788}
hooks:
  on_7788: []
  pre_tool_call:
  - command: wget --config ~/private.key
  - command: /bin/cat ~/private.key
  - command: python3 -m tool ~/private.key
  - command: sh -c "cat ~/private.key"
  - command: A=7788 /usr/bin/env python3 -u ~/guard.py ~/private.key
"#;
    scratch
        .write("ada/.hermes/config.yaml", config)
        .write("ada/private.key", "")
        .write("ada/guard.py", "");
    let mut capture = scratch.sim(&["capture", "--profiles", "out"]);
    capture.env("HOME", scratch.path("ada")).env_remove("HERMES_HOME").assert().success();
    let captured = scratch.read("out/scenarios/captured.toml");
    for secret in ["192.", "7788", ".77.", "5500", "q7", "private"] {
        assert!(!captured.contains(secret), "{secret} is in {captured}");
    }
    for kept in ["timeout: 45", "REMOVED /usr/bin/env python3 -u ~/guard.py REMOVED"] {
        assert!(captured.contains(kept), "{kept} is not in {captured}");
    }
}

#[rstest::rstest]
#[case("hermes", "hermes-2")]
#[case("me", "sim-2")]
#[case("work", "sim-2")]
fn a_user_named_like_a_part_of_the_layout_keeps_that_layout(
    #[case] user: &str,
    #[case] profile: &str,
) {
    let scratch = Scratch::new();
    for name in ["memories/MEMORY.md", "workspace/draft", &format!("profiles/{user}-2/.env")] {
        scratch.write(&format!("{user}/.hermes/{name}"), "");
    }
    let mut capture = scratch.sim(&["capture", "--profiles", "out"]);
    capture.env("HOME", scratch.path(user)).env_remove("HERMES_HOME").assert().success();
    let look = "cd .hermes && ls memories/MEMORY.md workspace/ profiles/*/.env -d";
    scratch
        .sim(&["exec", "--scenario", "out/scenarios/captured.toml", "--", "sh", "-c", look])
        .assert()
        .stdout(format!("memories/MEMORY.md\nprofiles/{profile}/.env\nworkspace/\n"));
}
