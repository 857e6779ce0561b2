"""Prices what a Claude Code user can set: the two cache lifetimes, the window, and whether caching is on at all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

from ctxpolicy.analysis.plan.client_compaction import Breaks, before_breaks, client_facts, compacted, trigger_of
from ctxpolicy.policy.apply import SECONDS
from ctxpolicy.policy.routes import AS_SENT
from ctxpolicy.request.markers import TTL_5M
from ctxpolicy.tuning.choice import BASELINE, CONFIRMED_MARGIN, MARGIN
from ctxpolicy.tuning.replay import Cost, Replays, replay
from ctxpolicy.tuning.steps import LAST, Step

CLAUDE_CODE = "claude-code"
_WINDOWS = (100_000, 150_000, 200_000, 300_000, 400_000, 600_000, 800_000)
# Each compaction loses information, so the advice is the largest window that gives this share of the best saving.
_ENOUGH_OF_THE_BEST = 0.75
# For subagents and for main conversations, by `Step.by_subagent`: a lifetime in seconds in place of the recorded one.
_Changes = Mapping[bool, int]


class Lifetime(NamedTuple):
    """One setting: what the conversations that it covers paid for their prompts, and would pay under each value."""

    setting: str
    covers: str
    paid: float
    usd: dict[str, float]
    for_subagents: bool = False

    @property
    def advised(self) -> str | None:
        value = min(self.usd, key=self.usd.__getitem__)
        return value if self.usd[value] < (1 - CONFIRMED_MARGIN) * self.paid else None


class Window(NamedTuple):
    """One value of the setting, with the compactions that it adds and what it saves net of them."""

    tokens: int
    compactions: int
    saving: float
    context_kept: float

    @property
    def name(self) -> str:
        return f"{client_facts('window')['setting']} {self.tokens}"


class Settings(NamedTuple):
    """`paid_uncached` is for conversations that ran with caching off, and `if_cached` is theirs with it on.

    `lines` are the advised settings, and `saving` is that of one replay under all of them.
    """

    lifetimes: tuple[Lifetime, ...] = ()
    paid_uncached: float = 0.0
    if_cached: float = 0.0
    breaks: Breaks = Breaks()
    windows: tuple[Window, ...] = ()
    window: Window | None = None
    lines: tuple[tuple[str, str | int], ...] = ()
    saving: float = 0.0


def price_settings(log: Replays, client: str | None) -> Settings:
    cached = {step.conversation for step in log.steps if step.is_marked}
    uncached = log.recorded.by_conversation.keys() - cached
    pricer = _Pricer([step for step in log.steps if step.conversation in cached])
    if_cached = _sum(log.cost(BASELINE), uncached)
    settings = Settings((), _sum(log.recorded, uncached), if_cached, before_breaks(pricer.steps, pricer.in_use))
    return _with_lines(settings, pricer) if client == CLAUDE_CODE and cached else settings


def _with_lines(settings: Settings, pricer: "_Pricer") -> Settings:
    lifetimes, peak = tuple(pricer.lifetimes()), max(step.total for step in pricer.steps)
    windows = tuple(pricer.window(tokens, {}) for tokens in _WINDOWS if trigger_of(tokens) <= peak)
    advised = [(each, value) for each in lifetimes if (value := each.advised)]
    changes = {each.for_subagents: SECONDS[value] for each, value in advised}
    lines: list[tuple[str, str | int]] = [(each.setting, value) for each, value in advised]
    saving = pricer.paid - pricer.usd(changes)
    window = _gentlest(windows, MARGIN * pricer.paid)
    if window:
        together = pricer.window(window.tokens, changes).saving if changes else window.saving
        if together <= saving:
            # The lifetimes already prevent the rewrites that made a shorter history pay.
            window = None
        else:
            # A shorter history may no longer be worth a longer lifetime.
            lines, saving = (lines, together) if together > window.saving else ([], window.saving)
            lines.append((client_facts("window")["setting"], window.tokens))
    return settings._replace(lifetimes=lifetimes, windows=windows, window=window, lines=tuple(lines), saving=saving)


def _gentlest(windows: Sequence[Window], least_saving: float) -> Window | None:
    enough = max(least_saving, _ENOUGH_OF_THE_BEST * max((each.saving for each in windows), default=0))
    return next((each for each in reversed(windows) if each.saving > enough), None)


class _Pricer:
    """Each cost is what was paid, moved by the difference between two replays. So a replay's error is no saving."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps, self.in_use = steps, [step.lifetime for step in steps]
        self.paid = sum(step.paid for step in steps)
        self._costs: dict[str, dict[bool, float]] = {}
        self._uncompacted: dict[str, Cost] = {}

    def lifetimes(self) -> Iterator[Lifetime]:
        facts = client_facts("lifetimes")
        for kind, name, covers in ((False, "main", "main conversations"), (True, "subagents", "subagents")):
            if paid := self._paid_by(kind):
                usd = {value: self._usd_of(kind, {kind: SECONDS[value]}) for value in facts["values"]}
                yield Lifetime(facts[name], covers, paid, usd, kind)

    def usd(self, changes: _Changes) -> float:
        return self._usd_of(False, changes) + self._usd_of(True, changes)

    def window(self, tokens: int, changes: _Changes) -> Window:
        lifetimes, usd = self._lifetimes_under(changes), self.usd(changes)
        # The client gives a summary call the lifetime of subagents.
        of_subagents = (ttl for step, ttl in zip(self.steps, lifetimes, strict=True) if step.by_subagent)
        for_summary = next(of_subagents, TTL_5M)
        if (key := repr(changes)) not in self._uncompacted:
            self._uncompacted[key] = replay(compacted(self.steps, inf, lifetimes, for_summary).steps, AS_SENT)
        before, shorter = self._uncompacted[key], compacted(self.steps, trigger_of(tokens), lifetimes, for_summary)
        after = replay(shorter.steps, AS_SENT)
        saving = _sum(before, set(after.by_conversation)) - after.usd
        if saving > 0 and before.usd > usd:
            # Where sizes alone overstate the cost, they overstate the saving as much.
            saving *= usd / before.usd
        return Window(tokens, shorter.compactions, self.paid - usd + saving - shorter.summary_usd, shorter.context_kept)

    def _paid_by(self, kind: bool) -> float:
        return sum(step.paid for step in self.steps if step.by_subagent == kind)

    def _usd_of(self, kind: bool, changes: _Changes) -> float:
        paid, replayed, cost = self._paid_by(kind), self._replayed({})[kind], self._replayed(changes)[kind]
        return paid if cost == replayed else cost + max(0.0, paid - replayed)

    def _lifetimes_under(self, changes: _Changes) -> list[int]:
        return [changes.get(step.by_subagent, ttl) for step, ttl in zip(self.steps, self.in_use, strict=True)]

    def _replayed(self, changes: _Changes) -> dict[bool, float]:
        if (key := repr(changes)) not in self._costs:
            lifetimes = self._lifetimes_under(changes)
            if changes and lifetimes == self.in_use:
                return self._replayed({})
            cost = replay(list(map(_with_lifetime, self.steps, lifetimes)), AS_SENT)
            subagents = {step.conversation for step in self.steps if step.by_subagent}
            main = cost.by_conversation.keys() - subagents
            self._costs[key] = {False: _sum(cost, main), True: _sum(cost, subagents)}
        return self._costs[key]


def _with_lifetime(step: Step, lifetime: int) -> Step:
    """A setting changes the lifetime of the client's markers, and never their places."""
    places = step.own if step.own is not None else [step.spots[LAST]] if LAST in step.spots else []
    own = dict.fromkeys(places, lifetime)
    return step if own == step.own else replace(step, own=own)


def _sum(cost: Cost, names: set[str]) -> float:
    return sum(usd for name, usd in cost.by_conversation.items() if name in names)
