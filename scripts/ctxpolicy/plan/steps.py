"""A log reduced to what a replay needs: for each request its size, its prices and where a marker could go."""

from bisect import bisect_left
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import count
from math import inf
from typing import NamedTuple

from ctxpolicy.audit.pricing import PriceList, Tariff
from ctxpolicy.cache.markers import TTL_5M, why_not_warmable
from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.cache.prompt import Prompt
from ctxpolicy.cache.store import LOOKBACK
from ctxpolicy.exchange import BYTES_A_TOKEN, CONTENT_KINDS, MODEL_CALLS, Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.jsonvalue import as_list, as_text, dig
from ctxpolicy.policy.apply import locate
from ctxpolicy.policy.shape import Place
from ctxpolicy.tokens.frames import relative_size
from ctxpolicy.usage import Tokens, Usage

Spot = tuple[Place, int]
SYSTEM: Spot = ("system", 0)
LAST: Spot = ("automatic", 0)
# In prompt order.
SPOTS: tuple[Spot, ...] = (
    ("tools", 0),
    *(("system_block", index) for index in range(4)),
    SYSTEM,
    *(("message_block", index) for index in range(4)),
    ("previous_turn", 0),
    *(("last_block", back) for back in (3, 2, 1)),
    LAST,
)
UNTIMED_SECONDS = 10.0
_UNKNOWN_PAUSE_SECONDS = 7 * 86_400
_STATIC_AND_LAST, _LAST_ALONE = {SYSTEM: 0, LAST: 2}, {LAST: 2}
_fresh_keys = count()


class Prices(NamedTuple):
    """USD a token, in the order of `Tokens`, for prompts up to `long_above` and over it."""

    usual: tuple[float, ...]
    long: tuple[float, ...]
    long_above: float
    minimum: int

    def at(self, prompt_tokens: int) -> tuple[float, ...]:
        return self.long if prompt_tokens > self.long_above else self.usual


@dataclass(slots=True)
class Step:
    """`spots` gives each place's position, and `keys` and `sizes` the prefix at each position that matters.

    `results` and `thinking` are the tokens of each that this request added. `gap` is the seconds to the
    conversation's next request, `next_shared` what that one shares with this, and `pauses` the long gaps so far.
    """

    conversation: str
    time: float
    readable: float
    total: int
    shared: int
    static: int
    stop_reason: str
    prices: Prices
    warmable: bool
    spots: dict[Spot, int]
    keys: dict[int, Hashable]
    sizes: dict[int, int] | tuple[int, ...]
    results: int = 0
    thinking: int = 0
    gap: float = inf
    next_shared: int = 0
    pauses: int = 0
    # Its history was rewritten, so that only a marker on the tools and system prompt finds anything.
    rewritten: bool = False
    # Tokens that it read from an entry written outside the log, which any policy with a marker would read too.
    warm: int = 0


class _Slot(NamedTuple):
    layer: str
    number: int
    role: str


def chain_by_counts(step: Step, last: Step | None) -> Step:
    """Stand-in positions for a prompt known only by sizes: its tools and system, what it shares, and its end."""
    keeps_static = last is not None and 0 in last.keys and step.shared >= step.static == last.static
    step.keys = {0: last.keys[0] if last and keeps_static else next(_fresh_keys), 2: next(_fresh_keys)}
    step.sizes = (step.static, step.shared, step.total)
    step.spots = _STATIC_AND_LAST if step.static else _LAST_ALONE
    if last and step.shared and not step.rewritten:
        step.keys[1] = last.keys.get(last.spots.get(LAST, -1))
    return step


def link(steps: list[Step]) -> list[Step]:
    """Put the steps in order of time, and tell each what follows it."""
    steps.sort(key=lambda step: step.time)
    latest: dict[str, Step] = {}
    for step in steps:
        if last := latest.get(step.conversation):
            last.gap, last.next_shared = step.time - last.time, step.shared
            step.pauses = last.pauses + (last.gap > TTL_5M)
        latest[step.conversation] = step
    return steps


class StepRecorder:
    """With `model`, every request is priced and sized as if sent to it. `kept_tools` are never cleared."""

    def __init__(self, facts: Facts, model: str | None = None, kept_tools: tuple[str, ...] = ()) -> None:
        self.steps: list[Step] = []
        self.recorded_usd = 0.0
        self.unpriced = self.untimed = 0
        self.has_prompts = False
        self.tool_tokens: dict[str, int] = {}
        self.tools_called: set[str] = set()
        self._facts, self._model, self._kept_tools = facts, model, kept_tools
        self._price_list = PriceList(facts)
        self._prices: dict[Tariff, Prices | None] = {}
        self._latest: dict[str, Step] = {}
        self._markable_keys: set[int] = set()

    def add(self, exchange: Exchange, outcome: Outcome | None) -> None:
        usage = exchange.usage or (outcome and outcome.predicted and Usage(outcome.predicted))
        if outcome is None or not usage or exchange.endpoint not in MODEL_CALLS or exchange.has_failed:
            return
        tariff = self._price_list.tariff(exchange, usage, 0, self._model)
        if tariff not in self._prices:
            self._prices[tariff] = _prices_of(tariff)
        if (prices := self._prices[tariff]) is None:
            self.unpriced += 1
            return
        growth = relative_size(tariff.model) / relative_size(self._facts.model_of(exchange)) if self._model else 1
        for call in usage.calls:
            rates = prices.at(round(call.tokens.prompt * growth))
            paid = call.tokens if call.kind == "compaction" else call.tokens[:4]
            self.recorded_usd += growth * sum(map(float.__mul__, rates, paid))
        # The plan decides on its own keep-alives.
        if exchange.params.get("max_tokens") != 0:
            self._add_step(exchange, outcome, exchange.first_call or outcome.predicted or usage.tokens, prices, growth)

    def _add_step(self, exchange: Exchange, outcome: Outcome, tokens: Tokens, prices: Prices, growth: float) -> None:
        last, time = self._latest.get(outcome.conversation), exchange.time
        if time is None:
            self.untimed += 1
            # A miss with no cause in sight may be a pause of any length, which no policy can claim to bridge.
            gap = _UNKNOWN_PAUSE_SECONDS if outcome.cause == "unexplained" else UNTIMED_SECONDS
            time = self.steps[-1].time + gap if self.steps else 0.0
        prompt = outcome.prompt
        total = round((tokens.prompt or (prompt.total if prompt else 0)) * growth)
        shared = min(total, round(outcome.shared_tokens * growth))
        warmable = not (exchange.params and why_not_warmable(exchange.params)) and exchange.endpoint != "batch"
        step = Step(
            outcome.conversation, time, time, total, shared, 0, exchange.stop_reason or "", prices, warmable, {}, {}, {}
        )
        if last is None and outcome.cause == "none" and not (outcome.predicted and outcome.predicted.read):
            step.warm = min(total, round(tokens.read * growth))
        if prompt and prompt.parts:
            step.readable = exchange.readable_time or time
            self._place(step, prompt, exchange)
        else:
            step.static = min(total, last.static if last else round(_static_tokens(exchange, tokens) * growth))
            if exchange.added and not self._kept_tools:
                sizes = dict(zip(CONTENT_KINDS, exchange.added, strict=True))
                step.results, step.thinking = (sizes[kind] // BYTES_A_TOKEN for kind in ("tool_results", "thinking"))
            chain_by_counts(step, last)
        self.steps.append(step)
        self._latest[outcome.conversation] = step

    def _place(self, step: Step, prompt: Prompt, exchange: Exchange) -> None:
        self.has_prompts = True
        scale = step.total / max(prompt.total, 1)
        markable = [at for at, part in enumerate(prompt.parts) if part.markable]
        slots = [_slot(prompt, at) for at in markable]
        found = {spot: markable[slot] for spot in SPOTS if (slot := locate(slots, *spot)) is not None}
        positions = prompt.positions({})
        sizes = step.sizes = {}
        self._markable_keys.update(prompt.keys[at] for at in found.values())
        for spot, at in found.items():
            end = bisect_left(positions, at)
            # A marker inside a run of calls or results is never found again once it has moved on.
            if positions[end] != at:
                continue
            step.spots[spot] = end
            for position in range(max(0, end - LOOKBACK + 1), end + 1):
                if (key := prompt.keys[positions[position]]) in self._markable_keys:
                    step.keys[position], sizes[position] = key, round(prompt.sizes[positions[position]] * scale)
        step.static = round(prompt.sizes[prompt.static - 1] * scale) if prompt.static else 0
        start = bisect_left(prompt.sizes, step.shared / scale + 1) if scale else 0
        self._note_content(step, prompt, exchange, start)

    def _note_content(self, step: Step, prompt: Prompt, exchange: Exchange, start: int) -> None:
        names: dict[str, str] = {}
        for at in range(start, len(prompt.parts)):
            part, block = prompt.parts[at], _block(exchange, prompt, at)
            if part.layer == "tools" and (name := as_text(dig(block, "name"))):
                self.tool_tokens[name] = part.tokens
            elif part.type.endswith("tool_use"):
                names[as_text(dig(block, "id"))] = as_text(dig(block, "name"))
            elif part.type == "tool_result":
                name = names.get(as_text(dig(block, "tool_use_id")), "")
                step.results += part.tokens * (not self._kept_tools or bool(name and name not in self._kept_tools))
            elif part.type.endswith("thinking"):
                step.thinking += part.tokens
        self.tools_called.update(names.values())


def _slot(prompt: Prompt, at: int) -> _Slot:
    part = prompt.parts[at]
    return _Slot(part.layer, max(part.place, 0), part.role)


def _block(exchange: Exchange, prompt: Prompt, at: int) -> object:
    """The block behind a part, if the log has bodies."""
    part, index = prompt.parts[at], prompt.indexes[at]
    if exchange.request is None or part.place < 0:
        return None
    holder = exchange.request["messages"][index]["content"] if index >= 0 else exchange.request[part.layer]
    return as_list(holder)[part.place]


def _static_tokens(exchange: Exchange, tokens: Tokens) -> int:
    if exchange.static_prefix_tokens is not None:
        return exchange.static_prefix_tokens
    return exchange.preamble(tokens.prompt)


def _prices_of(tariff: Tariff) -> Prices | None:
    usual, long = tariff.rates, (tariff.long or tariff).rates
    if usual is None or long is None:
        return None
    per_token = (tuple(float(rate) / 1e6 for rate in rates) for rates in (usual, long))
    return Prices(next(per_token), next(per_token), tariff.long_above, tariff.model.cache_minimum or 0)
