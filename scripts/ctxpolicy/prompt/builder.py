"""Turns requests into prompts. A conversation repeats its history, so each prompt extends the one before it."""

import json
from bisect import bisect_left
from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

from ctxpolicy.core.coverage import Unseen
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_object, as_text, dig
from ctxpolicy.core.recent import Recent
from ctxpolicy.facts import Facts
from ctxpolicy.prompt.fingerprint import prompt_from
from ctxpolicy.prompt.inferred import completed_by_usage
from ctxpolicy.prompt.parts import Digests, Part
from ctxpolicy.prompt.prompt import Frame, Prompt, Setting, shared_length, steady_hash
from ctxpolicy.request.blocks import (
    LAYERS,
    THINKING_TYPES,
    Block,
    blocks_at,
    inner_blocks,
    message_blocks,
    static_blocks,
)
from ctxpolicy.request.markers import is_turn_scoped, marker_ttl
from ctxpolicy.tokens import Layout, TokenCounter

_MESSAGES_KEPT = 150_000
_PARTS_KEPT = 500_000
_SETUPS_KEPT = 4096
# Blocks that bear on the whole prompt, as media, by their citations or as a summary.
_SURVEYED_TYPES = frozenset(("image", "document", "search_result", "compaction"))


class _Piece(NamedTuple):
    """One message, or the tools and system prompt together."""

    parts: tuple[Part, ...]
    is_surveyed: bool
    # It has a summary, or lasts for one turn. Either takes blocks out of the prompt.
    hides: bool
    has_thinking: bool


class _History(NamedTuple):
    """A request's messages, with the parts that the model is no longer shown. The last three list message indexes."""

    keys: list[int]
    parts: list[Part]
    indexes: list[int]
    surveyed: list[int]
    hiding: list[int]
    thinking: list[int]

    def start_shared_with(self, keys: list[int]) -> "_History":
        messages = shared_length(self.keys, keys)
        parts = bisect_left(self.indexes, messages)
        listed = (each[: bisect_left(each, messages)] for each in (self.surveyed, self.hiding, self.thinking))
        return _History(keys[:messages], self.parts[:parts], self.indexes[:parts], *listed)


class _Setup(NamedTuple):
    """The fields of `Frame` that most requests have in common."""

    settings: dict[str, Setting]
    leads: tuple[int, ...]
    deferred: frozenset[int]


class _Built(NamedTuple):
    history: _History
    prompt: Prompt


class PromptBuilder:
    """Threads may share it. With no counter, sizes are quick where usage will correct them, and exact elsewhere."""

    def __init__(self, facts: Facts, counter: TokenCounter | None = None, key: bytes = b"", room: float = 1) -> None:
        self.digests = Digests(key)
        self._facts = facts
        self._quick, self._exact = counter or TokenCounter("quick"), counter or TokenCounter("auto")
        self._pieces: Recent[int, _Piece] = Recent(int(_MESSAGES_KEPT * room))
        self._by_first_message: Recent[int, _Built] = Recent(
            int(_PARTS_KEPT * room), lambda built: 20 + len(built.prompt.parts)
        )
        self._setups: Recent[int, _Setup] = Recent(_SETUPS_KEPT)
        self._latest: Prompt | None = None

    def prompt_of(self, exchange: Exchange) -> Prompt | None:
        """None where the log does not hold the whole prompt."""
        if exchange.request is None and exchange.fingerprint is None:
            return None
        if dig(exchange.params, "thread", "type") == "continue" or exchange.lacks(Unseen.PROMPT):
            return None
        model = self._facts.model_of(exchange)
        by_organization = self._facts.platform(exchange.provider).get("cache_isolation") == "organization"
        scope = steady_hash(exchange.provider, None if by_organization else exchange.workspace)
        if exchange.request is None:
            return prompt_from(exchange.fingerprint or {}, scope, model.id)
        counter = self._quick if exchange.usage else self._exact
        prompt = self._build(exchange, counter.layout(exchange.request, model, exchange.betas), scope)
        return completed_by_usage(prompt, exchange) if exchange.coverage else prompt

    def _build(self, exchange: Exchange, layout: Layout, scope: int) -> Prompt:
        request, keys, ordered = layout.request, exchange.content_keys(), exchange.key_order_kept
        context = hash((layout.model.id, ordered))
        static = self._pieces.get(static_key := hash((context, keys.static)))
        if static is None:
            static = self._new_piece(static_key, layout, filter(layout.shows, static_blocks(request)), {}, ordered)
        # A guard builds each request twice, as written and as marked, and each extends its own kind.
        lineage = hash((context, exchange.marked_by_guard, *keys.messages[:1]))
        earlier = self._by_first_message.take(lineage)
        history = earlier.history.start_shared_with(keys.messages) if earlier else _History([], [], [], [], [], [])
        for index in range(len(history.keys), len(keys.messages)):
            self._add_message(history, keys.messages[index], context, layout, ordered)
        layout.history.surveyed = history.surveyed
        parts, indexes = history.parts, history.indexes
        if history.hiding or (history.thinking and layout.history.thinking_kept_after >= 0):
            shown = list(map(layout.shows, message_blocks(request)))
            parts, indexes = list(compress(parts, shown)), list(compress(indexes, shown))
        opening = history.parts[0].digest if history.parts else 0
        settings, leads, deferred = self._setup(exchange, layout)
        frame = Frame(scope, layout.model.id, settings, leads, layout.tail, marker_ttl(request), opening, deferred)
        # A new conversation mostly has the tools and system prompt of the latest request.
        alike = earlier.prompt if earlier else self._latest
        prompt = self._latest = Prompt(frame, [*static.parts, *parts], [-1] * len(static.parts) + indexes, alike)
        self._by_first_message.put(lineage, _Built(history, prompt))
        return prompt

    def _add_message(self, history: _History, own_key: int, context: int, layout: Layout, ordered: bool) -> None:
        index, messages = len(history.keys), layout.history.messages
        # The API's own text in front of a message depends on the two before it.
        key = hash((context, own_key, *history.keys[-2:]))
        piece = self._pieces.get(key)
        if piece is None:
            piece = self._new_piece(key, layout, blocks_at(messages, index), as_object(messages[index]), ordered)
        history.keys.append(own_key)
        history.parts.extend(piece.parts)
        history.indexes.extend([index] * len(piece.parts))
        if piece.is_surveyed:
            history.surveyed.append(index)
        if piece.hides:
            history.hiding.append(index)
        if piece.has_thinking:
            history.thinking.append(index)

    def _new_piece(
        self, key: int, layout: Layout, blocks: Iterable[Block], message: JsonObject, ordered: bool
    ) -> _Piece:
        parts, types, distant_lookups = [], set(), layout.distant_lookups
        for block in blocks:
            inner = list(inner_blocks(block))
            types.update([block.type, *(each.type for each in inner)])
            ttl = marker_ttl(block.value) or max((marker_ttl(each.value) for each in inner), default=0)
            parts.append(self.digests.part(block, message, layout.size(block), ttl, ordered))
        piece = _Piece(
            tuple(parts),
            is_surveyed=not types.isdisjoint(_SURVEYED_TYPES),
            hides="compaction" in types or is_turn_scoped(message),
            has_thinking=not types.isdisjoint(THINKING_TYPES),
        )
        # Otherwise its size rests on a part of the request that the key does not cover.
        if layout.distant_lookups == distant_lookups:
            self._pieces.put(key, piece)
        return piece

    def _setup(self, exchange: Exchange, layout: Layout) -> _Setup:
        key = hash((exchange.setup_key(), layout.history.survey.cites, layout.history.survey.first_image))
        setup = self._setups.get(key)
        if setup is None:
            deferred = [as_text(tool.get("name")) for tool in layout.tools if tool.get("defer_loading")]
            settings = {
                name: Setting(self.digests.of(json.dumps(value, sort_keys=True, default=str)), path)
                for name, (value, path) in _stated_settings(layout).items()
                if value
            }
            setup = _Setup(settings, tuple(map(layout.lead, LAYERS)), frozenset(map(self.digests.of, deferred)))
            self._setups.put(key, setup)
        return setup


def _stated_settings(layout: Layout) -> dict[str, tuple[object, str]]:
    """Each with its place. A value is false where it is the default, since stating a default changes nothing."""
    request, model, first_image = layout.request, layout.model, layout.history.survey.first_image
    choice, thinking = as_object(request.get("tool_choice")), as_object(request.get("thinking"))
    mode, effort = thinking.get("type"), dig(request, "output_config", "effort")
    output_format = dig(request, "output_config", "format") or request.get("output_format")
    is_forced = choice and choice.get("type") != "auto"
    return {
        "citations": (layout.history.survey.cites, "/messages"),
        "presence of images": (bool(first_image), first_image),
        "speed": (request.get("speed") == "fast", "/speed"),
        "tool choice": (is_forced and [choice.get("type"), choice.get("name")], "/tool_choice"),
        "parallel tool use": (choice.get("disable_parallel_tool_use"), "/tool_choice/disable_parallel_tool_use"),
        "thinking mode": (mode != model.get("thinking_default") and mode, "/thinking"),
        "thinking budget": (thinking.get("budget_tokens"), "/thinking/budget_tokens"),
        "effort": (effort != model.get("effort_default") and effort, "/output_config/effort"),
        "output format": (output_format, "/output_config/format"),
    }
