"""A new HOME for one call of a probe, so that each row of a table has a disk of its own.

Its path differs from call to call, because Hermes caches what it has read by path. So `<home>`
stands for it, in the arguments and in all that is given back.
"""

import contextlib
import fcntl
import io
import json
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from . import Absent, Misuse, Value

HOME_MARK = "<home>"
WORLD_HOME = os.environ.get("HOME", "~")


class File(TypedDict, total=False):
    text: str
    encoding: str
    link: str
    dir: bool
    mode: str
    locked: bool


Files = dict[str, str | File]
Env = dict[str, str]


@dataclass
class ScratchHome:
    path: Path
    locks: contextlib.ExitStack
    value: Value = field(default_factory=dict)

    def fill(self, text: str) -> str:
        return text.replace(HOME_MARK, str(self.path))

    def expand(self, argument: str) -> str:
        """For what Hermes is asked about, which must not be in the home that it has just left."""
        if f"{WORLD_HOME}/" in argument:
            raise Misuse(f"this probe has a home of its own; write {HOME_MARK} in {argument!r}")
        return self.fill(argument)

    def place(self, name: str) -> Path:
        path = Path(os.path.normpath(self.path / self.fill(name.removeprefix("~/"))))
        if self.path not in path.parents:
            raise Misuse(f"the file {name!r} is not in the probe's own home; begin it with ~/")
        return path

    def lay(self, files: Files) -> None:
        laid = {
            self.place(name): File(text=file) if isinstance(file, str) else file
            for name, file in files.items()
        }
        for path, file in laid.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if sum(bool(file.get(kind)) for kind in ("text", "link", "dir")) > 1:
                raise Misuse(f"give {path.name} only one of `text`, `link` and `dir`")
            if "link" in file:
                path.symlink_to(self.fill(file["link"]))
            elif file.get("dir"):
                path.mkdir(exist_ok=True)
            else:
                text = self.fill(file.get("text", ""))
                path.write_bytes(text.encode(file.get("encoding", "utf-8")))
            if file.get("locked"):
                fcntl.flock(self.locks.enter_context(path.open()), fcntl.LOCK_EX)
        # Modes come last, since a closed folder would refuse the files in it.
        for path, file in laid.items():
            if "mode" in file:
                path.chmod(int(file["mode"], 8))


def _survey(home: Path) -> Value:
    disk, modes = {}, {}
    for path in home.rglob("*"):
        name = str(path.relative_to(home))
        modes[name] = f"{path.lstat().st_mode & 0o7777:o}"
        if path.is_symlink():
            disk[name] = f"<link to {path.readlink()}>"
        elif path.is_file() and os.access(path, os.R_OK):
            disk[name] = path.read_bytes().decode(errors="replace")
        else:
            disk[name] = "<folder>" if path.is_dir() else "<unread>"
    return {"disk": disk, "modes": modes}


@contextlib.contextmanager
def _setting(env: Env, folder: Path, typed: str) -> Iterator[io.StringIO]:
    """Gives what is printed or logged as a warning meanwhile."""
    said = io.StringIO()
    log = logging.StreamHandler(said)
    log.setLevel(logging.WARNING)
    old_env, old_stdin = dict(os.environ), sys.stdin
    # The step's own would lead Hermes past the new home, whose `disk` would then show nothing.
    os.environ.pop("HERMES_HOME", None)
    os.environ.update(env)
    sys.stdin = io.StringIO(typed)
    logging.root.addHandler(log)
    try:
        with (
            contextlib.chdir(folder),
            contextlib.redirect_stdout(said),
            contextlib.redirect_stderr(said),
        ):
            yield said
    finally:
        logging.root.removeHandler(log)
        sys.stdin = old_stdin
        os.environ.clear()
        os.environ.update(old_env)


@contextlib.contextmanager
def scratch_home(
    files: Files | None = None, env: Env | None = None, typed: str = ""
) -> Iterator[ScratchHome]:
    """Adds to the home's `value` what was `raised` and `said`, the `disk`, and its `modes`."""
    with contextlib.ExitStack() as locks:
        home = ScratchHome(Path(tempfile.mkdtemp(prefix="home-")).resolve(), locks)
        home.lay(files or {})
        wanted = {"HOME": HOME_MARK, **(env or {})}
        raised = ""
        with _setting({k: home.fill(v) for k, v in wanted.items()}, home.path, typed) as said:
            try:
                yield home
            except (Absent, Misuse):
                raise
            except Exception as error:
                raised = f"{type(error).__name__}: {error}"
        value = home.value | {"raised": raised, "said": said.getvalue(), **_survey(home.path)}
    home.value = json.loads(json.dumps(value, default=str).replace(str(home.path), HOME_MARK))
