"""Turns requests into prompts. A conversation repeats its history, so each distinct message is worked out once."""

import json
from collections.abc import Hashable, Iterable
from itertools import chain, compress, count, repeat
from typing import cast

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig
from ctxpolicy.facts import Facts, Model
from ctxpolicy.prompt.parts import Digests, Part
from ctxpolicy.prompt.prompt import Prompt, type_of
from ctxpolicy.request.blocks import (
    LAYERS,
    THINKING_TYPES,
    Block,
    blocks_at,
    inner_blocks,
    message_blocks,
    static_blocks,
)
from ctxpolicy.request.markers import marker_ttl
from ctxpolicy.tokens import Layout, TokenCounter

_MESSAGES_KEPT = 100_000
_SURVEYED_TYPES = frozenset(("image", "document", "search_result", "compaction"))


class _Surveyed(tuple[Part, ...]):
    """The parts of a message that bears on the whole prompt, by its media, citations or summary."""


def scope_of(exchange: Exchange, facts: Facts) -> Hashable:
    """Who shares a cache with this request."""
    by_organization = facts.platform(exchange.provider).get("cache_isolation") == "organization"
    return exchange.provider, None if by_organization else exchange.workspace


class PromptBuilder:
    def __init__(self, facts: Facts, counter: TokenCounter | None, digests: Digests) -> None:
        """With no counter, sizes are quick where usage will correct them, and exact elsewhere."""
        self._facts, self._digests = facts, digests
        self._counters = (counter or TokenCounter("quick"), counter or TokenCounter("auto"))
        self._recent: dict[int, tuple[Part, ...]] = {}
        self._older: dict[int, tuple[Part, ...]] = {}

    def build(self, exchange: Exchange) -> Prompt:
        request, model = exchange.request or {}, self._facts.model_of(exchange)
        layout = self._counters[exchange.usage is None].layout(request, model, exchange.betas)
        static = self._static(layout, exchange.content_keys().static, exchange.key_order_kept)
        by_message = self._messages(layout, exchange.content_keys().messages, exchange.key_order_kept)
        layout.history.surveyed = [index for index, parts in enumerate(by_message) if type(parts) is _Surveyed]
        history = list(chain.from_iterable(by_message))
        indexes = list(chain.from_iterable(map(repeat, count(), map(len, by_message))))
        opening = history[0].digest if history else 0
        if _may_hide(layout, history):
            shown = list(map(layout.shows, message_blocks(request)))
            history, indexes = list(compress(history, shown)), list(compress(indexes, shown))
        tools = map(as_object, as_list(request.get("tools")))
        return Prompt(
            scope_of(exchange, self._facts),
            model.id,
            [*static, *history],
            [-1] * len(static) + indexes,
            self._settings(layout, model),
            tuple(map(layout.lead, LAYERS)),
            layout.tail,
            marker_ttl(request),
            opening,
            frozenset(self._digests.of(as_text(tool.get("name"))) for tool in tools if tool.get("defer_loading")),
        )

    def _static(self, layout: Layout, own: int, ordered: bool) -> tuple[Part, ...]:
        request = layout.request
        key = hash((own, layout.model.id, ordered))
        known = self._recent.get(key)
        return known or self._remember(key, layout, filter(layout.shows, static_blocks(request)), None, ordered)

    def _messages(self, layout: Layout, own: list[int], ordered: bool) -> list[tuple[Part, ...]]:
        messages = layout.history.messages
        # A message's frame depends on the one before it.
        keys = list(map(hash, zip(own, [0, *own], repeat((layout.model.id, ordered)), strict=False)))
        found = list(map(self._recent.get, keys))
        for index in [index for index, parts in enumerate(found) if parts is None]:
            message, blocks = as_object(messages[index]), blocks_at(messages, index)
            found[index] = self._remember(keys[index], layout, blocks, message, ordered)
        return cast(list[tuple[Part, ...]], found)

    def _remember(
        self, key: int, layout: Layout, blocks: Iterable[Block], message: JsonObject | None, ordered: bool
    ) -> tuple[Part, ...]:
        parts = self._older.get(key)
        if parts is None:
            listed = list(blocks)
            types = {each.type for block in listed for each in (block, *inner_blocks(block))}
            kind = tuple if types.isdisjoint(_SURVEYED_TYPES) else _Surveyed
            parts = kind(self._digests.part(block, message, layout.size(block), ordered) for block in listed)
        if len(self._recent) >= _MESSAGES_KEPT:
            self._older, self._recent = self._recent, {}
        self._recent[key] = parts
        return parts

    def _settings(self, layout: Layout, model: Model) -> dict[str, tuple[int, str]]:
        """Those that differ from the default, since stating a default changes nothing."""
        request = layout.request
        choice, thinking = as_object(request.get("tool_choice")), as_object(request.get("thinking"))
        effort, first_image = dig(request, "output_config", "effort"), layout.history.first_image
        stated = {
            "speed": (request.get("speed") == "fast", "/speed"),
            "citations": (layout.history.cites, "/messages"),
            "tool choice": (
                choice.get("type") != "auto" and choice and [choice.get("type"), choice.get("name")],
                "/tool_choice",
            ),
            "parallel tool use": (choice.get("disable_parallel_tool_use"), "/tool_choice/disable_parallel_tool_use"),
            "thinking mode": (
                thinking.get("type") != model.get("thinking_default") and thinking.get("type"),
                "/thinking",
            ),
            "thinking budget": (thinking.get("budget_tokens"), "/thinking/budget_tokens"),
            "effort": (effort != model.get("effort_default") and effort, "/output_config/effort"),
            "output format": (
                dig(request, "output_config", "format") or request.get("output_format"),
                "/output_config/format",
            ),
            "presence of images": (bool(first_image), first_image),
        }
        return {
            name: (self._digests.of(json.dumps(value, sort_keys=True, default=str)), path)
            for name, (value, path) in stated.items()
            if value
        }


def _may_hide(layout: Layout, history: list[Part]) -> bool:
    types = set(map(type_of, history))
    if "compaction" in types or (not types.isdisjoint(THINKING_TYPES) and layout.history.thinking_kept_after >= 0):
        return True
    return any(not part.markable and part.role == "system" for part in history)
