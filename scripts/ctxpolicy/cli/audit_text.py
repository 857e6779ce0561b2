"""An audit on one screen, money first."""

from collections.abc import Iterator
from datetime import UTC, datetime

from ctxpolicy.analysis.audit import headline
from ctxpolicy.analysis.audit.finding_result import Onset
from ctxpolicy.analysis.audit.result import Audit, Group, RequestRow, RouteUse, Window
from ctxpolicy.cli.audit_totals import amount, cost_of, is_unpriced, top_sources, totals_table
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.display import counted, money, table, wrapped

FINDINGS_SHOWN = 4
ROUTES_SHOWN = 4


def lines(audit: Audit, everything: bool, by: str | None) -> Iterator[str]:
    totals, figures = audit.totals, audit.totals_json()
    tokens = totals.tokens
    scope = f"{counted(totals.requests, 'request')} in {counted(totals.conversations, 'conversation')}"
    yield f"{headline.spent(figures)}, {headline.lost(figures)}: {scope}"
    output_usd = "" if is_unpriced(totals) else f" ({money(audit.usd_by_class.get('output', 0))})"
    yield (
        f"Tokens: {tokens.read:,} read ({totals.read_share:.0%} of input), {tokens.written:,} written, "
        f"{tokens.uncached:,} uncached, {tokens.output:,} output{output_usd}"
    )
    if saved := headline.saved(figures):
        yield from wrapped(saved)
    if by != "source" and (sources := list(top_sources(audit))):
        yield from ("", *sources)
    # Without prompts or names the routes are only the models.
    if by != "route" and len(audit.routes) > 1 and any(each.named or each.tools is not None for each in audit.routes):
        yield from ("", *_routes(audit, None if everything else ROUTES_SHOWN))
    shown = audit.findings if everything else audit.findings[:FINDINGS_SHOWN]
    # Telemetry puts many calls on one line, and its own viewer finds a call by its id.
    with_ids = any(Unseen.BODY in spot.unseen for spot in audit.blind_spots)
    for group in shown:
        yield from ("", *_finding(group, with_ids))
    if len(shown) < len(audit.findings):
        yield from ("", f"... and {counted(len(audit.findings) - len(shown), 'more finding')}; --all shows them.")
    yield from ("", *(line for note in _standing(audit) for line in wrapped(note)))
    if by:
        yield from ("", *(_routes(audit, None) if by == "route" else totals_table(audit, by)))
    if audit.requests is not None:
        rows = [
            (row.id, row.route or "", cache_cell(row), row.cache_read_tokens, amount(row.usd)) for row in audit.requests
        ]
        yield from ("", *table(("request", "route", "cache", "read", "cost"), rows))


def cache_cell(row: RequestRow) -> str:
    """The cause "none" means that nothing went wrong, which a reader would take for "not cached"."""
    if row.cache.cause != Cause.NONE:
        return row.cache.cause
    return "hit" if row.cache_read_tokens else "-"


def _finding(group: Group, with_id: bool) -> Iterator[str]:
    first = group.examples[0]
    lead = money(group.usd) if group.usd else group.severity
    yield f"{lead:>9}  {group.code}{group.path and ' at ' + group.path}, {counted(group.count, 'request')}"
    where = f"{first.file}:{first.line}"
    if with_id:
        # A call without an id of its own is labelled with its place, and its number on the line.
        where = first.id if first.id.startswith(where) else f"{where}, id {first.id}"
    place = f" See {where}." if first.file else ""
    # Each request had a pause of its own.
    one_of = "The costliest: " if group.cause is Cause.TTL_EXPIRED and group.count > 1 else ""
    onset = group.onset and _onset(group.onset)
    for text in filter(None, (one_of + group.message + place, onset, first.excerpt, f"Fix: {group.remedy}")):
        yield from wrapped(text, 11)


def _onset(onset: Onset) -> str | None:
    time = None if onset.time is None else f"{datetime.fromtimestamp(onset.time, UTC):%Y-%m-%d %H:%M:%S} UTC"
    told = ", ".join(filter(None, (time, onset.file and f"{onset.file}:{onset.line}")))
    return f"First seen at {told}." if told else None


def _routes(audit: Audit, most: int | None) -> Iterator[str]:
    shown = audit.routes[:most]
    for route in shown:
        cost = cost_of(route.spend)
        yield f"{cost:>9}  {route.name} on {route.model or 'no model'}, {counted(route.spend.requests, 'request')}"
        yield from wrapped(" ".join(_about(route)), 11)
    if more := len(audit.routes) - len(shown) + audit.omitted["routes"]:
        yield f"... and {counted(more, 'more route')}; --by route shows them."


def _about(route: RouteUse) -> Iterator[str]:
    if route.unread_usd:
        yield f"{money(route.unread_usd)} lost to unread cache writes."
    if route.lost_usd:
        yield f"{money(route.lost_usd)} lost, most of it to {next(iter(route.causes))}."
    elif route.lost_usd is None:
        yield "Any further loss is unknown." if route.unread_usd else "Loss unknown."
    elif route.unjudged_requests or not route.unread_usd:
        unjudged = route.unjudged_requests
        yield f"Loss unknown for {counted(unjudged, 'request')}." if unjudged else "Nothing lost."
    for gain, loss, usd in (("Saved", "Cost", route.saved_usd), ("Would save", "Would cost", route.would_save_usd)):
        if usd is not None:
            yield f"{gain} {money(usd)}." if usd >= 0 else f"{loss} {money(-usd)} more."
    if route.tools is not None:
        system = f"about {route.system_tokens:,} tokens of" if route.system_tokens else "no"
        yield f"{counted(route.tools, 'tool')}, {system} system prompt."
    if route.example and route.example.file:
        yield f"See {route.example.file}:{route.example.line}."


def _window(window: Window, names_model: bool) -> str:
    ledger = window.ledger
    label = f"Window of {window.model}" if names_model else "Window"
    limit = f"of {ledger.window:,} tokens ({ledger.share:.0%})" if ledger.window else "tokens, limit unknown"
    turns = "" if ledger.turns_to_overflow is None else f", room for {counted(ledger.turns_to_overflow, 'more turn')}"
    mostly = f", mostly {window.pressure.replace('_', ' ')}" if window.pressure else ""
    return f"{label}: at most {ledger.occupancy:,} {limit}{mostly}{turns}."


def _standing(audit: Audit) -> Iterator[str]:
    if audit.window:
        yield _window(audit.window, names_model=len(audit.models) > 1)
    if (tightest := audit.tightest_window) and tightest is not audit.window:
        yield _window(tightest, names_model=True)
    if stops := [f"{name.replace('_', ' ')} {number:,}" for name, number in audit.stops.items() if number]:
        yield f"Stops and errors: {', '.join(stops)}."
    if audit.diagnostics:
        states = (f"{each.state} {each.requests:,} ({each.with_reads:,} read the cache)" for each in audit.diagnostics)
        yield f"Diagnostics: {', '.join(states)}."
    if compared := audit.prediction.compared:
        right = audit.prediction.hit_or_miss_right
        yield f"The simulator called hit or miss right on {right:,} of {counted(compared, 'request')}."
    sources = {f"{use.price_source} ({use.price_checked})" for use in audit.models.values() if use.price_source}
    if sources:
        yield f"Prices: {', '.join(sorted(sources))}."
    yield from audit.notices
