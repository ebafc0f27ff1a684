"""Runs a gateway or a server."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from .turn import Reply

LOOPBACK = "127.0.0.1"
# Under light isolation each look at a port or a file occupies the tap, which Hermes needs too.
SECONDS_BETWEEN_LOOKS = 0.25
# For what this process has in its memory.
SECONDS_BETWEEN_GLANCES = 0.02
SECONDS_TO_STOP = 30

Found = TypeVar("Found")


class Failure(Exception):
    """The turn cannot go on, and Hermes has said why."""

    def __init__(self, remark: str, exit: int = 1) -> None:
        super().__init__(remark)
        self.exit = exit

    def reply(self, text: str = "") -> Reply:
        return Reply(text, self.exit, remark=str(self))


class Service:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process

    def wait_for(
        self, awaited: str, look: Callable[[], Found | None], pause: float = SECONDS_BETWEEN_LOOKS
    ) -> Found:
        """The step's timeout is the only limit. If Hermes exits first, the step does too."""
        while True:
            has_ended = self.process.poll() is not None
            if (found := look()) is not None:
                return found
            if has_ended:
                code = self.process.returncode
                raise Failure(f"Hermes exited with {code} before {awaited}", self.exit() or 1)
            time.sleep(pause)

    def connect(self, port: int) -> socket.socket:
        def attempt() -> socket.socket | None:
            try:
                return socket.create_connection((LOOPBACK, port))
            except ConnectionRefusedError:
                return None

        return self.wait_for(f"it listened on port {port}", attempt)

    def exit(self) -> int:
        """As a shell gives it."""
        code = self.process.returncode
        return 128 - code if code < 0 else code


@contextmanager
def running(command: list[str], env: Mapping[str, str], piped: bool = False) -> Iterator[Service]:
    """Unless it is `piped`, all that it prints goes to stderr, since stdout is for the reply."""
    stdin, stdout = (subprocess.PIPE, subprocess.PIPE) if piped else (None, sys.stderr.fileno())
    process = subprocess.Popen(command, env={**os.environ, **env}, stdin=stdin, stdout=stdout)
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
        raise Failure(ran.stdout)
    return ran.stdout
