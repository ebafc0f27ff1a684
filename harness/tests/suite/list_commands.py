"""Prints each command of Hermes, from the parser that `hermes` itself builds."""

import argparse
import sys

from hermes_cli.main import main


class Caught(BaseException):
    pass


def catch(frame, event, _):
    parser = frame.f_locals.get("self") if frame.f_code.co_name == "parse_known_args" else None
    if parser is not None and parser.prog == "hermes":
        raise Caught(parser)


def commands(parser, words):
    found, met = [], set()
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                if id(below) not in met:
                    met.add(id(below))
                    found += commands(below, [*words, name])
    return found or [" ".join(words)]


sys.argv = ["hermes", "no-such-command"]
sys.settrace(catch)
try:
    main()
except Caught as caught:
    print("\n".join(commands(caught.args[0], [])))
