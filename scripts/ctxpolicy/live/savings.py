"""What a guard has saved so far, against the same requests as the application wrote them."""

from decimal import Decimal
from typing import Literal, NamedTuple

# `given_up` is for a route that lost money, or whose changes the API rejected, and that now goes as written.
State = Literal["as_written", "changed", "given_up"]


class RouteSavings(NamedTuple):
    name: str
    model: str
    requests: int
    paid_usd: Decimal
    saved_usd: Decimal
    state: State
    # The guard sees only some of this route's turns. It keeps nothing warm there, and its saving is less certain.
    other_workers: bool


class Savings(NamedTuple):
    """Money is for input alone, keep-alives included. In shadow `saved_usd` is what would have been saved."""

    requests: int
    paid_usd: Decimal
    saved_usd: Decimal
    is_shadow: bool
    routes: tuple[RouteSavings, ...]


def as_money(usd: float) -> Decimal:
    return Decimal(f"{usd:.6f}")
