"""An audit's findings, in groups."""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.analysis.audit.json_fields import iso_time, named_fields
from ctxpolicy.analysis.audit.remedies import Circumstance
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.findings import Severity
from ctxpolicy.core.jsonvalue import JsonObject


class Example(NamedTuple):
    """One request that drew a finding. `excerpt` is prompt text, present only when asked for."""

    id: str
    file: str
    line: int
    conversation: str
    path: str
    excerpt: str | None = None


class Onset(NamedTuple):
    """The first request that drew a finding."""

    time: float | None
    file: str
    line: int


@dataclass
class Group:
    """Findings that are alike, on `count` requests. `path` and `message` are those of the costliest example."""

    code: str
    severity: Severity
    path: str
    message: str
    remedy: str
    source: str
    usd: Decimal | None
    examples: tuple[Example, ...]
    count: int
    # For cache misses only. The JSON shows them through `code` and `remedy`.
    cause: Cause | None
    circumstance: Circumstance | None
    # Only where the log ran for a good while without the finding.
    onset: Onset | None = None

    def as_json(self) -> JsonObject:
        examples = [
            {key: value for key, value in each._asdict().items() if value is not None} for each in self.examples
        ]
        document = named_fields(self, "code", "severity", "path", "message", "remedy", "source", "usd")
        document |= {"examples": examples, "count": self.count}
        if self.onset:
            document["onset"] = self.onset._asdict() | {"time": iso_time(self.onset.time)}
        return document
