"""Where Hermes finds its folders and its Node, and how it reads a path from Windows."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, TypedDict, get_args

from . import Misuse, Value, call, probe
from .scratch import Env, Files, ScratchHome, scratch_home

CONSTANTS = "hermes_constants"

HomeLocation = Literal["home", "process_home", "shown_home", "root", "config", "env", "skills"]
PackagedLocation = Literal["optional_skills", "optional_mcps", "bundled_skills"]
UserLocation = Literal["real_home", "tools_home", "tools_real_home", "in_termux"]
Location = HomeLocation | PackagedLocation | UserLocation | Literal["moved_folder"]

FOR_TOOLS = ("tools_home", "tools_real_home")
GETTERS = {
    "home": "get_hermes_home",
    "process_home": "get_process_hermes_home",
    "shown_home": "display_hermes_home",
    "root": "get_default_hermes_root",
    "config": "get_config_path",
    "env": "get_env_path",
    "skills": "get_skills_dir",
    "optional_skills": "get_optional_skills_dir",
    "optional_mcps": "get_optional_mcps_dir",
    "bundled_skills": "get_bundled_skills_dir",
    "real_home": "get_real_home",
    "in_termux": "is_termux",
}


class LocationSetup(TypedDict, total=False):
    files: Files
    env: Env
    overrides: list[str]
    fallback: str
    home_mode: str


@contextlib.contextmanager
def _overridden(homes: list[str], scratch: ScratchHome) -> Iterator[None]:
    """Sets each in turn, where "" clears the override, and at the end resets the first."""
    paths = [scratch.expand(home) or None for home in homes]
    tokens = [call(CONSTANTS, "set_hermes_home_override", path) for path in paths]
    try:
        yield
    finally:
        if tokens:
            call(CONSTANTS, "reset_hermes_home_override", tokens[0])


def _locate(what: Location, setup: LocationSetup, home: ScratchHome) -> Any:
    if what == "moved_folder":
        return call(CONSTANTS, "get_hermes_dir", "cache/new", "old")
    if what in FOR_TOOLS:
        mode = setup.get("home_mode")
        env = {"TERMINAL_HOME_MODE": mode} if mode else dict(os.environ)
        call(CONSTANTS, "apply_subprocess_home_env", env)
        return env.get("HOME" if what == "tools_home" else "HERMES_REAL_HOME")
    fallback = [Path(home.expand(setup["fallback"]))] if "fallback" in setup else []
    return call(CONSTANTS, GETTERS[what], *fallback)


@probe(found=object, raised=str, said=str)
def locate(
    what: list[Location],
    setups: list[LocationSetup] | None = None,
    files: Files | None = None,
    env: Env | None = None,
) -> Value:
    """Asks where things are, in a new home for each of `setups`. Lists all that is `found`.

    `found` has each of `what` for the first set-up, then for the next. `<home>` stands for HOME.
    `root` holds all profiles, `shown_home` is the home as it is printed, and `process_home` ignores
    an override. `tools_home` and `tools_real_home` are the HOME and HERMES_REAL_HOME that a tool
    gets. `moved_folder` is one that an older layout had at `old` in the Hermes home, and that is
    now at `cache/new`.

    A set-up adds to `files` and `env`. Its `overrides` of the home are set in turn, and "" clears
    one. `fallback` is the caller's default for a folder that a package brings. With `home_mode`,
    a tool's environment starts with that TERMINAL_HOME_MODE and nothing else.
    """
    if not what or setups == []:
        raise Misuse("`what` and `setups` cannot be empty")
    for key, users in {"fallback": get_args(PackagedLocation), "home_mode": FOR_TOOLS}.items():
        if any(key in setup for setup in setups or []) and not set(what) <= set(users):
            raise Misuse(f"`{key}` is only for {', '.join(users)}")
    value: Value = {"found": [], "raised": "", "said": ""}
    for setup in setups or [LocationSetup()]:
        disk, variables = (files or {}) | setup.get("files", {}), (env or {}) | setup.get("env", {})
        with scratch_home(disk, variables) as home, _overridden(setup.get("overrides", []), home):
            home.value["found"] = [_locate(one, setup, home) for one in what]
        value["found"] += home.value.get("found", [None] * len(what))
        value["raised"] += home.value["raised"]
        value["said"] += home.value["said"]
    return value


@probe(
    npm=str | None,
    has_own=bool,
    path=str,
    runnable=list[str],
    browsers=list[str],
    raised=str,
    said=str,
    disk=object,
    modes=object,
)
def node_programs(
    files: Files | None = None,
    env: Env | None = None,
    path: str = "/bin",
    candidates: list[str] | None = None,
) -> Value:
    """The `npm` that Hermes picks, the `path` it gives Node, and which candidates are `runnable`.

    The argument `path` is the PATH that Hermes adds to. `has_own` tells whether it sees a Node of
    its own, and `browsers` are the `candidates` that it would start as its browser. The candidate
    "" stands for none at all, and `<home>` for HOME. Only `candidates` give `runnable` and
    `browsers`.
    """
    with scratch_home(files, env) as home:
        once = call(CONSTANTS, "with_hermes_node_path", {"PATH": home.expand(path)})
        home.value = {
            "npm": call(CONSTANTS, "find_node_executable", "npm"),
            "has_own": call(CONSTANTS, "hermes_managed_node_tree_present"),
            # Twice, as for a child's child, which must not get a folder twice.
            "path": call(CONSTANTS, "with_hermes_node_path", once)["PATH"],
        }
        tests = {"runnable": "node_tool_runnable", "browsers": "agent_browser_runnable"}
        if candidates:
            home.value |= {
                field: [
                    one for one in candidates if call(CONSTANTS, test, home.expand(one) or None)
                ]
                for field, test in tests.items()
            }
    return home.value


@probe(as_drive=list[str], as_share=list[str], as_folder=list[str])
def windows_paths(paths: list[str]) -> Value:
    """Reads each path `as_drive`, `as_share` of WSL (or "none"), and `as_folder` to work in.

    Each field has one item for each of `paths`. Only `as_folder` depends on the host being WSL.
    """
    return {
        "as_drive": [call(CONSTANTS, "windows_path_to_wsl", path) or "none" for path in paths],
        "as_share": [call(CONSTANTS, "wsl_unc_path_to_posix", path) or "none" for path in paths],
        "as_folder": [call(CONSTANTS, "translate_cwd_for_wsl_backend", path) for path in paths],
    }
