"""What a logger writes before the JSON on each line: a time, a level, a name."""

import re

# A line that JSON could begin or go on with has no prefix.
_NOT_JSON = r'(?![\s\ufeff,\[]*(?:[{"}\]]|$))'
# The rest of a record that lost its beginning holds a key or a brace, which a prefix does not.
PREFIX = re.compile(_NOT_JSON + r'(?:(?!":)[^{}\n]){1,500}(?=\{[ \t\r]*["\n])')
# A line that is only a logger's own text.
PLAIN_LINE = re.compile(_NOT_JSON + r"\S[^{]*")
_DATE = r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:|[A-Z][a-z]{2} [ \d]\d \d\d:"
# `DEBUG = True` opens a program, not a log.
_LEVEL = r"(?:DEBUG|INFO|WARN|WARNING|ERROR)[:\]|\s]\s*[^=\s]"
LOGGERS_OPENING = re.compile(rf"[\[<]?(?:{_DATE}|{_LEVEL})")


def is_loggers_file(head: bytes) -> bool:
    text = head.decode("utf-8-sig", "replace")
    if LOGGERS_OPENING.match(text):
        return True
    return not text.lstrip().startswith(("{", "[")) and without_prefixes(text) != text


def without_prefixes(text: str) -> str:
    return "".join(line[prefix.end() :] if (prefix := PREFIX.match(line)) else line for line in lines_of(text))


def lines_of(text: str) -> list[str]:
    """With their ends. `str.splitlines` would also break at characters that a JSON string may hold."""
    return re.findall(r".*\n|.+", text)
