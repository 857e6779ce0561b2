"""Follows a conversation whose log has no prompts, but tells what joined the history between requests."""

from ctxpolicy.analysis.audit.sources.accounts import Account
from ctxpolicy.analysis.audit.sources.context import Context, explained, merged
from ctxpolicy.core import pieces
from ctxpolicy.core.exchange import BYTES_A_TOKEN, CONTENT_KINDS, Exchange
from ctxpolicy.core.usage import Tokens

STRETCHES_KEPT = 1024
_THINKING = CONTENT_KINDS.index("thinking")


class SizeFollower:
    __slots__ = ("_cached", "_context", "_fold_at", "_preamble", "_preamble_sizes", "_preamble_tokens")

    def __init__(self, context: Context) -> None:
        self._context = context
        # An account of its own, since the client states what the preamble is made of only after the first request.
        self._preamble = Account()
        self._preamble_sizes: tuple[int, int] | None = None
        self._preamble_tokens = self._cached = 0
        self._fold_at = STRETCHES_KEPT

    def advance(self, exchange: Exchange, added: tuple[int, ...], tokens: Tokens, size: int) -> None:
        """Bring the context to `size` tokens."""
        context, weight = self._context, sum(added)
        estimate = weight // BYTES_A_TOKEN
        if exchange.preamble_sizes and all(exchange.preamble_sizes):
            self._preamble_sizes = exchange.preamble_sizes
        if not context.size:
            self._preamble_tokens = exchange.preamble(size)
            context.add(self._preamble, self._preamble_tokens)
        elif exchange.compacted:
            context.cut(min(self._preamble_tokens, max(0, size - estimate)))
        elif (shared := exchange.shared_prefix_tokens) is not None and shared != self._cached:
            self._rewind(min(max(shared, self._preamble_tokens), size))
        if size < context.size:
            self._shrink(max(size - estimate, min(tokens.read, size)), tokens.read)
        self._cached = size - tokens.uncached

        accounts, text = context.accounts, weight - added[_THINKING]
        weights = [(accounts.thinking, added[_THINKING])] if added[_THINKING] else []
        for piece in exchange.pieces:
            weights.append((context.account_of(piece), piece.size))
            text -= piece.size
        weights.append((accounts.text, text))
        context.share_out(explained(size - context.size, estimate), weights, weight if text >= 0 else weight - text)
        if size > context.size:
            context.add(accounts.unattributed, size - context.size)
        if context.stretches > self._fold_at:
            self.fold(STRETCHES_KEPT // 2)

    def fold(self, kept_apart: int) -> None:
        """Merge all but the latest stretches by account, to bound memory. Only their order is lost."""
        stretches = self._context.take_from(0)
        older = max(0, len(stretches) - kept_apart)
        for account, tokens in (*merged(stretches[:older]).items(), *stretches[older:]):
            self._context.add(account, tokens)
        self._fold_at = max(STRETCHES_KEPT, 2 * self._context.stretches)

    def close(self) -> None:
        """Call it once the context is settled."""
        accounts, whole = self._context.accounts, self._preamble
        if self._preamble_sizes is None:
            accounts.of(pieces.PREAMBLE).charge(whole.tokens, whole.cost)
            return
        tools, both = self._preamble_sizes[0], sum(self._preamble_sizes)
        tokens, cost = whole.tokens * tools // both, whole.cost * tools // both
        accounts.of(pieces.TOOL_DEFINITIONS).charge(tokens, cost)
        accounts.of(pieces.SYSTEM).charge(whole.tokens - tokens, whole.cost - cost)

    def _rewind(self, size: int) -> None:
        context = self._context
        context.cut(size)
        # A return to a branch that was left: what it holds has been settled and forgotten.
        context.add(context.accounts.unattributed, size - context.size)

    def _shrink(self, size: int, read: int) -> None:
        """Something left, and the log does not say what. What was read is intact; of the rest, thinking goes first."""
        context = self._context
        intact = min(size, max(read, self._preamble_tokens))
        excess = context.size - size
        rest = merged(context.take_from(intact))
        thinking = context.accounts.thinking
        if thinking in rest:
            rest[thinking] = max(0, rest[thinking] - excess)
        context.share_out(size - intact, list(rest.items()), sum(rest.values()))
        context.cut(size)
