"""The pytest plugin: its options, the collection of `scenarios`, and the `hermes_world` fixture."""

from __future__ import annotations

import itertools
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ._scenarios import ScenarioFile, ask, scenarios_around
from ._server import ENVIRONMENT, HermesSimError
from ._world import World, WorldFactory

WORLDS = pytest.StashKey[list[World]]()


def _restart_if_misled(config: pytest.Config) -> None:
    """pytest chooses its root before it knows our options, and so takes the PATH of `--hermes PATH`
    for a test's. It would then obey that checkout's settings, and import its conftest.py."""
    given = config.invocation_params.args
    pairs = itertools.pairwise(given)
    if any(flag == "--hermes" and os.path.exists(value) for flag, value in pairs):
        words = iter(given)
        joined = [f"{word}={next(words, '')}" if word == "--hermes" else word for word in words]
        sys.exit(pytest.main(joined, list(config.invocation_params.plugins or [])))


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    if isinstance(config := pluginmanager.get_plugin("pytestconfig"), pytest.Config):
        _restart_if_misled(config)
    group = parser.getgroup("hermes-sim")
    group.addoption(
        "--hermes",
        action="append",
        default=[],
        metavar="V",
        help="a release, `all`, git:REF, git+URL@REF or a path, in place of hermes-sim.toml's; "
        "may be repeated",
    )
    flags = {
        "--hermes-bless": "accept the snapshot of each scenario whose verdict is the known one",
        "--hermes-strict": "ignore `known` and snapshots: only a scenario that holds passes",
        "--hermes-no-skip": "count a skipped scenario as a failure",
    }
    for flag, description in flags.items():
        group.addoption(flag, action="store_true", help=description)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "hermes_sim: a run of a hermes-sim scenario")
    if not hasattr(config, "workerinput"):
        # Where each branch's commit is noted for the whole run. The workers of xdist inherit it.
        pins = os.path.join(tempfile.gettempdir(), f"hermes-sim-pins-{uuid.uuid4().hex}")
        os.environ["HERMES_SIM_PINS"] = ENVIRONMENT["HERMES_SIM_PINS"] = pins
        config.add_cleanup(lambda: shutil.rmtree(pins, ignore_errors=True))
    # A project's `testpaths` were written before it had scenarios, which would then never run.
    folder = config.rootpath / "scenarios"
    if (
        config.args_source == config.ArgsSource.TESTPATHS
        and any(folder.rglob("*.toml"))
        and not any(folder.is_relative_to(config.rootpath / path) for path in config.args)
    ):
        config.args.append(str(folder))


@pytest.hookimpl(tryfirst=True)
def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """pytest would pass over a folder of scenarios that is called `build` or `dist`."""
    if not any(collection_path.match(pattern) for pattern in config.getini("norecursedirs")):
        return None
    is_ignored = collection_path in (Path(one).absolute() for one in config.option.ignore or [])
    files = () if is_ignored else scenarios_around(config, collection_path)
    return False if any(file.is_relative_to(collection_path) for file in files) else None


def pytest_collect_directory(path: Path, parent: pytest.Collector) -> None:
    """Fails for a scenario that pytest would never offer us, such as a link that leads nowhere."""
    scenarios_around(parent.config, path)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path not in scenarios_around(parent.config, file_path):
        return None
    # A plugin's folder is often a package, which pytest would import here, where Hermes is not.
    is_in_package = any(isinstance(node, pytest.Package) for node in parent.listchain())
    return ScenarioFile.from_parent(parent.session if is_in_package else parent, path=file_path)


class Release(str):
    """What names a Hermes. pytest prints only its label, which has no URL's token."""

    label = ""

    def __repr__(self) -> str:
        return repr(self.label)


def _releases(config: pytest.Config, test: Path) -> list[Release]:
    request = {"folder": test.parent, "hermes": config.getoption("hermes")}
    try:
        answers = ask(config, {"releases": request})
    except HermesSimError as error:
        raise pytest.UsageError(str(error)) from None
    releases = [Release(answer["spelling"]) for answer in answers]
    for release, answer in zip(releases, answers, strict=True):
        release.label = answer["label"]
    return releases


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "hermes_release" in metafunc.fixturenames:
        releases = _releases(metafunc.config, metafunc.definition.path)
        if len(releases) > 1:
            metafunc.parametrize("hermes_release", releases, ids=[one.label for one in releases])


@pytest.fixture
def hermes_release(request: pytest.FixtureRequest) -> str:
    """The Hermes that `hermes_world` runs. Where several are chosen, a test runs once on each."""
    return _releases(request.config, request.path)[0]


@pytest.fixture
def hermes_world(request: pytest.FixtureRequest, hermes_release: str) -> WorldFactory:
    """Makes throwaway machines with real Hermes in them. Its arguments are a scenario's keys."""
    worlds: list[World] = request.node.stash.setdefault(WORLDS, [])

    def make(*, hermes: object = None, **keys: Any) -> World:
        __tracebackhide__ = True
        given = {key: value for key, value in keys.items() if value is not None}
        place = {"folder": request.path.parent, "root": request.config.rootpath}
        world = World({**place, "hermes": hermes or hermes_release, "keys": given})
        request.addfinalizer(world._close)
        worlds.append(world)
        return world

    return make


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """What a world finds at its end fails the test itself, and not its teardown."""
    __tracebackhide__ = True
    try:
        yield
    except BaseException:
        # The test has its verdict, and never got to what it would have said of them.
        for world in item.stash.get(WORLDS, []):
            world._results.clear()
        raise
    for world in item.stash.get(WORLDS, []):
        world._conclude(is_last=False)
