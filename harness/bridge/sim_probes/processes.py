"""Processes."""

import os
import time
from contextlib import suppress
from pathlib import Path

from . import Value, probe


def others() -> list[str]:
    """Under light isolation /proc shows the whole computer, so the world's are told by HOME."""
    mark, found = os.fsencode(f"HOME={os.environ['HOME']}"), []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            names = (process / "environ").read_bytes().split(b"\0")
            if process.name != str(os.getpid()) and any(one.startswith(mark) for one in names):
                found.append(os.fsdecode((process / "cmdline").read_bytes()).replace("\0", " "))
    return sorted(command.strip() for command in found)


@probe(commands=list[str])
def processes_left(seconds: float = 5) -> Value:
    """Waits for the world's other processes to end. Gives the `commands` of those that do not."""
    deadline = time.monotonic() + seconds
    while (commands := others()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return {"commands": commands}
