"""Makes each request's step again for every set of changes to the form of its prompt that a plan prices."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from ctxpolicy.cache.outcome import Outcome
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.recent import Recent
from ctxpolicy.facts import Facts
from ctxpolicy.policy.routes import REPAIRS
from ctxpolicy.prompt.parts import Digests
from ctxpolicy.prompt.prompt import Prompt, shared_length
from ctxpolicy.reshaping import STEADY_TOOLS
from ctxpolicy.reshaping.prompts import PromptReshaper
from ctxpolicy.traffic.routes import Route
from ctxpolicy.tuning.prefixes import Prefixes
from ctxpolicy.tuning.steps import Changes, Step

_ALL: Changes = (STEADY_TOOLS, *REPAIRS)
_FEWER: Sequence[Changes] = ((STEADY_TOOLS,), *((STEADY_TOOLS, name) for name in REPAIRS))
_ROUTES_KEPT, _REQUESTS_KEPT = 64, 32


class _Variant:
    """One route under one set of changes."""

    def __init__(self, reshaper: PromptReshaper, prefixes: Prefixes) -> None:
        self.reshaper, self._prefixes = reshaper, prefixes
        self.latest_keys: dict[str, list[int]] = {}

    def step_for(self, step: Step, written: Prompt, prompt: Prompt, cached: int) -> Step:
        scale, keys = step.total / max(written.total, 1), prompt.keys.tolist()
        changed = replace(step, total=round(prompt.total * scale))
        if (last := self.latest_keys.get(step.conversation)) is not None:
            parts = shared_length(last, keys)
            changed.shared = round(prompt.sizes[parts - 1] * scale) if parts else 0
        self.latest_keys[step.conversation] = keys
        if prompt is not written:
            # What the API reported was of another prompt.
            changed.warm = cached = 0
        self._prefixes.place(changed, prompt, cached)
        return changed


class _RouteReshaper:
    """Most routes never need a change. Until one does, a single reshaper that may make any stands for them all."""

    def __init__(self, facts: Facts, digests: Digests, prefixes: Prefixes) -> None:
        self._facts, self._digests, self._prefixes = facts, digests, prefixes
        self._scout = PromptReshaper(facts, digests)
        self._recent: deque[tuple[Exchange, Outcome]] = deque(maxlen=_REQUESTS_KEPT)
        self._variants: dict[Changes, _Variant] = {}

    def variants_of(self, step: Step, exchange: Exchange, outcome: Outcome, cached: int) -> dict[Changes, Step] | None:
        written, with_all = outcome.prompt, self._scout.reshape(exchange, outcome, _ALL)
        if written is None or (with_all is written and not self._variants):
            self._recent.append((exchange, outcome))
            return None
        if not self._variants:
            self._variants = {changes: self._caught_up(changes) for changes in (*_FEWER, _ALL)}
            self._recent.clear()
        steps = {}
        for changes, variant in self._variants.items():
            prompt = with_all if changes == _ALL else variant.reshaper.reshape(exchange, outcome, changes)
            steps[changes] = variant.step_for(step, written, prompt, cached)
        return steps

    def _caught_up(self, changes: Changes) -> _Variant:
        reshaper = self._scout if changes == _ALL else PromptReshaper(self._facts, self._digests)
        variant = _Variant(reshaper, self._prefixes.branch())
        for exchange, outcome in self._recent:
            if reshaper is not self._scout:
                reshaper.reshape(exchange, outcome, changes)
            if outcome.prompt:
                variant.latest_keys[outcome.conversation] = outcome.prompt.keys.tolist()
        return variant


class Reshaper:
    """`prefixes` are those of the log as it was sent. A route that it has forgotten is learned afresh."""

    def __init__(self, facts: Facts, prefixes: Prefixes) -> None:
        self._facts, self._prefixes, self._digests = facts, prefixes, Digests()
        self._routes: Recent[Route | None, _RouteReshaper] = Recent(_ROUTES_KEPT)

    def variants_of(self, step: Step, exchange: Exchange, outcome: Outcome, cached: int) -> dict[Changes, Step] | None:
        """Call it before the step itself is placed, or each variant would find its prompt already sent."""
        route = self._routes.get(step.route) or _RouteReshaper(self._facts, self._digests, self._prefixes)
        self._routes.put(step.route, route)
        return route.variants_of(step, exchange, outcome, cached)
