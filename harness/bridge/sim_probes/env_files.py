"""The .env of a home of its own: reading it, loading it into the environment, and changing it."""

import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path
from typing import Literal

from . import Misuse, Value, call, entry, probe
from .scratch import Env, File, Files, scratch_home

CONFIG, LOADER = "hermes_cli.config", "hermes_cli.env_loader"
DOTENV = ".hermes/.env"

EnvLookup = Literal["file", "environment-first", "file-first"]
EnvLoading = Literal["start", "reload", "forget-secrets"]
EnvChange = Literal["save", "remove", "repair", "config-set", "secret-prompt"]
EnvLogin = Literal["anthropic-key", "anthropic-token", "claude-code"]


def _with_dotenv(text: str | File | None, files: Files | None = None) -> Files:
    if text is not None and any(name.endswith(DOTENV) for name in files or {}):
        raise Misuse(f"give either `text` or {DOTENV} in `files`")
    return {**({} if text is None else {DOTENV: text}), **(files or {})}


def _with_text_and_mode(value: Value) -> Value:
    return value | {"text": value["disk"].get(DOTENV), "mode": value["modes"].get(DOTENV)}


def _read(lookup: EnvLookup = "file") -> Value:
    first = call(CONFIG, "load_env")
    variables = dict(first)
    # Hermes caches the file. What a caller does to its copy must not reach the next caller.
    first["SPOILT"] = "by an earlier caller"
    if (second := call(CONFIG, "load_env")) != variables:
        raise ValueError(f"Hermes read {variables}, and then {second}")
    if lookup == "file":
        return variables
    getter = "get_env_value_prefer_dotenv" if lookup == "file-first" else "get_env_value"
    return {name: call(CONFIG, getter, name) for name in variables}


def _overwrite(text: str) -> None:
    """Changes the size or else the time, so that the clock's grain decides nothing."""
    path = Path(DOTENV)
    old = path.stat()
    is_same_size = path.write_bytes(text.encode()) == old.st_size
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns + (10**9 if is_same_size else 0)))


@probe(variables=object, raised=str)
def env_read(
    texts: list[str] | None = None,
    lookup: EnvLookup = "file",
    env: Env | None = None,
    edited_to: str | None = None,
) -> Value:
    """The `variables` that Hermes reads from each of the `texts` of a .env, or from no file.

    `variables` has a table for each reading. With a `lookup` other than `file`, each name in the
    file is looked up with `env` in the environment. With `edited_to`, each file is then overwritten
    and read once more. Two readings of one file that differ count as `raised`.
    """
    if texts == []:
        raise Misuse("give at least one text, or leave `texts` out to read no file")
    value: Value = {"variables": [], "raised": ""}
    for files in [_with_dotenv(text) for text in texts or []] or [{}]:
        with scratch_home(files, env) as home:
            value["variables"].append(_read(lookup))
            if edited_to is not None:
                _overwrite(edited_to)
                value["variables"].append(_read(lookup))
        value["raised"] = value["raised"] or home.value["raised"]
    return value


def _bytes() -> bytes | None:
    return Path(DOTENV).read_bytes() if Path(DOTENV).exists() else None


@probe(
    env=object,
    result=object,
    text=str | None,
    mode=str | None,
    rewritten=bool,
    sources=list[str],
    mentions=object,
    raised=str,
    said=str,
    disk=object,
    modes=object,
)
def env_load(
    text: str | File | None = None,
    files: Files | None = None,
    env: Env | None = None,
    project: str | None = None,
    actions: list[EnvLoading] | None = None,
    sources_of: list[str] | None = None,
    count: str = "",
) -> Value:
    """Loads .env as Hermes does when it starts. Gives the `env`, and the file's `text` and `mode`.

    `project` is the text of a project's own .env. `result` is what the last load returned, and
    `rewritten` whether the file's bytes changed. `sources` tells where Hermes says that each of
    `sources_of` came from. `mentions` is how often it has said `count`, after each action.

    The `actions` are by default one `start`. `reload` reads the file into a running Hermes.
    `forget-secrets` drops the variables loaded so far, and the memory of what a vault gave.
    """
    if actions == [] or (project is not None and "start" not in (actions or ["start"])):
        raise Misuse("`actions` cannot be empty, and need a `start` to read `project`")
    with scratch_home(_with_dotenv(text, files), env) as home:
        keywords = {}
        if project is not None:
            home.lay({"project.env": project})
            keywords["project_env"] = home.path / "project.env"
        old_bytes, old_names = _bytes(), set(os.environ)
        home.value["mentions"] = []
        try:
            for action in actions or ["start"]:
                if action == "start":
                    home.value["result"] = call(LOADER, "load_hermes_dotenv", **keywords)
                elif action == "reload":
                    home.value["result"] = call(CONFIG, "reload_env")
                else:
                    for name in set(os.environ) - old_names:
                        del os.environ[name]
                    call(LOADER, "reset_secret_source_cache")
                if count and isinstance(sys.stderr, io.StringIO):
                    home.value["mentions"].append(sys.stderr.getvalue().count(count))
        finally:
            home.value |= {"env": dict(os.environ), "rewritten": _bytes() != old_bytes}
        home.value["sources"] = [
            call(LOADER, "format_secret_source_suffix", name) for name in sources_of or []
        ]
    return _with_text_and_mode(home.value)


def _change(change: EnvChange | EnvLogin, name: str, value: str) -> object:
    function, *arguments = {
        "save": ["save_env_value", name, value],
        "remove": ["remove_env_value", name],
        "repair": ["sanitize_env_file"],
        "config-set": ["set_config_value", name, value],
        "secret-prompt": ["save_env_value_secure", name, value],
        "anthropic-key": ["save_anthropic_api_key", value],
        "anthropic-token": ["save_anthropic_oauth_token", value],
        "claude-code": ["use_anthropic_claude_code_credentials"],
    }[change]
    return call(CONFIG, function, *arguments)


@probe(
    result=object,
    text=str | None,
    mode=str | None,
    env=object,
    reads=object,
    raised=str,
    said=str,
    disk=object,
    modes=object,
)
def env_change(
    change: EnvChange | EnvLogin = "save",
    name: str = "",
    value: str = "",
    text: str | File | None = None,
    files: Files | None = None,
    env: Env | None = None,
    read: bool = False,
) -> Value:
    """Changes a .env that has this `text`. Gives the `result`, its `text` and `mode`, and `env`.

    `save`, `config-set` and `secret-prompt` take `name` and `value`. `remove` takes only `name`,
    and `repair` neither. The logins know their own names: `anthropic-key` and `anthropic-token`
    take only `value`, and `claude-code` nothing. With no `text` there is no file.

    With `read`, `reads` has the variables that Hermes reads before the change and after it.
    """
    with scratch_home(_with_dotenv(text, files), env) as home:
        reads = [_read()] if read else []
        home.value["result"] = _change(change, name, value)
        home.value |= {"env": dict(os.environ), "reads": [*reads, _read()] if read else None}
    return _with_text_and_mode(home.value)


def _read_back(name: str) -> dict[str, str | None]:
    script = f'unset {name}; . {DOTENV}; printf %s "${name}"'
    shell = subprocess.run(["/bin/sh", "-c", script], capture_output=True, text=True, check=False)
    return {
        "Hermes": call(CONFIG, "load_env").get(name),
        "python-dotenv": entry("dotenv", "dotenv_values")(DOTENV).get(name),
        "a shell": shell.stdout,
    }


@probe(saved=list[str], refused=list[str], garbled=list[str], texts=object, raised=str)
def env_round_trips(
    names: list[str], values: list[str], change: Literal["save", "config-set"] = "save"
) -> Value:
    """Saves each name with each value. Gives those `saved`, `refused`, and read back `garbled`.

    The readers are Hermes, python-dotenv and a shell. `texts` has each .env, which starts missing.
    `saved` and `refused` list names, once for each value. Only what is saved is read back, so check
    `refused` along with `garbled`. An error other than a ValueError is no refusal, but `raised`.
    """
    found: Value = {"saved": [], "refused": [], "garbled": [], "texts": [], "raised": ""}
    for name, value in ((name, value) for name in names for value in values):
        with scratch_home() as home:
            verdict = "refused"
            with contextlib.suppress(ValueError):
                _change(change, name, value)
                verdict = "saved"
            found[verdict].append(name)
            if verdict == "saved":
                stored_as = name.upper() if change == "config-set" else name
                found["garbled"] += [
                    f"{reader} reads {name}={value!r} as {got!r}"
                    for reader, got in _read_back(stored_as).items()
                    if got != value
                ]
        found["texts"].append(home.value["disk"].get(DOTENV))
        found["raised"] = found["raised"] or home.value["raised"]
    return found
