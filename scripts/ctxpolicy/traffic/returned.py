"""What it means that a reply went back changed. `alignment.py` finds the changes."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import JsonObject, as_text
from ctxpolicy.prompt.parts import Part
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.blocks import THINKING_TYPES
from ctxpolicy.traffic.alignment import Difference, Fate, differences, is_unchanged
from ctxpolicy.traffic.replies import Said, is_server_result, was_accepted

_PLAIN, _THINKING = "reply_changed", "thinking_changed"
_BAD_REQUEST = 400


def changed_reply(replies: list[Sequence[Said]], start: int, prompt: Prompt, exchange: Exchange) -> Iterator[Finding]:
    """One finding for each kind of block that the API verifies, or else one for the rest.

    Several samples may answer one question, and any of `replies` may be the one that goes back from part `start`.
    """
    back = list(takewhile(_is_assistants, prompt.parts[start:]))
    if not back or any(is_unchanged(said, back) for said in replies):
        return
    back = [_unless_blank(part, prompt.block(exchange.request, start + at)) for at, part in enumerate(back)]
    returned = {part.loose for part in back}
    came = max(replies, key=lambda said: sum(not returned.isdisjoint(s.keys) for s in said))
    later = prompt.parts[start + len(back) :]
    found = differences(came, back, list(filter(_is_assistants, prompt.parts[:start] + later)))
    last_thought = max((at for at, part in enumerate(back) if part.type in THINKING_TYPES), default=-1)
    if last_thought < 0 and not _is_tool_loop(later):
        # The thinking of a finished turn may be left out, and some models are not shown it anyway.
        found = [each for each in found if each.fate != Fate.DROPPED or came[each.number].type not in THINKING_TYPES]
    is_refused = exchange.status == _BAD_REQUEST
    is_verified = last_thought >= 0 and not any(map(_is_assistants, later)) and not was_accepted(exchange)
    by_code: dict[str, Difference] = {}
    for each in found:
        by_code.setdefault(_code(came[each.number]), each)
    if by_code.keys() == {_PLAIN} and is_refused and is_verified and _shifts_thinking(came, found[0]):
        by_code = {_THINKING: found[0]}
    if is_verified and _THINKING not in by_code and (gap := _gap_in_thinking(came, found)):
        message = f"The reply's `{came[gap.number].type:.40}` block {gap.fate}, which moves the thinking after it."
        yield finding(_THINKING, f"/messages/{prompt.indexes[start]}/content", message, severity="error")
        return
    for code, (number, fate, at) in by_code.items():
        if code == _PLAIN and len(by_code) > 1:
            continue
        if code == _THINKING:
            is_error = is_verified and (is_refused or fate in (Fate.MOVED, Fate.EDITED))
        else:
            is_error = code != _PLAIN and is_refused and fate == Fate.EDITED
        path = f"/messages/{prompt.indexes[start]}/content" if at is None else prompt.path(start + at)
        message = f"The reply's `{came[number].type:.40}` block {fate}."
        yield finding(code, path, message, severity="error" if is_error else "warning")


def _unless_blank(part: Part, block: JsonObject) -> Part:
    """Some clients pad a turn with white space, which counts for as little as an empty text."""
    return part._replace(markable=False) if part.type == "text" and as_text(block.get("text")).isspace() else part


def _code(said: Said) -> str:
    if said.type in THINKING_TYPES:
        return _THINKING
    if said.type == "compaction":
        return "compaction_block_lost"
    return "server_results_lost" if is_server_result(said.type) else _PLAIN


def _shifts_thinking(came: Sequence[Said], difference: Difference) -> bool:
    return any(said.type in THINKING_TYPES for said in came[difference.number :])


def _gap_in_thinking(came: Sequence[Said], found: list[Difference]) -> Difference | None:
    """A server tool's result that was dropped from between two thinking blocks."""
    thoughts = [number for number, said in enumerate(came) if said.type in THINKING_TYPES]
    dropped = (each for each in found if each.fate == Fate.DROPPED and is_server_result(came[each.number].type))
    return next((each for each in dropped if thoughts and thoughts[0] < each.number < thoughts[-1]), None)


def _is_tool_loop(later: list[Part]) -> bool:
    """Only results follow, so the model's turn goes on."""
    return bool(later) and all(part.type == "tool_result" for part in later if part.role == "user")


def _is_assistants(part: Part) -> bool:
    return part.role == "assistant"
