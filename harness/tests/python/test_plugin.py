"""Tests of the installed wheel. ci/as-a-python-user.sh runs them."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hermes_sim import HermesSimError

pytest_plugins = ["pytester"]

SCENARIO = """
title = "t"
snapshot = false
[[step]]
sh = "echo {{word}}"
expect.stdout.contains = "right"
[[case]]
name = "holds"
vars.word = "right"
[[case]]
name = "misses"
vars.word = "wrong"
[[case]]
name = "on-record"
vars.word = "wrong"
known = { broken = "*", kind = "defect", why = "It says the other word." }
"""


@pytest.fixture(autouse=True)
def one_cache(monkeypatch):
    """pytester gives the pytest that it starts an empty home."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = os.environ.get("HERMES_SIM_CACHE") or caches / "hermes-sim"
    monkeypatch.setenv("HERMES_SIM_CACHE", str(cache))


def test_a_test_that_moves_home_still_finds_the_cache(hermes_world, monkeypatch, tmp_path):
    for name in ("HOME", "XDG_CACHE_HOME", "HERMES_SIM_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert hermes_world().sh("true").exit == 0
    assert not list(tmp_path.iterdir())


def test_a_wrong_argument_gets_the_message_of_a_wrong_key(hermes_world):
    with pytest.raises(HermesSimError, match="`profiles`"):
        hermes_world(profile={})
    with pytest.raises(HermesSimError, match="`resume` has no place in a `sh` step"):
        hermes_world().sh("true", resume=True)


def test_files_homes_and_the_clock(hermes_world):
    world = hermes_world(homes="space", clock="2031-01-01T00:00:00Z")
    world.write("~/note", "é")
    assert world.sh("cat note; date +%F", advance="15d").stdout == "é2031-01-16\n"
    assert " " in world.hermes_home and world.read("~/missing") is None


def test_rules_and_undoes_raise_for_a_miss(hermes_world):
    world = hermes_world(files={"~/data": "old"})
    assert world.sh("echo a >t; mv t data", rules=["kill"], name="edit").rules[0].branches > 0
    with pytest.raises(AssertionError, match="~/data differs"):
        world.sh("true", undoes="edit")
    with pytest.raises(AssertionError, match="~/data is left empty"):
        world.sh("echo b >data", rules=["kill"])


def test_a_background_step_can_be_stopped(hermes_world):
    world = hermes_world()
    world.sh("exec sleep 600", name="idle", background=True)
    assert world.sh("true").steps.idle.running
    assert world.stop("idle").signal == "TERM"


def test_each_run_of_a_scenario_is_a_test(pytester):
    pytester.mkdir("scenarios").joinpath("s.toml").write_text(SCENARIO)
    result = pytester.runpytest_subprocess("-rx")
    result.assert_outcomes(passed=1, failed=1, xfailed=1)
    result.stdout.fnmatch_lines(["*s.toml:*stdout.contains*", "*It says the other word.*"])
    pytester.runpytest_subprocess("-k", "holds").assert_outcomes(passed=1, deselected=2)
    pytester.runpytest_subprocess("--hermes-strict").assert_outcomes(passed=1, failed=2)


def test_a_snapshot_is_missing_until_it_is_accepted(pytester):
    text = "title = 't'\n[[step]]\nsh = 'echo a'\nexpect.exit = 0"
    pytester.mkdir("scenarios").joinpath("s.toml").write_text(text)
    pytester.runpytest_subprocess().assert_outcomes(failed=1)
    pytester.runpytest_subprocess("--hermes-bless").assert_outcomes(passed=1)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_an_exit_that_nobody_looked_at_fails_the_test(pytester):
    pytester.makepyfile("""
        def test_unseen(hermes_world): hermes_world().sh("exit 3")
        def test_seen(hermes_world): assert hermes_world().sh("exit 3").exit == 3
    """)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*never looked at a result's `exit`*"])


def test_ctrl_c_leaves_no_process_or_folder(tmp_path):
    mark = f"600.{os.getpid()}"
    tmp_path.joinpath("test_slow.py").write_text(f"""
def test_slow(hermes_world):
    world = hermes_world()
    world.sh("exec sleep {mark}", name="idle", background=True)
    print("started", flush=True)
    world.wait("idle")
""")
    (temporary := tmp_path / "tmp").mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "pytest", "-s"],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(temporary)},
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as run:
        assert any("started" in line for line in run.stdout)
        run.send_signal(signal.SIGINT)
        # The pipe ends only when every process that holds it has.
        run.stdout.read()
    assert run.returncode == pytest.ExitCode.INTERRUPTED
    commands = subprocess.run(["ps", "-eo", "args"], capture_output=True, text=True).stdout
    assert mark not in commands and not list(Path(temporary).iterdir())


def test_no_id_holds_a_token(pytester):
    pytester.makepyfile("def test_it(hermes_world): pass")
    url = "git+https://me:CANARY@app.test/r@main"
    result = pytester.runpytest_subprocess("--collect-only", "--hermes=0.19", f"--hermes={url}")
    assert "git+https://app.test/r@main" in result.stdout.str()
    assert "CANARY" not in result.stdout.str()


def test_only_what_names_a_crash_excuses_it(pytester):
    pytester.makepyfile("""
        def sh(world, script): return world().sh(script)
        def test_other_word(hermes_world):
            assert "x" not in sh(hermes_world, "python -c 1/0; :").stderr
        def test_not_found(hermes_world): assert sh(hermes_world, "./instal.sh").exit != 0
        def test_no_script(hermes_world): assert sh(hermes_world, "python instal.py").exit == 2
        def test_named(hermes_world):
            assert "ZeroDivisionError" in sh(hermes_world, "python -c 1/0; :").stderr
        def test_exact(hermes_world): assert sh(hermes_world, "./instal.sh").exit == 127
    """)
    pytester.runpytest_subprocess("-k", "named or exact").assert_outcomes(passed=2, deselected=3)
    pytester.runpytest_subprocess().assert_outcomes(passed=2, failed=3)


@pytest.mark.parametrize("path", ["~/*.tmp", "$HOME/a", "{{hermes_home}}/a", Path.home() / "a"])
def test_a_path_that_could_never_be_there_is_refused(hermes_world, path):
    with pytest.raises(HermesSimError, match="could never be there"):
        hermes_world().exists(path)


def test_a_step_of_a_teardown_counts(pytester):
    pytester.makepyfile("""
        import pytest
        @pytest.fixture(params=["true", "exit 3"])
        def served(hermes_world, request):
            world = hermes_world()
            world.sh("exec sleep 600", name="idle", background=True)
            yield
            world.stop("idle")
            world.sh(request.param)
        def test_it(served): pass
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=2, errors=1)


def test_no_assert_judges_one_branch_of_a_search(hermes_world):
    world = hermes_world(files={"~/n": "old"})
    swept = world.sh("printf new >n", watch="~/n", sweep="kill")
    for look in (lambda: swept.exit, lambda: world.read("~/n"), lambda: world.sh("cat n").stdout):
        with pytest.raises(HermesSimError, match="only one of its branches"):
            look()


def test_every_scenario_is_found_or_refused(pytester):
    (folder := pytester.path / "scenarios/build").mkdir(parents=True)
    (folder / "s.toml").write_text(SCENARIO)
    pytester.runpytest_subprocess().assert_outcomes(passed=1, failed=1, xfailed=1)
    (folder / "s.tml").write_text(SCENARIO)
    result = pytester.runpytest_subprocess()
    assert result.ret != 0 and "s.tml would not run" in result.stdout.str()


def test_the_path_of_a_hermes_does_not_move_the_root(pytester, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    pytester.makepyfile("def test_it(pytestconfig): assert pytestconfig.inipath is None")
    pytester.runpytest_subprocess("--hermes", str(tmp_path)).assert_outcomes(passed=1)


def test_a_signal_may_be_named_and_a_cleared_text_was_shown(hermes_world):
    world = hermes_world()
    assert world.sh("kill -SEGV $$").signal == "SEGV"
    shown = world.sh("echo hunter2; clear; echo ok", terminal=[{"wait": "ok"}])
    with pytest.raises(AssertionError, match="was shown"):
        assert "hunter2" not in shown.screen
