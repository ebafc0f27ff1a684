"""A request to the gateway's OpenAI-style API server."""

import json
from http.client import HTTPConnection

from .service import LOOPBACK, running
from .turn import Reply, Turn

# Hermes refuses a key that is short, or looks like a placeholder.
KEY = "sim-5d1c7e09b3a84f62a7c0e94d18b6f352"
SESSION_HEADER = "X-Hermes-Session-Id"


def ask(turn: Turn) -> Reply:
    env = {
        "API_SERVER_ENABLED": "true",
        "API_SERVER_HOST": LOOPBACK,
        "API_SERVER_PORT": str(turn.port),
        "API_SERVER_KEY": KEY,
    }
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    if turn.session is not None:
        headers[SESSION_HEADER] = turn.session
    request = {"model": "hermes-agent", "messages": [{"role": "user", "content": turn.prompt}]}
    with running([*turn.hermes, "gateway", "run"], env) as gateway:
        connection = HTTPConnection(LOOPBACK, turn.port)
        connection.sock = gateway.connect(turn.port)
        connection.request("POST", "/v1/chat/completions", json.dumps(request), headers)
        response = connection.getresponse()
        body = response.read().decode(errors="replace")
        connection.close()
    if response.status != 200:
        return Reply(body, succeeded=False)
    text = json.loads(body)["choices"][0]["message"]["content"]
    return Reply(text, succeeded=True, session=response.getheader(SESSION_HEADER))
