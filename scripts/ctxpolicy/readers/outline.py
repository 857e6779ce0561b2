"""The keys of the first JSON records in a file, found without parsing: a record may be damaged or end past the text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_RECORD_START = re.compile(r"^[\ufeff \t\[]*\{", re.MULTILINE)
_TOKEN = re.compile(
    r'"(?P<text>[^"\\\n]*+(?:\\.[^"\\\n]*+)*+)"?(?P<colon>\s*:)?|[{}]'
    # JSON without indentation opens inner objects on new lines too, but only after `[` or a comma.
    r"|(?<![\[,\r])(?P<next_record>\r?\n(?=\{))"
)
_RECORDS_TRIED = 50


class Outline(NamedTuple):
    """`keys` holds the top-level keys, the next level's as `outer.inner`, and the record's type as `type=value`."""

    keys: frozenset[str] = frozenset()
    whole: bool = False


def outlines(text: str) -> Iterator[Outline]:
    position = 0
    for _ in range(_RECORDS_TRIED):
        start = _RECORD_START.search(text, position)
        if not start:
            return
        outline, position = _outline(text, start.end())
        yield outline


def _outline(text: str, position: int) -> tuple[Outline, int]:
    keys, outer, depth = set(), "", 1
    for token in _TOKEN.finditer(text, position):
        if token["colon"] and depth <= 2:
            outer = token["text"] if depth == 1 else outer
            keys.add(outer if depth == 1 else f"{outer}.{token['text']}")
        elif token["next_record"]:
            return Outline(frozenset(keys)), token.end()
        elif token[0] in ("{", "}"):
            depth += 1 if token[0] == "{" else -1
            if depth == 0:
                return Outline(frozenset(keys), whole=True), token.end()
        elif depth == 1 and outer == "type":
            keys.add(f"type={token['text']}")
    return Outline(frozenset(keys)), len(text)
