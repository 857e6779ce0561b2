"""`steady_tools`: for each set of tools, the one spelling that is sent however the application orders them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from ctxpolicy.core.recent import Recent
from ctxpolicy.prompt.parts import Part
from ctxpolicy.prompt.prompt import Prompt

_BYTES_KEPT = 2**21
_BYTES_A_TOOL = 300
# So many conversations in a row that open with one other spelling show that the application has settled on it.
_OPENINGS_TO_SETTLE = 5
_digest, _loose_digest = attrgetter("digest"), attrgetter("loose")


class Pinned(NamedTuple):
    """The tools in the order to send. `schemas` has a copy of each one's schema by `loose` digest, for a live call."""

    parts: tuple[Part, ...]
    schemas: dict[int, bytes]

    def in_order(self, order: Sequence[int]) -> "Pinned":
        by_digest = {part.loose: part for part in self.parts}
        return Pinned(tuple(by_digest[digest] for digest in order), self.schemas)


@dataclass(slots=True)
class _Pin:
    pinned: Pinned
    rival: tuple[int, ...] = ()
    rival_openings: int = 0

    def weight(self) -> int:
        return _BYTES_A_TOOL * len(self.pinned.parts) + sum(map(len, self.pinned.schemas.values()))


class ToolPins:
    def __init__(self) -> None:
        self._pins: Recent[frozenset[int], _Pin] = Recent(_BYTES_KEPT, _Pin.weight)

    def observe(self, prompt: Prompt, is_opening: bool, copy_schemas: Callable[[], dict[int, bytes]]) -> Pinned | None:
        """The first spelling seen of this request's tools. None if it has none, or has one of them twice."""
        parts = tuple(prompt.parts[: prompt.tools])
        tool_set = frozenset(order_of(parts))
        if not parts or len(tool_set) < len(parts):
            return None
        pin = self._pins.renew(tool_set)
        if pin and is_opening:
            spelling = spelling_of(parts)
            pin.rival_openings = pin.rival_openings + 1 if spelling == pin.rival else 1
            pin.rival = spelling
        if pin is None or (pin.rival_openings >= _OPENINGS_TO_SETTLE and pin.rival != spelling_of(pin.pinned.parts)):
            self._pins.put(tool_set, pin := _Pin(Pinned(parts, copy_schemas())))
        return pin.pinned


def order_of(tools: Sequence[Part]) -> tuple[int, ...]:
    """What thinking is bound to: the tools in their order, whatever the order of their keys."""
    return tuple(map(_loose_digest, tools))


def spelling_of(tools: Sequence[Part]) -> tuple[int, ...]:
    """What the cache is keyed on: the order of the tools and of their keys."""
    return tuple(map(_digest, tools))
