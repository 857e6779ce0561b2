"""What an audit found of each request, where it is asked to list them."""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.analysis.audit.json_fields import iso_time, named_fields
from ctxpolicy.analysis.audit.spend import TokensByApiName, tokens_json
from ctxpolicy.core.causes import Cause, ChangeKind
from ctxpolicy.core.findings import Finding
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.usage import Tokens


class CacheUse(NamedTuple):
    """What the cache did with one request. `excerpt` is prompt text, present only when asked for."""

    cause: Cause
    path: str | None
    predicted_read_tokens: int | None
    lost_tokens: int
    lost_usd: Decimal
    change: ChangeKind | None
    other_causes: list[Cause]
    detail: str | None
    idle_seconds: float | None
    excerpt: str | None

    def as_json(self) -> JsonObject:
        return {key: value for key, value in self._asdict().items() if key != "excerpt" or value is not None}


@dataclass
class RequestRow(TokensByApiName):
    """One request. `tokens` are those of all its model calls, and `estimated` where it has no recorded usage."""

    id: str
    file: str
    line: int
    conversation: str
    route: str | None
    time: float | None
    model: str | None
    status: int | None
    stop_reason: str | None
    tokens: Tokens
    usd: Decimal | None
    estimated: bool
    simulated: bool
    cache: CacheUse
    findings: tuple[Finding, ...]

    def as_json(self) -> JsonObject:
        return {
            **named_fields(self, "id", "file", "line", "conversation", "route"),
            "time": iso_time(self.time),
            **named_fields(self, "model", "status", "stop_reason"),
            **tokens_json(self.tokens),
            **named_fields(self, "usd", "estimated", "simulated"),
            "cache": self.cache.as_json(),
            "findings": [finding.as_json() for finding in self.findings],
        }
