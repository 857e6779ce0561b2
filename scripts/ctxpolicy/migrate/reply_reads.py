"""Code that expects a reply's text to come first, or to be all of it. Thinking comes before the text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Every repeat is bounded, so that a minified file takes linear time.
_CONTENT = r"""(?:\.content\b|\[["']content["']\]|\.get\(["']content["'](?:, ?\[\{?\}?\])?\))"""
_FIRST = r"[?!]?\.?(?:\[0\]|at\(0\)|shift\(\)|pop\(0\))"
_NOT_THINKING = r"""(?![?!]?(?:\.|\[["'])(?:thinking|signature|reasoningContent)\b)"""
_INDEXED = re.compile(rf"{_CONTENT}{_FIRST}{_NOT_THINKING}")
_UNPACKED = re.compile(
    r"(?:(?:(?<![\w\])])|(?<=const)|(?<=let)|(?<=var))"
    rf"\[ ?(?:\w{{1,40}}|\{{[^{{}}\n]{{1,60}}\}}) ?(?:, ?(?:\.\.\.|\*)\w{{1,40}} ?)?\]|, ?\*\w{{1,40}}|,\)?)"
    rf" ?= ?[\w.?!]{{1,80}}{_CONTENT}(?![.\[?])"
    r"|\bcontent: ?\[[^\[\]\n]{1,60}\][^=\n(]{0,40}\} ?=(?![=>])"
    rf"|\bnext\(iter\([\w.]{{1,80}}{_CONTENT}\)"
)
_RENAMED = re.compile(
    rf"(?m)\b(\w{{1,40}}) ?= ?[\w.?!\[\]\"']{{1,80}}{_CONTENT} ?(?:;|\r?$)"
    r"|[{,] ?(content)\b[\w, ]{0,60}\} ?=(?![=>])"
)
_NAME_INDEXED = re.compile(rf"(?<![\w.])(\w{{1,40}}){_FIRST}{_NOT_THINKING}")
_STRING_METHODS = (
    "[lr]?strip|lower|upper|split|splitlines|startswith|endswith|replace"
    "|trim|toLowerCase|toUpperCase|startsWith|endsWith|match|toString"
)
_PARSERS = r"json\.loads|JSON\.parse|int|float|str|String|\w{1,40}\.model_validate_json"
# LangChain gives `content` as a string if the reply is one text block, and otherwise as a list.
_AS_STRING = re.compile(
    rf"\.content[?!]?(?:\.(?:{_STRING_METHODS})\(| as string\b| ?\+ ?[\"'`])"
    rf"|\b(?:{_PARSERS})\([^\n,]{{1,120}}?\.content\)"
)
_INVOKED = re.compile(r"\b(\w{1,40}) ?= ?(?:await )?[\w.]{1,80}\.a?invoke\(")
# `text = reply.content`, or `text = chat.invoke(question).content`.
_CONTENT_KEPT = re.compile(
    r"(?m)\b(\w{1,40}) ?= ?(?:(\w{1,40})|[^\n=]{1,80}\.a?invoke\([^\n]{0,200}\))\.content ?(?:;|\r?$)"
)
_NAME_AS_STRING = re.compile(
    rf"(?<![\w.])(?:(\w{{1,40}})[?!]?\.(?:{_STRING_METHODS})\(|(?:{_PARSERS})\((\w{{1,40}})\))"
)
_TYPE_TESTED = re.compile(r"\b(?:isinstance\(|typeof |Array\.isArray\()(\w{1,40})\b(?!\.)")
_LANGCHAIN = re.compile(r"\blangchain|\blanggraph")
# A request's own messages, and the results of MCP tools, have a `content` too.
_NO_REPLY = re.compile(r"(?:messages|history)\[[^\[\]]{1,20}\]$|(?:call_tool|callTool)\([^\n]*$")
_TOOL_RESULT = re.compile(r"\b(\w{1,40}) ?= ?(?:await )?[\w.]{0,60}(?:call_tool|callTool)\(")
_LAST_NAME = re.compile(r"(\w*)[?!]?$")
_COMMENT = re.compile(r"^\s*(?:#|//|/\*|\*\s)|\s(?:#|//) [^\"'`]*$")
_LOOK_BACK = 100

FIRST_BLOCK = "This reads the first content block, which may be thinking on the new model."
WHOLE_CONTENT = "This uses `content` as a string, but LangChain gives a list once the reply has thinking."


class Read(NamedTuple):
    """`receiver` is the name that the reply has there, if it has one."""

    line: int
    message: str
    receiver: str


def reads_in(text: str) -> list[Read]:
    if "content" not in text:
        return []
    reads, line, counted, results = [], 1, 0, set(_TOOL_RESULT.findall(text))
    for match, message in sorted(_matches(text), key=lambda each: each[0].start()):
        start = match.start()
        line, counted = line + text.count("\n", counted, start), start
        before = text[max(0, start - _LOOK_BACK) : start].rpartition("\n")[2]
        named = _LAST_NAME.search(before + match[0].partition(".content")[0] if ".content" in match[0] else before)
        receiver = named[1] if named else ""
        if not (_COMMENT.search(before) or _NO_REPLY.search(before) or receiver in results):
            reads.append(Read(line, message, receiver))
    return reads


def _matches(text: str) -> Iterator[tuple[re.Match[str], str]]:
    yield from ((match, FIRST_BLOCK) for pattern in (_INDEXED, _UNPACKED) for match in pattern.finditer(text))
    if names := {assigned or unpacked for assigned, unpacked in _RENAMED.findall(text)}:
        yield from ((match, FIRST_BLOCK) for match in _NAME_INDEXED.finditer(text) if match[1] in names)
    if _LANGCHAIN.search(text):
        yield from ((match, WHOLE_CONTENT) for match in _AS_STRING.finditer(text))
        yield from ((match, WHOLE_CONTENT) for match in _kept_and_used_as_string(text))


def _kept_and_used_as_string(text: str) -> Iterator[re.Match[str]]:
    """Uses of a name after it took a reply's `content`, unless the code tests which type it has."""
    replies, tested = set(_INVOKED.findall(text)), set(_TYPE_TESTED.findall(text))
    kept_at: dict[str, int] = {}
    for kept in _CONTENT_KEPT.finditer(text):
        if (kept[2] is None or kept[2] in replies) and kept[1] not in tested:
            kept_at.setdefault(kept[1], kept.end())
    uses = _NAME_AS_STRING.finditer(text) if kept_at else ()
    return (use for use in uses if use.start() >= kept_at.get(use[1] or use[2], len(text)))
