"""The ways to call each library, and what the library does about a field that the model would refuse."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ctxpolicy.core.findings import Finding
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import packet_json

# A library fills in fields, headers and tools of its own, so their absence from the source shows nothing.
_FILLED_IN = ("field_missing", "beta_missing", "tool_choice_invalid", "tool_missing")


def knowledge() -> JsonObject:
    known: JsonObject = packet_json("knowledge/frameworks.json")
    return known


class Mend(NamedTuple):
    """Fields that a library drops or rewrites where the model would refuse them. No `models` stands for all."""

    fields: list[str]
    models: Sequence[str] = ()
    not_models: Sequence[str] = ()
    providers: Sequence[str] = ()
    given: Sequence[str] = ()


def mended_for(model_id: str, mends: list[Mend]) -> set[str]:
    fitting = (mend for mend in mends if model_id in (mend.models or [model_id]) and model_id not in mend.not_models)
    return {field for mend in fitting for field in mend.fields}


class Library(NamedTuple):
    key: str
    name: str
    checked: str
    word: str
    prefixes: JsonObject = {}  # noqa: RUF012  A tuple's default, which nothing changes.
    mends: tuple[JsonObject, ...] = ()
    verbatim: bool = False
    adds_budget: bool = False

    def split(self, model: str) -> tuple[str, str]:
        """The prefix that names the platform, and the id that is sent there."""
        prefix = max((each for each in self.prefixes if model.startswith(each)), key=len, default="")
        return prefix, model.removeprefix(prefix)

    def platform(self, name: str) -> str | None:
        """For a platform that is named in an argument of its own."""
        return next((provider for prefix, provider in self.prefixes.items() if prefix[:-1] == name), None)

    def weighed(self, found: list[Finding], mended: set[str]) -> list[Finding]:
        """What the library mends is no error. It stays a warning, since the setting is lost and releases differ."""
        if self.verbatim:
            return found
        note = f" {self.name} drops or rewrites it before sending, as of {self.checked}; an older release may not."
        return [
            each._replace(severity="warning", message=each.message + note)
            if each.severity == "error" and each.path.removeprefix("/").partition("/")[0] in mended
            else each
            for each in found
            if each.code not in _FILLED_IN
        ]


class Form(NamedTuple):
    """`fields`, `passes` and `ignores` are by JSON Pointer into the arguments. `holders` lead to those."""

    name: str
    library: Library
    fields: dict[str, str]
    passes: frozenset[str]
    ignores: frozenset[str]
    holders: frozenset[str]
    calls: tuple[str, ...] = ()
    positional: tuple[str, ...] = ()
    language: str = ""
    provider: str = ""
    on: str = ""
    member: str = ""
    forces_tool: str = ""
    only_claude: bool = False
    asks_last: bool = False

    def suits(self, is_python: bool) -> bool:
        return self.language != ("script" if is_python else "python")


@cache
def forms() -> dict[str, Form]:
    return {name: _form(name) for name, entry in knowledge()["forms"].items() if "library" in entry}


@cache
def forms_called(name: str, is_python: bool) -> list[Form]:
    return [form for form in forms().values() if name in form.calls and form.suits(is_python)]


def may_use_library(text: str) -> bool:
    """Whether a file is worth parsing. Methods count, as their object may be made in another file."""
    return bool(_any_call().search(text))


@cache
def _any_call() -> re.Pattern[str]:
    names = sorted({name for form in forms().values() for name in (*form.calls, form.member) if name})
    return re.compile(rf"\b(?:{'|'.join(names)})\b")


def _form(name: str) -> Form:
    entry = knowledge()["forms"][name]
    fields, passes, ignores = _arguments(name)
    paths = (*fields, *ignores, *(f"{path}/" for path in passes))
    holders = {path[:end] for path in paths for end, character in enumerate(path) if character == "/"}
    library = Library(entry["library"], **knowledge()["libraries"][entry["library"]])
    traits = {key: value for key, value in entry.items() if key in Form._field_defaults}
    return Form(name, library, fields, frozenset(passes), frozenset(ignores), frozenset(holders), **traits)


def _arguments(name: str) -> tuple[dict[str, str], set[str], set[str]]:
    entry = knowledge()["forms"][name]
    fields: dict[str, str] = {}
    passes: set[str] = set()
    ignores: set[str] = set()
    for inherited in map(_arguments, entry.get("like", ())):
        fields, passes, ignores = fields | inherited[0], passes | inherited[1], ignores | inherited[2]
    for holder in [f"/{each}" for each in entry.get("under", ())] or [""]:
        fields |= {f"{holder}/{own}": field for own, field in entry.get("fields", {}).items()}
        passes |= {f"{holder}/{own}" for own in entry.get("passes", ())}
        ignores |= {f"{holder}/{own}" for own in entry.get("ignores", ())}
    return fields, passes, ignores
