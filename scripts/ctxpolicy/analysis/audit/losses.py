"""The money lost, by cause, and the requests whose loss the log cannot show."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from ctxpolicy.analysis.audit.result import Loss
from ctxpolicy.cache.outcome import Unknown
from ctxpolicy.core.causes import Cause


@dataclass(slots=True)
class Losses:
    """Of the requests with recorded usage, or of those that are estimated: the two are never added up."""

    by_cause: defaultdict[Cause, Loss] = field(default_factory=lambda: defaultdict(Loss))
    # Requests that were judged against an earlier one. One that opens a conversation is neither this nor unknown.
    compared: int = 0
    unknown: Counter[Unknown] = field(default_factory=Counter)
    # Requests whose unmarked repeat was counted though no time shows that it came within a lifetime.
    untimed: int = 0

    def add(self, other: "Losses") -> None:
        for cause, loss in other.by_cause.items():
            total = self.by_cause[cause]
            total.count += loss.count
            total.lost_tokens += loss.lost_tokens
            total.usd += loss.usd
        self.compared += other.compared
        self.unknown += other.unknown
        self.untimed += other.untimed

    def causes(self, left_out: "Losses") -> dict[Cause, Loss]:
        """Costliest first. Requests that are left out of the totals are counted, and their money is not."""
        causes = dict(self.by_cause)
        for cause, other in left_out.by_cause.items():
            loss = causes.get(cause, Loss())
            causes[cause] = replace(loss, count=loss.count + other.count)
        return dict(sorted(causes.items(), key=lambda item: (-item[1].usd, -item[1].count)))

    def unjudged(self, left_out: "Losses", requests: int) -> dict[Unknown, int]:
        """How many of all `requests` could not be judged, by reason, the commonest first."""
        reasons = self.unknown + left_out.unknown
        reasons["no_usage"] += left_out.compared
        if not self.compared:
            reasons["alone"] = requests - reasons.total()
        return {reason: count for reason, count in reasons.most_common() if count > 0}
