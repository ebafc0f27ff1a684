import asyncio
import threading

import telegram
from sim_ways.bot import Bot
from sim_ways.bot_server import server
from sim_ways.telegram import as_seen

stub = Bot(100, lambda _: None)
listening = server(0, lambda _, token, method, fields: stub.answer(token, method, fields))
threading.Thread(target=listening.serve_forever, daemon=True).start()

REFUSED = [
    ("a" * 4097, None, "too long"),
    (" ", None, "is empty"),
    ("It is 4.5", "MarkdownV2", "'.' is reserved"),
    ("*bold", "MarkdownV2", "end of bold entity"),
    ("[a](http://b", "MarkdownV2", "end of a url"),
    ("a_b", "Markdown", "end of the entity"),
    ("<p>a</p>", "HTML", "unsupported start tag"),
    ("<b>a", "HTML", "end tag"),
]
TAKEN = [
    ("*" + "a" * 4096 + "*", "MarkdownV2"),
    (
        "__u__ _i_ ~s~ ||p|| `a.b` [l](http://a.test/b_c) 4\\.5\n```sh\nx-y\n```\n> quote",
        "MarkdownV2",
    ),
    ("<b>a &lt; b</b>", "HTML"),
]


async def refusal(call):
    try:
        await call
    except telegram.error.TelegramError as error:
        return str(error).lower()
    return "taken"


async def main():
    async with telegram.Bot("1:a", base_url=f"http://127.0.0.1:{listening.server_port}/bot") as bot:
        for text, mode, words in REFUSED:
            assert words in await refusal(bot.send_message(7, text, mode)), text
        for text, mode in TAKEN:
            await bot.send_message(7, text, mode)
        assert "caption is too long" in await refusal(bot.send_photo(7, b"x", "a" * 1025))
        assert "not found" in await refusal(bot.edit_message_text("a", 7, 999))
        assert "not found" in await refusal(bot.delete_message(7, 999))
        assert "not found" in await refusal(bot.do_api_request("sendMesage", {"chat_id": 7}))
        stub.shown.clear()
        sent = await bot.send_message(7, "first")
        assert "not modified" in await refusal(bot.edit_message_text("first", 7, sent.id))
        await bot.edit_message_text("second", 7, sent.id)
        await bot.edit_message_text("second, longer", 7, sent.id)
        button = telegram.InlineKeyboardButton("Go", url="http://a.test/key")
        await bot.edit_message_reply_markup(
            7, sent.id, None, telegram.InlineKeyboardMarkup([[button]])
        )
        file = await bot.send_document(7, b"inside", "about", filename="a.txt")
        group = [telegram.InputMediaPhoto(b"\0png", caption=word) for word in ("one", "two")]
        assert file.document and len(await bot.send_media_group(7, group)) == 2
        await bot.send_poll(7, "Which?", ["this", "that"])
    seen = as_seen(stub.shown)
    assert seen.startswith("first\nsecond, longer\n[reply_markup] Go http://a.test/key\n"), seen
    for part in ("about\n[document] a.txt inside", "one two", "(4 bytes)", "Which?", "this that"):
        assert part in seen, seen
    return "all agree"


result = asyncio.run(main())
