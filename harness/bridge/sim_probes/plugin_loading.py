"""Plugins."""

import logging
import sys
from functools import partial
from logging.handlers import BufferingHandler
from typing import Any

from . import Value, entry, probe


@probe(loaded=bool, error=str, hooks=int, tools=int)
def plugin(name: str) -> Value:
    """Loads the plugins. Tells if this one `loaded`, its `error`, and its `hooks` and `tools`."""
    entry("hermes_cli.plugins", "discover_plugins")()
    listed = entry("hermes_cli.plugins", "get_plugin_manager")().list_plugins()
    found: Value = next((one for one in listed if name in (one["name"], one.get("key"))), {})
    return {
        "loaded": bool(found.get("enabled")),
        "error": (found.get("error") or "") if found else "Hermes found no such plugin",
        "hooks": found.get("hooks", 0),
        "tools": found.get("tools", 0),
    }


@probe(loaded=bool, error=str)
def memory_provider(name: str) -> Value:
    """Loads a memory provider. Tells if it `loaded` and is available, and its `error`."""
    load = entry("plugins.memory", "load_memory_provider")
    # Hermes tells why a provider did not load only at this level.
    logger, log = logging.getLogger("plugins.memory"), BufferingHandler(sys.maxsize)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(log)
    provider = load(name)
    errors = [record.getMessage() for record in log.buffer]
    if provider:
        # Hermes tries each file of the folder, even those that the provider never imports.
        errors = [error for error in errors if error.startswith("register() failed")]
    loaded = bool(provider and provider.is_available())
    if provider and not loaded:
        errors.append("its is_available() is false")
    return {"loaded": loaded, "error": "\n".join(errors)}


@probe(results=list[str])
def plugin_tools(calls: list[dict[str, Any]], provider: str = "") -> Value:
    """Calls tools of plugins or of a memory `provider`, with no turn. Gives their `results`."""
    entry("hermes_cli.env_loader", "load_hermes_dotenv")()
    entry("hermes_cli.plugins", "discover_plugins")()
    call = partial(entry("tools.registry", "registry").dispatch, task_id="default")
    memory = entry("plugins.memory", "load_memory_provider")(provider) if provider else None
    if memory:
        home = str(entry("hermes_constants", "get_hermes_home")())
        memory.initialize(session_id="probe", platform="cli", hermes_home=home)
        call = memory.handle_tool_call
    results = [str(call(one["tool"], one["args"])) for one in calls]
    if memory:
        memory.shutdown()
    return {"results": results}
