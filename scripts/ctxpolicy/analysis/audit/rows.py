"""One request's row, for `--per-request`."""

from decimal import Decimal

from ctxpolicy.analysis.audit.result import CacheUse, RequestRow
from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding
from ctxpolicy.core.usage import Tokens, Usage
from ctxpolicy.wire.converse_terms import own_finding, own_path, own_words


def request_row(
    exchange: Exchange,
    outcome: Outcome,
    usage: Usage | None,
    usd: Decimal | None,
    lost_usd: Decimal,
    findings: tuple[Finding, ...],
) -> RequestRow:
    """`usage` is the recorded one, or else the estimate."""
    calls = [call.tokens for call in usage.calls] if usage else [Tokens()]
    cache = CacheUse(
        cause=outcome.cause,
        path=outcome.path and own_path(outcome.path, exchange.converse),
        predicted_read_tokens=outcome.predicted.read if outcome.predicted else None,
        lost_tokens=outcome.lost_tokens,
        lost_usd=lost_usd,
        change=outcome.change,
        other_causes=list(outcome.others),
        detail=outcome.detail and own_words(outcome.detail, exchange.converse),
        idle_seconds=outcome.idle and round(outcome.idle, 3),
        excerpt=outcome.excerpt,
    )
    return RequestRow(
        id=exchange.id,
        file=exchange.file,
        line=exchange.line,
        conversation=outcome.conversation,
        route=outcome.route.name if outcome.route else None,
        time=exchange.time,
        model=exchange.model,
        status=exchange.status,
        stop_reason=exchange.stop_reason,
        tokens=Tokens._make(map(sum, zip(*calls, strict=True))),
        usd=usd,
        estimated=usage is not None and exchange.usage is None,
        simulated=exchange.simulated,
        cache=cache,
        findings=tuple(own_finding(found, exchange.converse) for found in findings),
    )
