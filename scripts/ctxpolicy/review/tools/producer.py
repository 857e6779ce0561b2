"""The producer's tools. Their descriptions are short, because every request repeats them."""

from functools import partial

from ctxpolicy.core.credentials import masked
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.core.packet import packet_text
from ctxpolicy.facts import Facts
from ctxpolicy.policy.routes import REPAIRS
from ctxpolicy.readers import Log
from ctxpolicy.readers.source import STDIN
from ctxpolicy.review.draft import Draft
from ctxpolicy.review.evidence import Evidence
from ctxpolicy.review.tools.comparing import compared
from ctxpolicy.review.tools.pricing import Pricer
from ctxpolicy.review.tools.querying import AuditQuery
from ctxpolicy.review.tools.source_tree import SourceTree
from ctxpolicy.review.tools.tool import INTEGER, TEXT, Definition, Tool, by_name, tool, within

REFERENCES = {
    1: "context-strategy.md",
    2: "window-and-token-accounting.md",
    3: "prompt-caching-policy.md",
    4: "cache-diagnostics-policy.md",
    5: "context-reduction-policy.md",
    6: "mid-conversation-controls.md",
    7: "context-policy-contract.md",
}
_MOST_CHANGES = 50
_FAULTS_TOLD = 12
_CHANGE = {"type": "object", "properties": {"path": TEXT, "value": TEXT}, "required": ["path", "value"]}
_ALTERNATIVE = {
    "route": TEXT,
    "markers": {"type": "array", "items": TEXT},
    "ttl": {"enum": ["5m", "1h"]},
    "keep_alives": INTEGER,
    "repair": {"enum": [*REPAIRS, "both"]},
    "clear_at": INTEGER,
    "keep": INTEGER,
    "compact_at": INTEGER,
}
DEFINITIONS = by_name(
    Definition(
        "audit",
        "Read findings, sources, routes, plan or a JSON pointer. No path lists sections.",
        {"path": TEXT, "start": INTEGER},
    ),
    Definition(
        "compare",
        "Diff two requests by id. Default earlier: the previous.",
        {"later": TEXT, "earlier": TEXT},
        ["later"],
    ),
    Definition(
        "price",
        "Replay a route against what was paid. Unset: as sent. Markers as in the policy; *_at in tokens.",
        _ALTERNATIVE,
    ),
    Definition(
        "validate",
        "Try changes (pointer, JSON text) on the draft. Keeps nothing.",
        {"changes": {"type": "array", "items": _CHANGE}},
    ),
    Definition(
        "reference",
        "Guide: 1 strategy 2 window 3 caching 4 diagnostics 5 reduction 6 mid-conversation 7 policy",
        {"stage": INTEGER},
        ["stage"],
    ),
)


def producer_tools(
    evidence: Evidence, facts: Facts, log: Log | None = None, source: SourceTree | None = None, excerpts: bool = False
) -> list[Tool]:
    """The definitions are the same with and without `log`, which is read again only when a tool needs it."""
    log = None if log is None or STDIN in log.paths else log
    return [
        tool(DEFINITIONS["audit"], AuditQuery(evidence).answer),
        tool(DEFINITIONS["compare"], partial(compared, log, facts, excerpts)),
        tool(DEFINITIONS["price"], Pricer(log, evidence, facts).answer),
        tool(DEFINITIONS["validate"], partial(_validated, evidence, facts)),
        reference_tool(),
        *(source.tools() if source else ()),
    ]


def reference_tool() -> Tool:
    return tool(DEFINITIONS["reference"], _reference)


def _validated(evidence: Evidence, facts: Facts, changes: list[JsonObject] | None = None) -> str:
    within("The number of changes", len(changes or ()), 0, _MOST_CHANGES)
    draft = Draft(evidence, facts)
    refusals = [draft.change({"path": each["path"], "value": each["value"]}) for each in changes or ()]
    verdict = draft.verdict
    faults = [refusal for refusal in refusals if refusal]
    head = f"{len(faults)} of {len(refusals)} changes refused. Without them: " if faults else ""
    faults += [f"{found.severity} {found.code} at {found.path}: {found.message}" for found in verdict.findings]
    more = [f"and {len(faults) - _FAULTS_TOLD} more"] if len(faults) > _FAULTS_TOLD else []
    return "\n".join(map(masked, [head + verdict.summary, *faults[:_FAULTS_TOLD], *more]))


def _reference(stage: int) -> str:
    name = REFERENCES[within("stage", stage, 1, len(REFERENCES))]
    # The contract's generated tables follow its first rule, and are too long to send.
    return packet_text(f"references/{name}").partition("\n---\n")[0]
