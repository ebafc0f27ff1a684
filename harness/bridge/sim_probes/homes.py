"""Where Hermes thinks it lives, and on what kind of host."""

import os

from . import Value, entry, probe


@probe(home=str, root=str)
def home(override: str | None = None) -> Value:
    """The Hermes `home` and `root`, under a context override if one is given."""
    if override is not None:
        entry("hermes_constants", "set_hermes_home_override")(override)
    return {
        "home": str(entry("hermes_constants", "get_hermes_home")()),
        "root": str(entry("hermes_constants", "get_default_hermes_root")()),
    }


@probe(home=str, root=str, tools_home=str)
def homes(override: str | None = None, mode: str | None = None) -> Value:
    """As `home`, with `tools_home`: the HOME that the tools' processes get in a home mode."""
    if mode is not None:
        entry("hermes_constants", "apply_subprocess_home_env")  # came with the modes
        os.environ["TERMINAL_HOME_MODE"] = mode
    found = home(override)
    own = entry("hermes_constants", "get_subprocess_home")()
    return {**found, "tools_home": own or os.environ["HOME"]}


@probe(container=bool, wsl=bool)
def host() -> Value:
    """Whether Hermes takes this host for a `container`, and for `wsl`."""
    return {
        "container": entry("hermes_constants", "is_container")(),
        "wsl": entry("hermes_constants", "is_wsl")(),
    }
