"""Serves the rules. This is no probe that a scenario can call."""

from typing import Any

from . import entry


def load(name: str) -> Any:
    """What Hermes's own loader makes of this file of its home. One that raises reads nothing."""
    loader = entry("hermes_cli.config", "load_env" if name == ".env" else "load_config")
    try:
        return loader()
    except Exception:
        return None
