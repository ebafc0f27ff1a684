"""Makes a test of each run of a scenario file."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from ._server import HermesSimError, Server

SERVER = pytest.StashKey[Server]()
LISTS = pytest.StashKey[dict[Path, set[Path]]]()


def ask(config: pytest.Config, request: object) -> Any:
    """Scenarios share one process, so that a branch of Hermes is resolved once for them all."""
    if SERVER not in config.stash or not config.stash[SERVER].is_open:
        config.stash[SERVER] = Server()
        config.add_cleanup(config.stash[SERVER].close)
    return config.stash[SERVER].ask(request)


def scenarios_around(config: pytest.Config, path: Path) -> set[Path]:
    """The files that `hermes-sim run` finds in the folder `scenarios` that holds this path."""
    above_root = config.rootpath.parents if path.is_relative_to(config.rootpath) else ()
    folders = [one for one in (path, *path.parents) if one not in above_root]
    folder = next((one for one in folders if one.name == "scenarios" and one.is_dir()), None)
    lists = config.stash.setdefault(LISTS, {})
    if folder and folder not in lists:
        try:
            lists[folder] = {folder / name for name in ask(config, {"list": folder})}
        except HermesSimError as error:
            raise pytest.Collector.CollectError(str(error)) from None
    return lists[folder] if folder else set()


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        request = {"file": self.path, "hermes": self.config.getoption("hermes")}
        try:
            runs = ask(self.config, {"collect": request})
        except HermesSimError as error:
            raise self.CollectError(str(error)) from None
        for run in runs:
            # The rows of a table come from one run.
            results: list[dict[str, str]] = []
            for row, name in enumerate(run["names"]):
                yield ScenarioRun.from_parent(self, name=name, run=run, row=row, results=results)


class ScenarioRun(pytest.Item):
    def __init__(
        self, *, run: dict[str, Any], row: int, results: list[dict[str, str]], **others: Any
    ) -> None:
        super().__init__(**others)
        self._run, self._row, self._results = run, row, results
        self.add_marker("hermes_sim")

    def runtest(self) -> None:
        option = self.config.getoption
        if not self._results:
            request = {
                "file": self.path,
                "index": self._run["index"],
                "hermes": self._run["hermes"],
                "bless": option("hermes_bless"),
                "strict": option("hermes_strict"),
            }
            try:
                self._results += ask(self.config, {"run": request})
            except HermesSimError as error:
                raise pytest.fail.Exception(str(error), pytrace=False) from None
        outcome, text = self._results[self._row]["outcome"], self._results[self._row]["text"]
        if outcome == "failed" or (outcome == "skipped" and option("hermes_no_skip")):
            pytest.fail(text, pytrace=False)
        elif outcome == "skipped":
            raise pytest.skip.Exception(text, _use_item_location=True)
        elif outcome == "xfailed":
            pytest.xfail(text)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.stem}: {self.name}"
