"""Runs a gateway or a server for the length of one turn."""

import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TypeVar

LOOPBACK = "127.0.0.1"
# Under light isolation each attempt to connect occupies the tap, which Hermes needs too.
SECONDS_BETWEEN_LOOKS = 0.25
SECONDS_TO_STOP = 30

Found = TypeVar("Found")


class Service:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process

    def wait_for(self, awaited: str, look: Callable[[], Found | None]) -> Found:
        """The step's timeout is the only limit. If Hermes exits first, the step does too."""
        while (found := look()) is None:
            if self._process.returncode is not None:
                self._end_as_it_did(awaited)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(SECONDS_BETWEEN_LOOKS)
        return found

    def connect(self, port: int) -> socket.socket:
        def attempt() -> socket.socket | None:
            try:
                return socket.create_connection((LOOPBACK, port))
            except ConnectionRefusedError:
                return None

        return self.wait_for(f"it listened on port {port}", attempt)

    def _end_as_it_did(self, awaited: str) -> None:
        code = self._process.returncode
        print(f"Hermes exited with {code} before {awaited}", file=sys.stderr)
        sys.exit(128 - code if code < 0 else code or 1)


@contextmanager
def running(command: list[str], env: Mapping[str, str]) -> Iterator[Service]:
    """All that it prints goes to stderr, since stdout is for the reply."""
    process = subprocess.Popen(command, env={**os.environ, **env}, stdout=sys.stderr)
    try:
        yield Service(process)
    finally:
        process.terminate()
        try:
            process.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            print(f"Hermes ignored SIGTERM for {SECONDS_TO_STOP} s", file=sys.stderr)
            process.kill()
            process.wait()


def output_of(command: list[str]) -> str:
    """Of a command that prepares the turn. If it fails, so does the step."""
    ran = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", errors="replace")
    if ran.returncode != 0:
        sys.exit(ran.stdout)
    return ran.stdout
