"""JSON parsed within the limits of size and nesting, each of which lies above what the API itself accepts."""

import gc
import json

from ctxpolicy.core.files import MAX_DOCUMENT_BYTES
from ctxpolicy.core.jsonvalue import JsonObject

MAX_RECORD_BYTES = MAX_DOCUMENT_BYTES
MAX_NESTING = 200

TOO_LARGE = f"larger than the limit of {MAX_RECORD_BYTES >> 20} MB"
TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"
NOT_UTF8 = "not UTF-8 text; save the file as UTF-8"
CUT_OFF = "the JSON is cut off"
NOT_AN_OBJECT = "not a JSON object"


class Unreadable(Exception):
    """A file, record or body cannot be read. The text is the cause; whoever catches it knows the place."""


def parse_json(data: str | bytes) -> object:
    """One JSON value inside another format, held to the same limits."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Unreadable(cause_of(error)) from error
    if too_deep(value):
        raise Unreadable(TOO_DEEP)
    return value


def parse_object(data: str | bytes) -> JsonObject:
    value = parse_json(data)
    if not isinstance(value, dict):
        raise Unreadable(NOT_AN_OBJECT)
    return value


def cause_of(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        at_end = error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip()
        return CUT_OFF if at_end else f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    if isinstance(error, UnicodeDecodeError):
        return NOT_UTF8
    return TOO_DEEP if isinstance(error, RecursionError) else "holds a number too long to read"


def too_deep(value: object, levels_above: int = 0) -> bool:
    """Whether parsed JSON passes the nesting limit. The collector lists a level's children at C speed."""
    level = [value]
    for _ in range(MAX_NESTING + 1 - levels_above):
        level = gc.get_referents(*level)
        if not level:
            return False
    return True
