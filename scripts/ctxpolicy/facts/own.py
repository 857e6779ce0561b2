"""A user's own facts file, checked against the definitions in `knowledge/`: a typo must not pass for a fact."""

import re
from collections.abc import Callable, Iterable
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.files import read_json
from ctxpolicy.core.jsonvalue import JsonObject, is_integer, pointer
from ctxpolicy.facts import TABLES, Facts
from ctxpolicy.facts.model import PRICE_PARTS
from ctxpolicy.facts.models_api import facts_of_reply, is_reply
from ctxpolicy.facts.statements import LIKE, as_statements

# What a statement may have beside its value, and the type of each.
_SCOPE = {"source": "text", "doubt": "text", "checked": "day", "from": "day", "until": "day", "platforms": "names"}


class InvalidFact(Exception):
    def __init__(self, steps: tuple[str, ...], problem: str) -> None:
        super().__init__(f"{pointer(*steps) or 'the file'} {problem}")


def read_own_facts(path: Path, shipped: Facts) -> dict[str, JsonObject]:
    """Entries by table, every fact as full statements. A saved Models API reply is read as such a file."""
    document = read_json(path)
    if is_reply(document):
        document = facts_of_reply(document, shipped)
    try:
        return _OwnFacts(shipped, path.name).read(document)
    except InvalidFact as error:
        raise CannotRun(f"{path}: {error}") from error


class _OwnFacts:
    def __init__(self, shipped: Facts, file_name: str) -> None:
        self.shipped = shipped
        self.origin = {"source": file_name, "checked": shipped.today.isoformat()}
        self.providers = list(shipped.providers)

    def read(self, document: object) -> dict[str, JsonObject]:
        top = _object(document, ())
        _only(top, (*TABLES, "source", "checked"), ())
        self.origin |= {key: top[key] for key in self.origin if key in top}
        self.providers += _object(top.get("platforms", {}), ("platforms",))
        self._check_scope(self.origin, ())
        return {table: self._entries(table, _object(top[table], (table,))) for table in TABLES if table in top}

    def _entries(self, table: str, entries: JsonObject) -> JsonObject:
        definitions = self.shipped.tables[table].definitions
        merged: JsonObject = {}
        for name, entry in entries.items():
            steps = (table, name)
            _only(_object(entry, steps), (*definitions, LIKE), steps)
            own = merged.setdefault(self._entry_name(table, name), {})
            for fact, stated in entry.items():
                if fact == LIKE:
                    own[LIKE] = self._base(table, stated, steps)
                else:
                    statements = self._statements(stated, definitions[fact], (*steps, fact))
                    own[fact] = [*own.get(fact, ()), *statements]
        return merged

    def _entry_name(self, table: str, name: str) -> str:
        return (self.shipped.ids.canonical(name) or name) if table == "models" else name

    def _base(self, table: str, base: object, steps: tuple[str, ...]) -> str:
        """Only a new entry may be like another, and only like a shipped one, so no chain can loop."""
        names = self.shipped.tables[table].names
        if self._entry_name(table, steps[-1]) in names:
            raise InvalidFact((*steps, LIKE), "is for new entries, and this one is already known")
        name = self._entry_name(table, str(base))
        if name not in names:
            raise InvalidFact((*steps, LIKE), f"names nothing in the shipped facts{_hint(name, names)}")
        return name

    def _statements(self, stated: object, definition: JsonObject, steps: tuple[str, ...]) -> list[JsonObject]:
        statements = [{**self.origin, **each} for each in as_statements(stated)]
        for statement in statements:
            _only(statement, ("value", *_SCOPE), steps)
            self._check_scope(statement, steps)
            if problem := value_problem(statement["value"], definition["type"]):
                raise InvalidFact(steps, problem)
        return statements

    def _check_scope(self, statement: JsonObject, steps: tuple[str, ...]) -> None:
        for key, kind in _SCOPE.items():
            wanted, fits = _KINDS[kind]
            if key in statement and not fits(statement[key]):
                raise InvalidFact((*steps, key), f"must be {wanted}")
        _only(statement.get("platforms", ()), self.providers, (*steps, "platforms"))


def value_problem(value: object, kind: str | list[str]) -> str | None:
    """What is wrong with a value of this type, if anything. Null, for unknown, fits every type."""
    if isinstance(kind, list):
        return None if value is None or value in kind else f"must be one of {', '.join(kind)}"
    wanted, fits = _KINDS[kind]
    return None if value is None or fits(value) else f"must be {wanted}"


def _object(value: object, steps: tuple[str, ...]) -> JsonObject:
    if not isinstance(value, dict):
        raise InvalidFact(steps, "must be a JSON object")
    return value


def _only(keys: Iterable[str], allowed: Iterable[str], steps: tuple[str, ...]) -> None:
    for key in keys:
        if key not in allowed:
            raise InvalidFact((*steps, key), f"is not known{_hint(key, allowed)}")


def _hint(name: str, names: Iterable[str]) -> str:
    close = get_close_matches(name, list(names), 1)
    return f"; did you mean {close[0]}?" if close else "; `ctxpolicy models MODEL` shows what can be stated"


def _is_day(value: object) -> bool:
    try:
        return isinstance(value, str) and date.fromisoformat(value).isoformat() == value
    except ValueError:
        return False


def _is_pattern(value: object) -> bool:
    try:
        return isinstance(value, str) and bool(re.compile(value))
    except re.error:
        return False


def _is_count(value: object) -> bool:
    return is_integer(value) and value > 0


def _is_amount(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,12})?", value) is not None


def _is_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_price(value: object) -> bool:
    return isinstance(value, dict) and set(value) == set(PRICE_PARTS) and all(map(_is_amount, value.values()))


def _is_tier(value: object) -> bool:
    if not isinstance(value, dict) or not _is_count(value.get("above_tokens")):
        return False
    return _is_price({part: amount for part, amount in value.items() if part != "above_tokens"})


def _is_ids(value: object) -> bool:
    return isinstance(value, dict) and all(each is None or isinstance(each, str) for each in value.values())


_PRICE = f'an object with {", ".join(PRICE_PARTS)}, each a decimal in quotes such as "2.50"'
_KINDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "flag": ("true or false", lambda value: isinstance(value, bool)),
    "text": ("a string", lambda value: isinstance(value, str)),
    "count": ("a whole number above 0", _is_count),
    "amount": ('a decimal in quotes, such as "0.5"', _is_amount),
    "day": ("a date written YYYY-MM-DD", _is_day),
    "pattern": ("a regular expression", _is_pattern),
    "names": ("a list of strings", _is_names),
    "readers": ('a list of model ids, or "all"', lambda value: value == "all" or _is_names(value)),
    "ids": ("an object that gives each platform an id or null", _is_ids),
    "price": (_PRICE, _is_price),
    "tier": (f"{_PRICE}, and above_tokens", _is_tier),
}
