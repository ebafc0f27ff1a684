"""The pytest plugin: its options, the collection of `scenarios`, and the `hermes_world` fixture."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ._scenarios import ScenarioFile, ask
from ._server import HermesSimError
from ._world import World, WorldFactory

WORLDS = pytest.StashKey[list[World]]()


def pytest_addoption(parser: pytest.Parser) -> None:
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
    # A project's `testpaths` were written before it had scenarios, which would then never run.
    folder = config.rootpath / "scenarios"
    if (
        config.args_source == config.ArgsSource.TESTPATHS
        and (config.rootpath / "hermes-sim.toml").is_file()
        and folder.is_dir()
        and not any(folder.is_relative_to(config.rootpath / path) for path in config.args)
    ):
        config.args.append(str(folder))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    root = parent.config.rootpath
    above = file_path.relative_to(root) if file_path.is_relative_to(root) else file_path
    if file_path.suffix != ".toml" or "scenarios" not in (root.name, *above.parts):
        return None
    if file_path.name.startswith(".") or file_path.name in ("hermes-sim.toml", "pyproject.toml"):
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
    yield
    for world in item.stash.get(WORLDS, []):
        world._conclude()
