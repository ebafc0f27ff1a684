"""Which gateway serves a turn's profile."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path

from .service import Service, output_of, running
from .turn import Turn


def home_of(turn: Turn) -> Path:
    return _home_of(*turn.hermes)


@cache
def _home_of(*hermes: str) -> Path:
    """Hermes is asked, since a flag, a variable or a file can choose it."""
    return Path(output_of([*hermes, "config", "path"]).splitlines()[-1]).parent


def guest(turn: Turn) -> str | None:
    """The name of the turn's profile, if the default profile's gateway serves it."""
    if not turn.served:
        return None
    home = home_of(turn)
    return home.name if home.parent.name == "profiles" and home.name in turn.served else None


def gateway_home(turn: Turn) -> Path:
    return home_of(turn).parents[1] if guest(turn) else home_of(turn)


def running_gateway(turn: Turn, env: dict[str, str]) -> AbstractContextManager[Service]:
    hermes = [turn.hermes[0], "-p", "default"] if guest(turn) else turn.hermes
    return running([*hermes, "gateway", "run"], env)


@contextmanager
def started_gateway(turn: Turn, env: dict[str, str]) -> Iterator[Service]:
    """A gateway that is still starting marks a message as done, and answers it later. Its
    scheduler starts last, and begins by writing this file."""
    tick = home_of(turn) / "cron" / ".tick.lock"

    def written_at() -> int | None:
        return tick.stat().st_mtime_ns if tick.exists() else None

    before = written_at()
    with running_gateway(turn, env) as gateway:
        gateway.wait_for("it had started", lambda: written_at() != before or None)
        yield gateway
