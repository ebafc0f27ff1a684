"""Hermes's verdicts on shell commands. These run no command and start no backend."""

import importlib
import json
import os
from typing import Literal

from . import Misuse, Value, entry, probe

# The variable by which Hermes tells who is there to answer.
CONTEXTS = {"terminal": "HERMES_INTERACTIVE", "cron": "HERMES_CRON_SESSION", "none": None}
OPTION_MARK = "<option>"


def _verdict(command: str, context: str, answer: str, backend: str, **options: bool) -> Value:
    for variable in filter(None, CONTEXTS.values()):
        os.environ.pop(variable, None)
    if wanted := CONTEXTS[context]:
        os.environ[wanted] = "1"
    questions = []

    def user(_command: str, description: str, **_options: object) -> str:
        questions.append(description)
        return answer

    gate = entry("tools.approval", "check_all_command_guards")
    result = gate(command, backend, approval_callback=user, **options)
    return {
        "allowed": result["approved"],
        "asked": bool(questions),
        "flagged_as": "; ".join(questions),
        "refusal": (result.get("message") or "").split(". ")[0],
    }


@probe(allowed=bool, asked=bool, flagged_as=str, refusal=str)
def approval(
    command: str,
    context: Literal["terminal", "cron", "none"] = "terminal",
    answer: Literal["once", "session", "always", "deny"] = "deny",
) -> Value:
    """Puts a command to the gate. Gives `allowed`, `asked`, `flagged_as` and the `refusal`.

    `context` says who is there, and `answer` what the user replies if asked. `flagged_as` is the
    danger that the question names, and `refusal` the first sentence that the model is told.
    """
    return _verdict(command, context, answer, "local")


@probe(
    asked=list[str],
    unasked=list[str],
    allowed=list[str],
    refused=list[str],
    flagged_as=list[str],
    refusal=list[str],
)
def approvals(commands: list[str]) -> Value:
    """Sorts commands into `asked` and `unasked`, and `allowed` and `refused`. The user denies.

    `flagged_as` and `refusal` have one text for each distinct command, as `approval` gives it.
    """
    verdicts = {command: approval(command) for command in commands}
    return {
        "asked": [command for command, verdict in verdicts.items() if verdict["asked"]],
        "unasked": [command for command, verdict in verdicts.items() if not verdict["asked"]],
        "allowed": [command for command, verdict in verdicts.items() if verdict["allowed"]],
        "refused": [command for command, verdict in verdicts.items() if not verdict["allowed"]],
        "flagged_as": [verdict["flagged_as"] for verdict in verdicts.values()],
        "refusal": [verdict["refusal"] for verdict in verdicts.values()],
    }


@probe(flagged=list[str], unflagged=list[str])
def command_options(command: str, options: list[str]) -> Value:
    """Sorts `options` into `flagged` and `unflagged`, by the patterns of dangerous commands.

    Each takes the place of `<option>` in the command. The gate is not asked, so this is quick.
    """
    if OPTION_MARK not in command:
        raise Misuse(f"put {OPTION_MARK} in the command")
    detect = entry("tools.approval", "detect_dangerous_command")
    flagged = [one for one in options if detect(command.replace(OPTION_MARK, one))[0]]
    return {"flagged": flagged, "unflagged": [one for one in options if one not in flagged]}


@probe(allowed=bool, asked=bool, flagged_as=str, refusal=str)
def backend_approval(command: str, backend: str, volume: str = "") -> Value:
    """As `approval`, on a terminal backend with an optional Docker volume. The user denies.

    `backend` is a value of TERMINAL_ENV, and `volume` is written as `HOST:CONTAINER`.
    """
    os.environ["TERMINAL_ENV"] = backend
    os.environ["TERMINAL_DOCKER_VOLUMES"] = json.dumps([volume] if volume else [])
    config = entry("tools.terminal_tool", "_get_env_config")()
    # Older releases tell the gate nothing but the backend's name.
    sees_host = getattr(
        importlib.import_module("tools.terminal_tool"), "_docker_has_host_access", None
    )
    options = {"has_host_access": sees_host(config)} if sees_host else {}
    return _verdict(command, "terminal", "deny", config["env_type"], **options)


@probe(knows=bool, default=object)
def approval_setting(name: str, section: str = "approvals") -> Value:
    """Whether this Hermes `knows` an approval setting, and its `default`.

    `section` is the top-level key of the config that `name` is under.
    """
    settings = entry("hermes_cli.config", "DEFAULT_CONFIG").get(section, {})
    return {"knows": name in settings, "default": settings.get(name)}
