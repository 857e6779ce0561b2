"""What an audit found. Every list is cut to a fixed length, so the result is small for a log of any size.

Its parts are defined in the modules beside this one, and can all be imported from here.
"""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.analysis.audit.blind_spots import BlindSpot
from ctxpolicy.analysis.audit.breakdown_result import Breakdowns, Subtotal
from ctxpolicy.analysis.audit.conversation_result import Conversation, Miss, Point
from ctxpolicy.analysis.audit.finding_result import Example, Group
from ctxpolicy.analysis.audit.json_fields import iso_time, named_fields
from ctxpolicy.analysis.audit.model_result import Extremes, ModelUse, Window
from ctxpolicy.analysis.audit.request_result import CacheUse, RequestRow
from ctxpolicy.analysis.audit.route_result import Place, RouteUse
from ctxpolicy.analysis.audit.source_result import Repeated, Source
from ctxpolicy.analysis.audit.spend import Loss, Saving, Spend, Totals, causes_json, tokens_json
from ctxpolicy.cache.outcome import Unknown
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.display import json_data
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.readers import Log, Problem

__all__ = [
    "FORMAT_VERSION",
    "Audit",
    "Breakdowns",
    "CacheUse",
    "Conversation",
    "Diagnostics",
    "Example",
    "Extremes",
    "Group",
    "Loss",
    "Miss",
    "ModelUse",
    "Place",
    "Point",
    "Prediction",
    "ReadingSummary",
    "Repeated",
    "RequestRow",
    "RouteUse",
    "Saving",
    "Source",
    "Spend",
    "Subtotal",
    "Totals",
    "Window",
    "iso_time",
    "tokens_json",
]

FORMAT_VERSION = 1


class Prediction(NamedTuple):
    """Of the requests with recorded usage and a cache to predict: hit or miss right, and tokens read within 5%."""

    compared: int = 0
    hit_or_miss_right: int = 0
    within_5_percent: int = 0


class Diagnostics(NamedTuple):
    """How many responses had each diagnostic state, and of those how many read from the cache by their usage."""

    state: str
    requests: int
    with_reads: int
    reading: str


@dataclass
class ReadingSummary:
    """What could not be read, and what was passed over. `problem_count` counts on where `problems` is cut short."""

    files: int = 0
    problems: list[Problem] = field(default_factory=list)
    problem_count: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    warnings: list[JsonObject] = field(default_factory=list)
    # All of that as lines of text, which the commands print on standard error.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, log: Log | None) -> "ReadingSummary":
        if log is None:
            return cls()
        warnings = log.as_json().get("warnings", [])
        return cls(len(log.files), log.problems, log.problem_count, dict(log.skipped), warnings, log.notes())

    def as_json(self) -> JsonObject:
        document = {
            "problems": [each._asdict() for each in self.problems],
            **named_fields(self, "problem_count", "skipped"),
        }
        return document | {"warnings": self.warnings} if self.warnings else document


class Audit(NamedTuple):
    """`conversations` and `days` hold the costliest and the latest; `omitted` counts what each list left out."""

    spend: Spend
    # Usage that a Claude Code stream totals without listing the calls. It is not part of `totals`.
    unlisted: Spend
    usd_by_class: dict[str, Decimal]
    causes: dict[Cause, Loss]
    findings: tuple[Group, ...]
    # refusals, truncations, overflow_stops, rate_limited, too_long, other_errors
    stops: dict[str, int]
    diagnostics: tuple[Diagnostics, ...]
    diagnostics_qualifiers: str
    prediction: Prediction
    # The fullest prompt of the costliest model, from which a policy is drafted unless another model is named.
    window: Window | None
    # By id, the costliest first.
    models: dict[str, ModelUse]
    # The costliest first.
    routes: tuple[RouteUse, ...]
    saving: Saving
    days: dict[str, Spend]
    conversations: tuple[Conversation, ...]
    conversation_count: int
    # The most conversations that sent a request in one clock minute.
    peak_concurrency: int
    start: float | None
    end: float | None
    # "claude-code" if every request came from it: the user then has settings and habits, and no request code.
    client: str | None
    reading: ReadingSummary
    notices: tuple[str, ...]
    omitted: dict[str, int]
    # Requests whose loss the log cannot show, by reason. `notices` says the same in words.
    unjudged: dict[Unknown, int]
    # Requests without a time whose unmarked repeat is counted, which makes the loss an upper bound.
    untimed_losses: int
    # One row a request, only when asked for. This alone grows with the log.
    requests: list[RequestRow] | None = None
    # How many keys its traces were recorded under. With several, the loss may be wrong.
    hash_keys: int = 0
    # As in `Totals`.
    simulated: int = 0
    # What each kind of log left out. `notices` says the same in words.
    blind_spots: tuple[BlindSpot, ...] = ()
    # What the money was spent on, and what was paid for more than once. The costliest first.
    sources: tuple[Source, ...] = ()
    repeats: tuple[Repeated, ...] = ()
    # These are as in `Breakdowns`.
    projects: tuple[Subtotal, ...] = ()
    agents: tuple[Subtotal, ...] = ()
    weeks: tuple[Subtotal, ...] = ()
    users: tuple[Subtotal, ...] = ()

    @property
    def by(self) -> Breakdowns:
        return Breakdowns(self.sources, self.projects, self.agents, self.weeks, self.users)

    @property
    def totals(self) -> Totals:
        unjudged = sum(self.unjudged.values())
        lost_usd = sum((loss.usd for loss in self.causes.values()), Decimal())
        return Totals(
            **vars(self.spend),
            lost_usd=lost_usd if unjudged < self.spend.requests else None,
            unjudged_requests=unjudged,
            conversations=self.conversation_count,
            simulated=self.simulated,
            **self.saving._asdict(),
        )

    @property
    def input_usd(self) -> Decimal:
        return sum((self.usd_by_class[name] for name in ("uncached", "read", "write_5m", "write_1h")), Decimal())

    @property
    def tightest_window(self) -> Window | None:
        """The prompt that came closest to its model's limit."""
        windows = (use.window for use in self.models.values() if use.window)
        return max(windows, key=lambda each: (each.ledger.share or 0, each.ledger.occupancy), default=None)

    @property
    def has_errors(self) -> bool:
        return any(group.severity == "error" for group in self.findings)

    def totals_json(self) -> JsonObject:
        """The part of `as_json` that a headline is made from."""
        figures = {"totals": self.totals.as_json(), "unjudged": self.unjudged, "untimed_losses": self.untimed_losses}
        unread = sum(group.usd or 0 for group in self.findings if group.code == "cache_never_read")
        return figures | ({"unread_writes_usd": unread} if unread else {})

    def as_json(self) -> JsonObject:
        document = {
            "format_version": FORMAT_VERSION,
            **self.totals_json(),
            "unlisted": self.unlisted.as_json(),
            "usd_by_class": self.usd_by_class,
            "causes": causes_json(self.causes),
            "findings": [group.as_json() for group in self.findings],
            "stops": self.stops,
            "diagnostics": {
                "states": [state._asdict() for state in self.diagnostics],
                "qualifiers": self.diagnostics_qualifiers,
            },
            "prediction": self.prediction._asdict(),
            "window": self.window and self.window.as_json(),
            "models": {name: use.as_json() for name, use in self.models.items()},
            "routes": [route.as_json() for route in self.routes],
            "days": {day: spend.as_json() for day, spend in self.days.items()},
            "by": self.by.as_json(),
            "repeats": [repeat.as_json() for repeat in self.repeats],
            "conversations": [conversation.as_json() for conversation in self.conversations],
            "peak_concurrency": self.peak_concurrency,
            "start": iso_time(self.start),
            "end": iso_time(self.end),
            "client": self.client,
            "reading": {"files": self.reading.files, **self.reading.as_json()} if self.reading.files else {},
            "notices": list(self.notices),
            "omitted": self.omitted,
        }
        if self.blind_spots:
            document["coverage"] = [spot.as_json() for spot in self.blind_spots]
        if self.requests is not None:
            document["requests"] = [row.as_json() for row in self.requests]
        return json_data(document)
