"""What an audit found of each conversation."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.analysis.audit.json_fields import iso_time, named_fields
from ctxpolicy.analysis.audit.spend import Spend, tokens_json
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.ledger import Ledger
from ctxpolicy.core.usage import Tokens

MAIN_AGENT = "main"


class Point(NamedTuple):
    """A run of `requests` from the one at `number` on: summed tokens, the largest prompt, the worst miss."""

    number: int
    requests: int
    time: float | None
    tokens: Tokens
    occupancy: int
    cause: Cause
    lost_usd: Decimal


class Miss(NamedTuple):
    """One request that lost money, and where it stands in the log. The loss is `estimated` if it has no usage."""

    id: str
    file: str
    line: int
    time: float | None
    cause: Cause
    lost_usd: Decimal
    estimated: bool = False

    def as_json(self) -> JsonObject:
        return self._asdict() | {"time": iso_time(self.time)}


class Conversation(NamedTuple):
    id: str
    model: str
    spend: Spend
    misses: int
    lost_usd: Decimal
    start: float | None
    end: float | None
    compactions: int
    # At its fullest prompt.
    ledger: Ledger
    timeline: tuple[Point, ...] = ()
    # Of its requests without usage. As with `Spend`, `lost_usd` repeats this only where a whole log has none.
    estimated_lost_usd: Decimal = Decimal()
    # Where its requests differ in one of these, the one on which most was spent.
    project: str | None = None
    agent: str | None = None
    user: str | None = None
    route: str | None = None
    # The costliest first.
    worst_misses: tuple[Miss, ...] = ()

    @property
    def title(self) -> str:
        """What to call it before a person: its project, or else its id, with any subagent and its start in UTC."""
        name = self.project or self.id
        if self.agent and self.agent != MAIN_AGENT:
            name += f" ({self.agent})"
        return name if self.start is None else f"{name}, {datetime.fromtimestamp(self.start, UTC):%Y-%m-%d %H:%M}"

    def as_json(self) -> JsonObject:
        document = {
            **named_fields(self, "id", "title", "project", "agent", "user", "route", "model"),
            **self.spend.as_json(),
            **named_fields(self, "misses", "lost_usd"),
            "worst_misses": [miss.as_json() for miss in self.worst_misses],
            "start": iso_time(self.start),
            "end": iso_time(self.end),
            "compactions": self.compactions,
            "window": self.ledger.as_json(),
        }
        if self.timeline:
            document["timeline"] = [
                point._asdict() | {"time": iso_time(point.time), "tokens": tokens_json(point.tokens)}
                for point in self.timeline
            ]
        return document
