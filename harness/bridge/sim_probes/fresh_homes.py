"""Hermes's public functions, called in a home of their own, so that each row has its own disk.

`in_fresh_home` runs `before` and then `code`, both Python. A name that they do not define is looked
up in `modules`, and a Hermes that lacks it, or lacks a keyword that is passed, is absent. They also
see `home`, `pid`, `Path`, `json` and `os`. In `files`, `env` and all that is given back, `<home>`
stands for the new HOME.

A file is a text, or a table with `text` (and an `encoding`), `link`, `dir` or `archive`, and with
`mode` or `locked`. An archive is a table of members, each a text, a `link` or a `dir`.

`process` is the command line of an idle process, for Hermes to find. It is `alive`, `stopped`,
`zombie` or `gone`, by its `state`. In a file, `<pid>` and `<start>` are its id and start time.
"""

import ast
import builtins
import contextlib
import fcntl
import io
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from . import Absent, Value, entry, probe


def _archive(path: Path, members: dict[str, Any]) -> None:
    with tarfile.open(path, "w:gz") as archive:
        for name, written in members.items():
            spec = {"text": written} if isinstance(written, str) else written
            member, data = tarfile.TarInfo(name), spec.get("text", "").encode()
            member.size, member.mode = len(data), int(spec.get("mode", "644"), 8)
            if "link" in spec:
                member.type, member.linkname = tarfile.SYMTYPE, spec["link"]
            elif "dir" in spec:
                member.type = tarfile.DIRTYPE
            archive.addfile(member, io.BytesIO(data))


def _fill(text: str, marks: dict[str, str]) -> str:
    for mark, value in marks.items():
        text = text.replace(mark, value)
    return text


def _lay(
    home: Path, files: dict[str, Any], marks: dict[str, str], stack: contextlib.ExitStack
) -> None:
    specs: dict[Path, Any] = {
        home / name: {"text": file} if isinstance(file, str) else file
        for name, file in files.items()
    }
    for path, spec in specs.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        if "link" in spec:
            path.symlink_to(_fill(spec["link"], marks))
        elif "dir" in spec:
            path.mkdir(exist_ok=True)
        elif "archive" in spec:
            _archive(path, spec["archive"])
        else:
            path.write_bytes(_fill(spec["text"], marks).encode(spec.get("encoding", "utf-8")))
        if spec.get("locked"):
            fcntl.flock(stack.enter_context(path.open()), fcntl.LOCK_EX)
    for path, spec in specs.items():
        if "mode" in spec:
            path.chmod(int(spec["mode"], 8))


def _survey(home: Path) -> Value:
    disk, modes = {}, {}
    for path in home.rglob("*"):
        name = str(path.relative_to(home))
        modes[name] = f"{path.lstat().st_mode & 0o777:o}"
        if path.is_symlink():
            disk[name] = f"<link to {path.readlink()}>"
        elif path.is_file() and os.access(path, os.R_OK):
            disk[name] = path.read_bytes().decode(errors="replace")
        else:
            disk[name] = "<folder>" if path.is_dir() else "<unread>"
    return {"disk": disk, "modes": modes}


@contextlib.contextmanager
def _idle_process(command: str, state: str, env: dict[str, str]) -> Iterator[tuple[int, str]]:
    """Gives its id and its start time."""
    pipe, cat = subprocess.PIPE, shutil.which("cat")
    with subprocess.Popen([command], 0, cat, pipe, pipe, env=env) as child:
        assert child.stdin is not None and child.stdout is not None
        # Its command line can be read only once it runs, which its echo shows.
        child.stdin.write(b".")
        child.stdout.read(1)
        start = Path(f"/proc/{child.pid}/stat").read_text().rpartition(")")[2].split()[19]
        if state != "alive":
            sent = {"stopped": signal.SIGSTOP, "zombie": signal.SIGKILL, "gone": signal.SIGKILL}
            child.send_signal(sent[state])
            os.waitid(os.P_PID, child.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        if state == "gone":
            child.wait()
        try:
            yield child.pid, start
        finally:
            child.kill()


@contextlib.contextmanager
def _setting(env: dict[str, str], folder: Path, typed: str) -> Iterator[io.StringIO]:
    """Gives what is printed or logged as a warning meanwhile."""
    said = io.StringIO()
    log = logging.StreamHandler(said)
    log.setLevel(logging.WARNING)
    old_env, old_stdin = dict(os.environ), sys.stdin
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


def _public(name: str, modules: list[str]) -> Any:
    if name.startswith("_"):
        raise ValueError(f"{name} is private to Hermes")
    for module in modules:
        with contextlib.suppress(Absent):
            return entry(module, name)
    raise Absent(f"{name} in {' or '.join(modules)}")


def _free_names(tree: ast.Module) -> list[str]:
    used: set[str] = set()
    bound = set(dir(builtins))
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.FunctionDef):
            bound.add(node.name)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name.partition(".")[0])
    return sorted(used - bound)


def _lacking(error: Exception) -> str | None:
    """What this Hermes does not have, if that is what the error means."""
    if isinstance(error, TypeError) and "unexpected keyword" in str(error):
        return f"such keyword: {error}"
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        return f"{error.obj.__name__}.{error.name}"
    if isinstance(error, ImportError):
        return f"such import: {error}"
    return None


def _evaluate(code: str, modules: list[str], names: dict[str, Any]) -> Value:
    tree = ast.parse(code)
    names |= {name: _public(name, modules) for name in _free_names(tree) if name not in names}
    last: ast.expr = ast.parse("None", mode="eval").body
    if isinstance(end := tree.body[-1], ast.Expr):
        last = end.value
        tree.body.pop()
    try:
        exec(compile(tree, "<row>", "exec"), names)
        result = eval(compile(ast.Expression(last), "<row>", "eval"), names)
    except Exception as error:
        # Only of the row's own call: from deeper down, it is a fault of Hermes.
        trace = error.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        is_own = trace is not None and trace.tb_frame.f_code.co_filename == "<row>"
        if is_own and (lacking := _lacking(error)):
            raise Absent(lacking) from error
        return {"result": None, "raised": True, "error": f"{type(error).__name__}: {error}"}
    return {"result": result, "raised": False, "error": ""}


@probe(result=object, raised=bool, error=str, said=str, disk=object, modes=object, env=object)
def in_fresh_home(
    modules: list[str],
    code: str,
    before: str = "",
    files: dict[str, Any] | None = None,
    more_files: dict[str, Any] | None = None,
    env: dict[str, str] | None = None,
    typed: str = "",
    process: str = "",
    state: str = "alive",
    process_env: dict[str, str] | None = None,
) -> Value:
    """Calls Hermes in a new HOME. Gives the `result` or `error`, what it `said`, and the `disk`.

    `result` is the value of the last expression, `modes` has the mode of each path on the `disk`,
    and `env` is the environment afterwards. `more_files` are laid over `files`.
    """
    home = Path(tempfile.mkdtemp(prefix="home-")).resolve()
    marks, pid = {"<home>": str(home)}, None
    with contextlib.ExitStack() as stack:
        if process:
            own = {name: _fill(value, marks) for name, value in (process_env or {}).items()}
            pid, start = stack.enter_context(_idle_process(_fill(process, marks), state, own))
            marks |= {"<pid>": str(pid), "<start>": start}
        _lay(home, {**(files or {}), **(more_files or {})}, marks, stack)
        wanted = {"HOME": str(home), **(env or {})}
        filled = {name: _fill(value, marks) for name, value in wanted.items()}
        said = stack.enter_context(_setting(filled, home, typed))
        names = {"home": home, "pid": pid, "Path": Path, "json": json, "os": os}
        value = _evaluate(f"{before}\n{code}", modules, names)
        value |= {"said": said.getvalue(), "env": dict(os.environ), **_survey(home)}
    shown: Value = json.loads(json.dumps(value, default=str).replace(str(home), "<home>"))
    return shown
