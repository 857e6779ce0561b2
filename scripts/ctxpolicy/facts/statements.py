"""How a fact is stored: statements, each with a source and the dates and platforms it holds for."""

from collections.abc import Mapping
from datetime import date
from typing import Any, NamedTuple

from ctxpolicy.jsonvalue import JsonObject


class Fact(NamedTuple):
    """`doubt` says why the value cannot carry an error or an approval: a third party gave it, or traffic disagrees."""

    value: Any
    source: str
    checked: str
    doubt: str | None = None


class FactSheet:
    """What is known of one subject on one platform and day. A missing fact is unknown, never false."""

    def __init__(self, stated: Mapping[str, JsonObject | list[JsonObject]], provider: str, day: date) -> None:
        self.facts: dict[str, Fact] = {}
        today = day.isoformat()
        for name, statements in stated.items():
            # The last statement that applies wins, so exceptions and a user's own facts come last.
            for statement in statements if isinstance(statements, list) else [statements]:
                if _applies(statement, provider, today):
                    self.facts[name] = Fact(
                        statement["value"], statement["source"], statement["checked"], statement.get("doubt")
                    )

    def get(self, name: str) -> Any:
        fact = self.facts.get(name)
        return None if fact is None else fact.value

    def is_verified(self, name: str) -> bool:
        fact = self.facts.get(name)
        return fact is not None and fact.value is not None and fact.doubt is None


def _applies(statement: JsonObject, provider: str, day: str) -> bool:
    """`from` is the first day and `until` the first day after."""
    in_period: bool = statement.get("from", "") <= day < statement.get("until", "9999")
    return in_period and provider in statement.get("platforms", (provider,))
