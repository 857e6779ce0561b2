"""Figures and users' text, made fit to show."""

import json
import textwrap
from collections.abc import Iterable, Sequence
from decimal import Decimal

from ctxpolicy.core.credentials import masked
from ctxpolicy.core.jsonvalue import JsonObject

_WIDTH = 100


def plain(text: object) -> str:
    """One line in which control and direction characters are spelled out, so a log cannot drive the terminal.

    Evident keys are masked, here and in `json_text`, since all that is shown passes through one of the two.
    """
    line = masked(str(text))
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in line)


def money(usd: Decimal | float | str) -> str:
    amount = Decimal(str(usd))
    places = 4 if 0 < abs(amount) < 1 else 2
    return f"{'-' if amount < 0 else ''}${abs(amount):,.{places}f}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def wrapped(text: str, indent: int = 0) -> list[str]:
    margin = " " * indent
    return textwrap.wrap(
        plain(text),
        _WIDTH,
        initial_indent=margin,
        subsequent_indent=margin,
        break_long_words=False,
        break_on_hyphens=False,
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """The first column to the left and the others to the right."""
    cells = [list(header), *([f"{cell:,}" if isinstance(cell, int) else plain(cell) for cell in row] for row in rows)]
    first, *others = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]).rstrip() for row in cells]


def json_text(document: object) -> str:
    """Indented JSON with a final newline. Money is a string, so that it stays exact."""
    return masked(json.dumps(document, indent=2, default=_exact)) + "\n"


def json_data(document: JsonObject) -> JsonObject:
    """The document as `json_text` prints it, in JSON's own types."""
    data: JsonObject = json.loads(masked(json.dumps(document, default=_exact)))
    return data


def _exact(value: object) -> str:
    if not isinstance(value, Decimal):
        raise TypeError(f"{type(value).__name__} has no JSON form")
    return format(value.normalize(), "f")
