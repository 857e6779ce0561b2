"""The window ledger: how full a context window is, and how long it lasts."""

from typing import NamedTuple

from ctxpolicy.core.jsonvalue import JsonObject


class Ledger(NamedTuple):
    """All figures are tokens. Where the window is unknown, so is everything that depends on it.

    `occupancy` is the whole prompt, cached tokens included. `reserve` is the room kept for the reply, `safety_margin`
    the room kept for counting error, and `growth` what one turn adds.
    """

    window: int | None
    occupancy: int
    reserve: int = 0
    safety_margin: int = 0
    growth: int = 0

    @property
    def projected(self) -> int:
        return self.occupancy + self.reserve + self.safety_margin

    @property
    def margin(self) -> int | None:
        """The room left, negative by the amount that does not fit."""
        return None if self.window is None else self.window - self.projected

    @property
    def fits(self) -> bool | None:
        return None if self.margin is None else self.margin >= 0

    @property
    def prompt_too_long(self) -> bool:
        """The one overflow that every model rejects; a reply that does not fit is usually just cut short."""
        return self.window is not None and self.occupancy > self.window

    @property
    def share(self) -> float | None:
        return self.occupancy / self.window if self.window else None

    @property
    def turns_to_overflow(self) -> int | None:
        """How many more turns fit. None if the window is unknown or the prompt does not grow."""
        if self.margin is None:
            return None
        if self.margin < 0:
            return 0
        return self.margin // self.growth if self.growth > 0 else None

    def after(self, turns: int) -> "Ledger":
        return self._replace(occupancy=self.occupancy + turns * self.growth)

    def as_json(self) -> JsonObject:
        derived = ("projected", "margin", "fits", "turns_to_overflow")
        return self._asdict() | {name: getattr(self, name) for name in derived}
