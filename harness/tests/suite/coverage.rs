use predicates::str::contains;
use regex::Regex;

use crate::support::{Scratch, isolations};

/// Whether each line of this file was reached, by its number.
fn reached(scratch: &Scratch, file: &str) -> Vec<(usize, bool)> {
    let xml = scratch.read("out/coverage.xml");
    let (_, rest) =
        xml.split_once(&format!("filename=\"{file}\"")).unwrap_or_else(|| panic!("{xml}"));
    let line = Regex::new(r#"<line number="(\d+)" hits="(\d)""#).unwrap();
    let own = line.captures_iter(rest.split("</class>").next().unwrap());
    own.map(|found| (found[1].parse().unwrap(), &found[2] == "1")).collect()
}

const TOOL: &str = "\
import os, subprocess, sys
if sys.argv[1] == 'parent':
    subprocess.run([sys.executable, __file__, 'child'], env={}, check=True)
    if os.fork() == 0:
        print('forked', flush=True)
        os._exit(0)
    os.wait()
elif sys.argv[1] == 'child':
    print('child')
else:
    print('never')
";

#[test]
fn a_projects_lines_are_found_in_every_process_and_traced_back_from_their_copy() {
    let scratch = Scratch::new();
    scratch.write("src/tool.py", TOOL).write("src/unused.py", "x = 1\n").write(
        "scenarios/s.toml",
        r#"
        title = "t"
        snapshot = false
        files."~/renamed.py".copy = "../src/tool.py"
        [[step]]
        sh = "python renamed.py parent"
        expect = { stdout = "child\nforked\n", stderr = "", access.written = [] }"#,
    );
    for isolation in isolations() {
        let mut run = scratch.sim(&["run", "--coverage", "out"]);
        run.env("HERMES_SIM_ISOLATION", isolation).assert().success().stderr(contains("81.8% of"));
        let missed = reached(&scratch, "src/tool.py").into_iter().filter(|line| !line.1);
        assert_eq!(missed.collect::<Vec<_>>(), [(11, false)], "{isolation}");
        assert_eq!(reached(&scratch, "src/unused.py"), [(1, false)]);
        assert!(scratch.path("out/.coverage").is_file());
    }
}

#[test]
fn a_python_script_with_no_suffix_is_measured() {
    let scratch = Scratch::new();
    scratch
        .script("hook", "#!/usr/bin/env python\nif __file__:\n    print(1)\nelse:\n    print(2)\n")
        .script("other", "#!/bin/sh\ntrue\n")
        .write(
            "scenarios/s.toml",
            "title = 't'\nsnapshot = false\nfiles.'~/hook'.copy = '../hook'\n[[step]]\n\
             sh = './hook'\nexpect.stdout = \"1\\n\"",
        );
    scratch.sim(&["run", "--coverage", "out"]).assert().success();
    assert_eq!(reached(&scratch, "hook"), [(2, true), (3, true), (5, false)]);
    assert!(!scratch.read("out/coverage.xml").contains("other"));
}

#[test]
fn an_installed_package_is_reported_at_its_source() {
    let scratch = Scratch::new();
    scratch
        .write("pyproject.toml", "[project]\nname = 'toy'\nversion = '1'\n")
        .write("src/toy/__init__.py", "def used():\n    return 1\ndef unused():\n    return 2\n")
        .write(
            "scenarios/s.toml",
            "title = 't'\nsnapshot = false\npackages = ['..']\n[[step]]\n\
             python = 'import toy; result = toy.used()'\nexpect.value = 1",
        );
    scratch.sim(&["run", "--coverage", "out"]).assert().success();
    let lines = [(1, true), (2, true), (3, true), (4, false)];
    assert_eq!(reached(&scratch, "src/toy/__init__.py"), lines);
}

#[rstest::rstest]
#[case(&["run", "hosts/detection", "--host", "docker"])]
#[case(&["check", "homes", "--cases", "5"])]
#[ignore = "slow"]
fn a_module_of_hermes_is_measured(#[case] command: &[&str]) {
    let scratch = Scratch::new();
    scratch
        .sim(command)
        .args(["--coverage", "out", "--cover", "hermes_constants"])
        .assert()
        .success();
    let lines = reached(&scratch, "hermes_constants.py");
    assert!(lines.iter().any(|line| line.1) && lines.iter().any(|line| !line.1));
    assert_eq!(scratch.read("out/coverage.xml").matches("<class ").count(), 1);
}

#[test]
fn a_wrong_module_is_refused_and_an_empty_measurement_leaves_no_old_report() {
    let scratch = Scratch::new();
    scratch.write("out/coverage.xml", "old");
    scratch.write(
        "scenarios/s.toml",
        "title = 't'\nsnapshot = false\n[[step]]\nsh = 'true'\nexpect.exit = 0",
    );
    let run = || scratch.sim(&["run", "--coverage", "out"]);
    run().args(["--cover", "tools.aproval"]).assert().code(2).stderr(contains("no module"));
    run().assert().success().stderr(contains("no measured line was reached"));
    assert!(!scratch.path("out/coverage.xml").exists());
}

#[test]
#[ignore = "slow"]
fn a_steps_release_may_be_older_than_a_measured_module() {
    let scenario = "title = 't'\n[[step]]\nrelease = '0.13.0'\nsh = 'true'\nexpect.exit = 0\n\
                    [[step]]\npython = 'import tools.threat_patterns'\nexpect.exit = 0";
    let scratch = Scratch::new();
    let run = ["run", "s.toml", "--coverage", "out", "--cover", "tools.threat_patterns"];
    scratch.write("s.toml", scenario).sim(&run).assert().success();
    assert!(reached(&scratch, "tools/threat_patterns.py").iter().any(|line| line.1));
}
