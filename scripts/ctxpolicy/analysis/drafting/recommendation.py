"""What a plan hands to drafting and to the reports."""

from decimal import Decimal
from typing import Literal, NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy.shape import Caching, Compaction, Editing


class Candidate(NamedTuple):
    """One way to run the traffic, and what its input would cost. A `bound` needs hindsight, so nobody can run it."""

    name: str
    input_usd: Decimal
    kind: Literal["recorded", "baseline", "lossless", "reduced", "bound"]
    chosen: bool = False
    context_kept: float = 1


class Action(NamedTuple):
    """A change to make and what it would have saved. It is hypothetical where the user cannot make it."""

    title: str
    detail: str
    usd: Decimal
    hypothetical: bool = False
    code: str = ""
    lossy: bool = False


class Recommendation(NamedTuple):
    """`caching` is what the plan's figures assume. `editing` and `compaction` are set only where the user asked for
    reduction, and `model` only by repricing.
    """

    caching: Caching | None = None
    editing: Editing | None = None
    compaction: Compaction | None = None
    model: str | None = None
    candidates: tuple[Candidate, ...] = ()
    actions: tuple[Action, ...] = ()
    notes: tuple[str, ...] = ()
    # The largest prompt left once the recommended reduction is applied.
    reduced_peak: int | None = None

    def as_json(self) -> JsonObject:
        return self._asdict() | {
            "candidates": [candidate._asdict() for candidate in self.candidates],
            "actions": [action._asdict() for action in self.actions],
            "notes": list(self.notes),
        }
