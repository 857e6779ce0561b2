"""The request under repair, with the look-ups that keep each of many repairs cheap."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

from ctxpolicy.core.findings import Finding, Fix
from ctxpolicy.core.jsonvalue import JsonObject, as_object, pointer_steps
from ctxpolicy.request.blocks import Block, nested_blocks, prompt_blocks
from ctxpolicy.rules.subject import Subject

_T = TypeVar("_T")


class Site:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.request = subject.request
        self._known: dict[Hashable, Any] = {}

    def at(self, path: str) -> Any:
        return value_at(self.request, path)

    def holder(self, path: str) -> JsonObject:
        """The object of which the path names a field."""
        return as_object(self.at(parent(path)))

    def once(self, work: Callable[..., _T], *arguments: Hashable) -> _T:
        """`work(site, *arguments)`, kept. Findings that are given the very same `Fix` are repaired as one."""
        key = (work, arguments)
        if key not in self._known:
            self._known[key] = work(self, *arguments)
        result: _T = self._known[key]
        return result

    @cached_property
    def blocks(self) -> list[Block]:
        """Tools, system blocks and message blocks, in the order of the prompt."""
        return list(prompt_blocks(self.request))

    @cached_property
    def nested(self) -> list[Block]:
        return list(nested_blocks(self.blocks))


Repairer = Callable[[Site, Finding], Fix | None]
Repairs = tuple[tuple[str, Repairer], ...]


def value_at(value: Any, path: str) -> Any:
    """None where the path leads nowhere."""
    for step in pointer_steps(path):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = as_object(value).get(step)
    return value


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def field(path: str) -> str:
    return path.rpartition("/")[2]


def outline(path: str) -> str:
    """The path with `*` for each index."""
    return "/".join("*" if step.isdecimal() else step for step in path.split("/"))


def text_block(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def marker_of(holder: JsonObject) -> JsonObject:
    """What a replacement must take over to keep the cache marker, if there is one."""
    return {"cache_control": holder["cache_control"]} if "cache_control" in holder else {}
