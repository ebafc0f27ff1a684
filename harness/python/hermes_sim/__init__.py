"""Runs real, unmodified Hermes Agent on a throwaway machine, from pytest.

Installing this package is all the set-up there is: pytest then collects a project's `scenarios`
folder, and gives tests the `hermes_world` fixture.
"""

from ._result import Result
from ._server import HermesSimError
from ._world import World, WorldFactory

__all__ = ["HermesSimError", "Result", "World", "WorldFactory"]
