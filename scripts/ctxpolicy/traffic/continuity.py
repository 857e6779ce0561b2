"""What a request lost of the one before it and of that one's reply."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxpolicy.core.causes import Cause
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.jsonvalue import as_list, as_text, dig
from ctxpolicy.facts import Model
from ctxpolicy.prompt.changes import Change
from ctxpolicy.prompt.parts import Part
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.blocks import THINKING_TYPES


class Reply(NamedTuple):
    """What a reply held that must come back."""

    summary: bool = False
    server_results: int = 0


def reply_of(exchange: Exchange) -> Reply:
    blocks = as_list(dig(exchange.response, "content"))
    return Reply(owed_summary(exchange), sum(_is_server_result(as_text(dig(block, "type"))) for block in blocks))


def summary_in(exchange: Exchange) -> object:
    """The text of the reply's summary, or in a trace without text whether it had one."""
    blocks = as_list(dig(exchange.response, "content"))
    return next(filter(None, (dig(block, "content") for block in blocks if dig(block, "type") == "compaction")), None)


def owed_summary(exchange: Exchange) -> bool:
    """A summary that was asked for is the application's to use when it likes, or never."""
    return bool(summary_in(exchange)) and not exchange.params.get("compaction")


def breaks(
    old: Prompt, reply: Reply, new: Prompt, change: Change | None, exchange: Exchange, model: Model
) -> Iterator[Finding]:
    """`change` is the first in content, if there is one."""
    if old.deferred - new.deferred and new.tools:
        yield finding("tool_catalogue_shrunk", "/tools", "Deferred tools of the previous request are missing.")
    if change and change.cause == Cause.COMPACTED:
        return
    answered = "assistant" in (part.role for part in new.parts[len(old.parts) :])
    had_summary = "compaction" in old.types and "compaction" not in new.types
    if had_summary or (reply.summary and (answered or change)):
        yield finding("compaction_block_lost", "/messages", "The latest summary is not in this request.")
        return
    if change is None:
        returned = sum(map(_is_server_result, new.types[len(old.parts) :]))
        if answered and returned < reply.server_results:
            yield finding(
                "server_results_lost", new.path(len(old.parts)), "The reply came back without its server tool results."
            )
        return
    was = old.parts[change.at]
    if was.role == "system" and was.markable:
        yield finding("system_message_edited", change.path, "A system message differs from the one sent before.")
    elif any(_is_server_result(part.type) for part in old.parts[change.at : change.at + 2]) and change.at > old.static:
        yield finding("server_results_lost", change.path, "A server tool's result differs from the one sent before.")
    if model.get("prefix_check") in ("error", "may_error") and (at := _unbound(old, new)) is not None:
        dropped = dig(exchange.params, "thinking", "block_binding", "prefix_mismatch_behavior")
        refused = dropped == "error" or (
            model.get("prefix_check") == "error" and not dropped and exchange.endpoint != "batch"
        )
        message = f"This thinking block and all later ones are bound to a prompt that changed at {change.path}."
        yield finding(
            "thinking_invalidated",
            new.path(at),
            message,
            severity=None if refused and not exchange.usage else "warning",
        )


def _is_server_result(kind: str) -> bool:
    return kind.endswith("_tool_result")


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
