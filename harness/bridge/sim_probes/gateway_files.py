"""The files by which gateways know of each other, tried against an idle process.

A `Situation` is that process and the files in a `folder`, by default ~/.hermes. A probe tries each
of its named `situations` in a home of its own, laid over what is `given`. With none, it tries what
is given, under the name `given`.

A `GatewayFile` with no `text` or `dir` is the record that the process would write as a gateway,
with the keys that are given changed. In what is given and what comes back, `<pid>` stands for the
id of that process, `<self>` for that of the probe, and `<null>` for JSON's null. `<start>` comes
back for the probe's own start time.
"""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypedDict

from . import Value, call, probe
from .scratch import Env, File, ScratchHome, scratch_home

NULL_MARK = "<null>"
PID_FILE, LOCK_FILE, STATE_FILE = "gateway.pid", "gateway.lock", "gateway_state.json"
# The name holds a hash of "token".
TOKEN_LOCK = ".local/state/hermes/gateway-locks/bot-3c469e9d6c5875d3.lock"

IdleState = Literal["alive", "stopped", "zombie", "gone"]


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


class StateWrite(TypedDict, total=False):
    write_state: dict[str, Any]


class LockSweep(TypedDict, total=False):
    owner_pid: int
    owner_start_time: int


class StopMarker(TypedDict, total=False):
    written_for: Literal["<self>", "<pid>"]
    target_pid: int | str
    target_start_time: int | str
    target_hermes_home: str
    replacer_hermes_home: str
    written_at: str


Situations = dict[str, Situation]
GatewaySearch = Literal["usual", "no-cleanup", "yes-or-no", "by-path", "serving-a-profile"]
TokenAction = Literal["take", "take-with-note", "backdate", "release", "release-all"]
PidFileAction = Literal["write-pid-file", "remove-pid-file", "empty-pid-file", "read-pid-file"]
LockAction = Literal["lock", "unlock", "is-locked", "read-lock", "try-lock-from-outside"]
StateAction = Literal["read-state", "remove-state-file", "list-running-profiles"]
ProcessAction = Literal["find-cached", "find-uncached", "terminate", "kill"]
GatewayAction = PidFileAction | LockAction | StateAction | ProcessAction | StateWrite

status = partial(call, "gateway.status")


def _start_time(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])


@contextlib.contextmanager
def idle_process(
    command: str, state: IdleState = "alive", env: Env | None = None
) -> Iterator[tuple[int, int]]:
    """A `cat` that shows this command line. Gives its id and its start time."""
    pipe, cat = subprocess.PIPE, shutil.which("cat")
    with subprocess.Popen([command], 0, cat, pipe, pipe, env=env or {}) as child:
        assert child.stdin is not None and child.stdout is not None
        # Its command line can be read only once it runs, which its echo shows.
        child.stdin.write(b".")
        child.stdout.read(1)
        start = _start_time(child.pid)
        if state != "alive":
            child.send_signal(signal.SIGSTOP if state == "stopped" else signal.SIGKILL)
            os.waitid(os.P_PID, child.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        if state == "gone":
            child.wait()
        try:
            yield child.pid, start
        finally:
            child.kill()


def _unmarked(table: Value, pid: int) -> Value:
    marks = {"<pid>": pid, "<self>": os.getpid(), NULL_MARK: None}
    return {key: marks.get(str(value), value) for key, value in table.items()}


def _marked(answer: Any, pid: int) -> Any:
    """A process id is marked if it is the whole answer, or the `pid` of a record."""
    marks = {None: NULL_MARK, pid: "<pid>", os.getpid(): "<self>"}
    if isinstance(answer, dict) and "pid" in answer:
        if answer.get("start_time") == _start_time(os.getpid()) and answer["pid"] == os.getpid():
            answer = answer | {"start_time": "<start>"}
        return answer | {"pid": marks.get(answer["pid"], answer["pid"])}
    return answer if isinstance(answer, bool | list | dict) else marks.get(answer, answer)


def _file(written: str | GatewayFile, pid: int, start: int) -> File:
    keys: Value = {"text": written} if isinstance(written, str) else dict(written)
    changes = {key: keys[key] for key in keys.keys() & {"pid", "start_time", "gateway_state"}}
    argv = ["hermes", "gateway", "run"]
    record = {"pid": pid, "start_time": start, "kind": "hermes-gateway", "argv": argv}
    text = keys.get("text", json.dumps(record | _unmarked(changes, pid)))
    return File(
        text=text.replace("<pid>", str(pid)),
        encoding=keys.get("encoding", "utf-8"),
        dir=keys.get("dir", False),
        locked=keys.get("locked", False),
    )


def _try(situation: Situation, act: Callable[[ScratchHome, int], object]) -> Value:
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
        with idle_process(command, situation.get("process", "alive")) as (pid, start):
            home.lay({k: _file(file, pid, start) for k, file in files.items() if file is not None})
            home.value["answer"] = act(home, pid)
    return {"answer": None, "folder": folder} | home.value


def _try_each(
    given: Situation | None,
    situations: Situations | None,
    act: Callable[[ScratchHome, int], object],
) -> dict[str, Value]:
    named = situations or {"given": Situation()}
    return {name: _try({**(given or {}), **one}, act) for name, one in sorted(named.items())}


def _raised(tried: dict[str, Value]) -> str:
    return "; ".join(f"{name}: {one['raised']}" for name, one in tried.items() if one["raised"])


def _amend(path: Path, changes: Value) -> None:
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def _is_found(search: GatewaySearch, folder: Path, pid: int) -> bool:
    match search:
        case "yes-or-no":
            return status("is_gateway_running") is True
        case "usual":
            found = status("get_running_pid")
        case "no-cleanup":
            found = status("get_running_pid", cleanup_stale=False)
        case "by-path":
            found = status("get_running_pid", folder / "work" / PID_FILE)
        case "serving-a-profile":
            token = call("hermes_constants", "set_hermes_home_override", folder / "other")
            try:
                found = status("get_running_pid")
            finally:
                call("hermes_constants", "reset_hermes_home_override", token)
    if found not in (pid, None):
        raise ValueError(f"Hermes found process {found}, and not {pid}")
    return found is not None


@probe(
    running=list[str],
    not_running=list[str],
    pid_file_kept=list[str],
    lock_file_kept=list[str],
    raised=str,
)
def find_gateway(
    given: Situation | None = None,
    situations: Situations | None = None,
    search: GatewaySearch = "usual",
) -> Value:
    """Sorts situations into `running` and `not_running`, `pid_file_kept` and `lock_file_kept`.

    The search `by-path` asks about the Hermes home ~/work, and not about its own.
    """
    tried = _try_each(given, situations, lambda home, pid: _is_found(search, home.path, pid))

    def keeping(file: str) -> list[str]:
        return [name for name, one in tried.items() if f"{one['folder']}/{file}" in one["disk"]]

    return {
        "running": [name for name, one in tried.items() if one["answer"]],
        "not_running": [name for name, one in tried.items() if not one["answer"]],
        "pid_file_kept": keeping(PID_FILE),
        "lock_file_kept": keeping(LOCK_FILE),
        "raised": _raised(tried),
    }


def _is_free(path: Path) -> bool:
    with path.open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def _end(pid: int, **options: bool) -> str:
    status("terminate_pid", pid, **options)
    ended = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert ended is not None
    return signal.Signals(ended.si_status).name


def _gateway_action(action: GatewayAction, folder: Path, pid: int) -> Any:
    if isinstance(action, dict):
        return status("write_runtime_status", **action["write_state"])
    actions: dict[str, Callable[[], object]] = {
        "write-pid-file": lambda: status("write_pid_file"),
        "remove-pid-file": lambda: status("remove_pid_file"),
        "empty-pid-file": lambda: os.truncate(folder / PID_FILE, 0),
        "read-pid-file": lambda: json.loads((folder / PID_FILE).read_text()),
        "lock": lambda: status("acquire_gateway_runtime_lock"),
        "unlock": lambda: status("release_gateway_runtime_lock"),
        "is-locked": lambda: status("is_gateway_runtime_lock_active"),
        "read-lock": lambda: json.loads((folder / LOCK_FILE).read_text())["pid"],
        "try-lock-from-outside": lambda: _is_free(folder / LOCK_FILE),
        "read-state": lambda: status("read_runtime_status"),
        "remove-state-file": lambda: (folder / STATE_FILE).unlink(),
        "list-running-profiles": lambda: [
            one.name for one in call("hermes_cli.profiles", "list_profiles") if one.gateway_running
        ],
        "find-cached": lambda: status("get_running_pid_cached", ttl_seconds=60),
        "find-uncached": lambda: status("get_running_pid_cached", ttl_seconds=0),
        "terminate": lambda: _end(pid),
        "kill": lambda: _end(pid, force=True),
    }
    return actions[action]()


@probe(gave=object, last=object, disk=object, raised=str)
def gateway_actions(
    actions: list[GatewayAction],
    given: Situation | None = None,
    situations: Situations | None = None,
) -> Value:
    """Uses a gateway's PID, lock and state files. Gives what each action `gave`, and the `disk`.

    Those are of the final situation by name. `last` has the last action's answer in each.
    """

    def act(home: ScratchHome, pid: int) -> list[Any]:
        return [_marked(_gateway_action(one, home.path / ".hermes", pid), pid) for one in actions]

    tried = _try_each(given, situations, act)
    *_, final = tried.values()
    return {
        "gave": final["answer"],
        "last": {name: one["answer"][-1] for name, one in tried.items() if one["answer"]},
        "disk": final["disk"],
        "raised": _raised(tried),
    }


@probe(
    taken=list[str],
    refused=list[str],
    holders=object,
    lock=object,
    released=object,
    disk=object,
    raised=str,
)
def token_actions(
    actions: list[TokenAction | LockSweep],
    given: Situation | None = None,
    situations: Situations | None = None,
    token: str = "token",
) -> Value:
    """Takes and releases a bot's token. Sorts situations into `taken` and `refused`.

    `holders` has the process that the last taking met in each. Of the final situation by name, it
    gives the `lock` as it is left, the `disk`, and how many locks each sweep `released`. `backdate`
    makes the lock that of an earlier process with the same id.
    """

    def act(home: ScratchHome, pid: int) -> Value:
        seen: Value = {"released": []}
        lock = home.path / TOKEN_LOCK
        for action in actions:
            if isinstance(action, dict) or action == "release-all":
                owner = action if isinstance(action, dict) else {}
                seen["released"].append(status("release_all_scoped_locks", **owner))
            elif action == "release":
                status("release_scoped_lock", "bot", token)
            elif action == "backdate":
                _amend(lock, {"start_time": 1})
            else:
                note = [{"note": "mine"}] if action == "take-with-note" else []
                seen["taken"], holder = status("acquire_scoped_lock", "bot", token, *note)
                seen["holder"] = holder and _marked(holder.get("pid"), pid)
        if lock.exists():
            seen["lock"] = "<damaged>"
            with contextlib.suppress(ValueError):
                seen["lock"] = _marked(json.loads(lock.read_text()), pid)
        return seen

    tried = _try_each(given, situations, act)
    seen = {name: one["answer"] or {} for name, one in tried.items()}
    *_, final = tried
    return {
        "taken": [name for name in seen if seen[name].get("taken")],
        "refused": [name for name in seen if not seen[name].get("taken")],
        "holders": {name: one.get("holder") for name, one in seen.items()},
        "lock": seen[final].get("lock"),
        "released": seen[final].get("released"),
        "disk": tried[final]["disk"],
        "raised": _raised(tried),
    }


@probe(obeyed=list[str], kept=list[str], texts=object, raised=str)
def stop_markers(
    kind: Literal["takeover", "planned-stop"],
    markers: dict[str, StopMarker],
    then: Literal["consume", "watch", "clear", "leave"] = "consume",
) -> Value:
    """Announces a gateway's stop. Gives the markers that it `obeyed` and `kept`, and their `texts`.

    Hermes writes each marker, for `<self>` by default, and the given keys are then changed.
    To obey before there is a marker, or to fail to write one, counts as `raised`.
    """
    if (kind, then) == ("takeover", "watch"):
        raise ValueError("only a planned stop is watched for")
    path, stem = f".hermes/.gateway-{kind}.json", f"{kind.replace('-', '_')}_marker"
    question = {"consume": f"consume_{stem}_for_self", "watch": f"{stem}_targets_self"}.get(then)

    def act(marker: StopMarker, home: ScratchHome, pid: int) -> object:
        changes = _unmarked(dict(marker), pid)
        if question and status(question) is not False:
            raise ValueError("obeyed before a marker was written")
        if status(f"write_{stem}", changes.pop("written_for", os.getpid())) is not True:
            raise ValueError("the marker was not written")
        if changes:
            _amend(home.path / path, changes)
        if then == "clear":
            status(f"clear_{stem}")
        return question and status(question)

    tried = {name: _try({}, partial(act, marker)) for name, marker in sorted(markers.items())}
    texts = {name: one["disk"][path] for name, one in tried.items() if path in one["disk"]}
    return {
        "obeyed": [name for name, one in tried.items() if one["answer"]],
        "kept": list(texts),
        "texts": texts,
        "raised": _raised(tried),
    }
