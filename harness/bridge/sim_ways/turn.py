"""What every way in is given, and gives back."""

from collections.abc import Callable
from dataclasses import dataclass

# As `timeout` exits.
NEVER_ANSWERED = 124


@dataclass(frozen=True)
class Turn:
    hermes: list[str]
    """The command, with the step's profile."""
    prompt: str
    resume: bool
    session: str | None
    """That of the last chat, if it has ended."""
    sender: int
    patience: float | None
    """How many seconds to wait for the answer, once Hermes is ready."""
    is_kept: bool
    port: int
    """On loopback, for whichever side of this way listens."""
    served: list[str]
    """The named profiles that have no gateway of their own, since the default's serves them."""


@dataclass(frozen=True)
class Reply:
    text: str
    exit: int
    session: str | None = None
    remark: str = ""
    """For stderr."""


@dataclass
class Progress:
    """What can be told of a turn that has not ended."""

    queued: Callable[[], None] = lambda: None
    """To be called once a busy agent has taken the message."""
    text: Callable[[], str] = str
    """What the user has got so far."""


Ask = Callable[[Turn, Progress], Reply]
