"""Telegram's side of one bot: its chats, and the methods of the Bot API."""

import itertools
import re
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from .bot_content import Fields, Refused, Upload, decoded, describe

# With reactions on, Hermes marks the user's message with one of these when the turn is over.
SUCCEEDED, FAILED = "\N{THUMBS UP SIGN}", "\N{THUMBS DOWN SIGN}"
# Later releases count as connected only once a poll has come back.
LONGEST_POLL = 1
FILES = ("photo", "audio", "document", "video", "animation", "voice", "video_note", "sticker")
# Each method that sends a message, without its `send`, and the field that it cannot do without.
SENT = {kind.replace("_", ""): kind for kind in FILES} | {
    "message": "text",
    "richmessage": "rich_message",
    "mediagroup": "media",
    "paidmedia": "media",
    "location": "latitude",
    "venue": "title",
    "contact": "phone_number",
    "poll": "question",
    "checklist": "checklist",
    "invoice": "title",
    "game": "game_short_name",
    "dice": "chat_id",
}
# The ids of each gateway's messages begin at a multiple of this.
IDS_OF_A_GATEWAY = 10_000
# These show the user nothing.
QUIET = re.compile(r"(un)?pin|delete|close|reopen|log|leave|(sendchataction|setmycommands)$")
OTHER = re.compile(r"answer|set|create|edit|ban|unban|restrict|promote|approve|decline|stop|post")


@dataclass
class Said:
    """A user's message."""

    chat: int
    id: int
    is_fetched: bool = False
    is_open: bool = False
    exit: int | None = None
    has_reply: bool = False


@dataclass
class Shown:
    """One version of one of the bot's messages. A draft has no id."""

    chat: str
    id: int | None
    text: str


@dataclass
class Bot:
    first_id: int
    """Above those of earlier turns, since Hermes may drop a message whose id it has seen."""
    on_show: Callable[[Shown], None]
    said: list[Said] = field(default_factory=list)
    shown: list[Shown] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._ids = itertools.count(self.first_id)
        self._updates: list[tuple[Said, Fields]] = []
        self._texts: dict[int, Fields] = {}
        self._changed = threading.Condition()

    def hear(self, chat: int, sender: int, text: str) -> Said:
        with self._changed:
            said = Said(chat, next(self._ids))
            user = {"id": sender, "is_bot": False, "first_name": "User"}
            message = {**_message(chat, said.id), "from": user, "text": text}
            if command := re.match(r"/\w+", text):
                message["entities"] = [
                    {"type": "bot_command", "offset": 0, "length": command.end()}
                ]
            self.said.append(said)
            self._updates.append((said, {"update_id": said.id, "message": message}))
            self._changed.notify_all()
        return said

    def answer(self, token: str, method: str, fields: Fields) -> object:
        name = method.lower()
        with self._changed:
            if name == "getme":
                number = int(re.sub(r"\D.*", "", token) or 0)
                return {"id": number, "is_bot": True, "first_name": "Bot", "username": "sim_bot"}
            if name == "getupdates":
                return self._poll(fields)
            if name.startswith("get"):
                return _look_up(name, fields)
            if name == "setmessagereaction":
                self._react(fields)
            elif name.startswith("send") and name.endswith("draft"):
                self._show(
                    Shown(
                        _chat(fields),
                        None,
                        describe(fields)
                        if any(fields.get(key) for key in ("text", "rich_message"))
                        else "",
                    )
                )
            elif name.startswith("editmessage"):
                return self._edit(name, fields)
            elif name == "deletemessage":
                self._find(fields, "delete")
            elif QUIET.match(name):
                pass
            elif name.removeprefix("send") in SENT or name in ("forwardmessage", "copymessage"):
                return self._send(name, fields)
            elif OTHER.match(name):
                print(f"Telegram was sent {method}: {describe(fields)}", file=sys.stderr)
                is_topic = name == "createforumtopic"
                topic = {"message_thread_id": next(self._ids), "icon_color": 0}
                return {**topic, "name": fields.get("name")} if is_topic else True
            else:
                raise Refused("Not Found", 404)
            return True

    def _poll(self, fields: Fields) -> list[Fields]:
        """An update is sent until a poll's offset is past it."""
        offset = int(fields.get("offset") or 0)
        self._updates = [one for one in self._updates if one[0].id >= offset]
        self._changed.wait_for(
            lambda: self._updates, min(float(fields.get("timeout", 0)), LONGEST_POLL)
        )
        for said, _ in self._updates:
            said.is_fetched = True
        return [update for _, update in self._updates]

    def _react(self, fields: Fields) -> None:
        emojis = [one.get("emoji") for one in decoded(fields, "reaction") or []]
        for said in self.said:
            if str(said.id) == str(fields.get("message_id")):
                # The mark of a turn that was cancelled is taken away.
                is_over = SUCCEEDED in emojis or FAILED in emojis or not emojis
                said.is_open = not is_over
                said.exit = int(SUCCEEDED not in emojis) if is_over else None

    def _send(self, method: str, fields: Fields) -> object:
        chat = _chat(fields)
        needed = SENT.get(method.removeprefix("send"), "message_id")
        if needed not in fields:
            is_text = needed == "text"
            raise Refused(
                "message text is empty" if is_text else f"there is no {needed} in the request"
            )
        media = decoded(fields, "media") if method == "sendmediagroup" else [{}]
        if method == "sendmediagroup" and not 2 <= len(media or []) <= 10:
            raise Refused("a media group must have from 2 to 10 items")
        text, ids = describe(fields), [next(self._ids) for _ in media]
        self._texts.update({number: fields for number in ids})
        self._show(Shown(chat, ids[0], text))
        to = decoded(fields, "reply_parameters") or {
            "message_id": fields.get("reply_to_message_id")
        }
        for said in self.said:
            said.has_reply |= str(said.id) == str(to.get("message_id"))
        messages = [_message(chat, number) | _echo(fields) for number in ids]
        return messages if method == "sendmediagroup" else messages[0]

    def _edit(self, method: str, fields: Fields) -> object:
        chat, number = _chat(fields), self._find(fields, "edit")
        old = self._texts.get(number, {})
        # Each edit replaces the buttons, and one of the buttons alone leaves the rest.
        kept = ("reply_markup",) if method == "editmessagereplymarkup" else (*old,)
        new = {key: value for key, value in old.items() if key not in kept} | fields
        text = describe(new)
        if old and text == describe(old):
            raise Refused("message is not modified")
        self._texts[number] = new
        self._show(Shown(chat, number, text))
        return _message(chat, number) | _echo(new)

    def _find(self, fields: Fields, verb: str) -> int:
        """Those of an earlier gateway are taken to be there."""
        number = int(fields.get("message_id", 0))
        is_users = verb == "delete" and any(said.id == number for said in self.said)
        if not (number in self._texts or is_users or IDS_OF_A_GATEWAY <= number < self.first_id):
            raise Refused(f"message to {verb} not found")
        return number

    def _show(self, shown: Shown) -> None:
        self.shown.append(shown)
        self.on_show(shown)


def _chat(fields: Fields) -> str:
    chat = str(fields.get("chat_id", ""))
    if not re.fullmatch(r"-?\d+|@\w+", chat):
        raise Refused("chat not found" if chat else "chat_id is empty")
    return chat


def _message(chat: int | str, number: int) -> Fields:
    own = -1 if str(chat).startswith("@") else int(chat)
    kind = "private" if own > 0 else "supergroup"
    return {"message_id": number, "date": int(time.time()), "chat": {"id": own, "type": kind}}


def _echo(fields: Fields) -> Fields:
    """What the message that Telegram gives back says of its content."""
    echo: Fields = {key: str(fields[key]) for key in ("text", "caption") if key in fields}
    for kind in (kind for kind in FILES if isinstance(fields.get(kind), Upload | str)):
        sizes = dict.fromkeys(("width", "height", "length", "duration"), 1)
        file = {"file_id": kind, "file_unique_id": kind, **sizes}
        if kind == "sticker":
            file |= {"type": "regular", "is_animated": False, "is_video": False}
        echo[kind] = [file] if kind == "photo" else file
    return echo


def _look_up(method: str, fields: Fields) -> object:
    if method == "getwebhookinfo":
        return {"url": "", "has_custom_certificate": False, "pending_update_count": 0}
    if method == "getchat":
        gifts = ("unlimited_gifts", "limited_gifts", "unique_gifts", "premium_subscription")
        accepted = dict.fromkeys((*gifts, "gifts_from_channels"), False)
        more = {"accent_color_id": 0, "max_reaction_count": 11, "accepted_gift_types": accepted}
        return _message(_chat(fields), 0)["chat"] | more
    if method == "getmycommands":
        return []
    raise Refused(
        "wrong file_id or the file is temporarily unavailable"
        if method == "getfile"
        else f"the stub does not know {method}"
    )
