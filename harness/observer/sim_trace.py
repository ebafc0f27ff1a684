"""Watches each call from Hermes into a plugin, as a debugger would. It replaces nothing."""

import collections
import contextvars
import dis
import itertools
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable
from types import CodeType, FrameType, TracebackType
from typing import Any

import sim_registered
from sim_reached import Watcher
from sim_records import (
    Record,
    describe,
    is_own,
    own_caller,
    place,
    place_of,
    plain,
    start_of,
    write,
)
from sim_registered import Role, functions, roles

Tracer = Callable[[FrameType, str, Any], Any]
Watch = Callable[[FrameType], Tracer | None]

# Of the calls of one function that end well.
MAX_CALLS = 500
STANDARD_LIBRARY = os.path.dirname(os.__file__)
HOOK_INPUTS = ("tool_name", "args")
NO_FAILURES = ("CancelledError", "GeneratorExit", "StopIteration", "StopAsyncIteration")
SIGNATURE_ERROR = re.compile(r"([\w.<>]+)\(\) (?:got|missing|takes) ")

numbers = itertools.count()
counts: collections.Counter[CodeType] = collections.Counter()
# The call that each thread is in.
inside: dict[int, "Call"] = {}
# The threads that plugins have started, and where.
threads: list[tuple[threading.Thread, Record]] = []
# Hermes hands its context on to the threads that it runs callbacks in.
dispatch: contextvars.ContextVar["Dispatch | None"] = contextvars.ContextVar("sim", default=None)


def begin(role: Role, where: Record, given: object = None) -> Record:
    record = {"id": f"{os.getpid()}.{next(numbers)}", "kind": role[0], "name": role[1], **where}
    return record | {"input": plain(given), "finished": False}


def end(record: Record, **outcome: object) -> None:
    write("call", record | {"finished": True} | outcome)


class Dispatch:
    """Hermes, while it fires one hook or calls one tool."""

    def __init__(self, role: Role, given: object) -> None:
        self.role, self.given, self.outer = role, given, dispatch.get()
        dispatch.set(self)

    def __call__(self, frame: FrameType, event: str, value: Any) -> "Dispatch":
        if event == "return":
            dispatch.set(self.outer)
        return self


class Call:
    """One function of a plugin, which something else has called."""

    def __init__(self, frame: FrameType) -> None:
        code, given = frame.f_code, frame.f_locals
        self.error: BaseException | None = None
        self.origin: Record | None = None
        self.outer: Call | None = None
        parsers = (one for one in given.values() if type(one).__name__.endswith("ArgumentParser"))
        self.parser = None if code.co_name == "<module>" else next(parsers, None)
        role, current = role_of(frame), dispatch.get()
        current = current if current and current.role == role else None
        self.record = begin(role, start_of(code), current and current.given)
        # A provider or an engine takes the name and the arguments of a tool of its own.
        if role == ("method", "handle_tool_call") and code.co_argcount > 2:
            name, arguments = (given[one] for one in code.co_varnames[1:3])
            self.record = begin(("tool", str(name)), start_of(code), arguments)
        counts[code] += 1
        self.is_told = counts[code] <= MAX_CALLS
        if self.is_told:
            write("call", self.record)

    def enter(self) -> "Call":
        self.outer = inside.get(threading.get_ident())
        inside[threading.get_ident()] = self
        return self

    def __call__(self, frame: FrameType, event: str, value: Any) -> "Call":
        if event == "exception":
            self.error, self.origin = value[1], origin(value[1], value[2])
        elif event == "return":
            inside.pop(threading.get_ident(), None)
            if self.outer:
                inside[threading.get_ident()] = self.outer
            self.leave(frame, value)
        return self

    def leave(self, frame: FrameType, value: object) -> None:
        # Python reports a return when a frame is suspended or unwound, too.
        instruction, error = dis.opname[frame.f_code.co_code[frame.f_lasti]], self.error
        self.error = None
        has_failed = error is not None and type(error).__name__ not in NO_FAILURES
        if instruction.startswith("RETURN_"):
            if self.parser is not None:
                sim_registered.on_parser(self.parser, frame.f_code)
            if self.is_told:
                end(self.record | place_of(frame), type=type(value).__name__, returned=plain(value))
        elif error and has_failed and instruction not in ("YIELD_VALUE", "RESUME"):
            end(self.record | (self.origin or place_of(frame)), raised=describe(error))
        elif type(error).__name__ == "CancelledError":
            end(self.record)


def role_of(frame: FrameType) -> Role:
    code, caller, current = frame.f_code, frame.f_back, dispatch.get()
    if own := roles.get(code):
        return current.role if current and current.role in own else own[0]
    if code.co_name == "<module>":
        return "import", str(frame.f_globals.get("__name__"))
    filename = caller.f_code.co_filename if caller else STANDARD_LIBRARY
    is_of_python = filename.startswith(STANDARD_LIBRARY) and "site-packages" not in filename
    return "task" if is_of_python else "method", code.co_name


def origin(error: BaseException, trace: TracebackType | None = None) -> Record | None:
    """The last line of a plugin that an exception came through."""
    if isinstance(error, SyntaxError) and is_own(error.filename or ""):
        return place(error.filename or "", error.lineno)
    frames = traceback.walk_tb(trace or error.__traceback__)
    lines = [(one.f_code.co_filename, line) for one, line in frames]
    return next((place(*line) for line in reversed(lines) if is_own(line[0])), None)


def on_own(frame: FrameType) -> Tracer | None:
    code, caller = frame.f_code, frame.f_back
    if isinstance(frame.f_trace, Call):
        return frame.f_trace.enter()
    if code.co_name == "<module>":
        sim_registered.note_functions(code)
    # A tool may have Hermes call another, and fire hooks.
    is_nested = (
        code in roles and dispatch.get() and caller and not is_own(caller.f_code.co_filename)
    )
    if threading.get_ident() in inside and not is_nested:
        return None
    frame.f_trace_lines = False
    return Call(frame).enter()


def on_hook(frame: FrameType) -> Tracer | None:
    given = frame.f_locals
    if "self" not in given:
        return None
    role = ("hook", given["hook_name"]) if "hook_name" in given else ("middleware", given["kind"])
    frame.f_trace_lines = False
    return Dispatch(role, {key: given["kwargs"].get(key) for key in HOOK_INPUTS})


def on_tool(frame: FrameType) -> Tracer:
    frame.f_trace_lines = False
    return Dispatch(("tool", frame.f_locals["name"]), frame.f_locals["args"])


def on_log(frame: FrameType) -> None:
    """A call that never entered the plugin shows only where Hermes logs its exception."""
    error, current = sys.exception(), dispatch.get()
    if isinstance(error, SyntaxError) and (where := origin(error)):
        end(begin(("import", where["file"]), where), raised=describe(error))
    elif isinstance(error, TypeError) and not origin(error):
        named = SIGNATURE_ERROR.match(str(error))
        if code := functions.get(named[1] if named else ""):
            if current and any(current.role in own for own in roles.values()):
                record = begin(current.role, start_of(code), current.given)
            else:
                record = begin(roles.get(code, [("method", code.co_name)])[0], start_of(code))
            end(record, raised=describe(error), type="signature")


def on_unawaited(frame: FrameType) -> None:
    """Python is about to warn of a coroutine. One that a plugin dropped is its own affair."""
    code = frame.f_locals["coro"].cr_code
    if is_own(code.co_filename) and not own_caller(frame):
        role = roles.get(code, [("method", code.co_name)])[0]
        end(begin(role, start_of(code)), type="never-awaited")


def on_shell_hook(frame: FrameType) -> Tracer:
    """Hermes reads a shell hook's output, and gives what it will act on."""
    record = begin(("shell-hook", frame.f_locals["event"]), {}, frame.f_locals["stdout"])

    def watch(_: FrameType, event: str, value: object) -> Tracer:
        if event == "return":
            end(record, type=type(value).__name__, returned=plain(value))
        return watch

    return watch


def on_thread(frame: FrameType) -> None:
    thread = frame.f_locals["self"]
    if not thread.daemon and (caller := own_caller(frame)):
        threads.append((thread, place_of(caller)))


def on_shutdown(_: FrameType) -> Tracer:
    """Python now waits for each thread that is no daemon."""
    alive = [begin(("thread", one.name), where) for one, where in threads if one.is_alive()]
    for record in alive:
        write("call", record)

    def watch(_: FrameType, event: str, value: object) -> Tracer:
        for record in alive if event == "return" else ():
            end(record)
        return watch

    return watch


def on_context(frame: FrameType) -> Tracer | None:
    name = frame.f_code.co_name
    if name in ("invoke_hook", "ainvoke_hook", "invoke_middleware"):
        return on_hook(frame)
    if name.startswith("register_") and name != "register_tool":
        sim_registered.on_context(frame)
    return None


def by_name(**watches: Watch) -> Watch:
    return lambda frame: watch(frame) if (watch := watches.get(frame.f_code.co_name)) else None


watcher = Watcher(
    lambda: call.record["id"] if (call := inside.get(threading.get_ident())) else None
)
LOGGERS = dict.fromkeys(("debug", "info", "warning", "error"), on_log)
# By the end of a file's name.
WATCHED: dict[str, Watch] = {
    "/hermes_cli/plugins.py": on_context,
    "/hermes_cli/plugins_dispatch.py": on_context,
    "/plugins/memory/__init__.py": on_context,
    "/tools/registry.py": by_name(register=sim_registered.on_tool, dispatch=on_tool),
    "/agent/shell_hooks.py": by_name(_parse_response=on_shell_hook),
    f"{STANDARD_LIBRARY}/logging/__init__.py": by_name(**LOGGERS),
    f"{STANDARD_LIBRARY}/threading.py": by_name(start=on_thread, _shutdown=on_shutdown),
    os.getenv.__code__.co_filename: by_name(
        __getitem__=lambda frame: watcher.key(frame.f_locals["key"], frame)
    ),
    "warnings.py": by_name(_warn_unawaited_coroutine=on_unawaited),
    f"{STANDARD_LIBRARY}/shutil.py": by_name(
        which=lambda frame: watcher.program(frame.f_locals["cmd"], frame)
    ),
}
watches: dict[str, Watch | None] = {}


def trace(frame: FrameType, _event: str, _value: object) -> Tracer | None:
    """Python calls this for every function, so the common case is one look-up."""
    try:
        watch = watches[frame.f_code.co_filename]
    except KeyError:
        name = frame.f_code.co_filename
        others = (watch for ending, watch in WATCHED.items() if name.endswith(ending))
        watch = watches[name] = on_own if is_own(name) else next(others, None)
    if watch is None:
        return None
    try:
        return watch(frame)
    except Exception:
        # It would be raised in the function that is being watched.
        return None


def start() -> None:
    if sys.gettrace() is not trace:
        sys.addaudithook(watcher.audit)
        threading.settrace(trace)
        sys.settrace(trace)
