"""Shell hooks in a scratch home: how Hermes reads, registers, runs and understands them."""

import contextlib
import json
import os
import shlex
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any, TypedDict

from . import Misuse, Value, call, probe
from .scratch import HOME_MARK, Env, File, Files, scratch_home

ALLOWLIST = ".hermes/shell-hooks-allowlist.json"


class HookAttempt(TypedDict, total=False):
    flag: bool
    variable: str
    setting: Any
    typed: str
    matcher: str
    no_config: bool


hooks = partial(call, "agent.shell_hooks")


@probe(understood=object, ignored=list[str], outcomes=object, said=str, raised=str)
def try_hooks(
    replies: dict[str, Any] | None = None,
    commands: dict[str, str] | None = None,
    event: str = "pre_tool_call",
    payload: dict[str, Any] | None = None,
    files: Files | None = None,
) -> Value:
    """Runs named hooks. Gives their `outcomes`, and which replies are `understood` or `ignored`.

    Each of the `replies` is printed by a hook: a text as it is, and anything else as JSON. Each of
    the `commands` is a hook as it is, run in a new HOME, `<home>`. `ignored` has the names, sorted,
    of all that gave Hermes nothing to act on, even if they did not start.

    The `payload` is what Hermes has for the `event`, such as `tool_name` and `args`. A value that
    is just `<home>` becomes a `Path`, which JSON has no form for.
    """
    named = dict(commands or {})
    if not (named or replies) or named.keys() & (replies or {}):
        raise Misuse("give `replies` or `commands`, each with a name of its own")
    for name, reply in (replies or {}).items():
        named[name] = shlex.join(["echo", reply if isinstance(reply, str) else json.dumps(reply)])
    with scratch_home(files) as home:
        given = {k: home.path if one == HOME_MARK else one for k, one in (payload or {}).items()}
        home.value["outcomes"] = outcomes = {}
        for name, command in sorted(named.items()):
            spec = hooks("ShellHookSpec", event, home.expand(command))
            outcomes[name] = hooks("run_once", spec, given)
    parsed = {name: outcome["parsed"] for name, outcome in home.value["outcomes"].items()}
    return home.value | {
        "understood": {name: reply for name, reply in parsed.items() if reply is not None},
        "ignored": [name for name, reply in parsed.items() if reply is None],
    }


@probe(hooks=object, with_hooks=list[str], said=object, raised=str)
def hook_entries(configs: dict[str, str | dict[str, Any]]) -> Value:
    """Reads named configs. Gives each one's `hooks`, what was `said`, and those `with_hooks`.

    A config is the whole of config.yaml, as a table, or as JSON for what TOML cannot say. No hook
    is registered or run.
    """
    if not configs:
        raise Misuse("give `configs`")
    read = {}
    for name, config in sorted(configs.items()):
        parsed = json.loads(config) if isinstance(config, str) else config
        with scratch_home() as home:
            home.value["hooks"] = [vars(spec) for spec in hooks("iter_configured_hooks", parsed)]
        read[name] = home.value
    return {
        "hooks": {name: one.get("hooks") for name, one in read.items()},
        "with_hooks": [name for name, one in read.items() if one.get("hooks")],
        "said": {name: one["said"] for name, one in read.items()},
        "raised": "; ".join(f"{k}: {one['raised']}" for k, one in read.items() if one["raised"]),
    }


@contextlib.contextmanager
def _terminal(typed: str) -> Iterator[None]:
    keyboard, terminal = os.openpty()
    old_stdin = sys.stdin
    with open(keyboard, "w") as keys, open(terminal) as sys.stdin:
        print(typed, end="", file=keys, flush=True)
        try:
            yield
        finally:
            sys.stdin = old_stdin


def _register(attempt: HookAttempt, event: str, command: str) -> int:
    if attempt.get("no_config"):
        return len(hooks("register_from_config", None))
    hook = {"command": command}
    config: Value = {"hooks": {event: [hook]}}
    if "matcher" in attempt:
        hook["matcher"] = attempt["matcher"]
    if "setting" in attempt:
        config["hooks_auto_accept"] = attempt["setting"]
    with contextlib.ExitStack() as stack:
        if "variable" in attempt:
            os.environ["HERMES_ACCEPT_HOOKS"] = attempt["variable"]
            stack.callback(os.environ.pop, "HERMES_ACCEPT_HOOKS")
        if "typed" in attempt:
            stack.enter_context(_terminal(attempt["typed"]))
        return len(hooks("register_from_config", config, accept_hooks=attempt.get("flag", False)))


@probe(
    registered=object,
    fired_for=list[str],
    revoked=int,
    consent=object,
    approvals=object,
    allowlist=str | None,
    said=str,
    disk=object,
    raised=str,
)
def register_hook(
    attempts: list[HookAttempt],
    command: str = "<home>/hook",
    script: str = "",
    event: str = "pre_tool_call",
    tools: list[str] | None = None,
    allowlist: str | File | None = None,
    revoke_first: bool = False,
    files: Files | None = None,
    env: Env | None = None,
) -> Value:
    """Gives how many hooks each attempt `registered`, the tools `fired_for`, and the `consent`.

    An attempt consents by the `flag` --accept-hooks, the `variable` HERMES_ACCEPT_HOOKS, the
    `setting` hooks_auto_accept, or a line that is `typed` at a terminal. It may give the hook a
    `matcher`, or give Hermes `no_config` at all. In the `command`, `<home>` is a new HOME, and
    `<number>` that of the attempt, from 0. The `script` becomes ~/hook.

    `allowlist` is the file of consents, before and after. `approvals` are its entries, and
    `consent` is that for the last attempt. `revoked` comes only with `revoke_first`.

    `fired_for` comes only with `tools`, for each of which the `event` is fired. Hooks of earlier
    rows stay registered, so only a reply with `<home>` in it counts. The tool `<null>` is a call
    that names none.
    """
    if not attempts or any(one.get("no_config") and len(one) > 1 for one in attempts):
        raise Misuse("give `attempts`, and no other key beside `no_config`")
    laid = dict(files or {})
    if script:
        laid["hook"] = File(text=script, mode="755")
    if allowlist is not None:
        laid[ALLOWLIST] = allowlist
    with scratch_home(laid, env) as home:
        commands = [home.expand(command).replace("<number>", str(n)) for n in range(len(attempts))]

        def fires(tool: str) -> bool:
            name = None if tool == "<null>" else tool
            replies = call("hermes_cli.plugins", "invoke_hook", event, tool_name=name)
            return any(str(home.path) in str(reply) for reply in replies)

        if revoke_first:
            home.value["revoked"] = sum(hooks("revoke", one) for one in set(commands))
        home.value["registered"] = [
            _register(attempt, event, one) for attempt, one in zip(attempts, commands, strict=True)
        ]
        if tools:
            home.value["fired_for"] = [tool for tool in tools if fires(tool)]
        home.value["consent"] = hooks("allowlist_entry_for", event, commands[-1])
        home.value["approvals"] = hooks("load_allowlist")["approvals"]
    return home.value | {"allowlist": home.value["disk"].get(ALLOWLIST)}
