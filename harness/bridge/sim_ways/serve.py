"""A session on the WebSocket of `hermes serve`, as the desktop app opens one."""

import importlib
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sim_probes import Absent

from .rpc import Message, Peer
from .service import LOOPBACK, Service, running
from .turn import Ask, Progress, Reply, Turn

TOKEN = "sim-desktop-token"


@contextmanager
def opened(turn: Turn) -> Iterator[tuple[Service, Ask]]:
    # A release without the command may answer --help with its general help, and exit 0.
    usage = subprocess.run([*turn.hermes, "serve", "--help"], capture_output=True)
    if b"invalid choice: 'serve'" in usage.stderr or b"usage: hermes [" in usage.stdout:
        raise Absent("`hermes serve`")
    # Hermes's own dependency, in every release that has the command.
    connect = importlib.import_module("websockets.sync.client").connect
    # Without --isolated, a named profile hands over to a server of the default one.
    command = [*turn.hermes, "serve", "--isolated", "--host", LOOPBACK, "--port", str(turn.port)]
    url = f"ws://{LOOPBACK}:{turn.port}/api/ws?token={TOKEN}"
    with (
        running(command, {"HERMES_DASHBOARD_SESSION_TOKEN": TOKEN}) as server,
        connect(
            url,
            sock=server.connect(turn.port),
            open_timeout=None,
            ping_interval=None,
            max_size=None,
        ) as socket,
    ):
        yield server, App(Peer(server, until_closed(socket), socket.send)).ask


def until_closed(socket: Any) -> Iterator[str]:
    with suppress(importlib.import_module("websockets.exceptions").ConnectionClosed):
        yield from socket


class App:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        # The id of the open session, and the one under which it is stored.
        self._last: tuple[str, str] | None = None

    def ask(self, turn: Turn, progress: Progress) -> Reply:
        session, stored = self._last = self._session(turn)
        prompt = turn.prompt
        if prompt.startswith("/"):
            result = self._command(session, prompt)
            # A skill, or a command such as /retry, gives a prompt to send.
            if not (prompt := result.get("message", "")):
                return Reply(result.get("output", ""), 0, stored)
        seen = len(self._peer.notifications)
        status = self._peer.call("prompt.submit", session_id=session, text=prompt).get("status")
        if status in ("queued", "steered", "redirected"):
            progress.queued()
        # The turn that was running ends before a queued one does.
        place = int(status == "queued")
        end = self._peer.wait_for("it had answered", lambda: self._end(session, seen, place))
        payload = end.get("payload", {})
        failed = end["type"] == "error" or payload.get("status") == "error"
        return Reply(payload.get("text") or payload.get("message", ""), int(failed), stored)

    def _session(self, turn: Turn) -> tuple[str, str]:
        if not turn.resume:
            opened = self._peer.call("session.create")
            return opened["session_id"], opened["stored_session_id"]
        return self._last or (
            self._peer.call("session.resume", session_id=turn.session)["session_id"],
            str(turn.session),
        )

    def _command(self, session: str, line: str) -> Message:
        """As the app does, it tries the other method for a command that the first does not run."""
        answer = self._peer.request("slash.exec", session_id=session, command=line[1:])
        name, _, arg = line[1:].partition(" ")
        return dict(
            answer.get("result")
            or self._peer.call("command.dispatch", session_id=session, name=name, arg=arg)
        )

    def _end(self, session: str, seen: int, place: int) -> Message | None:
        events = (
            one for one in self._peer.notifications[seen:] if one.get("session_id") == session
        )
        ends = [event for event in events if event["type"] in ("message.complete", "error")]
        return ends[place] if place < len(ends) else None
