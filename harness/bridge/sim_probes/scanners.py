"""The scanners of commands and of context files."""

import re
import tempfile
from pathlib import Path

from . import Misuse, Value, entry, probe


@probe(approved=list[bool], asked=list[str])
def tirith_guard(command: str, times: int = 1) -> Value:
    """Judges a command, unrun, for a user who says no. Lists `approved` and what was `asked`."""
    if times < 1:
        raise Misuse("give `times` of 1 or more")
    entry("tools.tirith_security", "check_command_security")
    check = entry("tools.approval", "check_all_command_guards")
    asked: list[str] = []

    def deny(_command: str, description: str, **_options: object) -> str:
        asked.append(description)
        return "deny"

    approved = [check(command, "local", approval_callback=deny)["approved"] for _ in range(times)]
    return {"approved": approved, "asked": asked}


@probe(loaded=list[str], blocked=list[str])
def context_files(text: str) -> Value:
    """Tries a text as AGENTS.md, .cursorrules and SOUL.md. Lists `loaded` and `blocked` (why).

    A file counts as loaded if any line of it reaches the prompt. The profile's SOUL.md is removed.
    """
    build = entry("agent.prompt_builder", "build_context_files_prompt")
    home = entry("hermes_constants", "get_hermes_home")()
    lines = [line.strip("\ufeff") for line in text.splitlines() if line.strip()]
    loaded, blocked = [], []
    with tempfile.TemporaryDirectory() as project:
        for path in (Path(project, "AGENTS.md"), Path(project, ".cursorrules"), home / "SOUL.md"):
            path.write_text(text, encoding="utf-8")
            prompt = build(cwd=project)
            path.unlink()
            if any(line in prompt for line in lines):
                loaded.append(path.name)
            if notice := re.search(r"\[BLOCKED: .*?\((.*)\)", prompt):
                blocked.append(f"{path.name}: {notice[1]}")
    return {"loaded": loaded, "blocked": blocked}
