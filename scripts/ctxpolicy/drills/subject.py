"""The part of a policy that one drill is about."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import Facts, Model
from ctxpolicy.live.terms import PolicySource
from ctxpolicy.policy.migration import migrated
from ctxpolicy.policy.routes import RoutePolicy
from ctxpolicy.policy.shape import Policy
from ctxpolicy.policy.structure import structure_findings
from ctxpolicy.policy.validator import read_policy


def document_of(policy: PolicySource) -> JsonObject:
    """In format 2. One that the validator rejects is still drilled, as long as it has a policy's shape."""
    document = dict(policy) if isinstance(policy, Mapping) else read_policy(Path(policy))
    if faults := structure_findings(document):
        name = "the policy" if isinstance(policy, Mapping) else policy
        place = faults[0].path or "the top level"
        raise CannotRun(f"{name}: {faults[0].code} at {place}: {faults[0].message}; `validate` lists every fault")
    return migrated(document)


class Subject(NamedTuple):
    """`view` is one model's, and `route` the one that the drill's requests are on."""

    document: JsonObject
    facts: Facts
    view: Policy
    route: RoutePolicy | None

    @property
    def enforce(self) -> JsonObject:
        enforce: JsonObject = self.document["enforce"]
        return enforce

    @property
    def model(self) -> Model:
        return self.facts.model(self.view["target"]["model"], self.view["target"]["provider"])

    def with_bounds(self, *names: str) -> "Subject":
        """Without the other bounds, which would end a drill before it came to its point."""
        bounds = {name: bound for name, bound in self.enforce.get("bounds", {}).items() if name in names}
        return self.enforcing(bounds=bounds)

    def enforcing(self, **settings: object) -> "Subject":
        return self._replace(document=self.document | {"enforce": self.enforce | settings})
