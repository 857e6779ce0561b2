"""What a check looks at: a well-formed policy and the facts on its target."""

from collections.abc import Callable, Iterator

from ctxpolicy.facts import Facts
from ctxpolicy.findings import Finding
from ctxpolicy.ledger import Ledger
from ctxpolicy.policy.shape import Policy
from ctxpolicy.policy.verdict import NamedGap


class Case:
    """`ledger` is recomputed from the preflight count and the facts, whatever the policy claims."""

    def __init__(self, policy: Policy, facts: Facts) -> None:
        self.policy = policy
        self.facts = facts
        self.provider = policy["target"]["provider"]
        self.model = facts.model(policy["target"]["model"], self.provider)
        claimed = policy["ledger"]
        self.ledger = Ledger(
            self.model.window or claimed["window"],
            policy["preflight"]["tokens"],
            claimed["reserve"],
            claimed["safety_margin"],
            claimed["growth"],
        )

    @property
    def binds_thinking(self) -> bool:
        """Whether an edit to the history can invalidate later thinking blocks."""
        return self.model.get("prefix_check") in ("error", "may_error")

    def model_gap(self, path: str, unverified: str) -> NamedGap:
        return NamedGap("model", path, f"not verified for {self.model.id}: {unverified}")


Results = Iterator[Finding | NamedGap]
Check = Callable[[Case], Results]
