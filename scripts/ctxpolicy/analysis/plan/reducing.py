"""Reduction for a whole plan. A policy has one, for the model whose window it budgets, so its routes go together."""

from collections.abc import Sequence

from ctxpolicy.analysis.goals import Goals
from ctxpolicy.analysis.plan import advice, lossy, reduction
from ctxpolicy.analysis.plan.client import CLAUDE_CODE
from ctxpolicy.analysis.plan.result import Action
from ctxpolicy.analysis.plan.route import RoutePlan
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.facts import Facts, Model
from ctxpolicy.policy.shape import Caching
from ctxpolicy.tuning.recorder import Tools


class Reducing:
    """Its costs are those of all the plans. `adopted` enters the policy, and `shown` are those worth listing."""

    def __init__(
        self, plans: Sequence[RoutePlan], tools: Tools, model: Model, sample: Exchange, facts: Facts, goals: Goals
    ) -> None:
        studied = _studied(plans, model, sample)
        steps = [step for plan in studied for step in plan.written.log.steps]
        self._model, self._sender = model, studied[0].sender
        self._usd = sum(plan.written.usd for plan in plans)
        self._peak = max(step.total for step in steps)
        self._is_crowded = self._peak >= lossy.room_in(model)

        options = list(reduction.options(steps, tools, model, facts.platform(sample.provider), goals.retention))
        if sample.client == CLAUDE_CODE:
            # Its user can take none of these. The window that they can set is priced with the other settings.
            options = []
        self._by_plan = {plan: list(plan.reductions(options)) for plan in studied}
        tokens = [sum(step.total for step in plan.written.log.steps) for plan in studied]
        other_usd = self._usd - sum(plan.written.usd for plan in studied)
        priced = [lossy.together(each, tokens, other_usd) for each in zip(*self._by_plan.values(), strict=True)]

        self.cheapest = min((each for each in priced if each.usd < self._usd), key=lambda each: each.usd, default=None)
        # The gentlest reduction that makes room in a crowded window.
        self._relief = lossy.gentlest_that_fits(priced, model) if self._is_crowded else None
        self.adopted = None
        if goals.reduce and self._sender == "application":
            self.adopted = lossy.cheapest_that_fits(priced, model, self._usd) or self._relief
        self.shown = [each for each in priced if each.usd < self._usd or each in (self.adopted, self._relief)]

    def caching_for(self, plan: RoutePlan) -> Caching | None:
        """The markers that the adopted reduction was priced under on this route, if they are its own."""
        option = self.adopted and self.adopted.option
        return next((each.caching for each in self._by_plan.get(plan, ()) if each.option is option), None)

    def warnings(self) -> list[Action]:
        if self._is_crowded and not self.adopted:
            return [advice.make_room(self._peak, self._model, self._relief, self._usd, self._sender)]
        return []

    def actions(self) -> list[Action]:
        reduced = self.adopted or self.cheapest
        if reduced is None or (reduced is self._relief and self.warnings()):
            return []
        return advice.lose_context(reduced, self._usd, self._sender, reduced is self.adopted)


def _studied(plans: Sequence[RoutePlan], model: Model, sample: Exchange) -> list[RoutePlan]:
    """The model's routes. Where the policy governs none of its traffic, that which the advice is about."""
    if sample.client:
        studied = [plan for plan in plans if plan.sender == "client"]
    else:
        studied = [plan for plan in plans if plan.route and plan.route.model == model.id]
    return studied or [max(plans, key=lambda plan: sum(step.model == model.id for step in plan.log.steps))]
