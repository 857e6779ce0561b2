"""What the money was spent on. A token is charged to its source when it is sent, and again whenever it is re-read."""

from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject


class Source(NamedTuple):
    """One part of the bill. `tokens` are all that were billed for it, so each later read counts.

    `kind` is such as `tool`, `mcp`, `skill`, `tool_definitions`, `system`, `thinking`, `text`, `media`, `output` or
    `unattributed`. `name` says which tool, server or skill, and is empty for a kind that has only one row.
    """

    kind: str
    name: str
    tokens: int
    usd: Decimal

    def as_json(self) -> JsonObject:
        return self._asdict()


class Repeated(NamedTuple):
    """Content that entered the context `times` times, such as a file read again. Its cost is part of a `Source`."""

    kind: str
    name: str
    times: int
    tokens: int
    usd: Decimal

    def as_json(self) -> JsonObject:
        return self._asdict()
