"""What a step observed. It notes what the test asks of it, since that is what excuses a crash."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._server import HermesSimError

NAMING_FIELDS = ("exit", "signal", "stdout", "stderr", "screen", "screens")


class Record(dict[str, Any]):
    """A table of an observation, whose keys are attributes too: `result.hooks[0].exit`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no `{name}`, only: {', '.join(self)}") from None


class _Text(str):
    found: list[object]
    once_shown = ""

    def __contains__(self, part: object) -> bool:
        is_in = isinstance(part, str) and super().__contains__(part)
        if is_in and part:
            self.found.append(part)
        elif isinstance(part, str) and part and part in self.once_shown:
            raise AssertionError(f"{part!r} was shown, though it is not on the last screen")
        return is_in

    def __eq__(self, other: object) -> bool:
        return str(self) == other and other in self

    __hash__ = str.__hash__


class _Exit(int):
    found: list[object]

    def __eq__(self, other: object) -> bool:
        if int(self) == other:
            self.found.append(other)
        return int(self) == other

    __hash__ = int.__hash__


def _wrap(value: Any, found: list[object] | None = None) -> Any:
    """Gives tables attributes. With `found`, a text or an exit notes there what is found in it."""
    if isinstance(value, dict):
        return Record({key: _wrap(item) for key, item in value.items()})
    if isinstance(value, list):
        return [_wrap(item, found) for item in value]
    if found is None or value is None:
        return value
    noting = _Text(value) if isinstance(value, str) else _Exit(value)
    noting.found = found
    return noting


class Result:
    """What a step observed. It has the fields that the step's checks could name in a scenario."""

    exit: int
    signal: str | None
    crashes: list[str]
    stdout: str
    stderr: str
    screen: str
    screens: list[str]
    value: Any
    warnings: list[str]
    hooks: list[Record]
    access: Record
    prompt: str | None
    prompts: list[str]
    messages: list[str]
    tools: list[str]
    offered: list[str]
    side_calls: list[str]
    actors: Record
    stubs: Record
    commands: Record
    steps: Record
    rules: list[Record]
    """What each of the step's `rules` tried."""

    def __init__(self, played: Mapping[str, Any]) -> None:
        self._looked_at: set[str] = set()
        self._found: list[object] = []
        fields = {**played["observation"], "rules": played["rules"]}.items()
        self._fields = Record(
            {key: _wrap(one, self._found if key in NAMING_FIELDS else None) for key, one in fields}
        )
        if played["scrollback"]:
            self._fields["screen"].once_shown = played["scrollback"]
        self._hidden: str | None = played["hidden"]
        self._surprises: list[dict[str, Any]] = played["surprises"]

    def __getattr__(self, name: str) -> Any:
        __tracebackhide__ = True
        if name.startswith("_"):
            raise AttributeError(name)
        if self._hidden and name != "rules":
            raise HermesSimError(self._hidden)
        self._looked_at.add(name)
        return getattr(self._fields, name)

    def __repr__(self) -> str:
        brief = ("exit", "value", "stdout", "stderr", "tools", "screen", "warnings")
        shown = (f"{name}={self._fields[name]!r}" for name in brief if self._fields.get(name))
        return f"Result({', '.join(shown)})"

    def _complaint(self) -> str | None:
        """About the first crash or exit that the test has not shown to be meant."""
        texts = [one for one in self._found if isinstance(one, str)]
        if self._fields.get("signal") and len(texts) < len(self._found):
            # Its exit was found, which tells the signal.
            texts.append(str(self._fields["signal"]))
        for surprise in self._surprises:
            match surprise["excuse"]:
                case {"look": field} if field not in self._looked_at:
                    unmet = f"the test never looked at a result's `{field}`"
                case {"name": name} if not any(name in text for text in texts):
                    unmet = f"the test never found `{name}` in a result, with `in` or `==`"
                case {"reason": code} if not texts and code not in self._found:
                    unmet = "the test never found a reason in a result, with `in` or `==`"
                case {"words": line} if not any(" " in text and text in line for text in texts):
                    unmet = "the test never found these words in a result, with `in`"
                case _:
                    continue
            return f"{unmet}, and {surprise['cause']}"
        return None
