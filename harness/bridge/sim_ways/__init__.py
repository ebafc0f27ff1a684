"""Brings a prompt to Hermes by a way other than `hermes chat`.

Each way starts the real command, and is the user or the client at its other end. None imports
Hermes. The process ends as `hermes chat -Q` does: the reply is on stdout, the session on stderr.
"""

import importlib
import signal
import sys
from typing import Any, NoReturn

from .turn import Reply, Turn


def chat(via: str, **turn: Any) -> NoReturn:
    # Leaving by an exception stops the gateway or server on the way out.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    way = importlib.import_module(f"{__name__}.{via}")
    reply: Reply = way.ask(Turn(**turn))
    print(reply.text)
    if reply.session is not None:
        print(f"\nsession_id: {reply.session}", file=sys.stderr)
    sys.exit(0 if reply.succeeded else 1)
