"""The markers that tell a gateway that its stop is planned."""

import os
from functools import partial
from pathlib import Path
from typing import Literal, TypedDict

from . import Misuse, Value, probe
from .gateway_situations import amend, raised_in, status, try_one, unmarked
from .idle_process import IdleProcess


class StopMarker(TypedDict, total=False):
    written_for: Literal["<self>", "<pid>"]
    target_pid: int | str
    target_start_time: int | str
    target_hermes_home: str
    replacer_hermes_home: str
    written_at: str


@probe(obeyed=list[str], kept=list[str], texts=object, raised=str)
def stop_markers(
    kind: Literal["takeover", "planned-stop"],
    markers: dict[str, StopMarker],
    then: Literal["consume", "watch", "clear", "leave"] = "consume",
) -> Value:
    """Announces a gateway's stop. Gives the markers that it `obeyed` and `kept`, and their `texts`.

    Hermes writes each of the named `markers` in a home of its own, and the given keys are then
    changed. It is `written_for` the gateway itself, `<self>`, or for another process, `<pid>`.
    `<null>` is JSON's null.

    `then` the gateway will `consume` the marker, `watch` for it, `clear` it or `leave` it. Only the
    first two give `obeyed`. To obey before there is a marker, or to write none, counts as `raised`.
    """
    if not markers:
        raise Misuse("give at least one marker")
    if (kind, then) == ("takeover", "watch"):
        raise Misuse("only a planned stop is watched for")
    path, stem = f".hermes/.gateway-{kind}.json", f"{kind.replace('-', '_')}_marker"
    question = {"consume": f"consume_{stem}_for_self", "watch": f"{stem}_targets_self"}.get(then)

    def act(marker: StopMarker, home: Path, other: IdleProcess) -> object:
        changes = unmarked(dict(marker), other.pid)
        if question and status(question) is not False:
            raise ValueError("obeyed before a marker was written")
        if status(f"write_{stem}", changes.pop("written_for", os.getpid())) is not True:
            raise ValueError("the marker was not written")
        if changes:
            amend(home / path, changes)
        if then == "clear":
            status(f"clear_{stem}")
        return question and status(question)

    tried = {name: try_one({}, partial(act, marker)) for name, marker in sorted(markers.items())}
    texts = {name: one["disk"][path] for name, one in tried.items() if path in one["disk"]}
    value: Value = {"kept": list(texts), "texts": texts, "raised": raised_in(tried)}
    if question:
        value["obeyed"] = [name for name, one in tried.items() if one["answer"]]
    return value
