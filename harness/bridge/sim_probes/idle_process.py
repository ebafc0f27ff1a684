"""A process that does nothing under a given command line, for Hermes to find and to end."""

import contextlib
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from .scratch import Env

IdleState = Literal["alive", "stopped", "zombie", "gone"]


def start_time(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])


class IdleProcess(subprocess.Popen[bytes]):
    """A `cat`. After a fatal signal it can neither echo nor exit, so timing decides nothing."""

    def __init__(self, command: str, env: Env) -> None:
        pipe = subprocess.PIPE
        super().__init__([command], 0, shutil.which("cat"), pipe, pipe, env=env)
        # Its command line can be read only once it runs, which its echo shows.
        self.answers()
        self.start = start_time(self.pid)

    def answers(self) -> bool:
        assert self.stdin is not None and self.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            self.stdin.write(b".")
        return self.stdout.read(1) == b"."

    def ending(self) -> str:
        """Lets it end, and names the signal that came first. It is left as a zombie."""
        assert self.stdin is not None
        self.stdin.close()
        os.kill(self.pid, signal.SIGCONT)
        ended = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        assert ended is not None
        has_exited = ended.si_code == os.CLD_EXITED
        return "no signal" if has_exited else signal.Signals(ended.si_status).name


@contextlib.contextmanager
def idle_process(
    command: str, state: IdleState = "alive", env: Env | None = None
) -> Iterator[IdleProcess]:
    with IdleProcess(command, env or {}) as child:
        if state != "alive":
            child.send_signal(signal.SIGSTOP if state == "stopped" else signal.SIGKILL)
            os.waitid(os.P_PID, child.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        if state == "gone":
            child.wait()
        try:
            yield child
        finally:
            child.kill()
