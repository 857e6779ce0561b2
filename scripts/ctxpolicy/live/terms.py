"""What a policy lets the guard do. Only what a person stated may block a call or add an edit to it."""

import os
from collections.abc import Collection, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import Facts
from ctxpolicy.live.errors import PolicyRefused
from ctxpolicy.live.reporter import Reporter
from ctxpolicy.policy.document import opened
from ctxpolicy.policy.migration import migrated
from ctxpolicy.policy.shape import VERBATIM, Policy
from ctxpolicy.policy.spelling import EDIT_PATHS, context_edits
from ctxpolicy.policy.stated import is_stated, stated_bounds, stops_overflow
from ctxpolicy.policy.validator import read_policy, validate

PolicySource = str | os.PathLike[str] | Mapping[str, Any]


class Terms:
    """`policy` is the first model's view, and serves for what all models share. `view_for` gives a request's own."""

    def __init__(self, document: JsonObject, facts: Facts, accepted_gaps: Collection[str] = ()) -> None:
        contents = opened(migrated(document))
        self.policy = policy = contents.main
        self.retention = policy["retention"]
        self.accepted_gaps = {accepted_gaps} if isinstance(accepted_gaps, str) else set(accepted_gaps)
        self.bounds = {name: Decimal(bound) for name, bound in stated_bounds(policy).items()}
        self.adds_diagnostics = policy["diagnostics"]["enabled"] and is_stated(policy, "/diagnostics")
        self.stops_overflow = stops_overflow(policy)
        self.keeps_history = any(self.retention.get(name) for name in VERBATIM)
        self._facts = facts
        # The user's own facts may know a model by another id than the policy does.
        ids = {
            name: facts.model(view["target"]["model"], view["target"]["provider"]).id
            for name, view in contents.views.items()
        }
        self.routes = [route._replace(model=ids[route.model]) for route in contents.routes]
        self._views = {ids[name]: view for name, view in contents.views.items()}
        self._edits = {model: _stated_edits(view) for model, view in self._views.items()}

    @property
    def has_requirements(self) -> bool:
        """Whether a request that could not be checked might break something that the user stated."""
        return bool(self.bounds or self.stops_overflow or self.keeps_history or self.retention["zero_data_retention"])

    def governs(self, exchange: Exchange) -> bool:
        """Routes, edits and ledgers are for the policy's models. Bounds and retention hold for any."""
        return self._facts.model_of(exchange).id in self._views

    def view_for(self, exchange: Exchange) -> Policy:
        return self._views.get(self._facts.model_of(exchange).id, self.policy)

    def edits_for(self, exchange: Exchange) -> list[JsonObject]:
        return self._edits.get(self._facts.model_of(exchange).id, [])


def _stated_edits(view: Policy) -> list[JsonObject]:
    return [edit for edit in context_edits(view) if is_stated(view, EDIT_PATHS[edit["type"]])]


def approved_terms(source: PolicySource, facts: Facts, accepted_gaps: Collection[str]) -> Terms:
    """Raises `PolicyRefused` unless the validator approves, or has only gaps that are accepted."""
    document = dict(source) if isinstance(source, Mapping) else read_policy(Path(source))
    verdict = validate(document, facts)
    if faults := verdict.errors or [gap.as_finding() for gap in verdict.unaccepted(accepted_gaps)]:
        raise PolicyRefused(faults)
    Reporter().findings(verdict.findings)
    return Terms(document, facts, accepted_gaps)
