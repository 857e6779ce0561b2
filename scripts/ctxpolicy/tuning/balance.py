"""When a route's changes are losing money. The guard acts on it, and a plan sets its risk by it."""

from dataclasses import dataclass

# A run of bad luck may use up this share of what was saved before it, but no more than a few prompts cost uncached.
_SHARE_FORGIVEN, _PROMPTS_FORGIVEN = 0.5, 3
# Caching pays first and gains later, so even a route with no stated risk may lose this share of an uncached prompt.
LEAST_RISK_IN_PROMPTS = 0.5


@dataclass(slots=True)
class Balance:
    """The running saving against the requests as written, in USD."""

    saved: float = 0.0
    peak: float = 0.0
    requests: int = 0
    uncached: float = 0.0

    def add(self, saved: float, uncached: float | None) -> None:
        """`uncached` is what the request's prompt costs with no caching, and None for a keep-alive or pre-warm."""
        self.saved += saved
        self.peak = max(self.peak, self.saved)
        if uncached is not None:
            self.requests, self.uncached = self.requests + 1, self.uncached + uncached

    @property
    def prompt_usd(self) -> float:
        return self.uncached / max(self.requests, 1)

    @property
    def shortfall(self) -> float:
        """How far the saving has fallen from its peak, beyond what is forgiven."""
        return self.peak - self.saved - min(_SHARE_FORGIVEN * self.peak, _PROMPTS_FORGIVEN * self.prompt_usd)

    def is_losing(self, risk_usd: float) -> bool:
        return self.shortfall > max(risk_usd, LEAST_RISK_IN_PROMPTS * self.prompt_usd)
