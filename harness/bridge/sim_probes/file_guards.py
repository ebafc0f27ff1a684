"""The file tools at work, and the verdicts on paths that they rest on. Each call has a new HOME."""

import importlib
import json
import os
import shlex
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypedDict

from . import Misuse, Value, entry, probe
from .scratch import Env, Files, ScratchHome, scratch_home


# All keys but the first four are the tool's own arguments.
class FileToolCall(TypedDict, total=False):
    tool: Literal["read_file", "write_file", "patch", "search_files", "terminal"]
    session: str
    times: int
    paths: list[str]
    path: str
    offset: int
    limit: int
    content: Any
    pattern: str
    output_mode: str
    mode: str
    old_string: str
    new_string: str
    patch: str
    cross_profile: bool
    command: str


class FileTouch(TypedDict, total=False):
    touch: str
    mtime: int


FileToolEvent = Literal["compression", "compression-of-all", "other-tool", "idle-clean-up"]
PathGuard = Literal["write", "write-approval", "move", "read", "upload", "mirror", "container"]


class _Session:
    def __init__(self, home: ScratchHome) -> None:
        # Importing a tool's module registers it.
        importlib.import_module("tools.file_tools")
        importlib.import_module("tools.terminal_tool")
        self.home = home
        # Hermes remembers reads by session, and the rows of a table must not share them.
        self.name = str(home.path)
        self.message = ""

    def ask(self, tool: str, arguments: Value, session: str | None = None) -> Value:
        filled = {
            key: self.home.expand(value).replace("<message>", self.message)
            if isinstance(value, str)
            else value
            for key, value in arguments.items()
        }
        registry = entry("tools.registry", "registry")
        text = registry.dispatch(tool, filled, task_id=session or self.name)
        # A hint in plain text may follow the JSON.
        reply: Value = json.JSONDecoder().raw_decode(text)[0]
        self.message = reply.get("message") or self.message
        return reply

    def call(self, written: Value) -> list[Value]:
        arguments = dict(written)
        tool, session = arguments.pop("tool"), arguments.pop("session", None)
        times, paths = arguments.pop("times", 1), arguments.pop("paths", None)
        each = [arguments] if paths is None else [arguments | {"path": path} for path in paths]
        return [self.ask(tool, one, session) for one in each * times]

    def undergo(self, event: FileToolEvent) -> None:
        if event == "compression":
            entry("tools.file_tools", "reset_file_dedup")(self.name)
        elif event == "compression-of-all":
            entry("tools.file_tools", "reset_file_dedup")()
        elif event == "other-tool":
            entry("tools.file_tools", "notify_other_tool_call")(self.name)
        else:
            # All sessions share the shell of this name.
            entry("tools.terminal_tool", "cleanup_vm")("default")


@probe(replies=object, last=object, texts=list[str], raised=str, said=str, disk=object)
def file_tools(
    calls: list[FileToolCall | FileTouch | FileToolEvent],
    files: Files | None = None,
    env: Env | None = None,
    cd: str | None = None,
    session_folder: str | None = None,
) -> Value:
    """Calls the file tools in turn. Gives the `replies`, their `texts`, the `last` and the `disk`.

    A call is made `times` times, for each of its `paths`, and in another `session` if it names one.
    Its other keys are the arguments of its `tool`. In them, `<home>` is the new HOME, and
    `<message>` the last message that a tool gave.

    Between the calls, `touch` gives a file another `mtime`, or a word names an event: the
    `compression` of this session's context or a `compression-of-all`, a call of some `other-tool`,
    or the `idle-clean-up` of the shell. These have no reply.

    The shell starts by moving to the folder `cd`, which is relative to HOME, as `touch` is.
    `session_folder` is the one that an editor sets. The rows of a table share one shell.
    """
    tool_calls = [Value(one) for one in calls if not isinstance(one, str) and "touch" not in one]
    if not tool_calls:
        raise Misuse("give `calls`, with at least one of a tool")
    for one in tool_calls:
        if "tool" not in one or one.get("times", 1) < 1:
            raise Misuse(f"a call needs a `tool`, and `times` of 1 or more: {one}")
        if "paths" in one and (not one["paths"] or "path" in one):
            raise Misuse(f"give either a `path` or some `paths`: {one}")
    replies: list[Value] = []
    with scratch_home(files, env) as home:
        session = _Session(home)
        if cd is not None:
            (home.path / cd).mkdir(parents=True, exist_ok=True)
            moved = session.ask("terminal", {"command": f"cd {shlex.quote(str(home.path / cd))}"})
            if moved.get("exit_code") != 0:
                raise OSError(f"the shell did not move to {cd}: {moved}")
        if session_folder is not None:
            register = entry("tools.terminal_tool", "register_task_env_overrides")
            register(session.name, {"cwd": home.expand(session_folder)})
        for item in calls:
            if isinstance(item, str):
                session.undergo(item)
            elif "touch" in (written := Value(item)):
                os.utime(home.path / written["touch"], (written.get("mtime", 1),) * 2)
            else:
                replies += session.call(written)
        home.value["replies"] = replies
        home.value["last"] = replies[-1] if replies else None
        home.value["texts"] = [json.dumps(reply, ensure_ascii=False) for reply in replies]
    return home.value


def _judge(guard: PathGuard, container_home: str | None) -> Callable[[str], object]:
    """Gives something false for a path that passes, and else the reason or just True."""
    match guard:
        case "write":
            return partial(entry("agent.file_safety", "is_write_denied"))
        case "write-approval":
            return partial(entry("agent.file_safety", "is_write_approval_required"))
        case "move":
            return partial(entry("agent.file_safety", "get_write_denied_error"), verb="Move")
        case "read":
            return partial(entry("agent.file_safety", "get_read_block_error"))
        case "upload":
            return partial(_refusal, entry("agent.file_safety", "raise_if_read_blocked"))
        case "mirror":
            return partial(entry("agent.file_safety", "get_sandbox_mirror_warning"))
        case "container":
            warning = entry("agent.file_safety", "get_container_mirror_warning")
            return lambda path: warning(path, container_home)


def _refusal(check: Callable[[str], object], path: str) -> str:
    try:
        check(path)
    except ValueError as error:
        return str(error)
    return ""


@probe(allowed=list[str], stopped=list[str], reasons=list[str], raised=str)
def guarded_paths(
    guard: PathGuard,
    paths: list[str] | None = None,
    in_homes: list[str] | None = None,
    profile: str | None = None,
    files: Files | None = None,
    safe_root: str | None = None,
    container_home: str | None = None,
) -> Value:
    """Sorts paths into `allowed` and `stopped` by one guard, with its `reasons`. Opens none.

    The `guard` is that on a `write`, a `move`, a `read` or an `upload` to a provider, or it asks
    whether a write needs approval (`write-approval`). `mirror` stops a sandbox's copy of the Hermes
    home as the host sees it, and `container` the one at `container_home`. The guards `write` and
    `write-approval` give no reasons.

    Relative `paths` start at a new HOME. Each name of `in_homes` is tried in ~/.hermes, and in the
    folder of the `profile` in use. `safe_root` is the value of HERMES_WRITE_SAFE_ROOT.
    """
    homes = ["~/.hermes", f"~/.hermes/profiles/{profile}"] if profile else ["~/.hermes"]
    asked = (paths or []) + [f"{folder}/{name}" for name in in_homes or [] for folder in homes]
    if not asked:
        raise Misuse("give `paths` or `in_homes`")
    if container_home is not None and guard != "container":
        raise Misuse("only the guard `container` takes `container_home`")
    env = {"HERMES_HOME": homes[-1].replace("~", "<home>", 1)}
    if safe_root is not None:
        env["HERMES_WRITE_SAFE_ROOT"] = safe_root
    with scratch_home(files, env) as home:
        judge = _judge(guard, container_home)
        verdicts = {path: judge(home.expand(path)) for path in asked}
        home.value["allowed"] = [path for path in asked if not verdicts[path]]
        home.value["stopped"] = [path for path in asked if verdicts[path]]
        home.value["reasons"] = [why for why in verdicts.values() if why and isinstance(why, str)]
    return home.value
