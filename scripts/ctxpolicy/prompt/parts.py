"""One block of a prompt, reduced to what the cache cares about. A part holds no text."""

import json
from hashlib import blake2b
from typing import Any, NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject, as_text
from ctxpolicy.core.recent import Recent
from ctxpolicy.request.blocks import Block
from ctxpolicy.request.markers import why_unmarkable

PLAIN_STRING = -1
_END_CHARACTERS = 64
_TEXT_KEPT = 16 * 2**20
_BYTES_AN_ENTRY = 200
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
_as_written = json.JSONEncoder(ensure_ascii=False, default=str).encode
_with_keys_sorted = json.JSONEncoder(ensure_ascii=False, default=str, sort_keys=True).encode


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


class Digests:
    """Hashes under a key, which makes them secret. The latest blocks' text is kept, to say how one changed."""

    def __init__(self, key: bytes = b"") -> None:
        self._hasher = blake2b(digest_size=8, key=key)
        self.texts: Recent[int, str] = Recent(_TEXT_KEPT, lambda text: len(text) + _BYTES_AN_ENTRY)

    def of(self, text: str) -> int:
        hasher = self._hasher.copy()
        hasher.update(text.encode("utf-8", "surrogatepass"))
        # Python hashes an integer below 2**61 to itself, so none of these bits is lost in a running key.
        return int.from_bytes(hasher.digest()) >> 4

    def of_reply(self, block: JsonObject) -> int:
        """The `loose` digest that a block of a reply will have when it is sent back."""
        return self.of(f"assistant {shown_text(block, ordered=False)}")

    def part(self, block: Block, message: JsonObject, tokens: int, ttl: int, ordered: bool) -> Part:
        value = block.value
        text = shown_text(value, ordered)
        digest = loose = self.of(f"{block.role} {text}")
        if ordered and not value.keys().isdisjoint(_VERBATIM) and (unordered := shown_text(value, False)) != text:
            loose = self.of(f"{block.role} {unordered}")
        head = tail = digest
        if len(text) > 2 * _END_CHARACTERS:
            body = as_text(value.get("text") or value.get("content")) or text
            name = as_text(value.get("tool_use_id") or value.get("id") or value.get("name"))
            head, tail = self.of(name or body[:_END_CHARACTERS]), self.of(name + body[-_END_CHARACTERS:])
        if digest not in self.texts and len(text) < _TEXT_KEPT // 8:
            self.texts.put(digest, text)
        markable = not why_unmarkable(value, message)
        return Part(digest, tokens, block.layer, block.type, block.role, block.place, ttl, markable, loose, head, tail)


def shown_text(block: JsonObject, ordered: bool = True) -> str:
    """A text that is equal for two blocks exactly when the model sees them alike."""
    if block.get("type") == "text" and not block.get("citations"):
        return as_text(block.get("text"))
    return (_as_written if ordered else _with_keys_sorted)(_normal(block))


def _normal(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_normal, value))
    if not isinstance(value, dict):
        return value
    normal = {
        key: item if type(item) is str or key in _VERBATIM else _normal(item)
        for key, item in sorted(value.items())
        if item is not None and key not in _UNSEEN and item != _SAME_AS_ABSENT.get(key)
    }
    content = normal.get("content")
    if isinstance(content, list) and len(content) == 1 and isinstance(content[0], dict):
        normal["content"] = content[0]["text"] if content[0].keys() == {"type", "text"} else content
    return normal
