"""The total that Claude Code writes as it ends: `cost-state` in a transcript, and `result` in stream-json."""

from contextlib import suppress

from ctxpolicy.core.jsonvalue import as_count, as_object, as_text, dig
from ctxpolicy.readers.formats.claude_code.outset import tail_of
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.parsing import Unreadable, parse_object
from ctxpolicy.wire.reading import Reading

_COUNTS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")


def note_own_total(source: Source, reading: Reading) -> None:
    """Only the file's end is looked at: a total further up does not cover the calls below it."""
    tail = tail_of(source)
    if (found := tail.rfind(b'"modelUsage"')) < 0:
        return
    # The scan reports a damaged line.
    with suppress(Unreadable):
        line = parse_object(tail[tail.rfind(b"\n", 0, found) + 1 :].partition(b"\n")[0])
        if line.get("type") in ("cost-state", "result"):
            models = as_object(line.get("modelUsage")).values()
            tokens = sum(as_count(dig(totals, name)) for totals in models for name in _COUNTS)
            session = as_text(line.get("sessionId") or line.get("session_id"))
            reading.client_totals.add_total(session, line.get("totalCostUSD", line.get("total_cost_usd")), tokens)
