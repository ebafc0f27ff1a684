"""A request to the gateway's OpenAI-style API server."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from .gateway import guest, running_gateway
from .service import LOOPBACK, Failure, Service
from .turn import Ask, Progress, Reply, Turn

SESSION_HEADER = "X-Hermes-Session-Id"


@contextmanager
def opened(first: Turn) -> Iterator[tuple[Service, Ask]]:
    key, port = os.environ["API_SERVER_KEY"], int(os.environ["API_SERVER_PORT"])

    def ask(turn: Turn, _: Progress) -> Reply:
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        if turn.resume and turn.session is not None:
            headers[SESSION_HEADER] = turn.session
        request = {"model": "hermes-agent", "messages": [{"role": "user", "content": turn.prompt}]}
        path = (f"/p/{name}" if (name := guest(turn)) else "") + "/v1/chat/completions"
        with closing(HTTPConnection(LOOPBACK, port)) as connection:
            try:
                connection.request("POST", path, json.dumps(request), headers)
                response = connection.getresponse()
            except ConnectionError as error:
                raise Failure(f"the API server did not answer: {error}") from error
            body = response.read().decode(errors="replace")
        if response.status != 200:
            return Reply(body, 1)
        text = json.loads(body)["choices"][0]["message"]["content"]
        return Reply(text, 0, response.getheader(SESSION_HEADER))

    with running_gateway(first, {}) as gateway:
        gateway.connect(port).close()
        yield gateway, ask
