"""What an audit found of each route."""

from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.analysis.audit.json_fields import named_fields
from ctxpolicy.analysis.audit.spend import Loss, Saving, Spend, causes_json
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.jsonvalue import JsonObject


class Place(NamedTuple):
    """Where a request stands in the log."""

    id: str
    file: str
    line: int


class RouteUse(NamedTuple):
    """One feature's traffic. `named` is whether the application gave the name, which another model's route may share.

    `tools` and `system_tokens`, an estimate, are those of `example`, and None in a log without prompts.
    """

    name: str
    model: str
    named: bool
    tools: int | None
    system_tokens: int | None
    example: Place | None
    spend: Spend
    # These are as in `Totals` and `Audit`.
    lost_usd: Decimal | None
    unjudged_requests: int
    causes: dict[Cause, Loss]
    saved_usd: Decimal | None
    would_save_usd: Decimal | None
    # That of its tools, then those of the sentences that its requests share. Empty in a log without prompts.
    signs: tuple[str, ...] = ()
    # Of its requests, those that gave the application no reply.
    failures: int = 0
    keep_alives: int = 0
    # The money of its `cache_never_read` finding, which is no part of `lost_usd`.
    unread_usd: Decimal | None = None

    def as_json(self) -> JsonObject:
        return {
            **named_fields(self, "name", "model", "named", "tools", "system_tokens"),
            "example": self.example and self.example._asdict(),
            **self.spend.as_json(),
            **named_fields(self, "lost_usd", "unjudged_requests", *Saving._fields),
            "causes": causes_json(self.causes),
        }
