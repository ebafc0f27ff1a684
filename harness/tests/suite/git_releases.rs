//! Hermes from git. Each test makes its own upstream, package index and cache.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use predicates::prelude::*;
use predicates::str::contains;

use crate::support::{Scratch, has_tool, results, stdout, venv};

/// Writes a wheel for each package, and prints a lock of them.
const MAKE_LOCK: &str = r#"
import hashlib, os, pathlib, zipfile
os.makedirs("wheels", exist_ok=True)
print('''version = 1
requires-python = ">=3.11"
[[package]]
name = "hermes-agent"
version = "0.0.0"
source = { editable = "." }
dependencies = [{ name = "core" }]
[package.optional-dependencies]
honcho = [{ name = "honcho-ai" }]
messaging = [{ name = "python-telegram-bot" }, { name = "other-service" }]''')
for name in ["core", "honcho-ai", "python-telegram-bot", "other-service"]:
    module = name.replace("-", "_")
    wheel, info = pathlib.Path(f"wheels/{module}-1-py3-none-any.whl"), f"{module}-1.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{module}.py", "")
        archive.writestr(f"{module}.pth", f"import os; os.system('touch {os.getcwd()}/ran 2>&-')")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    print(f'''[[package]]
name = "{name}"
version = "1"
source = {{ registry = "{wheel.parent.absolute()}" }}
wheels = [{{ path = "{wheel.name}", hash = "sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}" }}]''')
"#;

const SCENARIO: &str = "title = 't'\n[[step]]\nsh = 'hermes'\nexpect.stdout.contains = 'first'";

struct Upstream(Scratch);

impl Upstream {
    /// A toy Hermes that prints `first`. With no pyproject.toml, it runs on a wheel's dependencies.
    fn new() -> Self {
        let upstream = Self(Scratch::new());
        upstream.0.write("upstream/hermes_cli/__init__.py", "__version__ = '0.0.0'");
        upstream.git("init -q -b main");
        upstream.commit("first");
        // The wheel is installed once for all tests.
        let releases = venv().parent().unwrap().display();
        upstream.0.sh(&format!("mkdir cache; ln -s '{releases}' cache/releases")).success();
        upstream
    }

    /// The same with a lock, whose wheels only uv is told of.
    fn locked() -> Self {
        let upstream = Self::new();
        let python = venv().join("bin/python");
        upstream.0.write("make_lock.py", MAKE_LOCK);
        upstream
            .0
            .sh(&format!("'{}' -I make_lock.py >upstream/uv.lock", python.display()))
            .success();
        let index = format!("no-index = true\nfind-links = ['{}']", upstream.0.text("wheels"));
        upstream.0.write("uv.toml", index);
        upstream.project("version = '0.0.0'\nrequires-python = '>=3.11'");
        // And so is uv, where the machine has none.
        let tools = concat!(env!("CARGO_TARGET_TMPDIR"), "/tools");
        upstream.0.sh(&format!("mkdir -p '{tools}'; ln -s '{tools}' cache/tools")).success();
        upstream
    }

    fn project(&self, keys: &str) {
        self.0
            .write("upstream/pyproject.toml", format!("[project]\nname = 'hermes-agent'\n{keys}"));
        self.commit("first");
    }

    fn git(&self, arguments: &str) -> String {
        let alone = "unset ${!GIT_@}; export GIT_CONFIG_GLOBAL=/dev/null; cd upstream";
        let git = "git -c user.name=t -c user.email=t@example.com";
        stdout(&self.0.sh(&format!("{alone}; {git} {arguments}")).success()).trim().into()
    }

    fn commit(&self, printed: &str) -> String {
        self.0.write("upstream/hermes_cli/main.py", format!("def main(): print('{printed}')"));
        self.commit_all()
    }

    fn commit_all(&self) -> String {
        self.git("add -A");
        self.git("commit -q --allow-empty -m change");
        self.git("rev-parse HEAD")
    }

    fn process(&self, arguments: &[&str]) -> std::process::Command {
        let mut command = self.0.process(arguments);
        command
            .env("HERMES_SIM_UPSTREAM", self.0.path("upstream"))
            .env("HERMES_SIM_CACHE", self.0.path("cache"))
            .env("UV_CONFIG_FILE", self.0.path("uv.toml"))
            .env("UV_CACHE_DIR", self.0.path("uv-cache"))
            .env("UV_PYTHON_DOWNLOADS", "never");
        command
    }

    fn sim(&self, arguments: &[&str]) -> Command {
        Command::from_std(self.process(arguments))
    }

    fn hermes(&self, reference: &str) -> Assert {
        self.sim(&["exec", "--hermes", reference, "hermes"]).assert()
    }

    fn python(&self, code: &str) -> Assert {
        self.sim(&["exec", "--hermes", "git:main", "--", "python", "-c", code]).assert()
    }

    fn count(&self, pattern: &str) -> usize {
        stdout(&self.0.sh(&format!("ls -d {pattern}")).success()).lines().count()
    }
}

#[test]
fn every_spelling_runs_and_a_tag_or_commit_then_needs_no_repository() {
    let upstream = Upstream::new();
    let (first, url) = (upstream.git("rev-parse HEAD"), upstream.0.text("upstream"));
    upstream.git("tag -a -m annotated v2026.8.31");
    let untagged = upstream.commit("second");
    upstream.commit("third");
    upstream.git("tag v0.98.0");
    upstream.git("branch fix/one");
    let fixed = [
        ("0.21.0", "first\n"),
        ("0.98.0", "third\n"),
        ("git:v0.98.0", "third\n"),
        (&format!("git:{}", &first[..8]), "first\n"),
        (&format!("git:{untagged}"), "second\n"),
        (&format!("git:{}", &untagged[..8]), "second\n"),
        (&format!("git+file://{url}@v2026.8.31"), "first\n"),
    ];
    for (reference, printed) in fixed.into_iter().chain([("git:fix/one", "third\n")]) {
        upstream.hermes(reference).success().stdout(printed);
    }
    upstream.0.sh("rm -rf upstream").success();
    for (reference, printed) in fixed {
        upstream.hermes(reference).success().stdout(printed);
    }
    upstream.hermes("git:fix/one").code(3).stderr(contains("cannot reach"));
    upstream.hermes(&format!("git+file://{url}-other@v0.98.0")).code(3);
}

#[test]
fn a_branch_is_resolved_afresh_and_judged_by_its_tag_or_its_sources() {
    let upstream = Upstream::new();
    let judged = |how: &str| upstream.hermes("git:main").success().stderr(contains(how));
    judged("the repository no release");
    upstream.git("tag v0.98.0");
    judged("Hermes 0.98.0, by its tag");
    upstream.commit("second");
    judged("Hermes 0.98.0, the repository's newest release").stdout("second\n");
    upstream.project("version = '0.99.1'");
    judged("Hermes 0.99.1, its own version");
    upstream.git("tag v2031.1.2");
    judged("Hermes 0.99.1, by its tag");
    let mut asked = upstream.sim(&["exec", "--hermes", "git:main", "--as", "0.97.0", "true"]);
    asked.assert().success().stderr(contains("Hermes 0.97.0, as asked"));
}

#[rstest::rstest]
#[case("git:mian", "did you mean `main`")]
#[case("0.98.0", "has no tag v0.98.0")]
#[case("git:abcdef12", "give all 40 digits")]
#[case("git:0123456789012345678901234567890123456789", "has no commit")]
fn a_missing_ref_is_bad_input_and_leaves_the_cache_usable(#[case] name: &str, #[case] says: &str) {
    let upstream = Upstream::new();
    upstream.hermes(name).code(2).stderr(contains(says));
    upstream.hermes("git:main").success();
}

#[test]
fn a_missing_git_says_what_to_do() {
    let upstream = Upstream::new();
    let mut command = upstream.sim(&["exec", "--hermes", "git:main", "true"]);
    command.env("PATH", upstream.0.path("none")).assert().code(3).stderr(contains("found no git"));
}

#[test]
fn a_fetch_that_was_cut_short_is_done_again_and_once_for_two_commands() {
    let upstream = Upstream::new();
    upstream.hermes("git:main").success();
    upstream
        .0
        .sh("cd cache/git/*/commits/*/; rm .complete hermes-agent/hermes_cli/main.py")
        .success();
    let start = |_| {
        let mut command = upstream.process(&["exec", "--hermes", "git:main", "hermes"]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
    };
    let outputs = [1, 2].map(start).map(|child| child.wait_with_output().unwrap());
    assert!(outputs.iter().all(|output| output.stdout == b"first\n"), "{outputs:?}");
    let fetched = |output: &&std::process::Output| {
        String::from_utf8_lossy(&output.stderr).contains("fetching")
    };
    assert_eq!(outputs.iter().filter(fetched).count(), 1);
}

#[test]
fn commits_with_one_lock_share_its_packages_and_sdks() {
    let upstream = Upstream::locked();
    let code = "import core, honcho_ai, python_telegram_bot, hermes_cli, os\n\
                from importlib import metadata, util\n\
                print(metadata.version('hermes-agent'), util.find_spec('other_service'), \
                      os.path.exists(core.__cached__), os.path.exists(hermes_cli.__cached__))";
    upstream.python(code).success().stdout("0.0.0 None True True\n");
    upstream.commit("second");
    upstream.hermes("git:main").success().stdout("second\n");
    assert_eq!(upstream.count("cache/environments/*/"), 1);
    upstream.0.sh("sed -i '/^honcho = /d' upstream/uv.lock").success();
    upstream.commit_all();
    upstream.python("import core, honcho_ai").failure().stderr(contains("named 'honcho_ai'"));
    assert_eq!(upstream.count("cache/environments/*/"), 2);
}

#[test]
fn a_wheel_that_differs_from_the_lock_is_refused() {
    let upstream = Upstream::locked();
    upstream.0.sh("sed -i -E 's/sha256:.{8}/sha256:00000000/' upstream/uv.lock").success();
    upstream.commit_all();
    upstream.hermes("git:main").code(3).stderr(contains("mismatch"));
}

#[test]
#[ignore = "slow"]
fn a_pin_that_the_project_does_not_allow_is_passed_over() {
    let upstream = Upstream::locked();
    upstream.0.write("upstream/.python-version", "3.20\n");
    upstream.commit_all();
    upstream.hermes("git:main").code(3).stderr(contains("needs Python 3.20"));
    upstream.project("requires-python = '>=3.11,<3.15'");
    upstream.hermes("git:main").success();
}

#[test]
fn with_no_lock_the_declared_wheels_are_used_and_nothing_is_built() {
    let upstream = Upstream::locked();
    upstream.git("rm -q uv.lock");
    upstream.project("dependencies = ['core>=1']\noptional-dependencies.honcho = ['honcho-ai']");
    upstream.python("import core, honcho_ai").success().stderr(contains("has no uv.lock"));
    upstream.project(&format!("dependencies = ['x @ file://{}']", upstream.0.text("upstream")));
    upstream.hermes("git:main").code(2).stderr(contains("would have to be built"));
    upstream.project("dependencies = ['core']\n[tool.uv.sources]\ncore.path = 'own'");
    upstream.hermes("git:main").code(2).stderr(contains("needs `core @"));
}

#[test]
fn an_install_from_inside_a_checkout_runs_no_code_hook_or_filter() {
    let upstream = Upstream::locked();
    let (scratch, ran) = (&upstream.0, upstream.0.text("ran"));
    for name in ["setup.py", "sitecustomize.py", "compileall.py"] {
        scratch.write(
            &format!("upstream/{name}"),
            format!("import os; os.system('touch {ran} 2>&-')"),
        );
    }
    scratch.write("upstream/.gitattributes", "* filter=mark");
    let head = upstream.commit_all();
    for hook in ["post-checkout", "post-index-change", "reference-transaction"] {
        scratch.script(&format!("hooks/{hook}"), &format!("#!/bin/sh\ntouch {ran}"));
    }
    let hooks = scratch.text("hooks");
    scratch.write(
        "config",
        format!("[core]\nhooksPath={hooks}\n[filter \"mark\"]\nsmudge=touch {ran}"),
    );
    let mut command = upstream.sim(&["exec", "--hermes", "git:main", "hermes"]);
    command.current_dir(scratch.path("upstream")).env("GIT_CONFIG_GLOBAL", scratch.path("config"));
    command.env("GIT_DIR", scratch.path("upstream/.git")).env("GIT_INDEX_FILE", &ran);
    command.assert().success().stdout("first\n");
    assert!(!scratch.path("ran").exists() && !scratch.path("upstream/.git/shallow").exists());
    assert_eq!(upstream.git("rev-parse HEAD"), head);
}

#[test]
fn a_module_that_a_commit_lacks_comes_from_no_release() {
    let upstream = Upstream::new();
    upstream
        .python("import yaml, hermes_constants")
        .failure()
        .stderr(contains("'hermes_constants'"));
}

#[test]
fn a_project_lists_several_and_exec_takes_the_first() {
    let upstream = Upstream::new();
    upstream.git("tag v0.98.0");
    upstream.commit("second");
    upstream.0.write("scenarios/s.toml", SCENARIO);
    upstream.0.write("hermes-sim.toml", "hermes = ['0.98.0', 'git:main']");
    let ran = results(upstream.sim(&["run"]));
    assert_eq!(ran.iter().map(|one| &one["verdict"]).collect::<Vec<_>>(), ["holds", "broken"]);
    upstream.sim(&["exec", "hermes"]).assert().success().stdout("first\n");
    upstream.0.write("hermes-sim.toml", "hermes = [\n'git:main',\n'0.18.0']");
    upstream.sim(&["run"]).assert().code(2).stderr(contains("hermes-sim.toml:3"));
    upstream.0.write("hermes-sim.toml", "hermes = []");
    upstream.sim(&["run"]).assert().code(2).stderr(contains("names no Hermes"));
}

#[test]
#[ignore = "slow"]
fn a_commit_of_the_real_hermes_that_plants_a_fault_is_red() {
    let upstream = Upstream::new();
    upstream.0.checkout().sh("rm -r upstream/hermes_cli; mv hermes/* upstream").success();
    upstream.0.write("upstream/.gitignore", "__pycache__");
    upstream.commit_all();
    let run = ["run", "hosts/detection", "--host", "docker", "--hermes", "git:main"];
    upstream.sim(&run).assert().success();
    // sed replaces the file, which may be a hard link to the installed one.
    let plant = r"sed -i '$a def is_container(): return False' upstream/hermes_constants.py";
    upstream.0.sh(plant).success();
    upstream.commit_all();
    upstream.sim(&run).assert().code(1).stdout(contains("broken"));
}

#[test]
fn a_project_runs_each_hermes_of_its_list_and_json_names_the_commit() {
    let upstream = Upstream::new();
    let tagged = upstream.git("rev-parse HEAD");
    upstream.git("tag v0.98.0");
    let tip = upstream.commit("second");
    upstream
        .0
        .write("hermes-sim.toml", "hermes = ['0.98.0', 'git:main']")
        .write("scenarios/s.toml", SCENARIO);
    let results = results(upstream.sim(&["run"]));
    let seen: Vec<_> = results
        .iter()
        .map(|result| {
            ["hermes", "commit", "verdict", "snapshot"].map(|key| result[key].as_str().unwrap())
        })
        .collect();
    assert_eq!(seen, [["0.98.0", &tagged, "holds", "missing"], ["0.98.0", &tip, "broken", "off"]]);
}

#[test]
fn the_processes_of_one_pytest_run_see_one_commit_of_a_branch() {
    let upstream = Upstream::new();
    let run = |pins: &str| {
        let mut command = upstream.sim(&["exec", "--hermes", "git:main", "hermes"]);
        command.env("HERMES_SIM_PINS", upstream.0.path(pins)).assert()
    };
    run("this-run").stdout("first\n");
    upstream.commit("second");
    run("this-run").stdout("first\n");
    run("next-run").stdout("second\n");
}

/// Gives the lock what upstream's has: a git dependency under `marker`, and `top` among its first keys.
fn reshape(upstream: &Upstream, marker: &str, top: &str) {
    let source = "https://127.0.0.1:9/psutil.git?rev=main#0123456789012345678901234567890123456789";
    let lock = upstream.0.read("upstream/uv.lock").replacen(
        "[[package]]",
        &format!("{top}\n[[package]]"),
        1,
    );
    let needed = format!("dependencies = [{{ name = \"psutil\", marker = \"{marker}\" }}, ");
    let package = format!("[[package]]\nname = 'psutil'\nversion = '1'\nsource.git = '{source}'");
    upstream.0.write("upstream/uv.lock", lock.replacen("dependencies = [", &needed, 1) + &package);
    upstream.commit_all();
}

#[rstest::rstest]
#[case("sys_platform == 'android'", true)]
#[case("python_full_version < '3.9'", true)]
#[case("sys_platform != 'android'", false)]
fn a_git_dependency_is_refused_only_where_it_is_needed(#[case] marker: &str, #[case] runs: bool) {
    let upstream = Upstream::locked();
    reshape(&upstream, marker, "");
    match runs {
        true => upstream.python("import core").success(),
        false => upstream.hermes("git:main").code(2).stderr(contains("needs `psutil @ git+")),
    };
}

#[test]
#[ignore = "slow"]
fn a_dependency_with_no_wheel_is_refused_by_name() {
    let upstream = Upstream::locked();
    upstream.git("rm -q uv.lock");
    upstream.0.sh("touch wheels/unbuilt-1.tar.gz").success();
    upstream.project("dependencies = ['unbuilt']");
    upstream.hermes("git:main").code(2).stderr(contains("no wheel here").and(contains("unbuilt")));
}

/// The minor version of the Python that tests get, and of another, if this machine has one.
pub fn two_pythons() -> Option<[(String, String); 2]> {
    let script = format!(
        "for p in '{}' /usr/bin/python3.1[1-3] ~/.pyenv/versions/3.1[1-3].*/bin/python; do \
         \"$p\" -ISc 'import sys; print(sys.version_info[1], sys._base_executable)' || true; done",
        venv().join("bin/python").display()
    );
    let listed = stdout(&Scratch::new().sh(&script).success());
    let mut all = listed.lines().filter_map(|line| line.split_once(' '));
    let first = all.next()?;
    let found = all.find(|other| other.0 != first.0).map(|other| [first, other]);
    found
        .or_else(|| {
            eprintln!("skipped: this machine has only one Python");
            None
        })
        .map(|both| both.map(|(minor, path)| (minor.into(), path.into())))
}

#[test]
#[ignore = "slow"]
fn the_python_is_one_that_the_lock_supports_and_each_has_its_own_packages() {
    let Some([(first, _), (other, path)]) = two_pythons() else { return };
    let upstream = Upstream::locked();
    let minor = |chosen: &str, on_path: &str| {
        let code = "import core, sys; print(sys.version_info[1])";
        let mut command =
            upstream.sim(&["exec", "--hermes", "git:main", "--", "python", "-c", code]);
        command.env("PATH", format!("{}:{on_path}", std::env::var("PATH").unwrap()));
        stdout(&command.env("HERMES_SIM_PYTHON", chosen).assert().success()).trim().to_owned()
    };
    assert_eq!([minor("", ""), minor(&path, "")], [first, other.clone()]);
    let gate = format!("python_full_version == '3.{other}.*'");
    upstream
        .0
        .sh(&format!(
            "sed -i 's/{{ name = \"core\"/&, marker = \"{}\"/' upstream/uv.lock",
            gate.replace('\'', r"'\''")
        ))
        .success();
    reshape(&upstream, "sys_platform == 'android'", &format!("supported-markers = [\"{gate}\"]"));
    assert_eq!(minor("", path.rsplit_once('/').unwrap().0), other);
}

#[test]
fn a_python_that_the_lock_needs_and_that_cannot_be_had_is_named() {
    let upstream = Upstream::locked();
    reshape(
        &upstream,
        "os_name == 'nt'",
        "supported-markers = [\"python_full_version >= '3.20'\"]",
    );
    let says = contains("needs Python 3.20;").and(contains("uv python install 3.20"));
    upstream.hermes("git:main").code(3).stderr(says);
}

#[test]
fn an_install_that_cannot_import_the_command_line_has_failed() {
    let upstream = Upstream::locked();
    upstream.0.write("upstream/hermes_cli/main.py", "import never_locked");
    upstream.commit_all();
    let says = contains("cannot be imported").and(contains("'never_locked'"));
    upstream.sim(&["exec", "--hermes", "git:main", "true"]).assert().code(3).stderr(says);
}

#[test]
#[ignore = "slow"]
fn a_commit_is_fetched_over_https_and_its_password_is_never_shown() {
    if !has_tool("openssl") {
        return;
    }
    let upstream = Upstream::new();
    let certificate = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test \
                       -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem";
    upstream.0.sh(certificate).success();
    let mut server = std::process::Command::new(venv().join("bin/python"));
    server.args(["-IS", "-c", include_str!("git_server.py")]).current_dir(upstream.0.path(""));
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let fetch = |password: &str, trusted: &str| {
        let url = format!("git+https://me:{password}@127.0.0.1:{port}/upstream@main");
        let mut command = upstream.sim(&["exec", "--hermes", &url, "hermes"]);
        command.env("GIT_SSL_CAINFO", upstream.0.path(trusted)).env("no_proxy", "127.0.0.1");
        command.assert().stderr(contains(password).not())
    };
    fetch("walnut", "key.pem").code(3).stderr(contains("cannot reach"));
    fetch("hazelnut", "cert.pem").code(3).stderr(contains("Authentication failed"));
    fetch("walnut", "cert.pem").success().stdout("first\n");
    upstream.0.sh("grep -r walnut cache/git").failure();
    drop(server.stdin.take());
    server.wait().unwrap();
}

#[test]
#[ignore = "slow"]
fn pruning_drops_what_has_not_been_used_and_nothing_else() {
    let upstream = Upstream::locked();
    upstream.git("tag v0.98.0");
    upstream.commit("second");
    upstream.hermes("0.98.0").success();
    upstream.hermes("git:main").success();
    upstream.0.write("cache/mine/notes", "kept");
    upstream.0.sh("find cache -name .complete -exec touch -d '40 days ago' {} +").success();
    upstream.hermes("git:main").success();
    upstream.sim(&["cache", "--prune", "50"]).assert().stdout(contains("deleted 0 folders"));
    upstream.sim(&["cache", "--prune"]).assert().stdout(contains("deleted 2 folders"));
    assert_eq!(upstream.count("cache/git/*/commits/*/ cache/checkouts/*/ cache/mine/notes"), 3);
    upstream.hermes("git:main").stdout("second\n").stderr(contains("installing").not());
    upstream.hermes("0.98.0").stdout("first\n");
}

#[test]
#[ignore = "slow"]
fn a_check_reads_yaml_as_the_hermes_under_test_does() {
    let upstream = Upstream::new();
    upstream.git("tag v0.98.0");
    upstream.0.write("upstream/hermes_yaml.py", "");
    upstream.commit_all();
    let step = "sh = 'echo a: n'\nexpect.stdout.yaml.a = 'n'";
    upstream.0.write("s.toml", format!("title = 't'\n[[step]]\n{step}"));
    let ran =
        results(upstream.sim(&["run", "s.toml", "--hermes", "0.98.0", "--hermes", "git:main"]));
    assert_eq!(ran[0]["verdict"], "holds");
    assert!(ran[1]["misses"][0]["seen"].to_string().contains("false"), "{}", ran[1]);
}

#[test]
#[ignore = "slow"]
fn beyond_the_record_only_a_regression_and_a_fix_are_told() {
    let upstream = Upstream::new();
    let scratch = upstream.0.plant(
        "hermes_cli/main.py",
        "    cron_command(args)",
        "    sys.exit(cron_command(args))",
    );
    scratch.plant(
        "hermes_constants.py",
        "def is_wsl() -> bool:",
        "def is_wsl() -> bool:\n    return False",
    );
    scratch.sh("rm -r upstream/hermes_cli; mv hermes/* upstream").success();
    scratch.write("upstream/.gitignore", "__pycache__");
    upstream.commit_all();
    let mut run = upstream.sim(&["run", "audit/cron-exit", "hosts", "--hermes", "git:main"]);
    let printed = stdout(&run.assert().code(1).stderr(contains("ok:").not()));
    let (broken, fixed) = printed.split_once("Newly fixed").unwrap();
    assert!(
        broken.contains("Newly broken\n  hosts/detection") && fixed.contains("audit/cron-exit")
    );
    assert!(printed.lines().count() <= 24, "{printed}");
}
