"""Figures and users' text, made fit to show."""

import json
from decimal import Decimal


def plain(text: object) -> str:
    """One line in which control and direction characters are spelled out, so a log cannot drive the terminal."""
    line = str(text)
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in line)


def money(usd: Decimal | float | str) -> str:
    amount = Decimal(str(usd))
    places = 4 if 0 < abs(amount) < 1 else 2
    return f"{'-' if amount < 0 else ''}${abs(amount):,.{places}f}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def json_text(document: object) -> str:
    """Indented JSON with a final newline. Money is a string, so that it stays exact."""
    return json.dumps(document, indent=2, default=_exact) + "\n"


def _exact(value: object) -> str:
    if not isinstance(value, Decimal):
        raise TypeError(f"{type(value).__name__} has no JSON form")
    return format(value.normalize(), "f")
