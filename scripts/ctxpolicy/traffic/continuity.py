"""What a request lost of the one before it and of that one's reply."""

from collections.abc import Iterator

from ctxpolicy.core.causes import Cause
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, Severity, finding
from ctxpolicy.core.jsonvalue import dig
from ctxpolicy.facts import Model
from ctxpolicy.prompt.changes import Change
from ctxpolicy.prompt.parts import Part
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.blocks import THINKING_TYPES
from ctxpolicy.traffic.replies import Reply, is_server_result


def breaks(
    old: Prompt, reply: Reply, new: Prompt, change: Change | None, exchange: Exchange, model: Model
) -> Iterator[Finding]:
    """`change` is the first in content, if there is one."""
    if old.frame.deferred - new.frame.deferred and new.tools:
        yield finding("tool_catalogue_shrunk", "/tools", "Deferred tools of the previous request are missing.")
    if change and change.cause == Cause.COMPACTED:
        return
    if change is None and not (reply.has_summary or reply.server_results or old.opens_with_summary):
        return
    answered = any(part.role == "assistant" for part in new.parts[len(old.parts) :])
    had_summary = old.opens_with_summary and not new.opens_with_summary
    if had_summary or (reply.has_summary and (answered or change)):
        yield finding("compaction_block_lost", "/messages", "The latest summary is not in this request.")
        return
    if change is None:
        returned = sum(map(is_server_result, new.types[len(old.parts) :]))
        if answered and returned < reply.server_results:
            yield finding(
                "server_results_lost", new.path(len(old.parts)), "The reply came back without its server tool results."
            )
        return
    was = old.parts[change.at]
    if was.role == "system" and was.markable:
        yield finding("system_message_edited", change.path, "A system message differs from the one sent before.")
    elif any(is_server_result(part.type) for part in old.parts[change.at : change.at + 2]) and change.at > old.static:
        yield finding("server_results_lost", change.path, "A server tool's result differs from the one sent before.")
    if model.get("prefix_check") in ("error", "may_error") and (at := _unbound(old, new)) is not None:
        on_mismatch = dig(exchange.params, "thinking", "block_binding", "prefix_mismatch_behavior")
        is_strict_by_default = model.get("prefix_check") == "error" and exchange.endpoint != "batch"
        is_refused = on_mismatch == "error" if on_mismatch else is_strict_by_default
        message = f"This thinking block and all later ones are bound to a prompt that changed at {change.path}."
        severity: Severity = "error" if is_refused and not exchange.usage else "warning"
        yield finding("thinking_invalidated", new.path(at), message, severity=severity)


def _unbound(old: Prompt, new: Prompt) -> int | None:
    """The first thinking block of `new` whose history is not what it was. The oldest and the newest may be left out."""

    def bound(part: Part) -> bool:
        # A turn-scoped message leaves the prompt and stays in the history.
        return part.type not in THINKING_TYPES and (part.markable or part.role != "system")

    expected = iter([part.loose for part in old.parts if bound(part)])
    order = {part.digest: n for n, part in enumerate(p for p in old.parts if p.type in THINKING_TYPES)}
    edited, last = False, None
    for at, part in enumerate(new.parts):
        if bound(part):
            edited = edited or next(expected, part.loose) != part.loose
        elif part.type in THINKING_TYPES:
            number = order.get(part.digest, len(order))
            if edited or (last is not None and number > last + 1):
                return at
            last = number
    return None
