"""Starts coverage.py as Python starts."""

import functools
import os


# Python reads a .pth file twice where lib64 is a link to lib.
@functools.cache
def start(config: str) -> None:
    if os.path.exists(config):
        import coverage

        coverage.Coverage(config_file=config, auto_data=True).start()
