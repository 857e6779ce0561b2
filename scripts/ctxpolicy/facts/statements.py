"""How facts are stored: tables of entries, each fact a value or statements with a source, dates and platforms."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any, NamedTuple, TypeGuard

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import packet_json

Statements = dict[str, list[JsonObject]]
# Keys of an entry that are not facts.
LIKE, SOURCE = "like", "source"


class Fact(NamedTuple):
    """`doubt` says why the value cannot carry an error or an approval: a third party gave it, or traffic disagrees."""

    value: Any
    source: str
    checked: str
    doubt: str | None = None


class FactSheet:
    """What is known of one subject on one platform and day. A missing fact is unknown, never false."""

    def __init__(self, stated: Statements, provider: str, day: date) -> None:
        self.known = bool(stated)
        self.facts: dict[str, Fact] = {}
        today = day.isoformat()
        for name, statements in stated.items():
            # The last statement that applies wins, so exceptions and a user's own facts come last.
            last = next((each for each in reversed(statements) if _applies(each, provider, today)), None)
            if last is not None and last["value"] is not None:
                checked = last.get("checked") or _day_read(last["source"])
                self.facts[name] = Fact(last["value"], last["source"], checked, last.get("doubt"))

    def get(self, name: str) -> Any:
        fact = self.facts.get(name)
        return None if fact is None else fact.value

    def is_verified(self, name: str) -> bool:
        fact = self.facts.get(name)
        return fact is not None and fact.doubt is None


class Table:
    """One file of `knowledge/`, with a user's own entries laid over it. Entries are expanded when first asked for."""

    def __init__(self, name: str, own: Mapping[str, JsonObject]) -> None:
        document = packet_json(f"knowledge/{name.replace('_', '-')}.json")
        self.definitions: dict[str, JsonObject] = document["facts"]
        self.names: tuple[str, ...] = tuple({**document["entries"], **own})
        self._shipped: dict[str, JsonObject] = {**document.get("groups", {}), **document["entries"]}
        self._own = own
        self._expanded: dict[str, Statements] = {}

    def statements(self, name: str) -> Statements:
        """Every statement on the entry; none for a name that the table lacks."""
        if name not in self._expanded and name in self.names:
            self._expanded[name] = self._with_own(name)
        return self._expanded.get(name, {})

    def values(self, name: str, fact: str) -> Iterator[Any]:
        """Each value the entry itself states for the fact, whatever the day and platform."""
        for entry in (self._shipped.get(name, {}), self._own.get(name, {})):
            if fact in entry:
                yield from (each["value"] for each in as_statements(entry[fact]) if each["value"] is not None)

    def _with_own(self, name: str) -> Statements:
        own = self._own.get(name, {})
        if LIKE in own:
            stated = self._inherited(self.statements(own[LIKE]))
        else:
            stated = self._expand(name, self._shipped.get(name, {}).get(SOURCE))
        for fact, value in own.items():
            if fact != LIKE:
                stated[fact] = [*stated.get(fact, ()), *as_statements(value)]
        return stated

    def _expand(self, name: str, source: str | None) -> Statements:
        """An entry's `source` stands for every fact that names none, inherited ones too."""
        entry = self._shipped.get(name, {})
        stated = self._inherited(self._expand(entry[LIKE], source)) if LIKE in entry else {}
        for fact, value in entry.items():
            if fact not in (LIKE, SOURCE):
                definition = self.definitions[fact]
                usual = {"source": source or definition["source"], "platforms": definition.get("platforms")}
                stated[fact] = [{**usual, **each} for each in as_statements(value)]
        return stated

    def _inherited(self, stated: Statements) -> Statements:
        return {fact: each for fact, each in stated.items() if self.definitions[fact].get("inherited", True)}


def as_statements(stated: object) -> list[JsonObject]:
    """A fact is written as a value, as a statement (an object with `value`), or as a list that holds a statement."""
    items = stated if isinstance(stated, list) and any(map(_is_statement, stated)) else [stated]
    return [item if _is_statement(item) else {"value": item} for item in items]


def _is_statement(item: object) -> TypeGuard[JsonObject]:
    return isinstance(item, dict) and "value" in item


def _applies(statement: JsonObject, provider: str, day: str) -> bool:
    """`from` is the first day and `until` the first day after."""
    platforms = statement.get("platforms")
    in_period: bool = statement.get("from", "") <= day and ("until" not in statement or day < statement["until"])
    return in_period and (platforms is None or provider in platforms)


def _day_read(source_id: str) -> str:
    day: str = packet_json("references/source-map.json")["sources"][source_id]["read"]
    return day
