"""Which format a file is in, by its first bytes."""

import re

from ctxpolicy.readers.formats.dialects import WRAPPED_CALL
from ctxpolicy.readers.known_formats import FORMATS, TRACE, Format
from ctxpolicy.readers.outline import outlines
from ctxpolicy.readers.prefixes import LOGGERS_OPENING, without_prefixes

_READ_BEHIND_PREFIXES = ("trace", "invocations", "batches")


def recognise(head: bytes, named: bool) -> Format | None:
    """`head` is a file's first bytes, and `named` says that the user named the file and not just its folder."""
    text = head.decode("utf-8-sig", "replace")
    for candidate in FORMATS:
        if candidate.opening and re.match(candidate.opening, text):
            return candidate
    if LOGGERS_OPENING.match(text):
        return recognise_behind_prefixes(head, named)
    return _by_keys(text, named) if named or text.lstrip().startswith(("{", "[")) else None


def recognise_behind_prefixes(head: bytes, named: bool) -> Format | None:
    """Any line of source code could pass for a prefix, so this is for files that are known to be logs."""
    kind = _by_keys(without_prefixes(head.decode("utf-8-sig", "replace")), named)
    return kind if kind and kind.module in _READ_BEHIND_PREFIXES else None


def _by_keys(text: str, named: bool) -> Format | None:
    weak_match = None
    for keys, whole in outlines(text):
        for candidate in FORMATS:
            if _has_any(keys, candidate.keys):
                return candidate
            if (named or not whole) and _has_any(keys, candidate.weak_keys):
                weak_match = weak_match or candidate
    if weak_match is None and WRAPPED_CALL.search(text):
        return next(kind for kind in FORMATS if kind.name == TRACE)
    return weak_match


def _has_any(keys: frozenset[str], entries: tuple[str, ...]) -> bool:
    return any(keys.issuperset(entry.split()) for entry in entries)
