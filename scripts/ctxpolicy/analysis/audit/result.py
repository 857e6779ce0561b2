"""What an audit found. Every list is cut to a fixed length, so the result is small for a log of any size."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import reduce
from operator import add
from typing import NamedTuple

from ctxpolicy.analysis.audit.blind_spots import BlindSpot
from ctxpolicy.analysis.audit.remedies import Circumstance
from ctxpolicy.cache.outcome import Unknown
from ctxpolicy.core.causes import Cause, ChangeKind
from ctxpolicy.core.display import json_data
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, Severity
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.ledger import Ledger
from ctxpolicy.core.usage import Tokens
from ctxpolicy.readers import Log, Problem

FORMAT_VERSION = 1
NO_TOKENS = Tokens()


class _TokensByApiName:
    """Gives a result's `tokens` the names that they have in the JSON. `input_tokens` are the uncached ones."""

    tokens: Tokens

    @property
    def input_tokens(self) -> int:
        return self.tokens.uncached

    @property
    def cache_read_tokens(self) -> int:
        return self.tokens.read

    @property
    def cache_write_tokens(self) -> int:
        return self.tokens.written

    @property
    def cache_write_1h_tokens(self) -> int:
        return self.tokens.write_1h

    @property
    def output_tokens(self) -> int:
        return self.tokens.output


@dataclass
class Spend(_TokensByApiName):
    """`tokens` and `usd` are recorded usage, and `usd` leaves out the unpriced requests.

    Requests without usage are estimated apart. Only where a whole log has no usage do `tokens` and `usd` repeat that.
    """

    requests: int = 0
    tokens: Tokens = NO_TOKENS
    usd: Decimal = Decimal()
    web_searches: int = 0
    estimated_requests: int = 0
    estimated_usd: Decimal = Decimal()
    unpriced_requests: int = 0
    estimated_tokens: Tokens = NO_TOKENS

    @classmethod
    def total(cls, parts: Iterable["Spend"]) -> "Spend":
        return reduce(cls.plus, parts, cls())

    def plus(self, other: "Spend") -> "Spend":
        if not self.requests and self == _NO_SPEND:
            return other
        return Spend(
            requests=self.requests + other.requests,
            tokens=Tokens._make(map(add, self.tokens, other.tokens)),
            usd=self.usd + other.usd,
            web_searches=self.web_searches + other.web_searches,
            estimated_requests=self.estimated_requests + other.estimated_requests,
            estimated_usd=self.estimated_usd + other.estimated_usd,
            unpriced_requests=self.unpriced_requests + other.unpriced_requests,
            estimated_tokens=Tokens._make(map(add, self.estimated_tokens, other.estimated_tokens)),
        )

    @property
    def weight(self) -> tuple[Decimal, int]:
        """What to rank by: the cost, and tokens where there is no price."""
        return self.usd + self.estimated_usd, self.tokens.prompt + self.estimated_tokens.prompt

    @property
    def read_share(self) -> float:
        return self.tokens.read / (self.tokens.prompt or 1)

    def as_json(self) -> JsonObject:
        return {
            "requests": self.requests,
            **tokens_json(self.tokens),
            **_fields(self, "web_searches", "usd", "estimated_requests", "estimated_usd", "unpriced_requests"),
        }


_NO_SPEND = Spend()


class Saving(NamedTuple):
    """What a guard wrote on a trace's lines, summed. None where no line states one. A loss is negative."""

    saved_usd: Decimal | None = None
    would_save_usd: Decimal | None = None

    @classmethod
    def of(cls, exchange: Exchange) -> "Saving":
        stated = (exchange.saved_usd, exchange.would_save_usd)
        return cls._make(None if usd is None else Decimal(str(usd)) for usd in stated)

    def plus(self, other: "Saving") -> "Saving":
        pairs = zip(self, other, strict=True)
        return Saving._make(ours if theirs is None else theirs + (ours or 0) for ours, theirs in pairs)


@dataclass(kw_only=True)
class Totals(Spend):
    # None where no request could be judged, since zero would read as nothing lost.
    lost_usd: Decimal | None
    unjudged_requests: int
    conversations: int
    # How many of `requests` a simulated API answered.
    simulated: int = 0
    # As in `Saving`.
    saved_usd: Decimal | None = None
    would_save_usd: Decimal | None = None

    def as_json(self) -> JsonObject:
        own = ("lost_usd", "unjudged_requests", "conversations", "simulated", *Saving._fields)
        return super().as_json() | _fields(self, *own)


@dataclass
class Loss:
    """How many requests had one cache cause, the tokens they could have read, and what paying for those again cost."""

    count: int = 0
    lost_tokens: int = 0
    usd: Decimal = Decimal()


class Example(NamedTuple):
    """One request that drew a finding. `excerpt` is prompt text, present only when asked for."""

    id: str
    file: str
    line: int
    conversation: str
    path: str
    excerpt: str | None = None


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

    def as_json(self) -> JsonObject:
        examples = [
            {key: value for key, value in each._asdict().items() if value is not None} for each in self.examples
        ]
        document = _fields(self, "code", "severity", "path", "message", "remedy", "source", "usd")
        return document | {"examples": examples, "count": self.count}


class Window(NamedTuple):
    """The ledger of one prompt, and its tokens by kind, largest first.

    The kinds are `tool_definitions`, `system` and `exchange.CONTENT_KINDS`; a transcript shows the first two only
    together, as `preamble`, and a trace of counts shows the rest only as `history`. `pressure` is the largest kind
    and `remedy` what reduces it.
    """

    model: str
    conversation: str
    request_id: str
    tokens: Tokens
    ledger: Ledger
    estimated: bool
    fills: dict[str, int]
    pressure: str | None
    remedy: str | None

    def as_json(self) -> JsonObject:
        document = self._asdict() | self.ledger.as_json() | {"tokens": tokens_json(self.tokens)}
        del document["ledger"]
        return document


class Point(NamedTuple):
    """A run of `requests` from the one at `number` on: summed tokens, the largest prompt, the worst miss."""

    number: int
    requests: int
    time: float | None
    tokens: Tokens
    occupancy: int
    cause: Cause
    lost_usd: Decimal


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

    def as_json(self) -> JsonObject:
        document = {
            **_fields(self, "id", "model"),
            **self.spend.as_json(),
            **_fields(self, "misses", "lost_usd"),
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


class Extremes(NamedTuple):
    """The most that any one conversation reached of each measure."""

    turns: int = 0
    seconds: float = 0
    usd: Decimal = Decimal()
    compactions: int = 0


class ModelUse(NamedTuple):
    """`window` is the model's fullest prompt and `sample` that exchange, with its body. JSON leaves the body out."""

    id: str
    spend: Spend
    price_source: str | None
    price_checked: str | None
    price_doubt: str | None
    # The busiest clock minute, without cache reads, as the rate limiter counts. None in a log without times.
    peak_input_tokens_per_minute: int | None
    largest_output: int
    extremes: Extremes
    window: Window | None
    sample: Exchange | None

    def as_json(self) -> JsonObject:
        sent_with = ("provider", "api_version", "betas", "client")
        return {
            **self.spend.as_json(),
            "price": {"source": self.price_source, "checked": self.price_checked, "doubt": self.price_doubt},
            **_fields(self, "peak_input_tokens_per_minute", "largest_output"),
            "most_in_one_conversation": self.extremes._asdict(),
            "window": self.window and self.window.as_json(),
            **{name: getattr(self.sample, name, None) for name in sent_with},
        }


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

    def as_json(self) -> JsonObject:
        return {
            **_fields(self, "name", "model", "named", "tools", "system_tokens"),
            "example": self.example and self.example._asdict(),
            **self.spend.as_json(),
            **_fields(self, "lost_usd", "unjudged_requests", *Saving._fields),
            "causes": _causes_json(self.causes),
        }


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
class RequestRow(_TokensByApiName):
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
            **_fields(self, "id", "file", "line", "conversation", "route"),
            "time": iso_time(self.time),
            **_fields(self, "model", "status", "stop_reason"),
            **tokens_json(self.tokens),
            **_fields(self, "usd", "estimated", "simulated"),
            "cache": self.cache.as_json(),
            "findings": [finding.as_json() for finding in self.findings],
        }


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
        document = {"problems": [each._asdict() for each in self.problems], **_fields(self, "problem_count", "skipped")}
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
    def tightest_window(self) -> Window | None:
        """The prompt that came closest to its model's limit."""
        windows = (use.window for use in self.models.values() if use.window)
        return max(windows, key=lambda each: (each.ledger.share or 0, each.ledger.occupancy), default=None)

    @property
    def has_errors(self) -> bool:
        return any(group.severity == "error" for group in self.findings)

    def totals_json(self) -> JsonObject:
        """The part of `as_json` that a headline is made from."""
        return {"totals": self.totals.as_json(), "unjudged": self.unjudged, "untimed_losses": self.untimed_losses}

    def as_json(self) -> JsonObject:
        document = {
            "format_version": FORMAT_VERSION,
            **self.totals_json(),
            "unlisted": self.unlisted.as_json(),
            "usd_by_class": self.usd_by_class,
            "causes": _causes_json(self.causes),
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


def _fields(result: object, *names: str) -> JsonObject:
    return {name: getattr(result, name) for name in names}


def _causes_json(causes: dict[Cause, Loss]) -> JsonObject:
    return {cause: dict(vars(loss)) for cause, loss in causes.items()}


def tokens_json(tokens: Tokens) -> JsonObject:
    return {
        "input_tokens": tokens.uncached,
        "cache_read_tokens": tokens.read,
        "cache_write_tokens": tokens.written,
        "cache_write_1h_tokens": tokens.write_1h,
        "output_tokens": tokens.output,
    }


def iso_time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
