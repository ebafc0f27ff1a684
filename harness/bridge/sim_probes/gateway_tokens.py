"""The locks by which two gateways avoid using the token of one bot."""

import contextlib
import json
from pathlib import Path
from typing import Literal, TypedDict, get_args

from . import Value, probe
from .gateway_situations import (
    TOKEN_LOCK,
    Situation,
    Situations,
    amend,
    by_situation,
    marked,
    raised_in,
    status,
    try_each,
)
from .idle_process import IdleProcess

TokenTaking = Literal["take", "take-with-note", "take-another"]
TokenAction = TokenTaking | Literal["backdate", "release", "release-all"]


class LockSweep(TypedDict, total=False):
    owner_pid: int
    owner_start_time: int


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
) -> Value:
    """Takes and releases a bot's token. Sorts situations into `taken` and `refused`.

    `given` and `situations` are as for `find_gateway`, and `token_lock` is the lock of this token.
    `take-with-note` stores the note "mine", and `take-another` asks for a different token.
    `backdate` makes the lock that of an earlier process with the same id. A table with `owner_pid`
    releases all the locks of that owner.

    The last taking decides, and `holders` has the process that it met in each situation. Without a
    taking, these fields are missing. `lock` is `token_lock` as it is left, or `<damaged>`, and
    `released` is how many locks each sweep removed. With `situations`, those two and `disk` are
    tables by name. `<pid>` is the id of the idle process, and `<self>` that of the taker.
    """

    def act(home: Path, other: IdleProcess) -> Value:
        seen: Value = {"released": []}
        lock = home / TOKEN_LOCK
        for action in actions:
            if isinstance(action, dict) or action == "release-all":
                owner = action if isinstance(action, dict) else {}
                seen["released"].append(status("release_all_scoped_locks", **owner))
            elif action == "release":
                status("release_scoped_lock", "bot", "token")
            elif action == "backdate":
                amend(lock, {"start_time": 1})
            else:
                token = "other" if action == "take-another" else "token"
                note = [{"note": "mine"}] if action == "take-with-note" else []
                seen["taken"], holder = status("acquire_scoped_lock", "bot", token, *note)
                seen["holder"] = holder and marked(holder.get("pid"), other.pid)
        if lock.exists():
            seen["lock"] = "<damaged>"
            with contextlib.suppress(ValueError):
                seen["lock"] = marked(json.loads(lock.read_text()), other.pid)
        return seen

    tried = try_each(given, situations, act)
    seen = {name: one | (one["answer"] or {}) for name, one in tried.items()}
    value = {
        field: by_situation({name: one.get(field) for name, one in seen.items()}, situations)
        for field in ("lock", "released", "disk")
    }
    if any(action in get_args(TokenTaking) for action in actions):
        value["taken"] = [name for name, one in seen.items() if one.get("taken")]
        value["refused"] = [name for name, one in seen.items() if not one.get("taken")]
        value["holders"] = {name: one.get("holder") for name, one in seen.items()}
    return value | {"raised": raised_in(tried)}
