"""An editor's session, through `hermes acp` and the Agent Client Protocol."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from .rpc import Message, Peer
from .service import Failure, Service, running
from .turn import Ask, Progress, Reply, Turn

METHOD_NOT_FOUND = -32601


@contextmanager
def opened(turn: Turn) -> Iterator[tuple[Service, Ask]]:
    with running([*turn.hermes, "acp"], {}, piped=True) as agent:
        stdin, stdout = agent.process.stdin, agent.process.stdout
        assert stdin is not None and stdout is not None

        def send(line: str) -> None:
            stdin.write(f"{line}\n".encode())
            stdin.flush()

        # Its own descriptor, since Python's exit would wait for the thread that reads this one.
        lines = open(os.dup(stdout.fileno()), "rb")  # noqa: SIM115
        peer = Peer(agent, (line for line in lines if line.startswith(b"{")), send, respond)
        peer.call("initialize", protocolVersion=1, clientCapabilities={})
        yield agent, Editor(peer).ask


def respond(request: Message) -> Message:
    """The user accepts each edit of a file, and refuses all else that needs leave."""
    if request["method"] != "session/request_permission":
        return {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}
    params = request["params"]
    wanted = "allow_once" if params["toolCall"].get("kind") == "edit" else "reject_once"
    chosen = [one["optionId"] for one in params["options"] if one["kind"] == wanted]
    outcome = {"outcome": "selected", "optionId": chosen[0]} if chosen else {"outcome": "cancelled"}
    return {"result": {"outcome": outcome}}


class Editor:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._last: str | None = None

    def ask(self, turn: Turn, progress: Progress) -> Reply:
        session = self._last = self._session(turn)
        seen = len(self._peer.notifications)
        progress.text = lambda: self._said(session, seen)
        prompt = [{"type": "text", "text": turn.prompt}]
        stop = self._peer.call("session/prompt", sessionId=session, prompt=prompt)["stopReason"]
        remark = "" if stop == "end_turn" else f"the turn stopped with `{stop}`"
        return Reply(progress.text(), int(bool(remark)), session, remark)

    def _session(self, turn: Turn) -> str:
        place = {"cwd": os.getcwd(), "mcpServers": []}
        if not turn.resume:
            return str(self._peer.call("session/new", **place)["sessionId"])
        if (
            not self._last
            and self._peer.call("session/load", sessionId=turn.session, **place) is None
        ):
            raise Failure("session/load found no such session")
        return self._last or str(turn.session)

    def _said(self, session: str, seen: int) -> str:
        later = self._peer.notifications[seen:]
        updates = [one["update"] for one in later if one.get("sessionId") == session]
        chunks = [one for one in updates if one["sessionUpdate"] == "agent_message_chunk"]
        return "".join(chunk["content"].get("text", "") for chunk in chunks)
