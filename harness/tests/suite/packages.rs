//! `packages` installs as pip would.

use crate::support::{Scratch, has_tool, isolations};

const PYPROJECT: &str = r#"
[build-system]
requires = ["hatchling", "hatch-vcs"]
build-backend = "hatchling.build"
[project]
name = "greeter"
dynamic = ["version"]
dependencies = ["hermes-agent", "humanize==4.12.3"]
scripts.greet = "greeter:main"
[tool.hatch.version]
source = "vcs"
"#;

const MODULE: &str = "
import importlib.metadata, os, humanize, hermes_cli
def main():
    compiled = all(map(os.path.exists, [__cached__, humanize.__cached__]))
    print('hello', importlib.metadata.version('greeter'), compiled)
";

#[test]
#[ignore = "slow"]
fn a_package_has_its_command_its_tag_and_its_latest_source() {
    if !has_tool("git") {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("pyproject.toml", PYPROJECT).write("greeter.py", MODULE);
    let git = "git -c user.name=n -c user.email=n@app.test";
    scratch.sh(&format!("git init -q; git add .; {git} commit -qm one; git tag v1.2")).success();
    let prints = |pattern: &str| {
        let sh = r#"greet && env -i "$(python -c "import sys; print(sys.executable)")" -m greeter"#;
        format!("packages = ['.']\n[[step]]\nsh = '{sh}'\nexpect.stdout.matches = '{pattern}'")
    };
    scratch.run(&prints("hello 1.2 True")).success();
    scratch.sh("git tag -d v1.2; git tag v1.3").success();
    scratch.run(&prints("hello 1.3 True")).success();
    scratch.write("greeter.py", MODULE.replace("hello", "goodbye"));
    scratch.run(&prints("goodbye 1.4.dev0")).success();
}

#[test]
fn a_build_runs_in_a_world_and_its_failure_is_shown() {
    let scratch = Scratch::new();
    let system = "[build-system]\nrequires = []\nbuild-backend = 'own'\nbackend-path = ['.']";
    scratch
        .write("pyproject.toml", system)
        .write("own.py", format!("open({:?}, 'w')", scratch.text("outside")))
        .write("s.toml", "title = 't'\npackages = ['.']\n[[step]]\nsh = 'true'\nexpect.exit = 0");
    for isolation in isolations() {
        let mut run = scratch.sim(&["run", "s.toml"]);
        run.env("HERMES_SIM_ISOLATION", isolation);
        let reason = crate::support::results(run)[0]["reason"].to_string();
        assert!(reason.contains("own.py") && reason.contains("outside"), "{reason}");
        assert!(!scratch.path("outside").exists());
    }
}

/// A package that has no wheel, and whose build would leave a mark if it ran outside a world.
fn write_source_package(scratch: &Scratch, name: &str, requires: &str) {
    let setup = format!(
        "import os, setuptools\nos.system('touch {}')\n\
         setuptools.setup(name='{name}', version='1.0', py_modules=['{name}'], \
         install_requires=[{requires}])",
        scratch.text("outside")
    );
    scratch.write(&format!("{name}-1.0/setup.py"), setup);
    scratch.write(&format!("{name}-1.0/{name}.py"), "");
}

#[test]
fn source_archives_and_git_urls_are_built_in_a_world_at_any_depth() {
    if !has_tool("git") {
        return;
    }
    let scratch = Scratch::new();
    let url = |name: &str| format!("git+file://{}@v1", scratch.text(&format!("{name}-1.0")));
    write_source_package(&scratch, "simtest_asked", "'simtest_archived'");
    write_source_package(
        &scratch,
        "simtest_archived",
        &format!("'simtest_deep @ {}'", url("simtest_deep")),
    );
    write_source_package(&scratch, "simtest_deep", "");
    let commit =
        "git init -q; git add .; git -c user.name=n -c user.email=n@app.test commit -qm one";
    let pack = "mkdir links; tar czf links/simtest_archived-1.0.tar.gz simtest_archived-1.0";
    scratch
        .sh(&format!(
            "{pack}; for p in asked deep; do (cd simtest_$p-1.0; {commit}; git tag v1); done"
        ))
        .success();
    let step = "sh = 'python -c \"import simtest_asked, simtest_archived, simtest_deep\"'";
    let packages = format!("packages = ['{}']", url("simtest_asked"));
    scratch.write("s.toml", format!("title = 't'\n{packages}\n[[step]]\n{step}\nexpect.exit = 0"));
    let mut run = scratch.sim(&["run", "s.toml"]);
    run.env("UV_FIND_LINKS", scratch.path("links"));
    let result = &crate::support::results(run)[0];
    assert_eq!(result["verdict"], "holds", "{result}");
    assert!(!scratch.path("outside").exists());
}

#[rstest::rstest]
#[case::archive_by_path("'./packed.tar.gz'", Ok(["simtest_top"].as_slice()))]
#[case::false_marker("'URL ; os_name == \"nt\"'", Ok([].as_slice()))]
#[case::url_in_an_extra("'URL#egg=simtest_top[more]'", Ok(["simtest_more", "simtest_top"].as_slice()))]
#[case::other_name("'simtest_typo @ URL'", Err("holds `simtest-top`"))]
#[case::other_digest("'URL#sha256=00'", Err("correct `#sha256=`"))]
#[case::no_subdirectory("'URL#subdirectory=gone'", Err("no such subdirectory"))]
#[ignore = "slow"]
fn a_source_archive_is_taken_as_pip_takes_it(
    #[case] requirement: &str,
    #[case] installed: Result<&[&str], &str>,
) {
    let scratch = Scratch::new();
    let more = format!("'simtest_more @ file://{}'", scratch.text("simtest_more-1.0"));
    let setup = format!(
        "import setuptools\nsetuptools.setup(name='simtest_top', version='1.0', \
         py_modules=['simtest_top'], extras_require={{'more': [{more}]}})"
    );
    write_source_package(&scratch, "simtest_more", "");
    scratch.write("top/setup.py", setup).write("top/simtest_top.py", "");
    scratch.sh("tar czf packed.tar.gz top").success();
    let url = format!("file://{}", scratch.text("packed.tar.gz"));
    let list = "import pkgutil\nresult = sorted(m.name for m in pkgutil.iter_modules() if 'simtest' in m.name)";
    let scenario = format!(
        "packages = [{}]\n[[step]]\npython = {list:?}\nexpect.value = {:?}",
        requirement.replace("URL", &url),
        installed.unwrap_or_default()
    );
    match installed {
        Ok(_) => scratch.run(&scenario).success(),
        Err(words) => scratch.run(&scenario).failure().stdout(predicates::str::contains(words)),
    };
}

fn imports(scratch: &Scratch, requirement: &str, code: &str) -> serde_json::Value {
    let step = format!("python = {code:?}\nexpect.value = 'unlike any'");
    scratch.write("s.toml", format!("title = 't'\npackages = [{requirement:?}]\n[[step]]\n{step}"));
    let mut run = scratch.sim(&["run", "s.toml"]);
    run.env("UV_FIND_LINKS", scratch.path("links"));
    let result = crate::support::results(run).remove(0);
    result["misses"][0].get("seen").unwrap_or(&result["reason"]).clone()
}

#[test]
#[ignore = "slow"]
fn a_requirement_that_can_move_follows_its_source_and_outlives_it() {
    let scratch = Scratch::new();
    let name =
        format!("simtest_{}", scratch.text("").rsplit(".tmp").next().unwrap().to_lowercase());
    write_source_package(&scratch, &name, "");
    let (folder, url) = (format!("{name}-1.0"), scratch.text(&format!("{name}-1.0")));
    let code = format!("import {name}; result = {name}.EDITION");
    for edition in [1, 2] {
        scratch.write(&format!("{folder}/{name}.py"), format!("EDITION = {edition}"));
        let publish = format!(
            "mkdir -p links; cd {folder}; sed -i \"s/'1.0'/'{edition}.0'/\" setup.py; git init -q
             git checkout -q --detach 2>&- || true; git add .; git -c user.name=n -c user.email=n@app.test commit -qm x
             git update-ref refs/pull/1/head HEAD; git archive --prefix=p/ -o ../links/{name}-{edition}.0.tar.gz HEAD
             git checkout -q --orphan empty{edition}"
        );
        scratch.sh(&publish).success();
        for requirement in [&name, &format!("git+file://{url}@refs/pull/1/head")] {
            assert_eq!(imports(&scratch, requirement, &code), edition.to_string());
        }
    }
    scratch.sh(&format!("rm -rf links/* {folder}")).success();
    assert_eq!(imports(&scratch, &name, &code), "2");
}

#[test]
#[ignore = "slow"]
fn a_linked_subpackage_is_installed_and_a_package_for_another_python_says_so() {
    let scratch = Scratch::new();
    let setup = "import setuptools\nsetuptools.setup(name='simtest_linked', version='1', \
                 packages=setuptools.find_packages(), python_requires='>=3.1')";
    scratch.write("p/setup.py", setup).write("p/top/__init__.py", "");
    scratch.write("common/__init__.py", "NUMBER = 5");
    scratch.sh("mkdir links; ln -s ../../common p/top/sub; ln -s .. p/top/loop").success();
    assert_eq!(imports(&scratch, "./p", "import top.sub; result = top.sub.NUMBER"), "5");
    scratch.write("p/setup.py", setup.replace(">=3.1", ">=3.99"));
    assert!(imports(&scratch, "./p", "").to_string().contains("set HERMES_SIM_PYTHON"));
}

#[test]
#[ignore = "slow"]
fn a_wheel_that_changes_under_its_url_is_installed_again() {
    let scratch = Scratch::new();
    scratch.write(
        "w/simtest_w-1.dist-info/METADATA",
        "Metadata-Version: 2.1\nName: simtest_w\nVersion: 1\n",
    );
    scratch.write("w/simtest_w-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n");
    scratch.write("w/simtest_w-1.dist-info/RECORD", "").write("links/none", "");
    let (wheel, python) =
        (scratch.text("simtest_w-1-py3-none-any.whl"), crate::support::venv().join("bin/python"));
    for edition in ["1", "2"] {
        scratch.write("w/simtest_w.py", format!("EDITION = {edition}"));
        scratch
            .sh(&format!("cd w; '{}' -IS -m zipfile -c '{wheel}' *", python.display()))
            .success();
        let code = "import simtest_w; result = simtest_w.EDITION";
        assert_eq!(imports(&scratch, &format!("simtest_w @ file://{wheel}"), code), edition);
    }
}
