"""Why a request read less from the cache than it could have. The values are those of the JSON output."""

from enum import StrEnum, auto
from typing import NamedTuple


class Cause(StrEnum):
    NONE = auto()
    COLD_START = auto()
    NO_MARKER = "no_breakpoint"
    BELOW_MINIMUM = auto()
    MODEL_CHANGED = auto()
    TOOLS_CHANGED = auto()
    SYSTEM_CHANGED = auto()
    PARAMS_CHANGED = auto()
    MESSAGES_CHANGED = auto()
    # Something changed, in a log that cannot show what.
    PREFIX_CHANGED = auto()
    COMPACTED = auto()
    TTL_EXPIRED = auto()
    CONCURRENT_WRITE = auto()
    LOOKBACK_EXCEEDED = auto()
    UNEXPLAINED = auto()

    @property
    def code(self) -> str:
        """That of its finding. The first two causes are no misses, and have none."""
        return f"cache_{self}"


class ChangeKind(StrEnum):
    """How two prompts differ where they part."""

    MODEL = auto()
    SETTING = auto()
    COMPACTION = auto()
    TIMESTAMP = auto()
    ID = auto()
    NUMBER = auto()
    REORDERING = auto()
    KEY_ORDER = auto()
    WHITESPACE = auto()
    TRUNCATION = auto()
    INSERTION = auto()
    THINKING_DROPPED = auto()
    SLIDING_WINDOW = auto()
    # Whole sentences of the system prompt gave way to others, as retrieved passages do.
    PASSAGE = auto()
    EDIT = auto()


class SeenChange(NamedTuple):
    """What the text showed of a change, without the text. `offset` is the block's first character that differs."""

    kind: ChangeKind
    path: str
    offset: int
