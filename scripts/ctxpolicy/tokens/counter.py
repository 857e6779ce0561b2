"""Sizes requests. A conversation repeats its history, so the sizes of each distinct message are remembered."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import partial

from ctxpolicy.core.exchange import ContentKeys, Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.recent import Recent
from ctxpolicy.facts import Model
from ctxpolicy.request.blocks import Block, blocks_at, static_blocks
from ctxpolicy.tokens.frames import profile_of
from ctxpolicy.tokens.layout import Layout
from ctxpolicy.tokens.tally import Tally
from ctxpolicy.tokens.text import TextMeter, Tier
from ctxpolicy.tokens.total import Count, Section, SizedPrompt, section_of

_BLOCKS_KEPT = 200_000


class TokenCounter:
    """Keep one for a whole run, since it remembers what it has sized."""

    def __init__(self, tier: Tier = "auto", room: float = 1) -> None:
        self.meter = TextMeter(tier, room)
        self._sections: Recent[Hashable, Section] = Recent(
            int(_BLOCKS_KEPT * room), weigh=lambda section: len(section) + 1
        )

    def text(self, text: str, model: Model) -> int:
        return self.meter.measure(text, profile_of(model).tokenizer)[0]

    def layout(self, request: JsonObject, model: Model, betas: Collection[str] | None = None) -> Layout:
        return Layout(request, model, betas, partial(Tally, self.meter, profile_of(model)))

    def count(self, request: JsonObject, model: Model, betas: Collection[str] | None = None) -> Count:
        """For a request on its own. `betas` is None where the headers were not recorded."""
        return SizedPrompt(self.layout(request, model, betas)).count()

    def sized(self, exchange: Exchange, model: Model) -> SizedPrompt:
        """For one request of many: only the messages that no earlier one had are walked."""
        layout = self.layout(exchange.params, model, exchange.betas)
        return SizedPrompt(layout, self._sections_of(layout, exchange.content_keys()))

    def _sections_of(self, layout: Layout, keys: ContentKeys) -> Iterator[Section]:
        history, model = layout.history, (layout.model.id, layout.model.tokenizer)
        key: Hashable = (model, keys.static)
        yield self._sections.get(key) or self._size(key, layout, static_blocks(layout.request))
        start, _ = history.survey.start
        thinking_kept_after, last_user = history.thinking_kept_after, history.last_user_message
        # A message's frames depend on the two before it, and which of its blocks are shown on what comes after it.
        runs = zip(keys.messages, [None, *keys.messages], [None, None, *keys.messages], strict=False)
        for index, run in enumerate(runs):
            if index < start:
                yield ()
            else:
                key = (model, run, index > thinking_kept_after, index > last_user)
                yield self._sections.get(key) or self._size(key, layout, blocks_at(history.messages, index))

    def _size(self, key: Hashable, layout: Layout, blocks: Iterable[Block]) -> Section:
        distant_lookups = layout.distant_lookups
        section = section_of(layout, blocks)
        # Otherwise the sizes rest on a part of the request that the key does not cover.
        if layout.distant_lookups == distant_lookups:
            self._sections.put(key, section)
        return section
