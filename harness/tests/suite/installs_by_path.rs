use std::path::Path;

use predicates::str::contains;
use rstest::rstest;
use sha2::{Digest, Sha256};

use crate::support::{Scratch, isolations, site_packages, stdout, venv};

/// A virtualenv with nothing in it but an editable install of `checkout`.
fn editable(scratch: &Scratch, place: &str, checkout: &str) {
    scratch
        .sh(&format!("'{}' -m venv --without-pip '{place}'", venv().join("bin/python").display()))
        .success();
    let site = site_packages().strip_prefix(venv()).unwrap().display();
    scratch.write(&format!("{place}/{site}/__editable__.hermes_agent.pth"), scratch.text(checkout));
}

#[rstest]
#[case::venv_inside(false, "my home/.hermes/hermes-agent")]
#[case::by_its_venv(false, "my home/.hermes/hermes-agent/venv")]
#[case::by_the_hermes_home(false, "my home/.hermes")]
#[case::venv_named_in_facts(true, "my home/.hermes/hermes-agent")]
fn a_git_install_runs_without_the_secrets_around_it(#[case] is_newer: bool, #[case] given: &str) {
    let (scratch, home) = (Scratch::new(), "my home/.hermes");
    let checkout = format!("{home}/hermes-agent");
    scratch.write(&format!("{checkout}/hermes_cli/__init__.py"), "__version__ = '0.21.3'");
    scratch.write(
        &format!("{checkout}/hermes_cli/main.py"),
        "import sys\ndef main(): print(sys.prefix)",
    );
    let secrets = [
        ".env",
        "auth.json",
        "profiles/work/.env",
        "installs/other/token",
        "hermes-agent/.env",
        "hermes-agent/.git/config",
    ];
    secrets.iter().for_each(|name| _ = scratch.write(&format!("{home}/{name}"), "MARKER"));
    let key: String = Sha256::digest(scratch.text(&checkout))
        .iter()
        .take(8)
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let place =
        if is_newer { format!("{home}/installs/{key}/env") } else { format!("{checkout}/venv") };
    editable(&scratch, &place, &checkout);
    if is_newer {
        let facts =
            serde_json::json!({ "packages": { "venv": { "environment": scratch.text(&place) } } });
        scratch.write(&format!("{home}/installs/{key}/facts.json"), facts.to_string());
    }
    let search = format!("cd '{}' && cat {} 2>/dev/null", scratch.text(home), secrets.join(" "));
    assert_eq!(stdout(&scratch.sh(&search)).matches("MARKER").count(), secrets.len());
    for isolation in isolations() {
        let mut exec = scratch.sim(&[
            "exec",
            "--hermes",
            given,
            "--",
            "sh",
            "-c",
            &format!("hermes; {search}"),
        ]);
        let ran = exec.env("HERMES_SIM_ISOLATION", isolation).assert();
        ran.stdout(scratch.text(&place) + "\n")
            .stderr(contains("is judged as Hermes 0.21.3, its own version"));
    }
}

#[test]
fn a_hermes_with_no_readable_version_says_what_it_is_judged_as() {
    let scratch = Scratch::new();
    scratch.plant("hermes_cli/__init__.py", "__version__ = ", "__version__ = str() + ");
    let run = |more: &[&str]| {
        scratch.sim(&[&["run", "58135", "--hermes", "hermes"], more].concat()).assert()
    };
    run(&[]).success().stderr(contains("has no readable version, and is judged as Hermes 0.19.0"));
    run(&["--as", "0.20"]).stderr(contains("is judged as Hermes 0.20, as asked"));
}

#[test]
fn git_bisect_finds_a_planted_commit() {
    let scratch = Scratch::new();
    let script = format!(
        r#"cd hermes; cp --remove-destination '{0}/hermes_constants.py' .
        export GIT_CONFIG_GLOBAL=/dev/null; git init -q; git config user.name sim; git config user.email sim@example.test
        for n in 1 2 3 4 5 6 7 8; do
          echo "x = $n" >>hermes_constants.py
          if [ $n = 6 ]; then echo 'is_wsl = lambda: False' >>hermes_constants.py; fi
          if [ $n = 4 ]; then echo 'del is_wsl' >>hermes_constants.py; else sed -i '/^del is_wsl/d' hermes_constants.py; fi
          git add hermes_constants.py; git commit -qm "commit $n"
        done
        git bisect start HEAD HEAD~7
        git bisect run "$SIM" run hosts/detection --host wsl2 --hermes . --strict
        git log -1 --format='found %s' refs/bisect/bad"#,
        site_packages().display()
    );
    scratch
        .checkout()
        .sh(&script)
        .success()
        .stdout(contains("found commit 6"))
        .stdout(contains("(1 absent)"));
}

const SURVEY: &str = r#"
import importlib.metadata, importlib.util, os, subprocess, sys
if len(sys.argv) == 1:
    sys.exit(subprocess.call([sys.executable, __file__, "child"], env={}))
print([name for name in ("hermes_cli", "yaml", "hermes_constants", "agent") if importlib.util.find_spec(name)])
print([d.name for d in importlib.metadata.distributions() if "hermes" in d.name])
print([name for name in ("locales", "bin/hermes-acp") if os.path.exists(f"{sys.prefix}/{name}")])
"#;

#[rstest]
#[case::on_a_release(false)]
#[case::on_its_own_virtualenv(true)]
fn a_checkout_gets_dependencies_and_nothing_of_another_hermes(#[case] has_venv: bool) {
    let scratch = Scratch::new();
    scratch.write("hermes/hermes_cli/__init__.py", "").write("hermes/scripts/survey.py", SURVEY);
    if has_venv {
        editable(&scratch, "hermes/venv", "elsewhere");
        let site = Path::new("hermes/venv").join(site_packages().strip_prefix(venv()).unwrap());
        let own = ["hermes_cli/__init__.py", "hermes_constants.py", "../../../bin/hermes-acp"];
        let write =
            |name: &str, text: &str| _ = scratch.write(&format!("{}/{name}", site.display()), text);
        own.iter().chain(&["yaml.py"]).for_each(|name| write(name, ""));
        write("hermes_agent-0.19.0.dist-info/METADATA", "Name: hermes-agent");
        write("hermes_agent-0.19.0.dist-info/RECORD", &own.join(",,\n"));
    }
    let look = format!(
        "env -i $(command -v python) '{}' && ! cat '{}/hermes_constants.py'",
        scratch.text("hermes/scripts/survey.py"),
        site_packages().display()
    );
    for isolation in isolations() {
        let mut exec = scratch.sim(&["exec", "--hermes", "hermes", "--", "sh", "-c", &look]);
        let ran = exec.env("HERMES_SIM_ISOLATION", isolation).assert();
        ran.success().stdout("['hermes_cli', 'yaml']\n[]\n[]\n");
    }
}

#[test]
fn a_checkout_with_nothing_in_it_does_not_pass() {
    let scratch = Scratch::new();
    scratch.write("hermes/hermes_cli/__init__.py", "");
    let run = ["run", "hosts/detection", "--host", "wsl2", "--hermes", "hermes", "--strict"];
    scratch.sim(&run).assert().code(125);
}
