"""What a request to the Bot API would show a user, and the limits that it must keep."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from . import markup

MAX_TEXT, MAX_CAPTION, MAX_CALLBACK_BYTES, MAX_FILE_BYTES = 4096, 1024, 64, 50 << 20
# These say where and how a message goes. Any other field is shown, so that no leak is hidden.
SETTINGS = (
    *("_id", "parse_mode", "entities", "reply_parameters", "link_preview_options", "type"),
    *("callback_data", "duration", "width", "height"),
)

Fields = dict[str, Any]


class Refused(Exception):
    def __init__(self, description: str, code: int = 400) -> None:
        super().__init__(f"Bad Request: {description}" if code == 400 else description)
        self.code = code


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


def decoded(fields: Fields, key: str) -> Any:
    """A form has its lists and objects as JSON."""
    value = fields.get(key)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value


def describe(fields: Fields) -> str:
    """The text, and a line in brackets for each other thing."""
    lines = [_text(fields, key) for key in ("text", "caption") if key in fields]
    for key in fields:
        if key not in ("text", "caption") and not key.endswith(SETTINGS):
            shown = " ".join(_parts(decoded(fields, key)))
            lines += [f"[{key}] {shown}"] if shown else []
    return "\n".join(filter(None, lines))


def _text(fields: Fields, key: str) -> str:
    text, mode = str(fields[key]), fields.get("parse_mode") or ""
    try:
        length = len(markup.visible(text, mode).strip())
    except markup.Unparsable as error:
        raise Refused(str(error)) from error
    if key == "text" and length == 0:
        raise Refused("message text is empty")
    if key == "text" and length > MAX_TEXT:
        raise Refused("message is too long")
    if key == "caption" and length > MAX_CAPTION:
        raise Refused("message caption is too long")
    return markup.readable(text, mode)


def _parts(value: Any) -> Iterator[str]:
    if isinstance(value, Upload):
        if not value.data:
            raise Refused("file must be non-empty")
        if len(value.data) > MAX_FILE_BYTES:
            raise Refused("Request Entity Too Large", 413)
        is_text = b"\0" not in value.data
        yield value.name
        yield value.data.decode(errors="replace") if is_text else f"({len(value.data)} bytes)"
    elif isinstance(value, list):
        for item in value:
            yield from _parts(item)
    elif isinstance(value, dict):
        if len(value.get("callback_data", "").encode()) > MAX_CALLBACK_BYTES:
            raise Refused("BUTTON_DATA_INVALID")
        for key, item in value.items():
            if key == "caption":
                yield _text(value, key)
            elif not key.endswith(SETTINGS):
                yield from _parts(item)
    elif not isinstance(value, bool | None) and not str(value).startswith("attach://"):
        yield str(value)
