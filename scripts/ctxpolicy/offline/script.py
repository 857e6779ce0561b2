"""The file of `--replies`: texts, tool calls and errors, as JSON values one after another or in a list."""

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.files import read_text
from ctxpolicy.core.jsonvalue import JsonObject, is_integer
from ctxpolicy.offline.replies import Reply

_ANSWER_FIELDS = ("text", "json", "tool", "input", "tools", "stop_reason")
_ERROR_FIELDS = ("error", "message", "retry_after")
_CALL_FIELDS = ("tool", "input")
_SPACE = re.compile(r"[ \t\r\n]*")
_SEPARATOR = re.compile(r"[ \t\r\n,]*")


class _BadReplyError(Exception):
    pass


def read_script(path: Path) -> list[Reply]:
    text = read_text(path)
    replies = []
    for start, entry in _entries(text, path):
        try:
            replies.append(_reply(entry))
        except _BadReplyError as error:
            raise CannotRun(f"{path}:{_line_at(text, start)}: {error}") from None
    if not replies:
        raise CannotRun(f'{path}:1: holds no reply; write one a line, such as {{"text": "Hello"}}')
    return replies


def _entries(text: str, path: Path) -> Iterator[tuple[int, object]]:
    """Each with its offset in the text."""
    decode, at = json.JSONDecoder(parse_constant=_refuse_constant).raw_decode, 0
    while (at := _past(_SPACE, text, at)) < len(text):
        try:
            value, end = decode(text, at)
        except json.JSONDecodeError as error:
            line = _line_at(text, min(error.pos, len(text.rstrip())))
            raise CannotRun(f"{path}:{line}: not valid JSON: {error.msg.removesuffix(' at')}") from error
        except (RecursionError, ValueError) as error:
            cause = "JSON nested too deeply, or with a number that cannot be read"
            raise CannotRun(f"{path}:{_line_at(text, at)}: {cause}") from error
        if isinstance(value, list):
            at += 1
            for entry in value:
                yield (at := _past(_SEPARATOR, text, at)), entry
                at = decode(text, at)[1]
        else:
            yield at, value
        at = end


def _refuse_constant(name: str) -> None:
    """Python reads NaN and Infinity, which no client would."""
    raise ValueError(name)


def _past(skipped: re.Pattern[str], text: str, at: int) -> int:
    found = skipped.match(text, at)
    return found.end() if found else at


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _reply(entry: object) -> Reply:
    if isinstance(entry, str):
        entry = {"text": entry}
    if not isinstance(entry, dict):
        raise _BadReplyError('a reply is a string, or an object with "text", "json", "tool", "tools" or "error"')
    if "error" in entry:
        return _error(entry)
    _refuse_others(entry, _ANSWER_FIELDS)
    blocks = [*_texts(entry), *_calls(entry)]
    if not blocks:
        raise _BadReplyError('a reply needs "text", "json", "tool", "tools" or "error"')
    return Reply(blocks, _text(entry, "stop_reason") if "stop_reason" in entry else None)


def _texts(entry: JsonObject) -> list[JsonObject]:
    if "json" not in entry:
        return [{"type": "text", "text": _text(entry, "text")}] if "text" in entry else []
    if "text" in entry:
        raise _BadReplyError('a reply has "text" or "json", not both')
    return [{"type": "text", "text": json.dumps(entry["json"], ensure_ascii=False)}]


def _calls(entry: JsonObject) -> Iterator[JsonObject]:
    several = entry.get("tools", [])
    if not isinstance(several, list) or not all(isinstance(call, dict) for call in several):
        raise _BadReplyError('"tools" must be a list of objects, each with "tool" and "input"')
    single = {name: entry[name] for name in _CALL_FIELDS if name in entry}
    for call in [single, *several] if single else several:
        _refuse_others(call, _CALL_FIELDS)
        if not isinstance(call.get("input", {}), dict):
            raise _BadReplyError('"input" must be an object')
        yield {"type": "tool_use", "name": _text(call, "tool"), "input": call.get("input", {})}


def _error(entry: JsonObject) -> Reply:
    _refuse_others(entry, _ERROR_FIELDS)
    status, wait = entry["error"], entry.get("retry_after")
    if not (is_integer(status) and 400 <= status <= 599):
        raise _BadReplyError('"error" must be an HTTP status from 400 to 599')
    if wait is not None and not (is_integer(wait) and wait >= 0):
        raise _BadReplyError('"retry_after" must be a whole number of seconds')
    return Reply.error(status, _text(entry, "message") if "message" in entry else "Scripted failure", retry_after=wait)


def _text(entry: JsonObject, name: str) -> str:
    value = entry.get(name)
    if not (isinstance(value, str) and value.strip()):
        raise _BadReplyError(f'"{name}" must be a string that is not blank')
    return value


def _refuse_others(entry: JsonObject, fields: tuple[str, ...]) -> None:
    for name in entry:
        if name not in fields:
            close = get_close_matches(name[:40].lower(), fields, 1)
            advice = f'did you mean "{close[0]}"?' if close else f"the fields here are {', '.join(fields)}"
            raise _BadReplyError(f"unexpected field {json.dumps(name[:40])}; {advice}")
