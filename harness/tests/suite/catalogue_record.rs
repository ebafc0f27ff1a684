//! What the catalogue and the audit cover, and where their record ends.

use std::collections::BTreeMap;
use std::fs;

use crate::support::{REPOSITORY, Scratch, stdout};

#[test]
fn a_fix_beyond_the_record_is_good_news_and_within_it_a_surprise() {
    let scratch = Scratch::new();
    scratch.plant(
        "hermes_cli/main.py",
        "    cron_command(args)",
        "    sys.exit(cron_command(args))",
    );
    let run = |version| {
        scratch
            .results(&["run", "audit/cron-exit", "--hermes", "./hermes", "--as", version])
            .remove(0)
    };
    let (later, recorded) = (run("0.19.1"), run("0.19.0"));
    assert_eq!(
        (&later["verdict"], &later["fixed"], &later["ok"]),
        (&"holds".into(), &true.into(), &true.into())
    );
    assert_eq!((&recorded["fixed"], &recorded["ok"]), (&false.into(), &false.into()));
}

#[test]
fn every_broken_case_has_a_kind_and_a_cause() {
    let page = stdout(&Scratch::new().sim(&["list", "findings"]).assert().success());
    assert!(page.contains("## Defects that lose data"));
    assert!(!page.contains("no kind recorded") && !page.contains("This does not hold"), "{page}");
}

#[test]
fn a_probe_is_explained_with_the_types_of_its_arguments() {
    let explained = stdout(&Scratch::new().sim(&["list", "probes", "memory_session"]).assert());
    for line in ["args.answer: \"once\" or \"deny\"", "  old_text: a string", "value.raised: str"] {
        assert!(explained.lines().any(|one| one == line), "{explained}");
    }
    Scratch::new().sim(&["list", "probes", "memory_sesion"]).assert().code(2);
    Scratch::new().sim(&["list", "hosts", "linux"]).assert().code(2);
}

#[test]
fn the_audit_runs_or_excludes_every_command_of_hermes() {
    let excluded = fs::read_to_string(format!("{REPOSITORY}/ci/audit/excluded.toml")).unwrap();
    let excluded: BTreeMap<String, Vec<String>> = toml::from_str(&excluded).unwrap();
    let mut audited = Vec::new();
    for entry in fs::read_dir(format!("{REPOSITORY}/ci/audit/scenarios")).unwrap() {
        let audit: toml::Table =
            fs::read_to_string(entry.unwrap().path()).unwrap().parse().unwrap();
        let cases = audit["case"].as_array().unwrap();
        for command in cases.iter().filter_map(|case| case["vars"].get("command")) {
            audited.push(command.clone().try_into::<Vec<String>>().unwrap().join(" ") + " ");
        }
    }
    let listed = Scratch::new()
        .sim(&["exec", "--", "python", "-c", include_str!("list_commands.py")])
        .assert()
        .success();
    let commands = stdout(&listed);
    assert!(commands.lines().any(|command| command == "profile create"));
    for command in commands.lines() {
        let is_run = audited.iter().any(|words| words.starts_with(&format!("{command} ")));
        assert_ne!(is_run, excluded.values().flatten().any(|name| name == command), "{command}");
    }
}

/// Else it would hide any new fault.
#[test]
fn every_known_fault_names_its_checks_or_has_a_snapshot() {
    let listed =
        Scratch::new().sh(&format!("find '{REPOSITORY}/scenarios' -name '*.toml'")).success();
    for file in stdout(&listed).lines() {
        let top: toml::Value = toml::from_str(&fs::read_to_string(file).unwrap()).unwrap();
        let below = |table: &toml::Value, key: &str| {
            table.get(key).and_then(toml::Value::as_array).cloned().unwrap_or_default()
        };
        for case in below(&top, "case").iter().chain([&top]) {
            if case.get("snapshot").or(top.get("snapshot")) != Some(&false.into()) {
                continue;
            }
            let rows = below(case, "step").into_iter().flat_map(|step| below(&step, "row"));
            for owner in rows.chain([case.clone()]) {
                let Some(broken) = owner.get("known").and_then(|known| known.get("broken")) else {
                    continue;
                };
                let names_checks = |entry: &toml::Value| entry.get("checks").is_some();
                assert!(
                    broken.as_array().is_some_and(|all| all.iter().all(names_checks)),
                    "{file}"
                );
            }
        }
    }
}
