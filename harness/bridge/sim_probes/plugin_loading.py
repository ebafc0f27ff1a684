"""Plugins."""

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
