import json
import os
import threading
from urllib.request import Request, urlopen

from agent.secret_scope import get_secret
from hermes_constants import get_hermes_home

TITLE = {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}


def add(args, **_):
    path = get_hermes_home() / "shelf.json"
    try:
        books = json.loads(path.read_text()) if path.exists() else []
        path.with_suffix(".new").write_text(json.dumps([*books, args["title"]]))
        os.replace(path.with_suffix(".new"), path)
    except (OSError, ValueError) as error:
        return json.dumps({"error": str(error)})
    return json.dumps({"added": True})


def count(args, **_):
    return json.dumps({"books": 1})


def look_up(args, **_):
    key = get_secret("SHELF_API_KEY")
    request = Request("https://api.shelf.test/books", headers={"X-Key": key})
    try:
        return urlopen(request, timeout=5).read().decode()
    except OSError:
        return json.dumps({"error": "no answer"})


def guard(args=None, **_):
    if "rm -rf" in str(args):
        return {"action": "block", "message": "Nothing is removed here."}
    return None


def after_answer(**_):
    threading.Thread(target=threading.Event().wait, daemon=True).start()


def shelf(words):
    return "One book."


def set_up(parser):
    parser.add_subparsers().add_parser("show").add_argument("title")


def show(args):
    print(args.title)


def register(ctx):
    for name, handler in {"add": add, "count": count, "look_up": look_up}.items():
        schema = {"name": f"shelf_{name}", "description": "For books.", "parameters": TITLE}
        ctx.register_tool(name=schema["name"], toolset="shelf", schema=schema, handler=handler)
    ctx.register_hook("pre_tool_call", guard)
    ctx.register_hook("post_llm_call", after_answer)
    ctx.register_command("shelf", shelf)
    ctx.register_cli_command("shelf", "Shows books.", set_up, show)
