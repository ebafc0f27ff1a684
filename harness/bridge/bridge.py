"""Answers the harness from inside Hermes's interpreter.

Requests and answers are lines of JSON on descriptor 3, since importing parts of Hermes
redirects stdout.
"""

import importlib
import json
import os
import sys
from collections.abc import Callable
from typing import Any

from sim_probes import Absent, Misuse

CHANNEL = 3

Message = dict[str, Any]


def run_script(code: str) -> Message:
    """Runs a scenario's own Python. An exception ends the process, as it would any script."""
    module = type(sys)("__main__")
    sys.modules["__main__"] = module
    sys.argv = ["-c"]
    try:
        exec(compile(code, "<scenario>", "exec"), module.__dict__)
    except SystemExit as request:
        if request.code:
            raise
    return {"value": module.__dict__.get("result")}


def call_probe(request: Message) -> Message:
    try:
        module = sys.modules.get(request["module"]) or importlib.import_module(request["module"])
        return {"value": getattr(module, request["probe"])(**request["args"])}
    except Absent as missing:
        return {"absent": str(missing)}
    except Misuse as cause:
        return {"misuse": str(cause)}
    except Exception:
        import traceback

        return {"crash": traceback.format_exc()}


def encode(answer: Message) -> bytes:
    # "replace" is for file names that are not UTF-8.
    return json.dumps(answer, default=str, ensure_ascii=False).encode(errors="replace") + b"\n"


def in_a_fork(work: Callable[[], Message]) -> Message:
    """Keeps whatever Hermes caches during `work` out of this process."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            with open(writer, "wb") as pipe:
                pipe.write(encode(work()))
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as answers:
        line = answers.readline()
    os.waitpid(child, 0)
    answer: Message = json.loads(line) if line else {"crash": "its process died"}
    return answer


def call_in_setting(request: Message) -> Message:
    """Property checks change the environment and the folder from one case to the next."""
    for name, value in request.get("env", {}).items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if "cwd" in request:
        os.chdir(request["cwd"])
    if "each" not in request:
        return call_probe(request)
    return {"value": [call_probe({**request, "args": args}) for args in request["each"]]}


def keep_unhandled_warnings(path: str) -> None:
    """Until Hermes sets up logging, Python prints warnings bare. This logs them too."""
    import logging

    log = logging.FileHandler(path, encoding="utf-8", delay=True)
    log.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))

    def copy(record: logging.LogRecord) -> bool:
        log.handle(record)
        return True

    if logging.lastResort is not None:
        logging.lastResort.addFilter(copy)


def hush_daemon_threads() -> None:
    """What they log while Python shuts down under them depends on timing alone."""
    import logging
    import threading

    if logging.lastResort is not None:
        logging.lastResort.filters.insert(0, lambda _: not threading.current_thread().daemon)


def answer(request: Message) -> Message:
    if "log" in request:
        keep_unhandled_warnings(request["log"])
    if "script" in request:
        return run_script(request["script"])
    if "fork_after" in request:
        for module in request["fork_after"]:
            importlib.import_module(module)
        return in_a_fork(lambda: call_in_setting(request))
    return call_in_setting(request)


def main() -> None:
    os.set_inheritable(CHANNEL, False)
    with open(CHANNEL, "rb", closefd=False) as requests, open(CHANNEL, "wb", closefd=False) as out:
        for line in requests:
            reply = encode(answer(json.loads(line)))
            # The harness takes an answer to mean that all output before it has been written.
            sys.stdout.flush()
            out.write(reply)
            out.flush()
    if "logging" in sys.modules:
        hush_daemon_threads()


if __name__ == "__main__":
    main()
