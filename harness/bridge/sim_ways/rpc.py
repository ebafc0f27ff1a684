"""The client's side of JSON-RPC, for several turns at once."""

import itertools
import json
import threading
from collections.abc import Callable, Iterable
from typing import Any

from .service import SECONDS_BETWEEN_GLANCES, Failure, Service

Message = dict[str, Any]


class Peer:
    def __init__(
        self,
        service: Service,
        received: Iterable[str | bytes],
        send: Callable[[str], object],
        respond: Callable[[Message], Message] = lambda _: {},
    ) -> None:
        """`respond` gives the `result` or `error` for a request of the other side."""
        self.notifications: list[Message] = []
        self._service, self._send, self._respond = service, send, respond
        self._answers: dict[int, Message] = {}
        self._ids, self._lock = itertools.count(1), threading.Lock()
        threading.Thread(target=self._read, args=[received], daemon=True).start()

    def request(self, method: str, **params: object) -> Message:
        """The whole answer, with its `result` or `error`."""
        number = next(self._ids)
        self._write({"id": number, "method": method, "params": params})
        return self.wait_for(f"it answered {method}", lambda: self._answers.pop(number, None))

    def call(self, method: str, **params: object) -> Any:
        answer = self.request(method, **params)
        if "error" in answer:
            raise Failure(f"{method} failed: {answer['error']}")
        return answer["result"]

    def wait_for(self, awaited: str, look: Callable[[], Message | None]) -> Message:
        return self._service.wait_for(awaited, look, SECONDS_BETWEEN_GLANCES)

    def _write(self, message: Message) -> None:
        with self._lock:
            self._send(json.dumps({"jsonrpc": "2.0", **message}))

    def _read(self, received: Iterable[str | bytes]) -> None:
        for line in received:
            message = json.loads(line)
            if "method" not in message:
                self._answers[message["id"]] = message
            elif "id" not in message:
                self.notifications.append(message["params"])
            elif answer := self._respond(message):
                self._write({"id": message["id"], **answer})
