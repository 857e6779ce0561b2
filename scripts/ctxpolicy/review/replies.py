"""What the two agents answer, as types and as JSON Schemas."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy.schema import schema_of

FORM_FAULTS_TOLD = 5


class Setting(TypedDict):
    path: Annotated[str, "JSON Pointer into the policy"]
    value: Annotated[str, "As JSON"]


class Claim(TypedDict):
    text: str
    basis: Literal["documented", "configured", "computed", "inferred", "assumed"]
    evidence: Annotated[list[str], "Evidence ids, tools you called, source files, policy or requirements"]
    sources: NotRequired[Annotated[list[str], "Ids tagged [doc:id] in a reference"]]
    settings: NotRequired[Annotated[list[Setting], "What it says the policy holds"]]


class Place(TypedDict):
    finding: Annotated[str, "Evidence id"]
    file: Annotated[str, "Empty if the cause is not in the source"]
    line: int


class Edit(TypedDict):
    file: str
    old: Annotated[str, "Text that occurs once"]
    new: str


class Met(TypedDict):
    requirement: Annotated[int, "From 1"]
    settings: Annotated[list[str], "JSON Pointers; empty if no setting meets it"]
    note: str


class Answer(TypedDict):
    reasoning: str
    claims: list[Claim]
    changes: list[Setting]
    places: list[Place]
    edits: list[Edit]
    requirements: list[Met]


class Objection(TypedDict):
    check: Annotated[str, "The checklist item"]
    text: str


class Judgement(TypedDict):
    objections: list[Objection]
    verdict: Literal["approve", "refute"]


def reply_schema(shape: Any) -> JsonObject:
    return _without(schema_of(shape), "maxItems")


def shown_schema(schema: JsonObject) -> JsonObject:
    """As a model is sent it. Code refuses unknown fields, so the prompt need not pay for saying so at every level."""
    return _without(schema, "additionalProperties")


def _without(schema: JsonObject, keyword: str) -> JsonObject:
    kept = {key: value for key, value in schema.items() if key != keyword}
    return {key: _without(value, keyword) if isinstance(value, dict) else value for key, value in kept.items()}


def form_faults(value: object, schema: JsonObject) -> list[str]:
    import jsonschema

    errors = jsonschema.Draft202012Validator(schema).iter_errors(value)
    return [f"Wrong form at {error.json_path}: {error.message[-200:]}" for error in errors][:FORM_FAULTS_TOLD]


def faults_raised(judgement: Judgement) -> list[str]:
    """A verdict of approve counts only with no objection."""
    faults = [f"{objection['check']}: {objection['text']}" for objection in judgement["objections"]]
    return faults or (["The verifier refuted the draft."] if judgement["verdict"] != "approve" else [])
