"""Shell hooks, one at a time."""

import json
import logging
import re
from logging.handlers import BufferingHandler
from typing import Any

from . import Absent, Value, entry, probe


@probe(started=bool, stdout=str, blocked=bool)
def run_hook(command: str, event: str = "pre_tool_call") -> Value:
    """Starts a hook as Hermes does. Gives `started`, `stdout`, and whether it `blocked`."""
    spec = entry("agent.shell_hooks", "ShellHookSpec")(event, command)
    result = entry("agent.shell_hooks", "run_once")(spec, {"tool_name": "terminal", "args": {}})
    return {
        "started": not result["error"],
        "stdout": result["stdout"],
        "blocked": (result["parsed"] or {}).get("action") == "block",
    }


@probe(error=str, logged=str)
def hooked_write(path: str, hook: dict[str, Any], accept: bool = True) -> Value:
    """Calls the write tool with only this hook set. Gives the `error`, and what was `logged`."""
    call = entry("model_tools", "handle_function_call")
    spec = entry("agent.shell_hooks", "ShellHookSpec")
    if "fail_closed" in hook and not hasattr(spec, "fail_closed"):
        raise Absent("agent.shell_hooks.ShellHookSpec.fail_closed")

    # The rows of a table share a process, so the last row's hook has to go.
    entry("hermes_cli.plugins", "discover_plugins")(force=True)
    entry("agent.shell_hooks", "reset_for_tests")()

    log, warnings = logging.getLogger("agent.shell_hooks"), BufferingHandler(capacity=100)
    warnings.setLevel(logging.WARNING)
    log.addHandler(warnings)
    try:
        config = {"hooks": {"pre_tool_call": [hook]}}
        entry("agent.shell_hooks", "register_from_config")(config, accept_hooks=accept)
        result = json.loads(call("write_file", {"path": path, "content": "written\n"}, "default"))
    finally:
        log.removeHandler(warnings)
    logged = "\n".join(record.getMessage().strip() for record in warnings.buffer)
    return {"error": result.get("error") or "", "logged": re.sub(r" after [\d.]+s", "", logged)}


@probe()
def hook_approval_gate() -> Value:
    """Absent unless a plugin's hook can hand a tool call to a person. Gives nothing."""
    entry("tools.approval", "request_tool_approval")
    return {}
