"""Python imports this as it starts. Only a process that goes on to run Hermes is traced."""

import sys
from typing import Any


def wait_for_hermes(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec" and getattr(arguments[0], "co_filename", "").endswith("hermes_constants.py"):
        import sim_trace

        sim_trace.start()


sys.addaudithook(wait_for_hermes)
