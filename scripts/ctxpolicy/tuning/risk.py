"""How much a strategy may lose on its way to a saving, as the guard's own check of the bill would see it."""

from collections.abc import Sequence
from operator import attrgetter

from ctxpolicy.tuning.balance import Balance
from ctxpolicy.tuning.replay import Charge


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
