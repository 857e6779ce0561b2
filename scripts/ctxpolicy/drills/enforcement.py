"""What enforces a setting, and which drill shows it."""

import re
from typing import Literal, NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.drills.catalogue import drills_of
from ctxpolicy.drills.subject import document_of
from ctxpolicy.live.terms import PolicySource
from ctxpolicy.policy.stated import MISSING, is_within, value_at

Enforcer = Literal["guard", "api", "validator"]
_WORDS: dict[Enforcer, str] = {
    "guard": "the guard or proxy",
    "api": "the API, through an edit that the guard sends",
    "validator": "the validator only",
}
# These describe the application. The validator rejects an unsound value, and nothing checks that it is true.
_ONLY_VALIDATED = re.compile(
    r"/enforce/(retention/operator_messages|overflow/cut_reply|edits/\d+/tool_results/saved_to_memory"
    r"|edits/\d+/compaction/(block|handles_stop_reason|stream|cost_from|occupancy_from))$"
    r"|/models/\d+/(ledger/reserve|continuity|mid_conversation/orchestration/.+|mid_conversation(?!/orchestration))"
)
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
    """None for a declaration, an assumed value, and a JSON Pointer that names no one setting of format 2."""
    document = document_of(policy)
    if value_at(document, path) is MISSING or path == "/enforce/bounds/subtasks":
        return None
    if _ONLY_VALIDATED.match(path):
        return Enforcement("validator", None)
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
