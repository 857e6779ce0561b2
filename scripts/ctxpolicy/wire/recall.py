"""A JSON decoder for logs of requests, in which most of each record repeats earlier ones.

It walks down to a request's `tools`, its `system` and each of its `messages`. At each it guesses which earlier value
comes next, and if the text bears the guess out it reuses that value without parsing. Requests therefore share values,
and nobody may change one in place.

The walk knows only well-formed records of the usual shape. It leaves all others to `json`, whose errors the user sees.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ctxpolicy.core.exchange import ContentKeys
from ctxpolicy.core.jsonvalue import JsonObject, as_list, quick_hash
from ctxpolicy.core.recent import Recent
from ctxpolicy.wire.parsing import MAX_NESTING, too_deep

MAX_REMEMBERED_BYTES = 32 * 2**20
# What a remembered value weighs beyond its text.
_ENTRY_BYTES = 500
# Enough to reach past a message's role and block type to its words, or to a tool call's id.
_OPENING_LENGTH = 160
_GUESSES_PER_OPENING = 4
_OPENINGS_REMEMBERED = 20_000
_STATIC_KEYS_REMEMBERED = 1000
# A shorter record is parsed faster than it is walked.
_SHORTEST_WALKED = 1500
# Most of a shorter history is new, and remembering it would cost more than it saves.
_SHORTEST_HISTORY_WALKED = 10_000
# After this many walks in a row that gained little, only a sample of the records is walked until one gains again.
_PATIENCE = 64
_MOST_PARSED_IN_A_GAIN = 0.75
_SAMPLE_ONE_IN = 31
# A message lies within its record, the request and the list of messages.
_LEVELS_WALKED = 3
# Each level takes two brackets, so shorter text needs no check.
_SHORTEST_TOO_DEEP = 2 * (MAX_NESTING - _LEVELS_WALKED)

# Group 1 is set if a member or an item follows. A name with an escape matches nothing, and is left to `json`.
_SPACE = r"[ \t\n\r]*+"
_NAME = rf'{_SPACE}"([^"\\\x00-\x1f]*+)"{_SPACE}:{_SPACE}'
_first_member = re.compile(rf"\{{{_NAME}").match
_next_member = re.compile(rf"{_SPACE}(?:,{_NAME}|\}})").match
_first_item = re.compile(rf"(\[){_SPACE}").match
_next_item = re.compile(rf"{_SPACE}(?:(,){_SPACE}|\])").match
_decoder = json.JSONDecoder()
# `raw_decode` without its wrapper. It raises StopIteration where no value starts.
_scan: Callable[[str, int], tuple[Any, int]] = _decoder.scan_once  # type: ignore[attr-defined]


class _Unusual(Exception):
    """The walk cannot vouch for this record."""


@dataclass(slots=True, eq=False)
class _Known:
    """A value with its text and its content key. Last time, `separator` and then `follower` came after it."""

    text: str
    value: Any
    key: int
    separator: str = ""
    follower: "_Known | None" = None

    def weight(self) -> int:
        return len(self.text) + _ENTRY_BYTES

    def forget(self) -> None:
        """Guesses may still point here, so let go of the content and take a text that nothing in UTF-8 matches."""
        self.text, self.value, self.follower = "\ud800", None, None


def decode_plainly(text: str, start: int) -> tuple[Any, int, bool]:
    """As `RecallingDecoder.decode`, for records that hold no request where its walk would look."""
    value, end = _decoder.raw_decode(text, start)
    return value, end, end - start > _SHORTEST_TOO_DEEP and too_deep(value)


class RecallingDecoder:
    """`keys` are those of the request in the record last decoded, if that was walked."""

    def __init__(self, remembered_bytes: int | None = None) -> None:
        self._capacity = remembered_bytes or MAX_REMEMBERED_BYTES
        self.keys: ContentKeys | None = None
        self._by_key = Recent[int, _Known](self._capacity, _Known.weight, _Known.forget)
        self._by_opening = Recent[str, tuple[_Known, ...]](_OPENINGS_REMEMBERED)
        self._static_keys = Recent[tuple[int | None, int | None], int](_STATIC_KEYS_REMEMBERED)
        self._parsed_length = 0
        self._records_without_gain = 0

    def decode(self, text: str, start: int) -> tuple[Any, int, bool]:
        """What `raw_decode` gives or raises, and whether the value is nested too deep. `text` comes from UTF-8."""
        self.keys = None
        # A pretty-printed record is tried several times as its lines come in, and would be walked as often.
        if len(text) - start >= _SHORTEST_WALKED and text.startswith('{"', start) and self._is_worth_walking():
            self._parsed_length = 0
            try:
                record, end = self._object(text, start, is_record=True)
            except (_Unusual, StopIteration, ValueError, RecursionError):
                self.keys = None
            else:
                if self._parsed_length < _MOST_PARSED_IN_A_GAIN * (end - start):
                    self._records_without_gain = 0
                return record, end, False
        return decode_plainly(text, start)

    def _is_worth_walking(self) -> bool:
        """Counts the record as one without gain, until its walk shows otherwise."""
        self._records_without_gain += 1
        return self._records_without_gain <= _PATIENCE or self._records_without_gain % _SAMPLE_ONE_IN == 0

    def _object(self, text: str, position: int, is_record: bool) -> tuple[JsonObject, int]:
        """A record or the request within it. A record may itself be the request."""
        members: JsonObject = {}
        part_keys: dict[str, int] = {}
        message_keys = None
        member = _first_member(text, position)
        while member and (name := member[1]) is not None:
            position = member.end()
            if name == "messages":
                members[name], message_keys, position = self._messages(text, position)
            elif name in ("tools", "system", "toolConfig"):
                known = self._recall(text, position)
                members[name], part_keys[name] = known.value, known.key
                position += len(known.text)
            elif is_record and name in ("request", "params", "inputBodyJson") and text.startswith("{", position):
                members[name], position = self._object(text, position, is_record=False)
            elif name == "input" and is_record and "modelId" in members and text.startswith('{"', position):
                # Bedrock's invocation log keeps the request one level further down.
                members[name], position = self._object(text, position, is_record=True)
            else:
                members[name], position = self._parse(text, position)
            member = _next_member(text, position)
        if not member:
            raise _Unusual
        if message_keys is not None:
            self.keys = ContentKeys(members, self._static_key(members, part_keys), message_keys)
        return members, member.end()

    def _static_key(self, request: JsonObject, part_keys: dict[str, int]) -> int:
        """The number that `Exchange.content_keys` would work out, so that walked and parsed requests compare."""
        pair = (part_keys.get("tools"), part_keys.get("system"))
        if (key := self._static_keys.get(pair)) is None:
            key = quick_hash((request.get("tools"), request.get("system")))
            self._static_keys.put(pair, key)
        return key

    def _messages(self, text: str, position: int) -> tuple[Any, list[int], int]:
        """The messages, their keys, and the end of the list."""
        if len(text) - position < _SHORTEST_HISTORY_WALKED:
            whole, end = self._parse(text, position)
            return whole, list(map(quick_hash, as_list(whole))), end
        messages, keys, starts_with = [], [], text.startswith
        last = None
        gap = _first_item(text, position)
        while gap and gap[1]:
            position = gap.end()
            known = self._recall(text, position)
            if last:
                last.separator, last.follower = gap[0], known
            # Most of a log passes through this loop, which runs down a history that was seen before.
            while True:
                messages.append(known.value)
                keys.append(known.key)
                position += len(known.text)
                follower, after = known.follower, position + len(known.separator)
                if not (follower and starts_with(known.separator, position) and starts_with(follower.text, after)):
                    break
                known, position = follower, after
            last = known
            gap = _next_item(text, position)
        if not gap:
            raise _Unusual
        return messages, keys, gap.end()

    def _recall(self, text: str, start: int) -> _Known:
        """The value that starts here: one that opened the same way before, or else a parsed one."""
        opening = text[start : start + _OPENING_LENGTH]
        guesses = self._by_opening.get(opening, ())
        for guess in guesses:
            if text.startswith(guess.text, start):
                return guess
        value, end = self._parse(text, start)
        # A huge value would push out all others, and itself.
        if end - start > self._capacity // 2:
            raise _Unusual
        key = quick_hash(value)
        if earlier := self._by_key.get(key):
            if text.startswith(earlier.text, start):
                # Only now, since most messages are found as followers and their openings would never be looked up.
                self._by_opening.put(opening, (earlier, *guesses[: _GUESSES_PER_OPENING - 1]))
                return earlier
            # The same value was written another way, and this way replaces it.
            self._by_key.take(key)
            earlier.forget()
        known = _Known(text[start:end], value, key)
        self._by_key.put(key, known)
        return known

    def _parse(self, text: str, start: int) -> tuple[Any, int]:
        value, end = _scan(text, start)
        self._parsed_length += end - start
        if end - start > _SHORTEST_TOO_DEEP and too_deep(value, _LEVELS_WALKED):
            raise _Unusual
        return value, end
