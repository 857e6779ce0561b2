"""One route as a guard steers it: what is done to its requests, and whether the bill still bears that out."""

from collections import deque
from dataclasses import dataclass, field

from ctxpolicy.core.recent import Recent
from ctxpolicy.live.learning import Sample
from ctxpolicy.live.savings import RouteSavings, State, as_money
from ctxpolicy.policy.routes import AS_SENT, Strategy
from ctxpolicy.reshaping import STEADY_TOOLS
from ctxpolicy.reshaping.requests import RequestReshaper
from ctxpolicy.traffic.routes import Route
from ctxpolicy.tuning.balance import Balance

# Names of changes, beside those of the reshaper.
CACHING, EDITS = "caching", "edits"
_SAMPLES_KEPT, _PARTS_KEPT = 256, 50_000
_SIGHTINGS_KEPT, _SHARE_UNSEEN = 16, 0.25
_EXAMPLES_KEPT = 256
# After a loss a route goes as written for this many requests, and for four times as many after each further one.
_FIRST_REST = 200
_MOST_BETWEEN_SEARCHES = 512


def _samples() -> Recent[int, Sample]:
    least = _PARTS_KEPT // _SAMPLES_KEPT
    return Recent(_PARTS_KEPT, lambda each: max(least, len(each.outcome.prompt.parts) if each.outcome.prompt else 0))


@dataclass(slots=True, eq=False, kw_only=True)
class Course(Route):
    """It takes no lock."""

    reshaper: RequestReshaper
    learned: Strategy = Strategy()  # noqa: RUF009 - a tuple cannot be changed
    samples: Recent[int, Sample] = field(default_factory=_samples)
    searched_at: int = 0
    # The course that steers this route while it is new.
    pool: "Course | None" = None
    # For the latest requests: whether another worker had evidently been at their conversation.
    sightings: deque[bool] = field(default_factory=lambda: deque(maxlen=_SIGHTINGS_KEPT))
    # Replies that came in a history but never from the API. One that comes again is a worked example.
    examples: Recent[int, bool] = field(default_factory=lambda: Recent(_EXAMPLES_KEPT))
    balance: Balance = field(default_factory=Balance)
    risk_usd: float = 0.0
    setbacks: int = 0
    rests_until: int = 0
    rejected: set[str] = field(default_factory=set)
    # When a request was last changed, and whether the latest was.
    changed_at: float | None = None
    is_changed: bool = False
    requests: int = 0
    paid_usd: float = 0.0
    saved_usd: float = 0.0

    @property
    def is_shared(self) -> bool:
        return sum(self.sightings) > _SHARE_UNSEEN * len(self.sightings)

    @property
    def is_resting(self) -> bool:
        return self.requests < self.rests_until

    def allowed(self, wanted: Strategy, is_learned: bool) -> Strategy:
        """What is left of a strategy. Learned markers need not rest, since a loss wiped them and their evidence."""
        is_barred = CACHING in self.rejected or (self.is_resting and not is_learned)
        return Strategy(
            AS_SENT if is_barred else wanted.caching,
            wanted.steady_tools and not self.is_resting and STEADY_TOOLS not in self.rejected,
            tuple(name for name in wanted.repairs if not self.is_resting and name not in self.rejected),
            wanted.risk_usd,
        )

    def give_up(self) -> None:
        self.rests_until = self.requests + _FIRST_REST * 4**self.setbacks
        self.setbacks += 1
        self.learned, self.balance, self.samples, self.is_changed = Strategy(), Balance(), _samples(), False
        self.searched_at, self.risk_usd = self.requests, 0.0

    def is_search_due(self, is_urgent: bool) -> bool:
        """Ever more seldom as the evidence grows, but sooner after a miss or a sign of another worker."""
        evidence = len(self.samples) if self.is_resting else self.requests
        between = min(evidence // (32 if is_urgent else 6), _MOST_BETWEEN_SEARCHES)
        return len(self.samples) > 1 and self.requests - self.searched_at > between

    def savings(self) -> RouteSavings:
        state: State = "given_up" if self.is_resting or self.rejected else "as_written"
        money = as_money(self.paid_usd), as_money(self.saved_usd)
        return RouteSavings(
            self.name, self.model, self.requests, *money, "changed" if self.is_changed else state, self.is_shared
        )
