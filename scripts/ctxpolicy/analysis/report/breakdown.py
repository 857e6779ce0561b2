"""Where the money went, as rows for both reports. Evidence from an earlier release has fewer of them."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import count
from typing import NamedTuple

from ctxpolicy.analysis.audit.breakdown_result import NOT_RECORDED
from ctxpolicy.analysis.report import figures
from ctxpolicy.analysis.report.figures import Figure
from ctxpolicy.core.jsonvalue import JsonObject

_NAMED_BY_CONVERSATION = ("model", "project", "agent", "user")
_KIND_IN_WORDS = {"mcp": "MCP server", "system": "system prompt", "preamble": "system prompt and tools"}
_NO_MISS = ("none", "cold_start")


class Part(NamedTuple):
    """A part of the bill or of the loss. `times` is how often it happened, where that is counted."""

    name: str
    kind: str
    tokens: int | None
    cost: Figure
    times: int | None = None


class Row(NamedTuple):
    """`lost` is None where the audit does not divide the loss in this way."""

    name: str
    requests: int
    read_share: Figure
    cost: Figure
    lost: Figure | None


class Selection(NamedTuple):
    """The listed conversations behind one total, by their places in the list. Its `anchor` holds no user's text."""

    anchor: str
    members: list[int]


def token_classes(audit: JsonObject) -> list[Part]:
    totals = audit["totals"]
    classes = {
        "read": ("Read from the cache", totals["cache_read_tokens"]),
        "write_5m": ("Written for 5 minutes", totals["cache_write_tokens"] - totals["cache_write_1h_tokens"]),
        "write_1h": ("Written for 1 hour", totals["cache_write_1h_tokens"]),
        "uncached": ("Uncached input", totals["input_tokens"]),
        "output": ("Output", totals["output_tokens"]),
        "web_search": ("Web searches", None),
    }
    return _costliest_first(
        Part(name, "", tokens, figures.part_cost(usd, tokens or 0, totals))
        for key, (name, tokens) in classes.items()
        if float(usd := audit["usd_by_class"].get(key, 0)) or tokens
    )


def sources(audit: JsonObject) -> list[Part]:
    """Empty for a log that shows only its output apart, since the kinds of token then say more."""
    entries = audit.get("by", {}).get("source", [])
    is_telling = any(entry["kind"] not in ("unattributed", "output") for entry in entries)
    return parts(entries, audit["totals"]) if is_telling else []


def parts(entries: list[JsonObject], totals: JsonObject) -> list[Part]:
    """Of the audit's sources or its repeats."""
    found = []
    for entry in entries:
        kind = _KIND_IN_WORDS.get(entry["kind"], entry["kind"].replace("_", " "))
        cost = figures.part_cost(entry["usd"], entry["tokens"], totals)
        is_named = entry["name"] and entry["name"] != entry["kind"]
        name, kind = (entry["name"], kind) if is_named else (kind[:1].upper() + kind[1:], "")
        found.append(Part(name, kind, entry["tokens"], cost, entry.get("times")))
    return _costliest_first(found)


def causes(audit: JsonObject) -> list[Part]:
    totals = audit["totals"]
    return _costliest_first(
        Part(name, "", lost["lost_tokens"], figures.part_cost(lost["usd"], lost["lost_tokens"], totals), lost["count"])
        for name, lost in audit["causes"].items()
        if name not in _NO_MISS
    )


def groups(audit: JsonObject) -> dict[str, list[Row]]:
    """By what the spend is divided. A division into one part would only repeat the total, and is left out."""
    by, routes = audit.get("by", {}), audit.get("routes", [])
    # With one route for each model, the two tables would hold the same figures.
    routes_are_models = sorted(route["model"] for route in routes) == sorted(audit["models"])
    models = {} if routes_are_models else audit["models"]
    entries = {
        "route": [route | {"name": _route_name(route["name"], route["model"], audit)} for route in routes],
        "model": [spend | {"name": name} for name, spend in models.items()],
        **{name: by.get(name, []) for name in ("project", "agent", "user", "week")},
        "day": [spend | {"name": day} for day, spend in sorted(audit["days"].items())],
    }
    return {name: [_row(each, audit["totals"]) for each in rows] for name, rows in entries.items() if len(rows) > 1}


def selections(audit: JsonObject, divided: dict[str, list[Row]]) -> dict[tuple[str, str], Selection]:
    """By division and name, for each total that has a listed conversation behind it."""
    members: dict[tuple[str, str], list[int]] = {}
    for place, conversation in enumerate(audit["conversations"]):
        for key in dict.fromkeys(_belongs_to(conversation, audit)):
            members.setdefault(key, []).append(place)
    shown = [(division, row.name) for division, rows in divided.items() for row in rows]
    shown += [("cause", cause.name) for cause in causes(audit)]
    numbers = count(1)
    return {key: Selection(f"only-{next(numbers)}", members[key]) for key in shown if key in members}


def worst_misses(audit: JsonObject) -> list[JsonObject]:
    """Those of every listed conversation, the costliest first. `place` is the conversation's in the list."""
    misses = [
        miss | {"place": place}
        for place, conversation in enumerate(audit["conversations"])
        for miss in conversation.get("worst_misses", ())
    ]
    return sorted(misses, key=lambda miss: -float(miss["lost_usd"] or 0))


def _belongs_to(conversation: JsonObject, audit: JsonObject) -> Iterator[tuple[str, str]]:
    if route := conversation.get("route"):
        yield "route", _route_name(route, conversation["model"], audit)
    for division in _NAMED_BY_CONVERSATION:
        yield division, conversation.get(division) or NOT_RECORDED
    for miss in (*conversation.get("worst_misses", ()), *conversation.get("timeline", ())):
        yield "cause", miss["cause"]
    if conversation["start"] and conversation["end"]:
        for day in audit["days"]:
            if conversation["start"][:10] <= day <= conversation["end"][:10]:
                yield "day", day
                yield "week", _monday(date.fromisoformat(day))


def _route_name(name: str, model: str, audit: JsonObject) -> str:
    return f"{name} on {model}" if len(audit["models"]) > 1 else name


def _monday(day: date) -> str:
    return (day - timedelta(days=day.weekday())).isoformat()


def _row(spend: JsonObject, totals: JsonObject) -> Row:
    lost = figures.loss(spend, totals) if "lost_usd" in spend else None
    return Row(spend["name"], spend["requests"], figures.read_share(spend), figures.cost(spend), lost)


def _costliest_first(found: Iterable[Part]) -> list[Part]:
    return sorted(found, key=lambda part: (-(part.cost.value or 0), -(part.tokens or 0)))
