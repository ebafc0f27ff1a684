"""A gateway or server that stays up. One process holds it, and each chat is that one's client."""

import json
import os
import signal
import socket
import sys
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict
from typing import Any, NoReturn

from sim_probes import Absent

from . import finish, opened, take_turn
from .gateway import gateway_home
from .service import LOOPBACK, Failure
from .turn import Ask, Progress, Reply, Turn

# From the way's own port to the one on which its holder takes turns.
PORT_OFFSET = 10
CHANNEL = 3
# As a shell exits for a command that it cannot run, so that no check takes it for a refusal.
CANNOT_RUN = 126


def hold(via: str, **keys: Any) -> NoReturn:
    """Hermes starts with the first turn, which hears if it cannot. This ends as Hermes does."""
    listener = socket.create_server((LOOPBACK, keys["port"] + PORT_OFFSET))
    client, first = next_turn(listener)
    with ExitStack() as stack:
        try:
            service, ask = stack.enter_context(opened(via, first))
        except Failure as failure:
            tell(client, reply=asdict(failure.reply()))
            sys.exit(0)
        except Absent as missing:
            tell(client, absent=str(missing))
            sys.exit(0)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda received, _: service.process.send_signal(received))
        holder = Holder(via, ask, first)
        holder.begin(client, first)
        threading.Thread(target=holder.listen, args=[listener], daemon=True).start()
        service.process.wait()
    sys.exit(service.exit())


def next_turn(listener: socket.socket) -> tuple[socket.socket, Turn]:
    client, _ = listener.accept()
    return client, Turn(**json.loads(client.makefile("rb").readline()))


def tell(client: socket.socket, **message: object) -> None:
    # A chat that was stopped has left.
    with suppress(OSError):
        client.sendall(json.dumps(message).encode() + b"\n")


class Holder:
    def __init__(self, via: str, ask: Ask, first: Turn) -> None:
        self._via, self._ask, self._first = via, ask, first

    def listen(self, listener: socket.socket) -> None:
        while True:
            self.begin(*next_turn(listener))

    def begin(self, client: socket.socket, turn: Turn) -> None:
        threading.Thread(target=self._serve, args=[client, turn], daemon=True).start()

    def _serve(self, client: socket.socket, turn: Turn) -> None:
        with client:
            reply = take_turn(self._ask_if_served, turn, Progress(lambda: tell(client, queued=1)))
            # The Bot API's stub has shown each message as it came.
            if self._via != "telegram":
                print(reply.text, flush=True)
            tell(client, reply=asdict(reply))

    def _ask_if_served(self, turn: Turn, progress: Progress) -> Reply:
        if turn.hermes != self._first.hermes and gateway_home(turn) != gateway_home(self._first):
            raise Failure(
                "the kept gateway or server does not serve this profile; stop it first, or, for a "
                "gateway, set gateway.multiplex_profiles = true in the default profile",
                CANNOT_RUN,
            )
        return self._ask(turn, progress)


def send(via: str, is_first: bool, **keys: Any) -> NoReturn:
    while True:
        try:
            holder = socket.create_connection((LOOPBACK, keys["port"] + PORT_OFFSET))
            break
        except ConnectionRefusedError:
            if not is_first:
                finish(Reply("", CANNOT_RUN, remark=f"the kept {via} service has ended"))
            time.sleep(0.02)
    tell(holder, **keys)
    with suppress(ConnectionError):
        for line in holder.makefile("rb"):
            match json.loads(line):
                case {"reply": reply}:
                    finish(Reply(**reply))
                case {"absent": missing}:
                    raise Absent(missing)
                case _:
                    os.write(CHANNEL, b'"queued"\n')
    finish(Reply("", 1, remark="Hermes exited before it had answered"))
