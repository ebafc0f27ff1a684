"""A session on the WebSocket of `hermes serve`, as the desktop app opens one."""

import importlib
import json
import subprocess
import sys
from typing import Any

from sim_probes import Absent

from .service import LOOPBACK, running
from .turn import Reply, Turn

TOKEN = "sim-desktop-token"

Message = dict[str, Any]


class Client:
    """JSON-RPC, with events between the answers."""

    def __init__(self, socket: Any) -> None:
        self._socket = socket
        self._events: list[Message] = []

    def call(self, method: str, **params: str) -> Message:
        request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        self._socket.send(json.dumps(request))
        while (answer := self._receive()).get("id") != method:
            pass
        if "error" in answer:
            sys.exit(f"{method} failed: {answer['error']}")
        return dict(answer["result"])

    def event(self, session: str, *kinds: str) -> Message:
        while True:
            while not self._events:
                self._receive()
            event = self._events.pop(0)
            if event.get("session_id") == session and event["type"] in kinds:
                return event

    def _receive(self) -> Message:
        message: Message = json.loads(self._socket.recv())
        if message.get("method") == "event":
            self._events.append(message["params"])
        return message


def ask(turn: Turn) -> Reply:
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
        return converse(Client(socket), turn)


def converse(client: Client, turn: Turn) -> Reply:
    if turn.session is None:
        opened = client.call("session.create")
    else:
        opened = client.call("session.resume", session_id=turn.session)
    session = opened["session_id"]
    client.call("prompt.submit", session_id=session, text=turn.prompt)
    end = client.event(session, "message.complete", "error")
    payload = end.get("payload", {})
    succeeded = end["type"] != "error" and payload.get("status") != "error"
    text = payload.get("text") or payload.get("message", "")
    return Reply(text, succeeded, turn.session or opened["stored_session_id"])
