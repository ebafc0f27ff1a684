"""A world for a test that is written in Python. It speaks the words of a scenario."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import pytest

from ._result import Result
from ._server import HermesSimError, Server

Path = str | os.PathLike[str]


class World:
    """A throwaway machine with real Hermes in it.

    Each action takes the keys of a step as keyword arguments, and gives a `Result`.
    """

    home: str
    """As the world's processes see it. Use `read` to look into it."""
    hermes_home: str
    version: str
    """That of its Hermes."""
    stubs: dict[str, str]
    """The URL of each stub."""

    def __init__(self, request: Mapping[str, object]) -> None:
        __tracebackhide__ = True
        self._server = Server()
        self._results: list[Result] = []
        try:
            facts = self._server.ask({"world": request})
            if "skip" in facts:
                pytest.skip(facts["skip"])
        except BaseException:
            self._server.close()
            raise
        self.home, self.hermes_home = facts["home"], facts["hermes_home"]
        self.version, self.stubs = facts["version"], facts["stubs"]

    def hermes(self, arguments: Sequence[Path], /, **keys: Any) -> Result:
        """Runs the real command."""
        __tracebackhide__ = True
        return self._step({"hermes": arguments, **keys})

    def sh(self, script: str, /, **keys: Any) -> Result:
        """Runs a bash script."""
        __tracebackhide__ = True
        return self._step({"sh": script, **keys})

    def python(self, code: str, /, **keys: Any) -> Result:
        """Runs code in Hermes's interpreter. Its variable `result` becomes `value`."""
        __tracebackhide__ = True
        return self._step({"python": code, **keys})

    def probe(self, probe: str, /, **keys: Any) -> Result:
        """Calls one of `hermes-sim list probes`, with `args`."""
        __tracebackhide__ = True
        return self._step({"probe": probe, **keys})

    def chat(self, prompt: str, /, **keys: Any) -> Result:
        """Runs a whole turn, in which the model gives the replies of `model`."""
        __tracebackhide__ = True
        return self._step({"chat": prompt, **keys})

    def race(self, actions: Sequence[Mapping[str, Any]], /, **keys: Any) -> Result:
        """Runs actions in each order, and holds `expect` against every one."""
        __tracebackhide__ = True
        return self._step({"race": actions, **keys})

    def wait(self, step: str, /, **keys: Any) -> Result:
        """Waits for a background step to end, or for `until`."""
        __tracebackhide__ = True
        return self._step({"wait": step, **keys})

    def stop(self, step: str, /, **keys: Any) -> Result:
        """Stops a background step."""
        __tracebackhide__ = True
        return self._step({"stop": step, **keys})

    def read(self, path: Path) -> str | None:
        """The text of a file, or None if there is none."""
        __tracebackhide__ = True
        text: str | None = self._server.ask({"read": path})
        return text

    def exists(self, path: Path) -> bool:
        __tracebackhide__ = True
        return bool(self._server.ask({"exists": path}))

    def write(self, path: Path, text: str) -> None:
        """Makes or replaces a file, and makes its parents."""
        __tracebackhide__ = True
        self._server.ask({"write": [path, text]})

    def _step(self, keys: Mapping[str, object]) -> Result:
        __tracebackhide__ = True
        given = {key: value for key, value in keys.items() if value is not None}
        answer = self._server.ask({"step": given})
        if "skip" in answer:
            pytest.skip(answer["skip"])
        result = Result(self._judged(answer))
        # Only a result with something left to answer for need be kept.
        self._results = [one for one in (*self._results, result) if one._complaint()]
        return result

    @staticmethod
    def _judged(played: Any) -> Any:
        __tracebackhide__ = True
        if played["verdict"] == "broken":
            raise AssertionError(played["explanation"])
        if played["verdict"] != "holds":
            raise HermesSimError(played["explanation"])
        return played

    def _conclude(self, *, is_last: bool) -> None:
        """Fails for a crash or an exit that the test did not speak of, as a scenario would."""
        __tracebackhide__ = True
        results, self._results = self._results, []
        if complaint := next(filter(None, map(Result._complaint, results)), None):
            raise HermesSimError(complaint)
        if self._server.is_open:
            self._judged(self._server.ask({"end": {"is_last": is_last}}))

    def _close(self) -> None:
        """After the teardown of the fixtures that use this world, whose steps count too."""
        __tracebackhide__ = True
        try:
            self._conclude(is_last=True)
        finally:
            self._server.close()


class WorldFactory(Protocol):
    """The type of the `hermes_world` fixture. Its arguments are a scenario's keys."""

    def __call__(self, *, hermes: Path | None = None, **keys: Any) -> World: ...
