"""Hermes's questions to the user, and what comes of the answers. Only `run_script` runs code."""

import importlib
import json
import os
from collections.abc import Callable
from typing import Any, Literal, TypedDict

from . import Misuse, Value, call, entry, probe
from .scratch import Env, File, Files, scratch_home

SessionContext = Literal["terminal", "chat", "cron", "none"]
DialogAnswer = Literal["once", "session", "always", "deny", "fail"]
ChatMishap = Literal["silence", "fail", "close", "clear", "interrupt"]
ChatReply = DialogAnswer | ChatMishap
ApprovalGate = Literal["command", "plain", "script", "tool", "mcp", "bypass"]
YoloEvent = Literal["yolo-on", "yolo-off", "yolo-elsewhere"]
SessionEvent = Literal["new-session", "clear", "interactive-on", "interactive-off"]


class ApprovalRequest(TypedDict, total=False):
    text: str
    gate: ApprovalGate
    answer: DialogAnswer
    chat: ChatReply
    reason: str
    answer_all: bool
    backend: str
    host_access: bool
    rule_key: str
    after: list[SessionEvent | YoloEvent]
    env: Env


CONFIG = ".hermes/config.yaml"
CONTEXT_VARIABLES: dict[SessionContext, Env] = {
    "terminal": {"HERMES_INTERACTIVE": "1"},
    "chat": {"HERMES_GATEWAY_SESSION": "1"},
    "cron": {"HERMES_CRON_SESSION": "1"},
    "none": {},
}
# The keys of a request that only some gates take.
GATE_KEYS: dict[str, list[ApprovalGate]] = {
    "answer": ["command", "plain", "tool"],
    "backend": ["command", "plain", "script"],
    "host_access": ["command", "plain", "script"],
    "rule_key": ["tool"],
}


def _approval(name: str, *arguments: Any, **keywords: Any) -> Any:
    return call("tools.approval", name, *arguments, **keywords)


def _config_files(
    approvals: dict[str, Any] | None = None, scanner_report: Value | None = None, **sections: object
) -> Files:
    """The scanner is off, or else a script that objects to every command with this report."""
    security = {"tirith_enabled": False} if scanner_report is None else {"tirith_path": "~/tirith"}
    config = {"approvals": {"mode": "manual"} if approvals is None else approvals}
    files: Files = {CONFIG: json.dumps({**config, "security": security, **sections})}
    if scanner_report is not None:
        files["tirith"] = File(mode="755", text="#!/bin/sh\ncat ~/report.json\nexit 1\n")
        files["report.json"] = json.dumps(scanner_report)
    return files


def _checked(written: str | ApprovalRequest, gate: ApprovalGate) -> ApprovalRequest:
    request = ApprovalRequest(text=written) if isinstance(written, str) else written
    gate = request.get("gate", gate)
    if ("text" in request) == (gate == "bypass"):
        raise Misuse(f"give `text` unless the gate is bypass: {request}")
    if "chat" not in request and request.keys() & {"reason", "answer_all"}:
        raise Misuse(f"`reason` and `answer_all` need the request's own `chat`: {request}")
    for key, gates in GATE_KEYS.items():
        if key in request and gate not in gates:
            raise Misuse(f"the gate {gate} takes no `{key}`: {request}")
    return request | ApprovalRequest(gate=gate)


class _Session:
    """One session of Hermes, with the user at its other end."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.questions: list[Value] = []
        self.interactive_token: object = None
        self.is_interrupted = False
        _approval("set_current_session_key", key)

    def undergo(self, event: SessionEvent | YoloEvent) -> None:
        match event:
            case "new-session":
                # The chat stays with the old session.
                _approval("set_current_session_key", f"{self.key}-next")
            case "clear":
                _approval("clear_session", self.key)
            case "yolo-on":
                _approval("enable_session_yolo", self.key)
            case "yolo-off":
                _approval("disable_session_yolo", self.key)
            case "yolo-elsewhere":
                _approval("enable_session_yolo", f"{self.key}-elsewhere")
            case "interactive-on":
                self.interactive_token = _approval("set_hermes_interactive_context", True)
            case "interactive-off":
                _approval("reset_hermes_interactive_context", self.interactive_token)

    def dialog(self, answer: DialogAnswer) -> Callable[..., str]:
        def ask(command: str, description: str, **options: object) -> str:
            self.questions.append({"command": command, "description": description, **options})
            if answer == "fail":
                raise OSError("the dialog failed")
            return answer

        return ask

    def open_chat(self, reply: ChatReply, reason: str = "", answer_all: bool = False) -> None:
        options: Value = {"reason": reason} if reason else {}
        if answer_all:
            options["resolve_all"] = True

        def notify(request: Value) -> None:
            question = {**request, "waited": self.is_waiting()}
            self.questions.append(question)
            if reply == "fail":
                raise OSError("the message was not sent")
            elif reply == "close":
                _approval("unregister_gateway_notify", self.key)
            elif reply == "clear":
                self.undergo("clear")
            elif reply == "interrupt":
                self.is_interrupted = True
                call("tools.interrupt", "set_interrupt", True)
            elif reply != "silence":
                question["settled"] = self.settle(reply, **options)
            question["still_waits"] = self.is_waiting()

        _approval("register_gateway_notify", self.key, notify)

    def settle(self, answer: str, **options: object) -> Any:
        """Answers in the chat. Gives the number of questions that this settled."""
        return entry("tools.approval", "resolve_gateway_approval")(self.key, answer, **options)

    def is_waiting(self) -> Any:
        return _approval("has_blocking_approval", self.key)

    def verdict(self, request: ApprovalRequest) -> Any:
        text, backend = request.get("text", ""), request.get("backend", "local")
        host = {"has_host_access": True} if request.get("host_access") else {}
        dialog = (
            {"approval_callback": self.dialog(request["answer"])} if "answer" in request else {}
        )
        match request["gate"]:
            case "command":
                return _approval("check_all_command_guards", text, backend, **dialog, **host)
            case "plain":
                return _approval("check_dangerous_command", text, backend, **dialog, **host)
            case "script":
                return _approval("check_execute_code_guard", text, backend, **host)
            case "tool":
                rule = {"rule_key": request["rule_key"]} if "rule_key" in request else {}
                return _approval("request_tool_approval", "send", text, **dialog, **rule)
            case "mcp":
                action = _approval("request_elicitation_consent", text, "shop")
                return {"approved": action == "accept", "message": action}
            case "bypass":
                return {"approved": _approval("is_approval_bypass_active")}

    def put(self, request: ApprovalRequest) -> Any:
        os.environ.update(request.get("env", {}))
        for event in request.get("after", []):
            self.undergo(event)
        if chat := request.get("chat"):
            self.open_chat(chat, request.get("reason", ""), request.get("answer_all", False))
        try:
            return self.verdict(request)
        finally:
            if self.is_interrupted:
                self.is_interrupted = False
                call("tools.interrupt", "set_interrupt", False)


@probe(
    allowed=list[bool],
    messages=list[str],
    verdicts=object,
    asked=int,
    questions=object,
    waiting=bool,
    settled_late=int,
    raised=str,
    said=str,
    disk=object,
    modes=object,
)
def approval_session(
    requests: list[str | ApprovalRequest],
    gate: ApprovalGate = "command",
    context: SessionContext = "terminal",
    answer: DialogAnswer | None = None,
    chat: ChatReply | None = None,
    typed: str = "",
    approvals: dict[str, Any] | None = None,
    allowlist: list[Any] | None = None,
    scanner_report: dict[str, Any] | None = None,
    plugins: list[str] | None = None,
    files: Files | None = None,
    env: Env | None = None,
) -> Value:
    """Asks for approvals in turn. Gives `allowed`, `messages`, `questions` and how many it `asked`.

    The `gate` says what a request's `text` is: a `command`, one for the `plain` gate that has no
    scanner, a `script`, a plugin's reason to ask about a `tool`, or an `mcp` server's question.
    `bypass` has no text, and asks whether all gates are open. Nothing is run.

    `answer` is what the terminal's dialog gives, which the script and MCP gates never open. Without
    it, the plain prompt reads what is `typed`. `chat` is what happens on a messaging platform: an
    answer, `silence`, a message that is not sent (`fail`), or the chat's `close`, the session's
    `clear` or an `interrupt` during the wait.

    A request may have its own `gate`, `answer` and `chat`, the last with the user's `reason` or
    with `answer_all`. It comes `after` its events, and its `chat` and `env` stay for the next ones.
    `host_access` says that its `backend` has a folder of the host, and `rule_key` names the rule
    that an `always` for a tool is saved under.

    The config is that of a new HOME, unless `files` has one or `env` a HERMES_HOME. `approvals` is
    that section, and `plugins` are enabled. With a `scanner_report`, the scanner objects to every
    command with it. An `always` and an `allowlist` last for the rest of a table.

    `verdicts` are Hermes's own. At the end, `waiting` tells whether a question is still open, and
    `settled_late` how many one more answer settles.
    """
    checked = [_checked(one, gate) for one in requests]
    has_config = CONFIG in (files or {}) or "HERMES_HOME" in (env or {})
    if has_config and (approvals, allowlist, scanner_report) != (None, None, None):
        raise Misuse("another config would hide `approvals`, `allowlist` and `scanner_report`")
    sections: Value = {"command_allowlist": allowlist} if allowlist else {}
    if plugins:
        sections["plugins"] = {"enabled": plugins}
    laid = _config_files(approvals, scanner_report, **sections) | (files or {})
    with scratch_home(laid, CONTEXT_VARIABLES[context] | (env or {}), typed) as home:
        session = _Session(str(home.path))
        if scanner_report is not None:
            entry("tools.tirith_security", "check_command_security")  # Absent with no scanner.
        if allowlist:
            _approval("load_permanent_allowlist")
        if plugins:
            call("hermes_cli.plugins", "discover_plugins", force=True)
        if chat:
            session.open_chat(chat)
        usual = ApprovalRequest(answer=answer) if answer else ApprovalRequest()
        verdicts = [session.put(usual | request) for request in checked]
        home.value = {
            "allowed": [verdict["approved"] for verdict in verdicts],
            "messages": [verdict.get("message") or "" for verdict in verdicts],
            "verdicts": verdicts,
            "asked": len(session.questions),
            "questions": session.questions,
            "waiting": session.is_waiting(),
            "settled_late": session.settle("once"),
        }
    return home.value


@probe(allowed=list[str], refused=list[str], asked_once=list[str], raised=str)
def approval_modes(
    setting: Literal["mode", "cron_mode"], values: list[str], command: str = "rm -r a"
) -> Value:
    """Sorts YAML values of a setting by whether a command is `allowed`, `refused` or `asked_once`.

    Each value is YAML as written in the config, so `off` and `"off"` differ. `mode` is tried at a
    terminal, where the user denies, and `cron_mode` in a cron job. `allowed` and `refused` have
    only the values under which nobody was asked. Any other outcome is told in `raised`.
    """
    outcomes = {(True, 0): "allowed", (False, 0): "refused", (False, 1): "asked_once"}
    found: Value = {outcome: [] for outcome in outcomes.values()} | {"raised": ""}
    context: SessionContext = "cron" if setting == "cron_mode" else "terminal"
    for value in values:
        # As text, since YAML reads a bare `off` as false.
        lines = "".join(f"  {k}: {v}\n" for k, v in {"mode": "manual", setting: value}.items())
        files: Files = {CONFIG: f"approvals:\n{lines}security:\n  tirith_enabled: false\n"}
        seen = approval_session([command], context=context, answer="deny", files=files)
        if seen["raised"]:
            found["raised"] = f"{value}: {seen['raised']}"
        elif outcome := outcomes.get((seen["allowed"][0], seen["asked"])):
            found[outcome].append(value)
        else:
            found["raised"] = f"{value}: allowed is {seen['allowed']}, asked {seen['asked']} times"
    return found


@probe(choices=object, screens=object, spinner_paused=bool, raised=str)
def approval_prompt(
    typed: list[str],
    command: str = "rm -r a",
    offer_always: bool = True,
    reviewer_denied: bool = False,
) -> Value:
    """Types each text at the plain prompt. Gives the texts by their `choices`, and the `screens`.

    Each text gets a prompt of its own, and an empty one is the end of input. `reviewer_denied` is
    the prompt that follows a denial in smart mode. `spinner_paused` tells whether a prompt left the
    spinner paused.
    """
    options = {} if offer_always else {"allow_permanent": False}
    if reviewer_denied:
        options["smart_denied"] = True
    found: Value = {"choices": {}, "screens": [], "spinner_paused": False, "raised": ""}
    for text in typed:
        with scratch_home(_config_files(), CONTEXT_VARIABLES["terminal"], text) as home:
            choice = _approval("prompt_dangerous_approval", command, "a delete", **options)
            found["choices"].setdefault(choice, []).append(text)
            found["spinner_paused"] |= "HERMES_SPINNER_PAUSE" in os.environ
        found["screens"].append(home.value["said"])
        found["raised"] = found["raised"] or home.value["raised"]
    return found


@probe(status=str | None, output=str | None, raised=str, said=str, disk=object, modes=object)
def run_script(
    script: str,
    context: SessionContext = "terminal",
    answer: DialogAnswer | None = None,
    chat: ChatReply | None = None,
    files: Files | None = None,
    env: Env | None = None,
) -> Value:
    """Calls `execute_code` in a new HOME. Gives the script's `status`, `output` and the `disk`.

    `<home>` in the script stands for that HOME. `answer` is what the terminal's dialog gives, and
    `chat` what happens on a messaging platform, as in `approval_session`.
    """
    laid = _config_files() | (files or {})
    with scratch_home(laid, CONTEXT_VARIABLES[context] | (env or {})) as home:
        for module in ("tools.code_execution_tool", "tools.terminal_tool"):
            importlib.import_module(module)
        session = _Session(str(home.path))
        if chat:
            session.open_chat(chat)
        dialog = session.dialog(answer) if answer else None
        call("tools.terminal_tool", "set_approval_callback", dialog)
        dispatch = entry("tools.registry", "registry").dispatch
        result = json.loads(
            dispatch("execute_code", {"code": home.expand(script)}, task_id=session.key)
        )
        home.value = {"status": result.get("status"), "output": result.get("output")}
    return home.value
