"""A private message to the gateway's Telegram bot, through a stub of the Bot API."""

import json
import os
import queue
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

from .gateway import guest, home_of, running_gateway
from .service import LOOPBACK
from .turn import Reply, Turn

USER = 7
BOT = {"id": 1234, "is_bot": True, "first_name": "Bot", "username": "sim_bot"}
# With reactions on, Hermes marks the user's message with one of these when the turn is over.
SUCCEEDED, FAILED = "\N{THUMBS UP SIGN}", "\N{THUMBS DOWN SIGN}"


class Chat:
    """Telegram's side of one exchange."""

    def __init__(self, number: int, prompt: str) -> None:
        self.number = number
        self.sent: dict[int, str] = {}
        self.succeeded: bool | None = None
        # Hermes may drop a message whose id it has seen in an earlier turn.
        self._first_id = self._last_id = next_number() * 10_000
        user = {"id": USER, "is_bot": False, "first_name": "User"}
        message = {**self._message(self._first_id), "from": user, "text": prompt}
        if command := re.match(r"/\w+", prompt):
            message["entities"] = [{"type": "bot_command", "offset": 0, "length": command.end()}]
        self._update = {"update_id": self._first_id, "message": message}
        self._unread: queue.Queue[list[object]] = queue.Queue()
        self._lock = threading.Lock()

    def send_prompt(self) -> None:
        self._unread.put([self._update])

    def answer(self, method: str, fields: dict[str, str]) -> object:
        if method == "getMe":
            return BOT
        if method == "getUpdates":
            return self._updates(float(fields.get("timeout", 0)))
        if method == "setMessageReaction":
            emojis = [one.get("emoji") for one in json.loads(fields.get("reaction", "[]"))]
            if SUCCEEDED in emojis or FAILED in emojis:
                self.succeeded = SUCCEEDED in emojis
        elif method.startswith(("send", "edit")) and not method.endswith(("Action", "Draft")):
            return self._post(fields)
        return True

    def _updates(self, timeout: float) -> object:
        try:
            # Later releases count as connected only once a poll has come back.
            return self._unread.get(timeout=min(timeout, 1))
        except queue.Empty:
            return []

    def _post(self, fields: dict[str, str]) -> object:
        text = fields.get("text", "")
        if fields.get("parse_mode") == "MarkdownV2":
            text = re.sub(r"\\(.)", r"\1", text)
        with self._lock:
            self._last_id += 1
            number = int(fields.get("message_id", self._last_id))
            self.sent[number] = text
        return self._message(number)

    def _message(self, number: int) -> dict[str, object]:
        chat = {"id": self.number, "type": "private"}
        return {"message_id": number, "date": int(time.time()), "chat": chat}


def next_number() -> int:
    """One that no earlier turn of this world had. The count is kept outside the home."""
    with Path(__file__).with_name("telegram.count").open("ab") as count:
        count.write(b".")
        return count.tell()


def bot_api(chat: Chat, port: int, prefix: str) -> ThreadingHTTPServer:
    idle = Chat(0, "")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fields = dict(parse_qsl(sent.decode(errors="replace")))
            bot = chat if self.path.startswith(prefix) else idle
            result = bot.answer(self.path.rpartition("/")[2], fields)
            body = json.dumps({"ok": True, "result": result}).encode()
            # A gateway that stops leaves its last poll unanswered.
            with suppress(ConnectionError):
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    return ThreadingHTTPServer((LOOPBACK, port), Handler)


def written_at(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def ask(turn: Turn) -> Reply:
    # Hermes keeps one session for each chat, so a new session takes a new chat.
    chat = Chat(int(turn.session or next_number()), turn.prompt)
    prefix = f"/p/{name}/" if (name := guest(turn)) else "/bot"
    threading.Thread(target=bot_api(chat, turn.port, prefix).serve_forever, daemon=True).start()
    defaults = {
        # Hermes looks up Telegram's addresses over HTTPS even with a base_url. The stub refuses.
        "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": "1",
        "HTTPS_PROXY": f"http://{LOOPBACK}:{turn.port}",
        "NO_PROXY": f"{LOOPBACK},localhost,api.telegram.org",
    }
    env = {**defaults, **os.environ, "TELEGRAM_REACTIONS": "true"}
    # A gateway that is still starting marks a message as done, and answers it later. Its
    # scheduler starts last, and begins by writing this file.
    tick = home_of(turn) / "cron" / ".tick.lock"
    before = written_at(tick)
    with running_gateway(turn, env) as gateway:
        gateway.wait_for("it had started", lambda: written_at(tick) != before or None)
        chat.send_prompt()
        succeeded = gateway.wait_for("it had answered", lambda: chat.succeeded)
        # Taken now, to leave out the notice that the gateway is stopping.
        text = "\n".join(list(chat.sent.values()))
    return Reply(text, succeeded, str(chat.number))
