"""The plan for one route: what its strategy is, and what that and the alternatives cost."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import ceil
from typing import NamedTuple

from ctxpolicy.analysis.plan import lossy
from ctxpolicy.analysis.plan.reduction import Option
from ctxpolicy.analysis.plan.routing import Traffic
from ctxpolicy.facts import Facts
from ctxpolicy.policy.apply import for_platforms
from ctxpolicy.policy.routes import AS_SENT, REPAIRS, Repair, Strategy
from ctxpolicy.policy.shape import Caching
from ctxpolicy.reshaping import STEADY_TOOLS
from ctxpolicy.tuning.choice import CONFIRMED_MARGIN, Choice, Keep, as_it_ran, choose, holdout_of, in_place_of_guard
from ctxpolicy.tuning.replay import Cost, Replays
from ctxpolicy.tuning.risk import deepest_shortfall
from ctxpolicy.tuning.steps import Changes, without_guesses
from ctxpolicy.tuning.variants import have_same_prompts, variant_of

# Past this share of its requests, a route is taken to be served by several processes.
_SHARE_WITH_OTHER_WORKERS = 0.25
# The guard sizes the request as written by its own estimates, and the next log is never quite this one.
_ROOM_FOR_RISK = 1.25


class Setting(NamedTuple):
    """What the whole log and the user say. `paid` is each conversation's input cost."""

    facts: Facts
    paid: Mapping[str, float]
    allowed: tuple[Repair, ...]
    has_warming: bool
    is_claude_code: bool


class Way(NamedTuple):
    """One way to send a route: `log` has its prompts after the `changes`, and `departs` is whether markers change."""

    log: Replays
    changes: Changes
    choice: Choice
    caching: Caching
    departs: bool
    usd: float

    @property
    def cost(self) -> Cost:
        return self.log.cost(self.caching) if self.departs else self.log.recorded

    @property
    def differs(self) -> bool:
        return self.departs or bool(self.changes)


class RoutePlan:
    """Its costs are those of these prompts alone. `base` is the strategy that the existing policy has for them.

    `lossless` is the best way without repairs, `repaired` the best with each that would help, and `written` the one
    that the policy takes.
    """

    def __init__(self, traffic: Traffic, setting: Setting, warming: Mapping[str, float], base: Strategy | None) -> None:
        steps, self.route = traffic.steps, traffic.route
        self._setting, self._base = setting, base
        self.stated = traffic.route.strategy if traffic.route and traffic.is_stated else None
        self.sender, self.has_prompts = steps[0].sender, any(step.has_prompt for step in steps)
        self.was_guarded = any(step.marked_by_guard for step in steps)
        self.was_reshaped = {name for step in steps for name in step.reshaped}
        self.has_other_workers = sum(step.other_workers for step in steps) > _SHARE_WITH_OTHER_WORKERS * len(steps)
        for step in steps if self.has_other_workers else ():
            step.renewable = False

        # The policy is chosen and priced on `log`, which has only the repeats that are known. `assumed` has the
        # guessed ones too, and lacks the requests about which there is no guess. It gives only yardsticks and advice.
        self.log = self.assumed = Replays(steps, warming)
        if self.log.has_unknown_repeats:
            self.log = Replays(without_guesses(steps), warming)
            self.assumed = Replays([step for step in steps if not step.is_alone], warming)
        self.paid = self.log.recorded.usd

        self._unchanged = self._way(self.log, ())
        self._steady = self._way_with(self._unchanged) or self._unchanged
        self.lossless = self._best_lossless()
        self.repaired: dict[Repair, Way] = {
            name: way for name in REPAIRS if (way := self._way_with(self._steady, name)) and _pays(way, self.lossless)
        }
        self.written = self._best_allowed()

    @property
    def is_cost_known(self) -> bool:
        """A guard's log shows neither the markers that the application itself sends, nor the form of its prompts."""
        loses_markers = self.was_guarded and self.written.caching["mode"] == "as_sent"
        return not loses_markers and self.was_reshaped <= self._kept_changes()

    @cached_property
    def choice(self) -> Choice:
        """That of the written markers, with a held-back saving that counts the changes to the prompts too."""
        way = self.written
        if way.changes and way.choice.holdout:
            return way.choice._replace(holdout=holdout_of(way.log, self._setting.paid, self.log))
        return way.choice

    def strategy(self, caching: Caching | None = None) -> Strategy:
        """For the policy. `caching` is that of a reduction which has markers of its own."""
        if self.stated:
            return self.stated
        caching, changes = caching or self.written.caching, self._kept_changes()
        risk = 0.0
        if caching != AS_SENT or changes:
            risk = deepest_shortfall(self.written.log.charges(caching), self.log.as_written)
        repairs = tuple(name for name in REPAIRS if name in changes)
        return Strategy(
            self.for_platform(caching), STEADY_TOOLS in changes, repairs, ceil(risk * _ROOM_FOR_RISK * 1e4) / 1e4
        )

    def assumed_usd(self, caching: Caching) -> float:
        return self.assumed.expected_usd(caching) + self.paid - self.assumed.recorded.usd

    def reductions(self, options: Sequence[Option]) -> Iterator[lossy.Priced]:
        way = self.written
        if way.departs and not (self.has_prompts or self.stated):
            return lossy.under_own_markers(way.log, options)
        return lossy.under_same_markers(way.log, options, way.caching, way.usd)

    def for_platform(self, caching: Caching) -> Caching:
        providers = {step.provider for step in self.log.steps}
        return for_platforms(caching, map(self._setting.facts.platform, providers))

    def _kept_changes(self) -> set[str]:
        """What a guard did to this log looks needless in it, and must go on."""
        if self.stated:
            return {*self.stated.repairs, *([STEADY_TOOLS] if self.stated.steady_tools else ())}
        return {*self.written.changes, *(self.was_reshaped & {STEADY_TOOLS, *self._setting.allowed})}

    def _best_lossless(self) -> Way:
        is_wanted = self.stated.steady_tools if self.stated else _pays(self._steady, self._unchanged)
        return self._steady if is_wanted else self._unchanged

    def _best_allowed(self) -> Way:
        if self.stated:
            return (self.stated.repairs and self._way_with(self.lossless, *self.stated.repairs)) or self.lossless
        ways = [way for name, way in self.repaired.items() if name in self._setting.allowed]
        best = min(ways, key=lambda way: way.usd, default=self.lossless)
        both = self._way_with(best, *REPAIRS) if self._setting.allowed == REPAIRS else None
        return both if both and _pays(both, best) else best

    def _way_with(self, simpler: Way, *repairs: Repair) -> Way | None:
        """With a steady order of tools and these repairs. None where that gives the prompts of the `simpler` way."""
        log = variant_of(self.log, (STEADY_TOOLS, *repairs)) if self.route else None
        if log is None or have_same_prompts(log.steps, simpler.log.steps):
            return None
        moves_tools = not repairs or self._steady is not self._unchanged
        way = self._way(log, (STEADY_TOOLS, *repairs) if moves_tools else repairs)
        return way._replace(usd=way.usd + self.log.unexplained_usd)

    def _way(self, log: Replays, changes: Changes) -> Way:
        if self.sender == "client" and self._setting.is_claude_code:
            # Its user cannot choose markers, so the search would have no reader.
            return Way(log, changes, Choice(AS_SENT, Keep.NOT_GOVERNED), AS_SENT, False, log.recorded.usd)
        choice = choose(log, self._setting.paid, self.route is not None, self.has_prompts)
        caching, departs = self._markers(log, choice)
        return Way(log, changes, choice, caching, departs, log.expected_usd(caching) if departs else log.recorded.usd)

    def _markers(self, log: Replays, choice: Choice) -> tuple[Caching, bool]:
        """The policy's caching, and whether it sends any markers other than those recorded."""
        if self.route is None:
            return AS_SENT, False
        if choice.keep is None and not self.stated:
            return choice.cheapest, True
        base = self._base and self._base.caching
        are_known = self.has_prompts and not any(step.are_markers_inferred for step in log.steps)
        ran = as_it_ran(log, base, self._setting.has_warming) if are_known else None
        if self.stated:
            # The figures are those of the policy that is written, even where a person's choice is the dearer one.
            return self.stated.caching, self.stated.caching not in (AS_SENT, ran)
        if self.was_guarded and not ran:
            return in_place_of_guard(log, choice.cheapest, base), True
        return ran or AS_SENT, False


def _pays(way: Way, simpler: Way) -> bool:
    return way.usd < (1 - CONFIRMED_MARGIN) * simpler.usd
