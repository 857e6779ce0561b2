"""The agents' prompts. Each is a role, a part that every call repeats and that is cached, and this call's task."""

import json
from typing import NamedTuple

from ctxpolicy.core.packet import packet_text
from ctxpolicy.core.sources import passages
from ctxpolicy.policy.shape import Bounds, Compaction, Orchestration, Retention, ToolResultClearing
from ctxpolicy.review.draft import Draft
from ctxpolicy.review.evidence import Evidence
from ctxpolicy.review.replies import reply_schema

REFERENCES = {
    1: "context-strategy.md",
    2: "window-and-token-accounting.md",
    3: "prompt-caching-policy.md",
    4: "cache-diagnostics-policy.md",
    5: "context-reduction-policy.md",
    6: "mid-conversation-controls.md",
    7: "context-policy-contract.md",
}
_REPAIR_STAGE = 7
# The sections that a draft may lack, so that it does not show their fields.
_NEW_SECTIONS: dict[int, dict[str, object]] = {
    5: {"/enforce/edits/N/tool_results": ToolResultClearing, "/enforce/edits/N/compaction": Compaction},
    6: {"/models/0/mid_conversation/orchestration": Orchestration},
}
_FOR_REQUIREMENTS: dict[str, object] = {"/enforce/retention": Retention, "/enforce/bounds": Bounds}


class AgentPrompt(NamedTuple):
    role: str
    system: str
    shared: str
    task: str
    reference: str | None = None


def stage_prompt(evidence: Evidence, draft: Draft, stage: int, planned: list[int]) -> AgentPrompt:
    sections = _FOR_REQUIREMENTS if stage == 1 and evidence.requirements else _NEW_SECTIONS.get(stage, {})
    shapes = {path: reply_schema(shape)["properties"] for path, shape in sections.items()}
    task = (
        f"Do stage {stage} only. Stages planned: {', '.join(map(str, planned))}. Name a further one only if a "
        "requirement needs it. Give a conclusion of two or three sentences, at most five new claims, and any changes."
    )
    return _producer(evidence, draft, stage, (_tagged("fields", shapes) if shapes else "") + task)


def repair_prompt(evidence: Evidence, draft: Draft, faults: list[str]) -> AgentPrompt:
    task = (
        "Put these faults right. Give the changes still needed, one conclusion for the whole policy, "
        "and the whole list of claims again, corrected."
    )
    return _producer(evidence, draft, _REPAIR_STAGE, _tagged("claims", draft.claims) + _tagged("faults", faults) + task)


def verifier_prompt(evidence: Evidence, draft: Draft) -> AgentPrompt:
    """Built from the finished draft alone: it holds none of the producer's instructions or turns."""
    checklist = f"<checklist>\n{packet_text('assets/context-management-checklist.md')}</checklist>\n"
    cited = (passage for source in draft.sources for passage in passages().get(source, ()))
    notes = (text for name, text in cited if name in REFERENCES.values())
    task = (
        _tagged("policy", draft.shown)
        + _tagged("report", {"summary": draft.summary, "claims": draft.claims})
        + "<sources>\n{}\n</sources>\n".format("\n\n".join(dict.fromkeys(notes)))
        + f"The validator's decision: {draft.verdict.summary}. Give yours."
    )
    return AgentPrompt("verifier", _role("verifier"), f"Judge by this.\n{_given(evidence)}{checklist}", task)


def _producer(evidence: Evidence, draft: Draft, stage: int, task: str) -> AgentPrompt:
    reference = REFERENCES[stage]
    # The contract's generated tables follow its first rule, and are too long to send.
    guide = packet_text(f"references/{reference}").partition("\n---\n")[0]
    earlier = _tagged("conclusions", draft.conclusions) if draft.conclusions else ""
    body = f"<reference>\n{guide}</reference>\n{_tagged('policy', draft.shown)}{earlier}{task}"
    return AgentPrompt("producer", _role("producer"), _given(evidence), body, reference)


def _given(evidence: Evidence) -> str:
    return _tagged("evidence", evidence.items) + _tagged("requirements", evidence.requirements)


def _role(name: str) -> str:
    """The agent's file without its front matter and the part that is for subagents."""
    return packet_text(f"agents/{name}.md").split("---\n", 2)[2].partition("## As a subagent")[0].strip()


def _tagged(name: str, value: object) -> str:
    # With its angle brackets escaped, no text from a log can close the tag that holds it.
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c").replace(">", "\\u003e")
    return f"<{name}>{text}</{name}>\n"
