"""An audit on one screen, money first."""

from collections.abc import Iterator

from ctxpolicy.audit.result import Audit, Group, Spend
from ctxpolicy.display import counted, money, table, wrapped

FINDINGS_SHOWN = 4


def lines(audit: Audit, everything: bool, by: str | None) -> Iterator[str]:
    totals, lost = audit.totals, audit.lost_usd
    tokens = totals.tokens
    share = f" ({lost / totals.usd:.0%})" if lost and totals.usd else ""
    scope = f"{counted(totals.requests, 'request')} in {counted(audit.conversation_count, 'conversation')}"
    yield f"{money(totals.usd)} spent, {money(lost)}{share} lost to cache misses: {scope}"
    yield (
        f"Tokens: {tokens.read:,} read ({totals.read_share:.0%} of input), {tokens.written:,} written, "
        f"{tokens.uncached:,} uncached, {tokens.output:,} output"
        f" ({money(audit.usd_by_class.get('output', 0))})"
    )
    shown = audit.findings if everything else audit.findings[:FINDINGS_SHOWN]
    for group in shown:
        yield from ("", *_finding(group))
    if len(shown) < len(audit.findings):
        yield from ("", f"... and {counted(len(audit.findings) - len(shown), 'more finding')}; --all shows them.")
    yield from ("", *(line for note in _standing(audit) for line in wrapped(note)))
    if by:
        yield from ("", *_totals(audit, by))
    if audit.requests is not None:
        rows = [
            (row["id"], row["cache"]["cause"], row["cache_read_tokens"], money(row["usd"] or 0))
            for row in audit.requests
        ]
        yield from ("", *table(("request", "cache", "read", "cost"), rows))


def _finding(group: Group) -> Iterator[str]:
    first = group.examples[0]
    lead = money(group.usd) if group.usd else group.severity
    yield f"{lead:>9}  {group.code}{group.path and ' at ' + group.path}, {counted(group.requests, 'request')}"
    place = f" See {first.file}:{first.line}." if first.file else ""
    for text in filter(None, (group.message + place, first.excerpt, f"Fix: {group.remedy}")):
        yield from wrapped(text, 11)


def _standing(audit: Audit) -> Iterator[str]:
    if window := audit.window:
        ledger = window.ledger
        limit = f"of {ledger.window:,} tokens ({ledger.share:.0%})" if ledger.window else "tokens, limit unknown"
        turns = (
            "" if ledger.turns_to_overflow is None else f", room for {counted(ledger.turns_to_overflow, 'more turn')}"
        )
        mostly = f", mostly {window.pressure.replace('_', ' ')}" if window.pressure else ""
        yield f"Window: at most {ledger.occupancy:,} {limit}{mostly}{turns}."
    if stops := [f"{name.replace('_', ' ')} {number:,}" for name, number in audit.stops.items() if number]:
        yield f"Stops and errors: {', '.join(stops)}."
    if audit.diagnostics:
        states = (f"{each.state} {each.requests:,} ({each.with_reads:,} read the cache)" for each in audit.diagnostics)
        yield f"Diagnostics: {', '.join(states)}."
    if compared := audit.prediction.compared:
        right = audit.prediction.hit_or_miss_right
        yield f"The simulator called hit or miss right on {right:,} of {counted(compared, 'request')}."
    if sources := sorted({f"{use.price_source} ({use.price_checked})" for use in audit.models if use.price_source}):
        yield f"Prices: {', '.join(sources)}."
    yield from audit.notices


def _totals(audit: Audit, by: str) -> list[str]:
    spends: dict[str, Spend] = {
        "model": {use.id: use.spend for use in audit.models},
        "day": audit.days,
        "conversation": {each.id: each.spend for each in audit.conversations},
    }[by]
    rows = [
        (name, s.requests, s.tokens.read, s.tokens.written, s.tokens.uncached, s.tokens.output, money(s.usd))
        for name, s in spends.items()
    ]
    return table((by, "requests", "read", "written", "uncached", "output", "cost"), rows)
