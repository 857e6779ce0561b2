"""The end of an audit: what the closed books show of each model, and the notices that go with the figures."""

from collections.abc import Iterator

from ctxpolicy.analysis.audit.accounts import ModelBook
from ctxpolicy.analysis.audit.books import Books
from ctxpolicy.analysis.audit.groups import Groups
from ctxpolicy.analysis.audit.result import ModelUse, Spend, Window
from ctxpolicy.cache.outcome import Unknown
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.display import counted, money
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.traffic.conversations import CONVERSATIONS_KEPT

CROWDED_SHARE = 0.8
FEW_TURNS = 5
# In a few words for the headline, and what would let the log show the loss.
WHY_UNKNOWN: dict[Unknown, tuple[str, str]] = {
    "no_history": (
        "no prompt and no conversation",
        "Log the requests or a `conversation` for each, or record with `ctxpolicy.Guard`.",
    ),
    "history_unclear": (
        "token counts that do not show what repeated",
        "Log the requests or `shared_prefix_tokens`, or record with `ctxpolicy.Guard`.",
    ),
    "damaged": ("an unreadable fingerprint", "Upgrade ctxpolicy, or record again."),
    "no_usage": ("no recorded usage", "Log each response's `usage`."),
    "no_time": ("no time and no usage", "Log each request's `time`, so that an expiry can be seen."),
    "no_minimum": ("no known minimum for caching", "State the model's minimum with --facts."),
    "no_price": ("no known price", "State the model's prices with --facts."),
    "unsplit_block": (
        "a long block that repeats only in part",
        "Send what repeats as a block of its own. Only request bodies, a reply apart, show how much that is.",
    ),
    "partial_log": ("cache counts or a part of the prompt left out", "Record with `ctxpolicy run`."),
    "alone": ("nothing earlier to compare with", "Audit a log that holds several turns of a conversation."),
}


def model_use(book: ModelBook, spend: Spend, simulator: Simulator) -> ModelUse:
    price, window = book.model.facts.get("price"), None
    if book.fullest:
        prompt = simulator.prompt(book.fullest.exchange)
        window = book.fullest.window(prompt.tokens_by_type() if prompt else None)
    return ModelUse(
        id=book.model.id,
        spend=spend,
        price_source=price.source if price else None,
        price_checked=price.checked if price else None,
        price_doubt=price.doubt if price else None,
        peak_input_tokens_per_minute=max(book.input_by_minute.values(), default=None),
        largest_output=book.largest_output,
        extremes=book.extremes,
        window=window,
        sample=book.fullest.exchange if book.fullest else book.first,
    )


def simulated_notices(simulated: int, requests: int) -> Iterator[str]:
    if not simulated:
        return
    share = "every request" if simulated == requests else f"{simulated:,} of {counted(requests, 'request')}"
    yield (
        f"A simulated API answered {share}. Their tokens, cache reads and costs are estimates, "
        "their replies were not the model's, and nothing was paid for them."
    )


def loss_notices(unjudged: dict[Unknown, int], untimed: int, hash_keys: int, has_setting: bool) -> Iterator[str]:
    """With `has_setting`, another notice says how this log gets its prompts. Its user cannot add our fields to it."""
    for reason, requests in unjudged.items():
        why, remedy = WHY_UNKNOWN[reason]
        notice = f"The loss is unknown for {counted(requests, 'request')} with {why}."
        yield notice if has_setting and reason in ("no_history", "history_unclear") else f"{notice} {remedy}"
    if untimed:
        yield (
            f"The loss may be less: {counted(untimed, 'request')} with no time repeated unmarked tokens, "
            "which are counted as if they came within the cache's lifetime."
        )
    if hash_keys > 1:
        yield (
            f"The traces were recorded under {hash_keys:,} hash keys. Prompts cannot be compared across keys, so a "
            "conversation may count as several and the loss may be wrong. Give every `Guard` the same `key_file`."
        )


def total_notices(books: Books, unlisted: Spend, other_calls: int) -> Iterator[str]:
    """What a reader must know to take the totals rightly."""
    totals = books.totals
    if books.is_estimate:
        yield "The log has no usage: tokens and costs are estimates of the input alone."
    elif totals.estimated_requests:
        without_usage = counted(totals.estimated_requests, "request")
        yield f"Not in the total: {without_usage} without usage, about {money(totals.estimated_usd)} of input."
    if totals.unpriced_requests:
        yield f"Not in the total: {counted(totals.unpriced_requests, 'request')} with no known price."
    if any(unlisted.tokens):
        yield f"Not in the total: {money(unlisted.usd)} for calls that the stream sums but does not list."
    if other_calls:
        yield f"Checked but not priced: {counted(other_calls, 'call')} to token counting or other endpoints."
    if books.closed_early:
        yield (
            f"Over {CONVERSATIONS_KEPT:,} conversations: the longest idle were closed, "
            "and one that resumed afterwards is listed twice. Totals are not affected."
        )


def add_model_findings(use: ModelUse, groups: Groups) -> None:
    if use.sample is None:
        return
    conversation = use.window.conversation if use.window else use.sample.conversation or ""
    name = use.id or "a request that names no model"
    found = []
    if use.spend.unpriced_requests:
        message = f"No price is known for {name} as it was used, so its cost is left out."
        found.append((finding("coverage_gap", "/model", message), use.spend.unpriced_requests))
    elif use.price_doubt and any(use.spend.tokens):
        message = f"The price of {name} is from {use.price_source} and is not verified."
        found.append((finding("coverage_gap", "/model", message), use.spend.requests))
    if use.window and (crowded := _crowded(use.window)):
        found.append((crowded, 1))
    for each, requests in found:
        groups.add(each._replace(variant=use.id), use.sample, conversation, 0, requests=requests)


def _crowded(window: Window) -> Finding | None:
    ledger = window.ledger
    turns = ledger.turns_to_overflow
    if ledger.share is None or (ledger.share < CROWDED_SHARE and (turns is None or turns > FEW_TURNS)):
        return None
    if not ledger.fits:
        outlook = f", too much to leave {ledger.reserve:,} for the reply"
    else:
        outlook = "" if turns is None else f", with room for {counted(turns, 'more turn')}"
    message = f"A prompt on {window.model} took {ledger.occupancy:,} of {ledger.window:,} tokens{outlook}."
    return finding("window_nearly_full", "", message)
