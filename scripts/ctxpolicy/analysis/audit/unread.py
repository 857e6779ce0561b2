"""Cache writes that nothing reads. Usage alone shows this, where it cannot show what a request might have read."""

from dataclasses import dataclass
from decimal import Decimal

from ctxpolicy.core.display import counted, money
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.usage import Tokens
from ctxpolicy.facts.pricing import Tariff

# Fewer writes may be only the start of traffic that will read them.
_LEAST_WRITES = 10
_WRITTEN_A_READ = 20


@dataclass(slots=True)
class ColdWrites:
    """A route's requests that had no prompt and no earlier turn, and wrote without reading. No miss counts these."""

    first: Exchange
    conversation: str
    tariff: Tariff
    requests: int = 0
    premium_usd: Decimal = Decimal()

    def add(self, tariff: Tariff, paid: Tokens) -> None:
        self.requests += 1
        self.premium_usd += _above_uncached(tariff, paid)

    def finding(self, route: str, total: Tokens) -> Finding | None:
        """`total` is of the whole route. What its few reads saved is taken off the premium."""
        wasted = self.premium_usd + _above_uncached(self.tariff, Tokens(read=total.read))
        if self.requests < _LEAST_WRITES or total.read * _WRITTEN_A_READ > total.written or wasted <= 0:
            return None
        message = (
            f"Route {route} wrote {total.written:,} tokens to the cache and read {total.read:,}. "
            f"{counted(self.requests, 'request')} cost {money(wasted)} more than with no caching. "
            "What hits would have saved besides is unknown."
        )
        return finding("cache_never_read", "", message)._replace(usd=wasted, variant=(route, self.tariff.model.id))


def _above_uncached(tariff: Tariff, tokens: Tokens) -> Decimal:
    return tariff.usd(tokens) - tariff.usd(Tokens(tokens.prompt, output=tokens.output))
