"""What a log does not hold, so that nothing is concluded from its silence."""

from enum import Flag, auto
from typing import NamedTuple

RECORD_BODIES = "Record the requests as they are sent, with `ctxpolicy run --bodies --record FILE -- COMMAND`."


class Unseen(Flag):
    # The request as it was sent. One that is rebuilt from telemetry can locate a change, but cannot prove a 400.
    BODY = auto()
    # Any of the prompt. The next two are for a log that has the messages and leaves out only that part.
    PROMPT = auto()
    SYSTEM = auto()
    TOOLS = auto()
    # Where the markers stood. A request without any may still have been cached.
    MARKERS = auto()
    # How much was written for an hour, which costs more than five minutes.
    LIFETIMES = auto()
    # The reads and writes within the input count.
    CACHE_COUNTS = auto()
    TIME = auto()


STATIC = Unseen.SYSTEM | Unseen.TOOLS
# What a log lacks when it has nothing of a request but its usage.
NO_PROMPT = Unseen.BODY | Unseen.PROMPT | Unseen.MARKERS
# With any of these, the request in the log is not the one that the API judged.
REBUILT = NO_PROMPT | STATIC


class Coverage(NamedTuple):
    """`log` names the kind of log, and `remedy` is one sentence with the one setting that would add the most."""

    log: str
    unseen: Unseen
    remedy: str
