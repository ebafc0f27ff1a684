"""What every way in is given, and gives back."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Turn:
    hermes: list[str]
    """The command, with the step's profile."""
    prompt: str
    session: str | None
    """The one to continue."""
    port: int
    """On loopback, for whichever side of this way listens."""
    served: list[str]
    """The named profiles that have no gateway of their own, since the default's serves them."""


@dataclass(frozen=True)
class Reply:
    text: str
    succeeded: bool
    session: str | None = None
