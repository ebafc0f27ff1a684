"""Telegram's three ways of marking up a text: https://core.telegram.org/bots/api#formatting-options"""

import html
import re

RESERVED = "_*[]()~`>#+-=|{}.!"
ENTITIES = {
    "```": "Pre",
    "__": "Underline",
    "||": "Spoiler",
    "![": "CustomEmoji",
    "`": "Code",
    "_": "Italic",
    "*": "Bold",
    "~": "Strikethrough",
    "[": "TextUrl",
}
ESCAPE = re.compile(r"\\([\x01-\x7e])")
ADDRESS = re.compile(r"\((?:\\.|[^\\)])*\)", re.DOTALL)
TAG = re.compile(r"<(/?)([^\s>]*)[^>]*(>?)")
TAGS = "a b strong i em s strike del u ins span tg-spoiler tg-emoji tg-time pre code blockquote"


class Unparsable(Exception):
    pass


def visible(text: str, mode: str) -> str:
    """What is left without the marks, which is what the limits count."""
    parse = {"markdownv2": _markdown, "markdown": _legacy_markdown, "html": _html}
    if not mode:
        return text
    if mode.lower() not in parse:
        raise Unparsable("unsupported parse_mode")
    return parse[mode.lower()](text)


def readable(text: str, mode: str) -> str:
    """With its marks, so that a link's address shows, but with no escapes."""
    if mode.lower() == "markdownv2":
        return ESCAPE.sub(r"\1", text)
    return html.unescape(text) if mode.lower() == "html" else text


def _unparsable(cause: str) -> Unparsable:
    return Unparsable(f"can't parse entities: {cause}")


def _markdown(text: str) -> str:
    shown, at, is_quote = "", 0, False
    opened: list[tuple[str, int]] = []
    while at < len(text):
        inner = opened[-1][0] if opened else ""
        end = "]" if inner.endswith("[") else inner
        if escaped := ESCAPE.match(text, at):
            shown, at = shown + escaped[1], escaped.end()
        elif text[at] not in ("`" if "`" in inner else RESERVED):
            is_quote = is_quote and text[at] != "\n"
            shown, at = shown + text[at], at + 1
        elif end and text.startswith(end, at) and not (end == "_" and text.startswith("__", at)):
            opened.pop()
            at += len(end)
            if end == "]" and text.startswith("(", at):
                if not (address := ADDRESS.match(text, at)):
                    raise _unparsable(f"Can't find end of a URL at byte offset {at + 1}")
                at = address.end()
        elif text[at] == ">" and shown[-1:] in ("", "\n"):
            is_quote, at = True, at + 1
        elif is_quote and text[at : at + 3] in ("||", "||\n"):
            at += 2
        elif mark := next((mark for mark in ENTITIES if text.startswith(mark, at)), None):
            opened.append((mark, len(text[:at].encode())))
            at += len(mark)
        else:
            raise _unparsable(
                f"Character '{text[at]}' is reserved and must be escaped with the preceding '\\'"
            )
    for mark, offset in opened[-1:]:
        raise _unparsable(f"Can't find end of {ENTITIES[mark]} entity at byte offset {offset}")
    return shown


def _legacy_markdown(text: str) -> str:
    parts = r"\\([_*`\[])|```(.*?)```|`(.*?)`|\*(.*?)\*|_(.*?)_|\[(.*?)\](?:\(.*?\))?|[_*`\[]"

    def inside(part: re.Match[str]) -> str:
        if part.lastindex is None:
            offset = len(text[: part.start()].encode())
            raise _unparsable(f"Can't find end of the entity starting at byte offset {offset}")
        return part[part.lastindex]

    return re.sub(parts, inside, text, flags=re.DOTALL)


def _html(text: str) -> str:
    opened: list[str] = []
    for tag in TAG.finditer(text):
        name, offset = tag[2].lower(), len(text[: tag.start()].encode())
        if not tag[3]:
            raise _unparsable(f"Unclosed start tag at byte offset {offset}")
        if tag[1] and (not opened or opened.pop() != name):
            raise _unparsable(f"Unmatched end tag at byte offset {offset}")
        if name not in TAGS.split():
            raise _unparsable(f'Unsupported start tag "{name}" at byte offset {offset}')
        opened += [] if tag[1] else [name]
    for name in opened[-1:]:
        raise _unparsable(f'Can\'t find end tag corresponding to start tag "{name}"')
    return html.unescape(TAG.sub("", text))
