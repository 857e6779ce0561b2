"""Why an audit's cost or loss may not be the whole of it. A gate passes on neither figure while there is a reason."""

from collections.abc import Iterator

from ctxpolicy.analysis.audit.result import Audit
from ctxpolicy.analysis.audit.summary import WHY_UNKNOWN
from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.display import counted


def cost_gaps(audit: Audit) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_cost_gaps(audit)))


def loss_gaps(audit: Audit) -> tuple[str, ...]:
    """They include those of the cost, since a request that is missing from the bill is missing from the loss."""
    return tuple(dict.fromkeys((*_cost_gaps(audit), *_loss_gaps(audit))))


def _cost_gaps(audit: Audit) -> Iterator[str]:
    spend = audit.spend
    if problems := audit.reading.problem_count:
        yield counted(problems, "unreadable line or file", "unreadable lines or files")
    if unpriced := spend.unpriced_requests + audit.unlisted.unpriced_requests:
        yield _requests_with(unpriced, WHY_UNKNOWN["no_price"][0])
    if any(Unseen.CACHE_COUNTS in spot.unseen for spot in audit.blind_spots):
        yield "a log without cache counts"
    if without_usage := max(spend.estimated_requests, audit.unjudged.get("no_usage", 0)):
        yield _requests_with(without_usage, WHY_UNKNOWN["no_usage"][0])
    elif not any(spend.tokens):
        yield "no request that was billed"


def _loss_gaps(audit: Audit) -> Iterator[str]:
    for reason, requests in audit.unjudged.items():
        if reason not in ("no_price", "no_usage"):
            yield _requests_with(requests, WHY_UNKNOWN[reason][0])
    if any(audit.unlisted.tokens):
        yield "calls that the stream sums but does not list"
    if audit.hash_keys > 1:
        yield f"traces under {audit.hash_keys:,} hash keys"


def _requests_with(requests: int, what: str) -> str:
    return f"{counted(requests, 'request')} with {what}"
