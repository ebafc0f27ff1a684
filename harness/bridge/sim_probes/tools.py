"""Hermes's real tools, called as the agent calls them but without a model."""

import importlib
import json
from typing import Any

from . import Value, entry, probe

# Importing only the module that registers a tool saves a second or more.
MODULES = {
    "write_file": "tools.file_tools",
    "read_file": "tools.file_tools",
    "patch": "tools.file_tools",
    "terminal": "tools.terminal_tool",
}


@probe(error=str, result=object)
def tool(name: str, input: dict[str, Any]) -> Value:
    """Calls any tool. Gives its parsed `result`, and its `error`, which is empty if none."""
    importlib.import_module(MODULES.get(name, "model_tools"))
    registry = entry("tools.registry", "registry")
    result = json.loads(registry.dispatch(name, input, task_id="default"))
    return {"error": result.pop("error", None) or "", "result": result}


@probe(refused=bool, error=str)
def write_file(path: str, content: str = "written\n") -> Value:
    """Calls the write tool. Tells whether it `refused`, with the `error`."""
    error = tool("write_file", {"path": path, "content": content})["error"]
    return {"refused": bool(error), "error": error}


@probe(output=str | None, exit=int | None, error=str)
def terminal(command: str) -> Value:
    """Runs a command through the terminal tool. Gives its `output`, `exit` and `error`."""
    called = tool("terminal", {"command": command})
    result = called["result"]
    return {
        "output": result.get("output"),
        "exit": result.get("exit_code"),
        "error": called["error"],
    }
