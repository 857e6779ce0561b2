"""One block of a prompt, reduced to what the cache cares about. A part holds no text."""

import json
from collections import OrderedDict
from hashlib import blake2b
from typing import Any, NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject, as_text
from ctxpolicy.request.blocks import Block, inner_blocks
from ctxpolicy.request.markers import marker_ttl, why_unmarkable

PLAIN_STRING = -1
_END_CHARACTERS = 64
_TEXT_KEPT = 16 * 2**20
# The fields whose JSON reaches the model as it is written, so that the order of their keys counts.
_VERBATIM = ("input", "input_schema", "input_examples")
_SAME_AS_ABSENT = {
    "citations": [],
    "is_error": False,
    "type": "custom",
    "caller": {"type": "direct"},
    "defer_loading": False,
}
_UNSEEN = ("cache_control", "eager_input_streaming")


class Part(NamedTuple):
    """`place` is its index among the tools, the system blocks or its message's blocks, and `ttl` its marker's.

    `loose` is the digest with key order ignored. `head` and `tail` are those of its two ends, by which an edited
    block is recognised.
    """

    digest: int
    tokens: int
    layer: str
    type: str
    role: str
    place: int
    ttl: int
    markable: bool
    loose: int
    head: int
    tail: int

    def resembles(self, other: "Part") -> bool:
        return self.head == other.head or self.tail == other.tail


class Digests:
    """Keyed hashes. With `keeps_text`, the latest blocks' text is kept to say how one changed."""

    def __init__(self, key: bytes = b"", keeps_text: bool = True) -> None:
        self._hasher = blake2b(digest_size=8, key=key)
        self._room = _TEXT_KEPT * keeps_text
        self.texts: OrderedDict[int, str] = OrderedDict()

    def of(self, text: str) -> int:
        hasher = self._hasher.copy()
        hasher.update(text.encode("utf-8", "surrogatepass"))
        # Python hashes an integer below 2**61 to itself, so none of these bits is lost in a running key.
        return int.from_bytes(hasher.digest()) >> 4

    def part(self, block: Block, message: JsonObject | None, tokens: int, ordered: bool) -> Part:
        value = block.value
        text = shown_text(value, ordered)
        digest = loose = self.of(f"{block.role} {text}")
        if ordered and not value.keys().isdisjoint(_VERBATIM):
            loose = self.of(f"{block.role} {shown_text(value, False)}")
        head = tail = digest
        if len(text) > 2 * _END_CHARACTERS:
            body = as_text(value.get("text") or value.get("content")) or text
            name = as_text(value.get("tool_use_id") or value.get("id") or value.get("name"))
            head, tail = self.of(name or body[:_END_CHARACTERS]), self.of(name + body[-_END_CHARACTERS:])
        self._keep(digest, text)
        step = block.path.rpartition("/")[2]
        ttl = marker_ttl(value) or max((marker_ttl(inner.value) for inner in inner_blocks(block)), default=0)
        place, markable = int(step) if step.isdigit() else PLAIN_STRING, not why_unmarkable(value, message)
        return Part(digest, tokens, block.layer, block.type, block.role, place, ttl, markable, loose, head, tail)

    def _keep(self, digest: int, text: str) -> None:
        if digest not in self.texts and len(text) < _TEXT_KEPT // 8:
            self.texts[digest] = text
            self._room -= len(text) + 200
            while self._room < 0:
                self._room += len(self.texts.popitem(last=False)[1]) + 200


def shown_text(block: JsonObject, ordered: bool = True) -> str:
    """A text that is equal for two blocks exactly when the model sees them alike."""
    if block.get("type") == "text" and not block.get("citations"):
        return as_text(block.get("text"))
    return json.dumps(_normal(block), ensure_ascii=False, sort_keys=not ordered, default=str)


def _normal(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_normal, value))
    if not isinstance(value, dict):
        return value
    normal = {
        key: item if key in _VERBATIM else _normal(item)
        for key, item in sorted(value.items())
        if item is not None and key not in _UNSEEN and item != _SAME_AS_ABSENT.get(key)
    }
    content = normal.get("content")
    if isinstance(content, list) and len(content) == 1 and isinstance(content[0], dict):
        normal["content"] = content[0]["text"] if content[0].keys() == {"type", "text"} else content
    return normal
