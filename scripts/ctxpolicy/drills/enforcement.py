"""What enforces a setting, and which drill shows it."""

import re
from typing import Literal, NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.drills.catalogue import drills_of
from ctxpolicy.drills.subject import document_of
from ctxpolicy.live.terms import PolicySource
from ctxpolicy.policy.labels import label_of
from ctxpolicy.policy.stated import MISSING, is_within, value_at

Enforcer = Literal["guard", "api", "validator"]
_WORDS: dict[Enforcer, str] = {
    "guard": "the guard or proxy",
    "api": "the API, through an edit that the guard sends",
    "validator": "the validator only",
}
_NOT_DRILLED = re.compile(r"/enforce/routes/\d+/(risk_usd|match)")


class Enforcement(NamedTuple):
    """`drill` is a result's name. Where each model has such a drill, it is the first model's."""

    by: Enforcer
    drill: str | None

    @property
    def description(self) -> str:
        return _WORDS[self.by]

    def as_json(self) -> JsonObject:
        return {**self._asdict(), "description": self.description}


def enforcement_of(policy: PolicySource, path: str) -> Enforcement | None:
    """None for a note, a measure, a bound that stops nothing, and a pointer that names no one setting of format 2."""
    document, label = document_of(policy), label_of(path)
    if label is None or label.kind in ("note", "measured") or value_at(document, path) is MISSING:
        return None
    if label.kind == "declaration":
        # The validator rejects an unsound statement. That does nothing to hold a limit.
        return None if "/bounds/" in path else Enforcement("validator", None)
    if _NOT_DRILLED.match(path):
        return Enforcement("guard", None)
    if re.fullmatch(r"/enforce/routes/\d+/repairs", path):
        path += "/0"
    for drill in drills_of(document):
        if drill.setting and is_within(path, drill.setting):
            if value_at(document, f"{drill.setting}/kind") == "on_demand":
                return Enforcement("validator", None)
            return Enforcement("api" if is_within(path, "/enforce/edits") else "guard", drill.name)
    return None
