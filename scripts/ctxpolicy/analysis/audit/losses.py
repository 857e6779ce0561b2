"""The money lost, by cause, and the requests whose loss the log cannot show."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from decimal import Decimal

from ctxpolicy.analysis.audit.result import Loss
from ctxpolicy.cache.outcome import Unknown
from ctxpolicy.core.causes import Cause


@dataclass(slots=True)
class Losses:
    """Of the requests with recorded usage, or of those that are estimated: the two are never added up."""

    counts: defaultdict[Cause, int] = field(default_factory=lambda: defaultdict(int))
    by_cause: defaultdict[Cause, Loss] = field(default_factory=lambda: defaultdict(Loss))
    # Requests that were judged against an earlier one. One that opens a conversation is neither this nor unknown.
    compared: int = 0
    unknown: Counter[Unknown] = field(default_factory=Counter)
    # Requests whose unmarked repeat was counted though no time shows that it came within a lifetime.
    untimed: int = 0

    def add(self, cause: Cause, tokens: int, usd: Decimal) -> None:
        before = self.by_cause[cause]
        self.by_cause[cause] = Loss(0, before.lost_tokens + tokens, before.usd + usd)

    def causes(self, left_out: "Losses") -> dict[Cause, Loss]:
        """Costliest first. Requests that are left out of the totals are counted, and their money is not."""
        counts = Counter(self.counts) + Counter(left_out.counts)
        causes = {cause: replace(self.by_cause[cause], count=count) for cause, count in counts.items()}
        return dict(sorted(causes.items(), key=lambda item: (-item[1].usd, -item[1].count)))

    def unjudged(self, left_out: "Losses", requests: int) -> dict[Unknown, int]:
        """How many of all `requests` could not be judged, by reason, the commonest first."""
        reasons = self.unknown + left_out.unknown
        reasons["no_usage"] += left_out.compared
        if not self.compared:
            reasons["alone"] = requests - reasons.total()
        return {reason: count for reason, count in reasons.most_common() if count > 0}
