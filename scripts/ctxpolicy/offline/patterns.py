"""A string for a simple regular expression. It is a guess, which the caller checks against the pattern."""

import re
import string
from collections import deque

LONGEST = 100_000
_TOKEN = re.compile(
    r"""\[\^?(?:\\.|[^\]\\])*\]             # a class
      | \\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[pP]\{\w+\}|.)
      | \((?:\?(?:<?[=!]|P?<\w+>|[a-z]*:?))?  # the opening of a group
      | (?:[*+?]|\{\d+,?\d*\})\??           # a repeat
      | .""",
    re.VERBOSE | re.DOTALL,
)
_REPEAT = re.compile(r"([*+?])\??|\{(\d+)(,?)(\d*)\}\??")
_ANCHORS = ("^", "$", r"\b", r"\B", r"\A", r"\Z", r"\z")
_ALPHABET = "a1A" + string.printable


def text_for(pattern: str, stretch: int = 0) -> str:
    """The first of each choice, and each repeat `stretch` times more than it must be, where it may."""
    return _choice(deque(_TOKEN.findall(pattern)), stretch)


def _choice(tokens: deque[str], stretch: int) -> str:
    """Reads to the end of the group."""
    options = [""]
    while tokens and (token := tokens.popleft()) != ")":
        if token == "|":
            options.append("")
            continue
        if token.startswith("("):
            inner = _choice(tokens, stretch)
            piece = "" if token.endswith(("=", "!")) else inner
        else:
            piece = _character(token)
        times = min(_times(tokens, stretch), LONGEST // max(len(piece), 1))
        options[-1] = (options[-1] + piece * times)[:LONGEST]
    return options[0]


def _times(tokens: deque[str], stretch: int) -> int:
    repeat = _REPEAT.fullmatch(tokens[0]) if tokens else None
    if repeat is None:
        return 1
    tokens.popleft()
    sign, least, comma, most = repeat.groups()
    if sign:
        return {"?": min(stretch, 1), "*": stretch, "+": 1 + stretch}[sign]
    if not comma:
        return int(least)
    return min(int(least) + stretch, int(most or LONGEST))


def _character(token: str) -> str:
    if token in _ANCHORS:
        return ""
    if len(token) == 1 and token != ".":
        return token
    escaped = "".join(chr(int(code, 16)) for code in re.findall(r"\\u([0-9a-fA-F]{4})", token))
    try:
        matches = re.compile(token).fullmatch
    except re.error:
        # Such as \p{L}, which Python lacks.
        return "1" if r"\p{N" in token else "A" if r"\p{Lu" in token else "a"
    return next(filter(matches, _ALPHABET + escaped + token), "")
