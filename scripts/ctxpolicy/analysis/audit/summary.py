"""The end of an audit: the books closed, ranked and cut to length, and what they show taken together."""

from decimal import Decimal

from ctxpolicy.analysis.audit.books import Books, ModelBook
from ctxpolicy.analysis.audit.groups import Groups
from ctxpolicy.analysis.audit.result import Conversation, ModelUse, Spend, Window
from ctxpolicy.cache.outcome import Unknown
from ctxpolicy.cache.simulator import Simulator
from ctxpolicy.core.display import counted, money
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.core.usage import Tokens
from ctxpolicy.traffic.conversations import CONVERSATIONS_KEPT

FINDINGS_KEPT = 200
MODELS_KEPT = 50
DAYS_KEPT = 400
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
    "alone": ("nothing earlier to compare with", "Audit a log that holds several turns of a conversation."),
}


class Summary:
    def __init__(self, books: Books, simulator: Simulator, groups: Groups, every_total: bool) -> None:
        self._books, self._simulator = books, simulator
        conversations = books.close_all()
        self.is_estimate = books.is_estimate
        self.totals = self._shown(books.totals)
        by_class = books.usd_by_class[self.is_estimate]
        self.usd_by_class = {name: Decimal(by_class[name]) for name in (*Tokens._fields, "web_search")}
        self.conversations = tuple(map(self._shown_conversation, conversations))
        days = sorted(books.days)[0 if every_total else -DAYS_KEPT :]
        self.days = {day: self._shown(books.days[day]) for day in days}
        self.start = books.start if books.start <= books.end else None
        self.end = books.end if books.start <= books.end else None

        ranked = sorted(books.models.values(), key=lambda book: book.spend.weight, reverse=True)
        self.models = tuple(map(self._model_use, ranked[: None if every_total else MODELS_KEPT]))
        self.window = next((use.window for use in self.models if use.window), None)
        for use in self.models:
            _add_model_findings(use, groups)
        findings = groups.worst_first(self.is_estimate)
        self.findings = tuple(findings[:FINDINGS_KEPT])
        self.omitted = {
            "findings": len(findings) - len(self.findings),
            "models": len(ranked) - len(self.models),
            "days": len(books.days) - len(self.days),
            "conversations": books.conversation_count - len(self.conversations),
        }

    def notices(self, unlisted: Spend, other_calls: int, staleness: str | None) -> tuple[str, ...]:
        """What a reader must know to take the figures rightly."""
        totals, notices = self.totals, []
        without_usage = counted(totals.estimated_requests, "request")
        if self.is_estimate:
            notices.append("The log has no usage: tokens and costs are estimates of the input alone.")
        elif totals.estimated_requests:
            notices.append(
                f"Not in the total: {without_usage} without usage, about {money(totals.estimated_usd)} of input."
            )
        if totals.unpriced_requests:
            notices.append(f"Not in the total: {counted(totals.unpriced_requests, 'request')} with no known price.")
        if any(unlisted.tokens):
            notices.append(f"Not in the total: {money(unlisted.usd)} for calls that the stream sums but does not list.")
        if other_calls:
            notices.append(
                f"Checked but not priced: {counted(other_calls, 'call')} to token counting or other endpoints."
            )
        if self._books.closed_early:
            notices.append(
                f"Over {CONVERSATIONS_KEPT:,} conversations: the longest idle were closed, "
                "and one that resumed afterwards is listed twice. Totals are not affected."
            )
        return (*notices, staleness) if staleness else tuple(notices)

    def _shown(self, spend: Spend) -> Spend:
        return spend.as_estimated() if self.is_estimate else spend

    def _shown_conversation(self, conversation: Conversation) -> Conversation:
        lost_usd = conversation.estimated_lost_usd if self.is_estimate else conversation.lost_usd
        return conversation._replace(spend=self._shown(conversation.spend), lost_usd=lost_usd)

    def _model_use(self, book: ModelBook) -> ModelUse:
        price, window = book.model.facts.get("price"), None
        if book.fullest:
            prompt = self._simulator.prompt(book.fullest.exchange)
            window = book.fullest.window(prompt.tokens_by_type() if prompt else None)
        return ModelUse(
            book.model.id,
            self._shown(book.spend),
            price.source if price else None,
            price.checked if price else None,
            price.doubt if price else None,
            max(book.input_by_minute.values(), default=None),
            book.largest_output,
            book.extremes,
            window,
            book.fullest.exchange if book.fullest else book.first,
        )


def loss_notices(unjudged: dict[Unknown, int], untimed: int) -> list[str]:
    notices = []
    for reason, requests in unjudged.items():
        why, remedy = WHY_UNKNOWN[reason]
        notices.append(f"The loss is unknown for {counted(requests, 'request')} with {why}. {remedy}")
    if untimed:
        notices.append(
            f"The loss may be less: {counted(untimed, 'request')} with no time repeated unmarked tokens, "
            "which are counted as if they came within the cache's lifetime."
        )
    return notices


def key_notices(keys: int) -> list[str]:
    if keys < 2:
        return []
    return [
        f"The traces were recorded under {keys:,} hash keys. Prompts cannot be compared across keys, so a conversation "
        "may count as several and the loss may be wrong. Give every `Guard` the same `key_file`."
    ]


def _add_model_findings(use: ModelUse, groups: Groups) -> None:
    if use.sample is None:
        return
    conversation = use.window.conversation if use.window else use.sample.conversation or ""
    name = use.id or "a request that names no model"
    if use.spend.unpriced_requests:
        gap = finding(
            "coverage_gap", "/model", f"No price is known for {name} as it was used, so its cost is left out."
        )
        groups.add(gap._replace(variant=use.id), use.sample, conversation, 0, requests=use.spend.unpriced_requests)
    elif use.price_doubt and any(use.spend.tokens):
        gap = finding("coverage_gap", "/model", f"The price of {name} is from {use.price_source} and is not verified.")
        groups.add(gap._replace(variant=use.id), use.sample, conversation, 0, requests=use.spend.requests)
    if use.window and (crowded := _crowded(use.window)):
        groups.add(crowded._replace(variant=use.id), use.sample, conversation, 0)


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
