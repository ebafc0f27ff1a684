"""The PID, lock and state files by which Hermes knows of a running gateway."""

import fcntl
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypedDict

from . import Value, call, probe
from .gateway_situations import (
    LOCK_FILE,
    PID_FILE,
    STATE_FILE,
    Situation,
    Situations,
    by_situation,
    marked,
    raised_in,
    status,
    try_each,
)
from .idle_process import IdleProcess


class StateWrite(TypedDict, total=False):
    write_state: dict[str, Any]


GatewaySearch = Literal["usual", "no-cleanup", "yes-or-no", "by-path", "serving-a-profile"]
PidFileAction = Literal["write-pid-file", "remove-pid-file", "empty-pid-file", "read-pid-file"]
LockAction = Literal["lock", "unlock", "is-locked", "read-lock", "try-lock-from-outside"]
StateAction = Literal["read-state", "remove-state-file", "list-running-profiles"]
ProcessAction = Literal["find-cached", "find-uncached", "terminate", "kill"]
GatewayAction = PidFileAction | LockAction | StateAction | ProcessAction | StateWrite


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

    Each of the named `situations` is laid over what is `given`, in a home of its own. With none,
    what is given is tried under the name `given`. A situation has an idle process, alive and with
    the `command` line "hermes gateway run" unless it says otherwise, and files in a `folder`, by
    default .hermes. A file that is a table with no `text` or `dir` is the record that the process
    would write as a gateway, with the given keys changed. `<pid>` stands for its id, `<self>` for
    that of the probe, `<home>` for HOME, and `<null>` for JSON's null.

    The search `by-path` asks about the Hermes home ~/work, and `serving-a-profile` asks while the
    home is overridden. A search that `raised` counts as `not_running`, so check that field too.
    """
    tried = try_each(given, situations, lambda home, other: _is_found(search, home, other.pid))

    def keeping(file: str) -> list[str]:
        return [name for name, one in tried.items() if f"{one['folder']}/{file}" in one["disk"]]

    return {
        "running": [name for name, one in tried.items() if one["answer"]],
        "not_running": [name for name, one in tried.items() if not one["answer"]],
        "pid_file_kept": keeping(PID_FILE),
        "lock_file_kept": keeping(LOCK_FILE),
        "raised": raised_in(tried),
    }


def _is_free(path: Path) -> bool:
    with path.open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def _end(other: IdleProcess, **options: bool) -> str:
    status("terminate_pid", other.pid, **options)
    return other.ending()


def _gateway_action(action: GatewayAction, folder: Path, other: IdleProcess) -> Any:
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
        "terminate": lambda: _end(other),
        "kill": lambda: _end(other, force=True),
    }
    return actions[action]()


@probe(gave=object, last=object, disk=object, raised=str)
def gateway_actions(
    actions: list[GatewayAction],
    given: Situation | None = None,
    situations: Situations | None = None,
) -> Value:
    """Uses a gateway's PID, lock and state files. Gives what each action `gave`, and the `disk`.

    `given` and `situations` are as for `find_gateway`. With `situations`, `gave` and `disk` are
    tables by name. `last` has the last action's answer in each situation.

    `write_state` takes the keywords of Hermes's `write_runtime_status`. `try-lock-from-outside`
    tells whether the lock is free. `terminate` and `kill` end the idle process, and give the name
    of the signal. In an answer, `<pid>` is the id of that process, `<self>` and `<start>` are the
    id and start time of the probe, which acts as the gateway, and `<null>` is no answer.
    """

    def act(home: Path, other: IdleProcess) -> list[Any]:
        folder = Path(os.environ.get("HERMES_HOME") or home / ".hermes")
        try:
            return [marked(_gateway_action(one, folder, other), other.pid) for one in actions]
        finally:
            # Hermes remembers the lock for the process, and would claim it in the next home.
            if "lock" in actions:
                status("release_gateway_runtime_lock")

    tried = try_each(given, situations, act)
    return {
        "gave": by_situation({name: one["answer"] for name, one in tried.items()}, situations),
        "last": {name: one["answer"][-1] for name, one in tried.items() if one["answer"]},
        "disk": by_situation({name: one["disk"] for name, one in tried.items()}, situations),
        "raised": raised_in(tried),
    }
