"""One conversation's prompt as stretches of tokens, each with an account, and what each stretch has cost so far.

A request reads the start of its prompt, writes what follows, and pays the plain price for the end. So its price is a
staircase of at most four steps, and each step is noted once, on the stretch where it ends, as owed by that stretch and
all before it. A stretch pays when it leaves, and hands the note down. No request walks the history.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from decimal import Decimal

from ctxpolicy.analysis.audit.sources.accounts import Account, Accounts
from ctxpolicy.core.pieces import Piece
from ctxpolicy.core.usage import Tokens
from ctxpolicy.facts import Rates

# An account with its tokens, or with its weight among others.
Share = tuple[Account, int]
CALLS_REMEMBERED = 4096
# Growth beyond this many times the estimate, and a little for framing, has a cause that the log does not show.
_MOST_TIMES_ESTIMATE = 3
_FRAMING_TOKENS = 200
_NOTHING = Decimal()


class Context:
    __slots__ = ("_calls", "_ends", "_holders", "_owed", "_repeated", "_requests", "_since", "accounts", "size")

    def __init__(self, accounts: Accounts) -> None:
        self.accounts = accounts
        self.size = self._requests = 0
        # By stretch, after an empty one that never leaves. `_owed` is a price for each token, up to the stretch's end.
        self._ends, self._holders, self._owed, self._since = [0], [accounts.unattributed], [_NOTHING], [0]
        # Where the first copy of each call that is still in the prompt came in, in order.
        self._calls: dict[tuple[str, str], int] = {}
        self._repeated: set[tuple[str, str]] = set()

    @property
    def stretches(self) -> int:
        return len(self._ends) - 1

    def add(self, account: Account, tokens: int) -> None:
        if tokens > 0:
            self.size += tokens
            self._ends.append(self.size)
            self._holders.append(account)
            self._owed.append(_NOTHING)
            self._since.append(self._requests)

    def share_out(self, tokens: int, weights: Sequence[Share], weight_left: int) -> None:
        """Add exactly `tokens`, in proportion to the weights, of which `weight_left` is the sum."""
        for account, weight in weights:
            if weight > 0:
                share = tokens * weight // weight_left
                self.add(account, share)
                tokens -= share
                weight_left -= weight

    def account_of(self, piece: Piece, is_new: bool = True) -> Account:
        """A call is a repeat while an earlier copy is in the prompt. Only a new one adds to the count of times."""
        if piece.subject:
            key = (piece.name, piece.subject)
            if key in self._calls:
                account = self.accounts.of_repeat(piece)
                if is_new:
                    account.times += 1 if account.times and key in self._repeated else 2
                    account.size += piece.size
                self._repeated.add(key)
                return account
            if len(self._calls) >= CALLS_REMEMBERED:
                self.keep_latest_calls(CALLS_REMEMBERED // 2)
            self._calls[key] = self.size
        return self.accounts.of(piece.kind, piece.name)

    def keep_latest_calls(self, count: int) -> None:
        if len(self._calls) > count:
            self._calls = dict(list(self._calls.items())[-count:])
            self._repeated.intersection_update(self._calls)

    def bill(self, tokens: Tokens, rates: Rates) -> None:
        """Note one request, whose prompt must be as long as this context."""
        uncached, read, write_5m, write_1h, _ = tokens
        self._requests += 1
        end, price = read, rates.read
        if write_1h:
            self._owe(end, price - rates.write_1h)
            end, price = end + write_1h, rates.write_1h
        if write_5m:
            self._owe(end, price - rates.write_5m)
            end, price = end + write_5m, rates.write_5m
        if uncached:
            self._owe(end, price - rates.uncached)
            price = rates.uncached
        self._owed[-1] += price

    def _owe(self, end: int, price: Decimal) -> None:
        """Each of the first `end` tokens owes this much more."""
        ends = self._ends
        at = bisect_left(ends, end)
        if ends[at] != end:
            self._holders[at].charge(0, price * (end - ends[at - 1]))
            at -= 1
        self._owed[at] += price

    def cut(self, size: int) -> None:
        """All but the first `size` tokens leave for good."""
        self.take_from(size)
        calls = self._calls
        while calls and next(reversed(calls.values())) >= size:
            self._repeated.discard(calls.popitem()[0])

    def take_from(self, size: int) -> list[Share]:
        """Settle and remove all but the first `size` tokens. Returns them in order."""
        if size >= self.size:
            return []
        ends, holders, owed, since = self._ends, self._holders, self._owed, self._since
        last_kept = bisect_left(ends, size)
        price, taken, requests, end = _NOTHING, [], self._requests, self.size
        for at in range(len(ends) - 1, last_kept, -1):
            if owed[at] is not _NOTHING:
                price += owed[at]
            holder, tokens = holders[at], end - ends[at - 1]
            holder.charge(tokens * (requests - since[at]), price * tokens)
            taken.append((holder, tokens))
            end -= tokens
        owed[last_kept] += price
        if tokens := ends[last_kept] - size:
            holders[last_kept].charge(tokens * (self._requests - since[last_kept]), owed[last_kept] * tokens)
            taken.append((holders[last_kept], tokens))
        self.size = ends[last_kept] = size
        del ends[last_kept + 1 :], holders[last_kept + 1 :], owed[last_kept + 1 :], since[last_kept + 1 :]
        return taken[::-1]


def merged(shares: Iterable[Share]) -> dict[Account, int]:
    totals: dict[Account, int] = {}
    for account, tokens in shares:
        totals[account] = totals.get(account, 0) + tokens
    return totals


def explained(growth: int, estimate: int) -> int:
    """How much of a prompt's growth is put down to new content of this estimated size."""
    return growth if growth <= _MOST_TIMES_ESTIMATE * estimate + _FRAMING_TOKENS else estimate
