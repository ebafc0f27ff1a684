"""Hermes's verdicts on paths. These write nothing."""

from . import Value, entry, probe


@probe(guarded=bool, profile=str, area=str)
def classify_path(path: str) -> Value:
    """Whether a path is `guarded` as another profile's, and if so which `profile` and `area`."""
    found = entry("agent.file_safety", "classify_cross_profile_target")(path)
    if found is None:
        return {"guarded": False, "profile": "", "area": ""}
    return {"guarded": True, "profile": found["target_profile"], "area": found["area"]}


@probe(denied=bool)
def write_denied(path: str) -> Value:
    """Whether the denylist or the safe root has `denied` a write to a path."""
    return {"denied": bool(entry("agent.file_safety", "is_write_denied")(path))}
