"""Tells a plugin's code from all other, and writes the lines of JSON that the harness reads."""

import functools
import json
import os
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

Record = dict[str, Any]

LOG = os.path.join(os.path.dirname(__file__), "records.jsonl")
HOME = os.path.expanduser("~")
# Here a project's packages are real files, and all others are links.
HAS_PACKAGES = os.path.exists(os.path.join(sys.prefix, ".dependencies"))
LIBRARY = os.path.join(os.path.realpath(sys.prefix), "lib")
MAX_VALUE_LENGTH = 200_000


@functools.cache
def is_own(filename: str) -> bool:
    if not filename.startswith("/"):
        return False
    in_package = HAS_PACKAGES and os.path.realpath(filename).startswith(LIBRARY)
    return in_package or filename.startswith(f"{HOME}/")


def short(path: str) -> str:
    if path == HOME or path.startswith(f"{HOME}/"):
        return "~" + path.removeprefix(HOME)
    return path.rpartition("/site-packages/")[2]


def place(filename: str, line: int | None) -> Record:
    return {"file": short(filename), "line": line or 1}


def place_of(frame: FrameType) -> Record:
    return place(frame.f_code.co_filename, frame.f_lineno)


def start_of(code: CodeType) -> Record:
    return place(code.co_filename, code.co_firstlineno)


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def own_caller(frame: FrameType | None) -> FrameType | None:
    return next((one for one in callers(frame) if is_own(one.f_code.co_filename)), None)


def plain(value: object) -> object:
    """As JSON has it. Any other object gives only its type, since `repr` would run its code."""
    try:
        text = json.dumps(value, default=lambda other: f"<{type(other).__name__}>", allow_nan=False)
    except (TypeError, ValueError, RuntimeError):
        return f"<{type(value).__name__}>"
    return json.loads(text) if len(text) <= MAX_VALUE_LENGTH else text[:MAX_VALUE_LENGTH]


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error)[:1000]}".removesuffix(": ")


def write(event: str, record: Record) -> None:
    """In one call, since several threads and processes add to the file."""
    line = json.dumps({event: record}, ensure_ascii=False).encode(errors="replace") + b"\n"
    try:
        with open(LOG, "ab", buffering=0) as log:
            log.write(line)
    except OSError:
        pass
