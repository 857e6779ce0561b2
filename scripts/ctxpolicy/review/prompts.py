"""The agents' roles, and the message that opens each one's conversation."""

import json

from ctxpolicy.core.packet import packet_text
from ctxpolicy.core.sources import passages
from ctxpolicy.policy.shape import Bounds, Retention
from ctxpolicy.review.evidence import Evidence
from ctxpolicy.review.lookups import Lookups
from ctxpolicy.review.proposal import Proposal, shown
from ctxpolicy.review.replies import reply_schema
from ctxpolicy.review.tools import SourceTree
from ctxpolicy.review.tools.producer import REFERENCES

# A draft lacks these sections, so it does not show their fields.
_FOR_REQUIREMENTS = {"/enforce/retention": Retention, "/enforce/bounds": Bounds}
_FINDINGS_SHOWN = 4


def role(name: str) -> str:
    """The agent's file without its front matter and the part that is for subagents."""
    return packet_text(f"agents/{name}.md").split("---\n", 2)[2].partition("## As a subagent")[0].strip()


def producer_opening(evidence: Evidence, source: SourceTree | None) -> str:
    """Most findings that cost nothing are left to the audit tool."""
    lesser = [name for name, item in evidence.items.items() if name.startswith("finding") and not item.get("usd")]
    items = {name: item for name, item in evidence.items.items() if name not in lesser[_FINDINGS_SHOWN:]}
    opening = _tagged("evidence", items) + _tagged("policy", shown(evidence.policy))
    if evidence.requirements:
        fields = {path: _types(shape) for path, shape in _FOR_REQUIREMENTS.items()}
        opening += _tagged("requirements", evidence.requirements) + _tagged("fields", fields)
    return opening + _listing(source)


def sent_back(faults: list[str]) -> str:
    return (
        _tagged("faults", faults) + "Answer again in full. Changes and edits start from the original draft and source."
    )


def verifier_opening(evidence: Evidence, proposal: Proposal, source: SourceTree | None, lookups: Lookups) -> str:
    """Built from the finished answer alone: it holds none of the producer's instructions or turns."""
    report = {
        "reasoning": proposal.answer["reasoning"],
        "claims": proposal.answer["claims"],
        "requirements": proposal.rows,
        "places": proposal.places,
        "patch": proposal.patch.text,
    }
    checklist = packet_text("assets/context-management-checklist.md")
    notes = lookups.answer(f"notes {' '.join(proposal.sources)}", lambda: _notes(proposal.sources))
    return (
        f"<checklist>\n{checklist[checklist.index('## ') :]}</checklist>\n"
        + _tagged("evidence", evidence.items | proposal.cited_results)
        + _tagged("policy", shown(proposal.policy))
        + _tagged("report", {name: part for name, part in report.items() if part})
        + _tagged("drills", {each["name"]: f"{each['outcome']}: {each['observed']}" for each in proposal.drills})
        + (f"<sources>\n{notes}\n</sources>\n" if notes else "")
        + _listing(source)
        + f"The validator's decision: {proposal.verdict.summary}. Give yours."
    )


def _types(shape: type) -> dict[str, str]:
    return {name: field["type"] for name, field in reply_schema(shape)["properties"].items()}


def _notes(sources: list[str]) -> str:
    cited = (passage for source in sources for passage in passages().get(source, ()))
    return "\n\n".join(dict.fromkeys(text for name, text in cited if name in REFERENCES.values()))


def _listing(source: SourceTree | None) -> str:
    return _tagged("source_files", source.listing().splitlines()) if source else "No source was given.\n"


def _tagged(name: str, value: object) -> str:
    # With its angle brackets escaped, no text from a log can close the tag that holds it.
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c").replace(">", "\\u003e")
    return f"<{name}>{text}</{name}>\n"
