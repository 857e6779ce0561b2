"""Which value of a system prompt changed, so that two that vary are not taken for one."""

import re
from typing import NamedTuple

from ctxpolicy.core.causes import Cause, ChangeKind
from ctxpolicy.prompt.changes import Change

_VALUES = (ChangeKind.TIMESTAMP, ChangeKind.ID, ChangeKind.NUMBER)
_LOOKED_BACK = 120
_WORD = re.compile(r"\w+(?:-\w+)*")
_PART_OF_A_VALUE = re.compile(
    r".*\d.*|[ap]m|at|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
    r"|(jan|feb)(r?uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|(sept?|oct|nov|dec)(ember|ober)?",
    re.IGNORECASE,
)


class Slot(NamedTuple):
    """`label` is a hash of the word before the value, and `offset` where that word ends in its block."""

    label: int
    offset: int

    def is_like(self, other: "Slot") -> bool:
        """What stands before a value may differ in length between conversations, or in its words."""
        return self.label == other.label or self.offset == other.offset


def slot_of(change: Change) -> Slot | None:
    """None for other changes, where the first difference is chance, and where the text is not known."""
    if change.cause is not Cause.SYSTEM_CHANGED or change.kind not in _VALUES or change.offset is None:
        return None
    words = _WORD.finditer(change.texts[1], max(0, change.offset - _LOOKED_BACK), change.offset)
    labels = [word for word in words if word.end() < change.offset and not _PART_OF_A_VALUE.fullmatch(word[0])]
    return Slot(hash(labels[-1][0]), labels[-1].end()) if labels else Slot(0, 0)
