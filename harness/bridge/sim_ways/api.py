"""A request to the gateway's OpenAI-style API server."""

import json
import os
from http.client import HTTPConnection

from .gateway import guest, running_gateway
from .service import LOOPBACK
from .turn import Reply, Turn

SESSION_HEADER = "X-Hermes-Session-Id"


def ask(turn: Turn) -> Reply:
    key, port = os.environ["API_SERVER_KEY"], int(os.environ["API_SERVER_PORT"])
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    if turn.session is not None:
        headers[SESSION_HEADER] = turn.session
    request = {"model": "hermes-agent", "messages": [{"role": "user", "content": turn.prompt}]}
    prefix = f"/p/{name}" if (name := guest(turn)) else ""
    with running_gateway(turn, {}) as gateway:
        connection = HTTPConnection(LOOPBACK, port)
        connection.sock = gateway.connect(port)
        connection.request("POST", f"{prefix}/v1/chat/completions", json.dumps(request), headers)
        response = connection.getresponse()
        body = response.read().decode(errors="replace")
        connection.close()
    if response.status != 200:
        return Reply(body, succeeded=False)
    text = json.loads(body)["choices"][0]["message"]["content"]
    return Reply(text, succeeded=True, session=response.getheader(SESSION_HEADER))
