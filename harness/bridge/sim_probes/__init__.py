"""Probes: named calls into real Hermes code, whose result has one shape on every release.

A probe is a function with `@probe(...)` above it. Its parameters are the step's `args`, and the
first line of its docstring is what `hermes-sim list probes` shows. It never patches Hermes.
"""

import importlib
import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

Value = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., Value])


class Absent(Exception):
    """This Hermes lacks the entry point."""


class Misuse(Exception):
    """The arguments have the right types, and yet would try nothing, or not what they say."""


def probe(**_fields: object) -> Callable[[Function], Function]:
    """Marks a probe, with the type of each field that it gives. The harness reads the source."""
    return lambda function: function


def entry(module: str, name: str) -> Any:
    """An entry point of Hermes, by its first place. A missing dependency is a crash, no absence."""
    found = _look_up(module, name)
    if found is None and (place := _moved_to(f"{module}.{name}")):
        found = _look_up(*place.rsplit(".", 1))
    if found is None:
        raise Absent(f"{module}.{name}")
    return found


def call(module: str, name: str, *arguments: Any, **keywords: Any) -> Any:
    """Calls an entry point. One that does not take these keywords yet is absent."""
    import inspect

    function = entry(module, name)
    try:
        inspect.signature(function).bind_partial(**keywords)
    except TypeError as error:
        raise Absent(f"{module}.{name} that takes {', '.join(keywords)}") from error
    return function(*arguments, **keywords)


def _look_up(module: str, name: str) -> Any:
    try:
        return getattr(sys.modules.get(module) or importlib.import_module(module), name, None)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        return None


def _moved_to(place: str) -> str | None:
    import tomllib

    with open(os.path.join(os.path.dirname(__file__), "moved.toml"), "rb") as table:
        moved: str | None = tomllib.load(table).get(place, {}).get("to")
    return moved
