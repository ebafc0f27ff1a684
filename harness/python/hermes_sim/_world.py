"""A world for a test that is written in Python. It speaks the words of a scenario."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import pytest

from ._server import HermesSimError, Server

Path = str | os.PathLike[str]


class Record(dict[str, Any]):
    """A table of an observation, whose keys are attributes too: `result.hooks[0].exit`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no `{name}`, only: {', '.join(self)}") from None


def _with_attributes(value: Any) -> Any:
    if isinstance(value, dict):
        return Record({key: _with_attributes(item) for key, item in value.items()})
    return [_with_attributes(item) for item in value] if isinstance(value, list) else value


class Result:
    """What a step observed. It has the fields that the step's checks could name in a scenario."""

    exit: int
    signal: str | None
    crashes: list[str]
    stdout: str
    stderr: str
    screen: str
    screens: list[str]
    value: Any
    warnings: list[str]
    hooks: list[Record]
    access: Record
    prompt: str | None
    prompts: list[str]
    messages: list[str]
    tools: list[str]
    offered: list[str]
    side_calls: list[str]
    actors: Record
    stubs: Record
    commands: Record
    steps: Record
    rules: list[Record]
    """What each of the step's `rules` tried."""

    def __init__(self, observation: Mapping[str, Any], surprises: list[dict[str, str]]) -> None:
        self._fields = _with_attributes(observation)
        self._surprises = surprises

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._surprises = [one for one in self._surprises if one["field"] != name]
        return getattr(self._fields, name)

    def __repr__(self) -> str:
        brief = ("exit", "value", "stdout", "stderr", "tools", "screen", "warnings")
        shown = (f"{name}={self._fields[name]!r}" for name in brief if self._fields.get(name))
        return f"Result({', '.join(shown)})"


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
        played = self._judged(answer)
        fields = {**played["observation"], "rules": played["rules"]}
        self._results.append(Result(fields, played["surprises"]))
        # Only a result with something left to answer for need be kept.
        self._results = [one for one in self._results[:-1] if one._surprises] + self._results[-1:]
        return self._results[-1]

    @staticmethod
    def _judged(played: Any) -> Any:
        __tracebackhide__ = True
        if played["verdict"] == "broken":
            raise AssertionError(played["explanation"])
        if played["verdict"] != "holds":
            raise HermesSimError(played["explanation"])
        return played

    def _conclude(self) -> None:
        """Fails for a crash or an exit that the test never looked at, as a scenario would."""
        __tracebackhide__ = True
        surprises = [one for result in self._results for one in result._surprises]
        if surprises:
            field, cause = surprises[0]["field"], surprises[0]["cause"]
            raise HermesSimError(f"the test never looked at a result's `{field}`, and {cause}")
        if self._server.is_open:
            self._judged(self._server.ask("end"))

    def _close(self) -> None:
        self._server.close()


class WorldFactory(Protocol):
    """The type of the `hermes_world` fixture. Its arguments are a scenario's keys."""

    def __call__(self, *, hermes: Path | None = None, **keys: Any) -> World: ...
