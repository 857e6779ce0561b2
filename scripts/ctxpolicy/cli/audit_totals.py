"""Where the money went, as text: the costliest sources in a few lines, and the tables of `audit --by`."""

from collections.abc import Iterator
from decimal import Decimal

from ctxpolicy.analysis.audit.result import Audit, Repeated, Source, Spend, Subtotal
from ctxpolicy.core.display import counted, money, table, wrapped

SOURCES_SHOWN = 5
REPEATS_SHOWN = 2
_SPEND_COLUMNS = ("requests", "read", "written", "uncached", "output", "cost")
_KIND_IN_WORDS = {"mcp": "MCP server", "system": "system prompt"}


def is_unpriced(spend: Spend) -> bool:
    return spend.unpriced_requests > 0 and not spend.usd


def amount(usd: Decimal | None) -> str:
    return "unknown" if usd is None else money(usd)


def cost_of(spend: Spend) -> str:
    """Requests that were only estimated, in a log where others have usage, are not in the bill and were not free."""
    is_left_out = spend.estimated_requests > 0 and not any(spend.tokens)
    return amount(None if is_unpriced(spend) or is_left_out else spend.usd)


def top_sources(audit: Audit) -> Iterator[str]:
    paid = [source for source in audit.sources if source.usd]
    # A log without content shows only the output apart, which the line of tokens already prices.
    if any(source.kind not in ("unattributed", "output") for source in paid):
        parts = [f"{_called(each)} {money(each.usd)} ({_share(each.usd, audit)})" for each in paid[:SOURCES_SHOWN]]
        if rest := paid[SOURCES_SHOWN:]:
            parts.append(f"{len(rest):,} more {money(sum(each.usd for each in rest))} (--by source)")
        yield from wrapped(f"Spent on: {', '.join(parts)}.")
    if repeats := [repeat for repeat in audit.repeats if repeat.usd][:REPEATS_SHOWN]:
        parts = [f"{_called(each)} {counted(each.times, 'time')}, {money(each.usd)}" for each in repeats]
        yield from wrapped(f"Repeated: {'; '.join(parts)}.")


def totals_table(audit: Audit, by: str) -> list[str]:
    if by == "source":
        return _sources(audit)
    if by == "conversation":
        rows = [(each.title, *_cells(each.spend), each.id) for each in audit.conversations]
        return table((by, *_SPEND_COLUMNS, "id"), rows)
    if by in ("model", "day"):
        spends = audit.days if by == "day" else {use.id: use.spend for use in audit.models.values()}
        return table((by, *_SPEND_COLUMNS), [(name, *_cells(spend)) for name, spend in spends.items()])
    subtotals: tuple[Subtotal, ...] = getattr(audit.by, by)
    header = ("week of" if by == "week" else by, *_SPEND_COLUMNS, "lost")
    return table(header, [(row.name, *_cells(row.spend), _lost(row)) for row in subtotals])


def _sources(audit: Audit) -> list[str]:
    if not audit.sources:
        return ["No cost in this log could be charged to a source."]
    # Without a price there are tokens, and no money to divide.
    rows = [
        (
            _called(each),
            each.tokens,
            *((money(each.usd), _share(each.usd, audit)) if audit.spend.usd else ("unknown", "")),
        )
        for each in audit.sources
    ]
    lines = table(("source", "tokens", "cost", "share"), rows)
    if audit.repeats:
        repeats = [(_called(each), each.times, each.tokens, amount(each.usd or None)) for each in audit.repeats]
        lines += ["", *table(("repeated", "times", "tokens", "cost"), repeats)]
    return lines


def _called(part: Source | Repeated) -> str:
    kind = _KIND_IN_WORDS.get(part.kind, part.kind.replace("_", " "))
    return kind if part.name in ("", part.kind, kind) else f"{kind} {part.name}"


def _share(usd: Decimal, audit: Audit) -> str:
    return f"{usd / (audit.spend.usd or 1):.0%}"


def _cells(spend: Spend) -> tuple[object, ...]:
    tokens = spend.tokens
    return spend.requests, tokens.read, tokens.written, tokens.uncached, tokens.output, cost_of(spend)


def _lost(row: Subtotal) -> str:
    if not row.unjudged_requests:
        return amount(row.lost_usd)
    return f"at least {money(row.lost_usd)}" if row.lost_usd else "unknown"
