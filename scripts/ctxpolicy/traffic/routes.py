"""A route is the traffic of one feature: a model, and the part of its tools and system prompt that stays the same.

A request is known by signs that are made from lengths alone: one for its tools' names, and one for each of the first
and last few sentences of its system prompt. They leave out capitalised words and figures, so a name, a date or an id
makes no new route. They need no secret key, so a policy that holds them fits on any machine.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, TypeVar
from zlib import crc32

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_text, dig
from ctxpolicy.core.recent import Recent
from ctxpolicy.facts import Facts
from ctxpolicy.request.blocks import system_blocks

ROUTES_KEPT = 200
_SENTENCES_AT_EACH_END, _CHARACTERS_AT_EACH_END = 4, 1200
# Shorter sentences, such as "Current time: ...", turn up in unrelated prompts.
_TELLING_WORDS = 4
_SENTENCE_END = re.compile(r"[.!?]\s+|[\n\u3002]")
_PLAIN_WORD = re.compile(r"(?<![\w-])[^\W\dA-Z_]+(?![\w-])|(?<=[^\x00-\u2fff])[^\x00-\u2fff]")


@dataclass(slots=True, eq=False, kw_only=True)
class Route:
    """`sentences` are the signs that all its requests had. `tools` is None where the log has no prompts."""

    name: str = ""
    model: str = ""
    is_named: bool = False
    tools: str | None = None
    sentences: tuple[str, ...] = ()
    requests_placed: int = 0


Record = TypeVar("Record", bound=Route, covariant=True)


class Routes(Generic[Record]):
    """Finds each request's route, or opens one. The longest idle are forgotten past `capacity`. It takes no lock."""

    def __init__(self, facts: Facts, new_record: Callable[[], Record], capacity: int = ROUTES_KEPT) -> None:
        self.open: Recent[tuple[str, str], Record] = Recent(capacity)
        self._facts, self._new_record = facts, new_record
        self._count = 0

    def place(self, exchange: Exchange) -> Record:
        model = self._facts.model_of(exchange).id
        tools, *sentences = signs_of(exchange) or [None]
        found = self.open.get((model, exchange.route)) if exchange.route else self._alike(model, tools, sentences)
        if found is None:
            found = self._new_record()
            self._count += not exchange.route
            found.name, found.is_named = exchange.route or f"route-{self._count}", bool(exchange.route)
            found.model, found.tools, found.sentences = model, tools, tuple(filter(None, sentences))
        else:
            found.sentences = tuple(sign for sign in found.sentences if sign in sentences)
        found.requests_placed += 1
        self.open.put((model, found.name), found)
        return found

    def _alike(self, model: str, tools: str | None, sentences: Sequence[str | None]) -> Record | None:
        best, best_share = None, 0.0
        for route in self.open.values():
            if route.is_named or route.model != model or route.tools != tools:
                continue
            share = share_held(route.sentences, sentences)
            # Until a second request comes, nobody knows how much of the first will stay.
            if share > best_share and (share >= 0.5 or route.requests_placed == 1):
                best, best_share = route, share
        return best


def share_held(known: Sequence[str], sentences: Sequence[str | None]) -> float:
    """How many of a route's sentences a request has. Where a route has none, so must the request."""
    return sum(sign in sentences for sign in known) / len(known) if known else float(not sentences)


def signs_of(exchange: Exchange) -> tuple[str, ...] | None:
    """That of the tools, then those of the sentences. A guard records those of the request as it was written."""
    if exchange.route_signs is None and exchange.request is not None:
        exchange.route_signs = (_tools_sign(exchange.request), *_sentence_signs(exchange.request))
    return exchange.route_signs


def _tools_sign(request: JsonObject) -> str:
    return _sign(sorted(len(as_text(dig(tool, "name"))) for tool in as_list(request.get("tools"))))


def _sentence_signs(request: JsonObject) -> tuple[str, ...]:
    text = "\n".join(as_text(block.value.get("text")) for block in system_blocks(request))
    return _signs_at_ends(text[:_CHARACTERS_AT_EACH_END], text[-_CHARACTERS_AT_EACH_END:])


@lru_cache(256)
def _signs_at_ends(start: str, end: str) -> tuple[str, ...]:
    first, last = _shapes(_SENTENCE_END.split(start)), _shapes(_SENTENCE_END.split(end)[::-1])
    return tuple(dict.fromkeys(map(_sign, first + last)))


def _shapes(sentences: list[str]) -> list[list[int]]:
    """The lengths of the plain words in the first few telling sentences or, if there are none, in any."""
    telling: list[list[int]] = []
    short: list[list[int]] = []
    for sentence in filter(str.strip, sentences):
        lengths = list(map(len, _PLAIN_WORD.findall(sentence)))
        (telling if len(lengths) >= _TELLING_WORDS else short).append(lengths)
        if len(telling) == _SENTENCES_AT_EACH_END:
            break
    return telling or short[:_SENTENCES_AT_EACH_END]


def _sign(lengths: list[int]) -> str:
    return f"{crc32(repr(lengths).encode()) & 0xFFFFFF:06x}"
