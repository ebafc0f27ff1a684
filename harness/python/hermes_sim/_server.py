"""The pipe to the `hermes-sim` program, which holds every rule."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import subprocess
from importlib import metadata
from typing import Any

# Tests often point HOME at an empty folder, where Hermes would then be installed anew each time.
ENVIRONMENT = dict(os.environ)


class HermesSimError(Exception):
    """Bad input, a machine that cannot make a world, or a step that could not be judged."""


@functools.cache
def program() -> str:
    """The one that was installed with this package, since the two must agree."""
    if chosen := os.environ.get("HERMES_SIM_PROGRAM"):
        return chosen
    for file in metadata.files("hermes-sim") or []:
        if file.name == "hermes-sim":
            return os.path.normpath(str(file.locate()))
    raise HermesSimError("the hermes-sim program is missing; install the hermes-sim wheel again")


def _plain(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise HermesSimError(f"a scenario cannot hold {value!r}; give a text, number, list or dict")


class Server:
    """One `hermes-sim` process. It ends, with its world, when its input does."""

    def __init__(self) -> None:
        # In a session of its own, so that Ctrl-C reaches only pytest, which then closes it.
        self._process = subprocess.Popen(
            [program(), "serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env=ENVIRONMENT,
            start_new_session=True,
        )
        self.is_open = True

    def ask(self, request: object) -> Any:
        __tracebackhide__ = True
        line = json.dumps(request, default=_plain)
        requests, answers = self._process.stdin, self._process.stdout
        if not self.is_open or requests is None or answers is None:
            raise HermesSimError("this world has ended")
        try:
            requests.write(line + "\n")
            requests.flush()
            line = answers.readline()
        except BaseException:
            # An answer that came later would be taken for that of the next request.
            self.close()
            raise
        if not line:
            self.close()
            raise HermesSimError(f"hermes-sim ended with exit {self._process.returncode}")
        answer = json.loads(line)
        if "error" in answer:
            raise HermesSimError(answer["error"])
        return answer["ok"]

    def close(self) -> None:
        self.is_open = False
        for pipe in (self._process.stdin, self._process.stdout):
            if pipe is not None:
                with contextlib.suppress(BrokenPipeError):
                    pipe.close()
        self._process.wait()
