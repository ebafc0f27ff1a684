"""Serves the rules. This is no probe that a scenario can call."""

from typing import Any


def load(name: str) -> Any:
    """What Hermes's own loader makes of this file of its home. One that raises reads nothing."""
    from hermes_cli import config

    loader = config.load_env if name == ".env" else config.load_config
    try:
        return loader()
    except Exception:
        return None
