"""Spend, loss and saving by route, for Prometheus."""

import threading
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ctxpolicy.core.recent import Recent
from ctxpolicy.live.attempt import Attempt
from ctxpolicy.live.flights import is_change_rejected

if TYPE_CHECKING:
    from prometheus_client import Metric

_SERIES_KEPT = 2000
_LONGEST_LABEL = 200
_LABELS = ("credential", "model", "route", "simulated")
# A saving can fall, so it is a gauge.
_FAMILIES = {
    "requests": ("counter", "Calls to the Messages API that clients made"),
    "failed_requests": ("counter", "Those that got an error or no reply"),
    "own_requests": ("counter", "Keep-alives, pre-warms, and changed requests that the API rejected"),
    "spent_usd": ("counter", "Input and output, at list prices"),
    "lost_usd": ("counter", "The part of the spend that cache misses caused"),
    "saved_usd": ("gauge", "Against the requests as written"),
    "would_save_usd": ("gauge", "The same, for changes that were only simulated in shadow"),
}


class Metrics:
    """Any thread may call it."""

    def __init__(self) -> None:
        self._series: Recent[tuple[str, ...], Counter[str]] = Recent(_SERIES_KEPT)
        self._lock = threading.Lock()

    def add(self, credential: int, attempt: Attempt) -> None:
        """Credentials are numbered as they appear."""
        exchange, course = attempt.exchange, attempt.course
        labels = (str(credential), _label(course.model), _label(course.name), str(exchange.simulated).lower())
        is_own = attempt.is_warming or is_change_rejected(attempt, exchange.status)
        amounts = {
            "own_requests" if is_own else "requests": 1,
            "failed_requests": exchange.usage is None and not is_own,
            "spent_usd": float(attempt.usd),
            "lost_usd": float(attempt.lost_usd),
            "saved_usd": exchange.saved_usd or 0,
            "would_save_usd": exchange.would_save_usd or 0,
        }
        with self._lock:
            totals = self._series.get(labels) or Counter()
            totals.update(amounts)
            self._series.put(labels, totals)

    def page(self) -> tuple[bytes, str]:
        """The text, and its content type."""
        from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

        return generate_latest(self), CONTENT_TYPE_LATEST

    def collect(self) -> "Iterator[Metric]":
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        for name, (kind, meaning) in _FAMILIES.items():
            family_of = CounterMetricFamily if kind == "counter" else GaugeMetricFamily
            family = family_of(f"ctxpolicy_{name}", meaning, labels=_LABELS)
            with self._lock:
                for labels, totals in self._series.items():
                    family.add_metric(labels, totals[name])
            yield family


def _label(text: str) -> str:
    """A client chose it, so it may be of any length and hold half a character."""
    return text[:_LONGEST_LABEL].encode(errors="replace").decode()
