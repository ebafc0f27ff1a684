"""What a plugin registers."""

import functools
import inspect
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any

from sim_records import own_caller, place_of, plain, start_of, write

# A callback's kind, such as "hook", and the name that it was registered under.
Role = tuple[str, str]

roles: dict[CodeType, list[Role]] = {}
# The first line of each function of a plugin, by the name that a TypeError gives it.
functions: dict[str, CodeType] = {}


def note_functions(code: CodeType) -> None:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            functions[inner.co_qualname] = inner
            note_functions(inner)


def code_of(callback: object) -> CodeType | None:
    while isinstance(callback, functools.partial | MethodType):
        callback = callback.__func__ if isinstance(callback, MethodType) else callback.func
    if not isinstance(callback, FunctionType):
        callback = inspect.getattr_static(type(callback), "__call__", None)
    return callback.__code__ if isinstance(callback, FunctionType) else None


def note(kind: str, name: object, callback: object, caller: FrameType | None, **more: Any) -> None:
    if code := code_of(callback):
        roles.setdefault(code, []).append((kind, str(name)))
    where = place_of(caller) if caller else {}
    write("registered", {"kind": kind, "name": str(name), **where, **more})


def on_context(frame: FrameType) -> None:
    """At any `register_*` method of the context that a plugin is given, but that for tools."""
    code, caller = frame.f_code, own_caller(frame)
    if caller is None or "." not in code.co_qualname or code.co_argcount < 2:
        return
    first, given = frame.f_locals[code.co_varnames[1]], frame.f_locals
    callback = given.get("callback") or given.get("handler") or given.get("handler_fn")
    name = first if isinstance(first, str) else getattr(first, "name", "")
    note(code.co_name.removeprefix("register_"), name, callback, caller)


def on_tool(frame: FrameType) -> None:
    """At the registry's `register`, which the tools of MCP servers go through too."""
    given, stack = frame.f_locals, frame.f_back
    # A plugin that imports one of Hermes's tools has not registered it.
    is_built_in = stack is not None and stack.f_globals.get("__name__", "").startswith("tools.")
    caller = None if is_built_in else own_caller(frame)
    if caller or str(given.get("toolset")).startswith("mcp-"):
        handler = given.get("handler") if caller else None
        note("tool", given["name"], handler, caller, schema=plain(given.get("schema")))


def on_parser(parser: Any, code: CodeType) -> None:
    """Once a plugin has set up its subcommand of `hermes`."""
    for name, schema in leaves(parser):
        write(
            "registered", {"kind": "subcommand", "name": name, "schema": schema, **start_of(code)}
        )


def leaves(parser: Any) -> Iterator[tuple[str, object]]:
    """Each command below a parser, with the arguments that it requires."""
    required = []
    for action in parser._actions:
        if isinstance(action.choices, dict) and action.nargs == "A...":
            # An alias leads to the same parser.
            for child in dict.fromkeys(action.choices.values()):
                yield from leaves(child)
            return
        if action.required:
            kind = {int: "integer", float: "number"}.get(action.type, "string")
            choice = next(iter(action.choices or ()), None)
            flag = next(iter(action.option_strings), None)
            required.append({"title": action.dest, "flag": flag, "type": kind, "const": choice})
    yield parser.prog.partition(" ")[2], plain(required)
