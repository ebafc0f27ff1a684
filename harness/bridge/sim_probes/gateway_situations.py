"""An idle process and a gateway's files, set up for the probes that ask what Hermes makes of them.

The docstring of the probe `find_gateway` describes a situation.
"""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

from . import Misuse, Value, call
from .idle_process import IdleProcess, IdleState, idle_process, start_time
from .scratch import Env, File, scratch_home

NULL_MARK = "<null>"
PID_FILE, LOCK_FILE, STATE_FILE = "gateway.pid", "gateway.lock", "gateway_state.json"
# The name holds a hash of "token".
TOKEN_LOCK = ".local/state/hermes/gateway-locks/bot-3c469e9d6c5875d3.lock"


class GatewayFile(TypedDict, total=False):
    pid: int | str
    start_time: int | str
    gateway_state: str
    text: str
    encoding: str
    dir: bool
    locked: bool


class Situation(TypedDict, total=False):
    command: str
    process: IdleState
    env: Env
    folder: str
    pid_file: str | GatewayFile
    lock_file: str | GatewayFile
    state_file: str | GatewayFile
    token_lock: str | GatewayFile
    files: dict[str, str | GatewayFile]


Situations = dict[str, Situation]
Act = Callable[[Path, IdleProcess], object]

status = partial(call, "gateway.status")


def unmarked(table: Value, pid: int) -> Value:
    marks = {"<pid>": pid, "<self>": os.getpid(), NULL_MARK: None}
    return {key: marks.get(str(value), value) for key, value in table.items()}


def marked(answer: Any, pid: int) -> Any:
    """A process id is marked if it is the whole answer, or the `pid` of a record."""
    marks = {None: NULL_MARK, pid: "<pid>", os.getpid(): "<self>"}
    if isinstance(answer, dict) and "pid" in answer:
        if answer.get("start_time") == start_time(os.getpid()) and answer["pid"] == os.getpid():
            answer = answer | {"start_time": "<start>"}
        return answer | {"pid": marks.get(answer["pid"], answer["pid"])}
    return answer if isinstance(answer, bool | list | dict) else marks.get(answer, answer)


def _file(written: str | GatewayFile, other: IdleProcess) -> File:
    pid, start = other.pid, other.start
    keys: Value = {"text": written} if isinstance(written, str) else dict(written)
    changes = {key: keys[key] for key in keys.keys() & {"pid", "start_time", "gateway_state"}}
    if changes and keys.keys() & {"text", "dir"}:
        raise Misuse(f"a file is a record, a text or a folder, but not two of them: {written}")
    if keys.get("dir"):
        return File(dir=True)
    argv = ["hermes", "gateway", "run"]
    record = {"pid": pid, "start_time": start, "kind": "hermes-gateway", "argv": argv}
    text = keys.get("text", json.dumps(record | unmarked(changes, pid)))
    return File(
        text=text.replace("<pid>", str(pid)),
        encoding=keys.get("encoding", "utf-8"),
        locked=keys.get("locked", False),
    )


def try_one(situation: Situation, act: Act) -> Value:
    folder = situation.get("folder", ".hermes")
    files = {
        f"{folder}/{PID_FILE}": situation.get("pid_file"),
        f"{folder}/{LOCK_FILE}": situation.get("lock_file"),
        f"{folder}/{STATE_FILE}": situation.get("state_file"),
        TOKEN_LOCK: situation.get("token_lock"),
        **{f"{folder}/{name}": file for name, file in situation.get("files", {}).items()},
    }
    with scratch_home(env=situation.get("env")) as home:
        command = home.expand(situation.get("command", "hermes gateway run"))
        with idle_process(command, situation.get("process", "alive")) as other:
            home.lay({k: _file(file, other) for k, file in files.items() if file is not None})
            home.value["answer"] = act(home.path, other)
    return {"answer": None, "folder": folder} | home.value


def try_each(given: Situation | None, situations: Situations | None, act: Act) -> dict[str, Value]:
    if situations == {}:
        raise Misuse("give at least one of `situations`, or leave them out")
    named = situations or {"given": Situation()}
    return {name: try_one({**(given or {}), **one}, act) for name, one in sorted(named.items())}


def by_situation(values: Value, situations: Situations | None) -> Any:
    return values if situations else values["given"]


def raised_in(tried: dict[str, Value]) -> str:
    return "; ".join(f"{name}: {one['raised']}" for name, one in tried.items() if one["raised"])


def amend(path: Path, changes: Value) -> None:
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
