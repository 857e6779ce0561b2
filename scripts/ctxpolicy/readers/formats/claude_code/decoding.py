"""Decodes JSON into the shapes of `lines` with the standard library alone.

msgspec is only a shortcut: whatever it refuses comes here too. So this module alone decides what is forgiven and how a
problem is worded, and a log reads the same with msgspec and without.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints, is_typeddict

from ctxpolicy.readers.formats.claude_code.structs import MAX_COUNT, Raw, Struct
from ctxpolicy.wire.parsing import Unreadable, cause_of

# A float holds every count exactly, and takes any number of digits in a field that nobody reads.
_DECODER = json.JSONDecoder(parse_int=float)
_SEPARATORS = re.compile(r"[ \t\r\n,:]*")
_NUMBER = re.compile(r"\d+(\.\d+)?([eE][+-]?\d+)?")
_ROUNDS_UP_A_MICROSECOND = re.compile(r"\.\d{6}[5-9]")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_WANTED = {int: "a count", datetime: "a time with its zone", bool: "true or false", str: "text", list: "a list"}


class WrongShape(Unreadable):
    """The JSON is valid, but does not fit the shape."""


def decode(data: bytes | Raw, shape: Any) -> Any:
    # One character a byte, so that an undecoded field keeps its exact size.
    text = str(data, "latin-1")
    try:
        return _convert(_DECODER.decode(text), text.strip(), shape, "")
    except (ValueError, RecursionError) as error:
        raise Unreadable(cause_of(error)) from error


def _convert(value: Any, text: str, shape: Any, path: str) -> Any:
    """`text` is the JSON that `value` was parsed from."""
    options = _options(shape)
    if Raw in options:
        return text.encode("latin-1")
    if value is None and NoneType in options:
        return None
    if type(value) is str and str in options:
        # Claude Code cuts long text by UTF-16 unit, which can leave half an emoji. That becomes a question mark.
        return json.loads(text.encode("latin-1").decode()).encode(errors="replace").decode()
    if type(value) is list and list in options:
        (item,) = get_args(options[list])
        return [_convert(*child, item, f"{path}/{index}") for index, child in enumerate(_children(text))]
    if type(value) is dict and dict in options:
        return _object(text, options[dict], path)
    with suppress(ValueError, OverflowError, OSError, KeyError):
        return _scalar(value if type(value) is str else text, options)
    raise WrongShape(f"{path or 'it'} must be {_WANTED.get(next(iter(options)), 'an object')}")


def _scalar(stated: str, options: dict[type, Any]) -> int | datetime:
    """Takes 7.0 and "7" for 7, as tools that export through a table write it."""
    number = float(stated) if _NUMBER.fullmatch(stated) or stated == "-0" else None
    if bool in options:
        return _FLAGS[stated.lower()]
    if int in options and number is not None and number.is_integer() and number <= MAX_COUNT:
        return int(number)
    if datetime in options:
        time = datetime.fromisoformat(stated.upper()) if number is None else datetime.fromtimestamp(number, UTC)
        if time.tzinfo:
            return time + timedelta(microseconds=1) if _ROUNDS_UP_A_MICROSECOND.search(stated) else time
    raise ValueError(stated)


def _object(text: str, shape: Any, path: str) -> Any:
    children = _children(text)
    members = zip(children, children, strict=True)
    if get_origin(shape) is dict:
        key_shape, value_shape = get_args(shape)
        return {_convert(*key, key_shape, path): _convert(*value, value_shape, f"{path}/*") for key, value in members}
    fields, found = _fields(shape), {}
    for (key, _), value in members:
        if key in fields:
            name, field_shape = fields[key]
            found[name] = _convert(*value, field_shape, f"{path}/{key}")
    try:
        return shape(**found)
    except TypeError:
        raise WrongShape(f"{path or 'it'} has no `type`") from None


def _children(text: str) -> Iterator[tuple[Any, str]]:
    """Each item of a valid array, or each key and each value of a valid object, with its text."""
    end = 1
    while (gap := _SEPARATORS.match(text, end)) and gap.end() < len(text) - 1:
        value, end = _DECODER.raw_decode(text, gap.end())
        yield value, text[gap.end() : end]


@cache
def _options(shape: Any) -> dict[type, Any]:
    """The members of a union, by their plain type. Everything that JSON writes as an object is under `dict`."""
    members = get_args(shape) if get_origin(shape) in (Union, UnionType) else (shape,)
    kinds = (get_origin(member) or member for member in members)
    return {dict if issubclass(kind, Struct | dict) else kind: each for kind, each in zip(kinds, members, strict=True)}


@cache
def _fields(shape: Any) -> dict[str, tuple[str, Any]]:
    """Each field's name and shape, by its key in the JSON."""
    hints = get_type_hints(shape)
    keys = hints if is_typeddict(shape) else shape.__struct_encode_fields__
    return dict(zip(keys, hints.items(), strict=True))
