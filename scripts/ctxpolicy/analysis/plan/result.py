"""What a plan found. Every cost is that of the whole log's input, and None where the log cannot show it."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy.shape import Caching, Compaction, Editing
from ctxpolicy.tuning.choice import Holdout


class Recorded(NamedTuple):
    input_usd: Decimal
    # As the rate limiter counts, without cache reads.
    peak_input_tokens_per_minute: int | None = None


class Baseline(NamedTuple):
    """Under automatic caching for five minutes."""

    input_usd: Decimal | None
    peak_input_tokens_per_minute: int | None = None


class Lossless(NamedTuple):
    """Under the policy's caching, before any repair or reduction."""

    input_usd: Decimal | None
    peak_input_tokens_per_minute: int | None = None
    keep_alives: int = 0
    caching: Caching | None = None
    changes_markers: bool = False


class Reduced(NamedTuple):
    """Under the cheapest reduction, whether or not the policy has it. `by` names it, if any is cheaper."""

    input_usd: Decimal | None
    by: str | None = None
    context_kept: float = 1
    summary_tokens: int | None = None


class Repriced(NamedTuple):
    """The model that every other figure is priced on, and what was really paid."""

    model: str
    paid_usd: Decimal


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


@dataclass(kw_only=True)
class Recommendation:
    """Where no plan can be made there are no `candidates`, and `notes` says why."""

    recorded: Recorded
    baseline: Baseline
    lossless: Lossless
    reduced: Reduced
    holdout: Holdout | None = None
    # For each of Claude Code's lifetime settings: the cost as recorded, and under each value.
    lifetimes: dict[str, dict[str, Decimal]] = field(default_factory=dict)
    repriced: Repriced | None = None
    # Sections for the policy. `editing` and `compaction` are set only where the user asked for reduction.
    caching: Caching
    editing: Editing | None = None
    compaction: Compaction | None = None
    # The policy's model, where repricing changes it.
    model: str | None = None
    candidates: tuple[Candidate, ...] = ()
    actions: tuple[Action, ...] = ()
    notes: tuple[str, ...] = ()
    # The largest prompt left once the policy's reduction is applied.
    reduced_peak: int | None = None

    def as_json(self) -> JsonObject:
        costs = {name: getattr(self, name) for name in ("recorded", "baseline", "lossless", "reduced")}
        document: JsonObject = {name: {"input_usd": cost.input_usd} for name, cost in costs.items()}
        if self.candidates:
            document = {name: cost._asdict() for name, cost in costs.items()}
            document |= {"holdout": self.holdout and self.holdout._asdict(), "lifetimes": self.lifetimes}
        if self.repriced:
            document["repriced"] = self.repriced._asdict()
        return document | {
            **{name: getattr(self, name) for name in ("caching", "editing", "compaction", "model")},
            "candidates": [candidate._asdict() for candidate in self.candidates],
            "actions": [action._asdict() for action in self.actions],
            "notes": list(self.notes),
            "reduced_peak": self.reduced_peak,
        }
