"""How full a conversation's window gets, and what fills it."""

from collections import Counter
from dataclasses import dataclass
from operator import add

from ctxpolicy.analysis.audit.remedies import pressure_remedy
from ctxpolicy.analysis.audit.result import Window
from ctxpolicy.core.exchange import CONTENT_KINDS, Exchange
from ctxpolicy.core.jsonvalue import as_count
from ctxpolicy.core.ledger import Ledger
from ctxpolicy.core.usage import Tokens
from ctxpolicy.facts import Model

_KINDS = {
    "tools": "tool_definitions",
    "tool_addition": "tool_definitions",
    "tool_search_tool_result": "tool_definitions",
    "system": "system",
    "thinking": "thinking",
    "redacted_thinking": "thinking",
    "image": "media",
    "document": "media",
    "search_result": "web_results",
    "web_search_tool_result": "web_results",
    "web_fetch_tool_result": "web_results",
}


@dataclass(slots=True)
class Occupancy:
    """One conversation's prompts, one after another."""

    latest: int = 0
    peak: int = 0
    window: int | None = None
    reserve: int = 0
    grown: int = 0
    turns_grown: int = 0
    # For logs without bodies: the tokens that came before the history, and the history's bytes by kind.
    preamble: int = 0
    history: tuple[int, ...] = ()

    def advance(self, exchange: Exchange, prompt: int, output: int, model: Model) -> None:
        if 0 < self.latest < prompt:
            self.grown += prompt - self.latest
            self.turns_grown += 1
        self.latest = prompt
        if prompt > self.peak:
            self.peak, self.window = prompt, model.window
        has_params = exchange.request is not None or exchange.fingerprint is not None
        reserve = as_count(exchange.params.get("max_tokens")) if has_params else output
        if reserve > self.reserve:
            self.reserve = reserve
        added = exchange.added
        if added and self.history and not exchange.compacted:
            self.history = tuple(map(add, self.history, added))
        elif added:
            self.history = added
            self.preamble = exchange.preamble(prompt)

    def ledger_at_peak(self) -> Ledger:
        return Ledger(self.window, self.peak, self.reserve, growth=self.grown // (self.turns_grown or 1))


@dataclass
class Fullest:
    """A model's largest prompt so far. `occupancy` goes on changing; `preamble` and `history` are as they were then."""

    exchange: Exchange
    conversation: str
    tokens: Tokens
    estimated: bool
    model: Model
    occupancy: Occupancy

    def __post_init__(self) -> None:
        self.preamble, self.history = self.occupancy.preamble, self.occupancy.history

    def window(self, tokens_by_type: dict[str, int] | None) -> Window:
        """`tokens_by_type` is the estimate from the request's body, if the log has it."""
        size = self.tokens.prompt
        ledger = self.occupancy.ledger_at_peak()._replace(window=self.model.window, occupancy=size)
        if params := self.exchange.params:
            ledger = ledger._replace(reserve=as_count(params.get("max_tokens")))
        fills = dict(Counter(self._fills(tokens_by_type)).most_common())
        pressure = next(iter(fills), None)
        remedy = pressure and pressure_remedy(pressure, self.exchange.client)
        place = (self.model.id, self.conversation, self.exchange.id)
        return Window(*place, self.tokens, ledger, self.estimated, fills, pressure, remedy)

    def _fills(self, tokens_by_type: dict[str, int] | None) -> dict[str, int]:
        size = self.tokens.prompt
        if tokens_by_type:
            by_kind: Counter[str] = Counter()
            for block_type, tokens in tokens_by_type.items():
                by_kind[_kind(block_type)] += tokens
            return _shared_out(size, by_kind)
        preamble = min(size, self.preamble or self.exchange.static_prefix_tokens or 0)
        # Without sizes by kind, all that follows the preamble is just history.
        weights = dict(zip(CONTENT_KINDS, self.history, strict=True)) if any(self.history) else {"history": 1}
        fills = {"preamble": preamble} | _shared_out(size - preamble, weights)
        return {kind: tokens for kind, tokens in fills.items() if tokens} if preamble or self.history else {}


def _kind(block_type: str) -> str:
    if block_type in _KINDS:
        return _KINDS[block_type]
    if block_type.endswith("tool_use"):
        return "tool_calls"
    return "tool_results" if block_type.endswith("tool_result") else "text"


def _shared_out(total: int, weights: dict[str, int]) -> dict[str, int]:
    """Whole shares in proportion to the weights, adding up to `total`."""
    shares, weight_left = {}, sum(weights.values())
    for kind, weight in weights.items():
        if weight > 0:
            shares[kind] = total * weight // weight_left
            total -= shares[kind]
            weight_left -= weight
    return shares
