"""The bill by source, project, type of agent, week and user."""

from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.analysis.audit.json_fields import named_fields
from ctxpolicy.analysis.audit.source_result import Source
from ctxpolicy.analysis.audit.spend import Spend
from ctxpolicy.core.jsonvalue import JsonObject

# The row of the requests that lack the label, and the last row, of all the names that have none of their own.
NOT_RECORDED = "not recorded"
OTHER = "other"


class Subtotal(NamedTuple):
    """The requests of one project, type of agent, week or user. A week is named by its Monday, in UTC."""

    name: str
    spend: Spend
    # These are as in `Totals`.
    lost_usd: Decimal | None
    unjudged_requests: int

    def as_json(self) -> JsonObject:
        return {"name": self.name, **self.spend.as_json(), **named_fields(self, "lost_usd", "unjudged_requests")}


class Breakdowns(NamedTuple):
    """The bill, divided in five ways. Weeks are in order of time, and the others have the costliest first."""

    source: tuple[Source, ...]
    project: tuple[Subtotal, ...]
    agent: tuple[Subtotal, ...]
    week: tuple[Subtotal, ...]
    user: tuple[Subtotal, ...]

    def as_json(self) -> JsonObject:
        return {name: [row.as_json() for row in rows] for name, rows in self._asdict().items()}
