"""A token count under a framework's own name."""

from ctxpolicy.core.jsonvalue import JsonObject, whole_number
from ctxpolicy.wire.parsing import Unreadable


def stated_count(counts: JsonObject, *names: str) -> int:
    """The first of these that is there, or 0. A damaged count makes the record unreadable rather than cheap."""
    for name in names:
        stated = counts.get(name)
        if type(stated) is int and stated >= 0:
            return stated
        if stated is not None:
            is_digits = isinstance(stated, str) and stated.isdecimal() and len(stated) < 16
            count = int(stated) if is_digits else whole_number(stated)
            if count is None or count < 0:
                raise Unreadable(f"`{name}` is not a token count")
            return count
    return 0
