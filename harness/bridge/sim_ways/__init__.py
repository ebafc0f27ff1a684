"""Brings a prompt to Hermes by a way other than `hermes chat`.

Each way starts the real command, and is the user or the client at its other end. None imports
Hermes. A way is a module whose `opened(turn)` gives the running service, and a function that takes
turns with it. A chat ends as `hermes chat -Q` does: the reply is on stdout, the session on stderr.
"""

import importlib
import signal
import sys
import threading
from contextlib import AbstractContextManager
from typing import Any, NoReturn

from .service import Failure, Service
from .turn import NEVER_ANSWERED, Ask, Progress, Reply, Turn


def chat(via: str, **keys: Any) -> NoReturn:
    turn = Turn(**keys)
    leave_on_signals()
    try:
        with opened(via, turn) as (_, ask):
            reply = take_turn(ask, turn, Progress())
    except Failure as failure:
        reply = failure.reply()
    finish(reply)


def opened(via: str, turn: Turn) -> AbstractContextManager[tuple[Service, Ask]]:
    way = importlib.import_module(f"{__name__}.{via}")
    service: AbstractContextManager[tuple[Service, Ask]] = way.opened(turn)
    return service


def leave_on_signals() -> None:
    """Leaving by an exception stops the gateway or server on the way out."""
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda received, _: sys.exit(128 + received))


def take_turn(ask: Ask, turn: Turn, progress: Progress) -> Reply:
    outcome: list[Reply | Exception] = []

    def work() -> None:
        try:
            outcome.append(ask(turn, progress))
        except Failure as failure:
            outcome.append(failure.reply(progress.text()))
        except Exception as error:
            outcome.append(error)

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(turn.patience)
    if not outcome:
        remark = f"Hermes had not ended the turn after {turn.patience:g} s"
        return Reply(progress.text(), NEVER_ANSWERED, remark=remark)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def finish(reply: Reply) -> NoReturn:
    if reply.text:
        print(reply.text)
    if reply.remark:
        print(reply.remark, file=sys.stderr)
    if reply.session is not None:
        print(f"\nsession_id: {reply.session}", file=sys.stderr)
    sys.exit(reply.exit)
