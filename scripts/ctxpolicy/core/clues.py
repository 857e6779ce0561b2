"""What a client's own log says about a request whose body the analysis never gets."""

from enum import StrEnum, auto
from typing import NamedTuple

from ctxpolicy.core.causes import Cause, ChangeKind

# The path of a `Difference` in the lifetime that the markers ask for.
LIFETIME_PATH = "/cache_control"


class Event(StrEnum):
    """Something that happened just before a miss, and may have caused it. The likeliest come first."""

    EFFORT = auto()
    SPEED = auto()
    VERSION = auto()
    TOOL_LIST = auto()
    MICRO_COMPACTION = auto()
    PERMISSION_MODE = auto()
    RESUME = auto()
    RETRY = auto()


class Difference(NamedTuple):
    """One way in which a recorded request differs from the one before it. `excerpt` is prompt text."""

    cause: Cause
    path: str
    kind: ChangeKind
    detail: str
    excerpt: str | None = None


class Clues(NamedTuple):
    """The reader looks for `differences` and `events` only where less was read than had been cached."""

    # Whether the request has a marker. None where the log did not record the request.
    is_marked: bool | None = None
    # Earliest in the prompt first. Empty if the request only appended, and None if the two could not be compared.
    differences: tuple[Difference, ...] | None = None
    # The likeliest first, each with the words that tell it.
    events: tuple[tuple[Event, str], ...] = ()
    # The conversation went back to an earlier turn.
    is_rewind: bool = False
    # A call that the client made for itself, such as for a summary. No version records its request.
    is_own_call: bool = False

    @property
    def lacks_request(self) -> bool:
        """The log is of a kind that leaves its conversations' requests out."""
        return self.is_marked is None and not self.is_own_call
