"""Finds a compaction that fired early, because the client took a reply's summed usage for its context."""

from contextlib import suppress

from ctxpolicy.core.jsonvalue import as_count, dig
from ctxpolicy.core.usage import Usage
from ctxpolicy.wire.parsing import Unreadable, parse_json

# A sum of two passes is about twice the context. One turn's tool results hardly add half.
_OVERSTATED = 1.5


def automatic_at(boundary: bytes) -> int:
    """The context that a `compact_boundary` line reports, or 0 if the user asked for the compaction."""
    with suppress(Unreadable):
        line = parse_json(boundary)
        metadata = dig(line, "compactMetadata") or dig(line, "compact_metadata")
        if dig(metadata, "trigger") == "auto":
            return as_count(dig(metadata, "preTokens") or dig(metadata, "pre_tokens"))
    return 0


def overstated_context(usage: Usage) -> int:
    """The real context, if the usage sums several passes to much more; otherwise 0."""
    context = usage.context.prompt
    return context if usage.tokens.prompt >= _OVERSTATED * context else 0


def early_compaction(reported: int, overstated: int) -> tuple[int, int] | None:
    return (reported, overstated) if overstated and reported >= _OVERSTATED * overstated else None
