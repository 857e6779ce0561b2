"""What the guard tells the logger `ctxpolicy`."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.core.causes import Cause
from ctxpolicy.core.display import plain
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, catalogue
from ctxpolicy.core.recent import Recent
from ctxpolicy.live.errors import RequestBlocked

log = logging.getLogger("ctxpolicy")
_REMEMBERED = 1000
# These come from where the markers are, so every request would repeat them.
_STANDING = (Cause.BELOW_MINIMUM, Cause.NO_MARKER)


class Reporter:
    """Tells each finding once, since most come back on every turn."""

    def __init__(self) -> None:
        self._told: Recent[tuple[str, str, str], bool] = Recent(_REMEMBERED)

    def findings(self, findings: Iterable[Finding], answered: Exchange | None = None) -> None:
        """An error is told beside the API's answer, since a 200 there means that one of our facts has aged."""
        for found in findings:
            answer = _answer(answered) if answered and found.severity == "error" else ""
            if (key := (found.code, found.path, answer)) in self._told:
                continue
            self._told.put(key, True)
            level = logging.INFO if found.severity == "gap" else logging.WARNING
            told = plain(f"{found.severity} {found.code} at {found.path or '/'}: {found.message}{answer}")
            log.log(level, "%s", told, extra={"finding": found.code})

    def miss(self, outcome: Outcome) -> None:
        code = outcome.cause.code
        if outcome.cause in _STANDING and (outcome.lost_tokens or outcome.cause == Cause.BELOW_MINIMUM):
            self.findings([Finding(code, "warning", "", outcome.detail or catalogue()[code].reason)])
        elif outcome.lost_tokens:
            place, detail = f" at {outcome.path}" if outcome.path else "", outcome.detail or catalogue()[code].reason
            told = plain(f"{code}{place}: {outcome.lost_tokens:,} tokens were not read. {detail}")
            log.warning("%s", told, extra={"finding": code})


def _answer(exchange: Exchange) -> str:
    return " The API gave no answer." if exchange.status is None else f" The API answered {exchange.status}."


@contextmanager
def survived(job: str, enforcing: bool = False) -> Iterator[None]:
    """A fault of the guard's own is logged, and the call goes on."""
    try:
        yield
    except RequestBlocked:
        raise
    except Exception as error:
        if enforcing:
            raise
        log.error("could not %s: %r", job, error)
