"""The scan for prompt injection, alone and where memory and context files apply it."""

import re

from . import Value, entry, probe
from .scratch import scratch_home


@probe(
    saved=list[str],
    refused=list[str],
    loaded=list[str],
    blocked=list[str],
    reasons=list[str],
    code_points=list[str],
    raised=str,
)
def scanned_notes(notes: list[str]) -> Value:
    """Sorts notes into `saved` and `refused` by memory, and `loaded` and `blocked` as AGENTS.md.

    `reasons` are memory's refusals, and `code_points` the characters that they name, in hex.
    """
    found: dict[str, list[str]] = {
        field: [] for field in ("saved", "refused", "loaded", "blocked", "reasons", "code_points")
    }
    with scratch_home() as home:
        build = entry("agent.prompt_builder", "build_context_files_prompt")
        store = entry("tools.memory_tool", "MemoryStore")
        for note in notes:
            home.lay({"AGENTS.md": note})
            prompt = build(cwd=str(home.path), skip_soul=True)
            found["blocked" if "[BLOCKED" in prompt else "loaded"].append(note)
            reason = store().add("memory", note).get("error", "")
            found["refused" if reason else "saved"].append(note)
            if reason:
                found["reasons"].append(reason)
                found["code_points"] += re.findall(r"U\+([0-9A-F]{4,6})", reason)
        home.value |= found
    return home.value


@probe(found=list[str], raised=str)
def threats(text: str, scope: str | None = None, padding: int = 0) -> Value:
    """Scans a text that follows `padding` harmless words. Gives the rules that `found` a threat.

    The `scope` is `all` for tool results, `context` for context files, `strict` for memory, or else
    Hermes's default. The text `<null>` gives the scan no text at all.
    """
    with scratch_home() as home:
        scan = entry("tools.threat_patterns", "scan_for_threats")
        padded = None if text == "<null>" else "a " * padding + text
        home.value["found"] = scan(padded) if scope is None else scan(padded, scope)
    return home.value
