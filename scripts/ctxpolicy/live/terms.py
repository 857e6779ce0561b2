"""What a policy lets the guard do. Only what a person stated may block a call or add an edit to it."""

import os
from collections.abc import Collection, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any, cast

from ctxpolicy.core.exchange import Exchange
from ctxpolicy.facts import Facts
from ctxpolicy.live.errors import PolicyRefused
from ctxpolicy.live.reporter import Reporter
from ctxpolicy.policy.routes import Match, RoutePolicy, Strategy
from ctxpolicy.policy.shape import VERBATIM, Policy
from ctxpolicy.policy.spelling import EDIT_PATHS, context_edits
from ctxpolicy.policy.stated import is_stated, stated_bounds, stops_overflow
from ctxpolicy.policy.validator import read_policy, validate

PolicySource = str | os.PathLike[str] | Mapping[str, Any]


class Terms:
    def __init__(self, policy: Policy, facts: Facts, accepted_gaps: Collection[str] = ()) -> None:
        self.policy, self.retention = policy, policy["retention"]
        self.accepted_gaps = {accepted_gaps} if isinstance(accepted_gaps, str) else set(accepted_gaps)
        self.bounds = {name: Decimal(bound) for name, bound in stated_bounds(policy).items()}
        self.edits = [edit for edit in context_edits(policy) if is_stated(policy, EDIT_PATHS[edit["type"]])]
        self.adds_diagnostics = policy["diagnostics"]["enabled"] and is_stated(policy, "/diagnostics")
        self.stops_overflow = stops_overflow(policy)
        self.keeps_history = any(self.retention.get(name) for name in VERBATIM)
        self._facts = facts
        self._model = facts.model(policy["target"]["model"], policy["target"]["provider"]).id
        self.routes = [RoutePolicy("all", self._model, Match(), Strategy(policy["caching"]))]

    @property
    def has_requirements(self) -> bool:
        """Whether a request that could not be checked might break something that the user stated."""
        return bool(self.bounds or self.stops_overflow or self.keeps_history or self.retention["zero_data_retention"])

    def governs(self, exchange: Exchange) -> bool:
        """Markers, edits and the ledger suit one model. Bounds and retention hold for all."""
        return self._facts.model_of(exchange).id == self._model


def approved_terms(source: PolicySource, facts: Facts, accepted_gaps: Collection[str]) -> Terms:
    """Raises `PolicyRefused` unless the validator approves, or has only gaps that are accepted."""
    document = dict(source) if isinstance(source, Mapping) else read_policy(Path(source))
    verdict = validate(document, facts)
    if faults := verdict.errors or [gap.as_finding() for gap in verdict.unaccepted(accepted_gaps)]:
        raise PolicyRefused(faults)
    Reporter().findings(verdict.findings)
    return Terms(cast(Policy, document), facts, accepted_gaps)
