"""The usage of each request, by the cache's rules. It follows no conversations, so it needs little memory."""

from ctxpolicy.cache.prediction import Prediction
from ctxpolicy.cache.store import CacheStore
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.usage import Tokens
from ctxpolicy.facts import Facts
from ctxpolicy.prompt.builder import PromptBuilder
from ctxpolicy.tokens import TokenCounter

ENTRIES_KEPT = 20_000
# What the counter and the builder remember only saves time, and their own limits are sized for an audit.
REQUESTS_REMEMBERED = 1000


class Billing:
    """It takes no lock."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._store = CacheStore(ENTRIES_KEPT)
        self._forget()

    def count(self, exchange: Exchange) -> int:
        """The prompt's tokens. The cache is left alone."""
        self._age()
        return self._counter.count(exchange.params, self._facts.model_of(exchange), exchange.betas).tokens

    def charge(self, exchange: Exchange, written: str) -> Tokens:
        """Reads and writes the cache. `written` is the reply's text."""
        self._age()
        model = self._facts.model_of(exchange)
        output = self._counter.text(written, model) if written else 0
        prompt = self._builder.prompt_of(exchange)
        if prompt is None:
            return Tokens(self.count(exchange), output=output)
        prediction = Prediction(self._store, prompt, model.cache_minimum or 0, exchange.time)
        prediction.commit(recorded=None, is_confirmed=False, readable=exchange.readable_time)
        return prediction.tokens._replace(output=output)

    def _age(self) -> None:
        self._requests += 1
        if self._requests > REQUESTS_REMEMBERED:
            self._forget()

    def _forget(self) -> None:
        self._requests = 0
        self._counter = TokenCounter("quick")
        self._builder = PromptBuilder(self._facts, self._counter)
