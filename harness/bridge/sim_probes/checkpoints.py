"""The checkpoint store."""

from . import Value, entry, probe


@probe(reasons=list[str])
def checkpoints(folder: str) -> Value:
    """The `reasons` of a folder's checkpoints, oldest first."""
    manager = entry("tools.checkpoint_manager", "CheckpointManager")(enabled=True)
    return {"reasons": [found["reason"] for found in reversed(manager.list_checkpoints(folder))]}
