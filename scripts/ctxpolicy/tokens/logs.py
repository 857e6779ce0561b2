"""The count of each request in a log, made as tight as the log's own usage allows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.exchange import MODEL_CALLS, Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_count
from ctxpolicy.core.ledger import Ledger
from ctxpolicy.core.recent import Recent
from ctxpolicy.facts import Facts, Model
from ctxpolicy.tokens.counter import TokenCounter
from ctxpolicy.tokens.text import Tier
from ctxpolicy.tokens.total import Anchor, Count

# Each keeps a whole request alive.
_ANCHORS_KEPT = 72
_REBUILT = "The prompt is rebuilt from telemetry and may lack parts. Only a recorded count is of what was sent."
_SIMULATED = "The log has only simulated usage, which is an estimate without bounds."


@dataclass(frozen=True)
class CountedRequest:
    id: str
    model: str
    count: Count
    ledger: Ledger
    has_prompt: bool = True
    has_max_tokens: bool = True

    @property
    def is_too_long(self) -> bool:
        """Even the lower bound passes the window."""
        return self.ledger.window is not None and self.count.low > self.ledger.window

    def as_json(self) -> JsonObject:
        return {"id": self.id, "model": self.model, **self.count.as_json(), "ledger": self.ledger.as_json()}


class LogCounter:
    """`model` counts every request for that model in place of its own."""

    def __init__(self, facts: Facts, tier: Tier, model: str | None = None, safety_margin: int = 0) -> None:
        self._facts, self._model, self._safety_margin = facts, model, safety_margin
        self._counter = TokenCounter(tier)
        # Calls that have neither a prompt nor usage that holds for the model.
        self.uncounted = 0
        self._anchors: Recent[tuple[str, str | None], Anchor] = Recent(_ANCHORS_KEPT)

    def count_all(
        self, exchanges: Iterable[Exchange], ask_api: Callable[[Exchange, Count], Count] | None = None
    ) -> Iterator[CountedRequest]:
        """Without a prompt, usage is the count. `ask_api` takes a prompt's offline count and gives the one to use."""
        for exchange in exchanges:
            has_prompt = exchange.request is not None and not exchange.lacks(Unseen.PROMPT)
            if not has_prompt and exchange.endpoint not in MODEL_CALLS:
                continue
            name, day = self._model or exchange.model or "", exchange.day(self._facts.today)
            model = self._facts.model(name, exchange.provider, day)
            count = self._count(exchange, model) if has_prompt else self._from_usage(exchange, model)
            if count is None:
                self.uncounted += 1
                continue
            if has_prompt and ask_api:
                count = ask_api(exchange, count)
            if has_prompt and exchange.is_rebuilt:
                count = _of_rebuilt(count)
            reserve = as_count(exchange.params.get("max_tokens"))
            ledger = Ledger(model.window, count.high or count.tokens, reserve, self._safety_margin)
            yield CountedRequest(exchange.id, model.id, count, ledger, has_prompt, "max_tokens" in exchange.params)

    def _from_usage(self, exchange: Exchange, model: Model) -> Count | None:
        """Usage holds only for the model that reported it."""
        recorded = exchange.first_call
        if not (recorded and recorded.prompt) or model.id != self._facts.model_of(exchange).id:
            return None
        if exchange.simulated:
            return Count(recorded.prompt, 0, None, "simulated", {}, (_SIMULATED,))
        return Count(recorded.prompt, recorded.prompt, recorded.prompt, "recorded", {})

    def _count(self, exchange: Exchange, model: Model) -> Count:
        conversation, prompt = (model.id, exchange.conversation), self._counter.sized(exchange, model)
        count = prompt.count(self._anchors.take(conversation))
        # Simulated usage is itself an estimate, so it settles nothing.
        recorded = None if exchange.simulated else exchange.first_call
        if not (recorded and recorded.prompt) or model.id != self._facts.model_of(exchange).id:
            return count
        self._anchors.put(conversation, Anchor(prompt, recorded.prompt))
        if exchange.usage and exchange.usage.iterations:
            return count
        return count.corrected(recorded.prompt, recorded.prompt, recorded.prompt, "recorded")


def _of_rebuilt(count: Count) -> Count:
    """What the log left out may be of any size, so an estimate has no upper bound."""
    return count._replace(high=count.high if count.tier == "recorded" else None, notes=(*count.notes, _REBUILT))
