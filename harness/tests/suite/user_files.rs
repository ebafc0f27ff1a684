//! Files as people save, name and link them.

use std::fs;

use predicates::prelude::*;
use predicates::str::contains;
use rstest::rstest;

use crate::support::Scratch;

const PASSES: &str = "title = 't'\n[[step]]\nsh = 'echo one'\nexpect.exit = 0\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

#[rstest]
#[case::crlf(|text: &str| text.replace('\n', "\r\n").into())]
#[case::byte_order_mark(|text: &str| format!("\u{feff}{text}").into())]
#[case::utf16_le(|text: &str| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes))]
#[case::utf16_be(|text: &str| utf16(text, u16::to_be_bytes))]
fn how_a_project_was_saved_changes_no_result(#[case] save: fn(&str) -> Vec<u8>) {
    let scratch = Scratch::new();
    let scenario = "title = 't'\nhosts = ['own']\n[[step]]\nsh = '''\ncat /proc/version\necho \u{1f980}\n'''\n\
        expect.stdout = \"d\u{e9}j\u{e0}\\nvu\\n\u{1f980}\\n\"\n";
    let files = [
        ("hermes-sim.toml", "format = 1\n"),
        ("scenarios/s.toml", scenario),
        ("fake-hosts/own/host.toml", "description = 'd'\nbase = 'linux'\n"),
        ("fake-hosts/own/root/proc/version", "d\u{e9}j\u{e0}\nvu\n"),
        ("fake-hosts/own/root/proc/self/mountinfo", "2 1 8:1 / / rw - ext4 /dev/sda rw\n"),
    ];
    let at = |name: &str| format!("mon d\u{e9}p\u{f4}t/{name}");
    files.iter().for_each(|(name, text)| _ = scratch.write(&at(name), text));
    scratch.sim(&["run", &at(""), "--bless"]).assert().success();
    for name in files.map(|(name, _)| name).into_iter().chain(["snapshots/s/own@0.19.0.snap"]) {
        scratch.write(&at(name), save(&scratch.read(&at(name))));
    }
    let result = scratch.results(&["run", &at("")]).remove(0);
    assert!(result["ok"] == true && result["snapshot"] == "same", "{result:#}");
}

#[rstest]
#[case::not_utf8(b"caf\xe9\r\n", b"caf\xe9\n")]
#[case::not_utf8_after_a_mark(b"\xef\xbb\xbfcaf\xe9", b"caf\xe9\n")]
#[case::binary(b"\xef\xbb\xbfa\0\r\n", b"\xef\xbb\xbfa\0\r\n")]
#[case::one_byte(b"1", b"1\n")]
#[case::only_a_mark(b"\xef\xbb\xbf", b"")]
#[case::empty(b"", b"")]
fn a_hosts_file_may_hold_any_bytes(#[case] saved: &[u8], #[case] shown: &'static [u8]) {
    let scratch = Scratch::new();
    scratch.write("own/host.toml", "description = 'd'\nbase = 'linux'");
    scratch.write("own/root/proc/cmdline", saved);
    scratch
        .sim(&["exec", "--host", "./own", "cat", "/proc/cmdline"])
        .assert()
        .success()
        .stdout(shown);
}

#[test]
fn a_hosts_file_in_damaged_utf16_is_refused() {
    let scratch = Scratch::new();
    scratch.write("own/host.toml", "description = 'd'\nbase = 'linux'");
    scratch.write("own/root/proc/version", b"\xff\xfea\0\n\0\0\xd8b\0");
    let refused = scratch.sim(&["exec", "--host", "./own", "true"]).assert();
    refused.code(2).stderr(contains("version:2: this line is not UTF-16LE; save"));
}

#[test]
fn copy_is_byte_for_byte() {
    let (scratch, script) = (Scratch::new(), "#!/bin/sh\r\necho hi\r\n");
    scratch
        .script("hook.sh", script)
        .write("s.toml", format!("files.'~/a'.copy = 'hook.sh'\n{PASSES}"));
    scratch.sim(&["exec", "--scenario", "s.toml", "cat", "a"]).assert().success().stdout(script);
}

#[rstest]
#[case::file("mkdir -p scenarios/area; ln -s ../../common/s.toml scenarios/area", "area/s")]
#[case::folder("mkdir scenarios; ln -s ../common scenarios/area", "area/s")]
#[case::all("ln -s common scenarios", "s")]
fn a_linked_scenario_has_its_snapshots_however_it_is_selected(
    #[case] link: &str,
    #[case] name: &str,
) {
    let scratch = Scratch::new();
    scratch.write("common/s.toml", PASSES).sh(link).success();
    scratch.sim(&["run", "--bless"]).assert().success();
    let file = format!("scenarios/{name}.toml");
    for selection in [name, &file, &scratch.text(&file), file.trim_end_matches("s.toml")] {
        assert_eq!(scratch.results(&["run", selection])[0]["snapshot"], "same", "{selection}");
    }
}

#[test]
fn a_scenario_that_would_be_left_out_for_its_name_is_refused() {
    let scratch = Scratch::new();
    for name in ["a.toml", "a.toml~", "a.toml.bak", ".hidden.toml"] {
        scratch.write(&format!("scenarios/{name}"), PASSES);
    }
    scratch
        .write("scenarios/plugin/pyproject.toml", "[project]")
        .write("scenarios/hook.sh", "true");
    let run = || scratch.sim(&["run", "--no-snapshots"]).assert();
    run().success();
    for name in ["host.toml", "b.TOML", "c.tml", "d.toml.txt", "no-extension"] {
        scratch.write(&format!("scenarios/{name}"), PASSES);
        run().code(2).stderr(contains(format!("scenarios/{name} would not run as a scenario")));
        scratch.sh(&format!("rm scenarios/{name}")).success();
    }
    scratch.sh("ln -s moved.toml scenarios/link.toml").success();
    run().code(2).stderr(contains("a link that leads nowhere"));
}

#[test]
fn init_takes_any_character_in_a_name() {
    let scratch = Scratch::new();
    let name: String =
        ('\u{1}'..='\u{a0}').filter(|&c| c != '/').chain("{{x}}.sh".chars()).collect();
    scratch
        .script(&name, "#!/bin/sh\necho found\n")
        .sim(&["init", "--hook", &name])
        .assert()
        .success();
    let mut exec = scratch.sim(&[
        "exec",
        "--scenario",
        "scenarios/hook-fires.toml",
        "sh",
        "-c",
        "sh 'my project'/*.sh",
    ]);
    exec.assert().success().stdout("found\n");
}

#[test]
fn init_refuses_a_name_that_toml_cannot_hold() {
    let scratch = Scratch::new();
    let refused = scratch.sh(r"touch $'\xff.sh'; $SIM init --hook $'\xff.sh'");
    refused.code(2).stderr(contains("is not UTF-8").and(contains("rename it")));
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 1);
}
