"""Calls that do not think today, and would by default on the new model."""

from functools import lru_cache

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.facts import Facts
from ctxpolicy.migrate.calls import Call
from ctxpolicy.migrate.reply_reads import reads_in

# The least budget that the API ever took for thinking.
ROOM_TO_THINK = 1024
# Calls are moved file by file.
_reads_first_block = lru_cache(1)(reads_in)


def starts_thinking(call: Call, after: Exchange, facts: Facts) -> bool:
    if not call.model or call.exchange.endpoint == "count_tokens" or call.exchange.params.get("thinking"):
        return False
    old, new = (facts.model_of(side).get("thinking_default") for side in (call.exchange, after))
    return old in (None, "disabled") and new not in (None, "disabled")


def thinking_warning(call: Call) -> Finding:
    harm, message = harm_of_thinking(call), "This call sets no `thinking`, and the new model thinks by default"
    if "" in call.evaluation.open:
        message = "Unless an argument that is only known at run time sets `thinking`, the new model thinks by default"
    return finding("thinking_turned_on", "", f"{message}; {harm}." if harm else f"{message}.")


def harm_of_thinking(call: Call) -> str:
    """Empty if the source shows none."""
    limit = call.exchange.params.get("max_tokens")
    if _reads_first_block(call.file.text):
        return "its file reads the first content block, which may then be thinking"
    if isinstance(limit, int) and limit < ROOM_TO_THINK:
        return f"thinking may use up its `max_tokens` of {limit}"
    return ""
