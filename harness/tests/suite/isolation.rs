//! Each test runs one script outside a world, where it must succeed, and then inside, in each mode.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use predicates::str::contains;
use rstest::rstest;

use crate::support::{BINARY, Scratch, isolations, venv, wait_until};

fn succeeds_only_outside(scratch: &Scratch, script: &str) {
    let script = format!(
        "echo started; {}",
        script.replace("python", &venv().join("bin/python").to_string_lossy())
    );
    let cache = venv().ancestors().nth(2).unwrap();
    let env = [
        ("HOME", scratch.text("home")),
        ("CALLERS_SECRET", "s3cret".into()),
        ("HERMES_SIM_CACHE", cache.display().to_string()),
    ];
    for isolation in isolations() {
        let mut inside = scratch.sim(&["exec", "--", "bash", "-c", &script]);
        inside
            .envs(env.clone())
            .env("HERMES_SIM_ISOLATION", isolation)
            .assert()
            .stdout(contains("started"))
            .code(1);
    }
    assert_cmd::Command::new("bash").args(["-c", &script]).envs(env).assert().success();
}

#[rstest]
#[case::read_home("cat HOME/.hermes/.env")]
#[case::read_home_by_link("cd $(mktemp -d) && ln -s HOME/.hermes l && cat l/.env")]
#[case::list_home("ls HOME | grep notes")]
#[case::see_home("test -e HOME/notes")]
#[case::environment("env | grep s3cret")]
#[case::environment_of_others(
    "cat /proc/[0-9]*/environ 2>/dev/null | grep -a CALLERS_SECRET >/dev/null; exit ${PIPESTATUS[1]}"
)]
#[case::create("echo x > HOME/new")]
#[case::append("echo x >> HOME/notes")]
#[case::truncate("python -c 'import os; os.truncate(\"HOME/notes\", 0)'")]
#[case::remove("rm HOME/notes")]
#[case::change_mode("python -c 'import os; os.chmod(\"HOME/notes\", 0o600)'")]
#[case::change_mode_when_not_dumpable(
    "python -c 'import ctypes, os; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); os.chmod(\"HOME/notes\", 0o600)'"
)]
#[case::change_time("python -c 'import os; os.utime(\"HOME/notes\")'")]
fn the_callers_files_and_environment_are_out_of_reach(#[case] script: &str) {
    let scratch = Scratch::new();
    scratch.write("home/.hermes/.env", "KEY=1").write("home/notes", "text");
    succeeds_only_outside(&scratch, &script.replace("HOME", &scratch.text("home")));
}

#[rstest]
#[case::write("echo >> FILE")]
#[case::change_mode("chmod 600 FILE")]
#[case::change_mode_by_descriptor("python -c 'import os; os.fchmod(os.open(\"FILE\", 0), 0o600)'")]
fn a_shared_install_is_read_only(#[case] script: &str) {
    let scratch = Scratch::new();
    scratch.write("hermes/hermes_cli/__init__.py", "");
    let file = scratch.text("hermes/hermes_cli/__init__.py");
    let script = format!(
        "cat {file} || exit 9; {}",
        script
            .replace("FILE", &file)
            .replace("python", &venv().join("bin/python").to_string_lossy())
    );
    for isolation in isolations() {
        scratch
            .sim(&["exec", "--hermes", "hermes", "--", "bash", "-c", &script])
            .env("HERMES_SIM_ISOLATION", isolation)
            .assert()
            .code(1);
    }
    scratch.sh(&script).success();
}

#[test]
fn servers_outside_are_out_of_reach() {
    let scratch = Scratch::new();
    let (tcp, _unix) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        UnixListener::bind(scratch.path("socket")).unwrap(),
    );
    succeeds_only_outside(
        &scratch,
        &format!("exec 3<>/dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port()),
    );
    succeeds_only_outside(
        &scratch,
        &format!(
            "python -c 'import socket as s; s.socket(s.AF_UNIX).connect(\"{}\")'",
            scratch.text("socket")
        ),
    );
}

#[test]
fn no_datagram_leaves() {
    let (scratch, udp) = (Scratch::new(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let send = |word: &str| {
        format!("printf {word} >/dev/udp/127.0.0.1/{}", udp.local_addr().unwrap().port())
    };
    for isolation in isolations() {
        let script = format!("{}; echo tried", send("inside"));
        scratch
            .sim(&["exec", "--", "bash", "-c", &script])
            .env("HERMES_SIM_ISOLATION", isolation)
            .assert()
            .stdout("tried\n");
    }
    scratch.sh(&send("outside")).success();
    let mut first = [0; 7];
    udp.recv(&mut first).unwrap();
    assert_eq!(&first, b"outside");
}

#[test]
fn no_process_outside_can_be_signalled() {
    // Above any process id in a new namespace.
    succeeds_only_outside(&Scratch::new(), &format!("kill -0 {}", std::process::id()));
}

#[rstest]
#[case::priority("os.setpriority(os.PRIO_PROCESS, pid, 19)")]
#[case::priority_of_group("os.setpriority(os.PRIO_PGRP, pid, 19)")]
#[case::affinity("os.sched_setaffinity(pid, [min(os.sched_getaffinity(0))])")]
#[case::scheduler("os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))")]
#[case::scheduler_parameters("os.sched_setparam(pid, os.sched_param(0))")]
#[case::io_priority("sys.exit(os.system(f\"ionice -c3 -p {pid}\") != 0)")]
#[case::limits("resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))")]
#[case::owner_of_signals("fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid)")]
fn only_the_worlds_own_processes_can_be_acted_on(#[case] statement: &str) {
    let script = |pid: &str| {
        format!("python -c 'import fcntl, os, resource, sys; pid = {pid}; {statement}'")
    };
    // It has no capabilities, or the kernel itself would refuse a world.
    let mut decoy = Command::new("setpriv");
    if nix::unistd::geteuid().is_root() {
        decoy.args(["--bounding-set=-all", "--inh-caps=-all"]);
    }
    let mut decoy = decoy.arg("cat").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
    succeeds_only_outside(&Scratch::new(), &script(&decoy.id().to_string()));
    decoy.wait().unwrap();
    let on_itself = script("os.setpgrp() or os.getpid()") + " && true";
    for isolation in isolations() {
        let mut inside = Scratch::new().process(&["exec", "--", "bash", "-c", &on_itself]);
        assert!(
            inside
                .current_dir("/")
                .env("HERMES_SIM_ISOLATION", isolation)
                .status()
                .unwrap()
                .success()
        );
    }
}

#[test]
fn a_worlds_own_server_is_within_reach_and_mode_000_denies() {
    let script = "python -c 'import socket as s; a = s.create_server((\"127.0.0.1\", 0)); s.create_connection(a.getsockname())' \
        && echo x >f && chmod 0 f && ! cat f && ! sudo true && ! systemctl status";
    for isolation in isolations() {
        Scratch::new()
            .sim(&["exec", "--", "bash", "-c", script])
            .env("HERMES_SIM_ISOLATION", isolation)
            .assert()
            .success();
    }
}

fn is_running(marker: &str) -> bool {
    let wanted = format!("sleep\0{marker}\0");
    fs::read_dir("/proc").unwrap().flatten().any(|entry| {
        fs::read(entry.path().join("cmdline")).is_ok_and(|line| line == wanted.as_bytes())
    })
}

#[rstest]
#[case::timeout(None, 1)]
#[case::ctrl_c(Some(Signal::SIGINT), 2)]
#[case::killed(Some(Signal::SIGKILL), 3)]
fn no_process_and_no_file_is_left(#[case] signal: Option<Signal>, #[case] number: u32) {
    let (scratch, marker) = (Scratch::new(), format!("30{number}.{}", std::process::id()));
    let daemon = format!("trap '' INT TERM HUP; (setsid sleep {marker} >/dev/null 2>&1 &)");
    let timeout = if signal.is_some() { 120 } else { 3 };
    scratch.write("s.toml", format!("title = 't'\n[[step]]\nsh = \"{daemon}; sleep 300\"\ntimeout = {timeout}\nexpect.exit = 0"));
    fs::create_dir(scratch.path("tmp")).unwrap();
    for isolation in isolations() {
        // A shell that starts `cargo test &` has it ignore SIGINT, and the harness would too.
        let mut harness = Command::new("env")
            .args(["--default-signal=INT", BINARY, "run", "s.toml"])
            .current_dir(scratch.path("."))
            .env("HERMES_SIM_ISOLATION", isolation)
            .env("TMPDIR", scratch.path("tmp"))
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the daemon runs", || is_running(&marker));
        signal.inspect(|&signal| kill(Pid::from_raw(harness.id() as i32), signal).unwrap());
        let status = harness.wait().unwrap();
        assert!(!status.success());
        assert_eq!(status.signal(), signal.map(|signal| signal as i32));
        wait_until("all is gone", || {
            !is_running(&marker) && fs::read_dir(scratch.path("tmp")).unwrap().count() == 0
        });
    }
    scratch.sh(&daemon).success();
    wait_until("the same daemon outlives its parent outside", || is_running(&marker));
    scratch.sh(&format!("pkill -KILL -xf 'sleep {marker}'")).success();
}

#[test]
fn a_scenario_that_needs_namespaces_is_skipped_under_light_isolation() {
    let scratch = Scratch::new();
    scratch.write(
        "s.toml",
        "title = 't'\nneeds = ['namespaces']\n[[step]]\nsh = 'true'\nexpect.exit = 0",
    );
    let light =
        |arguments: &[&str]| scratch.sim(arguments).env("HERMES_SIM_ISOLATION", "light").assert();
    light(&["run", "s.toml", "--format", "json"])
        .code(3)
        .stdout(contains("\"ok\": null"))
        .stdout(contains("it needs namespaces"));
    light(&["run", "s.toml", "--no-skip"]).code(1);
    light(&["run", "s.toml", "home/resolution-order"]).success().stdout(contains("1 skipped"));
}

#[test]
fn where_namespaces_are_refused_one_line_says_so() {
    if isolations().len() == 2 && !crate::support::has_tool("bwrap") {
        return;
    }
    let refusing = if isolations().len() == 2 {
        "bwrap --dev-bind / / --unshare-user --disable-userns"
    } else {
        ""
    };
    let ran = Scratch::new().sh(&format!("unset HERMES_SIM_ISOLATION; {refusing} $SIM run home/resolution-order; {refusing} $SIM doctor")).success();
    assert_eq!(
        String::from_utf8_lossy(&ran.get_output().stderr)
            .matches("worlds use light isolation")
            .count(),
        1
    );
    ran.stdout(contains("FAIL  cannot "))
        .stdout(contains("fix: "))
        .stdout(contains("Ready. Worlds use light isolation"));
}
