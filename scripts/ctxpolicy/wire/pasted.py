"""An error as people paste it, taken apart without parsing: it may be wrapped, cut off, or escaped several times."""

import html
import re
from collections.abc import Iterator
from itertools import islice

from ctxpolicy.core.jsonvalue import pointer
from ctxpolicy.core.packet import packet_json

_LONGEST_MESSAGE = 2000
_MESSAGES_READ = 200
_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b)\[[\d;]{0,20}m")
_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})")
_MESSAGE_KEY = re.compile(r"""\b[mM]essage\\{0,15}["']?\s{0,40}(?::|=>?)\s{0,40}(\\{0,15}["'`])""")
# A message may hold quotes of its own, unescaped, so its end is known by the brace or the key that follows.
_AFTER_A_VALUE = r"""(?:\s|\\{1,15}n){0,40}(?:\}|,(?:\s|\\{1,15}n){0,40}\\*["']?\w+\\*["']?\s*[:=])"""
# The frames of a stack trace. Python's have a line of source under them, which may hold any words.
_FRAME = re.compile(
    r'^([ \t]{0,40})File "[^\n]*(?:\n\1[ \t][^\n]*)*|^[ \t]{1,40}at [^\n]*:\d+\)?[ \t\r]*$', re.MULTILINE
)
_STATUS = re.compile(
    r"(?i)(?:^|\b(?:error|code|status|statuscode|status_code|http(?:/[\d.]{1,3})?)|(?<=[a-z])error|\):)"
    r"""[\s:=("'\\]{0,8}([45]\d\d)(?![\w.]\w)\b|\b([45]\d\d) (?:\[?\{|bad request)"""
)
_STEPS = r"(?:\.[\w$-]{1,64}){0,24}"
_FIELDS = (
    "system|tools|tool_choice|thinking|max_tokens|temperature|top_p|top_k|stop_sequences|metadata|output_config"
    "|output_format|context_management|container|mcp_servers|messages|model|stream|cache_control|service_tier"
)
_PATH = re.compile(
    rf"(?<![\w./])((?:messages|tools|system)\.\d{{1,6}}{_STEPS}|(?:{_FIELDS}){_STEPS}(?=: ))"
    r"|(?<![\w.])(\w{1,64}(?:\.\w{1,64}){0,24})(?=: (?:Extra inputs|Field required))"
    rf"|#/((?:{_FIELDS})\b(?:/\w{{1,64}}){{0,24}})"
)
_VERSIONED = re.compile(r"\w+_\d{8}")


def readable(text: str) -> str:
    """One line, without the escapes that each wrapper added."""
    return " ".join(_ESCAPE.sub(" ", text).replace("\\", "").split())


def without_noise(text: str) -> str:
    return _FRAME.sub("", html.unescape(_COLOUR.sub("", text)))


def messages_in(text: str) -> list[str]:
    """The values of its `message` fields, and what stands before its JSON. All of it if it has no such field.

    The rest is left out because some libraries print the request too, and a prompt may quote any error.
    """
    values = list(islice(_message_values(text), _MESSAGES_READ))
    parts = [*values, text.partition("{")[0]] if values else [text.partition("requestBodyValues")[0]]
    return list(dict.fromkeys(filter(None, map(readable, parts))))


def _message_values(text: str) -> Iterator[str]:
    for key in _MESSAGE_KEY.finditer(text):
        rest = text[key.end() : key.end() + _LONGEST_MESSAGE]
        end = re.search(rf"(?<!\\){re.escape(key[1])}{_AFTER_A_VALUE}", rest)
        yield rest[: end.start()] if end else rest


def status_of(text: str) -> int | None:
    found = _STATUS.search(text.strip())
    return int(found[1] or found[2]) if found else None


def path_in(message: str) -> str:
    """The place that a message names, as a JSON Pointer. Empty if it names none."""
    found = _PATH.search(message)
    if not found:
        return ""
    # AWS's validator writes a list's first item as `1.member`.
    place = re.sub(r"\b([1-9]\d{0,8})\.member\b", lambda item: str(int(item[1]) - 1), found[1] or found[2] or found[3])
    steps = re.split(r"[./]", place)
    tags = packet_json("knowledge/api-errors.json")["tags"]
    kept: list[str] = []
    holder = ""
    for index, step in enumerate(steps):
        # In `content.0.text.text` the first `text` is the block's type. Only a last step can be a field of that name.
        is_field = index == len(steps) - 1 and step in ("text", "thinking", "url")
        if holder and not is_field and (step in tags.get(holder, ()) or _VERSIONED.fullmatch(step)):
            holder = ""
            continue
        kept.append(step)
        holder = holder if step.isdigit() else step
    return pointer(*kept)
