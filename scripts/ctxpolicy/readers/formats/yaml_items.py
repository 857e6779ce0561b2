"""The items of a YAML file's top-level lists, as plain data, one at a time.

Values are built from the parser's events, so no tag ever constructs an object. Each item is parsed alone, which keeps
memory small and lets a damaged item cost only itself.
"""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple

import yaml

from ctxpolicy.readers.limits import MAX_ALIAS_GROWTH
from ctxpolicy.readers.source import Source
from ctxpolicy.wire.frames import from_base64
from ctxpolicy.wire.parsing import MAX_NESTING, MAX_RECORD_BYTES, TOO_DEEP, TOO_LARGE, Unreadable
from ctxpolicy.wire.reading import Reading

_Loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
_SECTION = re.compile(rb"\w+:(\s|$)|---(\s|$)")
_ITEM = re.compile(rb" *-(?=\s|$)")
_JSON_SCALARS = tuple(f"tag:yaml.org,2002:{kind}" for kind in ("null", "bool", "int", "float"))
_LONGEST_NUMBER = 40
# Room for aliases in even the shortest file.
_ALIAS_ALLOWANCE = 2**20


class _Node(NamedTuple):
    """`size` and `height` are those of the value with every alias written out."""

    value: Any
    size: int
    height: int = 0


def yaml_items(source: Source, reading: Reading) -> Iterator[tuple[int, str, object]]:
    """Each item with its line and the key of its list, which is empty where the file itself is the list.

    A damaged item is reported and comes as None, so that the others keep their places.
    """
    builder, section = _Builder(), ""
    with reading.at(source.name), source.open(reading.advance) as stream:
        for line, text in _pieces(stream):
            try:
                value = builder.build(text)
            except (yaml.YAMLError, Unreadable) as error:
                mark = getattr(error, "problem_mark", None)
                fault = line + min(mark.line, text.rstrip().count(b"\n")) if mark else line
                reading.problem(source.name, fault, _cause(error))
                value = [None] if _ITEM.match(text) else None
            if isinstance(value, dict) and value:
                section, value = next(iter(value.items()))
            if isinstance(value, list):
                yield from ((line, section, item) for item in value)


def _cause(error: Exception) -> str:
    if isinstance(error, Unreadable):
        return str(error)
    return f"not valid YAML: {getattr(error, 'problem', None) or getattr(error, 'reason', 'cannot be parsed')}"


def _pieces(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """The file, cut before each top-level key and before each item of the list that such a key opens."""
    piece, start, number = bytearray(), 1, 0
    dash: bytes | None = None
    may_open_list = True
    while line := stream.readline(MAX_RECORD_BYTES + 1).removeprefix(codecs.BOM_UTF8):
        number += 1
        item, section = _ITEM.match(line), _SECTION.match(line)
        if section:
            dash, may_open_list = None, True
        elif may_open_list and line.strip()[:1] not in (b"", b"#", b"%"):
            dash, may_open_list = item[0] if item else None, False
        if section or (item and item[0] == dash):
            yield start, bytes(piece)
            piece, start = bytearray(), number
        piece += b"\n" if line.startswith(b"%YAML") else line
        if len(piece) > MAX_RECORD_BYTES:
            raise Unreadable(f"the item on line {start} is {TOO_LARGE}")
    yield start, bytes(piece)


class _Builder:
    """Anchors last for the whole file, since recorders refer from one item to another."""

    def __init__(self) -> None:
        self._anchors: dict[str, _Node] = {}
        self._alias_room = _ALIAS_ALLOWANCE

    def build(self, text: bytes) -> object:
        self._alias_room += MAX_ALIAS_GROWTH * len(text)
        loader: Any = _Loader(text)
        # The value's events lie between two that open the stream and the document, and two that close them.
        loader.get_event()
        if isinstance(loader.get_event(), yaml.StreamEndEvent):
            return None
        value = self._node(loader, 0).value
        loader.get_event()
        loader.get_event()
        return value

    def _node(self, loader: Any, depth: int) -> _Node:
        event = loader.get_event()
        if isinstance(event, yaml.AliasEvent):
            node = self._alias(event.anchor or "")
        elif isinstance(event, yaml.ScalarEvent):
            node = _Node(_scalar(loader, event), 1 + len(event.value))
        elif depth < MAX_NESTING:
            node = self._collection(loader, isinstance(event, yaml.MappingStartEvent), depth)
        else:
            raise Unreadable(TOO_DEEP)
        if depth + node.height > MAX_NESTING:
            raise Unreadable(TOO_DEEP)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, loader: Any, is_mapping: bool, depth: int) -> _Node:
        nodes = []
        while not isinstance(loader.peek_event(), yaml.CollectionEndEvent):
            nodes.append(self._node(loader, depth + 1))
        loader.get_event()
        values = [node.value for node in nodes]
        value = dict(zip(map(_key, values[::2]), values[1::2], strict=True)) if is_mapping else values
        return _Node(value, 1 + sum(node.size for node in nodes), 1 + max((node.height for node in nodes), default=0))

    def _alias(self, name: str) -> _Node:
        node = self._anchors.get(name)
        if node is None:
            raise Unreadable("a YAML alias refers to nothing before it")
        if node.size > min(self._alias_room, MAX_RECORD_BYTES):
            raise Unreadable(f"YAML aliases swell the file more than the limit of {MAX_ALIAS_GROWTH} times")
        self._alias_room -= node.size
        return node


def _scalar(loader: Any, event: yaml.ScalarEvent) -> object:
    """Dates stay text, as they were in the JSON that the recorder saw."""
    if event.tag and event.tag.endswith(("binary", "python/bytes")):
        return from_base64(event.value)
    if not event.implicit[0] or len(event.value) > _LONGEST_NUMBER:
        return event.value
    tag = loader.resolve(yaml.ScalarNode, event.value, event.implicit)
    if tag in _JSON_SCALARS:
        with suppress(ValueError):
            return loader.yaml_constructors[tag](loader, yaml.ScalarNode(tag, event.value))
    return event.value


def _key(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
