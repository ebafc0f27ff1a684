"""What Hermes hands to the processes that it starts: the tools, and the gateway's service."""

import os
import plistlib
import shlex

from . import Misuse, Value, entry, probe


@probe(home=str | None, real_home=str | None)
def tools_env(mode: str | None = None) -> Value:
    """The `home` and `real_home` variables that a tool's process gets, in a given home mode."""
    env = dict(os.environ)
    if mode is not None:
        env["TERMINAL_HOME_MODE"] = mode
    entry("hermes_constants", "apply_subprocess_home_env")(env)
    return {"home": env.get("HOME"), "real_home": env.get("HERMES_REAL_HOME")}


@probe(home=str | None, hermes_home=str | None)
def service_env(kind: str) -> Value:
    """The `home` and `hermes_home` that a "user", "system" or "launchd" service file sets."""
    env: dict[str, str] = {}
    if kind == "launchd":
        plist = entry("hermes_cli.gateway", "generate_launchd_plist")()
        env = plistlib.loads(plist.encode())["EnvironmentVariables"]
    elif kind in ("user", "system"):
        unit = entry("hermes_cli.gateway", "generate_systemd_unit")(system=kind == "system")
        for line in unit.splitlines():
            key, _, assignments = line.partition("=")
            if key == "Environment":
                for word in shlex.split(assignments):
                    name, _, value = word.partition("=")
                    env[name] = value
    else:
        raise Misuse(f'kind must be "user", "system" or "launchd", not {kind!r}')
    return {"home": env.get("HOME"), "hermes_home": env.get("HERMES_HOME")}


@probe(path=str)
def unit_path() -> Value:
    """The `path` of the gateway's systemd user unit. Installs nothing."""
    return {"path": str(entry("hermes_cli.gateway", "get_systemd_unit_path")())}
