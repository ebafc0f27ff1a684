"""The memory store."""

from typing import Any

from . import Misuse, Value, entry, probe


def loaded_store() -> Any:
    store = entry("tools.memory_tool", "MemoryStore")()
    store.load_from_disk()
    return store


@probe(saved=int, error=str)
def memory_add(note: str, target: str = "memory", count: int = 1) -> Value:
    """Adds a note, or `count` numbered ones. Gives how many were `saved`, and the last `error`."""
    if count < 1:
        raise Misuse("give a `count` of 1 or more")
    store = loaded_store()
    notes = [note] if count == 1 else [f"{note} {number}" for number in range(1, count + 1)]
    replies = [store.add(target, text) for text in notes]
    errors = [reply.get("error", "") for reply in replies if not reply["success"]]
    return {"saved": len(replies) - len(errors), "error": errors[-1] if errors else ""}


@probe(memory=list[str], user=list[str], prompt=str)
def memory_load() -> Value:
    """What a new agent loads: the entries of `memory` and `user`, and their `prompt` text."""
    store = loaded_store()
    blocks = [store.format_for_system_prompt(target) for target in ("memory", "user")]
    return {
        "memory": store.memory_entries,
        "user": store.user_entries,
        "prompt": "\n".join(block for block in blocks if block),
    }
