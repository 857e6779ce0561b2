"""A plan as things to do. It advises only what the user controls."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from ctxpolicy.audit.result import Audit
from ctxpolicy.cache.causes import UNMARKED_START
from ctxpolicy.plan.reduction import SUMMARY_TOKENS
from ctxpolicy.policy.recommendation import Action, Candidate
from ctxpolicy.policy.shape import Breakpoint, Caching

AUTOMATIC_5M, AUTOMATIC_1H, THE_PLAN = "automatic caching, 5 minutes", "automatic caching, 1 hour", "the plan"
TOO_SHORT = "The log has too few conversations to test the plan on unseen ones, so its saving may not carry over."
REDUCTION_NOTE = (
    f"Reduction loses information, and its effect on answers is not measured. A summary is taken as {SUMMARY_TOKENS:,} "
    "tokens. It enters the policy only with --reduce, or where the window demands it."
)
# A smaller share is worth neither lost context nor trust in a short log.
_LEAST_SAVING = 0.05
_PLACES = {
    "tools": "the last tool",
    "system_block": "system block {index}",
    "system": "the last system block",
    "message_block": "block {index} of the messages",
    "previous_turn": "the block before the last assistant turn",
    "last_block": "the block {index} before the last",
    "automatic": "the request itself",
}
# Misses that no placement can prevent. The plan answers the others.
_REPAIRS = {
    "cache_tools_changed": "Keep the tools the same",
    "cache_system_changed": "Keep the system prompt the same",
    "cache_messages_changed": "Only append to the messages",
    "cache_params_changed": "Hold the request's settings",
    "cache_model_changed": "Stay on one model in a conversation",
    "cache_prefix_changed": "Keep the prompt's start the same",
}


def holdout_note(conversations: int, saving: float, low: float, high: float) -> str:
    return (
        f"Chosen on half of the log and replayed on the other {conversations:,} conversations, the plan saves "
        f"{saving:.1%} against automatic 5-minute caching (95% interval {low:.1%} to {high:.1%})."
    )


def caching_text(caching: Caching) -> str:
    if caching["mode"] != "managed":
        return "Send no cache markers." if caching["mode"] == "off" else "Markers stay as they are sent."
    sentences = [f"Put `cache_control` on {'; '.join(map(_marker_text, caching['breakpoints']))}."]
    if renewal := caching["keep_alive"]:
        most = max(rule["max_count"] for rule in renewal["rules"])
        sentences.append(
            f"In a pause, repeat the last request with `max_tokens: 0` every {renewal['interval_seconds']:,} seconds, "
            f"up to {most} times by the policy's rules."
        )
    if caching["prewarm"]:
        sentences.append("Before a fan-out, send one request with `max_tokens: 0` and wait for it.")
    return " ".join(sentences)


def why_keep_markers(audit: Audit, caching: Caching, recorded: float, planned: float, is_tested: bool) -> str | None:
    """Why the policy should leave the markers as they are sent, though this log was cheaper under `caching`."""
    if caching["mode"] == "off" and sum(action.usd for action in _repairs(audit)) > recorded - planned:
        return "Caching cannot pay until the misses are repaired. Repair them, keep the markers, and plan again."
    if not is_tested and planned > (1 - _LEAST_SAVING) * recorded:
        return "On a log this short the saving is too small to trust, so the policy leaves the markers as they are."
    return None


def actions(audit: Audit, caching: Caching | None, candidates: Sequence[Candidate]) -> tuple[Action, ...]:
    """Those that the user can take first, then by saving. Savings overlap, so they do not add up."""
    usd = {candidate.name: candidate.input_usd for candidate in candidates}
    found = list(_repairs(audit))
    saving = candidates[0].input_usd - usd[THE_PLAN]
    if audit.client:
        found += _client_lifetime(audit, usd)
    if caching and audit.client:
        detail = "Claude Code places its own markers and sends no keep-alives. In your own agent: "
        found.append(Action("Cache as planned", detail + caching_text(caching), saving, hypothetical=True))
    elif caching:
        code = 'Anthropic(middleware=[ctxpolicy.Guard("policy.json")])'
        found.append(Action("Cache as planned", caching_text(caching), saving, code=code))
    reduced = min((each for each in candidates if each.kind == "reduced"), key=lambda c: c.input_usd, default=None)
    if reduced and (reduced.chosen or float(reduced.input_usd) < (1 - _LEAST_SAVING) * float(usd[THE_PLAN])):
        how = "Run /compact at about that size." if audit.client and reduced.name.startswith("compaction") else ""
        detail = f"The model would see {reduced.context_kept:.0%} of the context. {how}".strip()
        title = f"If context may be lost: {reduced.name}"
        found.append(
            Action(title, detail, usd[THE_PLAN] - reduced.input_usd, bool(audit.client and not how), lossy=True)
        )
    worthwhile = [action for action in found if action.usd > 0]
    return tuple(sorted(worthwhile, key=lambda action: (action.hypothetical, action.lossy, -action.usd)))


def _marker_text(point: Breakpoint) -> str:
    place = "the last block" if (point["at"], point["index"]) == ("last_block", 0) else _PLACES[point["at"]]
    return f"{place.format(index=point['index'])} ({point['ttl']})"


def _repairs(audit: Audit) -> Iterator[Action]:
    for group in audit.findings:
        is_habit = audit.client and group.code == "cache_ttl_expired" and "promptcachettl" not in group.remedy.lower()
        title = "Compact before a long break" if is_habit else _REPAIRS.get(group.code)
        if group.usd and title and group.message != UNMARKED_START:
            place = f" At {group.path}." if group.path else ""
            yield Action(title, f"{group.message}{place} {group.remedy}", group.usd)


def _client_lifetime(audit: Audit, usd: dict[str, Decimal]) -> list[Action]:
    tokens = audit.totals.tokens
    saving, setting = usd[AUTOMATIC_5M] - usd[AUTOMATIC_1H], "1h"
    if tokens.write_1h > tokens.write_5m:
        saving, setting = -saving, "5m"
    detail = f"Set promptCacheTtl to {setting} in Claude Code's settings; subagentPromptCacheTtl does it for subagents."
    return [Action(f"Use the {setting} cache lifetime", detail, saving)]
