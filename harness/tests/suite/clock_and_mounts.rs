//! `clock`, `advance` and `mounts`, as a scenario writes them.

use rstest::rstest;

use crate::support::{Scratch, isolations};
use crate::verdicts::assert_refused;

#[rstest]
#[case::every_process_has_the_time_and_waits_keep_their_length(
    r#"
    clock = "2031-03-01T12:00:00+01:00"
    [[step]]
    sh = """date '+%F %H'; env -i /bin/date -u '+%F %H'; touch old; date -r old '+%F %H'
    python -c 'import time; print(time.strftime("%F %H", time.gmtime(time.time())))'"""
    expect.stdout = "2031-03-01 11\n2031-03-01 11\n2031-03-01 11\n2031-03-01 11\n"
    [[step]]
    advance = "15d"
    sh = "env -i /bin/date -u +%F; touch new; date -r new +%F; date -r old +%F"
    expect.stdout = "2031-03-16\n2031-03-16\n2031-03-01\n"
    [[step]]
    timeout = 60
    python = """
import subprocess, threading, time
def lasts(wait):
    start = time.monotonic()
    wait()
    return time.monotonic() - start >= 0.99
result = [lasts(lambda: subprocess.run(["sleep", "1"])), lasts(lambda: threading.Event().wait(1))]
"""
    expect.value = [true, true]
"#
)]
#[case::each_order_of_a_race_advances_once(
    r#"
    clock = "2031-03-01T12:00:00Z"
    [[step]]
    advance = "1d"
    race = [{ name = "a", sh = "date +%F >>log" }, { name = "b", sh = "date +%F >>log" }]
    watch = "~/log"
    expect.files."~/log" = "2031-03-02\n2031-03-02\n"
"#
)]
#[case::mounts_behave_as_they_are_declared(r#"
    files = { "~/share/notes" = "kept", "~/single" = "old", "~/loose" = "new" }
    mounts."~/share" = { type = "nfs", read_only = true }
    mounts."~/media/usb" = { type = "vfat", refuses.link = "EPERM" }
    mounts."~/single" = { type = "ext4" }
    [[step]]
    sh = "stat -f -c %T share; grep -c 'usb vfat' /proc/mounts; grep -c 'share ro.* nfs ' /proc/self/mountinfo; cat share/notes"
    expect.stdout = "nfs\n1\n1\nkept"
    [[step]]
    python = """
import errno, os
def error(call, *args):
    try:
        call(*args)
    except OSError as failure:
        return errno.errorcode[failure.errno]
    return "none"
result = [
    error(open, "share/notes", "a"),
    error(os.symlink, "x", "media/usb/link"),
    error(os.rename, "loose", "media/usb/loose"),
    error(os.replace, "loose", "single"),
    error(open, "single", "w"),
]
"""
    expect.value = ["EROFS", "EPERM", "EXDEV", "EBUSY", "none"]
"#)]
#[case::a_case_lays_its_own_over_the_scenarios(
    r#"
    clock = "2031-03-01T12:00:00Z"
    mounts."~/share" = { type = "nfs", read_only = true }
    [[step]]
    sh = "date +%Y; stat -f -c %T share; test -w share || echo read-only"
    expect.stdout = "1999\ntmpfs\nread-only\n"
    [[case]]
    name = "other"
    clock = "1999-03-01T12:00:00Z"
    mounts."~/share".type = "tmpfs"
"#
)]
fn under_each_isolation(#[case] scenario: &str) {
    let scratch = Scratch::new();
    scratch.write("s.toml", format!("title = 't'\n{scenario}"));
    for isolation in isolations() {
        scratch.sim(&["run", "s.toml"]).env("HERMES_SIM_ISOLATION", isolation).assert().success();
    }
}

#[test]
fn a_snapshot_masks_the_times_near_the_worlds_clock() {
    let scratch = Scratch::new();
    let scenario = r#"title = "t"
        clock = "2031-03-01T12:00:00Z"
        [[step]]
        sh = "date -Ins; date +%F -d '200 days'"
        [[step]]
        advance = "400d"
        sh = "date -Ins"
        expect.exit = 0"#;
    scratch.write("hermes-sim.toml", "").write("scenarios/s.toml", scenario);
    scratch.sim(&["run", "--bless"]).assert().success();
    scratch.sh("grep -r 2031-09-17 snapshots").success();
    scratch.sim(&["run"]).assert().success();
}

#[rstest]
#[case("clock = '1969-12-31T23:59:59Z'", "cannot show this time", "from 1970")]
#[case("clock = '2027-03-28 01:30'", "not a moment in time", "an offset")]
#[case("step = [{ sh = 'true', advance = '1d' }]", "needs a `clock`", "clock = ")]
#[case(
    "step = [{ sh = 'true', advance = '-1d' }]\nclock = '2027-01-01T00:00:00Z'",
    "cannot advance",
    "15d"
)]
#[case("mounts.'~/a/b'.type = 'nfs'\nfiles.'~/a'.link = '/tmp'", "`~/a` is a link", "really is")]
#[case("mounts.'~/a/b'.type = 'nfs'\nfiles.'~/a' = ''", "`~/a` is a file", "really is")]
#[case("mounts = { a.type = 'nfs', '~/a/'.type = 'nfs' }", "mounted twice", "remove one")]
#[case("mounts.'/etc'.type = 'nfs'", "leaves the world's home", "under ~")]
#[case("mounts.a = { type = 'nfs', refuses.link = 'EPREM' }", "unknown error", "EPERM")]
fn a_mistake_is_refused(#[case] scenario: &str, #[case] message: &str, #[case] fix: &str) {
    assert_refused(scenario, 2, message, fix);
}
