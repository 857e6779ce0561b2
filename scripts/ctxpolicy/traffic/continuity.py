"""What a request lost of the one before it and of that one's reply."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxpolicy.core.causes import Cause, ChangeKind
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, Severity, finding
from ctxpolicy.core.jsonvalue import dig
from ctxpolicy.facts import Facts, Model
from ctxpolicy.prompt.changes import Change
from ctxpolicy.prompt.parts import Part
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.request.blocks import THINKING_TYPES
from ctxpolicy.traffic.conversations import Conversation
from ctxpolicy.traffic.replies import Reply, is_server_result, was_accepted
from ctxpolicy.traffic.returned import changed_reply
from ctxpolicy.traffic.turns import Link

_CHECKS_PREFIX = ("error", "may_error")


class Step(NamedTuple):
    """From one request and its reply to the next. `free` is the result of `free_thinking`."""

    old: Prompt
    reply: Reply
    new: Prompt
    changes: list[Change]
    link: Link | None
    free: frozenset[int]

    @property
    def change(self) -> Change | None:
        """The first in content."""
        return next((each for each in self.changes if each.kind not in (ChangeKind.MODEL, ChangeKind.SETTING)), None)


def free_thinking(last: Conversation, new: Prompt, facts: Facts) -> frozenset[int]:
    """A model without a prefix check binds its thinking to nothing, whichever model reads it later."""
    if last.prompt is None or last.prompt.frame.model == new.frame.model:
        return last.free_thinking
    if facts.model(last.prompt.frame.model).get("prefix_check") != "none":
        return last.free_thinking
    return frozenset(part.digest for part in new.parts if part.type in THINKING_TYPES)


def breaks(step: Step, exchange: Exchange, model: Model) -> Iterator[Finding]:
    old, new, change = step.old, step.new, step.change
    if old.frame.deferred - new.frame.deferred and new.tools:
        yield finding("tool_catalogue_shrunk", "/tools", "Deferred tools of the previous request are missing.")
    is_compacted = change is not None and change.cause == Cause.COMPACTED
    if not is_compacted and _lacks_summary(step):
        yield finding("compaction_block_lost", "/messages", "The latest summary is not in this request.")
        return
    if step.link:
        yield from changed_reply([turn.said for turn in step.link.turns], step.link.reply_at, new, exchange)
    elif new.opens_with_summary and step.reply.blocks and step.reply.blocks[0].type == "compaction":
        # An edited summary leaves nothing to link by.
        yield from changed_reply([step.reply.blocks], new.static, new, exchange)
    if change and not is_compacted:
        yield from _edits(step, change, exchange, model)


def edits_under_new_thinking(step: Step, exchange: Exchange, model: Model) -> Iterator[Finding]:
    """For a history without thinking, on a model that will put some in each reply."""
    new, change = step.new, step.change
    mode = dig(exchange.params, "thinking", "type") or model.get("thinking_default")
    if not change or change.cause == Cause.COMPACTED or model.get("prefix_check") not in _CHECKS_PREFIX:
        return
    if mode in (None, "disabled") or not set(new.types).isdisjoint(THINKING_TYPES):
        return
    if step.link and any(part.role == "assistant" for part in new.parts[change.at :]):
        message = f"The new model's replies will hold thinking, bound to a prompt that changes at {change.path}."
        yield finding("thinking_invalidated", change.path, message, severity="warning")


def _lacks_summary(step: Step) -> bool:
    """A summary is owed by every later request, also by one that carries nothing else of its reply."""
    old, new = step.old, step.new
    if old.opens_with_summary and not new.opens_with_summary:
        return True
    return step.reply.has_summary and bool(
        step.change or any(p.role == "assistant" for p in new.parts[len(old.parts) :])
    )


def _edits(step: Step, change: Change, exchange: Exchange, model: Model) -> Iterator[Finding]:
    old, new = step.old, step.new
    was = old.parts[change.at]
    if was.role == "system" and was.markable:
        yield finding("system_message_edited", change.path, "A system message differs from the one sent before.")
    elif any(is_server_result(part.type) for part in old.parts[change.at : change.at + 2]) and change.at > old.static:
        yield finding("server_results_lost", change.path, "A server tool's result differs from the one sent before.")
    if model.get("prefix_check") in _CHECKS_PREFIX and (at := _unbound(old, new, step.free)) is not None:
        on_mismatch = dig(exchange.params, "thinking", "block_binding", "prefix_mismatch_behavior")
        is_strict_by_default = model.get("prefix_check") == "error" and exchange.endpoint != "batch"
        is_refused = on_mismatch == "error" if on_mismatch else is_strict_by_default
        message = f"This thinking block and all later ones are bound to a prompt that changed at {change.path}."
        severity: Severity = "error" if is_refused and not was_accepted(exchange) else "warning"
        yield finding("thinking_invalidated", new.path(at), message, severity=severity)


def _unbound(old: Prompt, new: Prompt, free: frozenset[int]) -> int | None:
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
            if part.digest not in free and (edited or (last is not None and number > last + 1)):
                return at
            last = number
    return None
