"""What a drill comes to."""

from typing import Literal, NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject

Outcome = Literal["held", "failed", "not_applicable"]


class DrillResult(NamedTuple):
    """`setting` is a JSON Pointer into the policy in format 2. `observed` is the reason where nothing was run."""

    name: str
    setting: str | None
    outcome: Outcome
    observed: str

    def as_json(self) -> JsonObject:
        return self._asdict()


class Observation(NamedTuple):
    has_held: bool
    sentence: str


class NotApplicable(Exception):
    """The policy has nothing for this drill to try."""


class Stalled(Exception):
    """A request that should have been answered was not, so the drill fails."""
