use std::fs;

use predicates::str::contains;
use rstest::rstest;

use crate::support::{REPOSITORY, Scratch, has_tool, host_names, isolations, stdout};

fn on(host: &str, isolation: &str, script: &str) -> String {
    let mut command = Scratch::new().process(&["exec", "--host", host, "--", "bash", "-c", script]);
    command.current_dir("/").env("HERMES_SIM_ISOLATION", isolation);
    stdout(&assert_cmd::Command::from_std(command).assert())
}

#[rstest]
#[case("cat /proc/self/mountinfo")]
#[case("cat /proc/1/mountinfo")]
#[case("sh -c 'sh -c \"cat /proc/$$/mountinfo\"'")]
#[case("cd /proc/self && cat mountinfo")]
#[case("cat /proc/thread-self/../../mountinfo")]
#[case("ln -s /proc/self/mountinfo link && cat link")]
#[case(
    "python -c 'import threading as t; t.Thread(target=lambda: print(open(\"/proc/self/mountinfo\").read(), end=\"\")).start()'"
)]
fn every_descendant_sees_the_fixture_by_any_path(#[case] script: &str) {
    let fixture = fs::read_to_string(format!(
        "{REPOSITORY}/fake-hosts/wsl2-docker-desktop/root/proc/self/mountinfo"
    ))
    .unwrap();
    for isolation in isolations() {
        assert_eq!(on("wsl2-docker-desktop", isolation, script), fixture.replace("\r\n", "\n"));
    }
}

#[rstest]
#[case(
    "wsl2-docker-desktop",
    "grep -c containerd /proc/self/mountinfo /proc/mounts -h",
    "82\n82\n"
)]
#[case("wsl2", "uname -r | grep -o WSL2; ls /proc/sys/fs/binfmt_misc", "WSL2\nWSLInterop\n")]
#[case(
    "linux",
    "basename $(readlink /proc/self/exe); ps -o comm= -p $$; whoami",
    "readlink\nbash\nsim\n"
)]
#[case("linux", "test -e /.dockerenv || test -e /run/.containerenv || echo bare", "bare\n")]
#[case("docker", "test -f /.dockerenv && echo marked", "marked\n")]
#[case("termux", "cat /proc/version 2>&1 | grep -o 'Permission denied'", "Permission denied\n")]
#[case("linux", "grep TracerPid /proc/self/status", "TracerPid:\t0\n")]
fn a_host_shows_as_itself(#[case] host: &str, #[case] script: &str, #[case] expected: &str) {
    for isolation in isolations() {
        assert_eq!(on(host, isolation, &format!("{script}; true")), expected, "with {isolation}");
    }
}

#[rstest]
fn stat_and_access_agree_with_open(#[values("linux", "wsl1", "wsl2", "termux", "own")] host: &str) {
    // No mount can cover a file that each process has, so with this host the tap answers.
    let scratch = Scratch::new();
    scratch.write(
        "own/host.toml",
        "description = 'd'\nbase = 'linux'\nunreadable = ['/proc/self/cgroup']",
    );
    let host = &host.replace("own", &scratch.text("own"));
    let script = r#"python -c '
import os
for name in """version version_signature cmdline mounts 1/cgroup 1/environ self/mountinfo self/cgroup
        self/cpuset self/mountstats sys/kernel/osrelease sys/fs/binfmt_misc/WSLInterop""".split():
    path = "/proc/" + name
    try: open(path).close(); truth = (True, True)
    except PermissionError: truth = (True, False)
    except FileNotFoundError: truth = (False, False)
    if (os.path.exists(path), os.access(path, os.R_OK)) != truth: print(path)
    if os.path.lexists(path) != truth[0] and name != "mounts": print(path)
print("checked")'"#;
    for isolation in isolations() {
        assert_eq!(on(host, isolation, script), "checked\n", "with {isolation}");
    }
}

#[test]
fn findmnt_reads_every_line_of_every_table() {
    for host in host_names().iter().filter(|_| has_tool("findmnt")) {
        let counts = on(
            host,
            isolations()[0],
            "cat /proc/self/mountinfo >t; wc -l <t; findmnt --tab-file t --list --noheadings 2>&1 | wc -l; findmnt --tab-file t 2>&1 >/dev/null",
        );
        let counts: Vec<_> = counts.lines().collect();
        assert!(
            counts.len() == 2 && counts[0] == counts[1] && counts[0].len() > 1,
            "{host}: {counts:?}"
        );
    }
}

/// docs/hosts.md explains each answer that is not the host's name.
#[rstest]
#[case("linux", "none")]
#[case("linux-running-docker", "none")]
#[case("wsl1", "wsl")]
#[case("wsl2", "wsl")]
#[case("wsl2-docker-desktop", "wsl")]
#[case("docker", "docker")]
#[case("docker-cgroup1", "docker")]
#[case("docker-containerd", "docker")]
#[case("docker-on-wsl2", "wsl")]
#[case("podman", "podman")]
#[case("kubernetes-containerd", "none")]
#[case("kubernetes-crio", "container-other")]
#[case("lxc", "lxc")]
#[case("nspawn", "systemd-nspawn")]
#[case("termux", "none")]
fn systemd_detect_virt_agrees(#[case] host: &str, #[case] expected: &str) {
    for isolation in isolations().iter().filter(|_| has_tool("systemd-detect-virt")) {
        let answer =
            on(host, isolation, "systemd-detect-virt --container; systemd-detect-virt --version");
        let version: u32 = answer.split_whitespace().nth(2).unwrap().parse().unwrap();
        // Later versions take any PID namespace for a container.
        let sees_the_world =
            version > 252 && expected == "none" && answer.starts_with("container-other");
        assert!(
            answer.lines().next() == Some(expected) || sees_the_world,
            "with {isolation}: {answer}"
        );
    }
}

#[test]
fn a_host_of_ones_own_layers_on_a_base_however_it_was_saved() {
    let scratch = Scratch::new();
    scratch.write(
        "mon h\u{f4}te/host.toml",
        "\u{feff}description = 'd'\r\nbase = 'docker'\r\n[env]\r\nMINE = 'yes'",
    );
    scratch.write("mon h\u{f4}te/root/proc/version", "\u{feff}Linux microsoft\r\nsecond");
    scratch
        .write("mon h\u{f4}te/root/proc/self/mountinfo", "\r\n1 0 8:1 / / rw - ext4 a rw\r\n \r\n");
    let script = "cat /proc/version; echo $MINE; ls /.dockerenv; wc -l </proc/self/mountinfo";
    scratch
        .sim(&["exec", "--host", "mon h\u{f4}te", "sh", "-c", script])
        .assert()
        .stdout("Linux microsoft\nsecond\nyes\n/.dockerenv\n1\n");
}

#[rstest]
#[case("host.toml", "description = 'd'\nbase = 'dokcer'", "did you mean `docker`?")]
#[case("host.toml", "description = 'd'\nbase = 'h'", "go round in a circle")]
#[case("host.toml", "description = 'd'", "does not say what it is")]
#[case(
    "root/proc/self/mountinfo",
    "1 0 8:1 / / rw - ext4 a rw\nnonsense",
    "mountinfo:2: this is not a mountinfo line"
)]
#[case(
    "root/proc/self/mountinfo",
    "1 0 8:1 / / rw - ext4 a rw\r2 1 8:1 / /b rw - ext4 a rw\r",
    "lone carriage return"
)]
#[case("root/usr/bin/x", "", "cannot have files under /usr")]
fn a_bad_host_is_refused(#[case] file: &str, #[case] text: &str, #[case] message: &str) {
    let scratch = Scratch::new();
    scratch
        .write("h/host.toml", "description = 'd'\nbase = 'linux'")
        .write(&format!("h/{file}"), text);
    scratch.sim(&["exec", "--host", "./h", "true"]).assert().code(2).stderr(contains(message));
}
