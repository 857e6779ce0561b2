"""How much a strategy may lose on its way to a saving, as the guard's own check of the bill would see it."""

from collections.abc import Sequence
from operator import attrgetter

from ctxpolicy.policy.shape import Caching
from ctxpolicy.tuning.balance import LEAST_RISK_IN_PROMPTS, Balance
from ctxpolicy.tuning.replay import Charge

# An entry for an hour cannot be made from one for five minutes, so the move writes a whole prompt at twice its price.
PROMPTS_TO_LENGTHEN = 2


def lasts_an_hour(caching: Caching) -> bool:
    return any(marker["ttl"] == "1h" for marker in caching["breakpoints"])


def stake_usd(caching: Caching, uncached_usd: float, read_usd: float) -> float:
    """What one conversation pays before this caching can gain, given its prompt's cost uncached and read."""
    prompts = LEAST_RISK_IN_PROMPTS + PROMPTS_TO_LENGTHEN * lasts_an_hour(caching) + caching["prewarm"]
    renewal = caching["keep_alive"]
    keep_alives = max((rule["max_count"] for rule in renewal["rules"]), default=0) if renewal else 0
    return prompts * uncached_usd + keep_alives * read_usd


def deepest_shortfall(charges: Sequence[Charge], as_written: Sequence[float]) -> float:
    """`as_written` is what each request of the replay would have cost without the strategy."""
    balance, deepest = Balance(), 0.0
    # A keep-alive is charged after its request, and falls due among later ones.
    for charge in sorted(charges, key=attrgetter("time")):
        if charge.uncached_usd is None:
            balance.add(-charge.usd, None)
        else:
            balance.add(as_written[charge.number] - charge.usd, charge.uncached_usd)
        deepest = max(deepest, balance.shortfall)
    return deepest
