"""What a plan found. Every cost is that of the whole log's input, and None where the log cannot show it."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.policy.routes import Repair, RoutePolicy
from ctxpolicy.policy.shape import Compaction, Editing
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
    """Under the policy's markers and order of tools, before any repair or reduction."""

    input_usd: Decimal | None
    peak_input_tokens_per_minute: int | None = None
    keep_alives: int = 0
    changes_markers: bool = False


class Repaired(NamedTuple):
    """Under the policy with one repair, whether or not the user allowed it."""

    name: Repair
    input_usd: Decimal
    in_policy: bool


class Monthly(NamedTuple):
    """The log's input cost, scaled to 30 days."""

    recorded_usd: Decimal
    planned_usd: Decimal


class PlannedRoute(NamedTuple):
    """One route of the policy. Its costs are those of its own prompts and keep-alives.

    `lossless_usd` is before repairs, and `planned_usd` with those that its strategy has.
    """

    policy: RoutePolicy
    requests: int
    recorded_usd: Decimal
    lossless_usd: Decimal | None
    planned_usd: Decimal | None
    keep_alives: int = 0
    is_stated: bool = False
    holdout: Holdout | None = None
    # Under automatic caching with each lifetime, for a route that has conversations and no prompts.
    usd_at_5m: Decimal | None = None
    usd_at_1h: Decimal | None = None

    def as_json(self) -> JsonObject:
        policy = self.policy._asdict() | {name: getattr(self.policy, name)._asdict() for name in ("match", "strategy")}
        document = self._asdict() | {"policy": policy, "holdout": self.holdout and self.holdout._asdict()}
        if self.usd_at_5m is None:
            del document["usd_at_5m"], document["usd_at_1h"]
        return document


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


class PricedWindow(NamedTuple):
    """One value of `autoCompactWindow`, with the lifetimes as recorded. Its cost includes the compactions it adds."""

    window: int
    compacts_at: int
    compactions: int
    input_usd: Decimal
    saving_usd: Decimal
    context_kept: float
    advised: bool


class ClientSettings(NamedTuple):
    """The advised `lines` of Claude Code's `settings.json`, priced together. They are `lossy` if they set a window."""

    lines: dict[str, str | int]
    input_usd: Decimal
    saving_usd: Decimal
    lossy: bool
    windows: tuple[PricedWindow, ...]

    def as_json(self) -> JsonObject:
        return self._asdict() | {"windows": [each._asdict() for each in self.windows]}


class Candidate(NamedTuple):
    """One way to run the traffic, and what its input would cost. A `bound` needs hindsight, so nobody can run it."""

    name: str
    input_usd: Decimal
    kind: Literal["recorded", "baseline", "lossless", "repaired", "reduced", "bound"]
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
    # The route that it is for, where the log has several.
    route: str | None = None


@dataclass(kw_only=True)
class Recommendation:
    """Where no plan can be made there are no `candidates`, and `notes` says why."""

    recorded: Recorded
    baseline: Baseline
    lossless: Lossless
    reduced: Reduced
    # In the policy's order, which settles a request that fits two equally well.
    routes: tuple[PlannedRoute, ...] = ()
    repairs: tuple[Repaired, ...] = ()
    # What the written policy delivers: `lossless`, with the repairs that the user allowed.
    planned_usd: Decimal | None = None
    monthly: Monthly | None = None
    # That of the costliest route which has one.
    holdout: Holdout | None = None
    # For each of Claude Code's lifetime settings: the cost as recorded, and under each value.
    lifetimes: dict[str, dict[str, Decimal]] = field(default_factory=dict)
    settings: ClientSettings | None = None
    repriced: Repriced | None = None
    # Sections for the policy, set only where the user asked for reduction.
    editing: Editing | None = None
    compaction: Compaction | None = None
    # The policy's model, where repricing changes it.
    model: str | None = None
    candidates: tuple[Candidate, ...] = ()
    actions: tuple[Action, ...] = ()
    notes: tuple[str, ...] = ()
    # The largest prompt left once the policy's reduction is applied.
    reduced_peak: int | None = None
    # How many of the log's requests a simulated API answered.
    simulated: int = 0

    def as_json(self) -> JsonObject:
        costs = {name: getattr(self, name) for name in ("recorded", "baseline", "lossless", "reduced")}
        document: JsonObject = {name: {"input_usd": cost.input_usd} for name, cost in costs.items()}
        if self.candidates:
            document = {name: cost._asdict() for name, cost in costs.items()}
            document |= {"holdout": self.holdout and self.holdout._asdict(), "lifetimes": self.lifetimes}
        if self.settings:
            document["settings"] = self.settings.as_json()
        if self.repriced:
            document["repriced"] = self.repriced._asdict()
        return document | {
            "planned_usd": self.planned_usd,
            "monthly": self.monthly and self.monthly._asdict(),
            "routes": [route.as_json() for route in self.routes],
            "repairs": [repair._asdict() for repair in self.repairs],
            **{name: getattr(self, name) for name in ("editing", "compaction", "model")},
            "candidates": [candidate._asdict() for candidate in self.candidates],
            "actions": [action._asdict() for action in self.actions],
            "notes": list(self.notes),
            "reduced_peak": self.reduced_peak,
            "simulated": self.simulated,
        }
