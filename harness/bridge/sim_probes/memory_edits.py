"""The memory tool, called as a model calls it, in a home of its own."""

import json
import shutil
from pathlib import Path
from typing import Any, Literal, TypedDict

from . import Misuse, Value, call, entry, probe
from .scratch import Env, Files, scratch_home

MODULE = "tools.memory_tool"
NOTES, USER = ".hermes/memories/MEMORY.md", ".hermes/memories/USER.md"


class MemoryOperation(TypedDict, total=False):
    action: str
    content: str
    old_text: str


class MemoryCall(TypedDict, total=False):
    action: str
    target: str
    content: str
    old_text: str
    operations: list[MemoryOperation | str] | str


class MemoryHandEdit(TypedDict, total=False):
    by_hand: str


class MemoryLimits(TypedDict, total=False):
    memory: int
    user: int


MemoryEvent = Literal["approve", "new-turn", "folder-removed"]
MemorySource = Literal["limits", "config", "none"]


def _store(source: MemorySource, limits: MemoryLimits) -> Any:
    if source == "none":
        return None
    if source == "config":
        return call(MODULE, "load_on_disk_store")
    keywords = {f"{target}_char_limit": limit for target, limit in limits.items()}
    store = call(MODULE, "MemoryStore", **keywords)
    store.load_from_disk()
    return store


def _ask(store: Any, request: object) -> Value:
    actions = entry(MODULE, "MEMORY_SCHEMA")["parameters"]["properties"]["action"]["enum"]
    edit = "patch" if "patch" in actions else "replace"
    arguments = json.loads(json.dumps(request).replace("<edit>", edit).replace('"<null>"', "null"))
    reply: Value = json.loads(
        call(MODULE, "memory_tool", **{"action": None, **arguments}, store=store)
    )
    if "drift_backup" in reply:
        reply["backup"] = Path(reply["drift_backup"]).read_text(encoding="utf-8")
    # A check cannot name this key, which is also an operator.
    if "matches" in reply:
        reply["candidates"] = reply.pop("matches")
    return reply


def _approve(store: Any, reply: Value) -> Value:
    apply = entry(MODULE, "apply_memory_pending")
    waited = Path(NOTES).read_text(encoding="utf-8")
    record = json.loads(next(Path().rglob(f"{reply['pending_id']}.json")).read_bytes())
    apply(record["payload"], store)
    return {"notes": waited, "summary": record["summary"]}


def _answer_with(answer: str | None) -> None:
    callback = (lambda *_, **__: answer) if answer else None
    call("tools.terminal_tool", "set_approval_callback", callback)


@probe(
    reply=object,
    replies=object,
    notes=str | None,
    user=str | None,
    entries=list[str],
    prompt=str | None,
    user_prompt=str | None,
    pending=object,
    raised=str,
    said=str,
    disk=object,
    modes=object,
)
def memory_session(
    calls: list[MemoryCall | MemoryHandEdit | MemoryEvent] | None = None,
    files: Files | None = None,
    config: str = "",
    limits: MemoryLimits | None = None,
    store: MemorySource = "limits",
    answer: Literal["once", "deny"] | None = None,
) -> Value:
    """Calls the memory tool in turn. Gives the last `reply`, the `notes`, `user` and `prompt`.

    `notes` and `user` are the texts of the two files, and `entries` the notes that the store holds.
    A reply has the text of its backup in `backup`, and its `matches` in `candidates`.

    The action `<edit>` is the one that this Hermes offers for changing an entry, and `<null>` is
    JSON's null. Between calls, `by_hand` overwrites the notes' file, and `new-turn` forgets the
    failures so far. `approve` applies the write that the last call left waiting, and `pending` has
    its `summary` and the `notes` until then. `answer` is what a user at the terminal says if asked.

    `config` is the text of config.yaml. The `store` has room for as many characters as `limits`
    says, or as `config` says, or there is `none`.
    """
    if limits and store != "limits":
        raise Misuse(f'`limits` have no effect with store = "{store}"')
    files = {**(files or {}), **({".hermes/config.yaml": config} if config else {})}
    env: Env = {"HERMES_INTERACTIVE": "1"} if answer else {}
    replies: list[Value] = []
    with scratch_home(files, env) as home:
        home.value |= {"replies": replies, "pending": None}
        memory = _store(store, limits or {})
        if answer:
            _answer_with(answer)
        try:
            for one in calls or []:
                if one == "approve":
                    home.value["pending"] = _approve(memory, replies[-1])
                elif one == "new-turn":
                    memory.reset_consolidation_failures()
                elif one == "folder-removed":
                    shutil.rmtree(Path(NOTES).parent)
                elif isinstance(text := dict(one).get("by_hand"), str):
                    Path(NOTES).write_text(text, encoding="utf-8")
                else:
                    replies.append(_ask(memory, one))
        finally:
            if answer:
                _answer_with(None)
        home.value["reply"] = replies[-1] if replies else None
        if memory is not None:
            home.value["entries"] = memory.memory_entries
            home.value["prompt"] = memory.format_for_system_prompt("memory")
            home.value["user_prompt"] = memory.format_for_system_prompt("user")
    disk = home.value["disk"]
    return home.value | {"notes": disk.get(NOTES), "user": disk.get(USER)}


@probe(accepted=list[str], changed=list[str], replies=object, raised=str)
def refused_memory_calls(
    calls: list[MemoryCall],
    notes: str,
    limits: MemoryLimits | None = None,
    batch_after: MemoryOperation | None = None,
) -> Value:
    """Tries each call alone. Gives the `replies`, and calls `accepted` or that `changed` a file.

    Each starts with these `notes` and `limits`, and is written as for `memory_session`. A reply
    names its `call`. With `batch_after`, each call is the second operation of a batch that begins
    with that one.
    """
    value: Value = {"accepted": [], "changed": [], "replies": [], "raised": ""}
    for one in calls:
        request: Any = {"operations": [batch_after, one]} if batch_after else one
        outcome = memory_session([request], {NOTES: notes}, limits=limits)
        reply, name = outcome.get("reply", {}), json.dumps(one, ensure_ascii=False)
        if reply.get("success") is not False:
            value["accepted"].append(name)
        if (outcome["notes"], outcome["user"]) != (notes, None):
            value["changed"].append(name)
        value["replies"].append({"call": name, **reply})
        value["raised"] = value["raised"] or outcome["raised"]
    return value
