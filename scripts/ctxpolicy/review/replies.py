"""What the two agents answer, as types and as JSON Schemas."""

from typing import Annotated, Any, Literal, TypedDict

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy.schema import schema_of


class Claim(TypedDict):
    text: str
    basis: Literal["documented", "configured", "computed", "inferred", "assumed"]
    evidence: Annotated[list[str], "Evidence ids, or policy, or requirements"]
    sources: Annotated[list[str], "Source ids"]


class Change(TypedDict):
    path: Annotated[str, "JSON Pointer to a value of the policy"]
    value: Annotated[str, "Its new value, as JSON"]


class Work(TypedDict):
    conclusion: str
    claims: list[Claim]
    changes: list[Change]
    further_stages: list[Literal[2, 3, 4, 5, 6]]


class Objection(TypedDict):
    check: Annotated[str, "The checklist item"]
    text: str


class Walked(TypedDict):
    text: str
    holds: bool


class FailurePaths(TypedDict):
    overflow: Walked
    expiry: Walked
    failed_compaction: Walked
    refusal: Walked
    unavailable_diagnostics: Walked


class Judgement(TypedDict):
    objections: list[Objection]
    failure_paths: FailurePaths
    verdict: Literal["approve", "refute"]


def reply_schema(shape: Any) -> JsonObject:
    return _without_limits(schema_of(shape))


def _without_limits(schema: JsonObject) -> JsonObject:
    """Structured output takes no limit on a list's length."""
    kept = {key: value for key, value in schema.items() if key != "maxItems"}
    return {key: _without_limits(value) if isinstance(value, dict) else value for key, value in kept.items()}


def faults_raised(judgement: Judgement) -> list[str]:
    """A verdict of approve counts only with no objection and every path holding."""
    paths: Any = judgement["failure_paths"]
    faults = [f"{objection['check']}: {objection['text']}" for objection in judgement["objections"]]
    faults += [f"The {name} path fails: {walked['text']}" for name, walked in paths.items() if not walked["holds"]]
    return faults or (["The verifier refuted the draft."] if judgement["verdict"] != "approve" else [])
