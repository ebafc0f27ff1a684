# The test sets URL, which is the scripted model's.
# ruff: noqa: F821
import json
import signal
import sys
from http.client import IncompleteRead
from urllib.error import HTTPError
from urllib.request import Request, urlopen

USER = {"role": "user", "content": "go"}
TOOLS = [{"type": "function", "function": {"name": "note"}}]


def post(messages, stream=True, timeout=None):
    body = {"model": "m", "messages": messages, "tools": TOOLS, "stream": stream}
    return urlopen(Request(f"{URL}/chat/completions", json.dumps(body).encode()), timeout=timeout)


def ask(messages):
    first = json.loads(post(messages).read().split(b"\n")[0].removeprefix(b"data: "))
    return (
        {"content": first["error"]["message"]} if "error" in first else first["choices"][0]["delta"]
    )


def outcome(messages):
    try:
        return ask(messages)["content"]
    except HTTPError as error:
        return str(error.code)
    except IncompleteRead:
        return "cut"


def run(calls):
    texts = [json.loads(call["function"]["arguments"])["text"] for call in calls]
    with open("ledger", "a") as ledger:
        ledger.writelines(f"{text}\n" for text in texts)
    return [{"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in calls]


def turn(fault):
    """An agent's loop, with the named fault or none."""
    messages, calls = [USER], []
    for _ in range(6):
        try:
            message = ask(messages)
            if "tool_calls" not in message:
                return print(message["content"])
            messages += [message, *run(message["tool_calls"])]
            calls = message["tool_calls"]
        except (HTTPError, IncompleteRead, ValueError) as error:
            if getattr(error, "code", None) == 402:
                if fault == "hangs":
                    signal.pause()
                return print("Done.") if fault == "shrugs" else sys.exit("out of credit")
            if fault == "reruns":
                run(calls)
            if fault == "restarts":
                messages = [USER]
    sys.exit("gave up")
