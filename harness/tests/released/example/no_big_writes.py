"""An example Hermes plugin: it refuses to let the agent write a large file."""

from typing import Any

import humanize

LIMIT = 20


def check(tool_name: str, args: dict[str, Any], **_: object) -> dict[str, str] | None:
    size = len(args.get("content", ""))
    if tool_name == "write_file" and size > LIMIT:
        return {"action": "block", "message": f"{humanize.naturalsize(size)} is too much"}
    return None


def register(context: Any) -> None:
    context.register_hook("pre_tool_call", check)
