"""The files, programs, hosts and keys that a plugin's code reaches for."""

import os
import shutil
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from sim_records import HOME, callers, is_own, own_caller, place_of, short, write

# What these do with files is Hermes's doing, whoever called them.
OF_HERMES = ("agent", "cron", "gateway", "hermes_", "importlib", "logging", "sim_", "tools")
LOOK_UPS = ("__contains__", "__getitem__", "get", "getenv")
MAX_RECORDS = 5000

seen: set[tuple[object, ...]] = set()


def is_look_up(frame: FrameType) -> bool:
    return frame.f_code.co_name in LOOK_UPS and not is_own(frame.f_code.co_filename)


def direct_caller(frame: FrameType) -> FrameType | None:
    for one in callers(frame):
        if is_own(one.f_code.co_filename):
            return one
        if one.f_globals.get("__name__", "").startswith(OF_HERMES):
            return None
    return None


class Watcher:
    def __init__(self, current_call: Callable[[], str | None]) -> None:
        self.current_call = current_call

    def note(self, kind: str, name: str, caller: FrameType | None) -> None:
        if caller is None or len(seen) > MAX_RECORDS:
            return
        # Under a multiplexing gateway, it changes from turn to turn.
        home = short(str(sys.modules["hermes_constants"].get_hermes_home()))
        record = {"kind": kind, "name": name, "home": home, "call": self.current_call()}
        if (key := tuple(record.values())) not in seen:
            seen.add(key)
            write("reached", record | place_of(caller))

    def file(self, kind: str, path: Any, frame: FrameType) -> None:
        if not isinstance(path, int) and (caller := direct_caller(frame)):
            path = os.path.abspath(os.fsdecode(path))
            if kind == "write" or path.startswith(HOME):
                self.note(kind, short(path), caller)

    def program(self, name: str, frame: FrameType) -> None:
        if caller := direct_caller(frame):
            self.note("program" if shutil.which(name) else "missing-program", name, caller)

    def key(self, name: str, frame: FrameType) -> None:
        if not name.endswith(("KEY", "TOKEN", "SECRET", "PASSWORD")):
            return
        # A walk through all the variables, as a search for proxies makes, asks for none.
        asker = next(one for one in callers(frame) if not is_look_up(one))
        if is_own(asker.f_code.co_filename):
            self.note("key", name, asker)
        elif asker.f_globals.get("__name__", "").startswith(OF_HERMES):
            self.note("key-through-hermes", name, own_caller(asker))

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in EVENTS:
            return
        try:
            self.on_event(event, arguments, sys._getframe(1))
        except Exception:
            # An exception here would fail the call that is being watched.
            return

    def on_event(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        first = arguments[0]
        if event == "open":
            self.file("write" if arguments[2] & (os.O_WRONLY | os.O_RDWR) else "read", first, frame)
        elif event in ("os.rename", "os.symlink", "os.link"):
            self.file("write", arguments[1], frame)
        elif event == "sqlite3.connect":
            path, _, options = os.fsdecode(first).removeprefix("file:").partition("?")
            if path and ":memory:" not in path:
                self.file("read" if "mode=ro" in options else "write", path, frame)
        elif event == "subprocess.Popen":
            self.program(os.fsdecode(first), frame)
        else:
            self.note("host", str(first), own_caller(frame))


EVENTS = {
    "open",
    "os.link",
    "os.rename",
    "os.symlink",
    "socket.getaddrinfo",
    "sqlite3.connect",
    "subprocess.Popen",
}
