"""What a check looks at: a well-formed policy and the facts on its target."""

from collections.abc import Callable, Iterator

from ctxpolicy.core.findings import Finding, Severity
from ctxpolicy.core.ledger import Ledger
from ctxpolicy.facts import Facts
from ctxpolicy.policy.shape import Policy
from ctxpolicy.policy.stated import is_stated
from ctxpolicy.policy.verdict import NamedGap

# The values of the fact `prefix_check` under which thinking is bound to the history before it, so that an edit
# to the history can invalidate later thinking blocks.
BINDING = ("error", "may_error")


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

    def severity_at(self, path: str) -> Severity:
        """A poor setting that the application sends by itself is worth a word, and is no fault of the policy."""
        return "error" if is_stated(self.policy, path) else "warning"

    def model_gap(self, path: str, unverified: str) -> NamedGap:
        return NamedGap("model", path, f"not verified for {self.model.id}: {unverified}")


Results = Iterator[Finding | NamedGap]
Check = Callable[[Case], Results]
