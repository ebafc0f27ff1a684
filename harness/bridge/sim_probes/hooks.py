"""Shell hooks, one at a time."""

from . import Value, entry, probe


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


@probe()
def hook_approval_gate() -> Value:
    """Absent unless a plugin's hook can hand a tool call to a person. Gives nothing."""
    entry("tools.approval", "request_tool_approval")
    return {}
