"""Private messages to the gateway's Telegram bots, through a stub of the Bot API."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .bot import IDS_OF_A_GATEWAY, Bot, Said, Shown
from .bot_content import Fields, Refused
from .bot_server import server
from .gateway import gateway_home, guest, home_of, started_gateway
from .service import LOOPBACK, SECONDS_BETWEEN_GLANCES, Service
from .turn import Ask, Progress, Reply, Turn

# Hermes joins the texts that arrive within a moment, and logs this when it has stopped waiting.
TAKEN = b"Flushing text batch"


@contextmanager
def opened(first: Turn) -> Iterator[tuple[Service, Ask]]:
    telegram = Telegram(first)
    threading.Thread(target=server(first.port, telegram.answer).serve_forever, daemon=True).start()
    own_names = re.findall(r"\s([\w.-]+)", Path("/etc/hosts").read_text())
    defaults = {
        # Hermes looks up Telegram's addresses over HTTPS even with a base_url. The stub refuses.
        "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": "1",
        "HTTPS_PROXY": f"http://{LOOPBACK}:{first.port}",
        "NO_PROXY": ",".join([LOOPBACK, *own_names, "api.telegram.org"]),
    }
    env = {**defaults, **os.environ, "TELEGRAM_REACTIONS": "true"}
    with started_gateway(first, env) as telegram.gateway:
        yield telegram.gateway, telegram.ask


def next_number() -> int:
    """One that no earlier turn of this world had. The count is kept outside the home."""
    with Path(__file__).with_name("telegram.count").open("ab") as count:
        count.write(b".")
        return count.tell()


class Telegram:
    gateway: Service

    def __init__(self, first: Turn) -> None:
        self._first = first
        self._number = next_number()
        self._chats: set[str] = set()
        self._bots = {name: self._new_bot(name) for name in (None, *first.served)}

    def _new_bot(self, profile: str | None) -> Bot:
        def on_show(shown: Shown) -> None:
            line = f"[{profile + ', ' if profile else ''}chat {shown.chat}] {shown.text}"
            if self._first.is_kept:
                print(line, flush=True)
            if shown.chat not in self._chats:
                print(f"Telegram was sent a message for another chat: {line}", file=sys.stderr)

        return Bot(self._number * IDS_OF_A_GATEWAY, on_show)

    def answer(self, profile: str | None, token: str | None, method: str, fields: Fields) -> object:
        if profile not in self._bots or (token is None and method != "say"):
            raise Refused("Not Found", 404)
        bot = self._bots[profile]
        if token is not None:
            return bot.answer(token, method, fields)
        sender, text = int(fields.get("sender", self._first.sender)), fields.get("text", "")
        if not text.strip():
            raise Refused("message text is empty")
        homes = [gateway_home(self._first)]
        homes += [homes[0] / "profiles" / profile] if profile else []
        return self._say(bot, sender, sender, text, homes).id

    def ask(self, turn: Turn, progress: Progress) -> Reply:
        bot, chat = self._bots[guest(turn)], self._chat_of(turn)
        running = [said for said in bot.said if said.chat == chat and said.is_open]
        # The sender's own number is the home channel.
        seen, own = len(bot.shown), {str(chat), str(turn.sender)}
        self._chats |= own
        progress.text = lambda: as_seen([one for one in bot.shown[seen:] if one.chat in own])
        if running:
            homes = [home_of(turn), gateway_home(turn)]
            said = self._say(bot, chat, turn.sender, turn.prompt, homes)
            progress.queued()
        else:
            said = bot.hear(chat, turn.sender, turn.prompt)

        def exit() -> int | None:
            if said.is_open or said.exit is not None or not running:
                return said.exit
            # A busy agent does not mark a message. It answers a command at once, and any other
            # text within the turn that is running.
            if turn.prompt.startswith("/"):
                return 0 if said.has_reply else None
            return running[-1].exit

        code = self.gateway.wait_for("it had answered", exit, SECONDS_BETWEEN_GLANCES)
        return Reply(progress.text(), code, str(chat))

    def _chat_of(self, turn: Turn) -> int:
        """Hermes keeps one session for each chat, so a gateway for one turn gets a new chat."""
        if turn.is_kept:
            return turn.sender
        return int(turn.session) if turn.resume and turn.session else self._number

    def _say(self, bot: Bot, chat: int, sender: int, text: str, homes: list[Path]) -> Said:
        """Returns once Hermes has taken it as a message of its own."""
        logs = {home / "logs" / "gateway.log" for home in homes}

        def taken() -> int:
            return sum(log.read_bytes().count(TAKEN) for log in logs if log.exists())

        self._chats.add(str(chat))
        before, said = taken(), bot.hear(chat, sender, text)

        def is_taken() -> bool | None:
            is_command = text.startswith("/") and said.is_fetched
            return is_command or said.has_reply or said.is_open or taken() > before or None

        self.gateway.wait_for("it took the message", is_taken, 0.05)
        return said


def as_seen(versions: list[Shown]) -> str:
    """Each message where it first stood. An old version or a draft stays only if it said more."""

    def letters(shown: Shown) -> str:
        return "".join(filter(str.isalnum, shown.text))

    def is_replaced(place: int, old: Shown) -> bool:
        later = [new for new in versions[place + 1 :] if old.id in (None, new.id)]
        return any(letters(old) in letters(new) for new in later)

    ids = [one.id for one in versions]
    kept = [one for place, one in enumerate(versions) if not is_replaced(place, one)]
    return "\n".join(one.text for one in sorted(kept, key=lambda one: ids.index(one.id)))
