"""What the guard changes in a request."""

from typing import NamedTuple

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import finding
from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_text, dig
from ctxpolicy.core.recent import Recent
from ctxpolicy.facts import Facts
from ctxpolicy.live.reporter import Reporter
from ctxpolicy.live.terms import Terms
from ctxpolicy.policy.apply import apply_caching, for_platforms
from ctxpolicy.policy.edits import sparing, why_not_added, with_edits
from ctxpolicy.policy.shape import Caching
from ctxpolicy.policy.spelling import COMPACT, EDIT_PATHS
from ctxpolicy.request.blocks import role_at
from ctxpolicy.request.markers import continuation_token


class End(NamedTuple):
    """Where a request's history ends. `blocks` are those of a last assistant message, which a resumption extends."""

    messages: int = 0
    blocks: int = 0


class Adjustments(NamedTuple):
    """They hold no prompt, and can be made again on the request that takes up a stopped turn.

    The API accepts a resumption or credit token only with the request that earned it, plus the partial reply. So the
    markers are placed as if the history stopped at `end`.
    """

    caching: Caching | None = None
    end: End = End()
    edits: tuple[JsonObject, ...] = ()
    betas: tuple[str, ...] = ()
    diagnostics: JsonObject | None = None


class Adjuster:
    """Remembers the adjustments behind the latest `capacity` tokens."""

    def __init__(self, terms: Terms | None, facts: Facts, reporter: Reporter, capacity: int) -> None:
        self._terms, self._facts, self._reporter = terms, facts, reporter
        self._by_token: Recent[str, Adjustments] = Recent(capacity)

    def choose(self, exchange: Exchange, caching: Caching, may_edit: bool, drops_summaries: bool) -> Adjustments:
        """The caller, who knows the conversation, fills in the last reply's id in the diagnostics."""
        request, terms = exchange.params, self._terms
        if (token := continuation_token(request)) and (earned_with := self._by_token.get(token)):
            return earned_with
        # A credit was earned on another model. Had we changed that request, we would have seen the token.
        if request.get("fallback_credit_token"):
            return Adjustments()
        end = _end_of(request)
        if token and end.blocks:
            # Another process sent the request that this one resumes, and had no partial reply to mark.
            end = End(end.messages - 1)
        platform = self._facts.platform(exchange.provider)
        marked = Adjustments(None if caching["mode"] == "as_sent" else for_platforms(caching, [platform]), end)
        if not (terms and terms.governs(exchange) and may_edit):
            return marked
        edits = self._edits(terms, exchange, drops_summaries)
        adds_diagnostics = terms.adds_diagnostics and "diagnostics" not in request and not token
        diagnostics = {"previous_message_id": None} if adds_diagnostics else None
        return marked._replace(edits=edits, betas=self._betas(terms, exchange, edits), diagnostics=diagnostics)

    def applied(self, adjustments: Adjustments, request: JsonObject) -> JsonObject:
        """The same object if nothing changes."""
        if adjustments.caching:
            request = _marked(request, adjustments.caching, adjustments.end)
        if adjustments.diagnostics:
            request = request | {"diagnostics": adjustments.diagnostics}
        request = with_edits(request, list(adjustments.edits))
        return sparing(request, self._terms.retention) if self._terms else request

    def remember(self, adjustments: Adjustments, response: JsonObject | None) -> None:
        details = dig(response, "stop_details")
        if token := as_text(dig(details, "resumption", "token")) or as_text(dig(details, "fallback_credit_token")):
            self._by_token.put(token, adjustments)

    def _edits(self, terms: Terms, exchange: Exchange, drops_summaries: bool) -> tuple[JsonObject, ...]:
        edits = []
        for edit in terms.edits_for(exchange):
            if obstacle := why_not_added(edit, exchange.params, self._facts.model_of(exchange), drops_summaries):
                told = f"The request goes without it: {obstacle}."
                self._reporter.findings([finding("edit_not_added", EDIT_PATHS[edit["type"]], told)])
            else:
                edits.append(edit)
        return tuple(edits)

    def _betas(self, terms: Terms, exchange: Exchange, edits: tuple[JsonObject, ...]) -> tuple[str, ...]:
        features = ["threshold_compaction" if edit["type"] == COMPACT else "context_editing" for edit in edits]
        compacts = any(edit["type"] == COMPACT for edit in terms.edits_for(exchange))
        if compacts and not exchange.params.get("thread"):
            # A request that goes without the edit may still hold a summary that an earlier one brought about.
            features.append("compaction_blocks")
        sent = set(exchange.betas or ())
        return tuple(self._facts.beta_for(each) for each in features if sent.isdisjoint(self._facts.betas_for(each)))


def _end_of(request: JsonObject) -> End:
    messages = as_list(request.get("messages"))
    if role_at(messages, len(messages) - 1) == "assistant":
        return End(len(messages), len(as_list(dig(messages[-1], "content"))))
    return End(len(messages))


def _marked(request: JsonObject, caching: Caching, end: End) -> JsonObject:
    messages = request.get("messages")
    if not isinstance(messages, list):
        return request
    first, later_messages = messages[: end.messages], messages[end.messages :]
    later_blocks = as_list(dig(first[-1], "content"))[end.blocks :] if first and end.blocks else []
    if later_blocks:
        first[-1] = first[-1] | {"content": first[-1]["content"][: end.blocks]}
    marked = apply_caching(caching, request | {"messages": first})
    if later_blocks:
        marked["messages"][-1] = marked["messages"][-1] | {"content": marked["messages"][-1]["content"] + later_blocks}
    return marked | {"messages": marked["messages"] + later_messages}
